"""Refuses a cluster for tasks that would look for `recipe.dir` on a worker, which lacks it."""

from collections.abc import Iterable, Iterator, Mapping

from teamflow.errors import TeamflowError
from teamflow.recipe.model import Agent, ChildRecipe, Group, Recipe, Shell, TaskSpec
from teamflow.recipe.templates.template import Template


def check_suits_a_cluster(recipe: Recipe, tasks: Mapping[str, TaskSpec]) -> None:
    for name in _needing_it(recipe, tasks, in_worktree=False, inherits=False):
        raise TeamflowError(
            f"'{name}' uses `recipe.dir`, and a cluster's workers don't have that folder. Run it "
            "without --cluster, or have a command outside any worktree print what it needs."
        )


def _needing_it(
    recipe: Recipe, tasks: Mapping[str, TaskSpec], *, in_worktree: bool, inherits: bool
) -> Iterator[str]:
    """`inherits` says that a group or a caller has passed the folder on."""
    for name, task in tasks.items():
        work = task.work
        is_in_worktree = in_worktree or bool(task.worktree)
        is_given = inherits or _mention_it([*task.env.values(), task.cwd])
        if isinstance(work, Shell):
            arguments = () if isinstance(work.command, str) else work.command
            if is_in_worktree and (is_given or _mention_it([*arguments, work.stdin])):
                yield name
        elif isinstance(work, Agent):
            team = [*recipe.teammates.values(), *recipe.backends.values()]
            if _mention_it([work.prompt, *team]):
                yield name
        elif isinstance(work, Group):
            yield from _needing_it(
                recipe, work.tasks, in_worktree=is_in_worktree, inherits=is_given
            )
        elif isinstance(work, ChildRecipe):
            is_given = is_given or _mention_it([work.arguments])
            yield from _needing_it(
                work.recipe, work.recipe.tasks, in_worktree=is_in_worktree, inherits=is_given
            )


def _mention_it(templates: Iterable[Template | None]) -> bool:
    return any(template and "recipe" in template.names for template in templates)
