"""Tasks that wait for a person's answer."""

from collections.abc import Mapping
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.questions import Answer, understand
from teamflow.recipe.schema.outputs import check_output
from teamflow.recipe.unknown import Unknown
from teamflow.results import Status
from teamflow.scheduler import job_builder
from teamflow.scheduler.events import QuestionAnswered
from teamflow.scheduler.instructions import AskQuestion
from teamflow.scheduler.jobs import ApprovalWork
from teamflow.scheduler.nodes import COMPLETED, EffectOnDependants, TaskEnding, TaskNode
from teamflow.scheduler.resume import keep_earlier_result
from teamflow.scheduler.timers import Timer
from teamflow.scheduler.tree import TaskTree
from teamflow.text import duration


class PendingApprovals:
    """The approvals that have been asked for and not yet answered.

    A person may take hours, so an approval holds no slot and pauses the timeouts of its groups.
    """

    def __init__(self, tree: TaskTree) -> None:
        self._tree = tree
        self.waiting: dict[TaskNode, list[Timer]] = {}  # each with the timeouts that it has paused
        self._work: dict[TaskNode, ApprovalWork] = {}

    def on_ready(self, node: TaskNode) -> None:
        kept = keep_earlier_result(self._tree, node)
        if kept is None:
            self._ask(node)
        elif kept.status is Status.FAILED:
            self._tree.end(node, TaskEnding.failed(kept.error or ""))
        else:
            self._tree.end(node, _ending_from_answer(node))

    def _ask(self, node: TaskNode) -> None:
        tree = self._tree
        job = job_builder.build_job(node)
        assert isinstance(job.work, ApprovalWork)
        self._work[node] = job.work
        node.result.question = job.work.text
        node.result.expects = _as_shown(job.work.expects)
        node.result.default = job.work.default
        node.result.attempts = 1
        node.result.fingerprint = job.identity
        self.waiting[node] = node.enclosing_timeouts()
        for timer in self.waiting[node]:
            tree.timers.pause(timer)
        if job.timeout is not None:
            node.timeout_timer = tree.timers.after(job.timeout, lambda: self._time_out(node))
        tree.update(node, Status.WAITING)
        if tree.earlier.is_redone(node.id):
            tree.store_reopened(node)
        tree.instruct(AskQuestion(node.result.snapshot()))

    def _time_out(self, node: TaskNode) -> None:
        unanswered = f"Nobody answered within {duration(node.task.timeout or 0)}."
        default = node.result.default
        if default is None:
            self.end(node, TaskEnding.failed(unanswered))
            return
        self._tree.tell(f"{unanswered} It takes its default, '{default}'.", node)
        self.on_answered(QuestionAnswered(node.id, Answer(value=default)))

    def on_answered(self, event: QuestionAnswered) -> None:
        node = self._tree.nodes[event.task]
        if node not in self.waiting:  # it has timed out, or was answered in another way first
            return
        result = node.result
        answer = event.answer
        result.mocked = event.mocked
        result.stamp = digest(result.id, self._tree.spec.execution)
        if not answer.approved:
            result.verdict = f"refused: {answer.comment}" if answer.comment else "refused"
        try:
            result.output = self._output_for(node, answer)
            check_output(result.output, node.task.output)
        except TeamflowError as error:
            self.end(node, TaskEnding.failed(str(error)))
        else:
            self.end(node, _ending_from_answer(node))

    def _output_for(self, node: TaskNode, answer: Answer) -> Any:
        """A choice keeps its type. Raises if it is none, as the answer of a mock may be."""
        if isinstance(answer.value, Unknown):  # a dry run's
            return answer.value
        expects = self._work[node].expects
        if expects is None or not answer.approved:
            return {"approved": answer.approved, "comment": answer.comment}
        value = str(understand(node.result, answer.value or "").value)
        if isinstance(expects, str):
            return value
        return expects[value]

    def end(self, node: TaskNode, ending: TaskEnding) -> None:
        del self._work[node]
        for timer in self.waiting.pop(node):
            self._tree.timers.unpause(timer)
        if node.context.worktree:
            node.result.patch = node.context.worktree.patch
        self._tree.end(node, ending)


def _as_shown(expects: Mapping[str, Any] | str | None) -> list[str] | str | None:
    if isinstance(expects, Mapping):
        return list(expects)
    return expects


def _ending_from_answer(node: TaskNode) -> TaskEnding:
    """An approval that was refused has still completed, but its dependants are skipped."""
    if node.result.verdict:
        return TaskEnding(Status.COMPLETED, EffectOnDependants.REFUSED)
    return COMPLETED
