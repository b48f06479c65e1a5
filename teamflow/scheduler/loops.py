"""How a task with `repeat` becomes one round after another, and how the loop ends."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from teamflow.recipe.model import ChildRecipe, Repeat
from teamflow.results import Status
from teamflow.scheduler import parent_endings
from teamflow.scheduler.expansion import adopt_result
from teamflow.scheduler.node_builder import next_layer_of
from teamflow.scheduler.nodes import (
    EffectOnDependants,
    Expansion,
    TaskContext,
    TaskEnding,
    TaskNode,
)
from teamflow.scheduler.objections import objection_to
from teamflow.scheduler.tree import TaskTree
from teamflow.text import duration, pluralise

_LOOP_VARIABLES = ("round", "previous", "outer")


def expand_repeat(tree: TaskTree, node: TaskNode) -> Expansion:
    """One round after another, until `until` holds, the loop gives up, or `max` is reached."""
    repeat = node.task.repeat
    assert repeat is not None
    previous: TaskNode | None = None
    for number in range(1, repeat.max + 1):
        current = next_layer_of(node, f"#{number}", _round_context(tree, node, number, previous))
        if previous and repeat.every:
            _keep_interval(tree, previous, current, repeat.every)
        yield [current]
        if previous:
            _forget_patches(previous)
        if current.result.patch is not None:  # a round that never began has undone nothing
            node.result.patch = current.result.patch
        did_nothing = (
            current.status is Status.SKIPPED and current.effect < EffectOnDependants.REFUSED
        )
        if previous and did_nothing:
            skipped = f"round {number} was skipped: {current.result.error}"
            return TaskEnding.failed(f"`{repeat.until.source}` was still false, and {skipped}")
        if current.status is not Status.COMPLETED:
            return parent_endings.ending_from_children([current])
        variables = _variables_after(current)
        if repeat.until.holds(variables):
            return adopt_result(node, current)
        if repeat.give_up_when and repeat.give_up_when.holds(variables):
            reason = objection_to(current, repeat.give_up_when, variables)
            return _give_up(node, current, f"It gave up in round {number}. {reason}".strip())
        previous = current
    assert previous is not None
    return _end_at_max(node, previous, repeat)


def _round_context(
    tree: TaskTree, loop: TaskNode, number: int, previous: TaskNode | None
) -> TaskContext:
    around = loop.context
    variables = dict(around.variables)
    outer = {name: variables.pop(name) for name in _LOOP_VARIABLES if name in variables}
    variables["round"] = number
    if previous:
        variables["previous"] = previous.result.output
    if outer:
        variables["outer"] = outer
    is_past_round = around.is_past_round or tree.earlier.reached(f"{loop.id}#{number + 1}")
    context = replace(
        around, variables=variables, loop=around.loop or loop, is_past_round=is_past_round
    )
    if loop.task.repeat and loop.task.repeat.fresh:
        return replace(context, fresh_round=f"{loop.id}#{number}")
    return context


def _keep_interval(tree: TaskTree, previous: TaskNode, current: TaskNode, every: float) -> None:
    """Hold a round back until `every` has passed since the one before it started.

    A round that a resume keeps has its first start still, so only the rest of the wait is left.
    """
    if tree.spec.mocked or previous.result.started is None or tree.stop_reason_for(current):
        return
    due = previous.result.started + every
    if due <= tree.timers.now:
        return
    tree.hold_until(current, due)
    current.result.error = f"starts {duration(every)} after the round before"
    tree.tell(f"The next round starts in {duration(due - tree.timers.now)}.", current.parent)


def _variables_after(round_node: TaskNode) -> dict[str, Any]:
    """A loop's keys see the round's output and a group's inner tasks, but not a child recipe's."""
    output = round_node.result.output
    if isinstance(round_node.task.work, ChildRecipe):
        return round_node.template_variables(output=output)
    return round_node.template_variables(round_node.inner_scope, output=output)


def _forget_patches(round_node: TaskNode) -> None:
    """They are stored, and nothing reads them again. A long loop's would fill the memory."""
    for each in round_node.family():
        each.result.patch = None


def _give_up(node: TaskNode, last_round: TaskNode, verdict: str) -> TaskEnding:
    """Like a refusal, this fails the run, and skips the tasks that need the loop."""
    ending = adopt_result(node, last_round)
    node.result.verdict = verdict
    return replace(ending, effect=max(ending.effect, EffectOnDependants.REFUSED))


def _end_at_max(node: TaskNode, last_round: TaskNode, repeat: Repeat) -> TaskEnding:
    objection = objection_to(last_round, repeat.until, _variables_after(last_round))
    objection = objection or f"`{repeat.until.source}` was still false."
    rounds = pluralise(repeat.max, "round")
    if repeat.accepts_last:
        node.result.gaps = [f"{node.id} was accepted unfinished after {rounds}. {objection}"]
        return adopt_result(node, last_round)
    node.result.details |= {"out_of_rounds": True, "max": repeat.max, **_way_to_max(node, repeat)}
    return TaskEnding.failed(f"It wasn't done after {rounds}. {objection}")


def _way_to_max(node: TaskNode, repeat: Repeat) -> dict[str, str]:
    """The input or the key through which a resume can raise `max`, for the summary to offer."""
    loop, *groups = (each.task for each in node.lineage() if each.declared)
    if any(isinstance(group.work, ChildRecipe) for group in groups):
        return {}
    template = repeat.from_inputs.get("max")
    match template and template.chain:
        case ("inputs", str(name)):
            return {"max_input": name}
    steps = [f"tasks.{task.name}" for task in (*reversed(groups), loop)]
    return {"max_key": ".".join([*steps, "repeat.max"])}
