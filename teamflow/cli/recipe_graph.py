"""The graph of a recipe that has not run, for `teamflow graph RECIPE` to draw."""

from collections.abc import Iterator, Mapping

from teamflow.recipe.model import (
    Action,
    Agent,
    Approval,
    ChildRecipe,
    Group,
    Recipe,
    Shell,
    TaskSpec,
    Work,
)
from teamflow.reports.graph.model import GraphNode

# `graph --json` prints these, so they can't change.
_KINDS = {
    Agent: "agent",
    Shell: "shell",
    Action: "action",
    Approval: "approval",
    Group: "group",
    ChildRecipe: "child",
}


def nodes_of_recipe(recipe: Recipe) -> dict[str, GraphNode]:
    """A node for each task, by id. The tasks of groups and of child recipes are among them."""
    return {node.id: node for node in _nodes(recipe.tasks, None, {})}


def _nodes(
    tasks: Mapping[str, TaskSpec], parent: str | None, outer_ids: Mapping[str, str]
) -> Iterator[GraphNode]:
    """`outer_ids` gives the id of each task in the groups around these tasks, by its name."""
    prefix = f"{parent}." if parent else ""
    ids = {**outer_ids, **{name: prefix + name for name in tasks}}
    for name, task in tasks.items():
        # A task that needs its own name means the task of that name outside its group.
        needs = tuple(outer_ids[need] if need == name else ids[need] for need in task.needs)
        yield GraphNode(ids[name], _KINDS[type(task.work)], needs, parent, _describe_task(task))
        if isinstance(task.work, Group):
            yield from _nodes(task.work.tasks, ids[name], ids)
        elif isinstance(task.work, ChildRecipe):
            yield from _nodes(task.work.recipe.tasks, ids[name], {})


def _describe_task(task: TaskSpec) -> str:
    parts = [_describe_work(task.work)]
    if task.for_each is not None:
        parts.append("for each")
    if task.repeat is not None:
        most = task.repeat.from_inputs.get("max")
        parts.append(f"up to {most.source if most else task.repeat.max} rounds")
    if task.when is not None:
        parts.append("conditional")
    return " · ".join(parts)


def _describe_work(work: Work) -> str:
    match work:
        case Agent():
            names = [str(teammate.source) for teammate in work.teammates]
            if work.panel:
                return f"panel: {', '.join(names)}"
            return " or ".join(names)
        case Action():
            return work.uses
        case ChildRecipe():
            return f"recipe {work.recipe.name}"
    return _KINDS[type(work)]
