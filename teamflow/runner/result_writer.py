"""Getting results onto the disk, and the board up to date, without holding the run up."""

import trio

from teamflow.results import TaskResult
from teamflow.store.runs.writer import RunWriter

_BATCH_SECONDS = 0.25
_FILES_AT_A_TIME = 8
_HEARTBEAT_SECONDS = 1


class ResultWriter:
    """Writes results at once, and syncs them to the disk in batches.

    A sync is slow, so only work that rests on a result waits for one.
    """

    def __init__(self, writer: RunWriter) -> None:
        self._writer = writer
        self.written = 0  # how many results this execution has written
        self._synced = 0
        self._syncing = trio.Lock()
        self._changed = trio.Event()

    def add(self, task: TaskResult) -> None:
        self._writer.add(task)
        self._changed.set()

    def update(self, task: TaskResult) -> None:
        self._writer.update(task)
        self._changed.set()

    def record(self, task: TaskResult) -> None:
        self._writer.record(task)
        self.written += 1
        self._changed.set()

    async def wait_until_synced(self, count: int, *, is_alone: bool = False) -> None:
        """Wait until the first `count` results would survive a power cut.

        An attempt that `is_alone` holds no other up, and is spared the trip to a thread and back.
        """
        if self._synced >= count:
            return
        async with self._syncing:
            if self._synced >= count:  # The sync that we waited behind covered them.
                return
            written = self.written
            if is_alone:
                self._writer.sync()
            else:
                await trio.to_thread.run_sync(self._writer.sync)
            self._synced = written

    async def flush_forever(self) -> None:
        """Write the board and sync the results shortly after each change."""
        while True:
            await self._changed.wait()
            await trio.sleep(_BATCH_SECONDS)
            self._changed = trio.Event()
            await self._write_board()
            if self._writer.board.is_behind:
                self._changed.set()
            await self.wait_until_synced(self.written)

    async def beat_forever(self) -> None:
        """Keep saying that the runner is alive, so that a killed run's time is known."""
        while True:
            await trio.sleep(_HEARTBEAT_SECONDS)
            self._writer.heartbeat()

    async def _write_board(self) -> None:
        # Each step of the batch writes one file. Tasks get to run between every few of them.
        for number, _ in enumerate(self._writer.board.take_batch(), 1):
            if number % _FILES_AT_A_TIME == 0:
                await trio.lowlevel.checkpoint()
