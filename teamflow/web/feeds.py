"""Watches runs' folders, and tells each open page what has changed since it last heard."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from teamflow.errors import TeamflowError
from teamflow.results import RunStatus
from teamflow.store.files import StoreError
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.reader import StoredRun
from teamflow.web.page.run_view import run_heading
from teamflow.web.salvaged_run import SalvagedRun

_MOST_RUNS_LISTED = 200
# Mail, and a runner's death, leave no mark in the run's main files. A read this often sees them.
_MOST_SECONDS_BETWEEN_READS = 1.0

_FileStates = list[tuple[int, int] | None]


class Feed(Protocol):
    """What one page follows."""

    interval: float  # The seconds to wait between two reads.

    def read(self, is_last: bool) -> dict[str, Any]:
        """What has changed, which may be nothing. The first read tells everything."""


class View(Protocol):
    """A part of a run, as data for the page."""

    run: StoredRun

    def changes(self) -> dict[str, Any]:
        """What differs from the last call's."""


class RunFeed:
    """The changes to one view of a run."""

    interval = 0.03

    def __init__(
        self,
        find_folder: Callable[[], RunFolder],
        open_view: Callable[[StoredRun], View],
        *,
        reads_logs: bool = False,
    ) -> None:
        self._find_folder = find_folder
        self._open_view = open_view
        self._reads_logs = reads_logs
        self._view: View | None = None
        self._file_states: _FileStates = []
        self._read_at = 0.0
        self._error_sent: str | None = None

    def read(self, is_last: bool) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        error = None
        if self._view and not self._view.run.folder.path.exists():
            error = f"{self._view.run.folder.path} is gone."
            if error != self._error_sent:
                changes["removed"] = True
        else:
            try:
                changes = self._read(is_last)
            except (TeamflowError, OSError) as raised:
                error = str(raised)
        if error != self._error_sent:  # None tells the page that the error has passed.
            changes["error"] = error
            self._error_sent = error
        return changes

    def _read(self, is_last: bool) -> dict[str, Any]:
        if self._view is None:
            folder = self._find_folder()
            self._file_states = _file_states(folder)
            self._read_at = time.monotonic()
            self._view = self._open_view(SalvagedRun(folder))
            return self._view.changes()

        run = self._view.run
        file_states = _file_states(run.folder)
        now = time.monotonic()
        is_due = now > self._read_at + _MOST_SECONDS_BETWEEN_READS
        if is_last or is_due or file_states != self._file_states:
            run.refresh()
            self._file_states = file_states
            self._read_at = now
        elif not self._reads_logs:  # Logs are in other files, so they are read every time.
            return {}
        return self._view.changes()


class RunListFeed:
    """The list of the latest runs, which is sent whole whenever any of it changes."""

    interval = 0.5

    def __init__(self, list_folders: Callable[[], dict[str, RunFolder]]) -> None:
        self._list_folders = list_folders
        self._rows: dict[RunFolder, dict[str, Any]] = {}
        self._file_states: dict[RunFolder, _FileStates] = {}
        self._sent: dict[str, Any] = {}

    def read(self, is_last: bool) -> dict[str, Any]:
        folders = list(self._list_folders().values())
        rows = [self._row(folder) for folder in folders[:_MOST_RUNS_LISTED]]
        listing = {"runs": rows, "older": len(folders) - len(rows)}
        if listing == self._sent:
            return {}
        self._sent = listing
        return listing

    def _row(self, folder: RunFolder) -> dict[str, Any]:
        file_states = _file_states(folder)
        if file_states != self._file_states.get(folder) or self._has_lost_its_runner(folder):
            self._rows[folder] = _read_row(folder)
            self._file_states[folder] = file_states
        return self._rows[folder]

    def _has_lost_its_runner(self, folder: RunFolder) -> bool:
        return self._rows[folder]["status"] is RunStatus.RUNNING and not folder.is_live()


def _read_row(folder: RunFolder) -> dict[str, Any]:
    try:
        run = SalvagedRun(folder)
    except StoreError as error:
        return {"id": folder.path.name, "name": "", "status": "damaged", "damage": [str(error)]}
    return {
        **run_heading(run),
        "counts": Counter(map(run.shown_status, run.working_tasks)),
        "findings": len(run.outcome.findings),
        "damage": run.damage[:1],
    }


def _file_states(folder: RunFolder) -> _FileStates:
    """A value that differs whenever one of the run's main files does."""
    return [_file_state(path) for path in (folder.header, folder.events, folder.results)]


def _file_state(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
