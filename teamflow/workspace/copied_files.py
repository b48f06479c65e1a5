"""The user's files that git doesn't carry, such as `.env`, and that a worktree gets a copy of."""

import glob
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import trio

from teamflow.errors import TeamflowError, describe_error
from teamflow.workspace import hide_uncommitted, removal
from teamflow.workspace.git import Repository, records, within
from teamflow.workspace.git_settings import write_config

_FILTER = "teamflow-copied"
_REFUSAL = "echo %f is copied in by workspace.copy, and must stay out of commits. >&2; false"


async def find(checkout: Repository, folder: Path, patterns: Sequence[str]) -> list[str]:
    """The untracked files and folders that globs match from `folder`, named from the root."""
    matches = sorted({name for each in patterns for name in _matches(checkout.root, folder, each)})
    is_matched = within(matches)
    outermost = [name for name in matches if not is_matched(str(Path(name).parent))]
    tracked = await _tracked_among(checkout, outermost)
    return list(_untracked(checkout.root, outermost, tracked))


def unmatched(root: Path, folder: Path, patterns: Sequence[str]) -> list[str]:
    return [pattern for pattern in patterns if not any(_matches(root, folder, pattern))]


async def copy_into(worktree: Repository, checkout: Repository, names: Sequence[str]) -> list[str]:
    """Copy those of these paths that the worktree doesn't track, and return them."""
    tracked = await _tracked_among(worktree, names)
    copied = list(_untracked(checkout.root, names, tracked))
    for name in copied:
        await trio.to_thread.run_sync(_copy, checkout.root / name, worktree.root / name)
    _refuse_to_add(worktree, copied)
    return copied


def _matches(root: Path, folder: Path, pattern: str) -> Iterator[str]:
    """A pattern that starts with a slash is from the root, as in .gitignore."""
    start = root if pattern.startswith("/") else folder
    relative = os.path.relpath(start / pattern.lstrip("/"), root)
    if pattern.startswith("~") or relative == "." or relative.split("/")[0] == "..":
        raise TeamflowError(f"`workspace.copy` takes paths inside the repository, not '{pattern}'.")
    found = glob.glob(pattern.strip("/"), root_dir=start, recursive=True, include_hidden=True)  # noqa: PTH207
    for path in [root / relative, *(start / name for name in found)]:  # It may spell `[id].env`.
        name = os.path.relpath(path, root)
        if os.path.exists(path) and ".git" not in name.split("/"):  # noqa: PTH110 (it never raises)
            yield name


async def _tracked_among(repository: Repository, names: Sequence[str]) -> set[str]:
    """The tracked files at or under these paths, and the folders that hold them."""
    if not names:
        return set()
    files = records(await repository.git("--literal-pathspecs", "ls-files", "-z", "--", *names))
    return {str(path) for name in files for path in (Path(name), *Path(name).parents)}


def _untracked(root: Path, names: Iterable[str], tracked: set[str]) -> Iterator[str]:
    for name in names:
        path = root / name
        if name not in tracked:
            yield name
        elif path.is_dir() and not path.is_symlink():
            inner = [f"{name}/{child.name}" for child in path.iterdir() if child.name != ".git"]
            yield from _untracked(root, sorted(inner), tracked)


def _copy(source: Path, target: Path) -> None:
    """A link is copied as what it leads to, so that no task can change the user's file by it."""
    if target.is_symlink():
        target.unlink()
    removal.delete(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target)
    except OSError as error:
        raise TeamflowError(f"`workspace.copy` failed: {describe_error(error)}") from None


def _refuse_to_add(worktree: Repository, names: Sequence[str]) -> None:
    """Have the task's git ignore these paths, and fail if it is made to add one all the same."""
    if not names:
        return
    hide_uncommitted.exclude(worktree, names)
    settings = {f"filter.{_FILTER}.clean": _REFUSAL, f"filter.{_FILTER}.required": "true"}
    write_config(worktree.git_dir / "config", settings.items(), append=True)
    with (worktree.git_dir / "info" / "attributes").open("ab") as attributes:
        for name in names:
            inside = "/**" if (worktree.root / name).is_dir() else ""
            pattern = hide_uncommitted.attribute_pattern(name, inside)
            attributes.write(b"\n%s filter=%s\n" % (pattern, _FILTER.encode()))
