"""What the page shows of where a run's time and money went."""

from dataclasses import asdict
from typing import Any

from teamflow.reports import costs
from teamflow.reports.critical_path import awaited_by, critical_path_of
from teamflow.results import RunStatus
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.timeline import Span

_MOST_COST_ROWS = 50
_SPAN_FIELDS = ("task", "kind", "execution", "attempt", "teammate", "backend", "started", "ended")


def cost_tables(run: StoredRun) -> dict[str, list[dict[str, Any]]]:
    return {
        "teammate": _cost_table(costs.by_teammate(run)),
        "backend": _cost_table(costs.by_backend(run)),
        "task": _cost_table(costs.by_task(run)),
    }


def _cost_table(rows: list[costs.CostRow]) -> list[dict[str, Any]]:
    """The rows that spent least are added up as one, so that the table still has the total."""
    table = [asdict(row) for row in rows[:_MOST_COST_ROWS]]
    if others := [row.usage for row in rows[_MOST_COST_ROWS:]]:
        table.append({"others": len(others), "usage": asdict(sum(others[1:], others[0]))})
    return table


def spans_of(run: StoredRun) -> dict[int, dict[str, Any]]:
    """Every attempt of every execution, by its number."""
    critical = set(run.timeline.chain()) if _has_ended(run) else set()
    spans = enumerate(run.timeline.spans)
    return {number: _span_fields(number, span, span in critical) for number, span in spans}


def _span_fields(number: int, span: Span, is_critical: bool) -> dict[str, Any]:
    fields = {name: getattr(span, name) for name in _SPAN_FIELDS}
    fields |= {"number": number, "status": span.status, "critical": is_critical}
    if span.waited_for:
        fields |= {"waited": span.waited, "waited_for": awaited_by(span)}
    return fields


def critical_steps(run: StoredRun) -> list[dict[str, Any]]:
    """The chain of attempts that ended the run."""
    if not _has_ended(run):
        return []
    return [asdict(step) for step in critical_path_of(run).steps]


def _has_ended(run: StoredRun) -> bool:
    """Until then, its critical path would only jump about."""
    return run.status is not RunStatus.RUNNING
