"""The marks and short phrases that the progress views and the summary share."""

import re

from teamflow.results import Status, TaskKind, TaskResult, Usage
from teamflow.store.runs.timeline import INTERRUPTED
from teamflow.task_ids import is_inside
from teamflow.text import dollars, last_lines, one_line, pluralise

MARKS: dict[str, str] = {
    Status.PENDING: "·",
    Status.RUNNING: "▸",
    Status.WAITING: "?",
    Status.COMPLETED: "✓",
    Status.FAILED: "✗",
    Status.SKIPPED: "-",
    Status.BLOCKED: "!",
    Status.CANCELLED: "!",
    INTERRUPTED: "!",
}
# How `scheduler/parent_endings.py` begins an error that a task has taken from one inside it.
_PASSED_ON = re.compile(r"(?P<culprits>(?P<task>\S+)( \(and \d+ more\))?): ")


def has_other_exit_code(task: TaskResult) -> bool:
    """Whether a command completed only thanks to `ok_codes`, as failing tests do in a loop."""
    return task.kind is TaskKind.SHELL and task.status is Status.COMPLETED and bool(task.exit_code)


def mark_of(task: TaskResult, status: str) -> str:
    """The mark of a task that is shown with that status."""
    if has_other_exit_code(task):
        return "!"
    return MARKS[status]


def describe_cause(task: TaskResult) -> str:
    """A task's error or verdict. An inner task's error is left to that task's own line."""
    if has_other_exit_code(task):
        return _describe_exit_code(task)
    passed_on = _PASSED_ON.match(task.error or "")
    if passed_on and is_inside(passed_on["task"], task.id):
        return f"see {passed_on['culprits']}"
    return task.error or task.verdict or ""


def _describe_exit_code(task: TaskResult) -> str:
    stdout = task.output if isinstance(task.output, str) else ""
    last_line = one_line(last_lines(stdout or task.stderr or "", 1))
    return " · ".join(filter(None, [f"exit code {task.exit_code}", last_line]))


def describe_reuse(task: TaskResult) -> str:
    """Where a result came from, or nothing if the task really ran."""
    if task.kept:
        return "kept"
    if task.cached:
        return "cached"
    return ""


def describe_usage(usage: Usage) -> str:
    """The cost, or the tokens where the cost is unknown."""
    if usage.cost_usd is not None:
        return dollars(usage.cost_usd)
    if not usage.tokens:
        return ""
    if usage.tokens < 1000:
        return pluralise(usage.tokens, "token")
    if usage.tokens < 999_500:  # more would be rounded to 1000k
        return f"{usage.tokens / 1e3:.3g}k tokens"
    return f"{usage.tokens / 1e6:.3g}M tokens"
