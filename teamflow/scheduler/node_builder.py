"""Making the nodes that a task expands into. They join the run through `TaskTree.add`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from teamflow.recipe import structure
from teamflow.recipe.model import Action, TaskSpec
from teamflow.results import TaskKind, TaskResult
from teamflow.scheduler.item_labels import label_of
from teamflow.scheduler.nodes import EffectOnDependants, TaskContext, TaskNode


def new_node(
    task_id: str,
    task: TaskSpec,
    context: TaskContext,
    parent: TaskNode | None = None,
    layers: tuple[TaskKind, ...] = (),
) -> TaskNode:
    """A node for `task`. Without `layers`, it has all the layers that the task declares."""
    layers = layers or structure.layers(task)
    result = TaskResult(task_id, layers[0])
    if isinstance(task.work, Action) and result.kind is TaskKind.ACTION:
        result.uses = task.work.uses
    node = TaskNode(result, task, context, layers, parent, priority=task.priority)
    if parent:
        result.parent = parent.id
        node.priority = task.priority or parent.priority
        node.path_length = parent.path_length
    return node


def rewind(node: TaskNode) -> None:
    """Make a task that has ended as it was before it began, with a new result."""
    ended = node.result
    blank = new_node(node.id, node.task, node.context, node.parent, node.layers).result
    node.result = replace(blank, needs=ended.needs, description=ended.description, item=ended.item)
    if node.began_with:
        node.context, node.needs_digest = node.began_with
    node.has_begun = False
    node.is_called_off = False
    node.stop_reason = None
    node.children = []
    node.cleanup = []
    node.effect = EffectOnDependants.DONE
    node.overridden_effect = EffectOnDependants.DONE
    node.tolerated = False


def instance_of(parent: TaskNode, suffix: str, **variables: Any) -> TaskNode:
    """An item of a `for_each` or a member of a panel, whose templates see `variables` too."""
    context = replace(parent.context, variables={**parent.context.variables, **variables})
    node = next_layer_of(parent, suffix, context)
    node.result.item = label_of(variables.get("item"))
    return node


def next_layer_of(parent: TaskNode, suffix: str, context: TaskContext) -> TaskNode:
    """The same task as `parent`, less its outermost layer: one round of a loop, say."""
    return new_node(parent.id + suffix, parent.task, context, parent, parent.layers[1:])


def step_of(
    parent: TaskNode,
    suffix: str,
    task: TaskSpec,
    context: TaskContext,
    wrap_prompt: Callable[[str], str] | None = None,
) -> TaskNode:
    """A plain task that teamflow itself has written, such as the approval of a plan."""
    innermost = structure.layers(task)[-1]
    node = new_node(parent.id + suffix, task, context, parent, (innermost,))
    node.wrap_prompt = wrap_prompt
    return node
