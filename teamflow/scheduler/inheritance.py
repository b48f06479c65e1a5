"""What a task takes from those that it rests on, and what it leaves for those that need it.

Most of that is stamps. A resume keeps a task only if all that it rests on has its old stamp.
"""

from __future__ import annotations

from collections.abc import Iterable

from teamflow.fingerprints import digest
from teamflow.results import Status, TaskResult
from teamflow.scheduler.nodes import CALLED_OFF, EffectOnDependants, TaskNode


def take_from_needs(node: TaskNode) -> None:
    """Have a task that begins rest on its needs, and on the task around it."""
    node.rest_on(node.needs)
    if node.parent:
        node.rest_on([node.parent])
        node.needs_digest = digest(node.parent.needs_digest, _stamps(node.needs))
    elif node.needs:
        node.needs_digest = digest(node.needs_digest, _stamps(node.needs))


def take_from_children(node: TaskNode) -> None:
    """Have a task rest on what it last expanded into, as each round does on the one before."""
    if node.children:
        node.needs_digest = digest(node.needs_digest, _stamps(node.children))
        node.rest_on(node.children)


def leave_for_dependants(node: TaskNode, effect: EffectOnDependants) -> None:
    """Set what the dependants of a task that has just ended will read from it."""
    result = node.result
    node.tolerated = node.declared and node.task.optional and node.has_failed
    if node.tolerated:
        effect = EffectOnDependants.LOST
    node.effect = max(effect, node.overridden_effect)
    if result.error == CALLED_OFF:  # perhaps before it had taken anything from its needs
        result.stamp = digest(result.status)
    elif not result.stamp or result.status is not Status.COMPLETED:
        # This stamp is the same each time, so failing or being skipped again in a resume is no
        # reason to redo what went on without the task.
        result.stamp = digest(result.status, node.needs_digest)
    if commit := result.details.get("checkout"):
        node.commits = frozenset({commit})
    if code := result.details.get("rests_on"):
        node.rests_on |= {code}


def keep_if_nothing_was_redone(node: TaskNode, earlier: TaskResult | None) -> None:
    """A group or loop whose work was all kept is kept too, with the time that the work took."""
    result = node.result
    if earlier is None or earlier.stamp != result.stamp:
        return
    children = node.children
    if any(child.result.kept for child in children) and not any(map(_did_work, children)):
        result.kept = True
        result.started = earlier.started
        result.seconds = earlier.seconds


def _did_work(node: TaskNode) -> bool:
    """Whether it ran in this execution. An action that is always worked out again doesn't count."""
    return not (node.result.kept or node.traits.always_computed or node.status is Status.SKIPPED)


def _stamps(nodes: Iterable[TaskNode]) -> list[str | None]:
    return [node.result.stamp for node in nodes]
