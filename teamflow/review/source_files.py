"""The files that findings may be about, and their text."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.gc_pause import collector_paused
from teamflow.review.diff.binaries import decode
from teamflow.review.diff.changes import read_blobs, with_control_pictures
from teamflow.review.diff.hunks import Hunks, patches_by_path
from teamflow.review.diff.omissions import Omission
from teamflow.review.findings import Excerpt
from teamflow.review.path_resolver import PathResolver, tidy_path
from teamflow.review.quotes import QuoteFinder
from teamflow.workspace import Repository, files_digest
from teamflow.workspace.git import GitError, NotARepositoryError, records
from teamflow.workspace.secret_files import looks_secret
from teamflow.workspace.snapshots import snapshot_of

_BLOB_RECORD = re.compile(r"(?<![^\0])\d+ blob (\w+)\t([^\0]+)")  # in `git ls-tree -z`
_LARGEST_FILE = 20_000_000
_NEVER_READ = (Omission.BINARY, Omission.UNREADABLE, Omission.SECRET)
_CONTEXT_LINES = 2
_MOST_EXCERPT_LINES = 12
_WIDEST_EXCERPT = 200


class SourceFile:
    """One file's lines, with the places where the change touches it."""

    def __init__(self, content: bytes, hunks: Hunks) -> None:
        text = decode(content).replace("\r\n", "\n")
        self.lines = text.split("\n")
        if not self.lines[-1]:  # What follows the last line break is no line.
            self.lines.pop()
        self.hunks = hunks
        self.quotes = QuoteFinder(self.lines, hunks)

    def excerpt(self, first: int, last: int) -> Excerpt:
        start = max(first - _CONTEXT_LINES, 1)
        end = min(last + _CONTEXT_LINES, start + _MOST_EXCERPT_LINES - 1)
        text = "\n".join(map(_narrowed, self.lines[start - 1 : end]))
        return Excerpt(start, with_control_pictures(text))

    def identify(self, first: int, last: int) -> str:
        """A name for these lines that holds when others are added above, or indents change.

        It is their first code, and the number of lines just like it that come before.
        """
        squashed = self.quotes.squashed_lines
        with_code = (line for line in range(first, last + 1) if squashed[line - 1])
        line = next(with_code, first)
        return f"{squashed[line - 1]}\0{self.quotes.copies_before(line)}"


class SourceFiles:
    """The files of a change's head, or those of the work tree if there is no change.

    Excerpts get published, so a path from a model never reaches an ignored, secret or outside file.
    """

    def __init__(
        self,
        cwd: Path,
        repository: Repository | None,
        diff: Mapping[str, Any] | None,
        blobs: Mapping[str, str],
        readable: set[str],
    ) -> None:
        self._root = repository.root if repository else cwd.resolve()
        self._repository = repository
        self._blobs = blobs
        self._readable = readable
        self._opened: dict[str, SourceFile] = {}

        self.changed: dict[str, str | None] = {}  # Each changed file, with why it was omitted.
        self._patches: dict[str, str] = {}
        renamed = {}
        if diff:
            self._patches = patches_by_path(diff["patch"])
            for entry in diff["files"]:
                self.changed[entry["path"]] = entry.get("omitted")
                if entry.get("old_path"):
                    renamed[entry["old_path"]] = entry["path"]
        self.reviewed = {path for path, omitted in self.changed.items() if omitted is None}

        known = [*(readable - renamed.keys()), *self.changed]
        self._all_paths = PathResolver(known, renamed, os.path.relpath(cwd, self._root))
        self._changed_paths = PathResolver(self.changed, {}, ".")

    @classmethod
    async def open(
        cls, cwd: Path, given_paths: Collection[str], diff: Mapping[str, Any] | None
    ) -> SourceFiles:
        """List the files. Outside git, only those among `given_paths` are known."""
        repository = await _find_repository(cwd)
        blobs = {}
        if repository and diff:
            blobs = await _blobs_by_path(repository, diff["head"])
        if blobs:
            readable = set(blobs)
        elif repository:
            readable = await _work_tree_files(repository)
        else:
            readable = _existing_inside(cwd.resolve(), given_paths)
        return cls(cwd, repository, diff, blobs, readable)

    def resolve(self, given: str) -> str | None:
        """The file that a path means, going by the path alone."""
        if found := self._all_paths.find(given):
            return found
        if self.is_on_disk(given):  # It is an ignored or outside file, and no misspelling.
            return None
        return self._changed_paths.resembling(given) or self._all_paths.resembling(given)

    def is_on_disk(self, given: str) -> bool:
        path = self._root / tidy_path(given)
        return os.path.isfile(path)  # noqa: PTH113 (Path.is_file may raise)

    def namesakes(self, given: str) -> list[str]:
        """The files of that name in any folder, with those in the change first."""
        return sorted(self._all_paths.namesakes(given), key=lambda path: path not in self.changed)

    async def read(self, paths: Iterable[str]) -> dict[str, SourceFile]:
        """The text of each. That of a file which can't or mustn't be read is empty."""
        wanted = set(paths)
        unopened = wanted - self._opened.keys()
        allowed = {path for path in unopened if self.changed.get(path) not in _NEVER_READ}
        contents = await self._contents(allowed)
        with collector_paused():
            for path in unopened:
                hunks = Hunks(self._patches.get(path, ""))
                self._opened[path] = SourceFile(contents.get(path, b""), hunks)
        return {path: self._opened[path] for path in wanted}

    def version_of(self, paths: Iterable[str]) -> Hashable | None:
        """A key for these files' text. None if they are on the disk, where they may change."""
        if not self._blobs:
            return None
        return frozenset((path, self._blobs.get(path)) for path in paths)

    async def _contents(self, paths: set[str]) -> dict[str, bytes]:
        if not self._repository or not self._blobs:
            return self._contents_on_disk(paths)
        blobs = {path: self._blobs[path].encode() for path in paths if path in self._blobs}
        contents = await read_blobs(self._repository, set(blobs.values()))
        return {path: contents[blob] for path, blob in blobs.items() if blob in contents}

    def _contents_on_disk(self, paths: set[str]) -> dict[str, bytes]:
        contents = {}
        for path in paths:
            real = Path(os.path.realpath(self._root / path))
            if os.path.relpath(real, self._root) not in self._readable:
                continue  # A link leads to a file that mustn't be shown.
            with suppress(OSError):
                if real.is_file() and real.stat().st_size <= _LARGEST_FILE:
                    contents[path] = real.read_bytes()
        return contents


