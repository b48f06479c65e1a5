"""Where things are in a store and in a run's folder."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from teamflow.errors import TeamflowError
from teamflow.paths import expand_home
from teamflow.store import spare_links
from teamflow.store.files import StoreError, make_folder, remove, write_atomically, writing
from teamflow.store.runs.location import STORE_NAME, project_root, stores_on_the_way

FORMAT = 2  # of the runs that this release writes
_LONGEST_NAME = 200


def file_name(name: str) -> str:
    """Turn any task's id into one safe part of a path."""
    safe = quote(name, safe="[]#@~", errors="surrogatepass")
    if len(safe) <= _LONGEST_NAME and not safe.startswith("."):
        return safe
    return f"_{safe[: _LONGEST_NAME - 20]}-{_hash(safe)[:16]}"


def _caseless_name(name: str) -> str:
    """A file's name that differs from any other's by more than case."""
    safe = file_name(name)
    return f"{safe}+{_hash(safe)[:8]}"


def _hash(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()


def team_name(recipe_name: str) -> str:
    """The name that Claude Code would give this team's folders."""
    return re.sub(r"[^A-Za-z0-9_-]", "-", recipe_name)[:_LONGEST_NAME] or "team"


def scratch_folder(name: str) -> Path:
    """A private folder outside any checkout, at the same place for the same name."""
    root = Path(tempfile.gettempdir()).resolve() / f"teamflow-{os.getuid()}"
    with writing(root):
        root.mkdir(mode=0o700, exist_ok=True)
    if root.lstat().st_uid != os.getuid():
        raise StoreError(f"{root} belongs to another user. Set TMPDIR to a folder of your own.")
    return root / file_name(name)


@dataclass(frozen=True)
class RunFolder:
    """The folder of one run, and the path of each file in it."""

    path: Path

    @property
    def short_id(self) -> str:
        """The end of the run's id, after its date and time."""
        return self.path.name.rpartition("-")[2]

    @property
    def header(self) -> Path:
        return self.path / "run.json"

    @property
    def results(self) -> Path:
        return self.path / "results.jsonl"

    @property
    def events(self) -> Path:
        return self.path / "events.jsonl"

    @property
    def added(self) -> Path:
        return self.path / "added.jsonl"

    @property
    def usage(self) -> Path:
        return self.path / "usage.jsonl"

    @property
    def saved(self) -> Path:
        return self.path / "logs" / ".saved"

    @property
    def notes(self) -> Path:
        """The folder in which tasks leave notes for one another."""
        return self.path / "notes"

    @property
    def lock(self) -> Path:
        return self.path / "runner.lock"

    @property
    def large_values(self) -> Path:
        return self.path / "logs" / ".values"

    def board(self, recipe_name: str) -> Path:
        return self.path / "tasks" / team_name(recipe_name)

    def logs(self, task: str) -> Path:
        apart = self.logs_apart(task)
        if apart.exists():
            return apart
        return self.path / "logs" / file_name(task)

    def logs_apart(self, task: str) -> Path:
        """The folder of a task whose id differs from an earlier one's only in case."""
        return self.path / "logs" / _caseless_name(task)

    def turns(self, conversation: str) -> Path:
        """The file of a conversation's turns. A key with capitals gets a hash in its name."""
        folder = self.path / "logs" / ".conversations"
        plain = folder / f"{file_name(conversation)}.jsonl"
        if conversation == conversation.lower():
            return plain
        if _exists_in_this_case(plain):  # format 1 gave every conversation the plain name
            return plain
        return folder / f"{_caseless_name(conversation)}.jsonl"

    def is_live(self) -> bool:
        """Whether a runner holds the run's lock. The kernel frees it when a runner dies."""
        import filelock  # slow to import, and a run that has ended doesn't need it

        if not self.lock.exists():
            return False
        try:
            # Another reader may be holding it for an instant, to ask the same.
            with filelock.FileLock(self.lock, timeout=0.02, poll_interval=0.004):
                return False
        except filelock.Timeout:
            return True
        except OSError:  # a read-only copy
            return False

    def delete(self) -> None:
        with writing(self.path):
            shutil.rmtree(self.path)
        spare_links.forget_folder(self.path)


def _exists_in_this_case(path: Path) -> bool:
    return path.exists() and any(other.name == path.name for other in path.parent.iterdir())


def _hide_from_git(folder: Path) -> None:
    make_folder(folder)
    ignore_file = folder / ".gitignore"
    if not ignore_file.exists() or _is_empty_ignore_file(ignore_file):
        write_atomically(ignore_file, b"*\n")


def _is_empty_ignore_file(path: Path) -> bool:
    """A power cut may leave the store's own `.gitignore` empty."""
    return path.name == ".gitignore" and not path.stat().st_size


@dataclass(frozen=True)
class Store:
    """The folder that holds runs and the cache, usually `.teamflow`."""

    path: Path
    # Stores in subdirectories, whose runs are found too. No new run goes into them.
    older: tuple[Path, ...] = field(default=(), compare=False)

    @classmethod
    def locate(cls, path: str | os.PathLike[str] | None = None) -> Store:
        """The store at `path`, else where `TEAMFLOW_STORE` says, else the checkout's own."""
        if path or os.environ.get("TEAMFLOW_STORE"):
            return cls.locate_here(path)
        root = project_root(Path.cwd())
        spare_links.recover(root / STORE_NAME)
        return cls(root / STORE_NAME, stores_on_the_way(Path.cwd(), root))

    @classmethod
    def locate_here(cls, path: str | os.PathLike[str] | None = None) -> Store:
        """As `locate`, but the default is in the working directory, wherever that is."""
        chosen = path or os.environ.get("TEAMFLOW_STORE") or STORE_NAME
        located = expand_home(chosen).absolute()
        spare_links.recover(located)
        return cls(located)

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    def cache_for(self, cwd: Path) -> Path:
        """The cache of the runs that begin in `cwd`.

        A subdirectory has its own, since `pytest` in one package is not `pytest` in another.
        """
        root = self.path.parent
        if cwd == root or self.path != project_root(cwd) / STORE_NAME:
            return self.cache
        older = cwd / STORE_NAME / "cache"
        if older.is_dir():
            return older
        return self.cache / "folders" / file_name(str(cwd.relative_to(root)))

    def prepare(self) -> None:
        """Create the store, hidden from git."""
        for older in self.older:
            if (older / "cache").is_dir():  # A CI job may have restored it with no `.gitignore`.
                _hide_from_git(older / "cache")
        names = {entry.name for entry in self.path.glob("*") if not _is_empty_ignore_file(entry)}
        if names <= {"cache", "runs"}:
            _hide_from_git(self.path)
            return
        # The folder has other uses, so only what teamflow adds to it may be hidden.
        _hide_from_git(self.path / "runs")
        _hide_from_git(self.cache)

    def name_run(self) -> RunFolder:
        """Choose a new run's id, without creating its folder yet."""
        now = datetime.now(UTC)
        fraction = now.microsecond // 3907  # 256ths of a second keep ids in the order of their runs
        name = f"{now:%Y%m%d-%H%M%S}-{fraction:02x}{os.urandom(2).hex()}"
        return RunFolder(self.path / "runs" / name)

    def new_run(self, folder: RunFolder | None = None) -> RunFolder:
        """Create a run's folder, and the store if there is none."""
        folder = folder or self.name_run()
        with writing(self.path):
            self.prepare()
        make_folder(folder.path)
        return folder

    def empty_cache(self) -> None:
        for store in (self.path, *self.older):
            cache = store / "cache"
            with writing(cache):
                for entry in (*cache.glob("*.json*"), *cache.glob("folders/*/*.json*")):
                    remove(entry)

    def runs(self) -> list[RunFolder]:
        """The store's runs, newest first."""
        stores = (self.path, *self.older)
        folders = [header.parent for store in stores for header in store.glob("runs/*/run.json")]
        folders.sort(key=lambda folder: folder.name, reverse=True)
        return list(map(RunFolder, folders))

    def find(self, run: str | None = None) -> RunFolder:
        """The run with this id, short id, start of an id or folder. Without `run`, the latest."""
        if not run:
            return self._latest()
        if RunFolder(Path(run)).header.is_file():
            return RunFolder(Path(run).absolute())
        runs = self.runs()
        found = [folder for folder in runs if folder.short_id == run]
        found = found or [folder for folder in runs if folder.path.name.startswith(run)]
        if not found:
            raise TeamflowError(f"No run '{run}' in {self.path}. `teamflow runs` lists them.")
        if len(found) > 1:
            names = ", ".join(folder.path.name for folder in found[:5])
            raise TeamflowError(
                f"'{run}' matches {len(found)} runs, such as {names}. Give more of the id."
            )
        return found[0]

    def _latest(self) -> RunFolder:
        runs = self.runs()
        if not runs:
            raise TeamflowError(f"No runs in {self.path}. Start one with `teamflow run RECIPE`.")
        return runs[0]
