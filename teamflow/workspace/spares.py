"""Spares: the files of worktrees that are done with, from which the next one is made much sooner.

Only files that nothing has touched since they were checked out are used again. The system sets a
file's change time whenever its content, mode or links change, and no program can set it back. All
else is deleted, and the git directory is never kept.
"""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from teamflow.workspace import removal

_START_TIME_ERROR = 2.0  # seconds by which the system may misstate when a process started


@dataclass(frozen=True)
class CheckedOut:
    """How a worktree's files were first written."""

    finished_ns: int  # by the file system's clock
    attributes: bytes  # stands for the `.gitattributes` files, which decide how git writes a file


@dataclass(frozen=True)
class Spare:
    """A folder with a worktree's `files`, and git's `index` of them."""

    folder: Path
    checked_out: CheckedOut

    @property
    def files(self) -> Path:
        return self.folder / "files"

    @property
    def index(self) -> Path:
        return self.folder / "index"

    def is_in_use(self) -> bool:
        """Whether a process that its tasks left running could still write there."""
        since = self.checked_out.finished_ns / 1e9 - _START_TIME_ERROR
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                paths = [process.cwd()]
                if process.create_time() >= since:
                    paths += [file.path for file in process.open_files()]
                if any(Path(path).is_relative_to(self.files) for path in paths):
                    return True
        return False

    def move_into(self, root: Path, index: Path) -> None:
        """Move the untouched files to an empty folder, and delete the rest. It blocks."""
        folder_mode = stat.S_IMODE(root.stat().st_mode)
        self.files.chmod(folder_mode)
        _delete_touched(str(self.files), self.checked_out.finished_ns, folder_mode)
        # The folder itself stays behind, and with it whatever has it mounted.
        for child in self.files.iterdir():
            child.rename(root / child.name)
        self.index.rename(index)
        removal.delete(self.folder)


def _delete_touched(folder: str, since_ns: int, folder_mode: int) -> None:
    """Delete the files in a folder that have changed, and the folders that are then empty."""
    # Names are looked up from the open folder, which takes a third less time than whole paths do.
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        for name in os.listdir(descriptor):  # noqa: PTH208
            status = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
            is_touched = status.st_ctime_ns >= since_ns
            if stat.S_ISDIR(status.st_mode):
                _clear_folder(f"{folder}/{name}", is_touched, since_ns, folder_mode)
            elif is_touched:
                os.unlink(name, dir_fd=descriptor)
    finally:
        os.close(descriptor)


def _clear_folder(folder: str, is_touched: bool, since_ns: int, folder_mode: int) -> None:
    if is_touched:
        Path(folder).chmod(folder_mode)
    _delete_touched(folder, since_ns, folder_mode)
    if is_touched:
        with suppress(OSError):  # It still has files.
            Path(folder).rmdir()
