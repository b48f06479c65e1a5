"""The tasks of a run: how each is added, begun once its needs have ended, and ended."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Protocol

from teamflow import graph
from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.recipe.read.graph_checks import MAX_TASKS
from teamflow.results import Status, TaskKind, TaskResult
from teamflow.scheduler import inheritance, skip_or_block
from teamflow.scheduler.bound_recipes import BoundRecipe, RoutedTeammate
from teamflow.scheduler.declarations import Declarations
from teamflow.scheduler.earlier_results import EarlierResults
from teamflow.scheduler.events import StopRequested
from teamflow.scheduler.instructions import (
    AnnounceTask,
    Instruction,
    RegisterTeammates,
    ShowNotice,
    StoreResult,
    UpdateTask,
)
from teamflow.scheduler.node_builder import rewind
from teamflow.scheduler.nodes import (
    CALLED_OFF,
    EffectOnDependants,
    Expansion,
    TaskEnding,
    TaskNode,
)
from teamflow.scheduler.run_spec import RunSpec
from teamflow.scheduler.timers import Timer, Timers
from teamflow.scheduler.transitions import change_status
from teamflow.scheduler.worktree_assignment import WorktreeAssigner
from teamflow.text import duration

Expander = Callable[["TaskTree", TaskNode], Expansion]


class TreeListener(Protocol):
    """Whatever gets the tasks' work done. The tree only knows when a task may do it."""

    def on_added(self, node: TaskNode) -> None: ...

    def on_ready(self, node: TaskNode) -> None:
        """A task that doesn't expand may now run. The listener must see that it ends."""

    def on_ended(self, node: TaskNode) -> None: ...

    def interrupt(self, node: TaskNode, reason: str) -> None:
        """End a task that was passed to `on_ready`, as soon as that is possible."""


class _TooManyTasks(TeamflowError):
    """An expansion would take the run past `MAX_TASKS`."""


