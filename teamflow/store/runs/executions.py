"""When each execution of a run began and stopped. The pauses between them are not its time."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from teamflow.store.decode import build
from teamflow.store.files import StoreError, make_folder, read_json, write_json
from teamflow.store.runs.events import RunEnded, RunEvent, RunStarted
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import RunFolder


@dataclass(frozen=True)
class ExecutionTimes:
    """One `run` or `resume`. Its times are in seconds since the epoch."""

    number: int
    started: float
    ended: float | None  # None while it is live
    was_killed: bool = False  # then `ended` is its last sign of life


@dataclass(frozen=True)
class _Heartbeat:
    """The last time at which a runner said that it was alive."""

    time: float


def write_heartbeat(folder: RunFolder, execution: int, now: float) -> None:
    """A runner that is killed can't say when, and its last event may be hours old."""
    path = _heartbeat_path(folder, execution)
    make_folder(path.parent)
    write_json(path, {"time": round(now, 3)})


def _read_heartbeat(folder: RunFolder, execution: int) -> float:
    with suppress(StoreError, AttributeError, TypeError):
        return build(_Heartbeat, read_json(_heartbeat_path(folder, execution))).time
    return 0


def _heartbeat_path(folder: RunFolder, execution: int) -> Path:
    return folder.path / "logs" / ".alive" / f"{execution}.json"


@dataclass
class _Traces:
    """What an execution has left in the events and the results."""

    first: float
    last: float
    has_ended: bool = False


class ExecutionLog:
    """Works out a run's executions from its events, or from its results where those are lost."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._traces: dict[int, _Traces] = {}
        self.current = 1  # the execution of the latest event

    def take_event(self, event: RunEvent) -> None:
        if isinstance(event, RunStarted):
            self.current = event.execution
        self.take_time(self.current, event.time)
        if isinstance(event, RunEnded):
            self._traces[self.current].has_ended = True

    def take_time(self, execution: int, time: float) -> None:
        """Note a moment at which an execution was live."""
        traces = self._traces.setdefault(execution, _Traces(time, time))
        traces.first = min(traces.first, time)
        traces.last = max(traces.last, time)

    def executions(self, header: RunHeader, *, is_live: bool) -> list[ExecutionTimes]:
        self.take_time(1, header.started)
        if header.ended:
            self.take_time(header.sitting, header.ended)
        executions = []
        for number, traces in sorted(self._traces.items()):
            is_latest = number == header.sitting
            if is_latest and is_live:
                executions.append(ExecutionTimes(number, traces.first, None))
            elif is_latest and header.ended:
                executions.append(ExecutionTimes(number, traces.first, header.ended))
            elif traces.has_ended:
                executions.append(ExecutionTimes(number, traces.first, traces.last))
            else:
                ended = max(traces.last, _read_heartbeat(self._folder, number))
                executions.append(ExecutionTimes(number, traces.first, ended, was_killed=True))
        return executions


def seconds_at_work(executions: list[ExecutionTimes], start: float, end: float) -> float:
    """How much of the time from `start` to `end` lies within the executions."""
    overlaps = [min(each.ended or end, end) - max(each.started, start) for each in executions]
    return sum(max(overlap, 0) for overlap in overlaps)


def seconds_paused(executions: list[ExecutionTimes]) -> float:
    """The time between the end of each execution and the start of the next."""
    pauses = [
        later.started - earlier.ended for earlier, later in pairwise(executions) if earlier.ended
    ]
    return sum(max(pause, 0) for pause in pauses)
