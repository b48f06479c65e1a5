"""What the runner tells a tracer. This one does nothing with it: it is that of an untraced run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from teamflow.results import TaskResult
from teamflow.scheduler.jobs import Job

if TYPE_CHECKING:
    from teamflow.backends.contract import Activity, Spent


class Tracer:
    """Hears of one execution's tasks, turns and tool calls."""

    def task_changed(self, task: TaskResult) -> None:
        """A task has begun, goes on in another state, or has ended."""

    @contextmanager
    def turn(self, job: Job, prompt: str) -> Iterator[None]:
        """An agent takes a turn for as long as the block lasts."""
        yield

    def answered(self, task: str, answer: str) -> None:
        """The task's turn has given this answer."""

    def agent_event(self, task: str | None, event: Activity | Spent) -> None:
        """An agent has done or spent something, in a task or between two."""

    def variables(self, task: str | None) -> dict[str, str]:
        """What makes a process's own spans part of the task's, or with None of the run's."""
        return {}
