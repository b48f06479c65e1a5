"""What an agent may do through `teamflow mcp` only if the person who started it has said so."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from teamflow.cli.mcp_server.input_powers import delivers_patch, powers_of_inputs
from teamflow.errors import TeamflowError
from teamflow.questions import understand
from teamflow.recipe import structure
from teamflow.recipe.model import Approval, Recipe, TaskSpec
from teamflow.results import TaskKind, TaskResult
from teamflow.store.runs.reader import StoredRun
from teamflow.task_ids import declared_name


@dataclass(frozen=True)
class Permissions:
    """The flags of `teamflow mcp`."""

    may_approve: bool = False
    commands: tuple[str, ...] = ()  # the values that an input which is a command may be given

    def limits_on_inputs(self, recipe: Recipe) -> dict[str, list[Any]]:
        """The only values that each restricted input may have."""
        powers = powers_of_inputs(recipe)
        limits: dict[str, list[Any]] = {name: list(self.commands) for name in powers.commands}
        if not self.may_approve:
            limits |= {name: [] for name in powers.approvals}
        for name, values in limits.items():
            if not recipe.inputs[name].required:
                values.append(recipe.inputs[name].default)
        return limits

    def check_inputs(self, recipe: Recipe, inputs: Mapping[str, Any]) -> None:
        for name, allowed in self.limits_on_inputs(recipe).items():
            if name not in inputs or inputs[name] in allowed:
                continue
            if name in powers_of_inputs(recipe).approvals and not self.may_approve:
                is_required = recipe.inputs[name].required
                cure = "you can't start this recipe" if is_required else "leave it out"
                raise TeamflowError(
                    f"The input '{name}' bears on whether a patch is applied unasked, so {cure}. "
                    "The user can allow it with `teamflow mcp --allow-approve`."
                )
            values = ", ".join(f"`{command}`" for command in self.commands) or "none"
            raise TeamflowError(
                f"The input '{name}' decides what is run with the user's rights, so it takes only "
                f"what they have allowed: {values}. They can allow another value by starting this "
                "server with `teamflow mcp --allow-command COMMAND`."
            )

    def check_answer(
        self, question: TaskResult, value: str, run: StoredRun, recipe: Recipe
    ) -> None:
        """A no is always safe, unless the recipe goes on after one. A choice may mean anything."""
        is_a_no = not understand(question, value).approved
        if is_a_no and not _delivers_after_a_no(recipe):
            return
        if not self.may_approve and _guards_a_patch(question, run, recipe):
            raise TeamflowError(
                f"This answer to '{question.id}' could approve a patch, which is for the user to "
                f"do. They can read it with `teamflow status {run.folder.short_id}`, and answer "
                "there. Or they can start this server with `teamflow mcp --allow-approve`."
            )


def _guards_a_patch(question: TaskResult, run: StoredRun, recipe: Recipe) -> bool:
    """Whether the run has made a patch, or this is the last question before one is delivered."""
    if question.kind is not TaskKind.APPROVAL:  # An agent asks, and only gets the text.
        return False
    if any(_has_text(task.patch) for task in run.tasks.values()):
        return True
    tasks = list(_all_tasks(recipe))
    asking = {task.name for task in tasks if _is_sure_to_ask(task, question)}
    delivering = {task.name for task in tasks if _delivers_unasked(task)}
    following = _following({question.id}, run)
    later_questions = {task for task in following if declared_name(task) in asking}
    unguarded = following - _following(later_questions, run)
    return any(declared_name(task) in delivering for task in unguarded)


def _has_text(patch: Any) -> bool:
    """A `for_each` or a panel has a collection, whose patches its own tasks have too."""
    return isinstance(patch, str) and bool(patch.strip())


def _following(tasks: set[str], run: StoredRun) -> set[str]:
    """The ids of the tasks that need these or the groups around them, however indirectly."""
    following: set[str] = set()
    to_visit = list(tasks)
    while to_visit:
        task = run.tasks[to_visit.pop()]
        dependants = {each.id for each in run.tasks.values() if task.id in each.needs} - following
        following |= dependants
        to_visit += dependants
        if task.parent in run.tasks:
            to_visit.append(task.parent)
    return following


def _is_sure_to_ask(task: TaskSpec, earlier: TaskResult) -> bool:
    """Whether it is or holds a question that the earlier one's answer can't switch off."""
    asking = [each for each in structure.walk(task) if _has_question(each)]
    names = {declared_name(part) for part in earlier.id.split(".")}
    return bool(asking) and not any(each.when and each.when.tasks & names for each in asking)


def _has_question(task: TaskSpec) -> bool:
    return any(isinstance(each.work, Approval) for each in structure.walk(task))


def _delivers_unasked(task: TaskSpec) -> bool:
    return any(map(delivers_patch, structure.walk(task))) and not _has_question(task)


def _delivers_after_a_no(recipe: Recipe) -> bool:
    return any(task.always and _delivers_unasked(task) for task in _all_tasks(recipe))


def _all_tasks(recipe: Recipe) -> Iterator[TaskSpec]:
    for task in recipe.tasks.values():
        yield from structure.walk(task)
