"""A run's events as lines for people to read."""

from teamflow.cli.terminal.wording import describe_cause, describe_reuse, describe_usage, mark_of
from teamflow.questions import worded
from teamflow.results import Status, TaskKind, TaskResult
from teamflow.store.runs.events import (
    ActivitySeen,
    MailSeen,
    NoticeGiven,
    RunEvent,
    RunStarted,
    TaskChanged,
)
from teamflow.text import duration, one_line

# A task of one of these kinds does no work itself: its instances do.
_EXPANDING = frozenset(
    {TaskKind.FOR_EACH, TaskKind.REPEAT, TaskKind.PANEL, TaskKind.GROUP, TaskKind.PLAN}
)
_LONGEST_TEXT = 4000


def describe_event(event: RunEvent) -> str | None:
    """The event in words, or None if people don't care about it."""
    match event:
        case RunStarted(run, name, execution=1):
            return f"Running {name} ({run})"
        case RunStarted(run, name):
            return f"Resuming {name} ({run})"
        case TaskChanged(task):
            return _describe_task(task)
        case ActivitySeen(kind="denied"):
            return f"  {event.task}: denied: {one_line(event.text)}"
        case ActivitySeen():
            return f"  {event.task}: {one_line(event.text)}"
        case NoticeGiven(text, is_success=True):
            return _with_hanging_indent(f"✓ {event.task}: {text}")
        case NoticeGiven(text) if event.task:
            return _with_hanging_indent(f"! {event.task}: {text}")
        case NoticeGiven(text):
            return _with_hanging_indent(f"! {text}")
        case MailSeen(sender, to, text):
            return f"@ {sender} → {to}: {one_line(text)}"
    return None


def _describe_task(task: TaskResult) -> str | None:
    if task.status is Status.PENDING:  # if it is to be tried again, a notice has said why
        return None
    if task.status is Status.WAITING:
        return _with_hanging_indent(f"? {task.id} waits for an answer: {worded(task)}")
    if task.status is not Status.RUNNING:
        return _describe_end(task)
    if task.kind in _EXPANDING:
        return None
    return _describe_start(task)


def _describe_start(task: TaskResult) -> str:
    details = [" on ".join(filter(None, [task.teammate, task.backend]))]
    if task.attempts > 1:
        details.append(f"attempt {task.attempts}")
    return f"▸ {task.id} started{_in_brackets(details)}"


def _describe_end(task: TaskResult) -> str:
    took = describe_reuse(task)
    if not took and task.seconds is not None:
        took = duration(task.seconds)
    details = _in_brackets([took, describe_usage(task.usage)])
    line = f"{mark_of(task, task.shown_status)} {task.id} {task.shown_status}{details}"
    if cause := describe_cause(task):
        line += f": {cause}"
    return _with_hanging_indent(line)


def _in_brackets(details: list[str]) -> str:
    if not any(details):
        return ""
    return f" ({', '.join(filter(None, details))})"


def _with_hanging_indent(text: str) -> str:
    """Indent the later lines, so that no model's text can pass for a line of teamflow's."""
    if len(text) > _LONGEST_TEXT:
        half = _LONGEST_TEXT // 2
        text = f"{text[:half]} … {text[-half:]}"
    return text.rstrip().replace("\n", "\n    ")
