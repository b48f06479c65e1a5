"""The files that findings may be about, and their text."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.workspace import Repository
from teamflow.workspace.git import GitError, NotARepositoryError, records

_LINE_SUFFIX = re.compile(r"(:\d+([:-]\d+)?|#L\d+(-L?\d+)?)$")
_BLOB = re.compile(r"(?<![^\0])\d+ blob (\w+)\t([^\0]+)")
_LARGEST_FILE = 20_000_000


class Names:
    """Tells which known file a model means by a path."""

    def __init__(self, paths: Iterable[str], renamed: Mapping[str, str], subdirectory: str):
        self._known = {**renamed, **{path: path for path in paths}}
        self._subdirectory = subdirectory

    def find(self, given: str) -> str | None:
        if given in self._known:
            return self._known[given]
        path = tidy(given)
        spellings = [path, posixpath.normpath(f"{self._subdirectory}/{path}")]
        if path.startswith(("a/", "b/")):
            spellings.append(path[2:])
        if path.startswith("/"):  # in the checkout, or in a worktree or on a worker
            parts = path.split("/")
            spellings += ("/".join(parts[start:]) for start in range(1, len(parts)))
        return next((self._known[each] for each in spellings if each in self._known), None)

    def ending_with(self, given: str) -> str | None:
        """The only known file of which `given` is the last part."""
        path = tidy(given)
        namesakes = self._by_name[posixpath.basename(path)]
        matches = [each for each in namesakes if each.endswith(f"/{path}")]
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in set(self._known.values()):
            paths[posixpath.basename(path)].append(path)
        return paths


def tidy(path: str) -> str:
    path = path.strip().strip("`").removeprefix("file://").replace("\\", "/")
    return posixpath.normpath(_LINE_SUFFIX.sub("", path))


async def load(
    cwd: Path, given: Collection[str], diff: Mapping[str, Any] | None
) -> tuple[dict[str, str], dict[str, bytes]]:
    """The real path for each given one that has one, and the content of those files.

    Excerpts get published, so a path from a model never reaches an ignored or an outside file.
    """
    try:
        repository = await Repository.find(cwd)
    except NotARepositoryError:
        repository = None
    root = repository.root if repository else cwd.resolve()
    files = diff["files"] if diff else []
    renamed = {each["old_path"]: each["path"] for each in files if each.get("old_path")}
    changed = {each["path"]: each.get("omitted") for each in files}
    blobs = await _blobs(repository, diff["head"]) if repository and diff else {}
    present = set(blobs) or await _present(repository, root, given)
    names = Names([*present - renamed.keys(), *changed], renamed, os.path.relpath(cwd, root))
    among_changed = Names(changed, {}, ".")
    paths = {}
    for each in given:
        if found := names.find(each) or among_changed.ending_with(each) or names.ending_with(each):
            paths[each] = found
    wanted = set(paths.values())
    if diff:
        wanted = {path for path in wanted & changed.keys() if changed[path] != "binary"}
    if repository and blobs:
        return paths, await _from_git(repository, {p: blobs[p] for p in wanted & blobs.keys()})
    return paths, _from_disk(root, wanted, present)


async def _blobs(repository: Repository, commit: str) -> dict[str, str]:
    """The id of each file in a commit: none if the diff was taken in another repository."""
    try:
        listing = await repository.git("ls-tree", "-rz", "--end-of-options", commit)
    except GitError:
        return {}
    return {path: blob for blob, path in _BLOB.findall(listing.decode(errors="replace"))}


async def _present(repository: Repository | None, root: Path, given: Iterable[str]) -> set[str]:
    if repository:
        return set(records(await repository.git("ls-files", "-zco", "--exclude-standard")))
    paths = (os.path.relpath(root / tidy(each), root) for each in given if "\0" not in each)
    return {path for path in paths if not path.startswith("../") and os.path.lexists(root / path)}


async def _from_git(repository: Repository, blobs: Mapping[str, str]) -> dict[str, bytes]:
    query = "".join(f"{blob}\n" for blob in blobs.values()).encode()
    answer = BytesIO(await repository.git("cat-file", "--batch", "--buffer", stdin=query))
    contents = {}
    for path in blobs:
        size = answer.readline().split()[-1]
        if size.isdigit():  # else it is "missing"
            contents[path] = answer.read(int(size) + 1)[:-1]
    return contents


def _from_disk(root: Path, paths: Iterable[str], present: set[str]) -> dict[str, bytes]:
    contents = {}
    for path in paths:
        real = Path(os.path.realpath(root / path))
        with suppress(OSError):
            allowed = os.path.relpath(real, root) in present
            if allowed and real.is_file() and real.stat().st_size <= _LARGEST_FILE:
                contents[path] = real.read_bytes()
    return contents


def check_diff(diff: Any) -> None:
    fits = (
        isinstance(diff, Mapping)
        and all(isinstance(diff.get(name), str) for name in ("head", "patch"))
        and isinstance(diff.get("files"), list)
        and all(isinstance(each, Mapping) and "path" in each for each in diff["files"])
    )
    if not fits:
        raise TeamflowError("`diff` must be the whole output of a `diff` task.")
