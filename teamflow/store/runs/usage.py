"""The one tally of what a run has spent, behind `status`, the live view and the dashboard."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace

from teamflow.results import TaskResult, Usage
from teamflow.store.decode import build
from teamflow.store.files import LineReader
from teamflow.store.runs.layout import RunFolder
from teamflow.store.secret_markers import Record


@dataclass(frozen=True)
class Spend:
    """Usage that a backend has reported: a line of `usage.jsonl`."""

    task: str | None  # None outside any attempt
    attempt: int | None
    teammate: str | None
    backend: str | None
    model: str | None
    usage: Usage

    @classmethod
    def from_record(cls, record: Record) -> Spend:
        # The events of format 1 name only the task.
        unknown = dict.fromkeys(("attempt", "teammate", "backend", "model"))
        return build(cls, unknown | record | {"usage": build(Usage, record["usage"])})

    def to_record(self) -> Record:
        return asdict(self)


@dataclass
class _SpendList:
    """Spends, with their sum at hand."""

    spends: list[Spend] = field(default_factory=list)
    total: Usage = field(default_factory=Usage)

    def add(self, spend: Spend) -> None:
        self.spends.append(spend)
        self.total += spend.usage

    @property
    def size(self) -> tuple[int, float]:
        return self.total.tokens, round(self.total.cost_usd or 0, 8)


@dataclass
class _TaskSpending:
    """What one task spent in one execution, by each of the two sources that tell it."""

    reported: _SpendList = field(default_factory=_SpendList)
    in_results: _SpendList = field(default_factory=_SpendList)

    @property
    def counted(self) -> _SpendList:
        if self.in_results.size > self.reported.size:
            return self.in_results
        return self.reported


class Spending:
    """What a run has spent over all its executions.

    Backends report usage as it happens, whether or not a result comes of it. A result states its
    own usage too. That counts only where less was reported, as in format 1 or after damage.
    """

    def __init__(self) -> None:
        # By task, and then by the execution's number.
        self._tasks: dict[str | None, dict[int, _TaskSpending]] = defaultdict(dict)

    def take_spend(self, execution: int, spend: Spend) -> None:
        self._entry(spend.task, execution).reported.add(spend)

    def take_result(self, execution: int, result: TaskResult) -> None:
        if result.usage == Usage():
            return
        spend = Spend(result.id, None, result.teammate, result.backend, None, result.usage)
        self._entry(result.id, execution).in_results.add(spend)

    def spends(self) -> list[Spend]:
        return [spend for counted in self._counted() for spend in counted.spends]

    def total(self) -> Usage:
        return sum((counted.total for counted in self._counted()), Usage())

    def of_task(self, task: str) -> Usage:
        """What the task spent itself, without the tasks inside it."""
        entries = self._tasks.get(task, {}).values()
        return sum((entry.counted.total for entry in entries), Usage())

    def tasks(self) -> list[str]:
        """The ids of the tasks that have spent something."""
        return [task for task in self._tasks if task is not None]

    def by(self, name_of: Callable[[Spend], str | None]) -> dict[str | None, Usage]:
        """The total, split among the names that the spends have."""
        sums: dict[str | None, Usage] = defaultdict(Usage)
        for spend in self.spends():
            sums[name_of(spend)] += spend.usage
        return dict(sums)

    def for_budget(self) -> Usage:
        """The total, with the costs that are known even if others aren't."""
        known = sum(spend.usage.cost_usd or 0 for spend in self.spends())
        return replace(self.total(), cost_usd=round(known, 10))

    def _entry(self, task: str | None, execution: int) -> _TaskSpending:
        return self._tasks[task].setdefault(execution, _TaskSpending())

    def _counted(self) -> list[_SpendList]:
        return [entry.counted for entries in self._tasks.values() for entry in entries.values()]


class UsageFile:
    """Reads a run's `usage.jsonl` as it grows."""

    def __init__(self, folder: RunFolder) -> None:
        self._lines = LineReader(folder.usage)

    @property
    def damage(self) -> list[str]:
        return self._lines.damage

    def read_new_into(self, spending: Spending) -> None:
        for record in self._lines.read_new():
            try:
                spending.take_spend(int(record["sitting"]), Spend.from_record(record))
            except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
                self.damage.append(f"a line of {self._lines.path.name} is damaged")