async def code_under_review(
    cwd: Path, diff: Mapping[str, Any] | None, own_files: Iterable[Path]
) -> str:
    """A hash of the content of all the files. Committing them doesn't change it."""
    repository = await _find_repository(cwd)
    if diff:
        head: str = diff["head"]
        if repository is None:
            return head
        return await repository.resolve(head, "tree") or head
    if repository is None:
        return await files_digest(cwd, None)

    own_names = set()
    for path in map(Path.resolve, own_files):
        if path.is_relative_to(repository.root):
            own_names.add(path.relative_to(repository.root).as_posix())
    with repository.for_now() as scratch:
        snapshot = await snapshot_of(scratch, leave_out=own_names)
        return await scratch.line("rev-parse", f"{snapshot}^{{tree}}")


def check_diff(diff: Any) -> None:
    """Refuse a value that a recipe passes as `diff`, unless it is a `diff` task's output."""
    fits = (
        isinstance(diff, Mapping)
        and isinstance(diff.get("head"), str)
        and isinstance(diff.get("patch"), str)
        and isinstance(diff.get("files"), list)
        and all(isinstance(entry, Mapping) and "path" in entry for entry in diff["files"])
    )
    if not fits:
        raise TeamflowError("`diff` must be the whole output of a `diff` task.")


def _narrowed(line: str) -> str:
    if len(line) > _WIDEST_EXCERPT:
        return f"{line[:_WIDEST_EXCERPT]}…"
    return line


async def _find_repository(cwd: Path) -> Repository | None:
    try:
        return await Repository.find(cwd)
    except NotARepositoryError:
        return None


async def _blobs_by_path(repository: Repository, commit: str) -> dict[str, str]:
    """The id of each file in a commit. It is empty if the diff was taken in another repository."""
    try:
        listing = await repository.git("ls-tree", "-rz", "--end-of-options", commit)
    except GitError:
        return {}
    return {path: blob for blob, path in _BLOB_RECORD.findall(listing.decode(errors="replace"))}


async def _work_tree_files(repository: Repository) -> set[str]:
    """The tracked files, and the untracked ones that are neither ignored nor secret."""
    tracked = records(await repository.git("ls-files", "-z"))
    untracked = records(await repository.git("ls-files", "-zo", "--exclude-standard"))
    harmless = [name for name in untracked if not looks_secret(repository.root, name)]
    return {*tracked, *harmless}


def _existing_inside(root: Path, given_paths: Iterable[str]) -> set[str]:
    existing = set()
    for given in given_paths:
        if "\0" in given:
            continue
        path = os.path.relpath(root / tidy_path(given), root)
        if not path.startswith("../") and os.path.lexists(root / path):
            existing.add(path)
    return existing
