"""Who spent what. Every view takes its tables from here, and each table adds up to the total."""

from collections.abc import Callable
from dataclasses import dataclass

from teamflow.results import Usage
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.usage import Spend
from teamflow.task_ids import enclosing_ids


@dataclass(frozen=True)
class CostRow:
    """What one teammate, backend or task spent, over all of a run's executions."""

    name: str | None  # None for usage that was reported outside any task, or by nobody known
    usage: Usage


def by_teammate(run: StoredRun) -> list[CostRow]:
    return _rows(run, lambda spend: spend.teammate)


def by_backend(run: StoredRun) -> list[CostRow]:
    return _rows(run, lambda spend: spend.backend)


def by_task(run: StoredRun) -> list[CostRow]:
    """It includes the tasks that a resume has left out of the run, such as a loop's old rounds."""
    return _rows(run, lambda spend: spend.task)


def outside_tasks(run: StoredRun) -> Usage:
    """The part of the total that is in the usage of none of the run's present tasks."""
    outside = Usage()
    for row in by_task(run):
        task = row.name or ""
        if not any(each in run.tasks for each in (task, *enclosing_ids(task))):
            outside += row.usage
    return outside


def _rows(run: StoredRun, name_of: Callable[[Spend], str | None]) -> list[CostRow]:
    """The row that spent most comes first."""
    rows = [CostRow(name, usage) for name, usage in run.spending.by(name_of).items()]
    if run.usage.cost_usd is None:
        return sorted(rows, key=lambda row: -row.usage.tokens)
    return sorted(rows, key=lambda row: -(row.usage.cost_usd or 0))
