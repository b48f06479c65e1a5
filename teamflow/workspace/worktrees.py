"""A checkout of its own for a task that writes."""

from __future__ import annotations

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import trio

from teamflow.errors import TeamflowError
from teamflow.workspace.git import NotARepositoryError, Repository
from teamflow.workspace.patches import make_patch, patched_tree
from teamflow.workspace.snapshots import snapshot, write_tree


@dataclass(frozen=True)
class Worktree:
    base: str
    path: Path
    directory: Path  # the same subdirectory as the source's
    _repository: Repository

    @classmethod
    async def create(
        cls, source: Path, path: Path, base: str | None = None, patch: str = ""
    ) -> Worktree:
        """Check out `base`, else a new snapshot of `source`, at `path`, and apply `patch`."""
        origin = await Repository.find(source)
        path = path.resolve()
        _refuse_if_inside(origin, path)
        base = (base and await origin.resolve(base)) or await snapshot(source)
        tree = await patched_tree(origin, base, patch)
        await _remove(origin.common_dir, path)
        async with _locked(origin.common_dir):
            await origin.git("worktree", "add", "--detach", "--no-checkout", str(path), base)
        directory = path / _subdirectory(origin.root, source.resolve())
        worktree = cls(base, path, directory, await Repository.find(path))
        await worktree._check_out(tree)
        return worktree

    async def patch(self) -> str:
        """Every change since `base`, committed or not."""
        tree = await write_tree(self._repository, nested=True)
        return await make_patch(self._repository, self.base, tree)

    async def based_on(self, base: str | None) -> Worktree:
        """This worktree, for `reset` to take to another base, if git still has that."""
        if base and base != self.base and await self._repository.resolve(base):
            return replace(self, base=base)
        return self

    async def reset(self, patch: str = "") -> None:
        """Go back to `base` with `patch` applied. Ignored files, such as a build's, stay."""
        tree = await patched_tree(self._repository, self.base, patch)
        # An agent that was killed in the middle of a git command leaves this behind.
        (self._repository.git_dir / "index.lock").unlink(missing_ok=True)
        # Not `git reset --hard`, which would move a branch that an agent has checked out.
        await self._repository.git("update-ref", "--no-deref", "HEAD", self.base)
        await self._check_out(tree)

    async def remove(self) -> None:
        await _remove(self._repository.common_dir, self.path)

    async def _check_out(self, tree: str) -> None:
        await self._repository.git("read-tree", "--reset", "-u", tree)
        await self._repository.git("clean", "-ffdq")
        # Leaves the patch where an agent expects to see it, in `git diff`.
        await self._repository.git("reset", "--quiet", "--mixed", "--intent-to-add")
        self.directory.mkdir(parents=True, exist_ok=True)


async def remove_worktrees(source: Path, under: Path) -> None:
    """Delete the folder `under`, and have git forget the worktrees that were in it."""
    under = under.resolve()
    try:
        origin = await Repository.find(source)
    except NotARepositoryError:
        await trio.to_thread.run_sync(_delete, under)
    else:
        _refuse_if_inside(origin, under)
        await _remove(origin.common_dir, under)


def _subdirectory(root: Path, directory: Path) -> Path:
    # By identity, since a file system that ignores case may spell the root another way.
    top = next(each for each in (directory, *directory.parents) if each.samefile(root))
    return directory.relative_to(top)


def _refuse_if_inside(origin: Repository, path: Path) -> None:
    if origin.root.is_relative_to(path) or origin.common_dir.is_relative_to(path):
        raise TeamflowError(f"{path} holds the repository itself, so worktrees can't go there.")


async def _remove(common_dir: Path, under: Path) -> None:
    """The folder goes last: after a kill, it is the sign that there is tidying to finish."""
    trash = common_dir / "teamflow-trash"
    # Not `git worktree prune`, which would also forget a user's worktree on an unplugged disk.
    if trash.exists() or _registered(common_dir, under):
        async with _locked(common_dir):
            _delete(trash)
            for entry in _registered(common_dir, under):
                # Moved first: half of it, left by a kill, could never be told for ours again.
                _delete(entry.rename(trash))
    await trio.to_thread.run_sync(_delete, under)


def _registered(common_dir: Path, under: Path) -> list[Path]:
    entries = []
    for link in common_dir.glob("worktrees/*/gitdir"):
        with suppress(FileNotFoundError):
            target = link.parent / os.fsdecode(link.read_bytes()).removesuffix("\n")
            if target.resolve().is_relative_to(under):
                entries.append(link.parent)
    return entries


def _delete(path: Path) -> None:
    try:
        if not path.is_dir():
            path.unlink(missing_ok=True)
            return
        shutil.rmtree(path, ignore_errors=True)
        if path.exists():  # some tools, such as Go's, make their directories read-only
            _make_writable(path)
            shutil.rmtree(path)
    except OSError as error:
        raise TeamflowError(f"Can't remove the worktree {path}: {error}") from None


def _make_writable(directory: Path) -> None:
    directory.chmod(0o700)
    for child in directory.iterdir():
        if child.is_dir() and not child.is_symlink():
            _make_writable(child)


@asynccontextmanager
async def _locked(common_dir: Path) -> AsyncIterator[None]:
    """git's list of worktrees can't take two writers at once, from this run or from any other."""
    from filelock import FileLock, Timeout

    lock = FileLock(common_dir / "teamflow-worktrees.lock")
    while True:
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
        await trio.sleep(0.01)
    try:
        yield
    finally:
        lock.release()
