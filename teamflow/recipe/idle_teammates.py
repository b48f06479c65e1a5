"""Finds the teammates whose tasks are all switched off by a run's inputs."""

from collections.abc import Iterator, Mapping
from typing import Any

from teamflow.recipe.model import Agent, Group, TaskSpec
from teamflow.recipe.values import TemplateError


def idle_teammates(tasks: Mapping[str, TaskSpec], context: Mapping[str, Any]) -> set[str]:
    """Those that some task names, and no task that may run."""
    named = list(_named(tasks, context, is_off=False))
    working = {name for name, is_off in named if not is_off}
    return {name for name, _ in named} - working


def _named(
    tasks: Mapping[str, TaskSpec], context: Mapping[str, Any], *, is_off: bool
) -> Iterator[tuple[str, bool]]:
    """Each teammate that a task names, and whether that task is switched off."""
    for task in tasks.values():
        task_is_off = is_off or is_switched_off(task, context)
        if isinstance(task.work, Group):
            yield from _named(task.work.tasks, context, is_off=task_is_off)
        elif isinstance(task.work, Agent):
            for template in task.work.teammates:
                yield str(template.source), task_is_off


def is_switched_off(task: TaskSpec, context: Mapping[str, Any]) -> bool:
    """Whether the inputs alone make its `when` false."""
    if task.when is None or task.when.names != {"inputs"}:
        return False
    try:
        return not task.when.holds(context)
    except TemplateError:  # The task will fail with this error when its turn comes.
        return False
