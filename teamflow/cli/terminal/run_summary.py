"""How a run went in a few lines, and what to type next."""

from collections import Counter

from teamflow.cli.terminal.next_commands import (
    loops_out_of_rounds,
    next_commands,
    questions_left_out,
)
from teamflow.cli.terminal.wording import describe_usage
from teamflow.questions import describe_answer
from teamflow.reports.reasons import reasons_of
from teamflow.results import RunStatus, Status, TaskResult
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.requests import given_answers
from teamflow.store.runs.timeline import INTERRUPTED
from teamflow.task_ids import without_rounds
from teamflow.text import duration, one_line, pluralise, printable, shortened

_MOST_LISTED = 8
_MOST_LINES_OF_OBJECTION = 25
_WIDEST_LINE = 400
_HEADLINES = {
    RunStatus.RUNNING: "▸ {name} has been running for {time}",
    RunStatus.PASSED: "✓ {name} passed in {time}",
    RunStatus.FAILED: "✗ {name} failed in {time}",
    RunStatus.INCOMPLETE: "✗ {name} is incomplete after {time}",
    RunStatus.WAITING: "? {name} is waiting for an answer after {time}",
    RunStatus.CANCELLED: "! {name} was cancelled after {time}",
    RunStatus.INTERRUPTED: "! {name} was interrupted after {time}",
}
_STOPPING = "▸ {name} is stopping after {time}"


def summary(run: StoredRun) -> str:
    tasks = _tasks_that_count(run)
    answered = given_answers(run)
    unanswered = [task for task in tasks if task.id not in answered]
    first_command, *other_commands = next_commands(run, unanswered)
    loops = {loop.id: loop for loop in loops_out_of_rounds(run)}
    told_below = loops.keys() | answered.keys()
    lines = [
        _headline(run, tasks),
        *_listed("", [reason.text for reason in reasons_of(run) if reason.task not in told_below]),
        *_listed("", [f"{task} {describe_answer(answer)}" for task, answer in answered.items()]),
        *(line for loop in loops.values() for line in _lines_on_loop(loop)),
        *_listed("Gap: ", run.outcome.gaps),
        *_listed("Damaged: ", run.damage),
        f"Next: {first_command}",
        *(f"      {command}" for command in other_commands),
    ]
    if left_out := questions_left_out(unanswered):
        lines.append(f"      … and likewise for {pluralise(left_out, 'more question')}")
    return printable("\n".join(lines))


def _tasks_that_count(run: StoredRun) -> list[TaskResult]:
    """The working tasks, without any failure that a later round of its loop has tried again."""
    tasks = run.working_tasks
    latest_round = {without_rounds(task.id): task for task in tasks}
    return [
        task
        for task in tasks
        if task.shown_status is Status.COMPLETED or task is latest_round[without_rounds(task.id)]
    ]


def _headline(run: StoredRun, tasks: list[TaskResult]) -> str:
    counts = Counter(map(run.shown_status, tasks))
    statuses = [status for status in (INTERRUPTED, *Status) if counts[status]]
    headline = _STOPPING if run.is_stopping else _HEADLINES[run.status]
    parts = [
        headline.format(name=one_line(run.header.name), time=duration(run.seconds)),
        ", ".join(f"{counts[status]:,} {status}" for status in statuses),
    ]
    if run.outcome.findings:
        parts.append(pluralise(len(run.outcome.findings), "finding"))
    parts.append(describe_usage(run.usage))
    if run.seconds_paused:
        parts.append(f"paused for {duration(run.seconds_paused)}")
    if run.header.mocked:
        parts.append("mocked")
    return " · ".join(filter(None, parts))


def _listed(label: str, texts: list[str]) -> list[str]:
    lines = [f"  {label}{one_line(text, _WIDEST_LINE)}" for text in texts[:_MOST_LISTED]]
    if len(texts) > _MOST_LISTED:
        lines.append(f"  … and {len(texts) - _MOST_LISTED:,} more")
    return lines


def _lines_on_loop(loop: TaskResult) -> list[str]:
    """The last objection keeps its lines, since it is often the end of a test's output."""
    first, *others = (loop.error or "").split("\n")
    lines = [f"  {one_line(loop.id)} failed: {shortened(first, _WIDEST_LINE)}"]
    lines += [f"    {shortened(line, _WIDEST_LINE)}" for line in others[:_MOST_LINES_OF_OBJECTION]]
    if loop.details.keys() & {"max_input", "max_key"}:
        return [*lines, "  Its rounds are kept. Resume it with more, or start over with --from."]
    return [*lines, "  Its rounds are kept. Raise `max` and resume, or start over with --from."]
