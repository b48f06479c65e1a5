"""A time limit that doesn't count the time for which this process was suspended.

An agent runs on while teamflow is suspended, so its answer may be waiting to be read when teamflow
wakes. A plain deadline would pass first, and that answer would be lost.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import trio

_TICK = 1.0
_LATE = 0.05  # A tick that comes this many seconds late was held up.
# A catch-up is the time allowed, after a delay, for reading what arrived during it.
_LONGEST_CATCH_UP = 3.0
_MOST_CATCH_UPS = 3  # Without a limit, a busy machine could put the end off for ever.


class Timeout:
    """Counts down in short ticks. However late a tick comes, it counts only for its own length."""

    def __init__(self, seconds: float | None) -> None:
        self.tick_due: float | None = None  # None unless it is counting down
        self._seconds_left = seconds or 0  # once the tick under way has come
        self._catch_ups = 0
        self._caught_up_at = -math.inf

    @contextmanager
    def running(self) -> Iterator[None]:
        """Leave the block early once the time is up."""
        if not self._seconds_left:
            yield
            return
        with trio.CancelScope() as self._block:
            self._begin_tick()
            try:
                yield
            finally:
                self.tick_due = None

    def earliest_stop(self) -> float:
        """When the work may be stopped for another reason: now, unless this process just woke."""
        self._allow_catch_up()
        return max(trio.current_time(), self._caught_up_at)

    def tick(self) -> None:
        catch_up = self._allow_catch_up()
        if self._seconds_left < catch_up and self._catch_ups < _MOST_CATCH_UPS:
            self._seconds_left = catch_up
            self._catch_ups += 1
        if self._seconds_left > 0:
            self._begin_tick()
        else:
            self.tick_due = None
            self._block.cancel()

    def _begin_tick(self) -> None:
        length = min(self._seconds_left, _TICK)
        self._seconds_left -= length
        self.tick_due = trio.current_time() + length
        _ticker().schedule(self, self.tick_due)

    def _allow_catch_up(self) -> float:
        """Begin a catch-up if a tick is overdue, and return its length in seconds."""
        if self.tick_due is None:
            return 0
        now = trio.current_time()
        delay = now - self.tick_due
        if delay < _LATE:
            return 0
        catch_up = min(delay, _LONGEST_CATCH_UP)
        self._caught_up_at = now + catch_up
        return catch_up


class _Ticker:
    """Gives every timeout its ticks. A trio task for each would add a tenth to a short command."""

    def __init__(self) -> None:
        self._queue: list[tuple[float, int, Timeout]] = []  # a heap, with the next tick on top
        self._tickets = count()
        self._sleep = trio.CancelScope()

    def schedule(self, timeout: Timeout, due: float) -> None:
        heapq.heappush(self._queue, (due, next(self._tickets), timeout))
        if due < self._sleep.deadline:
            self._sleep.deadline = due

    async def tick_forever(self) -> None:
        while True:
            self._sleep = trio.CancelScope(deadline=self._give_ticks())
            with self._sleep:
                await trio.sleep_forever()

    def _give_ticks(self) -> float:
        """Give the ticks that are due, and return when the next one will be."""
        now = trio.current_time()
        while self._queue:
            due, _, timeout = self._queue[0]
            is_counting = timeout.tick_due is not None
            if is_counting and due > now:
                return due
            heapq.heappop(self._queue)
            if is_counting:
                timeout.tick()
        return math.inf


_tickers = trio.lowlevel.RunVar[_Ticker | None]("ticker", None)


def _ticker() -> _Ticker:
    """The one of this `trio.run`."""
    ticker = _tickers.get()
    if ticker is None:
        ticker = _Ticker()
        _tickers.set(ticker)
        trio.lowlevel.spawn_system_task(ticker.tick_forever)
    return ticker
