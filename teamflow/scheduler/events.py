"""Events: what the runner tells the scheduler. Each is named for what happened."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from teamflow.errors import Fault
from teamflow.questions import Answer
from teamflow.results import RunStatus, TaskResult, Usage
from teamflow.scheduler.jobs import AttemptResult


@dataclass(frozen=True, eq=False, slots=True)
class ExecutionStarted:
    """The runner is ready. No task starts before this event."""


@dataclass(frozen=True, eq=False, slots=True)
class TimePassed:
    """Nothing has happened, but a timer may be due."""


@dataclass(frozen=True, eq=False, slots=True)
class AttemptSucceeded:
    """An attempt has done its work."""

    task: str
    result: AttemptResult


@dataclass(frozen=True, eq=False, slots=True)
class AttemptFailed:
    """An attempt has failed, or has stopped because it was cancelled."""

    task: str
    error: str
    fault: Fault = Fault.FATAL
    retry_after: float | None = None  # the seconds that the provider asks us to wait
    result: AttemptResult = field(default_factory=AttemptResult)
    progressed: bool = False  # the agent got at least one reply from the model in this attempt
    timed_out: bool = False
    outage: bool = False  # the fault is the provider's: see `AgentError`


@dataclass(frozen=True, eq=False, slots=True)
class AttemptPaused:
    """An agent's turn is broken off, as it has a question or a person has something to tell it."""

    task: str
    question: str | None = None
    fingerprint: str | None = None  # of the question


@dataclass(frozen=True, eq=False, slots=True)
class UsageReported:
    """An agent has spent tokens."""

    task: str | None
    usage: Usage
    model: str | None = None
    teammate: str | None = None
    backend: str | None = None


@dataclass(frozen=True, eq=False, slots=True)
class AttemptStalled:
    """An attempt has begun, or ceased, to wait for another run to leave its directory."""

    task: str
    stalled: bool


@dataclass(frozen=True, eq=False, slots=True)
class QuestionAnswered:
    """A person, or a mock in their place, has answered a question."""

    task: str
    answer: Answer
    mocked: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class MailArrived:
    """A teammate's inbox has unread messages."""

    teammate: str
    messages: tuple[str, ...]  # their ids
    from_user: bool = False
    senders: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, slots=True)
class StopRequested:
    """The run is to start nothing more, because of a person, a limit or `--fail-fast`."""

    reason: str
    status: RunStatus = RunStatus.INCOMPLETE
    force: bool = True  # False lets the attempts that are under way finish
    spares_always: bool = False  # tasks with `always` still run


@dataclass(frozen=True, eq=False, slots=True)
class CancelRequested:
    """A person wants one task stopped. `Interventions.check_cancel` has passed it."""

    task: str


@dataclass(frozen=True, eq=False, slots=True)
class RetryRequested:
    """A person wants one task tried again. `Interventions.check_retry` has passed it."""

    task: str
    stored: Sequence[TaskResult] = ()  # the run's results, from which finished work is kept


SchedulerEvent = (
    ExecutionStarted
    | TimePassed
    | AttemptSucceeded
    | AttemptFailed
    | AttemptPaused
    | UsageReported
    | AttemptStalled
    | QuestionAnswered
    | MailArrived
    | StopRequested
    | CancelRequested
    | RetryRequested
)


@dataclass(frozen=True, slots=True)
class AddedTask:
    """A task that joins during the run. It is stored under these field names.

    It goes to `Scheduler.add` and not to `handle`, because whoever adds it needs an answer.
    """

    teammate: str
    prompt: str
    name: str | None = None
    needs: tuple[str, ...] = ()
    worktree: bool = False
    creator: str | None = None  # the task whose turn added it
    origin: str | None = None  # the fingerprint that the creator had at the time
    request: str | None = None  # the message in which a person asked for it
    wakeup: bool = False
    read_only: bool = False  # a wake-up that must leave the checkout alone
    applies: str | None = None  # the task whose patch it applies, in place of a prompt
