"""Telling recipes and their tests from a project's other YAML files."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from teamflow import shipped
from teamflow.errors import TeamflowError, nearest
from teamflow.recipe.yaml.documents import Document, read_bytes

_YAML_SUFFIXES = (".yaml", ".yml")
_TEST_SUFFIXES = (".test.yaml", ".test.yml")
_SKIPPED_FOLDERS = (".git", ".teamflow", "node_modules")
_KIND_KEYS = ("prompt", "run", "uses", "ask", "recipe", "tasks")
_MAY_BE_A_TEST = re.compile(rb"^(\xef\xbb\xbf)?(recipe|expect|mock):", re.MULTILINE)
_MAY_BE_A_RECIPE = re.compile(rb"(ta[sk]{1,3}|teammates|extends)['\"]?\s*:")


def yaml_files_in(folder: Path) -> list[Path]:
    """Those under `folder`, but for the files of installed packages."""
    return sorted(_walk(folder))


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        if "pyvenv.cfg" in files:
            folders.clear()  # It holds the recipes that ship with teamflow.
        folders[:] = [name for name in folders if name not in _SKIPPED_FOLDERS]
        for name in files:
            if name.endswith(_YAML_SUFFIXES):
                yield Path(parent, name)


def is_test(path: Path) -> bool:
    return path.name.endswith(_TEST_SUFFIXES)


def looks_like_a_test(path: Path) -> bool:
    """Other tools name files `*.test.yaml` too, such as `compose.test.yaml`."""
    if not is_test(path):
        return False
    try:
        return bool(_MAY_BE_A_TEST.search(read_bytes(path)))
    except TeamflowError:
        return False


def recipes_in(folder: Path) -> list[Path]:
    """The files under `folder` that are meant as recipes, valid or not."""
    files = (path for path in yaml_files_in(folder) if path.is_file() and not is_test(path))
    return list(filter(looks_like_a_recipe, files))


def looks_like_a_recipe(path: Path) -> bool:
    """Whether it is meant as one. It may have mistakes, even in the keys that show what it is."""
    try:
        source = read_bytes(path)
    except TeamflowError:
        return False
    if not _MAY_BE_A_RECIPE.search(source):  # This spares parsing most of a big repository.
        return False
    try:
        document = Document(path, source)
    except TeamflowError:
        return bool(re.search(rb"^(tasks|teammates):", source, re.MULTILINE))
    return _has_keys_of_a_recipe(document)


def is_another_tools(path: Path) -> bool:
    """Whether it is surely no recipe. An empty or broken file may be a recipe that was damaged."""
    if path.suffix not in _YAML_SUFFIXES or looks_like_a_test(path) or looks_like_a_recipe(path):
        return False
    try:
        document = Document(path, read_bytes(path))
    except TeamflowError:
        return False
    if isinstance(document.root.value, list):
        return True
    if any("cmds" in document.keys(("tasks", name)) for name in document.keys(("tasks",))):
        return True  # a Taskfile
    return _has_a_foreign_key(document)


def _has_a_foreign_key(document: Document) -> bool:
    recipe_keys = shipped.schema("recipe")["properties"]
    return any(key not in recipe_keys and not key.startswith("x-") for key in document.keys(()))


def _has_keys_of_a_recipe(document: Document) -> bool:
    keys = document.keys(())
    if "teammates" in keys or _extends_a_recipe(document):
        return True
    # Other tools have `tasks` too, so it is what is in them that tells.
    for key in keys:
        if nearest(key, ["tasks"]):
            tasks = (document.keys((key, name)) for name in document.keys((key,)))
            if any("cmds" not in task and _has_one_like(task, _KIND_KEYS) for task in tasks):
                return True
    return False


def _extends_a_recipe(document: Document) -> bool:
    """Linters' settings have `extends` too, but none of them goes on with a recipe's keys alone."""
    base = document.data(("extends",))
    if not isinstance(base, str):
        return False
    others = [key for key in document.keys(()) if key != "extends" and not key.startswith("x-")]
    if not others:
        return not document.path.name.startswith(".")
    return not _has_a_foreign_key(document)


def _has_one_like(keys: Iterable[str], wanted: Iterable[str]) -> bool:
    return any(nearest(key, wanted) for key in keys)
