"""Which ready task starts next.

A task may need a slot, its teammate's main conversation, one of its backend's `parallel` turns and
a directory to write in. It takes all of them together or none, so a task that waits for one of them
never keeps the others from another task.
"""

from __future__ import annotations

import heapq
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, filterfalse
from pathlib import PurePath
from typing import NamedTuple

from teamflow.scheduler import job_builder
from teamflow.scheduler.bound_recipes import RoutedTeammate
from teamflow.scheduler.budget import Budget
from teamflow.scheduler.fallback import Fallback
from teamflow.scheduler.nodes import TaskNode
from teamflow.scheduler.run_spec import RunSpec


class Directory(NamedTuple):
    """Where a task writes."""

    worktree: str | None  # its key; None for the checkout
    path: PurePath

    def overlaps(self, other: Directory) -> bool:
        if self.worktree != other.worktree:
            return False
        return self.path.is_relative_to(other.path) or other.path.is_relative_to(self.path)


class ResourceClaim(NamedTuple):
    """What a task would take if it ran, beside a slot. A pool has one claim for each teammate."""

    teammate: RoutedTeammate | None = None
    main_conversation: bool = False
    directory: Directory | None = None


class _QueueEntry(NamedTuple):
    """A queued task. The least entry goes first."""

    rank: tuple[float, ...]
    ticket: int  # breaks ties by arrival, and tells a task's latest entry from its stale ones
    node: TaskNode


class _Obstacle(NamedTuple):
    """What last kept the tasks of one heap from starting."""

    lacked: str  # as in `TaskResult.waited_for`
    ticket: int  # the tasks with a later one have not met it


