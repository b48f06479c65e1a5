"""What a person may do to one task of a run: cancel it, have it tried again, or take it over."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.results import Status, TaskKind, TaskResult
from teamflow.scheduler import job_builder
from teamflow.scheduler.attempts import Attempts
from teamflow.scheduler.delegation import Delegation
from teamflow.scheduler.jobs import AttemptResult, Job
from teamflow.scheduler.nodes import CALLED_OFF, TaskEnding, TaskNode
from teamflow.scheduler.tree import TaskTree
from teamflow.task_ids import is_inside
from teamflow.teammates import Route

_UNFINISHED = (Status.FAILED, Status.CANCELLED)


class Interventions:
    """Each `check_` method raises a `TeamflowError` that says why the request can't be met."""

    def __init__(self, tree: TaskTree, attempts: Attempts, delegation: Delegation) -> None:
        self._tree = tree
        self._attempts = attempts
        self._delegation = delegation

    def check_cancel(self, task: str) -> None:
        node = self._node(task)
        if node.status.ended:
            raise TeamflowError(f"'{task}' has already ended: it is {node.status}.")

    def cancel(self, task: str) -> None:
        """Stop a task, all that is inside it, and the tasks that any of these has added."""
        node = self._tree.nodes[task]
        node.is_called_off = True
        for each in list(node.family()):
            if not each.status.ended:
                self._stop(each)
            for added in self._delegation.added_by(each):
                if not added.status.ended:
                    self.cancel(added.id)

    def _stop(self, node: TaskNode) -> None:
        if not node.has_begun:
            self._tree.end(node, TaskEnding.cancelled(CALLED_OFF))
        elif not node.expansion:
            self._tree.interrupt(node, CALLED_OFF)
        elif node.kind is not TaskKind.GROUP:  # A group takes a stop for a timeout, and retries.
            node.stop_reason = CALLED_OFF

    def check_retry(self, task: str) -> None:
        node = self._node(task)
        if stop := self._tree.stop_request:
            raise TeamflowError(f"The run is stopping: {stop.reason}")
        if node.status in _UNFINISHED:
            self._to_take_back(node)
        elif node.status is Status.BLOCKED:
            raise TeamflowError(f"'{task}' {node.result.error}. Retry that one.")
        elif node.status.ended:
            raise TeamflowError(f"'{task}' is {node.status}. {_how_to_redo(node)}")
        elif node.expansion:
            raise TeamflowError(f"'{task}' is still running. Name a task inside it.")
        elif not self._attempts.can_restart(node):
            raise TeamflowError(f"'{task}' is {node.status}, with no attempt to start again.")

    def retry(self, task: str, stored: Iterable[TaskResult]) -> None:
        """Start an attempt again, or else resume the part of the run that rests on the task."""
        tree = self._tree
        node = tree.nodes[task]
        tree.tell("Trying again, as a person asked.", node)
        if not node.status.ended:
            self._attempts.restart(node)
            return
        nodes = self._to_take_back(node)
        inner = [each for outer in nodes for each in self._inside(outer)]
        self._attempts.count_on_from([*nodes, *inner])
        tree.earlier.take_up(stored, {each.id for each in [*nodes, *inner] if each.has_begun})
        tree.take_back(nodes, inner)

    def job_of(self, task: str, teammate: str) -> tuple[Job, Route] | None:
        """An agent task's job, in its worktree as that is now. None if the task hasn't begun."""
        node = self._tree.nodes.get(task)
        if node is None or not node.has_begun or node.status in (Status.SKIPPED, Status.BLOCKED):
            return None
        for routed in job_builder.teammates_for(node):
            if routed.name == teammate:
                return job_builder.build_job(node, routed), routed.route
        return None

    def with_edits(self, task: str, left: AttemptResult) -> TaskResult:
        """A completed task's result, with the files that a person has left in its worktree.

        Its new stamp makes a resume redo all that rests on it, such as its tests.
        """
        node = self._tree.nodes[task]
        assert node.context.worktree is not None
        worktree = replace(node.context.worktree)
        worktree.update(left, earlier_patch=None)
        result = node.result.snapshot()
        worktree.save_in(result)
        result.stamp = digest(result.stamp, (left.patch, left.history))
        return result

    def _to_take_back(self, failed: TaskNode) -> list[TaskNode]:
        """The outermost tasks that have ended, and whose ends rest on this one's."""
        if not any(each.status in _UNFINISHED and not each.children for each in failed.family()):
            raise TeamflowError(f"No task inside '{failed.id}' failed. {_how_to_redo(failed)}")
        found: dict[TaskNode, None] = {}
        reached = [failed]
        while reached:
            found |= dict.fromkeys(self._outermost_ended(node, failed) for node in reached)
            reached = [
                node
                for node in self._tree.nodes.values()
                if node.has_begun and _needs_any(node, found) and not _is_among(node, found)
            ]
        for node in found:
            if any(self._delegation.added_by(inner) for inner in self._inside(node)):
                raise TeamflowError(
                    f"A teammate has added tasks from inside '{node.id}', so it can't start again "
                    "in a live run. `teamflow resume` tries it again once the run has stopped."
                )
        return list(found)

    def _outermost_ended(self, node: TaskNode, failed: TaskNode) -> TaskNode:
        """Raises if the run has built on the failure, in a way that can't be taken back now."""
        while node.status.ended:
            parent = node.parent
            if parent is None:
                return node
            if node not in parent.children:  # It is of an earlier round.
                break
            if not parent.status.ended and not all(each.status.ended for each in parent.children):
                return node
            node = parent
        went_on = node.parent if node.status.ended and node.parent else node
        raise TeamflowError(f"'{went_on.id}' has gone on without it. {_how_to_redo(failed)}")

    def _inside(self, node: TaskNode) -> list[TaskNode]:
        """All that it has expanded into, in every round."""
        return [each for each in self._tree.nodes.values() if is_inside(each.id, node.id)]

    def _node(self, task: str) -> TaskNode:
        if task not in self._tree.nodes:
            raise TeamflowError(f"The run has not reached '{task}'.")
        return self._tree.nodes[task]


def _needs_any(node: TaskNode, others: dict[TaskNode, None]) -> bool:
    return any(need in others for need in node.needs)


def _is_among(node: TaskNode, others: dict[TaskNode, None]) -> bool:
    return any(each in others for each in node.lineage())


def _how_to_redo(node: TaskNode) -> str:
    return f"Once the run has stopped, `teamflow resume --from '{node.id}'` does it again."
