"""What can be told of a recipe's tasks before any of them runs."""

from collections.abc import Iterator, Mapping, Sequence

from teamflow import graph
from teamflow.errors import TeamflowError, suggest
from teamflow.recipe.model import Action, Agent, Approval, ChildRecipe, Group, Shell, TaskSpec
from teamflow.results import TaskKind

_WORK_KINDS = {
    Agent: TaskKind.AGENT,
    Shell: TaskKind.SHELL,
    Action: TaskKind.ACTION,
    Approval: TaskKind.APPROVAL,
    Group: TaskKind.GROUP,
    ChildRecipe: TaskKind.GROUP,
}


def layers(task: TaskSpec) -> tuple[TaskKind, ...]:
    """The kinds that a task expands through, outermost first. The last is that of its work."""
    work = task.work
    kinds = []
    if task.for_each is not None:
        kinds.append(TaskKind.FOR_EACH)
    if task.repeat is not None:
        kinds.append(TaskKind.REPEAT)
    if isinstance(work, Agent) and work.panel:
        kinds.append(TaskKind.PANEL)
    if isinstance(work, Agent) and work.plan_approval is not None:
        kinds.append(TaskKind.PLAN)
    kinds.append(_WORK_KINDS[type(work)])
    return tuple(kinds)


def least_items(task: TaskSpec) -> int | None:
    """How many items of a `for_each` are enough. Beside a panel, `min_success` counts members."""
    if isinstance(task.work, Agent) and task.work.panel:
        return None
    return task.min_success


def sibling_needs(tasks: Mapping[str, TaskSpec]) -> dict[str, list[str]]:
    """What each of these tasks, or anything inside it, needs of the others."""
    return {
        name: [need for need in _outer_needs(task) if need in tasks and need != name]
        for name, task in tasks.items()
    }


def _outer_needs(task: TaskSpec) -> list[str]:
    """The needs of a task, and those of its inner tasks that lie outside it."""
    needs = list(task.needs)
    if not isinstance(task.work, Group):
        return needs
    inner = task.work.tasks
    for name, inner_task in inner.items():
        # A task never needs itself, so its own name means a task further out.
        needs += [need for need in _outer_needs(inner_task) if need not in inner or need == name]
    return list(dict.fromkeys(needs))


def inner_tasks(task: TaskSpec) -> Mapping[str, TaskSpec]:
    """The tasks of a group or a child recipe. Any other task has none."""
    if isinstance(task.work, ChildRecipe):
        return task.work.recipe.tasks
    if isinstance(task.work, Group):
        return task.work.tasks
    return {}


def walk(task: TaskSpec) -> Iterator[TaskSpec]:
    """A task and all that is inside it, at any depth."""
    yield task
    for inner in inner_tasks(task).values():
        yield from walk(inner)


def gives_verdict(task: TaskSpec) -> bool:
    return any(
        isinstance(each.work, Action) and each.work.traits.gives_verdict for each in walk(task)
    )


def has_agent(task: TaskSpec) -> bool:
    return any(isinstance(each.work, Agent) for each in walk(task))


def has_worktree(task: TaskSpec) -> bool:
    return any(each.worktree for each in walk(task))


def last_tasks(tasks: Mapping[str, TaskSpec]) -> list[str]:
    """The tasks that nothing needs."""
    needed = {need for needs in sibling_needs(tasks).values() for need in needs}
    return [name for name in tasks if name not in needed]


def chosen(tasks: Mapping[str, TaskSpec], only: Sequence[str]) -> Mapping[str, TaskSpec]:
    """The tasks that `--only` names, and all that they need."""
    if not only:
        return tasks
    for name in only:
        if name not in tasks:
            raise TeamflowError(f"--only: unknown task '{name}'. {suggest(name, tasks)}")
    wanted = graph.with_needs(sibling_needs(tasks), only)
    return {name: task for name, task in tasks.items() if name in wanted}
