"""What `teamflow status` prints: a line for each task, and the questions that don't fit on one."""

from teamflow.cli.terminal.wording import describe_cause, describe_reuse, describe_usage, mark_of
from teamflow.questions import Answer, describe_answer, worded
from teamflow.reports import costs
from teamflow.results import Status, TaskResult
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.requests import given_answers
from teamflow.text import duration, one_line, pluralise, printable

_HEADINGS = ["  TASK", "STATUS", "TEAMMATE", "TIME", "COST", ""]
_WIDEST_PADDING = 48  # a longer cell pushes the rest of its own line along, and no other
_WIDEST_CELL = 400
_MOST_QUESTIONS = 3
_MOST_LINES_OF_A_QUESTION = 200


def status_table(run: StoredRun) -> str:
    """A column that is empty for every task is left out."""
    rows = [_HEADINGS]
    answers = given_answers(run)
    depths: dict[str | None, int] = {}
    for task in run.tasks.values():  # each comes before its instances
        depths[task.id] = depths.get(task.parent, -1) + 1
        rows.append(_row(run, task, depths[task.id], answers.get(task.id)))
    if spent := describe_usage(costs.outside_tasks(run)):
        rows.append(["  (other)", "", "", "", spent, "between turns, or in tasks that are gone"])
    columns = []
    for heading, *cells in zip(*rows, strict=True):
        if any(cells):
            columns.append(_padded([heading, *cells]))
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return "\n".join(lines)


def long_questions(run: StoredRun) -> list[str]:
    """The first few waiting questions of which the table shows only the start."""
    answered = given_answers(run)
    unanswered = [task for task in run.tasks.values() if task.id not in answered]
    waiting = list(filter(_has_long_question, unanswered))
    texts = [_spelt_out(task) for task in waiting[:_MOST_QUESTIONS]]
    if left_out := len(waiting) - len(texts):
        more = pluralise(left_out, "more long question")
        texts.append(f"… and {more}. `teamflow status --json` has them all.")
    return texts


def cost_lines(run: StoredRun) -> str:
    """What each teammate and each backend spent. It is empty if one of each spent it all."""
    tables = {"teammate": costs.by_teammate(run), "backend": costs.by_backend(run)}
    if all(len(rows) < 2 for rows in tables.values()):
        return ""
    lines = []
    for heading, rows in tables.items():
        cells = [f"{_safe_line(row.name or '(other)')} {describe_usage(row.usage)}" for row in rows]
        lines.append(f"By {heading}: {' · '.join(cells)}")
    return "\n".join(lines)


def _has_long_question(task: TaskResult) -> bool:
    if task.status is not Status.WAITING or not task.question:
        return False
    question = worded(task).strip()
    return "\n" in question or len(question) > _WIDEST_CELL // 2


def _spelt_out(task: TaskResult) -> str:
    """The question is indented, so that no model's text can pass for a line of teamflow's."""
    lines = worded(task).rstrip().split("\n")
    shown = [f"    {line}" for line in lines[:_MOST_LINES_OF_A_QUESTION]]
    if left_out := len(lines) - len(shown):
        more = pluralise(left_out, "more line")
        shown.append(f"  … and {more}. `teamflow status --json` has the whole question.")
    return printable("\n".join([f"{_safe_line(task.id)} asks:", *shown]))


def _row(run: StoredRun, task: TaskResult, depth: int, answer: Answer | None) -> list[str]:
    took = "" if task.seconds is None else duration(task.seconds)
    status = run.shown_status(task)
    return [
        f"{mark_of(task, status)} {'  ' * depth}{_safe_line(task.id)}",
        status,
        _safe_line(task.teammate or ""),
        took,
        describe_usage(task.usage),
        _safe_line(describe_answer(answer) if answer else _remark(run, task)),
    ]


def _remark(run: StoredRun, task: TaskResult) -> str:
    if task.status.ended:
        return describe_cause(task) or describe_reuse(task)
    why = run.why(task) or describe_reuse(task)
    if _has_long_question(task):
        first_line, _, _ = why.partition("\n")
        return f"{first_line[:100].rstrip()} …"
    return why


def _safe_line(text: str) -> str:
    return printable(one_line(text, _WIDEST_CELL))


def _padded(column: list[str]) -> list[str]:
    width = min(max(map(len, column)), _WIDEST_PADDING)
    return [cell.ljust(width) for cell in column]
