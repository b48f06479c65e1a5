"""A task's own `model`, `effort` and `access`, which stand in for its teammate's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.recipe.model import Catalog, Recipe
from teamflow.recipe.values import as_text, listed
from teamflow.teammates import Teammate


def overridden(
    teammate: Teammate,
    overrides: Mapping[str, Any],
    recipe: Recipe,
    variables: Mapping[str, Any],
    catalog: Catalog,
) -> Teammate:
    """The teammate as it is in a task with these rendered keys. Raises if a backend can't do that.

    A key that comes out null or empty is not set.
    """
    keys: dict[str, Any] = {
        key: as_text(value) for key, value in overrides.items() if value not in (None, "")
    }
    if not _has_its_own_first_backend(teammate, recipe, variables):
        keys.pop("model", None)  # As on a teammate, it was meant for that backend.
    changed = replace(teammate, **keys)
    for index, backend in enumerate(changed.backends):
        capabilities = catalog.capabilities[backend.type]
        for option in changed.unmet_by(capabilities, first=index == 0):
            raise TeamflowError(
                f"It has `{option}`, which the backend '{backend.name}' of the teammate "
                f"'{teammate.local_name}' can't honour. Remove it, or choose another backend."
            )
    return changed


def _has_its_own_first_backend(
    teammate: Teammate, recipe: Recipe, variables: Mapping[str, Any]
) -> bool:
    """False if `--backend` has put another in its place."""
    template = recipe.teammates[teammate.local_name].source.get("backend")
    declared = listed(template.render(variables) or None) if template else []
    return teammate.backends[0].name == next(iter(declared), "auto")
