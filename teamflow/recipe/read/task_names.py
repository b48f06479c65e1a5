"""Finds the task that a name stands for, in `needs` or in `tasks.NAME`.

A name is looked for among a task's siblings first, and then in each group around it.
"""

import re
from collections.abc import Iterable, Iterator

from teamflow.errors import suggest
from teamflow.recipe.read.context import TaskPath, TemplateScope
from teamflow.recipe.yaml.documents import Document


class TaskNames:
    """The names of a recipe's tasks, by the group that they are in."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._names: dict[TaskPath, set[str]] = {}

    def add_group(self, group: TaskPath, names: Iterable[str]) -> None:
        """Record a group's inner tasks. The recipe itself is the group with the empty path."""
        self._names[group] = set(names)

    def find(self, name: str, scope: TemplateScope) -> TaskPath | None:
        """The nearest task of that name, other than the scope's own."""
        for group in _visible_groups(scope):
            path = (*group, name)
            if name in self._names.get(group, ()) and path != scope.task:
                return path
        return None

    def explain_unknown(self, name: str, scope: TemplateScope) -> str:
        """The message for a name that `find` didn't find."""
        if scope.task[-1:] == (name,):
            message = f"The task '{name}' can't need itself."
            if "round" in scope.names:
                message += " Its own answers are `output` in 'until', and `previous`."
            return message
        if removal := self._document.explain_removal("tasks", name):
            return removal
        for group, names in self._names.items():
            if name in names:
                lookup = ".output.".join([*group, name])
                return f"'{name}' is inside a group. Need '{group[0]}', or write tasks.{lookup}."
        if re.search("[, ]", name):
            return f"Unknown task '{name}'. Write several as a list: [a, b]."
        return f"Unknown task '{name}'. {suggest(name, self._visible_names(scope))}"

    def _visible_names(self, scope: TemplateScope) -> set[str]:
        visible: set[str] = set()
        for group in _visible_groups(scope):
            visible.update(self._names.get(group, ()))
        return visible - set(scope.task)


def _visible_groups(scope: TemplateScope) -> Iterator[TaskPath]:
    """The groups whose tasks can be named from a scope, innermost first."""
    innermost = scope.task if scope.sees_inner_tasks else scope.task[:-1]
    for length in range(len(innermost), -1, -1):
        yield innermost[:length]
