"""The files that one loading of a recipe reads: where a name leads, and what is there."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from teamflow import shipped
from teamflow.errors import TeamflowError, suggest
from teamflow.paths import expand_home, is_address, without_credentials
from teamflow.recipe.templates.template import is_template
from teamflow.recipe.yaml.documents import read_bytes
from teamflow.recipe.yaml.parser import YamlFile


class SharedFile(NamedTuple):
    """The file that an address names, in this machine's copy of its repository."""

    path: Path
    root: Path  # of the copy, with no link on the way to it
    is_remote: bool  # its repository is on another machine


class RecipeFiles:
    """Finds and reads files, and keeps a shared recipe to those of its own repository."""

    def __init__(
        self,
        fetch: Callable[[str], SharedFile] | None = None,
        stored: Mapping[Path, bytes] = MappingProxyType({}),
    ):
        """`stored` holds the `texts` of an earlier loading, to be read in place of the disk."""
        self._fetch = fetch
        self._stored = stored
        self._shared: list[SharedFile] = []
        self.texts: dict[Path, bytes] = {}  # each file that was read and isn't a shared one

    def shared_recipe(self, address: str) -> Path:
        if self._fetch is None:
            raise TeamflowError("A shared recipe can't be used here.")
        shared = self._fetch(address)
        self._shared.append(shared)
        _require_inside(shared.root, shared.path)
        return shared.path

    def recipe_named(self, name: str, by: YamlFile) -> Path:
        """The recipe that the file `by` names with a path or an address."""
        if not is_address(name):
            return self.beside(name, by)
        owner = self._repository_of(by.path)
        if owner and owner.is_remote and name.lower().startswith("git+file:"):
            raise TeamflowError("A shared recipe can't name a repository on your machine.")
        return self.shared_recipe(name)

    def base_named(self, name: str, by: YamlFile) -> Path:
        """The recipe that `extends` names, which may also be a shipped one."""
        if any(character in name for character in "./:"):
            return self.recipe_named(name, by)
        recipes = shipped.recipes()
        if name not in recipes:
            raise TeamflowError(
                f"No recipe named '{name}' is shipped. {suggest(name, recipes)} "
                f"A path has an ending or a slash, as in {name}.yaml."
            )
        return recipes[name]

    def beside(self, name: str, by: YamlFile) -> Path:
        """The file or folder that the file `by` names with a path."""
        path = by.folder / expand_home(name)
        if owner := self._repository_of(by.path):
            _require_inside(owner.root, path)
        return path

    def read(self, path: Path) -> bytes:
        key = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
        content = self._stored[key] if key in self._stored else read_bytes(path)
        if not self._repository_of(path):
            self.texts[key] = os.fsencode(without_credentials(os.fsdecode(content)))
        return content

    def read_named(self, path: Path) -> bytes:
        """Read a file that a recipe names."""
        try:
            # Opening a pipe or a terminal would wait for ever.
            if os.path.exists(path) and not path.is_file():  # noqa: PTH110 (it never raises)
                raise TeamflowError(f"{path} is not a file.")
            return self.read(path)
        except TeamflowError as error:
            if is_template(str(path)):
                raise TeamflowError(f"{error} The path takes no template.") from None
            raise TeamflowError(f"{error} The path is relative to the recipe.") from None

    def read_prompt(self, path: Path) -> str:
        content = io.BytesIO(self.read_named(path))
        try:
            text = io.TextIOWrapper(content, encoding="utf-8-sig").read()  # Any line end gives \n.
        except UnicodeDecodeError:
            raise TeamflowError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        if not text.strip():
            raise TeamflowError(f"{path} is empty.")
        return text

    def _repository_of(self, path: Path) -> SharedFile | None:
        for shared in self._shared:
            if _real_path(path).is_relative_to(shared.root):
                return shared
        return None


def _require_inside(root: Path, path: Path) -> None:
    """Refuse a path that leads out of `root`, or a folder that holds a link that does."""
    _refuse_if_outside(root, path)
    if os.path.isdir(path):  # noqa: PTH112 (it never raises)
        for inner in path.rglob("*"):
            _refuse_if_outside(root, inner)


def _refuse_if_outside(root: Path, path: Path) -> None:
    if not _real_path(path).is_relative_to(root):
        shown = path.relative_to(root) if path.is_relative_to(root) else path
        raise TeamflowError(
            f"{shown} leads out of the repository. A shared recipe can name only its own files."
        )


def _real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this raises neither for a circle of links nor for a NUL."""
    return Path(os.path.realpath(str(path).replace("\0", "")))
