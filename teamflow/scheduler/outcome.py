"""How a run ends, judged from its tasks. It passes only if all its work was done."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.recipe import structure
from teamflow.results import Outcome, RunStatus, Status, TaskResult
from teamflow.scheduler.nodes import EffectOnDependants, TaskNode
from teamflow.scheduler.parent_endings import BAD_ENDS, untolerated_bad_ends
from teamflow.scheduler.tree import TaskTree
from teamflow.text import pluralise

_MOST_REASONS = 20


class OutcomeBuilder:
    """Gathers a run's undone work, verdicts, gaps and findings, and makes an `Outcome` of them.

    It follows each task's latest children, so of a loop only the last round counts.
    """

    def __init__(self, tree: TaskTree, waiting: Sequence[TaskResult], left_out: list[str]) -> None:
        self._tree = tree
        self._waiting = waiting  # the approvals that have no answer
        self._left_out = left_out  # by `--only`
        self._undone: list[str] = []  # each of these makes the run incomplete
        self._verdicts: list[str] = []
        self._gaps: list[str] = []
        self._findings: list[dict[str, Any]] = []
        self._counted: list[str] = []
        self._has_stopped_tasks = False
        for node in tree.roots:
            self._add_task(node, inside_tolerated=False)
        if tree.stop_request and self._has_stopped_tasks:
            self._undone.append(tree.stop_request.reason)
        if left_out:
            self._gaps.append(f"--only left out {', '.join(left_out)}")

    def add_gap(self, gap: str) -> None:
        self._gaps.append(gap)

    def add_undone(self, reason: str) -> None:
        self._undone.append(reason)

    def build(self, make_output: Callable[[], Any]) -> Outcome:
        self._check_every_task_ended_well()
        output = self._output(make_output)
        gaps = list(dict.fromkeys(self._gaps))  # each result in a worktree repeats that one's gaps
        if self._tree.spec.strict and gaps:
            how_many = pluralise(len(gaps), "gap")
            self._undone.append(f"--strict allows no gaps, and the run has {how_many}.")
        reasons, more_reasons = self._reasons()
        status = self._status()
        return Outcome(status, output, reasons, gaps, self._findings, self._counted, more_reasons)

    def _add_task(self, node: TaskNode, *, inside_tolerated: bool) -> None:
        result = node.result
        if node.tolerated and not inside_tolerated:
            self._gaps.append(f"{node.id} failed: {result.error}")
        tolerated = inside_tolerated or node.tolerated
        if reason := _why_undone(node, tolerated=tolerated):
            self._add_undone_task(node, reason)
        if result.verdict:
            self._verdicts.append(f"{node.id}: {result.verdict}")
        self._gaps += result.gaps
        if result.uses and result.status is Status.COMPLETED:
            self._counted.append(node.id)
            if node.traits.gives_findings and isinstance(result.output, list):
                self._findings += result.output
        for child in node.children:
            self._add_task(child, inside_tolerated=tolerated)

    def _add_undone_task(self, node: TaskNode, reason: str) -> None:
        """The run's own stop is reported once, and not for each task that it cancelled."""
        stop = self._tree.stop_request
        if stop and node.result.error == stop.reason:
            self._has_stopped_tasks = True
        else:
            self._undone.append(reason)

    def _check_every_task_ended_well(self) -> None:
        """Whatever the other checks overlook, a run with a stuck or failed task must not pass."""
        roots = self._tree.roots
        stuck = [node.id for node in roots if not node.status.ended]
        if stuck and not self._waiting:
            self._undone.append(f"Nothing can run, and these tasks remain: {', '.join(stuck)}.")
        if self._undone:
            return
        for node in untolerated_bad_ends(roots):
            self._undone.append(f"{node.id} ended {node.status}: {node.result.error}")

    def _output(self, make_output: Callable[[], Any]) -> Any:
        try:
            return make_output()
        except TeamflowError as error:
            is_explained = self._undone or self._left_out or self._verdicts or self._waiting
            if not is_explained:
                self._undone.append(f"The recipe's `output` can't be made: {error}")
            return None

    def _reasons(self) -> tuple[list[str], list[str]]:
        """The first reasons in full, and the rest without their errors, which may be long."""
        unanswered = [f"{task.id} waits for an answer" for task in self._waiting]
        reasons = [*self._undone, *unanswered, *self._verdicts]
        if len(reasons) <= _MOST_REASONS:
            return reasons, []
        rest = [reason.partition(": ")[0] for reason in reasons[_MOST_REASONS:]]
        return [*reasons[:_MOST_REASONS], f"… and {len(rest):,} more"], rest

    def _status(self) -> RunStatus:
        stop = self._tree.stop_request
        if stop and stop.status is RunStatus.CANCELLED:
            return RunStatus.CANCELLED
        if self._undone:
            return RunStatus.INCOMPLETE
        if self._waiting:
            return RunStatus.WAITING
        if self._verdicts:
            return RunStatus.FAILED
        return RunStatus.PASSED


def _why_undone(node: TaskNode, *, tolerated: bool) -> str | None:
    """Why this very task makes the run incomplete, if it does."""
    error = node.result.error
    if node.status in BAD_ENDS and not tolerated and not _only_passes_on_a_failure(node):
        verb = "failed" if node.status is Status.FAILED else "was cancelled"
        return f"{node.id} {verb}: {error}"
    if _verdict_is_missing(node, tolerated=tolerated):
        return f"{node.id} gave no verdict, because of a failure: {error}"
    return None


def _only_passes_on_a_failure(node: TaskNode) -> bool:
    """A failure is reported where it arose, and not at each task that it reached."""
    if node.status is Status.BLOCKED:
        return True
    return any(child.status is node.status and not child.tolerated for child in node.children)


def _verdict_is_missing(node: TaskNode, *, tolerated: bool) -> bool:
    """Whether a tolerated failure kept a check from running, which must not pass for a "yes"."""
    if node.children or node.status is Status.COMPLETED:
        return False
    is_lost = node.effect is EffectOnDependants.LOST or (tolerated and node.status in BAD_ENDS)
    return is_lost and structure.gives_verdict(node.task)
