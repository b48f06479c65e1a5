"""Brings a scheduler to where a stopped run was, from its stored results and with no work done."""

import time
from collections import deque
from collections.abc import Mapping

from teamflow.actions.table import traits_of
from teamflow.results import Status, TaskResult
from teamflow.scheduler.events import (
    AttemptFailed,
    AttemptSucceeded,
    ExecutionStarted,
    SchedulerEvent,
)
from teamflow.scheduler.instructions import StartAttempt
from teamflow.scheduler.jobs import AttemptResult
from teamflow.scheduler.scheduler import Scheduler


def replay(scheduler: Scheduler, stored: Mapping[str, TaskResult], wanted: str) -> None:
    """The scheduler keeps what a resume would. What it would start again ends as it did before."""
    events: deque[SchedulerEvent] = deque([ExecutionStarted()])
    while events:
        for instruction in scheduler.handle(events.popleft(), time.time()):
            if not isinstance(instruction, StartAttempt) or instruction.job.task == wanted:
                continue
            if event := _as_before(stored.get(instruction.job.task)):
                events.append(event)


def _as_before(task: TaskResult | None) -> SchedulerEvent | None:
    if task is None:
        return None
    result = AttemptResult(
        output=task.output,
        exit_code=task.exit_code,
        stderr=task.stderr,
        verdict=task.verdict,
        details=task.details,
    )
    if task.status is Status.FAILED:  # The wanted task may have gone on without it.
        return AttemptFailed(task.id, task.error or "", result=result)
    if task.status is Status.COMPLETED and traits_of(task.uses).always_computed:
        return AttemptSucceeded(task.id, result)
    return None
