"""Which tasks read as failed because a check or a person inside them said no."""

from collections import defaultdict
from dataclasses import replace

from teamflow.results import Status, TaskResult
from teamflow.store.runs.events import RunEvent, TaskChanged
from teamflow.task_ids import without_rounds


class InnerVerdicts:
    """Follows a run's tasks, each after the task around it. Only a loop's last round counts."""

    def __init__(self) -> None:
        self._tasks: dict[str, TaskResult] = {}
        # For each task, the tasks that said no within it, by the child that each is or is in.
        self._culprits: dict[str, dict[str, str]] = defaultdict(dict)

    def take(self, task: TaskResult) -> None:
        self._tasks[task.id] = task
        if not task.verdict and not self._culprits:
            return
        while task.parent in self._tasks:
            child = without_rounds(task.id)
            if culprit := task.id if task.verdict else self.culprit_in(task.id):
                self._culprits[task.parent][child] = culprit
            else:
                self._culprits[task.parent].pop(child, None)
            task = self._tasks[task.parent]

    def culprit_in(self, task: str) -> str | None:
        """The id of a task within this one that said no."""
        return next(iter(self._culprits.get(task, {}).values()), None)

    def as_shown(self, event: RunEvent) -> RunEvent:
        """Take a run's next event. If it completes a task around a no, that gets a verdict too."""
        if not isinstance(event, TaskChanged):
            return event
        task = event.task
        self.take(task)
        culprit = self.culprit_in(task.id)
        if culprit and task.shown_status is Status.COMPLETED:
            return replace(event, task=replace(task, verdict=f"see {culprit}"))
        return event
