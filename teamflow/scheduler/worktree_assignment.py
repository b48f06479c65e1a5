"""Which worktree a task works in, and how the number of worktrees is kept down."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

from teamflow.conflict_markers import files_in_conflict
from teamflow.errors import TeamflowError
from teamflow.recipe import structure
from teamflow.recipe.workspace import WorktreeStart
from teamflow.results import TaskKind
from teamflow.scheduler import job_builder
from teamflow.scheduler.instructions import RemoveWorktree
from teamflow.scheduler.nodes import TaskNode
from teamflow.scheduler.worktree_state import WorktreeState
from teamflow.task_ids import without_rounds

# With `worktree`, these take none themselves: their items, rounds or members do.
_PASS_IT_ON = (TaskKind.FOR_EACH, TaskKind.REPEAT, TaskKind.PANEL)


class WorktreeAssigner:
    """Gives worktrees to the tasks that ask for one, as each begins."""

    def __init__(self) -> None:
        self._worktrees: dict[str, WorktreeState] = {}
        self._lanes = count()

    def assign(self, node: TaskNode) -> None:
        self._choose_lane(node)
        if node.task.worktree and node.kind not in _PASS_IT_ON:
            self._enter_worktree(node)

    def forget(self, node: TaskNode) -> None:
        """Forget the worktrees that were removed at this task's end, since it is to run again."""
        for instruction in node.cleanup:
            if isinstance(instruction, RemoveWorktree):
                self._worktrees.pop(instruction.key, None)

    def _choose_lane(self, node: TaskNode) -> None:
        """Rank the task so that work in one worktree is finished before another is opened.

        By the longest path alone, every item's first step would go before any item's second, and
        there would be a worktree for each item at once.
        """
        if node.parent:
            node.lane = node.parent.lane
        if node.task.worktree or (node.is_item and structure.has_worktree(node.task)):
            node.lane = (*node.lane, -node.path_length, next(self._lanes))

    def _enter_worktree(self, node: TaskNode) -> None:
        key, owner = _key_and_owner(node)
        start_spec = node.task.worktree_start
        start = start_spec.render(node.template_variables()) if start_spec else None
        # A later round goes on with the same files, unless it is told to start from others.
        if key not in self._worktrees or self._worktrees[key].start != start:
            self._worktrees[key] = _new_worktree(key, node, start)
        node.context = replace(node.context, worktree=self._worktrees[key], fresh=True)
        owner.cleanup.append(RemoveWorktree(key))


def refuse_conflicts(node: TaskNode) -> None:
    """Raise if a task's steps have all ended, and left a conflict of its `worktree.patch`."""
    worktree = node.context.worktree
    if not node.task.worktree_start or worktree is None:
        return
    if names := files_in_conflict(worktree.patch):
        raise TeamflowError(
            f"No agent resolved the conflict of `worktree.patch` in {', '.join(names)}."
        )


def _new_worktree(key: str, node: TaskNode, start: WorktreeStart | None) -> WorktreeState:
    workspace = node.context.bound_recipe.workspace
    worktree = WorktreeState(key, _source_of(node), node.context.worktree, workspace, start)
    if start:
        worktree.patch = start.patch
        has_steps = node.kind in (TaskKind.GROUP, TaskKind.PLAN)
        worktree.has_later_agent = has_steps and structure.has_agent(node.task)
        if start.ref:
            worktree.outer = None
    return worktree


def _key_and_owner(node: TaskNode) -> tuple[str, TaskNode]:
    """The key of a task's worktree, and the task at whose end the worktree is removed."""
    if structure.has_agent(node.task):
        # Its conversation goes on about the same files, so one worktree serves every round.
        return without_rounds(node.id), node.cleanup_owner
    # Commands must see what each round of an outer loop has changed, so they share a worktree
    # only between the rounds of their own loop.
    if node.parent and node.parent.kind is TaskKind.REPEAT:
        return node.parent.id, node.parent
    return node.id, node


def _source_of(node: TaskNode) -> str:
    cwd = node.task.cwd
    if cwd is not None and "teammate" in cwd.names:  # no teammate has been chosen yet
        return node.context.cwd or "."
    return job_builder.cwd_of(node)
