"""What became of a task and of a run: the values that the scheduler makes and the store keeps.

The fields of `Usage`, `TaskResult` and `Outcome` are stored under their own names, so renaming one
would make the runs of earlier releases unreadable.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter
from typing import Any


class Status(StrEnum):
    """The state of a task. `scheduler/transitions.py` says which may follow which."""

    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"  # for a person
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"  # it was not needed
    BLOCKED = "blocked"  # by the failure of a need
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self not in _NOT_ENDED


_NOT_ENDED = frozenset({Status.PENDING, Status.RUNNING, Status.WAITING})


class RunStatus(StrEnum):
    """The state of a run."""

    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"  # the work was done, and a verdict said no
    INCOMPLETE = "incomplete"  # some of the work was not done
    WAITING = "waiting"  # for a person
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"  # its runner died


class TaskKind(StrEnum):
    """What a task does, or what it expands into."""

    AGENT = "agent"
    SHELL = "shell"
    ACTION = "action"
    APPROVAL = "approval"
    WAKEUP = "wakeup"

    # These do no work themselves, but expand into other tasks.
    FOR_EACH = "for_each"
    REPEAT = "repeat"
    PANEL = "panel"
    PLAN = "plan"
    GROUP = "group"

    UNKNOWN = "task"  # a stored run names the task, but stopped before it said more


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens that models have read and written, and what they cost."""

    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0  # reasoning included
    cost_usd: float | None = None  # None: unknown

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            _total_cost(self, other),
        )


def _total_cost(*parts: Usage) -> float | None:
    """Tokens without a price make the whole sum unknown, because a part of it would mislead."""
    costs = [part.cost_usd for part in parts if part.tokens or part.cost_usd]
    if not costs or None in costs:
        return None
    return round(sum(cost or 0 for cost in costs), 10)


@dataclass(frozen=True, slots=True)
class Memo:
    """The scheduler's notes on a result, which a resume needs in order to go on from it."""

    mail: tuple[str, ...] = ()  # the ids of the messages that its turn read
    heard: tuple[str | None, ...] = ()  # the stamps of the added tasks that it has been told of
    is_open: bool = False  # its task has more to come: this is one turn, or a question
    is_follow_up: bool = False  # an earlier turn of the task has been stored
    # The state of its worktree, as `scheduler/worktree_state.py` describes it.
    base: str | None = None
    revision: int = 0
    history: str = ""

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        if self.base or self.revision:
            stored |= {"base": self.base, "revision": self.revision}
        if self.history:
            stored["history"] = self.history
        if self.heard or self.mail:
            stored |= {"heard": list(self.heard), "mail": list(self.mail)}
        if self.is_follow_up:
            stored["follow_up"] = True
        if self.is_open:
            stored["open"] = True
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Memo:
        return cls(
            mail=tuple(stored.get("mail", ())),
            heard=tuple(stored.get("heard", ())),
            is_open="open" in stored,
            is_follow_up=bool(stored.get("follow_up")),
            base=stored.get("base"),
            revision=stored.get("revision", 0),
            history=stored.get("history", ""),
        )


@dataclass(slots=True)
class TaskResult:
    """What became of one expanded task. Once that has ended, it is a line of `results.jsonl`."""

    id: str
    kind: TaskKind
    status: Status = Status.PENDING
    parent: str | None = None
    needs: list[str] = field(default_factory=list)
    description: str | None = None
    uses: str | None = None
    output: Any = None
    error: str | None = None  # why it failed, or was skipped, blocked or cancelled
    teammate: str | None = None
    backend: str | None = None
    session: str | None = None  # the backend's own id for the conversation of its last turn
    attempts: int = 0
    cached: bool = False  # reused from another run
    kept: bool = False  # reused from an earlier execution of this run
    mocked: bool = False
    started: float | None = None  # seconds since the epoch
    seconds: float | None = None
    usage: Usage = Usage()
    exit_code: int | None = None
    stderr: str | None = None
    patch: Any = None
    question: str | None = None  # what it asked a person
    expects: list[str] | str | None = None  # its choices, or "text"; None for a yes or a no
    default: str | None = None  # the answer that it takes if the person gives none
    verdict: str | None = None  # the "no" with which it fails the run, if it does
    gaps: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # what an action tells the reports
    item: str | None = None  # the label of its item, if it is an instance of a `for_each`
    # A resume goes by these four: see `scheduler/resume.py`.
    fingerprint: str | None = None
    stamp: str | None = None
    memo: Memo = Memo()
    masked: bool = False  # a secret was taken out of it, and could not be put back
    # What its latest attempt lacked once it was ready: a slot, teammate, backend or directory.
    waited_for: str | None = None

    @property
    def shown_status(self) -> Status:
        """Its status as people read it. A check that said no has completed, and yet has failed."""
        if self.verdict and self.status is Status.COMPLETED:
            return Status.FAILED
        return self.status

    @property
    def is_open(self) -> bool:
        """Whether its task still waits: for the tasks that it added, or for a new answer."""
        return self.memo.is_open

    def snapshot(self) -> TaskResult:
        """A shallow copy, at a tenth of the cost of `dataclasses.replace`."""
        return TaskResult(*_ALL_FIELDS(self))


_ALL_FIELDS = attrgetter(*TaskResult.__match_args__)


@dataclass(frozen=True)
class Outcome:
    """How a run ended."""

    status: RunStatus
    output: Any = None
    reasons: list[str] = field(default_factory=list)  # why it did not pass
    gaps: list[str] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)
    # The action tasks whose results count. Those of a loop's earlier rounds don't.
    counted: list[str] = field(default_factory=list)
    # The first words of each reason that `reasons` had no room for, such as "test[21] failed".
    more_reasons: list[str] = field(default_factory=list)
