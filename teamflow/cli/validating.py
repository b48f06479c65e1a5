"""Carries out `teamflow validate`, for recipes, their tests and folders of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from teamflow.cli.options import load_recipe
from teamflow.cli.terminal.output import echo, note
from teamflow.errors import TeamflowError
from teamflow.paths import is_address, without_credentials
from teamflow.recipe import finding
from teamflow.recipe.problems import Problem, RecipeError
from teamflow.text import pluralise


def files_to_check(names: Sequence[str]) -> list[str]:
    """Folders give their recipes and tests. A glob's other YAML files are left out."""
    files: list[str] = []
    for name in names:
        path = Path(name)
        if path.is_dir():
            files += map(str, _files_in(path))
        elif len(names) > 1 and path.is_file() and finding.is_another_tools(path):
            note(f"Skipped {name}, which doesn't look like a recipe. To check it, name it alone.")
        else:
            files.append(name)
    if not files:
        raise TeamflowError(f"There is no recipe in {', '.join(names)}.")
    return list(dict.fromkeys(files))


def _files_in(folder: Path) -> Iterator[Path]:
    for path in finding.yaml_files_in(folder):
        if path.is_file() and _is_ours(path):
            yield path


def _is_ours(path: Path) -> bool:
    return finding.looks_like_a_test(path) or finding.looks_like_a_recipe(path)


def validate(given: str, settings: Mapping[str, str], *, quietly: bool) -> dict[str, Any]:
    """Print what is wrong with one file, and return its part of what `--json` prints."""
    name = without_credentials(given)
    try:
        summary, warnings = _check(given, settings)
    except RecipeError as error:
        note(str(error))
        problems = [asdict(problem) | {"file": str(problem.file)} for problem in error.problems]
        return {"recipe": name, "valid": False, "problems": problems, "warnings": []}
    for warning in warnings:
        note(warning)
    if not quietly:
        echo(f"{name} is valid: {summary}.")
    return {"recipe": name, "valid": True, "problems": [], "warnings": warnings}


def _check(name: str, settings: Mapping[str, str]) -> tuple[str, Sequence[str]]:
    """A few words on the file, and its warnings."""
    path = Path(name)
    if not is_address(name) and finding.looks_like_a_test(path):
        if settings:
            raise TeamflowError(f"--set changes a recipe, and {name} is a test.")
        return _check_test(path), []
    recipe = load_recipe(name, settings)
    return pluralise(len(recipe.tasks), "task"), recipe.warnings


def _check_test(path: Path) -> str:
    from teamflow.runner.recipe_tests import check_test

    try:
        recipe = check_test(path)
    except RecipeError:
        raise
    except TeamflowError as error:
        raise RecipeError([Problem(path, 1, 1, str(error))]) from None
    return f"a test of {recipe.path.name}"
