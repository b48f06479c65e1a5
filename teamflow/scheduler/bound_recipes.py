"""A recipe as a run uses it: with its inputs filled in, and its teammates routed to backends."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from teamflow.errors import TeamflowError, suggest
from teamflow.fingerprints import digest
from teamflow.recipe.binding import bind_backends, bind_teammates
from teamflow.recipe.model import Recipe
from teamflow.recipe.numbers import fill_tasks
from teamflow.recipe.overrides import overridden
from teamflow.recipe.workspace import Workspace
from teamflow.scheduler.run_spec import RunSpec
from teamflow.teammates import BackendConfig, Route, Teammate


@dataclass(slots=True)
class RouteProgress:
    """How far down its route a teammate has fallen back."""

    position: int = 0  # of its present backend in the route
    given_up: set[int] = field(default_factory=set)  # the positions that it never goes back to


@dataclass(eq=False)
class RoutedTeammate:
    """A teammate, its route, and how far down that route it has fallen back."""

    definition: Teammate
    find_route: Callable[[], Route]
    bound_recipe: BoundRecipe
    as_declared: RoutedTeammate | None = None  # set if a task's own keys have changed it

    @cached_property
    def route(self) -> Route:
        """Found on first use: routing loads the backends, which a run of commands doesn't need."""
        return self.find_route()

    @cached_property
    def _progress(self) -> RouteProgress:
        """All of a teammate's tasks fall back together, so that its conversation moves only once.

        Only a task whose own keys rule out some backend has a route to itself.
        """
        declared = self.as_declared
        if declared and _names_in(declared.route) == _names_in(self.route):
            return declared._progress
        return RouteProgress()

    @property
    def position(self) -> int:
        return self._progress.position

    @position.setter
    def position(self, position: int) -> None:
        self._progress.position = position

    @property
    def given_up(self) -> set[int]:
        return self._progress.given_up

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def backend(self) -> BackendConfig | None:
        """Its present backend, or None if it has no usable one."""
        if not self.route.backends:
            return None
        return self.route.backends[self.position]

    @property
    def can_delegate(self) -> bool:
        return "delegate" in self.definition.can


def _names_in(route: Route) -> list[str]:
    return [backend.name for backend in route.backends]


@dataclass(eq=False, slots=True)
class BoundRecipe:
    """A recipe with its inputs filled in and its teammates routed to backends.

    Each call of a child recipe gets its own, because each call may pass different inputs.
    """

    recipe: Recipe
    variables: Mapping[str, Any]  # `inputs`, `env` and `run`, for templates
    backends: Mapping[str, BackendConfig]
    spec: RunSpec
    workspace: Workspace = field(default_factory=Workspace)  # its own, or else its caller's
    has_notes: bool = False  # some recipe of the run names the notes folder
    # Both of these go by the names that this recipe gives its teammates.
    team: dict[str, Teammate] = field(default_factory=dict)
    routed: dict[str, RoutedTeammate] = field(default_factory=dict)
    _overridden: dict[str, RoutedTeammate] = field(default_factory=dict)

    def teammate_named(self, name: str) -> RoutedTeammate:
        if name not in self.routed:
            raise TeamflowError(f"Unknown teammate '{name}'. {suggest(name, self.routed)}")
        return self.routed[name]

    def overriding(self, teammate: RoutedTeammate, keys: Mapping[str, Any]) -> RoutedTeammate:
        """The teammate with a task's own `model`, `effort` and `access`.

        It keeps its name, and so its conversation and its mail.
        """
        key = digest(teammate.name, keys)
        if key not in self._overridden:
            definition = overridden(
                teammate.definition, keys, self.recipe, self.variables, self.spec.catalog
            )
            find_route = partial(self.spec.route, definition, self.backends)
            self._overridden[key] = RoutedTeammate(definition, find_route, self, teammate)
        return self._overridden[key]


def bind_recipe(
    spec: RunSpec,
    recipe: Recipe,
    inputs: Mapping[str, Any],
    caller: BoundRecipe | None = None,
    prefix: str = "",
) -> BoundRecipe:
    """Bind the run's recipe, or a child recipe, whose teammates' names then start with `prefix`."""
    variables = {"inputs": inputs, "env": spec.env, "run": spec.run}
    inherited = caller.backends if caller else {}
    backends = bind_backends(recipe, variables, inherited)
    bound = BoundRecipe(fill_tasks(recipe, variables), variables, backends, spec)
    bound.has_notes = spec.recipe.uses_notes
    if recipe.workspace:
        bound.workspace = recipe.workspace.render(variables)
    elif caller:
        bound.workspace = caller.workspace
    team = bind_teammates(recipe, variables, backends, spec.catalog, spec.backend)
    for name, declared in team.items():
        definition = replace(declared, name=prefix + name)
        bound.team[name] = definition
        find_route = partial(spec.route, definition, backends)
        bound.routed[name] = RoutedTeammate(definition, find_route, bound)
    return bound
