"""Spare hard links to the store's files, so that `git clean` in a task deletes no result.

While a run is live, the store's files have second names in git's own folder, which git never
cleans. A link takes no room, and a file that the runner has open is the same file once put back.
"""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

_FOLDER = "teamflow-spare"
_LOCK = "runner.lock"
_RUNS_WITH_LOGS = 20
_MOST_LOG_FOLDERS = 500

_guards: list[_RunGuard] = []  # one for each run that this process is executing


@contextmanager
def guarding(store: Path, run: Path) -> Iterator[None]:
    """Keep spares while a runner executes `run`. Outside a git work tree none are needed."""
    found = find_git(run)
    if found is None:
        yield
        return
    root, git_folder = found
    drop_stale(run)
    guard = _RunGuard(_SpareFolder(git_folder / _FOLDER / quote(run.name), root), store, run)
    with suppress(OSError):  # git's folder may be read-only
        guard.open()
    _guards.append(guard)
    try:
        yield
    finally:
        _guards.remove(guard)
        with suppress(OSError):
            guard.close()


def is_guarded(file: Path) -> bool:
    return bool(_guards_of(file))


def link(file: Path) -> None:
    """Give a spare to a file that has just been created or replaced."""
    for guard in _guards_of(file):
        guard.spares.add(file)


def hide(folder: Path) -> None:
    """Keep from git a folder that may just have been created again."""
    for guard in _guards_of(folder):
        guard.hide()


def mend(file: Path) -> None:
    """Put back whatever has been deleted, before this file is relied on."""
    for guard in _guards_of(file):
        guard.mend()


def recover(store: Path) -> None:
    """Put back a deleted store whose runner hasn't done so yet, or has been killed."""
    for spares in _spare_folders_near(store):
        with suppress(OSError):
            if not spares.is_run_in_place():
                spares.restore_missing()


def forget_file(file: Path) -> None:
    """Let a file that was deleted on purpose stay deleted."""
    for spares in _spare_folders_near(file):
        with suppress(OSError):
            spares.spare_of(file).unlink()


def forget_folder(folder: Path) -> None:
    """Let a folder that was deleted on purpose stay deleted."""
    for spares in _spare_folders_near(folder):
        prefix = spares.spare_of(folder).name + quote("/", safe="")
        for spare in _entries(spares.path):
            if spare.name.startswith(prefix):
                with suppress(OSError):
                    spare.unlink()


def drop_stale(store: Path) -> None:
    """Delete the spares that killed runners have left."""
    recover(store)
    for spares in _spare_folders_near(store):
        if not spares.is_in_use():
            spares.delete()


