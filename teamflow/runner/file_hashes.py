"""Hashes of the checkout's files, shared by the cached tasks between which nothing has happened."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import trio

from teamflow.scheduler.events import AttemptSucceeded, SchedulerEvent, TimePassed, UsageReported

if TYPE_CHECKING:
    from teamflow.workspace.digests import Hashed

# Nothing tells the run when a person or another program changes a file.
_SECONDS_TRUSTED = 1.0


@dataclass(frozen=True)
class _KnownHash:
    """A hash, with how many changes there may have been before it was begun."""

    hashed: Hashed
    changes_before: int
    finished_at: float


class FileHashes:
    """Spares a large repository a look at every file for each cache hit."""

    def __init__(self) -> None:
        self._changes = 0
        self._known: dict[Hashable, _KnownHash] = {}
        self._locks: dict[Hashable, trio.Lock] = defaultdict(trio.Lock)

    def note(self, event: SchedulerEvent) -> None:
        """Files may have changed when any work has ended, or a person has done anything."""
        is_cache_hit = isinstance(event, AttemptSucceeded) and event.result.cached
        if not is_cache_hit and not isinstance(event, TimePassed | UsageReported):
            self.outdate()

    def outdate(self) -> None:
        self._changes += 1

    async def get(self, key: Hashable, hash_files: Callable[[], Awaitable[Hashed]]) -> Hashed:
        """The hash of the files that `key` stands for, begun after the last change."""
        changes = self._changes
        oldest_trusted = time.monotonic() - _SECONDS_TRUSTED
        async with self._locks[key]:
            known = self._known.get(key)
            if known and known.changes_before >= changes and known.finished_at >= oldest_trusted:
                return known.hashed
            changes = self._changes
            hashed = await hash_files()
            self._known[key] = _KnownHash(hashed, changes, time.monotonic())
            return hashed
