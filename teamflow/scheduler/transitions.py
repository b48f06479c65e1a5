"""Which status of a task may follow which. `docs/task-states.md` draws this table."""

from __future__ import annotations

from collections.abc import Mapping

from teamflow.results import Status
from teamflow.scheduler.nodes import TaskNode

_ENDS = frozenset(status for status in Status if status.ended)

TRANSITIONS: Mapping[Status, frozenset[Status]] = {
    Status.PENDING: _ENDS | {Status.RUNNING, Status.WAITING},
    # A running task stays so for a further turn, and is pending again before a retry.
    Status.RUNNING: _ENDS | {Status.RUNNING, Status.PENDING, Status.WAITING},
    # An agent that waited for an answer is pending again once it has one.
    Status.WAITING: frozenset({Status.PENDING, Status.COMPLETED, Status.FAILED, Status.CANCELLED}),
    **dict.fromkeys(_ENDS, frozenset()),
}


class IllegalTransition(Exception):
    """The scheduler tried a move that the table forbids. That is a bug in teamflow."""


def change_status(node: TaskNode, status: Status, error: str | None = None) -> None:
    """Move a task to its next status. Nothing else changes a task's status."""
    if status not in TRANSITIONS[node.status]:
        history = " -> ".join([*node.past_statuses, node.status])
        raise IllegalTransition(f"{node.id} can't become {status}. Its history is: {history}.")
    node.past_statuses.append(node.status)
    node.result.status = status
    node.result.error = error
