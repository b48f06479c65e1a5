"""Turns the addresses in one recipe into files, with each ref at its pinned commit."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path

from teamflow.errors import TeamflowError, suggest
from teamflow.recipe.read.files import SharedFile
from teamflow.sharing.address import RemoteRef, is_commit, parse_address
from teamflow.sharing.copies import copy_of, copy_path
from teamflow.sharing.lock import Lock
from teamflow.store.files import StoreError
from teamflow.text import printable


class Pins:
    """The commit of each ref that a recipe uses."""

    def __init__(self, lock: Lock, kept: Mapping[str, str], *, latest: bool = False):
        """`kept` are a resumed run's, and outrank the lock. `latest` ignores the lock."""
        self.lock = lock
        self._kept = kept
        self._latest = latest
        self.used: dict[RemoteRef, str] = {}
        self._new: set[RemoteRef] = set()  # those that the repository was asked about
        self._failures: dict[RemoteRef, TeamflowError] = {}  # A dead host is waited for once.

    def file_at(self, address: str) -> SharedFile:
        source, name = parse_address(address)
        if source in self._failures:
            raise self._failures[source]
        if source not in self.used:
            try:
                self.used[source] = self._settle(source)
            except TeamflowError as error:
                self._failures[source] = error
                raise
        root = copy_path(source, self.used[source])
        path = root / name
        if not path.is_file() and not path.is_symlink():
            raise TeamflowError(self._explain_missing(source, root, name))
        return SharedFile(path, root, is_remote=not source.url.startswith("file:"))

    def save(self) -> None:
        """Pin the refs that were used for the first time. Call it once the recipe is sound."""
        if not self._new:
            return
        try:
            self.lock.record({source: self.used[source] for source in self._new})
        except StoreError as error:
            _tell(f"{error} So nothing is pinned, and the next run may get another commit.")
            return
        _tell(f"Pinned in {self.lock.path}. Commit that file; `teamflow update` moves the pin.")

    def _settle(self, source: RemoteRef) -> str:
        """Choose the ref's commit, and see that this machine has a copy of it."""
        locked = None
        commit = source.ref if is_commit(source.ref) else self._kept.get(str(source))
        if commit is None and not self._latest:
            commit = locked = self.lock.commit_of(source)
        if commit and copy_path(source, commit).is_dir():
            return commit
        from teamflow.sharing import remote  # What is pinned and fetched needs no git.

        if commit is None:
            commit = remote.commit_of(source, remote.list_refs(source))
            self._new.add(source)
        try:
            copy_of(source, commit)
        except remote.NoSuchCommit as error:
            if locked:
                raise self.lock.wrong_pin(source, str(error)) from None
            raise
        if not self._latest:  # `update` says more than this.
            _tell(
                f"Using {source}, at commit {commit[:12]}. Its recipes run commands with your "
                f"rights. Its files are in {copy_path(source, commit)}"
            )
        return commit

    def _explain_missing(self, source: RemoteRef, root: Path, name: str) -> str:
        recipes = [str(path.relative_to(root)) for path in root.rglob("*.y*ml")]
        message = f"{source} has no file '{name}' at commit {self.used[source][:12]}."
        message += f" {suggest(name, recipes)}"
        if source not in self._new and not is_commit(source.ref):
            message += " If it was added since, run `teamflow update`."
        return message


def _tell(text: str) -> None:
    """Whatever has loaded the recipe, a command or a program, its user must hear this."""
    if sys.stderr:
        print(printable(text), file=sys.stderr, flush=True)
