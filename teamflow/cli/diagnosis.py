"""The checks behind `teamflow doctor`: which backends are installed and signed in."""

import os
from dataclasses import dataclass, replace
from typing import Any

from teamflow import processes
from teamflow.backends.contract import Readiness
from teamflow.backends.registry import backend_for
from teamflow.catalog import catalog
from teamflow.cli.terminal.output import note
from teamflow.errors import TeamflowError
from teamflow.recipe.binding import UNDECLARED, bind_backends
from teamflow.recipe.model import Recipe
from teamflow.runner.preflight import teammates_in_use
from teamflow.team.router import Router
from teamflow.teammates import BackendConfig, Teammate


@dataclass(frozen=True)
class Diagnosis:
    """How each backend stands, by name, and what `--strict` objects to."""

    backends: dict[str, Readiness]
    objections: list[str]


async def diagnose(recipe: Recipe | None, configured: Recipe | None, strict: bool) -> Diagnosis:
    """Check the usual backends, and a recipe's own or else those of the user's configuration."""
    configs = _backends_to_check(recipe or configured)
    checks = _CachedChecks()
    async with processes.supervised():
        backends = await checks.check_all(configs)
        if not strict:
            objections = []
        elif recipe:
            objections = await _objections_to_recipe(recipe, checks)
        else:
            objections = _objections_to_backends(backends)
    return Diagnosis(backends, objections)


class _CachedChecks:
    """Checks each configuration of a backend only once, since a check starts a program."""

    def __init__(self) -> None:
        self._found: dict[str, Readiness] = {}

    async def check(self, config: BackendConfig, *, sign_in: bool = True) -> Readiness:
        """A router passes `sign_in`, but the doctor always looks at the sign-in."""
        key = repr(config)
        if key not in self._found:
            self._found[key] = await backend_for(config).check(sign_in=True)
        return self._found[key]

    async def check_all(self, configs: dict[str, BackendConfig]) -> dict[str, Readiness]:
        async with processes.nursery() as nursery:
            for config in configs.values():
                nursery.start_soon(self.check, config)
        return {name: self._found[repr(config)] for name, config in configs.items()}


def _backends_to_check(recipe: Recipe | None) -> dict[str, BackendConfig]:
    backends = dict(UNDECLARED)
    if recipe:
        names = _template_names(_default_inputs(recipe))
        for name, keys in recipe.backends.items():
            try:
                alone = replace(recipe, backends={name: keys}, user_backends=frozenset())
                backends |= bind_backends(alone, names)
            except TeamflowError as error:  # it rests on an input or variable that a run gets
                backends.pop(name, None)
                note(f"Not checked. {error}")
    return {name: config for name, config in backends.items() if config.type != "auto"}


def _objections_to_backends(backends: dict[str, Readiness]) -> list[str]:
    return [
        f"{name} is {readiness.state}."
        for name, readiness in backends.items()
        if readiness.state != "ready"
    ]


async def _objections_to_recipe(recipe: Recipe, checks: _CachedChecks) -> list[str]:
    """Every backend that a teammate names must be ready, and `auto` must find one."""
    # Most required inputs only fill in prompts, which have no bearing on a backend.
    inputs = dict.fromkeys(recipe.inputs, "") | _default_inputs(recipe)
    try:
        in_use = list(teammates_in_use(recipe, catalog(), _template_names(inputs)))
    except TeamflowError as error:
        return [f"The backends that the recipe uses can't be told without a run. {error}"]
    router = Router()
    objections = []
    for teammate, known_backends in in_use:
        for backend in teammate.backends:
            alone = _with_only(teammate, backend)
            await router.survey(alone, known_backends, checks.check)
            if not router.route(alone, known_backends).backends:
                objections.append(
                    f"Teammate '{teammate.name}' uses {backend.name}, which isn't ready."
                )
    return list(dict.fromkeys(objections))


def _with_only(teammate: Teammate, backend: BackendConfig) -> Teammate:
    """The teammate with one backend, which gets its variables, since they may sign it in."""
    with_variables = replace(backend, env={**backend.env, **teammate.env})
    return replace(teammate, backends=(with_variables,))


def _default_inputs(recipe: Recipe) -> dict[str, Any]:
    return {name: spec.default for name, spec in recipe.inputs.items() if not spec.required}


def _template_names(inputs: dict[str, Any]) -> dict[str, Any]:
    """What a backend's templates may name, though there is no run."""
    return {"inputs": inputs, "env": dict(os.environ), "run": {"id": "", "dir": ""}}
