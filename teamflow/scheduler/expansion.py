"""How `for_each`, `panel` and groups become plain tasks. `loops.py` does the same for `repeat`.

They nest in the order `for_each`, `repeat`, `panel`, group.

Each `expand_` function is a generator. It yields tasks, and the tree resumes it once they have all
ended. So a loop reads as a loop, though the scheduler never blocks.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.recipe import structure
from teamflow.recipe.inputs import bind_inputs
from teamflow.recipe.model import ChildRecipe, TaskSpec
from teamflow.recipe.schema.outputs import check_output
from teamflow.recipe.values import described
from teamflow.results import Status, TaskKind
from teamflow.scheduler import job_builder, parent_endings
from teamflow.scheduler.bound_recipes import BoundRecipe, bind_recipe
from teamflow.scheduler.instructions import CloseConversation
from teamflow.scheduler.node_builder import instance_of
from teamflow.scheduler.nodes import (
    COMPLETED,
    EffectOnDependants,
    Expansion,
    Scope,
    TaskContext,
    TaskEnding,
    TaskNode,
    TaskValues,
)
from teamflow.scheduler.tree import TaskTree
from teamflow.scheduler.worktree_assignment import refuse_conflicts
from teamflow.task_ids import without_rounds


def expand_for_each(tree: TaskTree, node: TaskNode) -> Expansion:
    """One task for each item: all at once or, with `ordered`, each needing the one before."""
    items = _items_of(node)
    expected = len(items) * _tasks_per_item(node)
    tree.check_task_limit(expected)
    if node.parent:
        # Let its siblings count their items too, so that too many are refused before any is made.
        tree.reserve_tasks(expected)
        yield []
        tree.release_tasks(expected)
        if reason := tree.stop_reason_for(node):
            return TaskEnding.cancelled(reason)
    instances = [instance_of(node, f"[{index}]", item=item) for index, item in enumerate(items)]
    if node.task.ordered:
        for earlier, later in pairwise(instances):
            later.needs = [earlier]
    yield instances
    ending = _ending_from_items(node, instances)
    done = [each.result for each in instances if each.status is Status.COMPLETED]
    _gather(node, ending, [each.output for each in done], [each.patch for each in done])
    return ending


def _items_of(node: TaskNode) -> list[Any]:
    assert node.task.for_each is not None
    items = node.task.for_each.render(node.template_variables())
    if isinstance(items, list):
        return items
    message = f"`for_each` must give a list, but gave {described(items)}."
    if isinstance(items, str):
        message += " Give the task that makes it `output: json`."
    raise TeamflowError(message)


def _tasks_per_item(node: TaskNode) -> int:
    """How many tasks each item is sure to add to the run."""
    if TaskKind.GROUP in node.layers and node.task.when is None:
        return 1 + len(structure.inner_tasks(node.task))
    return 1


def _ending_from_items(node: TaskNode, instances: list[TaskNode]) -> TaskEnding:
    min_success = structure.least_items(node.task)
    parent_endings.tolerate_failures(instances, min_success)
    ending = parent_endings.ending_from_children(instances)
    if ending.status in parent_endings.BAD_ENDS:
        return ending
    # An item that was lost to an `optional` task inside it has not failed, but is no success.
    any_lost = any(each.effect is EffectOnDependants.LOST for each in instances)
    completed = sum(each.status is Status.COMPLETED for each in instances)
    if any_lost and completed < (min_success or 0):
        return TaskEnding.failed(f"`min_success` is {min_success}, and {completed} completed.")
    if ending.effect is EffectOnDependants.SKIPPED:  # `when` passed over every item
        return COMPLETED
    return ending


def expand_panel(tree: TaskTree, node: TaskNode) -> Expansion:
    """One task for each of the panel's members, all at once."""
    names = [teammate.definition.local_name for teammate in job_builder.teammates_for(node)]
    members = {name: instance_of(node, f"[{name}]", teammate=name) for name in names}
    min_success = node.task.min_success
    if min_success and min_success > len(members):
        raise TeamflowError(f"`min_success` is {min_success}, but `panel` has only {len(members)}.")
    if not members:
        return TaskEnding.skipped("its panel is empty")
    yield list(members.values())
    parent_endings.tolerate_failures(node.children, min_success)
    ending = parent_endings.ending_from_children(node.children)
    done = {name: each.result for name, each in members.items() if each.status is Status.COMPLETED}
    outputs = {name: result.output for name, result in done.items()}
    patches = {name: result.patch for name, result in done.items()}
    _gather(node, ending, outputs, patches)
    return ending


def _gather(node: TaskNode, ending: TaskEnding, outputs: Any, patches: Any) -> None:
    """Give a `for_each` or a panel the outputs and patches of its completed tasks."""
    if ending.status is Status.COMPLETED:
        node.result.output = outputs
    if node.task.worktree or node.context.worktree:
        node.result.patch = patches


