"""`teamflow.lock`: the commit that each shared recipe's ref is pinned to."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.recipe.problems import Problem, RecipeError
from teamflow.recipe.yaml.documents import Document
from teamflow.sharing.address import RemoteRef, is_commit
from teamflow.sharing.copies import copies_folder
from teamflow.store.files import make_folder, write_atomically

NAME = "teamflow.lock"
_FORMAT = 1
_HEADING = "# The commits of shared recipes. Commit this file. `teamflow update` moves them."
_SCHEMA = {
    "type": "object",
    "properties": {
        "version": {"enum": [_FORMAT]},
        "pins": {"type": ["object", "null"], "additionalProperties": {"type": "string"}},
    },
    "required": ["version", "pins"],
    "additionalProperties": False,
}
_IF_DAMAGED = f"Restore {NAME} with git, or delete it to pin every ref again."
_IF_WRONG = "Restore the line with git, or pin the ref again with `teamflow update`."


@dataclass(frozen=True)
class Lock:
    """A lock file, which needn't exist yet."""

    path: Path

    @classmethod
    def for_folder(cls, folder: Path) -> Lock:
        """The nearest in the folder's repository, or else a new one at its root.

        Outside a repository, it is in the folder itself.
        """
        folder = folder.resolve()
        nearest = None
        for parent in (folder, *folder.parents):
            if nearest is None and (parent / NAME).exists():
                nearest = parent / NAME
            if (parent / ".git").exists():
                return cls(nearest or parent / NAME)
        return cls(folder / NAME)

    def pins(self) -> dict[RemoteRef, str]:
        """Each ref with what is written after it, which a hand may have spoilt."""
        if not self.path.exists():
            return {}
        try:
            return _pins_in(Document.read(self.path))
        except RecipeError as error:
            first = error.problems[0]
            if first.message.endswith("upgrade teamflow."):
                raise
            message = f"{first.message} {_IF_DAMAGED}"
            raise RecipeError([Problem(self.path, first.line, first.column, message)]) from None

    def commit_of(self, source: RemoteRef) -> str | None:
        commit = self.pins().get(source)
        if commit is not None and not is_commit(commit):
            raise self.wrong_pin(source, f"The pin of {source} is not a commit's whole id.")
        return commit

    def wrong_pin(self, source: RemoteRef, message: str) -> RecipeError:
        problem = Document.read(self.path).problem_at(
            ("pins", str(source)), f"{message} {_IF_WRONG}"
        )
        return RecipeError([problem])

    def record(self, pins: Mapping[RemoteRef, str]) -> None:
        """Add or move these pins, and keep any that another process has added meanwhile."""
        import filelock

        make_folder(copies_folder())
        with filelock.FileLock(copies_folder() / f".{digest(str(self.path))}.lock"):
            both = {str(source): commit for source, commit in {**self.pins(), **pins}.items()}
            lines = [_HEADING, f"version: {_FORMAT}", "pins:"]
            lines += [f"  {_quoted(source)}: {_quoted(both[source])}" for source in sorted(both)]
            write_atomically(self.path.resolve(), "\n".join([*lines, ""]).encode(), spare=False)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _pins_in(document: Document) -> dict[RemoteRef, str]:
    version = document.data(("version",))
    if isinstance(version, int) and version > _FORMAT:
        message = f"It is in format {version}, and this teamflow reads format {_FORMAT}:"
        raise RecipeError([document.problem_at(("version",), f"{message} upgrade teamflow.")])
    data = document.validate((), _SCHEMA)
    document.raise_problems()
    pins = {}
    for text, commit in (data["pins"] or {}).items():
        try:
            pins[RemoteRef.parse(text)] = commit
        except TeamflowError:
            document.report_key(("pins", text), "This is not git+URL@REF.")
    document.raise_problems()
    return pins
