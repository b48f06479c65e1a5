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
    folders: dict[str, int]  # the inode of each, by a path that starts with "."

    @classmethod
    def just_now(cls, root: Path, folders: list[str], attributes: bytes, clock: Path) -> CheckedOut:
        """Note the state of a worktree with these folders. `clock` is a file to make."""
        names = [".", *(f"./{folder}" for folder in folders)]
        inodes = {}
        for name in names:
            with suppress(FileNotFoundError):  # A tree may have a folder with no file.
                inodes[name] = os.lstat(f"{root}/{name}").st_ino
        clock.touch()
        return cls(clock.stat().st_ctime_ns, attributes, inodes)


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
        """Move the files to an empty folder, for git to reset. It blocks."""
        mode = stat.S_IMODE(root.stat().st_mode)
        for name in sorted(self.checked_out.folders):  # Each comes after the one around it.
            with suppress(FileNotFoundError):
                self._clear_folder(name, mode)
        # The folder itself stays behind, and with it whatever has it mounted.
        for child in self.files.iterdir():
            child.rename(root / child.name)
        self.index.rename(index)
        removal.delete(self.folder)

    def _clear_folder(self, name: str, mode: int) -> None:
        """Delete what has been added to a folder, and the changed files that git might miss.

        git finds a changed file, unless that was changed in the very second in which git wrote it.
        So a folder that was left alone from well before the checkout's end needs no look inside.
        """
        since_ns = self.checked_out.finished_ns
        folder = f"{self.files}/{name}"
        changed_ns = os.lstat(folder).st_ctime_ns
        if changed_ns < since_ns - _RECENT_NS:
            return
        if changed_ns >= since_ns:
            Path(folder).chmod(mode)
        for entry in list(os.scandir(folder)):
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                if self.checked_out.folders.get(f"{name}/{entry.name}") != status.st_ino:
                    removal.delete(Path(entry))
            elif status.st_ctime_ns >= since_ns:
                Path(entry).unlink()
