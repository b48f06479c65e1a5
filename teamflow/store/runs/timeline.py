"""Every attempt of a run, over all its executions, with what each one waited for.

The scheduler starts a task in the same step in which another frees it. So the order of the events
says which attempt let which begin, and no two times need to be compared.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from teamflow.results import Status, TaskKind, TaskResult, Usage
from teamflow.store.files import LineReader
from teamflow.store.runs.events import (
    MailSeen,
    RunEvent,
    RunStarted,
    StoredEvents,
    TaskChanged,
    TurnStored,
    UsageStored,
)
from teamflow.store.runs.executions import ExecutionTimes
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.usage import Spend

INTERRUPTED = "interrupted"  # how a task reads that was under way when its runner died


@dataclass(eq=False, slots=True)
class Span:
    """An attempt at a task, or the time for which a question was open."""

    task: str
    kind: TaskKind
    execution: int
    attempt: int
    teammate: str | None
    backend: str | None
    started: float
    ended: float | None = None  # None while it is under way
    status: str = Status.RUNNING  # a task's status as it is shown, or `INTERRUPTED`
    usage: Usage = field(default_factory=Usage)
    # How long its task was ready before it, and for what: a slot, teammate, backend, directory or
    # retry. Format 1 doesn't say which of the first four, so there it is a turn.
    waited: float = 0
    waited_for: str | None = None
    after: Span | None = field(default=None, repr=False)  # the span that let it begin
    position: int = 0  # that of its latest event, among all the run's


def _latest(*spans: Span | None) -> Span | None:
    return max(filter(None, spans), key=lambda span: span.position, default=None)


@dataclass(slots=True)
class _TaskTrail:
    """What is known of a task in the execution that is being read."""

    ready_at: float  # since when it could have gone on
    rests_on: Span | None  # the latest span that it has had to wait for, its own included
    attempts: int = 0
    span: Span | None = None  # its latest


class Timeline:
    """Reads a run's spans from its events as they grow."""

    def __init__(self, folder: RunFolder) -> None:
        self.spans: list[Span] = []  # in the order in which they began
        # What format 1 reported, with its execution, and with the backend that it left out.
        self.old_spends: list[tuple[int, Spend]] = []
        self._events = StoredEvents(folder)
        self._added = LineReader(folder.added)
        self._creators: dict[str, str] = {}  # by the task that each added
        self._position = 0
        self._time = 0.0
        self._before_execution: Span | None = None  # the span that ended the one before
        self._last_touched: Span | None = None
        self._open: dict[str, Span] = {}
        self._begin_execution(1)

    def read_new(self, executions: list[ExecutionTimes]) -> None:
        ends = {execution.number: execution.ended for execution in executions}
        events = self._events.read_new()
        for record in self._added.read_new():
            self._creators[str(record.get("name"))] = str(record.get("creator") or "")
        for event in events:
            if isinstance(event, RunStarted):
                self._end_execution(ends.get(self._execution) or self._time)
                self._begin_execution(event.execution)
            self._take(event)
        if ended := ends.get(self._execution):
            self._end_execution(ended)

    def chain(self) -> list[Span]:
        """The span that ended the run, after all those that it had to wait for in turn."""
        chain = []
        span = self._last_span()
        while span:
            chain.append(span)
            span = span.after
        return chain[::-1]

    def _last_span(self) -> Span | None:
        at_work = [span for span in self._open.values() if span.status is Status.RUNNING]
        return _latest(*at_work) or self._last_touched

    def _begin_execution(self, number: int) -> None:
        self._execution = number
        self._before_execution = self._last_touched
        self._trails: dict[str, _TaskTrail] = {}
        self._last_freed: Span | None = None  # the latest span to give up a slot
        self._last_freed_on: dict[str | None, Span] = {}  # the same, by backend
        self._last_of: dict[str | None, Span] = {}  # by teammate
        self._mailed_from: dict[str | None, Span | None] = {}  # by the teammate that got the mail

    def _end_execution(self, time: float) -> None:
        self._last_touched = self._last_span()
        for span in self._open.values():
            span.ended = max(time, span.started)
            if span.status is Status.RUNNING:
                span.status = INTERRUPTED
        self._open = {}

    def _take(self, event: RunEvent) -> None:
        self._position += 1
        self._time = event.time
        match event:
            case TaskChanged(task):
                self._take_task(task)
            case TurnStored(task_id) if task_id in self._open:
                if self._open[task_id].status is Status.RUNNING:
                    self._close(task_id, Status.COMPLETED)
            case MailSeen(sender, to):
                self._mailed_from[to] = self._last_of.get(sender)
            case UsageStored(spend):
                self._take_spend(spend)

    def _take_task(self, task: TaskResult) -> None:
        trail = self._trails.get(task.id) or self._announce(task)
        # A kept task comes with the attempts of an earlier execution.
        is_new_attempt = task.attempts > trail.attempts and (trail.attempts or not task.kept)
        if task.status is not Status.PENDING and not trail.attempts:
            for need in task.needs:
                self._catch_up(task.id, need)
        trail.attempts = task.attempts
        if task.status.ended:
            self._end_task(task)
        elif task.status is Status.PENDING:
            self._suspend(task)
        elif is_new_attempt or task.status is Status.WAITING:
            self._begin_span(task, trail)

    def _announce(self, task: TaskResult) -> _TaskTrail:
        trail = _TaskTrail(self._time, self._before_execution)
        if creator := self._trails.get(self._creators.get(task.id, "")):
            trail.rests_on = _latest(trail.rests_on, creator.span)
        self._trails[task.id] = trail
        return trail

    def _catch_up(self, task: str | None, awaited: str) -> None:
        """Note that a task had to wait for another, which has ended."""
        trail = self._trails.get(task or "")
        other = self._trails.get(awaited)
        if trail and other:
            trail.rests_on = _latest(trail.rests_on, other.rests_on)
            trail.ready_at = max(trail.ready_at, other.ready_at)

    def _suspend(self, task: TaskResult) -> None:
        """A task is pending again: after a failure, an answer, or a person's interruption."""
        span = self._open.get(task.id)
        if span is None:
            # It is new, or begins anew. For a loop's round, its parent covers the rounds before.
            self._catch_up(task.id, task.parent or "")
        elif span.status is Status.WAITING:
            self._close(task.id, Status.COMPLETED)
        else:
            self._close(task.id, Status.FAILED if task.error else Status.CANCELLED)

    def _end_task(self, task: TaskResult) -> None:
        self._close(task.id, task.shown_status)
        self._trails[task.id].ready_at = self._time
        self._catch_up(task.parent or self._creators.get(task.id), task.id)

    def _begin_span(self, task: TaskResult, trail: _TaskTrail) -> None:
        self._close(task.id, Status.COMPLETED)
        span = Span(
            task=task.id,
            kind=task.kind,
            execution=self._execution,
            attempt=task.attempts,
            teammate=task.teammate,
            backend=task.backend,
            started=self._time,
            status=task.status,
            after=trail.rests_on,
            position=self._position,
        )
        self._find_cause(span, task, trail)
        self.spans.append(span)
        self._open[task.id] = span
        self._last_of[task.teammate] = span
        self._last_touched = span
        trail.span = span

    def _find_cause(self, span: Span, task: TaskResult, trail: _TaskTrail) -> None:
        """Say what else than its needs a span had to wait for."""
        is_retry = trail.span is not None and trail.span.status is Status.FAILED
        is_follow_up = trail.span is not None and not is_retry
        if is_follow_up or task.kind is TaskKind.WAKEUP:
            span.after = _latest(span.after, self._mailed_from.pop(task.teammate, None))
        holder = self._last_freed
        if task.waited_for == "backend":
            holder = self._last_freed_on.get(task.backend)
        was_overtaken = _latest(span.after, holder) is not span.after

        if task.waited_for:
            span.waited_for = task.waited_for
        elif is_retry:
            span.waited_for = "retry"
        elif was_overtaken and self._is_first_turn_of_its_own(task, trail):
            span.waited_for = "turn"
        else:
            return
        span.waited = max(self._time - trail.ready_at, 0)
        if was_overtaken and span.waited_for != "retry":
            span.after = holder

    def _is_first_turn_of_its_own(self, task: TaskResult, trail: _TaskTrail) -> bool:
        """Whether nothing but its needs, or a lack of room, can have held the task back."""
        is_added = task.id in self._creators
        return trail.span is None and not is_added and task.status is Status.RUNNING

    def _close(self, task: str, status: Status) -> None:
        span = self._open.pop(task, None)
        if span is None:
            return
        if span.status is Status.RUNNING:
            self._last_freed = span
            self._last_freed_on[span.backend] = span
        span.ended = self._time
        span.status = status
        span.position = self._position
        self._last_touched = span
        trail = self._trails[task]
        trail.rests_on = span
        trail.ready_at = self._time

    def _take_spend(self, spend: Spend) -> None:
        trail = self._trails.get(spend.task or "")
        span = trail.span if trail else None
        if span:
            span.usage += spend.usage
        if spend.backend is not None:
            return
        if span:
            teammate = spend.teammate or span.teammate
            spend = replace(spend, attempt=span.attempt, teammate=teammate, backend=span.backend)
        self.old_spends.append((self._execution, spend))