def adopt_result(node: TaskNode, child: TaskNode) -> TaskEnding:
    """Give `node` the output of `child`, and end it as `child` ended."""
    for name in ("output", "patch", "exit_code", "stderr", "teammate", "backend"):
        setattr(node.result, name, getattr(child.result, name))
    return parent_endings.ending_from_children([child])


def expand_group(tree: TaskTree, node: TaskNode) -> Expansion:
    """The inner tasks of a group or a child recipe. A retry makes all of them anew."""
    context = _inner_context(tree, node)
    while True:
        ending = yield from _attempt_group(tree, node, context)
        has_retries_left = node.result.attempts <= node.task.retries
        if ending.status is not Status.FAILED or not has_retries_left or tree.stop_reason_for(node):
            break
        tree.tell(f"{ending.error} Trying again.", node)
    if context.worktree:
        node.result.patch = context.worktree.patch
    if ending.status is Status.COMPLETED:
        refuse_conflicts(node)
        node.result.output = _group_output(node, context.bound_recipe, ending)
        check_output(node.result.output, node.task.output)
    return ending


def _attempt_group(tree: TaskTree, node: TaskNode, context: TaskContext) -> Expansion:
    node.result.attempts += 1
    attempt = node.result.attempts
    attempt_id = node.id if attempt == 1 else f"{node.id}~{attempt}"
    node.inner_scope = Scope()
    if not isinstance(node.task.work, ChildRecipe):  # a child can't see its caller's tasks
        node.inner_scope.outer = context.scope
    is_past_round = context.is_past_round or tree.earlier.reached(f"{node.id}~{attempt + 1}")
    context = replace(context, scope=node.inner_scope, is_past_round=is_past_round)
    tree.start_timeout(node)
    tasks = structure.inner_tasks(node.task)
    if isinstance(node.task.work, ChildRecipe):
        tasks = context.bound_recipe.recipe.tasks  # these have the numbers from its inputs
    yield tree.declarations.nodes_for(tasks, context, node, f"{attempt_id}.")
    if reason := tree.finish_timeout(node):
        return replace(TaskEnding.failed(reason), error_names_task=True)
    return parent_endings.ending_from_children(node.children)


def _inner_context(tree: TaskTree, node: TaskNode) -> TaskContext:
    """What a group hands down to its inner tasks."""
    task = node.task
    variables = node.template_variables()
    overridden = [need for each in node.lineage() if each.task.always for need in each.needs]
    cwd = job_builder.cwd_of(node) if task.cwd else node.context.cwd
    context = replace(
        node.context,
        cwd=cwd,
        env=job_builder.env_of(node),
        default_env=job_builder.default_env_of(node),
        fresh=node.is_fresh,
        cache=job_builder.cache_of(node, variables),
        ignored_needs=frozenset(overridden),
    )
    if not isinstance(task.work, ChildRecipe):
        return context
    inputs = bind_inputs(task.work.recipe, task.work.arguments.render(variables))
    prefix = f"{without_rounds(node.id)}."
    child = bind_recipe(tree.spec, task.work.recipe, inputs, context.bound_recipe, prefix)
    tree.register_team(child)
    for teammate in child.team.values():
        node.cleanup_owner.cleanup.append(CloseConversation(teammate.name))
    return replace(context, bound_recipe=child, variables={}, default_env=frozenset())


def _group_output(node: TaskNode, bound: BoundRecipe, ending: TaskEnding) -> Any:
    assert node.inner_scope is not None
    if not isinstance(node.task.work, ChildRecipe):
        return _outputs_in(node.inner_scope)
    try:
        return recipe_output(bound, node.inner_scope, bound.recipe.tasks)
    except TeamflowError:
        if ending.effect is EffectOnDependants.DONE:
            raise
        return None  # a refusal skipped what the output is made of, and what would have read it


def recipe_output(bound: BoundRecipe, scope: Scope, tasks: Mapping[str, TaskSpec]) -> Any:
    """A recipe's `output` or, if it has none, the output of those of `tasks` that nothing needs."""
    if bound.recipe.output:
        return bound.recipe.output.render({**bound.variables, "tasks": TaskValues(scope)})
    outputs = _outputs_in(scope)
    last = structure.last_tasks(tasks)
    if not last:
        return None
    if len(last) == 1:
        return outputs.get(last[0])
    return {name: outputs[name] for name in last if name in outputs}


def _outputs_in(scope: Scope) -> dict[str, Any]:
    nodes = scope.nodes.items()
    return {name: node.result.output for name, node in nodes if node.status is Status.COMPLETED}
