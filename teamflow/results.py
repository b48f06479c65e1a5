"""What became of a task and of a run: the values that the scheduler makes and the store keeps."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter
from typing import Any


class Status(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"  # for a person
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"  # not needed
    BLOCKED = "blocked"  # by a failure
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self not in (Status.PENDING, Status.RUNNING, Status.WAITING)


class RunStatus(StrEnum):
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"  # the work was done, and a verdict said no
    INCOMPLETE = "incomplete"
    WAITING = "waiting"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"  # its runner died


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0  # reasoning included
    cost_usd: float | None = None  # None: unknown

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        # Tokens without a price make the whole sum unknown: a part of it would mislead.
        costs = [part.cost_usd for part in (self, other) if part.tokens or part.cost_usd]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if not costs or None in costs else round(sum(filter(None, costs)), 10),
        )


@dataclass(slots=True)
class TaskResult:
    """One task of the expanded graph: a line of `results.jsonl` once it has ended."""

    id: str
    # agent, shell, action, approval or wakeup; or, for one that expands into others: for_each,
    # repeat, panel, group or plan.
    kind: str
    status: Status = Status.PENDING
    parent: str | None = None
    needs: list[str] = field(default_factory=list)
    description: str | None = None
    uses: str | None = None
    output: Any = None
    error: str | None = None  # why it failed, or was skipped, blocked or cancelled
    teammate: str | None = None
    backend: str | None = None
    attempts: int = 0
    cached: bool = False
    kept: bool = False  # done before the run was last resumed
    mocked: bool = False
    started: float | None = None  # seconds since the epoch
    seconds: float | None = None
    usage: Usage = Usage()
    exit_code: int | None = None
    stderr: str | None = None
    patch: Any = None
    question: str | None = None  # an approval's
    verdict: str | None = None  # why it fails the run's verdict, if it does
    gaps: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # what an action tells the reports
    # What `resume` goes by: see teamflow.scheduler.keeping.
    fingerprint: str | None = None
    stamp: str | None = None
    memo: dict[str, Any] = field(default_factory=dict)
    masked: bool = False

    @property
    def is_open(self) -> bool:
        """Whether this stores only one turn of a task that still awaits those it added."""
        return "open" in self.memo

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
    # The action tasks whose results count: those of a loop's earlier rounds don't.
    counted: list[str] = field(default_factory=list)
