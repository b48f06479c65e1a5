"""The copy of its recipe that a run keeps, so that it can go on after the recipe has gone."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.loading import load_recipe
from teamflow.recipe.model import Recipe
from teamflow.runner.resume_secrets import stored_settings, variables_of_recipe
from teamflow.store.masking import Masker
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.saved_values import SavedValues
from teamflow.store.runs.shared_texts import SharedTexts

_NAME = "recipe"


def keep(recipe: Recipe, names: Mapping[str, Any], folder: RunFolder) -> None:
    """Store the recipe's files, by their paths from its folder, which may yet be moved."""
    masker = Masker(os.environ)
    masker.learn(names["inputs"])
    for variables in variables_of_recipe(recipe, names):  # A secret may be typed in the recipe.
        masker.learn(variables)
    texts = {}
    for path, content in recipe.texts.items():
        texts[os.path.relpath(path, recipe.path.parent)] = os.fsdecode(content)
    _saved_values(folder, masker).save(_NAME, texts, series=_NAME)


def load_again(header: RunHeader, folder: RunFolder, settings: Mapping[str, str]) -> Recipe:
    """The recipe for a resume, as it is now. For what is gone, the copy is used, with a warning."""
    cwd, path = header.places(folder)
    path = Path(os.path.normpath(path))
    address = header.options.address
    stored = _in_place_of_lost_files(path, folder)
    if not address and not path.exists() and path not in stored:
        raise TeamflowError(
            f"{path} is gone, and the run has no copy of it, or one that held a secret which "
            "isn't among your variables. Put the recipe back there."
        )
    recipe = load_recipe(
        address or path,
        settings=settings,
        kept_settings=stored_settings(header, settings),
        cwd=cwd,
        pins=header.options.pins,
        stored=stored,
    )
    lost = [str(file) for file in stored if file in recipe.texts and not file.exists()]
    if path in stored:
        lost = [str(path)]
    warnings = [f"{file} is gone, so the run goes on with its stored copy." for file in lost]
    return replace(recipe, warnings=(*warnings, *recipe.warnings))


def _in_place_of_lost_files(path: Path, folder: RunFolder) -> dict[Path, bytes]:
    """The stored files that the recipe at `path` is to be loaded from.

    If the recipe itself is gone, that is all of them, since what lies beside it may be another
    branch's. If it is there, it is those that it used to name and that are gone.
    """
    texts = _saved_values(folder, Masker(os.environ)).load(_NAME) or {}
    stored = {}
    for name, text in texts.items():
        stored[Path(os.path.normpath(path.parent / name))] = os.fsencode(text)
    if not path.exists():
        return stored
    return {file: content for file, content in stored.items() if not file.exists()}


def _saved_values(folder: RunFolder, masker: Masker) -> SavedValues:
    return SavedValues(folder, masker, SharedTexts(folder.large_values))
