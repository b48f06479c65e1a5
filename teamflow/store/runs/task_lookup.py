"""Finds the task that a person means by a name, for every command that takes a TASK.

A name is an id, or an id without its rounds, or the end of one: `ok` will do for `refine#1.ok`,
as long as no other task is called `ok`.
"""

from collections.abc import Iterable

from teamflow.errors import TeamflowError, suggest
from teamflow.results import TaskResult
from teamflow.store.runs.reader import StoredRun
from teamflow.task_ids import is_within, short_names, without_rounds

_MOST_NAMED = 8


def find_task(run: StoredRun, name: str, among: Iterable[TaskResult] = ()) -> TaskResult:
    """The one task that `name` means. Of a task's rounds, that is the latest.

    The tasks in `among` are those that the command can act on. They are tried first, so a name
    need only be unique among them. The caller must still check the task that it gets.
    """
    if name in run.tasks:
        return run.tasks[name]
    preferred = [task.id for task in among]
    for ids in (preferred, list(run.tasks)):
        if found := _called(name, ids):
            return run.tasks[found[-1]]
    raise TeamflowError(f"Run {run.header.id} has no task '{name}'. {suggest(name, run.tasks)}")


def full_name(name: str, ids: Iterable[str], *, all_rounds: bool = False) -> str:
    """`name` written out from the top, for a flag that also takes the tasks inside a task.

    A short name with no round means the latest, or with `all_rounds` each. A name that is written
    out already, or that means no task, comes back as it is.
    """
    ids = list(ids)
    if any(is_within(task, name) for task in ids):
        return name
    found = _called(name, ids)
    if not found:
        return name
    names_a_round = name != without_rounds(name)
    return without_rounds(found[-1]) if all_rounds and not names_a_round else found[-1]


def _called(name: str, ids: list[str]) -> list[str]:
    """The rounds of the one task that goes by this name. Raises if several tasks do."""
    found = [task for task in ids if without_rounds(task) == name]
    if not found:
        found = [task for task in ids if name in short_names(task)]
    distinct = list(dict.fromkeys(map(without_rounds, found)))
    if len(distinct) > 1:
        named = ", ".join(distinct[:_MOST_NAMED])
        raise TeamflowError(f"'{name}' could mean {len(distinct):,} tasks. Name one: {named}.")
    return found
