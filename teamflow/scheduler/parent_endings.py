"""How a group, loop or panel ends, given its inner tasks, and which failures it absorbs."""

from collections.abc import Iterable, Sequence

from teamflow.results import Status, TaskKind
from teamflow.scheduler.nodes import COMPLETED, EffectOnDependants, TaskEnding, TaskNode

BAD_ENDS = (Status.FAILED, Status.CANCELLED, Status.BLOCKED)  # the most telling first


def ending_from_children(children: Sequence[TaskNode]) -> TaskEnding:
    """How a task ends that is made of these. Call `tolerate_failures` on them first."""
    if bad := untolerated_bad_ends(children):
        first = min(bad, key=lambda child: BAD_ENDS.index(child.status))
        others = sum(child.status is first.status for child in bad) - 1
        cause = _cause(first, others)
        return TaskEnding(first.status, EffectOnDependants.BROKEN, cause, error_names_task=True)
    if children and not any(child.status is Status.COMPLETED for child in children):
        unbroken = [child for child in children if child.effect is not EffectOnDependants.BROKEN]
        effect = _strongest_effect(unbroken)
        return TaskEnding(Status.SKIPPED, effect, _cause(children[0]), error_names_task=True)
    # A refusal, or a failure that an `always` task overrode, reaches whatever needs the whole.
    effect = _strongest_effect(child for child in children if not child.tolerated)
    if effect >= EffectOnDependants.REFUSED:
        return TaskEnding(Status.COMPLETED, effect)
    return COMPLETED


def untolerated_bad_ends(nodes: Iterable[TaskNode]) -> list[TaskNode]:
    return [node for node in nodes if node.status in BAD_ENDS and not node.tolerated]


def _cause(child: TaskNode, others: int = 0) -> str:
    """A child's error, as its parent reports it. `others` is how many more ended the same way."""
    error = child.result.error or ""
    if others:
        return f"{child.id} (and {others} more): {error}"
    if child.error_names_task:
        return error
    return f"{child.id}: {error}"


def _strongest_effect(nodes: Iterable[TaskNode]) -> EffectOnDependants:
    return max((node.effect for node in nodes), default=EffectOnDependants.DONE)


def tolerate_failures(children: Sequence[TaskNode], min_success: int | None) -> None:
    """Let the failures among items or a panel's members pass, if enough others completed."""
    completed = sum(child.status is Status.COMPLETED for child in children)
    if min_success is None or completed < min_success:
        return
    for child in children:
        if child.has_failed:
            child.tolerated = True


def is_final_failure(node: TaskNode) -> bool:
    """Whether a task has failed, with nothing around it that may yet retry it or let it pass."""
    if node.status is not Status.FAILED:
        return False
    return not any(_may_absorb_a_failure(each) for each in node.lineage())


def _may_absorb_a_failure(node: TaskNode) -> bool:
    if node.declared and node.task.optional:
        return True
    if not node.expansion:
        return False
    if node.kind is TaskKind.GROUP:
        return node.result.attempts <= node.task.retries
    return node.kind in (TaskKind.FOR_EACH, TaskKind.PANEL) and bool(node.task.min_success)
