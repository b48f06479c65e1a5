"""Writing a run's folder, which only the run's one runner may do."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any

import filelock

from teamflow.errors import TeamflowError
from teamflow.results import Outcome, TaskResult
from teamflow.store import spare_links
from teamflow.store.files import Appender, StoreError, encode, writing
from teamflow.store.masking import Masker
from teamflow.store.runs.board import Board
from teamflow.store.runs.events import (
    EventCodec,
    RunEnded,
    RunEvent,
    RunStarted,
    TaskChanged,
    TurnStored,
    UsageStored,
)
from teamflow.store.runs.executions import write_heartbeat
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.log_folders import LogFolders
from teamflow.store.runs.logs import AttemptLog
from teamflow.store.runs.records import to_line, to_record
from teamflow.store.runs.saved_values import SavedValues
from teamflow.store.runs.shared_texts import SharedTexts
from teamflow.store.runs.usage import Spend

Listener = Callable[[RunEvent], None]


@contextmanager
def lock_run(folder: RunFolder) -> Iterator[None]:
    """Be the run's only runner for as long as the block lasts."""
    # The short wait is for `status`, which takes the lock for an instant to see if it is free.
    lock = filelock.FileLock(folder.lock, timeout=0.3, poll_interval=0.01, thread_local=False)
    with writing(folder.lock):
        try:
            lock.acquire()
        except filelock.Timeout:
            name = folder.path.name
            raise TeamflowError(
                f"Run {name} is still running. Wait for it, or end it with `teamflow stop {name}`."
            ) from None
    try:
        yield
    finally:
        lock.release()


class RunWriter:
    """Stores what one execution of a run does. Use it under `lock_run`."""

    def __init__(
        self,
        folder: RunFolder,
        header: RunHeader,
        masker: Masker,
        listener: Listener | None = None,
        *,
        begins: bool = True,
    ) -> None:
        """Unless it `begins` an execution, it only adds to the last one's record."""
        self.folder = folder
        self.header = header
        self.masker = masker
        self._listener = listener
        self._added_is_synced = True
        self._usage_is_synced = True
        self._texts = SharedTexts(folder.large_values)
        self._codec = EventCodec(folder, self._texts)
        self._log_folders = LogFolders(folder)
        self._saved = SavedValues(folder, masker, self._texts)
        with ExitStack() as files:
            self._results = files.enter_context(closing(Appender.of_lines(folder.results)))
            self._events = files.enter_context(closing(Appender.of_lines(folder.events)))
            self._added = files.enter_context(closing(Appender.of_lines(folder.added)))
            self._usage = files.enter_context(closing(Appender.of_lines(folder.usage)))
            self.board = Board(folder, header.name, masker)
            if begins:
                self.board.delete_old_files()
                self._write_header()  # which also syncs the folder's entries for those files
            self._files = files.pop_all()
        if begins:
            self.event(RunStarted(header.id, header.name, header.sitting))

    def event(self, event: RunEvent) -> None:
        """Store an event. The listener hears it as a reader of the file would: with no secret."""
        record = self._codec.encode(event, self.masker)
        self._events.append(encode(record))
        if self._listener is None:
            return
        try:
            masked = self._codec.decode(record)
        except StoreError:  # an absurd figure from a backend, which a reader would skip too
            return
        if masked is not None:
            self._listener(masked)

    def add(self, task: TaskResult) -> None:
        """Show a task for the first time."""
        self._log_folders.claim(task.id)
        self.board.add(task)
        self.event(TaskChanged(task))

    def update(self, task: TaskResult) -> None:
        """Show a task in its new state."""
        self.board.update(task)
        self.event(TaskChanged(task))

    def record(self, task: TaskResult) -> None:
        """Store a result. It is safe from a crash at once, and from a power cut after `sync`."""
        spare_links.mend(self._results.path)
        self._sync_added()  # so that no power cut leaves a result without its task
        record = to_record(task, self.masker) | {"sitting": self.header.sitting}
        self._results.append(to_line(record, self.folder, self._texts))
        if task.is_open:
            self.event(TurnStored(task.id))
        else:
            self.update(task)

    def spend(self, spend: Spend) -> None:
        """Store usage as soon as it is reported, so that it counts whatever becomes of its task."""
        self._usage.append(encode(spend.to_record() | {"sitting": self.header.sitting}))
        self._usage_is_synced = False
        self.event(UsageStored(spend))

    def heartbeat(self) -> None:
        if not self.folder.header.exists():  # a task's `git clean` has the folder for a moment
            return
        with suppress(StoreError):  # no reason to stop a run
            write_heartbeat(self.folder, self.header.sitting, time.time())

    def sync(self) -> None:
        """Make the results and the usage so far safe from a power cut."""
        self._results.sync()
        if not self._usage_is_synced:
            self._usage_is_synced = True  # first, as more may be spent while this thread waits
            self._usage.sync()

    def keep_added(self, addition: dict[str, Any]) -> None:
        """Store a task that was added during the run, so that a resume has it too."""
        self._added.append(encode(self.masker.seal(addition, ["prompt"])))
        self._added_is_synced = False
        if not addition["wakeup"]:  # a wake-up that is lost comes back with its unread mail
            self._sync_added()

    def save(self, name: str, value: Any, series: str | None = None) -> None:
        """Keep any JSON value for a later execution. Those of one series share their content."""
        self._saved.save(name, value, series or name)

    def load(self, name: str) -> Any:
        return self._saved.load(name)

    def forget(self, name: str) -> None:
        self._saved.forget(name)

    def log(self, task: str, attempt: int) -> AttemptLog:
        find_folder = partial(self.folder.logs, task)
        return AttemptLog(find_folder, f"{self.header.sitting}-{attempt}", self.masker)

    def finish(self, outcome: Outcome) -> None:
        """Store how the execution ended, once all else is on the disk."""
        spare_links.mend(self.folder.results)
        self.sync()
        self.board.write_all()
        self.header.outcome = outcome
        self.header.ended = time.time()
        self._write_header()
        self.event(RunEnded(outcome.status))

    def close(self) -> None:
        self._files.close()

    def _sync_added(self) -> None:
        if not self._added_is_synced:
            self._added.sync()
            self._added_is_synced = True

    def _write_header(self) -> None:
        self.header.write(self.folder, sync=True, masker=self.masker)
