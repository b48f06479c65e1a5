"""Warns of an approval that nothing waits for, where a task was probably meant to.

A question that comes after all the work is a sign-off, which needs no dependant.
"""

from collections.abc import Mapping

from teamflow import graph
from teamflow.recipe import structure
from teamflow.recipe.model import Action, Approval, Group, TaskSpec
from teamflow.recipe.read.context import TaskPath, key_path_of
from teamflow.recipe.templates.template import Template
from teamflow.recipe.yaml.documents import Document

Tasks = Mapping[str, TaskSpec]


def warn_of_unheeded_approvals(
    document: Document, tasks: Tasks, output: Template | None, group: TaskPath = ()
) -> None:
    """Warn of each one among the recipe's tasks, or a group's, and in the groups inside them."""
    for name, task in tasks.items():
        if isinstance(task.work, Group):
            warn_of_unheeded_approvals(document, task.work.tasks, output, (*group, name))
    questions = _last_questions(tasks)
    if not questions:
        return
    before_a_question = graph.with_needs(structure.sibling_needs(tasks), questions)
    unheld = [task for name, task in tasks.items() if name not in before_a_question]
    for question in questions:
        suspects = [task for task in unheld if _applies_to_checkout(task)]
        # A group's answer holds back what needs the group, and the recipe's may be its result.
        has_other_use = group or (output and question in output.tasks)
        if not has_other_use and isinstance(tasks[question].work, Approval):
            suspects += _written_after(question, tasks, unheld)
        if suspects:
            where = key_path_of((*group, question))
            document.warn(where, _warning(question, suspects[0].name))


def _last_questions(tasks: Tasks) -> list[str]:
    """The approvals that none of these tasks needs, and the unneeded groups that end in one."""
    asking = {name for name, task in tasks.items() if _ends_in_a_question(task)}
    if not asking:
        return []
    return [name for name in structure.last_tasks(tasks) if name in asking]


def _ends_in_a_question(task: TaskSpec) -> bool:
    if isinstance(task.work, Group):
        return bool(_last_questions(task.work.tasks))
    return isinstance(task.work, Approval)


def _applies_to_checkout(task: TaskSpec) -> bool:
    if task.worktree:
        return False
    if isinstance(task.work, Group):
        return any(map(_applies_to_checkout, task.work.tasks.values()))
    return isinstance(task.work, Action) and task.work.traits.delivers_patch


def _written_after(question: str, tasks: Tasks, unheld: list[TaskSpec]) -> list[TaskSpec]:
    """Their author may think that tasks run in the order in which they are written."""
    names = list(tasks)
    later = set(names[names.index(question) + 1 :])
    return [task for task in unheld if task.name in later and not task.always]


def _warning(question: str, task: str) -> str:
    return (
        f"Nothing needs '{question}', so '{task}' runs without waiting for the answer. "
        f"To make it wait, add `needs: {question}` to '{task}'."
    )
