"""Reads a task's `repeat`."""

from teamflow.recipe.model import Repeat
from teamflow.recipe.read.context import Keys, ReadContext, TemplateScope
from teamflow.recipe.read.numbers import take_templates
from teamflow.recipe.values import KeyPath, seconds


def scope_of_round(scope: TemplateScope) -> TemplateScope:
    """What the work of a task with `repeat` can see."""
    if "round" in scope.names:
        return scope.with_names("round", "previous", "outer")
    return scope.with_names("round", "previous")


def read_repeat(
    context: ReadContext, task: Keys, task_where: KeyPath, scope: TemplateScope
) -> Repeat | None:
    keys = task.get("repeat") or {}
    where = (*task_where, "repeat")
    if "until" not in keys:
        return None
    keys, from_inputs = take_templates(context, keys, where, ("max", "every"), scope)
    after = TemplateScope(scope.names, scope.task, sees_inner_tasks=True).with_names("output")
    conditions = {
        name: context.expression(keys[name], (*where, name), after, "boolean")
        for name in ("until", "give_up_when")
        if name in keys
    }
    reason = None
    if "reason" in keys:
        reason = context.prompt(keys["reason"], (*where, "reason"), after)
    return Repeat(
        until=conditions["until"],
        max=int(keys.get("max", 0)),
        every=seconds(keys.get("every")),
        fresh=keys.get("fresh", False),
        accepts_last=keys.get("at_max") == "accept",
        give_up_when=conditions.get("give_up_when"),
        reason=reason,
        from_inputs=from_inputs,
    )
