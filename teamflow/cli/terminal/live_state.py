"""What the live view knows of a run, kept up to date one event at a time."""

import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from itertools import chain, islice

from teamflow.results import Status, TaskResult
from teamflow.store.runs.events import (
    ActivitySeen,
    RunEvent,
    RunStarted,
    TaskChanged,
    UsageStored,
)
from teamflow.store.runs.usage import Spending


@dataclass(slots=True)
class TaskRow:
    """One task's line in the live view."""

    task: TaskResult
    changed_at: float
    activity: str = ""  # what its agent did last
    is_expanded: bool = False  # then its instances count in its place

    @property
    def status(self) -> Status:
        return self.task.shown_status

    @property
    def is_troubled(self) -> bool:
        return self.status is Status.FAILED


class LiveState:
    """A run's tasks, with the counts and short lists that spare a big run's frames a search."""

    def __init__(self, spending: Spending, seconds: float = 0) -> None:
        """The arguments are what the run's earlier executions spent and took."""
        self.name = ""
        self.started = time.time() - seconds
        self.spending = spending
        self.counts: Counter[Status] = Counter()
        self.rows: dict[str, TaskRow] = {}
        self._execution = 1
        self._active: dict[str, TaskRow] = {}
        self._troubled: deque[TaskRow] = deque(maxlen=3)
        self._recently_ended: deque[TaskRow] = deque(maxlen=100)

    def take(self, event: RunEvent) -> None:
        match event:
            case RunStarted():
                self.name = event.name
                self._execution = event.execution
            case TaskChanged(task):
                self._take_task(task, event.time)
            case ActivitySeen() if event.task in self.rows:
                self.rows[event.task].activity = event.text
            case UsageStored(spend):
                self.spending.take_spend(self._execution, spend)

    def tree(self) -> list[tuple[int, TaskRow]]:
        """Every row with its depth, each task before its instances."""
        children: dict[str | None, list[TaskRow]] = defaultdict(list)
        for row in self.rows.values():
            if row.task.parent in self.rows:
                children[row.task.parent].append(row)
            else:
                children[None].append(row)
        ordered = []

        def visit(parent: str | None, depth: int) -> None:
            for row in children[parent]:
                ordered.append((depth, row))
                visit(row.task.id, depth + 1)

        visit(None, 0)
        return ordered

    def most_telling(self, room: int) -> list[TaskRow]:
        """The rows of a run that is too big to show: failures, the latest to end, and active ones.

        Where room is short, active tasks get it first, beginning with those that wait for a person.
        """
        active = sorted(self._active.values(), key=lambda row: row.status is not Status.WAITING)
        candidates = chain(active, self._troubled, reversed(self._recently_ended))
        ended = [row for row in islice(candidates, room) if row.status.ended]
        ended.sort(key=lambda row: (not row.is_troubled, row.changed_at))
        return ended + active[:room]

    def _take_task(self, task: TaskResult, changed_at: float) -> None:
        row = self.rows.get(task.id)
        if row is None:
            row = TaskRow(task, changed_at)
            self.rows[task.id] = row
            self._mark_expanded(task.parent)
        else:
            self._uncount(row)
            row.task = task
            row.changed_at = changed_at
            row.activity = ""
        self._count(row)
        if task.status.ended:
            self.spending.take_result(self._execution, task)

    def _mark_expanded(self, parent: str | None) -> None:
        if parent is None or parent not in self.rows:
            return
        row = self.rows[parent]
        self._uncount(row)
        row.is_expanded = True

    def _count(self, row: TaskRow) -> None:
        if row.is_expanded:
            return
        self.counts[row.status] += 1
        if row.status.ended and row.is_troubled:
            self._troubled.append(row)
        elif row.status.ended:
            self._recently_ended.append(row)
        elif row.status is not Status.PENDING or row.task.error:  # an error means a retry is due
            self._active[row.task.id] = row

    def _uncount(self, row: TaskRow) -> None:
        if row.is_expanded:
            return
        self.counts[row.status] -= 1
        self._active.pop(row.task.id, None)
