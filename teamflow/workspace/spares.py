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
_RECENT_NS = 2_000_000_000
# Whatever the user has set, git must go by change times.
CHECK_CHANGE_TIMES = ("-c", "core.trustctime=true", "-c", "core.checkStat=default")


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
        """Move the files to an empty folder, for git to reset and clean. It blocks."""
        _delete_touched(self.files, self.checked_out.finished_ns, stat.S_IMODE(root.stat().st_mode))
        # The folder itself stays behind, and with it whatever has it mounted.
        for child in self.files.iterdir():
            child.rename(root / child.name)
        self.index.rename(index)
        removal.delete(self.folder)


def _delete_touched(folder: Path, since_ns: int, folder_mode: int) -> None:
    """Delete the touched files that git might miss, and the folders that are then empty.

    git finds a changed file, unless it was changed in the very second in which git wrote it. It
    never looks at a pipe or a `.git`. Any such file is in a folder that has changed lately.
    """
    changed_ns = folder.lstat().st_ctime_ns
    is_touched = changed_ns >= since_ns
    is_recent = changed_ns >= since_ns - _RECENT_NS
    if is_touched:
        folder.chmod(folder_mode)
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            _delete_touched(Path(entry), since_ns, folder_mode)
        elif is_recent and entry.stat(follow_symlinks=False).st_ctime_ns >= since_ns:
            Path(entry).unlink()
    if is_touched:
        with suppress(OSError):  # It still has files.
            folder.rmdir()
