"""Rules about several tasks at once: cycles, what may be cached, and how many there will be."""

from collections.abc import Mapping

from teamflow.graph import cycles
from teamflow.recipe.model import Action, Agent, Approval, ChildRecipe, Group, TaskSpec
from teamflow.recipe.read.context import TaskPath, key_path_of
from teamflow.recipe.templates.template import Template, is_template
from teamflow.recipe.values import listed
from teamflow.recipe.yaml.documents import Document

MAX_TASKS = 100_000
_LONGEST_CYCLE_SHOWN = 20

Teammates = Mapping[str, Template]


def check_cycles(document: Document, needs: Mapping[TaskPath, list[TaskPath]]) -> None:
    """Report the tasks that wait for each other."""
    waits_for = {task: list(its_needs) for task, its_needs in needs.items()}
    for task in needs:
        group = task[:-1]
        if group:
            waits_for[group].append(task)
    for cycle in cycles(waits_for):
        document.report_key((*key_path_of(cycle[0]), "needs"), _describe_cycle(cycle))


def _describe_cycle(cycle: list[TaskPath]) -> str:
    names = [".".join(task) for task in cycle]
    if len(names) > _LONGEST_CYCLE_SHOWN:
        names = [*names[:10], "…", *names[-5:]]
    hint = "Mentioning a task in a template needs it too."
    if any(len(task) > 1 for task in cycle):
        hint += " A group waits for its inner tasks."
    return f"These tasks wait for each other: {' → '.join(names)}. {hint}"


def check_caches(
    document: Document, tasks: Mapping[TaskPath, TaskSpec], teammates: Teammates
) -> None:
    """Report each task with `cache` that does more than give an output."""
    finder = _SideEffectFinder()
    for path, task in tasks.items():
        if not task.cache:
            continue
        if effect := finder.in_task(task, teammates):
            message = f"This task can't be cached: {effect}, which a stored output can't stand for."
            document.report_key((*key_path_of(path), "cache"), f"{message} Remove 'cache'.")


class _SideEffectFinder:
    """Finds the first thing that a task does besides giving its output, in a few words."""

    def __init__(self) -> None:
        # By a child recipe's id. Nested recipes may call one a vast number of times.
        self._in_recipes: dict[int, str | None] = {}

    def in_task(self, task: TaskSpec, teammates: Teammates) -> str | None:
        match task.work:
            case Approval() | Agent(plan_approval="human"):
                return f"'{task.name}' asks a person"
            case Action(traits=traits) if traits.applies_patch:
                return f"'{task.name}' applies a patch"
            case Action(traits=traits) if traits.commits_patch:
                return f"'{task.name}' makes a branch"
            case Agent():
                return _side_effect_of_agent(task.work, teammates)
            case Group(tasks):
                return self._in_any(tasks, teammates)
            case ChildRecipe(recipe):
                if id(recipe) not in self._in_recipes:
                    self._in_recipes[id(recipe)] = self._in_any(recipe.tasks, recipe.teammates)
                return self._in_recipes[id(recipe)]
        return None

    def _in_any(self, tasks: Mapping[str, TaskSpec], teammates: Teammates) -> str | None:
        for task in tasks.values():
            if effect := self.in_task(task, teammates):
                return effect
        return None


def _side_effect_of_agent(agent: Agent, teammates: Teammates) -> str | None:
    names = [teammate.source for teammate in agent.teammates]
    if any(is_template(name) for name in names):  # It could turn out to be any of them.
        names = list(teammates)
    for name in names:
        if name not in teammates:
            continue
        keys = teammates[name].source
        access = agent.overrides.get("access") or keys.get("access")
        if access and access.source != "read":
            return f"the teammate '{name}' may write"
        if "can" in keys and _has_team_tools(keys["can"]):
            return f"the teammate '{name}' has team tools"
    return None


def _has_team_tools(can: Template) -> bool:
    return any(name != "web" for name in listed(can.render({})))


def check_count(document: Document, tasks: Mapping[str, TaskSpec]) -> None:
    """Report a recipe that is sure to expand to too many tasks."""
    count = _count_tasks(tasks, counted={})
    if count > MAX_TASKS:
        message = f"This expands to {count:,} tasks, past the limit of {MAX_TASKS:,}."
        document.report_key(("tasks",), message)


def _count_tasks(tasks: Mapping[str, TaskSpec], counted: dict[int, int]) -> int:
    """The fewest that these expand to: what only the run can know counts as one."""
    if id(tasks) not in counted:
        counts = (_count_items(task) * _count_per_item(task, counted) for task in tasks.values())
        counted[id(tasks)] = sum(counts)
    return counted[id(tasks)]


def _count_items(task: TaskSpec) -> int:
    if task.for_each and isinstance(task.for_each.source, list):
        return len(task.for_each.source)
    return 1


def _count_per_item(task: TaskSpec, counted: dict[int, int]) -> int:
    match task.work:
        case Group(tasks):
            return _count_tasks(tasks, counted)
        case ChildRecipe(recipe):
            return _count_tasks(recipe.tasks, counted)
        case Agent(panel=True):
            return len(task.work.teammates)
    return 1