@dataclass(frozen=True)
class _SpareFolder:
    """One run's spares. Each is named by its file's quoted path from the root of the work tree."""

    path: Path
    root: Path

    def spare_of(self, file: Path) -> Path:
        relative = os.path.relpath(file, self.root)
        return self.path / quote(relative, safe="[]#@~", errors="surrogateescape")

    def file_of(self, spare: Path) -> Path:
        return self.root / unquote(spare.name)

    def add(self, file: Path) -> None:
        _hard_link(file, self.spare_of(file))

    def in_restoring_order(self) -> list[Path]:
        """The lock goes last, because its return says that all the rest is back."""
        spares = [spare for spare in _entries(self.path) if not _is_draft(spare.name)]
        return sorted(spares, key=lambda spare: spare.name.endswith(_LOCK))

    def restore(self, spare: Path) -> None:
        file = self.file_of(spare)
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
        _hard_link(spare, file)

    def restore_missing(self) -> None:
        for spare in self.in_restoring_order():
            if not self.file_of(spare).exists():
                self.restore(spare)

    def is_run_in_place(self) -> bool:
        locks = map(self.file_of, self._spare_locks())
        return all(lock.exists() and lock.with_name("run.json").exists() for lock in locks)

    def is_in_use(self) -> bool:
        return any(map(_is_held, self._spare_locks()))

    def delete(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        with suppress(OSError):  # another run may still have its spares there
            self.path.parent.rmdir()

    def _spare_locks(self) -> Iterator[Path]:
        return self.path.glob(f"*{_LOCK}")


class _RunGuard:
    """Keeps spares of the store for one live run, and puts the files back when they vanish."""

    def __init__(self, spares: _SpareFolder, store: Path, run: Path) -> None:
        self.spares = spares
        self._store = store
        self._run = run
        self._prefixes = (f"{store}/", f"{run}/")
        self._lock = run / _LOCK
        self._spare_lock = spares.spare_of(self._lock)
        self._was_mended = False

    def covers(self, file: Path) -> bool:
        return str(file).startswith(self._prefixes)

    def open(self) -> None:
        self.spares.delete()  # an earlier execution may have left some
        self.spares.path.mkdir(parents=True, exist_ok=True)
        self.spares.add(self._lock)  # first, since it tells others that these spares are in use
        for file in (*_files_in(self._run), *_worth_keeping(self._store, self._run)):
            self.spares.add(file)

    def mend(self) -> None:
        """Put back what has been deleted. The sign of that is that the run's lock has gone."""
        if not _is_same_file(self._lock, self._spare_lock) and self._spare_lock.exists():
            self._was_mended = True
            self._put_back()

    def hide(self) -> None:
        """Keep from `git add` what the runner writes before the store is back.

        Putting the store back at once would be in the way of a `git stash pop`.
        """
        if not self._lock.exists():
            with suppress(OSError):
                (self._run / ".gitignore").write_bytes(b"*\n")

    def close(self) -> None:
        self.mend()
        if self._was_mended:  # git may still have been deleting at the time
            self._put_back()
        for other in self.spares.path.parent.iterdir():
            if other != self.spares.path:
                self._hand_over_to(other)
        self.spares.delete()

    def _hand_over_to(self, other: Path) -> None:
        """A run that is still live has no spares yet of the files that this one has written."""
        for spare in self.spares.path.iterdir():
            if not spare.name.endswith(_LOCK):
                _hard_link(self.spares.file_of(spare), other / spare.name)

    def _put_back(self) -> None:
        run = _absolute(self._run)
        for spare in self.spares.in_restoring_order():
            file = self.spares.file_of(spare)
            # The runner's files are replaced even if they are there, since `git stash pop` brings
            # back copies that its writes don't reach. An inbox that is there may be the newer.
            is_runners_own = file.is_relative_to(run) and file.parent.name != "inboxes"
            if is_runners_own or not file.exists():
                self.spares.restore(spare)
        with suppress(OSError):
            (self._run / ".gitignore").unlink()


def _guards_of(file: Path) -> list[_RunGuard]:
    return [guard for guard in _guards if guard.covers(file)]


def find_git(path: Path) -> tuple[Path, Path] | None:
    """The root of the work tree that holds `path`, and git's own folder for it."""
    path = _absolute(path)
    for root in (path, *path.parents):
        git = root / ".git"
        with suppress(OSError, ValueError):
            if git.is_file():  # a linked worktree or a submodule
                git = root / git.read_text().removeprefix("gitdir:").strip()
            if git.is_dir():
                return root, git
    return None


def _spare_folders_near(path: Path) -> list[_SpareFolder]:
    """The spares of every run in the work tree that holds `path`."""
    found = find_git(path)
    if found is None:
        return []
    root, git_folder = found
    return [_SpareFolder(folder, root) for folder in _entries(git_folder / _FOLDER)]


def _worth_keeping(store: Path, own_run: Path) -> Iterator[Path]:
    """The cache and every other run's results. Logs are many, so only recent runs keep theirs."""
    yield store / ".gitignore"
    yield store / "runs" / ".gitignore"
    yield from _files_in(store / "cache")
    room = _MOST_LOG_FOLDERS
    others = [run for run in _entries(store / "runs") if run != own_run]
    for age, run in enumerate(sorted(others, reverse=True)):
        yield from _needed_to_resume(run)
        if age >= _RUNS_WITH_LOGS:
            yield from run.glob("teams/*/inboxes/*.json")
            continue
        yield from _files_in(run / "teams")
        log_folders = _entries(run / "logs")[:room]
        room -= len(log_folders)
        for folder in log_folders:
            yield from _entries(folder)


def _needed_to_resume(run: Path) -> list[Path]:
    files = [file for file in _entries(run) if file.suffix in (".json", ".jsonl")]
    for folder in ("logs/.values", "logs/.saved", "logs/.conversations"):
        files += _entries(run / folder)
    return files


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        if Path(parent).parent == folder / "tasks":  # the board, which is written afresh
            continue
        for name in names:
            if not _is_draft(name):
                yield Path(parent, name)


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _is_draft(name: str) -> bool:
    return ".tmp." in name


def _absolute(path: Path) -> Path:
    """Symbolic links aren't resolved, since git deletes those and not their targets."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _hard_link(file: Path, name: Path) -> None:
    """Give `file` this name too. A run goes on where the file system has no hard links."""
    with suppress(OSError):
        try:
            os.link(file, name)
        except FileExistsError:
            if not _is_same_file(file, name):
                draft = name.with_name(f"link.tmp.{os.urandom(8).hex()}")
                os.link(file, draft)
                draft.replace(name)


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False


def _is_held(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return True
    return False
