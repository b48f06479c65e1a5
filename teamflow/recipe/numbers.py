"""Fills in the numbers and times that a recipe takes from its inputs, once those are known.

They are `repeat.max`, `repeat.every`, the timeouts and `limits`.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from teamflow import shipped
from teamflow.errors import TeamflowError
from teamflow.recipe.model import Group, Recipe, TaskSpec
from teamflow.recipe.schema.refs import Schema, linked
from teamflow.recipe.schema.violations import find_violations
from teamflow.recipe.templates.template import Template, is_template
from teamflow.recipe.values import TemplateError, as_text, seconds
from teamflow.recipe.yaml.scalars import parse_scalar

Variables = Mapping[str, Any]
Tasks = Mapping[str, TaskSpec]


def as_number(key: str, value: Any) -> Any:
    """What a value that the schema has passed means under that key."""
    if key in ("timeout", "wait", "every"):
        return seconds(value)
    if key == "cost_usd":
        return value
    return int(value)


def fill_limits(recipe: Recipe, variables: Variables) -> Recipe:
    numbers = _render(recipe.limits.from_inputs, "limits", "`limits`", variables)
    return replace(recipe, limits=replace(recipe.limits, **numbers))


def fill_tasks(recipe: Recipe, variables: Variables) -> Recipe:
    """A child recipe's tasks are left as they are, since it has inputs of its own."""
    added_task = recipe.added_task and _fill_task(recipe.added_task, variables)
    return replace(recipe, added_task=added_task, tasks=_fill_all(recipe.tasks, variables))


def _fill_all(tasks: Tasks, variables: Variables) -> Tasks:
    """The very same mapping, if nothing in it changes: the scheduler remembers facts by its id."""
    filled = {name: _fill_task(task, variables) for name, task in tasks.items()}
    if all(filled[name] is task for name, task in tasks.items()):
        return tasks
    return filled


def _fill_task(task: TaskSpec, variables: Variables) -> TaskSpec:
    owner = f"Task '{task.name}'" if task.name else "`defaults`"
    changes = _render(task.from_inputs, "task", owner, variables)
    if task.repeat and task.repeat.from_inputs:
        numbers = _render(task.repeat.from_inputs, "repeat", owner, variables)
        changes["repeat"] = replace(task.repeat, **numbers)
    if isinstance(task.work, Group):
        inner = _fill_all(task.work.tasks, variables)
        if inner is not task.work.tasks:
            changes["work"] = Group(inner)
    if not changes:
        return task
    return replace(task, **changes)


def _render(
    templates: Mapping[str, Template], section: str, owner: str, variables: Variables
) -> dict[str, Any]:
    """The value of each template. One that comes out null or empty leaves its key unset."""
    numbers = {}
    for key, template in templates.items():
        schema = _schemas()[section]
        try:
            value = template.render(variables)
            if value not in (None, "") or key in schema.get("required", ()):
                numbers[key] = as_number(key, _checked(key, value, schema["properties"][key]))
        except TeamflowError as error:
            raise TeamflowError(f"{owner}: {error} It comes from {template.source}") from None
    return numbers


def _checked(key: str, value: Any, schema: Schema) -> Any:
    """The value as if it had been typed in the recipe, if it could have been."""
    if is_template(value):
        raise TemplateError(f"'{key}' can't be {value!r}.")
    if isinstance(value, str):
        value = parse_scalar(value.strip())
    if schema.get("x-text") and value is not None:
        value = as_text(value)
    for violation in find_violations(value, schema, f"'{key}'"):
        raise TemplateError(violation.message)
    return value


@cache
def _schemas() -> dict[str, Schema]:
    recipe = linked(shipped.schema("recipe"))["properties"]
    task = recipe["tasks"]["additionalProperties"]
    return {"limits": recipe["limits"], "task": task, "repeat": task["properties"]["repeat"]}