class TaskTree:
    """Every task of a run, and the state that all parts of the scheduler share.

    The other parts read its fields, but change them only through its methods. It also gathers
    their instructions, so that the runner gets them in the order in which they arose.
    """

    def __init__(
        self, spec: RunSpec, listener: TreeListener, expanders: Mapping[TaskKind, Expander]
    ) -> None:
        self.spec = spec
        self.earlier = EarlierResults(spec.earlier, mocked=spec.mocked, redo=spec.redo)
        self.timers = Timers()
        self.declarations = Declarations(self.check_task_limit)
        self.nodes: dict[str, TaskNode] = {}
        self.roots: list[TaskNode] = []
        self.teammates: dict[str, RoutedTeammate] = {}  # of every recipe, by their full names
        self.stop_request: StopRequested | None = None
        self.results_stored = 0
        self.has_timeouts = False  # whether any group has had a timeout
        self.held: dict[TaskNode, Timer] = {}  # they may begin once their time has come
        self._listener = listener
        self._expanders = expanders
        self._instructions: list[Instruction] = []
        self._frontier: graph.Frontier[TaskNode] = graph.Frontier()
        self._unblocked: deque[TaskNode] = deque()  # they wait for nothing, and `advance` is next
        self._reserved_tasks = 0
        self._worktrees = WorktreeAssigner()

    # Instructions

    def instruct(self, instruction: Instruction) -> None:
        self._instructions.append(instruction)

    def tell(self, text: str, node: TaskNode | None = None) -> None:
        """Give the user a notice about a task, or about the whole run."""
        task = node.id if node else None
        self.instruct(ShowNotice(text, task))

    def take_instructions(self) -> list[Instruction]:
        instructions = self._instructions
        self._instructions = []
        return instructions

    # Adding teammates and tasks

    def register_team(self, bound: BoundRecipe) -> None:
        for teammate in bound.routed.values():
            # A child recipe in a loop is bound again each round, and must not undo a fallback.
            previous = self.teammates.get(teammate.name)
            if previous and previous.route == teammate.route:
                teammate.position = previous.position
                teammate.given_up.update(previous.given_up)
            self.teammates[teammate.name] = teammate
        self.instruct(RegisterTeammates(tuple(bound.team.values())))

    def add(self, nodes: list[TaskNode]) -> None:
        """Add tasks to the run. They may need one another, in any order."""
        for node in nodes:
            self.nodes[node.id] = node
            self._frontier.add(node)
        for node in nodes:
            if node.parent is None:
                self.roots.append(node)
            node.result.needs = [need.id for need in node.needs]
            self.instruct(AnnounceTask(node.result.snapshot()))
            self._listener.on_added(node)
            self.wait_for(node, node.needs)

    def wait_for(self, node: TaskNode, others: Iterable[TaskNode]) -> None:
        """Have `advance` come back to `node` once the others have ended."""
        if not self._frontier.wait(node, others):
            self._unblocked.append(node)

    def hold_until(self, node: TaskNode, time: float) -> None:
        """Keep a task that has no needs from beginning. It takes no slot meanwhile."""
        self.held[node] = self.timers.at(time, lambda: self._release(node))

    def _release(self, node: TaskNode) -> None:
        self.timers.cancel(self.held.pop(node))
        self._unblocked.append(node)

    def waiting_chain(self, node: TaskNode, other: TaskNode) -> list[TaskNode]:
        """The tasks through which `node` waits for `other`, with both. Empty if it doesn't."""
        return self._frontier.waits_for(node, other)

    def check_task_limit(self, more: int) -> None:
        if len(self.nodes) + self._reserved_tasks + more > MAX_TASKS:
            raise _TooManyTasks(f"The run would pass the limit of {MAX_TASKS:,} tasks.")

    def reserve_tasks(self, number: int) -> None:
        """Count tasks towards the limit before they are made."""
        self._reserved_tasks += number

    def release_tasks(self, number: int) -> None:
        self._reserved_tasks -= number

    # Beginning and expanding tasks

    def advance(self) -> None:
        """Move on every task that no longer waits for another."""
        while self._unblocked:
            node = self._unblocked.popleft()
            if node.status.ended:
                continue
            try:
                if node.expansion:
                    self._expand(node, node.expansion)
                elif not node.has_begun and node not in self.held:
                    self._begin(node)
            except _TooManyTasks as error:
                self.end(node, TaskEnding.failed(str(error)))
                # Otherwise the run would pay for the tasks that did fit, and fail all the same.
                *_, outermost = node.lineage()
                if not outermost.stop_reason:
                    self._stop_family(outermost, str(error))
            except TeamflowError as error:
                self.end(node, TaskEnding.failed(str(error)))

    def _begin(self, node: TaskNode) -> None:
        node.has_begun = True
        node.began_with = (node.context, node.needs_digest)
        node.results_to_sync = self.results_stored
        node.redone |= self.earlier.is_redone(node.id)
        inheritance.take_from_needs(node)
        if ending := self._reason_not_to_run(node):
            self.end(node, ending)
            return
        self._worktrees.assign(node)
        expander = self._expanders.get(node.kind)
        is_mocked_whole = node.kind is TaskKind.GROUP and self.spec.stands_in(node.id)
        if expander is None or is_mocked_whole:
            self._listener.on_ready(node)
            return
        self.update(node, Status.RUNNING)
        node.expansion = expander(self, node)
        self._expand(node, node.expansion)

    def _reason_not_to_run(self, node: TaskNode) -> TaskEnding | None:
        if node.context.is_past_round and node.id in self.earlier.called_off and not node.redone:
            node.is_called_off = True  # Otherwise every later round would be paid for again.
            return TaskEnding.cancelled(CALLED_OFF)
        if ending := skip_or_block.ending_from_needs(node):
            if not node.task.always:
                return ending
            node.overridden_effect = ending.effect
            if ending.effect is EffectOnDependants.BROKEN and not node.context.is_past_round:
                # The failed task has just been tried again, so its clean-up can't be kept.
                node.needs_digest = digest(node.needs_digest, self.spec.execution)
        if reason := self.stop_reason_for(node):
            return TaskEnding.cancelled(reason)
        return skip_or_block.ending_from_when(node)

    def _expand(self, node: TaskNode, expansion: Expansion) -> None:
        """Add the next tasks of an expansion or, if it has no more, end the task."""
        inheritance.take_from_children(node)
        try:
            children = next(expansion)
        except StopIteration as finished:
            self.end(node, finished.value)
            return
        self.check_task_limit(len(children))
        node.children = children
        self.add(children)
        self.wait_for(node, children)

    # Changing and ending tasks

    def update(self, node: TaskNode, status: Status, error: str | None = None) -> None:
        """Move a task to a status that is not an end."""
        change_status(node, status, error)
        if node.result.started is None:
            node.result.started = self.timers.now
        self.instruct(UpdateTask(node.result.snapshot()))

    def end(self, node: TaskNode, ending: TaskEnding) -> None:
        """End a task, store its result, and unblock the tasks that waited only for it."""
        change_status(node, ending.status, ending.error)
        node.error_names_task = ending.error_names_task
        node.expansion = None
        self.timers.cancel(node.timeout_timer)
        self.timers.cancel(self.held.pop(node, None))
        inheritance.leave_for_dependants(node, ending.effect)
        if node.children:
            inheritance.keep_if_nothing_was_redone(node, self.earlier.candidate(node.id))
        self._store(self._timed_result(node))
        for instruction in dict.fromkeys(node.cleanup):  # each round of a loop asks again
            self.instruct(instruction)
        self._unblocked.extend(self._frontier.end(node))
        self._listener.on_ended(node)

    def take_back(self, nodes: list[TaskNode], inner: list[TaskNode]) -> None:
        """Have tasks that have ended begin again. The `inner` ones go, and are made anew."""
        for node in inner:
            del self.nodes[node.id]
        unfinished = [node for node in inner if node.status is not Status.COMPLETED]
        for node in [*nodes, *inner]:
            self._worktrees.forget(node)
        for node in [*nodes, *unfinished]:
            rewind(node)
            self.store_reopened(node)
            self.instruct(UpdateTask(node.result.snapshot()))
        for node in nodes:
            self._frontier.add(node)
        for node in nodes:
            if node.parent:
                self.wait_for(node.parent, [node])
        again = set(nodes)
        for node in self.nodes.values():
            if node in again or (not node.status.ended and again.intersection(node.needs)):
                self.wait_for(node, node.needs)

    def store_turn(self, node: TaskNode) -> None:
        """Store the latest turn of a task that stays open, as a result that a resume can keep."""
        result = self._timed_result(node)
        memo = replace(result.memo, is_open=True)
        self._store(replace(result, status=Status.COMPLETED, error=None, memo=memo))

    def store_reopened(self, node: TaskNode) -> None:
        """Store that a question is asked again, or a task begins again, to outdate its result."""
        result = node.result
        self._store(replace(result, memo=replace(result.memo, is_open=True)))

    def _timed_result(self, node: TaskNode) -> TaskResult:
        """A copy of the task's result, with the time that it has taken so far."""
        result = node.result
        if result.started is not None and not result.kept:
            result.seconds = round(self.timers.now - result.started, 3)
        return result.snapshot()

    def _store(self, result: TaskResult) -> None:
        self.results_stored += 1
        self.instruct(StoreResult(result))

    # Stopping

    def stop_run(self, request: StopRequested) -> None:
        """Let no more tasks begin, except those that the request spares."""
        self.stop_request = request
        for node in list(self.held):
            if self.stop_reason_for(node):
                self._release(node)

    def stop_reason_for(self, node: TaskNode) -> str | None:
        """Why this task may not start, if it may not."""
        for each in node.lineage():
            if each.stop_reason:
                return each.stop_reason
        request = self.stop_request
        if request is None:
            return None
        if request.spares_always and any(each.task.always for each in node.lineage()):
            return None
        return request.reason

    def interrupt(self, node: TaskNode, reason: str) -> None:
        """End a task that has begun and doesn't expand, as soon as that is possible."""
        self._listener.interrupt(node, reason)

    def start_timeout(self, group: TaskNode) -> None:
        timeout = group.task.timeout
        if timeout is None:
            return
        self.has_timeouts = True
        reason = f"{group.id} timed out after {duration(timeout)}."
        group.timeout_timer = self.timers.after(timeout, lambda: self._stop_family(group, reason))

    def finish_timeout(self, group: TaskNode) -> str | None:
        """Clear a group's timeout after an attempt, and say why it was stopped, if it was."""
        self.timers.cancel(group.timeout_timer)
        reason = group.stop_reason
        group.stop_reason = None
        return reason

    def _stop_family(self, node: TaskNode, reason: str) -> None:
        """Stop all that is inside a task. Those that expand then end with their children."""
        node.stop_reason = reason
        for each in list(node.family()):
            if each.status.ended:
                continue
            if not each.has_begun:
                self.end(each, TaskEnding.cancelled(reason))
            elif not each.expansion:
                self._listener.interrupt(each, reason)
