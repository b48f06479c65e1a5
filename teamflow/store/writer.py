"""The runner's side of a run's folder."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import filelock

from teamflow.errors import TeamflowError
from teamflow.results import Outcome, TaskResult
from teamflow.store.board import Board
from teamflow.store.files import Appender, encode, writing
from teamflow.store.layout import RunFolder, team_name
from teamflow.store.logs import AttemptLog
from teamflow.store.masking import Masker
from teamflow.store.records import Header, to_line, to_record

Listener = Callable[[dict[str, Any]], None]


@contextmanager
def hold(folder: RunFolder) -> Iterator[None]:
    """Be the run's only runner."""
    # `status` takes the lock for an instant to see whether it is free.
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
    """One sitting of a run, from `run` or `resume` until it stops. Use it under `hold`."""

    def __init__(
        self, folder: RunFolder, header: Header, masker: Masker, listener: Listener | None = None
    ) -> None:
        self.folder, self.header, self.masker = folder, header, masker
        self._listener = listener
        self._added_is_synced = True
        with ExitStack() as files:
            self._results = files.enter_context(closing(Appender.of_lines(folder.results)))
            self._events = files.enter_context(closing(Appender.of_lines(folder.events)))
            self._added = files.enter_context(closing(Appender.of_lines(folder.added)))
            self.board = Board(folder.path / "tasks" / team_name(header.name), masker)
            self._write_header()  # which also syncs the folder's entries for those files
            self._files = files.pop_all()
        self.event("run_started", run=header.id, name=header.name, sitting=header.sitting)

    def event(self, type: str, **details: Any) -> None:
        self._tell({"type": type, **self.masker.data(details)})

    def add(self, task: TaskResult) -> None:
        self.board.add(task)
        self._tell({"type": "task", **to_record(task, self.masker)})

    def update(self, task: TaskResult) -> None:
        """Show a task that has not ended in its new state."""
        self.board.update(task)
        self._tell({"type": "task", **to_record(task, self.masker)})

    def record(self, task: TaskResult) -> None:
        """Store a result. It is safe from a crash at once, and from a power cut after `sync`."""
        record = to_record(task, self.masker)
        self._sync_added()  # no result may outlast its task
        self._results.append(to_line(record | {"sitting": self.header.sitting}, self.folder))
        if task.is_open:
            self.event("turn_stored", task=task.id)
            return
        self.board.update(task)
        self._tell({"type": "task", **{key: record[key] for key in record if key not in _BULKY}})

    def sync(self) -> None:
        self._results.sync()

    def keep_added(self, addition: dict[str, Any]) -> None:
        self._added.append(encode(addition | {"prompt": self.masker.text(addition["prompt"])}))
        self._added_is_synced = False
        if not addition["wakeup"]:  # one that is lost comes back with its unread mail
            self._sync_added()

    def log(self, task: str, attempt: int) -> AttemptLog:
        return AttemptLog(self.folder.logs(task), f"{self.header.sitting}-{attempt}", self.masker)

    def finish(self, outcome: Outcome) -> None:
        self.sync()
        for _ in self.board.take_batch():
            pass
        prose = {name: getattr(outcome, name) for name in ("output", "reasons", "gaps", "findings")}
        masked = {name: self.masker.data(value) for name, value in prose.items()}
        self.header.outcome, self.header.ended = replace(outcome, **masked), time.time()
        self._write_header()
        self.event("run_ended", status=outcome.status)

    def close(self) -> None:
        self._files.close()

    def _sync_added(self) -> None:
        if not self._added_is_synced:
            self._added.sync()
            self._added_is_synced = True

    def _write_header(self) -> None:
        given = self.header.inputs
        inputs = {name: self.masker.data(value) for name, value in given.items()}
        masked = [name for name in inputs if inputs[name] != given[name]]
        replace(self.header, inputs=inputs, masked_inputs=masked).write(self.folder, sync=True)

    def _tell(self, event: dict[str, Any]) -> None:
        event = {"time": round(time.time(), 3), **event}
        self._events.append(encode(event))
        if self._listener:
            self._listener(event)


# Left out of events: they are in the results.
_BULKY = frozenset({"output", "patch", "details", "stderr", "memo", "fingerprint", "stamp"})
