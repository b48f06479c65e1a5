"""Reading a run's folder, whether the run is live, finished, damaged or from another machine."""

from __future__ import annotations

import time
from dataclasses import asdict, replace
from typing import Any

from teamflow.questions import worded
from teamflow.results import Outcome, RunStatus, Status, TaskKind, TaskResult, Usage
from teamflow.store.files import LineReader, StoreError
from teamflow.store.runs.events import (
    NoticeGiven,
    RunEvent,
    RunStarted,
    RunStopping,
    StoredEvents,
    TaskChanged,
    UsageStored,
)
from teamflow.store.runs.executions import ExecutionLog, seconds_at_work, seconds_paused
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.logs import LogReader
from teamflow.store.runs.records import StoredResult, as_shown, execution_of, from_record
from teamflow.store.runs.shared_texts import SharedTexts
from teamflow.store.runs.task_totals import with_totals
from teamflow.store.runs.timeline import INTERRUPTED, Timeline
from teamflow.store.runs.usage import Spending, UsageFile
from teamflow.store.runs.verdicts import InnerVerdicts
from teamflow.store.secret_markers import Record
from teamflow.task_ids import enclosing_ids

_MOST_NEEDS_NAMED = 5
_CUT_SHORT = "it was under way when the run stopped"
_HELD_UP = "it goes on once a question is answered"