class ReadyQueue:
    """The tasks that are ready to start, and what those under way have taken."""

    def __init__(self, spec: RunSpec, fallback: Fallback, budget: Budget) -> None:
        self.parallel = spec.parallel or spec.recipe.limits.parallel
        self.queued: dict[TaskNode, int] = {}  # each with its ticket
        self.running: dict[TaskNode, str | None] = {}  # each with its backend's name
        self._cwd = spec.cwd
        self._fallback = fallback
        self._budget = budget
        self._turns: Counter[str | None] = Counter()  # those under way, by backend
        # These two outlast an attempt that is interrupted, so that nothing comes between it and
        # the attempt that continues it.
        self._talking: dict[TaskNode, str] = {}  # in the main conversation of that teammate
        self._writing: dict[TaskNode, Directory] = {}
        # Tasks with the same claims share a heap, so one look tells whether any of them can start.
        self._heaps: dict[tuple[ResourceClaim, ...], list[_QueueEntry]] = {}
        self._obstacles: dict[tuple[ResourceClaim, ...], _Obstacle] = {}  # by heap
        self._tickets = count()

    def enqueue(
        self, node: TaskNode, teammates: Sequence[RoutedTeammate], failed_trials: int = 0
    ) -> None:
        """Queue a task for any one of `teammates`. Only an agent task has any.

        A task that a backend keeps refusing goes last, as the task itself may be the cause.
        """
        claims = tuple(self._claim(node, teammate) for teammate in teammates)
        if not claims:
            claims = (self._claim(node, None),)
        ticket = next(self._tickets)
        self.queued[node] = ticket
        rank = (failed_trials, -node.priority, *node.lane, -node.path_length)
        heapq.heappush(self._heaps.setdefault(claims, []), _QueueEntry(rank, ticket, node))

    def _claim(self, node: TaskNode, teammate: RoutedTeammate | None) -> ResourceClaim:
        if node in self._talking or node in self._writing:  # it still has these from before
            return ResourceClaim(teammate)
        main_conversation = teammate is not None and not node.is_fresh
        if not _takes_turns_to_write(node, teammate):
            return ResourceClaim(teammate, main_conversation)
        path = os.path.join(self._cwd, job_builder.cwd_of(node, teammate))  # noqa: PTH118
        worktree = node.context.worktree
        key = worktree.key if worktree else None
        directory = Directory(key, PurePath(os.path.normpath(path)))
        return ResourceClaim(teammate, main_conversation, directory)

    def withdraw(self, node: TaskNode) -> None:
        self.queued.pop(node, None)

    def pop_best(self) -> tuple[TaskNode, ResourceClaim] | None:
        """Take the best task that can start now out of the queue. Call `occupy` to start it."""
        has_slot = len(self.running) < self.parallel
        choices: list[tuple[_QueueEntry, ResourceClaim, _Obstacle | None]] = []
        for claims, heap in self._live_heaps():
            free_claim = next(filterfalse(self._lack_of, claims), None)
            if has_slot and free_claim is not None:
                choices.append((heap[0], free_claim, self._obstacles.get(claims)))
            else:
                lacked = self._lack_of(free_claim or claims[0]) or "slot"
                self._obstacles[claims] = _Obstacle(lacked, next(self._tickets))
        if not choices:
            return None
        entry, claim, obstacle = min(choices, key=lambda choice: choice[0])
        del self.queued[entry.node]
        entry.node.result.waited_for = None
        if obstacle and entry.ticket < obstacle.ticket:
            entry.node.result.waited_for = obstacle.lacked
        return entry.node, claim

    def occupy(self, node: TaskNode, claim: ResourceClaim) -> None:
        """Give a task a slot, and all that it claims."""
        teammate = claim.teammate
        backend = None
        if teammate and teammate.backend:
            backend = teammate.backend.name
        self.running[node] = backend
        self._turns[backend] += 1
        if teammate and claim.main_conversation:
            self._talking[node] = teammate.name
        if claim.directory:
            self._writing[node] = claim.directory

    def free_slot(self, node: TaskNode) -> None:
        """The task keeps its conversation and its directory until `free_claim`."""
        backend = self.running.pop(node)
        self._turns[backend] -= 1

    def free_claim(self, node: TaskNode) -> None:
        self._talking.pop(node, None)
        self._writing.pop(node, None)

    def is_talking(self, teammate: RoutedTeammate) -> bool:
        """Whether a task has the teammate's main conversation."""
        return teammate.name in self._talking.values()

    def waiting_for_backends(self) -> Iterator[tuple[list[RoutedTeammate], Iterator[TaskNode]]]:
        """The queued tasks that must wait for a backend, with the teammates that they name."""
        for claims, heap in self._live_heaps():
            teammates = [claim.teammate for claim in claims if claim.teammate]
            if teammates and all(map(self._must_wait, teammates)):
                yield teammates, (entry.node for entry in heap if self._is_live(entry))

    def _lack_of(self, claim: ResourceClaim) -> str | None:
        """The part of a claim that isn't free, if there is one."""
        teammate = claim.teammate
        if teammate and claim.main_conversation and self.is_talking(teammate):
            return "teammate"
        if claim.directory and any(map(claim.directory.overlaps, self._writing.values())):
            return "directory"
        if teammate is None:
            return None
        backend = teammate.backend
        if backend and backend.parallel and self._turns[backend.name] >= backend.parallel:
            return "backend"
        return "backend" if self._must_wait(teammate) else None

    def _must_wait(self, teammate: RoutedTeammate) -> bool:
        """Whether the teammate's backend takes no turns now, and is worth waiting for.

        A task that is only to be moved to another backend, or to be ended, need not wait.
        """
        if teammate.backend is None or self._fallback.takes_turns(teammate):
            return False
        stays = self._fallback.best_position(teammate) == teammate.position
        return stays and not self._budget.exhausted

    def _is_live(self, entry: _QueueEntry) -> bool:
        return self.queued.get(entry.node) == entry.ticket

    def _live_heaps(self) -> Iterator[tuple[tuple[ResourceClaim, ...], list[_QueueEntry]]]:
        """Each heap that still has a queued task, with such a task at its top."""
        for claims, heap in list(self._heaps.items()):
            while heap and not self._is_live(heap[0]):
                heapq.heappop(heap)
            if heap:
                yield claims, heap
            else:
                del self._heaps[claims]
                self._obstacles.pop(claims, None)


def _takes_turns_to_write(node: TaskNode, teammate: RoutedTeammate | None) -> bool:
    """Whether a task may edit a directory that others edit too, and so must have it to itself."""
    if teammate is None:
        return node.traits.applies_patch
    if teammate.definition.access == "read" or node.context.read_only:
        return False
    # In a worktree of its own, a task meets nobody but those whom it delegates to.
    return not node.task.worktree or teammate.can_delegate
