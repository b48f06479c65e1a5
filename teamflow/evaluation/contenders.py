"""A contender is a recipe with the inputs under which it is evaluated."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from teamflow import shipped
from teamflow.catalog import catalog
from teamflow.errors import TeamflowError, suggest
from teamflow.evaluation.cases import Case
from teamflow.fingerprints import digest, teammate_definition
from teamflow.paths import expand_home
from teamflow.recipe import structure
from teamflow.recipe.binding import bind_backends, bind_teammates
from teamflow.recipe.inputs import bind_inputs
from teamflow.recipe.model import Action, Recipe
from teamflow.recipe.templates.template import Template
from teamflow.review.findings import FINDING_SCHEMA
from teamflow.runner.preflight import teammates_in_use
from teamflow.teammates import Teammate

_SET_BY_CASE = ("base", "head")


@dataclass(frozen=True)
class Contender:
    """A recipe and its inputs. One recipe makes several contenders if their inputs differ."""

    name: str
    recipe: Recipe
    inputs: Mapping[str, Any]
    source: str  # a digest of the recipe's files, as they were when it was loaded
    backend: str | None = None  # for every teammate
    lenders: tuple[Contender, ...] = ()  # `backend` may be one that any of these declares

    @classmethod
    def of(
        cls, name: str, recipe: Recipe, inputs: Mapping[str, Any], backend: str | None = None
    ) -> Contender:
        source = digest([file.read_bytes().hex() for file in recipe.files])
        return cls(name, recipe, inputs, source, backend)

    def borrowing_from(self, lenders: Sequence[Contender]) -> Contender:
        """A copy whose `backend` may be declared by one of `lenders`. The first of them wins."""
        return replace(self, lenders=tuple(lenders)) if self.backend else self

    def recipe_for(self, case: Case) -> Recipe:
        """Its recipe, with the lenders' backends as their own inputs render them."""
        backends = dict(self.recipe.backends)
        user_backends = set(self.recipe.user_backends)
        for lender in self.lenders:
            names = lender.template_names(case)
            for name, keys in lender.recipe.backends.items():
                if name not in lender.recipe.user_backends:
                    backends.setdefault(name, Template.literal(keys.render(names)))
                elif name not in backends:  # It needs no input, and is rendered only if it is used.
                    backends[name] = keys
                    user_backends.add(name)
        return replace(self.recipe, backends=backends, user_backends=frozenset(user_backends))

    def inputs_for(self, case: Case) -> dict[str, Any]:
        return {**self.inputs, "base": case.base, "head": case.head}

    def template_names(self, case: Case) -> dict[str, Any]:
        """What its templates can see before a run on this case."""
        return {"inputs": bind_inputs(self.recipe, self.inputs_for(case)), "env": dict(os.environ)}

    def fingerprint(self, case: Case) -> str:
        """A hash of all that its run on this case depends on. Bad inputs or backends raise.

        The teammates count as rendered, since a model or a command may come from `env`.
        """
        recipe = self.recipe_for(case)
        names = self.template_names(case)
        backends = bind_backends(recipe, names)
        team = bind_teammates(recipe, names, backends, catalog(), self.backend)
        teammates = list(team.values())
        if self.backend is None:  # This adds those of child recipes.
            teammates += [each for each, _ in teammates_in_use(recipe, catalog(), names)]
        elif not teammates and self.backend in backends:  # This one stands for them.
            teammates.append(Teammate(self.backend, (backends[self.backend],)))
        definitions = [teammate_definition(teammate) for teammate in teammates]
        return digest(self.source, names["inputs"], self.backend, definitions)


def find_recipe(name: str) -> Path:
    """The file with this path, or else the shipped recipe with this name."""
    path = expand_home(name)
    if path.is_file() or path.suffix or "/" in name:
        return path
    recipes = shipped.recipes()
    if name not in recipes:
        hint = suggest(name, recipes)
        raise TeamflowError(f"'{name}' is neither a file nor a shipped recipe. {hint}")
    return recipes[name]


def check_is_a_review(contender: Contender) -> None:
    """Refuse a contender that can't be pointed at a case, or that would give nothing to score."""
    recipe = contender.recipe
    for name in _SET_BY_CASE:
        if name not in recipe.inputs:
            raise TeamflowError(
                f"{contender.name} has no input '{name}'. A case tells a recipe what to review "
                "through the inputs `base` and `head`: declare both, and pass them to `diff`."
            )
        if name in contender.inputs:
            raise TeamflowError(f"{contender.name}: each case sets '{name}', so leave it out.")
    if not _has_report_task(recipe) and not _outputs_findings(recipe):
        raise TeamflowError(
            f"{contender.name} reports no findings, so there is nothing to score. End it with a "
            "`report-findings` task, or with one task that has `output: findings`."
        )


def _has_report_task(recipe: Recipe) -> bool:
    tasks = (inner for task in recipe.tasks.values() for inner in structure.walk(task))
    return any(isinstance(task.work, Action) and task.work.traits.gives_findings for task in tasks)


def _outputs_findings(recipe: Recipe) -> bool:
    item = recipe.output_type.get("items")
    if not isinstance(item, Mapping):
        return False
    return set(FINDING_SCHEMA["required"]) <= set(item.get("properties", ()))
