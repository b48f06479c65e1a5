"""Refuses a recipe that needs a later teamflow.

This comes before every other check, whose errors would only be keys that we don't know yet.
"""

import re

from teamflow import __version__
from teamflow.recipe.problems import RecipeError
from teamflow.recipe.yaml.documents import Document

FORMAT = 1


def check_least_version(document: Document) -> None:
    for key, problem in (("version", _format_problem), ("min_teamflow", _release_problem)):
        if message := problem(document):
            raise RecipeError([document.problem_at((key,), message)])


def _format_problem(document: Document) -> str | None:
    wanted = document.data(("version",))
    if isinstance(wanted, int | float) and wanted > FORMAT:
        return (
            f"This recipe is in format {wanted}, and this teamflow reads format {FORMAT}: "
            "upgrade teamflow."
        )
    return None


def _release_problem(document: Document) -> str | None:
    wanted = document.data(("min_teamflow",), {"type": "string"})
    if wanted is None:
        return None
    found = re.fullmatch(r"(?:>= *|v)?([0-9]{1,9}(?:\.[0-9]{1,9}){0,2})", str(wanted))
    if not found:
        return f"'min_teamflow' takes a version, such as {__version__}."
    if _numbers(found[1]) > _numbers(__version__):
        return (
            f"This recipe needs teamflow {found[1]} or later, and this is {__version__}: "
            "upgrade teamflow."
        )
    return None


def _numbers(version: str) -> list[int]:
    numbers = [int(number) for number in re.findall(r"[0-9]+", version)]
    return [*numbers, 0, 0][:3]
