"""The JSON report: the run's result, with what the other reports say of its review."""

import json
from dataclasses import asdict
from typing import Any

from teamflow.reports import costs
from teamflow.reports.critical_path import critical_path_of
from teamflow.reports.summary import Summary, summarise
from teamflow.review.life.record import FollowedFinding
from teamflow.store.runs.reader import StoredRun


def render(run: StoredRun) -> str:
    summary = summarise(run)
    additions = {
        "gaps": summary.gaps,
        "reasons": summary.reasons,
        "team": team_data(summary),
        "review": review_data(summary),
        "costs": _costs_data(run),
        "seconds_paused": round(summary.seconds_paused, 3),
        "critical_steps": [asdict(step) for step in critical_path_of(run).steps],
    }
    return dump_json(run.result() | additions)


def _costs_data(run: StoredRun) -> dict[str, list[dict[str, Any]]]:
    return {
        "teammates": list(map(asdict, costs.by_teammate(run))),
        "backends": list(map(asdict, costs.by_backend(run))),
        "tasks": list(map(asdict, costs.by_task(run))),
    }


def team_data(summary: Summary) -> list[dict[str, Any]]:
    return [asdict(teammate) for teammate in summary.team]


def review_data(summary: Summary) -> dict[str, Any] | None:
    """What was and wasn't reviewed."""
    review = summary.review
    if review is None:
        return None
    return {
        "complete": summary.is_complete_review,
        "base": review.base,
        "commit": review.commit,
        "files": review.files,
        "omitted": review.omitted,
        "doubtful": [
            finding.to_brief() | {"confidence": finding.confidence} for finding in review.doubtful
        ],
        "rejected": [finding.to_brief() for finding in review.rejected],
        "unproved": [{"title": title, "reason": reason} for title, reason in review.unproved],
        "dropped": [finding.to_brief() for finding in review.dropped],
        "fixed": [_closed(each) | {"commit": each.changed_in} for each in review.fixed],
        "dismissed": list(map(_closed, review.dismissed)),
    }


def _closed(finding: FollowedFinding) -> dict[str, Any]:
    record = {
        "stable_id": finding.id,
        "path": finding.path,
        "line": finding.line,
        "severity": finding.severity,
        "title": finding.title,
        "reason": finding.reason,
    }
    return record | (asdict(finding.dismissal) if finding.dismissal else {})


def dump_json(value: Any) -> str:
    # The escape spells the same string, and keeps a CI system from reading it as a log command.
    return json.dumps(value, indent=2).replace("##", "#\\u0023") + "\n"
