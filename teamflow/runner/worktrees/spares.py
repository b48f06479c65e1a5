"""A run's spares: each worktree that is done with leaves its files for the next one."""

from __future__ import annotations

from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import trio

if TYPE_CHECKING:
    from teamflow.workspace import Repository, Worktree
    from teamflow.workspace.spares import Spare


class SparePool:
    """Holds no more spares of a checkout than the run has slots."""

    def __init__(self, folder: Path, most: int) -> None:
        self._folder = folder
        self._most = most
        self._numbers = count()
        self._spares: dict[Repository, list[Spare]] = defaultdict(list)

    def keep_files_of(self, worktree: Worktree, checkout: Repository) -> None:
        """Take the files of a worktree that is about to be removed, if they are of any use."""
        spares = self._spares[checkout]
        if len(spares) >= self._most:
            return
        if spare := worktree.leave_spare(self._folder / str(next(self._numbers))):
            spares.append(spare)

    async def take(self, checkout: Repository) -> Spare | None:
        """The oldest spare that no process is using. An agent takes a moment to shut down."""
        spares = self._spares[checkout]
        for spare in list(spares):
            is_in_use = await trio.to_thread.run_sync(spare.is_in_use)
            if not is_in_use and spare in spares:  # Another task may have taken it meanwhile.
                spares.remove(spare)
                return spare
        return None
