"""What follows a failed attempt: another try, another backend, or nothing."""

from __future__ import annotations

from dataclasses import dataclass

from teamflow.errors import LONGEST_WAIT, Fault
from teamflow.scheduler.messages import Failed
from teamflow.scheduler.nodes import Node, Seat
from teamflow.scheduler.slots import Slots
from teamflow.scheduler.tree import Tree
from teamflow.text import duration, one_line

LONGEST_BACKOFF = 60.0
QUOTA_PAUSE = 900.0
_FALLS_BACK = (Fault.PASSING, Fault.QUOTA, Fault.SIGN_IN, Fault.MISSING)


@dataclass(slots=True)
class Tries:
    """A task's attempts on one backend."""

    seat: Seat | None = None
    position: int = 0
    failures: int = 0


class Recovery:
    def __init__(self, tree: Tree, slots: Slots) -> None:
        self._tree, self._slots = tree, slots
        self._out_of_quota: dict[str, str] = {}

    def delay_after(self, node: Node, tries: Tries, failure: Failed) -> float | None:
        """Seconds until the next attempt; None if there is to be none."""
        tries.failures += 1
        if tries.seat is None:
            return self._retry(node, failure, 0) if tries.failures <= node.task.retries else None
        fault, wait = failure.fault, failure.retry_after
        backend = tries.seat.route.backends[tries.position].name
        if fault is Fault.QUOTA or (fault is Fault.PASSING and (wait or 0) > LONGEST_WAIT):
            self._run_out(backend, failure)
        elif fault is Fault.PASSING and tries.failures <= node.task.retries:
            if wait:
                self._pause(backend, wait)
            backoff = min(4.0 ** min(tries.failures - 1, 8), LONGEST_BACKOFF)
            return self._retry(node, failure, backoff if wait is None else wait)
        if fault in _FALLS_BACK and self._fall_back(
            node, tries.seat, tries.position, failure.error
        ):
            return 0
        return None

    def obstacle(self, node: Node, seat: Seat) -> str | None:
        """Why a teammate can't take a turn. It moves past backends that are out of quota."""
        if seat.backend is None:
            return seat.route.note
        while reason := self._out_of_quota.get(seat.route.backends[seat.position].name):
            if not self._fall_back(node, seat, seat.position, reason):
                return reason
        return None

    def _retry(self, node: Node, failure: Failed, delay: float) -> float:
        when = f" in {duration(delay)}" if delay else ""
        self._tree.tell(f"Trying again{when} after: {one_line(failure.error)}", node)
        return delay

    def _fall_back(self, node: Node, seat: Seat, position: int, reason: str) -> bool:
        backends = seat.route.backends
        if seat.position == position and position + 1 < len(backends):
            seat.position += 1
            move = f"{backends[position].name} to {backends[seat.position].name}"
            self._tree.tell(
                f"{seat.teammate.name} falls back from {move}: {one_line(reason)}", node
            )
        return seat.position > position

    def _pause(self, backend: str, seconds: float) -> None:
        self._slots.paused[backend] += 1
        self._tree.timers.after(seconds, lambda: self._slots.paused.subtract([backend]))

    def _run_out(self, backend: str, failure: Failed) -> None:
        def restore() -> None:
            del self._out_of_quota[backend]

        if backend not in self._out_of_quota:
            self._out_of_quota[backend] = f"{backend} is out of quota: {failure.error}"
            self._tree.timers.after(failure.retry_after or QUOTA_PAUSE, restore)
