"""Whether anything would read a task's output. The runner asks when one is too large to keep."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum, auto
from typing import Any

from teamflow.recipe import structure
from teamflow.recipe.model import ChildRecipe, Recipe
from teamflow.recipe.templates.template import LookupPath, Template
from teamflow.results import TaskKind
from teamflow.scheduler.nodes import TaskNode


class OutputUse(Enum):
    """What becomes of a task's output."""

    NONE = auto()
    SHOWN = auto()  # the recipe has no `output`, so this is printed as the run's
    READ = auto()  # a template reads it, or its task gives it a type


def output_use(node: TaskNode) -> OutputUse:
    """Follow the output outwards, through each loop, group and child recipe that holds it."""
    keys: LookupPath = ()  # the way to it from the output of `holder`
    for holder in node.lineage():
        if holder.task.output.kind != "text":
            return OutputUse.READ
        if holder.declared and _is_mentioned(holder, keys):
            return OutputUse.READ
        parent = holder.parent
        if parent is None or _is_call_of_a_recipe(parent):
            # Without an `output`, a recipe gives that of the tasks that nothing needs.
            recipe = holder.context.bound_recipe.recipe
            last = structure.last_tasks(recipe.tasks)
            if recipe.output or holder.task.name not in last:
                return OutputUse.NONE
            if len(last) > 1:
                keys = (holder.task.name, *keys)
        elif parent.kind is TaskKind.GROUP:
            keys = (holder.task.name, *keys)
        elif parent.kind is TaskKind.FOR_EACH:
            keys = (None, *keys)
        elif _mentions_any([parent.task], _lookups_of_a_round(keys)):
            return OutputUse.READ  # by the next round of a loop, or by its `until`
    return OutputUse.SHOWN


def _lookups_of_a_round(keys: LookupPath) -> list[LookupPath]:
    starts = [("output",), ("previous",), ("outer", "previous"), ("outer", "outer", "previous")]
    return [("outer", "outer", "outer"), *((*start, *keys) for start in starts)]


def _is_call_of_a_recipe(node: TaskNode) -> bool:
    return node.kind is TaskKind.GROUP and isinstance(node.task.work, ChildRecipe)


def _is_mentioned(node: TaskNode, keys: LookupPath) -> bool:
    """Whether a template that can see this task reads that part of its output."""
    recipe = node.context.bound_recipe.recipe
    readers: list[Any] = [recipe.tasks, recipe.output]
    if node.parent and not isinstance(node.parent.task.work, ChildRecipe):
        readers = [node.parent.task.work, node.parent.task.repeat]
    return _mentions_any(readers, [("tasks", node.task.name, "output", *keys)])


def _mentions_any(readers: Iterable[Any], wanted: list[LookupPath]) -> bool:
    mentions = (mention for template in templates_in(readers) for mention in template.mentions)
    return any(_overlap(mention.chain, chain) for mention in mentions for chain in wanted)


def _overlap(first: LookupPath, second: LookupPath) -> bool:
    """Whether one of the two values may hold the other. None stands for any key."""
    pairs = zip(first, second, strict=False)
    return all(one == other or None in (one, other) for one, other in pairs)


def templates_in(parts: Iterable[Any]) -> Iterator[Template]:
    """Every template in these parts of a recipe. A child recipe's can't see its caller's tasks."""
    for part in parts:
        if isinstance(part, Template):
            yield part
        elif isinstance(part, Mapping):
            yield from templates_in(part.values())
        elif isinstance(part, tuple):
            yield from templates_in(part)
        elif is_dataclass(part) and not isinstance(part, Recipe):
            yield from templates_in(getattr(part, field.name) for field in fields(part))
