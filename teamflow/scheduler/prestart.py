"""Starting a teammate's agent while its first task still waits, since an agent is slow to start."""

from __future__ import annotations

from teamflow.errors import TeamflowError
from teamflow.recipe.model import Agent
from teamflow.scheduler import job_builder
from teamflow.scheduler.bound_recipes import RoutedTeammate
from teamflow.scheduler.instructions import PrestartAgent
from teamflow.scheduler.nodes import TaskNode
from teamflow.scheduler.tree import TaskTree


class Prestarter:
    """Chooses the agents to start early: those that the run is likely to use, up to `most`."""

    def __init__(self, tree: TaskTree, most: int) -> None:
        self._tree = tree
        self._most = most
        self._new_tasks: list[tuple[TaskNode, Agent]] = []
        self._started: set[str] = set()  # the teammates' names

    def on_added(self, node: TaskNode) -> None:
        work = node.task.work
        if not isinstance(work, Agent) or not node.declared:
            return
        # Only a main conversation is known in advance, and a plan begins with other permissions.
        if not node.is_fresh and not work.plan_approval:
            self._new_tasks.append((node, work))

    def start_agents(self) -> None:
        """Start the agents of the tasks that were added since the last call."""
        for node, work in self._new_tasks:
            if self._is_likely_to_run(node):
                for teammate in _named_outright(node, work):
                    self._start(node, teammate)
        self._new_tasks.clear()

    def _is_likely_to_run(self, node: TaskNode) -> bool:
        if node.status.ended or self._tree.stop_request:
            return False
        return not self._tree.earlier.is_likely_kept(node.id)

    def _start(self, node: TaskNode, teammate: RoutedTeammate) -> None:
        if teammate.name in self._started or len(self._started) >= self._most:
            return
        self._started.add(teammate.name)
        try:
            teammate = job_builder.as_in_task(node, teammate)
            cwd = job_builder.cwd_of(node, teammate)
            env = job_builder.env_of(node, teammate)
        except TeamflowError:
            return  # the task will say what is wrong when it runs
        if teammate.backend is None:
            return
        self._tree.instruct(PrestartAgent(job_builder.main_conversation(teammate), cwd, env))


def _named_outright(node: TaskNode, work: Agent) -> list[RoutedTeammate]:
    """The task's teammates whose names depend on no variable, and so are known already."""
    routed = node.context.bound_recipe.routed
    names = [template.text({}) for template in work.teammates if not template.names]
    return [routed[name] for name in names if name in routed]
