"""Reads from a stored run which branches it made, for which issues, and how they were tested."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from teamflow.reports.summary import reading
from teamflow.results import Status, TaskKind, TaskResult
from teamflow.store.runs.earlier_results import results
from teamflow.store.runs.reader import StoredRun
from teamflow.task_ids import is_inside, without_rounds


@dataclass(frozen=True)
class MadeBranch:
    """A branch, as the run left it."""

    name: str
    commit: str
    first_commit: str  # The run may have made several, one on another.
    start: str | None  # the commit that they rest on
    start_branch: str | None
    issues: list[dict[str, Any]]  # the outputs of the `issue` tasks nearest to it
    commands: list[TaskResult]  # each in its last round
    is_mocked: bool


def made_branches(run: StoredRun) -> list[MadeBranch]:
    with reading(run.folder.path):
        commits_by_branch = defaultdict(list)
        for task in sorted(filter(_has_committed, run.working_tasks), key=_start_time):
            commits_by_branch[str(task.output["branch"])].append(task)
        return [_describe(run, name, tasks) for name, tasks in commits_by_branch.items()]


def commits_ever_made(run: StoredRun) -> set[str]:
    """With those of earlier rounds and executions, which later ones have replaced."""
    return {str(task.output["commit"]) for task in results(run.folder) if _has_committed(task)}


def was_to_commit(run: StoredRun) -> bool:
    return any(task.uses == "commit" for task in run.tasks.values())


def _has_committed(task: TaskResult) -> bool:
    if task.uses != "commit" or task.status is not Status.COMPLETED:
        return False
    return isinstance(task.output, dict) and bool(task.output.get("commit"))


def _start_time(task: TaskResult) -> float:
    return task.started or 0


def _describe(run: StoredRun, name: str, tasks: list[TaskResult]) -> MadeBranch:
    last = tasks[-1]
    first = last.output
    for task in reversed(tasks):
        if task.output["commit"] == first.get("base"):
            first = task.output
    issues = [t for t in run.working_tasks if t.uses == "issue" and t.status is Status.COMPLETED]
    commands = [task for task in run.working_tasks if task.kind is TaskKind.SHELL]
    last_rounds = {without_rounds(task.id): task for task in _nearest(run, last, commands)}
    return MadeBranch(
        name=name,
        commit=str(last.output["commit"]),
        first_commit=str(first["commit"]),
        start=first.get("base"),
        start_branch=first.get("base_branch"),
        issues=[dict(task.output) for task in _nearest(run, last, issues) if not task.mocked],
        commands=list(last_rounds.values()),
        is_mocked=last.mocked,
    )


def _nearest(run: StoredRun, task: TaskResult, others: list[TaskResult]) -> list[TaskResult]:
    """Those in the smallest group or item around a task that has any: each item has its own."""
    while task.parent in run.tasks:
        task = run.tasks[task.parent]
        if inside := [other for other in others if is_inside(other.id, task.id)]:
            return inside
    return others
