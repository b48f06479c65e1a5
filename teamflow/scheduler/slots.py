"""Which ready task goes next. It takes its slot, its teammate and its backend together, or none."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from teamflow.scheduler.nodes import Node, Seat

Resource = tuple[str, str]


class Claim(NamedTuple):
    """One way to run a task. A pool has one for each teammate."""

    seat: Seat | None = None
    main: bool = False  # in the teammate's main conversation
    directory: str | None = None  # where it writes, outside any worktree

    def resources(self) -> Iterator[tuple[Resource, int | None]]:
        """Each with the number of tasks that may hold it at once."""
        if self.seat and self.seat.backend:
            yield ("backend", self.seat.backend.name), self.seat.backend.parallel
        if self.seat and self.main:
            yield ("conversation", self.seat.teammate.name), 1
        if self.directory:
            yield ("directory", self.directory), 1


class Slots:
    def __init__(self, parallel: int) -> None:
        self.parallel = parallel
        self.queued: dict[Node, int] = {}  # with its ticket, which tells a stale entry from it
        self.holding: dict[Node, list[Resource]] = {}
        self.paused: Counter[str] = Counter()  # by backend
        self._in_use: Counter[Resource] = Counter()
        # Tasks with the same claims share a queue, so one look tells whether any of them can go.
        self._queues: dict[tuple[Claim, ...], list[tuple[int, float, int, Node]]] = {}
        self._tickets = count()

    def enqueue(self, node: Node, claims: tuple[Claim, ...]) -> None:
        self.queued[node] = ticket = next(self._tickets)
        entry = (-node.priority, -node.length, ticket, node)
        heapq.heappush(self._queues.setdefault(claims, []), entry)

    def withdraw(self, node: Node) -> None:
        self.queued.pop(node, None)

    def next(self) -> tuple[Node, Claim] | None:
        """Take the best task that can go now out of its queue."""
        if len(self.holding) >= self.parallel:
            return None
        ready = [
            (queue[0], claim)
            for claims, queue in self._live_queues()
            if (claim := next(filter(self._is_free, claims), None)) is not None
        ]
        if not ready:
            return None
        (*_, node), claim = min(ready, key=lambda choice: choice[0])
        del self.queued[node]
        return node, claim

    def hold(self, node: Node, claim: Claim) -> None:
        self.holding[node] = [resource for resource, _ in claim.resources()]
        self._in_use.update(self.holding[node])

    def release(self, node: Node) -> None:
        self._in_use.subtract(self.holding.pop(node))

    def is_talking(self, seat: Seat) -> bool:
        return self._in_use["conversation", seat.teammate.name] > 0

    def _is_free(self, claim: Claim) -> bool:
        if claim.seat and claim.seat.backend and self.paused[claim.seat.backend.name]:
            return False
        return all(not most or self._in_use[name] < most for name, most in claim.resources())

    def _live_queues(
        self,
    ) -> Iterator[tuple[tuple[Claim, ...], list[tuple[int, float, int, Node]]]]:
        for claims, queue in list(self._queues.items()):
            while queue and self.queued.get(queue[0][3]) != queue[0][2]:
                heapq.heappop(queue)
            if queue:
                yield claims, queue
            else:
                del self._queues[claims]