class StoredRun:
    """A run as its folder tells it, with secrets masked.

    Only `results.jsonl` can say that a task has ended, because only that file is synced to disk.
    The events add the tasks that have not ended yet.
    """

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.spending = Spending()
        self.notices: list[str] = []  # those of the latest execution
        self._texts = SharedTexts(folder.large_values)
        self._result_lines = LineReader(folder.results)
        self._events = StoredEvents(folder, self._texts)
        self._usage_file = UsageFile(folder)
        self._execution_log = ExecutionLog(folder)
        self._timeline = Timeline(folder)
        self._has_old_spends = False
        self._was_told_to_stop = False
        self._bad_records: list[str] = []
        # Each task's latest result, after the number of the execution that stored it.
        self._results: dict[str, tuple[int, TaskResult]] = {}
        self._announced: dict[str, TaskResult] = {}  # by the latest execution's events
        self.refresh()

    def refresh(self) -> list[RunEvent]:
        """Catch up with the folder, and return the events that are new."""
        self.header = self._read_header()
        self._is_live = self.header.outcome is None and self.folder.is_live()
        if self.header.outcome is None and not self._is_live:
            self.header = self._read_header()  # it may have ended between the two looks
        events = self._events.read_new(skip_outdated=True)
        for event in events:
            self._take_event(event)
        for record in self._result_lines.read_new():
            self._take_result(record)
        self._usage_file.read_new_into(self.spending)
        self.executions = self._execution_log.executions(self.header, is_live=self._is_live)
        if self._has_old_spends:
            self._take_old_spends()
        is_resumed = len(self.executions) > 1
        self.tasks = with_totals(self._current_tasks(), self.spending, is_resumed=is_resumed)
        self._verdicts = InnerVerdicts()
        for task in self.tasks.values():
            self._verdicts.take(task)
        return events

    @property
    def outcome(self) -> Outcome:
        if self.header.outcome:
            return self.header.outcome
        if self._is_live:
            return Outcome(RunStatus.RUNNING)
        cut = [task.id for task in self.working_tasks if self.was_cut_short(task)]
        reasons = [f"{task} was under way when the runner died." for task in cut]
        return Outcome(RunStatus.INTERRUPTED, reasons=reasons)

    @property
    def status(self) -> RunStatus:
        if self.header.outcome:
            return self.header.outcome.status
        return RunStatus.RUNNING if self._is_live else RunStatus.INTERRUPTED

    @property
    def is_stopping(self) -> bool:
        """Whether the run has been told to stop, and is still live."""
        return self._is_live and self._was_told_to_stop

    @property
    def usage(self) -> Usage:
        """The total over all executions, with that of tasks which the run no longer has."""
        return self.spending.total()

    @property
    def seconds(self) -> float:
        """The time of all its executions, without the pauses between them."""
        return seconds_at_work(self.executions, 0, self.executions[-1].ended or time.time())

    @property
    def seconds_paused(self) -> float:
        return seconds_paused(self.executions)

    @property
    def timeline(self) -> Timeline:
        """It takes every event to be decoded, so it is read only when it is asked for."""
        self._timeline.read_new(self.executions)
        return self._timeline

    @property
    def damage(self) -> list[str]:
        """A description of each thing that could not be read."""
        return [
            *self._result_lines.damage,
            *self._events.damage,
            *self._usage_file.damage,
            *self._bad_records,
        ]

    @property
    def working_tasks(self) -> list[TaskResult]:
        """The tasks without those that expanded, whose instances count in their place."""
        parents = {task.parent for task in self.tasks.values()}
        return [task for task in self.tasks.values() if task.id not in parents]

    def logs(self, task: str) -> LogReader:
        return LogReader(self.folder.logs(task))

    def was_cut_short(self, task: TaskResult) -> bool:
        """Whether the task was under way when the runner died. It is pending again."""
        return task.status is Status.PENDING and task.error == _CUT_SHORT

    def shown_status(self, task: TaskResult) -> str:
        """A task's status as people read it, which may also be `INTERRUPTED`.

        A task that holds a failed check reads as failed too, though both have completed.
        """
        if self.was_cut_short(task):
            return INTERRUPTED
        if task.status is Status.PENDING and task.error == _HELD_UP:
            return Status.WAITING
        if task.status is Status.COMPLETED and self._verdicts.culprit_in(task.id):
            return Status.FAILED
        return task.shown_status

    def why(self, task: TaskResult) -> str | None:
        """Why a task has its status, unless it is simply running or completed."""
        if task.status is Status.WAITING:
            return f"waits for an answer: {worded(task)}"
        if task.status is not Status.PENDING or task.error:
            return task.error or task.verdict
        needs = [self.tasks[need] for need in task.needs if need in self.tasks]
        awaited = [need.id for need in needs if not need.status.ended]
        if len(awaited) > _MOST_NEEDS_NAMED:
            awaited = [*awaited[:_MOST_NEEDS_NAMED], "…"]
        if awaited:
            return f"waits for {', '.join(awaited)}"
        if self._is_live:
            return "waits for a free slot or teammate"
        return "did not start"

    def result(self, *, lazy: bool = False) -> dict[str, Any]:
        """What `--json` prints. With `lazy`, a large patch is a function that reads it."""
        return {
            "run": self.header.id,
            "name": self.header.name,
            "status": str(self.status),
            "dir": str(self.folder.path),
            "output": self.outcome.output,
            "usage": asdict(self.usage),
            "seconds": round(self.seconds, 3),
            "findings": self.outcome.findings,
            "gaps": self.outcome.gaps,
            "reasons": self.outcome.reasons,
            "mocked": self.header.mocked,
            "tasks": {task.id: _as_printed(task, lazy) for task in self.tasks.values()},
        }

    def _read_header(self) -> RunHeader:
        """The dashboard overrides this, to show a run whose header is damaged."""
        return RunHeader.read(self.folder)

    def _take_event(self, event: RunEvent) -> None:
        self._execution_log.take_event(event)
        match event:
            case UsageStored(spend) if spend.backend is None:
                self._has_old_spends = True
            case RunStarted():
                self._announced = {}
                self.notices = []
                self._was_told_to_stop = False
            case RunStopping():
                self._was_told_to_stop = True
            case NoticeGiven(text):
                self.notices.append(text)
            case TaskChanged(task):
                self._announced[task.id] = task

    def _take_result(self, record: Record) -> None:
        try:
            result = from_record(record, self.folder, self._texts, as_shown(record))
        except StoreError as error:
            self._bad_records.append(str(error))
            return
        execution = execution_of(record)
        self.spending.take_result(execution, result)
        if result.started and not result.kept and execution:
            self._execution_log.take_time(execution, result.started + (result.seconds or 0))
        if not result.is_open:
            self._results[result.id] = (execution, result)
        elif result.status is Status.PENDING:  # A person has had it tried again.
            self._results.pop(result.id, None)

    def _take_old_spends(self) -> None:
        """Format 1 has usage in its events. A result would give it all to the last backend."""
        old_spends = self.timeline.old_spends
        for execution, spend in old_spends:
            self.spending.take_spend(execution, spend)
        old_spends.clear()
        self._has_old_spends = False

    def _current_tasks(self) -> dict[str, TaskResult]:
        """The header names the top-level tasks, events say more, and results have the last word."""
        tasks = {}
        for name, needs in self.header.tasks.items():
            tasks[name] = TaskResult(name, TaskKind.UNKNOWN, needs=needs)
        held_up = self._tasks_held_up()
        for task in self._announced.values():
            tasks[task.id] = self._without_a_result(task, is_held_up=task.id in held_up)
        for execution, result in self._results.values():
            is_current = execution == self.header.sitting
            if is_current or self._may_yet_be_kept(result, tasks.get(result.id)):
                tasks[result.id] = result
        return tasks

    def _tasks_held_up(self) -> set[str]:
        """The tasks that an execution left open in good order, as they rest on a question."""
        if self.header.outcome is None:
            return set()
        if self.header.outcome.status is RunStatus.WAITING:
            return set(self._announced)
        waiting = [task for task in self._announced.values() if task.status is Status.WAITING]
        return {around for task in waiting for around in enclosing_ids(task.id)}

    def _without_a_result(self, announced: TaskResult, *, is_held_up: bool) -> TaskResult:
        """How a task stands if its latest event is all that is known of it."""
        if announced.status.ended:
            unproven = announced.snapshot()
            unproven.status = Status.PENDING
            unproven.error = "its result is missing"
            return unproven
        if announced.status is Status.RUNNING and not self._is_live:
            started = announced.started or 0
            seconds = seconds_at_work(self.executions, started, self.executions[-1].ended or 0)
            error = _HELD_UP if is_held_up else _CUT_SHORT
            return replace(announced, status=Status.PENDING, error=error, seconds=round(seconds, 3))
        return announced

    def _may_yet_be_kept(self, earlier: TaskResult, now: TaskResult | None) -> bool:
        """A resume that hasn't reached a task yet hasn't undone its earlier result."""
        if self.header.outcome or earlier.status is not Status.COMPLETED:
            return False
        return now is None or not now.started


def _as_printed(task: TaskResult, lazy: bool) -> dict[str, Any]:
    printed = {
        "status": str(task.status),
        "output": task.output,
        "error": task.error,
        "teammate": task.teammate,
        "backend": task.backend,
        "attempts": task.attempts,
        "cached": task.cached,
        "seconds": task.seconds,
        "usage": asdict(task.usage),
    }
    if task.verdict:
        printed["verdict"] = task.verdict
    if task.exit_code is not None:
        printed["exit_code"] = task.exit_code
    if lazy and isinstance(task, StoredResult):
        printed["patch"] = task.read_patch
    elif (patch := task.patch) is not None:
        printed["patch"] = patch
    if task.question is not None:
        printed["question"] = task.question
    if task.expects is not None:
        printed["expects"] = task.expects
    if task.default is not None:
        printed["default"] = task.default
    return printed
