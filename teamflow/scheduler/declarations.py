"""Making the nodes of the tasks that a recipe or a group declares, and linking their needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from teamflow import graph
from teamflow.recipe import structure
from teamflow.recipe.model import TaskSpec
from teamflow.scheduler.node_builder import new_node
from teamflow.scheduler.nodes import TaskContext, TaskNode


class Declarations:
    """`check_task_limit` raises if the run can't take that many more tasks."""

    def __init__(self, check_task_limit: Callable[[int], None]) -> None:
        self._check_task_limit = check_task_limit
        self._path_lengths: dict[int, dict[str, float]] = {}  # by the `id` of a mapping of tasks

    def nodes_for(
        self,
        tasks: Mapping[str, TaskSpec],
        context: TaskContext,
        parent: TaskNode | None = None,
        prefix: str = "",
    ) -> list[TaskNode]:
        """Make the nodes, and enter them in `context`'s scope."""
        self._check_task_limit(len(tasks))
        path_lengths = self._path_lengths_among(tasks)
        scope = context.scope
        for name, task in tasks.items():
            node = new_node(prefix + name, task, context, parent)
            node.declared = True
            node.result.description = task.description
            node.path_length += path_lengths[name]
            scope.nodes[name] = node
        nodes = list(scope.nodes.values())
        for node in nodes:
            node.needs = [scope.find(need, node.task) for need in node.task.needs]
        return nodes

    def _path_lengths_among(self, tasks: Mapping[str, TaskSpec]) -> dict[str, float]:
        """They are worked out once, because every item of a `for_each` has the same tasks."""
        if id(tasks) not in self._path_lengths:
            needs = structure.sibling_needs(tasks)
            self._path_lengths[id(tasks)] = graph.remaining_lengths(needs)
        return self._path_lengths[id(tasks)]
