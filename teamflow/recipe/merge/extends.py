"""Follows a recipe's `extends`, and lays the recipe over what it finds."""

from dataclasses import replace
from pathlib import Path

from teamflow import shipped
from teamflow.errors import TeamflowError
from teamflow.recipe.merge.overlay import Overlay, is_null
from teamflow.recipe.problems import RecipeError
from teamflow.recipe.read.files import RecipeFiles
from teamflow.recipe.read.least_version import check_least_version
from teamflow.recipe.yaml.documents import Document

MAX_BASES = 10


def extend(document: Document, files: RecipeFiles, extenders: tuple[Path, ...] = ()) -> None:
    """Make `document` the merged recipe. `extenders` are the files that have led to it."""
    if "extends" not in document.keys(()):
        return
    chain = (*extenders, document.path)
    try:
        base = _read_base(document, files, chain)
    except RecipeError:
        raise
    except TeamflowError as error:
        raise RecipeError([document.problem_at(("extends",), str(error))]) from None
    extend(base, files, chain)
    document.problems |= base.problems
    document.removed |= base.removed
    document.other_files += [base.path, *base.other_files]
    own = {name: entry for name, entry in document.root.value.items() if name != "extends"}
    over = replace(document.root, value=own)
    document.root = Overlay(document, files).merged(base.lent_root(), over)


def _read_base(document: Document, files: RecipeFiles, chain: tuple[Path, ...]) -> Document:
    _, name = document.root.value["extends"]
    if not isinstance(name.value, str) or not name.value or is_null(name):
        raise TeamflowError(
            "'extends' takes one path, the name of a shipped recipe, or git+URL@REF#PATH."
        )
    path = files.base_named(name.value, document.file)
    source = files.read_named(path)
    _check_chain(chain, path)
    base = Document(path, source)
    check_least_version(base)
    if not isinstance(base.root.value, dict):
        raise TeamflowError(f"{path} is no recipe, since it is not a mapping.")
    return base


def _check_chain(chain: tuple[Path, ...], base: Path) -> None:
    real_paths = [path.resolve() for path in chain]
    if base.resolve() in real_paths:
        circle = [*chain[real_paths.index(base.resolve()) :], base]
        message = f"A recipe extends itself: {' → '.join(path.name for path in circle)}."
        if base.stem in shipped.recipes():
            message += f" For the shipped one, write `extends: {base.stem}`."
        raise TeamflowError(message)
    if len(chain) > MAX_BASES:
        raise TeamflowError(f"Recipes extend each other past the limit of {MAX_BASES} deep.")
