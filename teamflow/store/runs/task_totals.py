"""The usage and the time of a task that holds others, which span all of a run's executions."""

from collections import defaultdict

from teamflow.results import TaskResult, Usage
from teamflow.store.runs.usage import Spending
from teamflow.task_ids import enclosing_ids

_Period = tuple[float, float]  # its start and its end


def with_totals(
    tasks: dict[str, TaskResult], spending: Spending, *, is_resumed: bool
) -> dict[str, TaskResult]:
    """Put each task before its instances, and add their usage and their kept time to its own."""
    children: dict[str | None, list[TaskResult]] = defaultdict(list)
    for task in tasks.values():
        parent = task.parent if task.parent in tasks else None
        children[parent].append(task)
    inherited = _usage_of_former_tasks(tasks, spending)
    ordered = {}

    def visit(task: TaskResult) -> list[_Period]:
        """Returns the periods in which the task, or one inside it, was at work."""
        ordered[task.id] = task
        task.usage = spending.of_task(task.id)
        if task.id in inherited:
            task.usage += inherited[task.id]
        periods = []
        for child in children.pop(task.id, ()):
            periods += visit(child)
            task.usage += child.usage
        if not is_resumed or task.started is None or task.seconds is None:
            return periods
        if not periods:
            return [(task.started, task.started + task.seconds)]
        # The scheduler times a group from where this execution began it, without what it kept.
        if any(start < task.started for start, _ in periods):
            task.seconds = max(task.seconds, _seconds_covered(periods))
        return periods

    for task in children.pop(None, ()):
        visit(task)
    return ordered


def _usage_of_former_tasks(tasks: dict[str, TaskResult], spending: Spending) -> dict[str, Usage]:
    """What was spent in tasks that a resume has left out, by the nearest task around each."""
    inherited: dict[str, Usage] = defaultdict(Usage)
    for spender in spending.tasks():
        if spender in tasks:
            continue
        if heir := next((each for each in enclosing_ids(spender) if each in tasks), None):
            inherited[heir] += spending.of_task(spender)
    return inherited


def _seconds_covered(periods: list[_Period]) -> float:
    """The time in which at least one of the periods lasts."""
    covered = 0.0
    reached = 0.0
    for start, end in sorted(periods):
        covered += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return round(covered, 3)
