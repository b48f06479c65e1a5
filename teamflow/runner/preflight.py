"""Checking, before anything runs or is paid for, that the run's teammates have usable backends."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from teamflow import processes
from teamflow.errors import TeamflowError
from teamflow.recipe.binding import Backends, bind_backends, bind_teammates
from teamflow.recipe.idle_teammates import is_switched_off
from teamflow.recipe.model import Agent, Catalog, ChildRecipe, Group, Recipe, TaskSpec
from teamflow.recipe.overrides import overridden
from teamflow.recipe.values import listed
from teamflow.runner.executor import RemoteExecutor, can_run_remotely
from teamflow.scheduler.budget import unpriced
from teamflow.scheduler.run_spec import RunSpec
from teamflow.team.router import Router, check_here
from teamflow.teammates import Route, Teammate


@dataclass(frozen=True)
class _BackendUse:
    """The teammates that an agent task is known to name."""

    teammates: list[Teammate]
    backends: Backends
    required: int  # how many of them must have a backend
    in_worktree: bool = False


@dataclass(frozen=True)
class _Surroundings:
    """What a task inherits from the recipes and groups around it."""

    catalog: Catalog
    names: Mapping[str, Any]  # what its templates can see before the run
    forced_backend: str | None = None  # `--backend`
    backends: Backends = field(default_factory=dict)
    may_fail: bool = False  # the run can pass although the task fails
    in_worktree: bool = False

    def inside(self, task: TaskSpec) -> _Surroundings:
        is_panel = isinstance(task.work, Agent) and task.work.panel
        items_may_fail = task.min_success is not None and not is_panel
        may_fail = self.may_fail or task.optional or items_may_fail
        in_worktree = self.in_worktree or task.worktree
        if (may_fail, in_worktree) == (self.may_fail, self.in_worktree):
            return self
        return replace(self, may_fail=may_fail, in_worktree=in_worktree)


async def preflight(
    spec: RunSpec,
    router: Router,
    tasks: Mapping[str, TaskSpec],
    stay: bool,
    cluster: RemoteExecutor | None,
) -> None:
    """Check the backends that the run may use, and refuse a run that could only fail."""
    names = {"inputs": spec.inputs, "env": spec.env, "run": spec.run}
    around = _Surroundings(spec.catalog, names, spec.backend)
    uses = list(_uses_in_recipe(spec.recipe, tasks, around, stay=stay))
    await _check_backends(uses, router, cluster)
    messages: list[str] = []
    for use in uses:
        routes = [router.route(teammate, use.backends) for teammate in use.teammates]
        unusable = [route for route in routes if not route.backends]
        if len(routes) - len(unusable) < use.required:
            messages += [str(route.note) for route in unusable]
        if spec.recipe.limits.cost_usd is not None:
            messages += _unpriced_models(routes, spec.catalog)
    if messages:
        lines = [*dict.fromkeys(messages), "`teamflow doctor` checks the backends."]
        raise TeamflowError("\n".join(lines))


def teammates_in_use(
    recipe: Recipe, catalog: Catalog, names: Mapping[str, Any]
) -> Iterator[tuple[Teammate, Backends]]:
    """Each teammate that a run might call on, in child recipes too, with the backends it knows."""
    around = _Surroundings(catalog, names)
    for use in _uses_in_recipe(recipe, recipe.tasks, around, stay=not recipe.tasks):
        for teammate in use.teammates:
            yield teammate, use.backends


async def _check_backends(
    uses: list[_BackendUse], router: Router, cluster: RemoteExecutor | None
) -> None:
    """Have the router check each backend, all at once, on the machine where it would run."""
    async with processes.nursery() as nursery:
        for use in uses:
            for teammate in use.teammates:
                if cluster and can_run_remotely(teammate, in_worktree=use.in_worktree):
                    nursery.start_soon(router.survey, teammate, use.backends, cluster.check)
                else:
                    nursery.start_soon(router.survey, teammate, use.backends, check_here)


def _unpriced_models(routes: list[Route], catalog: Catalog) -> Iterator[str]:
    """A message for each model whose cost could not be held against `limits.cost_usd`."""
    from teamflow.backends.common.prices import is_priced

    for route in routes:
        for backend in route.backends:
            if catalog.capabilities[backend.type].reports_cost:
                continue
            if backend.model and not is_priced(backend.model):
                yield unpriced(backend.model)


def _uses_in_recipe(
    recipe: Recipe, tasks: Mapping[str, TaskSpec], around: _Surroundings, *, stay: bool = False
) -> Iterator[_BackendUse]:
    backends = bind_backends(recipe, around.names, around.backends)
    team = bind_teammates(recipe, around.names, backends, around.catalog, around.forced_backend)
    if stay and not tasks:  # The team is all that the run has.
        yield _BackendUse(list(team.values()), backends, required=len(team))
    elif stay or any(teammate.can for teammate in team.values()):  # Anybody may be called on.
        yield _BackendUse(list(team.values()), backends, required=0)

    seen: set[tuple[Any, ...]] = set()  # Thousands of tasks may name the same few teammates.
    for task, inside in _walk(tasks, replace(around, backends=backends)):
        if isinstance(task.work, ChildRecipe):
            yield from _uses_in_child(task.work, inside)
        elif isinstance(task.work, Agent):
            named, required = _named_teammates(task, task.work, around.names, team)
            if inside.may_fail:
                required = 0
            overrides = [template.source for template in task.work.overrides.values()]
            key = (*named, required, inside.in_worktree, *task.work.overrides, *overrides)
            if key not in seen:
                seen.add(key)
                teammates = [_as_in_task(team[name], task, recipe, around) for name in named]
                yield _BackendUse(teammates, backends, required, inside.in_worktree)


def _as_in_task(
    teammate: Teammate, task: TaskSpec, recipe: Recipe, around: _Surroundings
) -> Teammate:
    """The teammate with those of the task's own keys that are known before the run."""
    work = task.work
    assert isinstance(work, Agent)
    if not work.overrides or teammate.name == work.plan_approval:
        return teammate
    keys = {}
    for name, template in work.overrides.items():
        with suppress(TeamflowError):
            keys[name] = template.render({**around.names, "teammate": teammate.name})
    try:
        return overridden(teammate, keys, recipe, around.names, around.catalog)
    except TeamflowError as error:
        if any(each.names - around.names.keys() for each in work.teammates):
            return teammate  # It may never be the one that is chosen.
        raise TeamflowError(f"Task '{task.name}': {error}") from None


def _uses_in_child(child: ChildRecipe, around: _Surroundings) -> Iterator[_BackendUse]:
    names = {**around.names, "inputs": _likely_inputs(child, around.names)}
    with suppress(TeamflowError):  # Its teammates depend on what the run will produce.
        yield from _uses_in_recipe(child.recipe, child.recipe.tasks, replace(around, names=names))


def _walk(
    tasks: Mapping[str, TaskSpec], around: _Surroundings
) -> Iterator[tuple[TaskSpec, _Surroundings]]:
    """Each of these tasks and of those in their groups that may run, with what holds inside it."""
    for task in tasks.values():
        if is_switched_off(task, around.names):
            continue
        inside = around.inside(task)
        yield task, inside
        if isinstance(task.work, Group):
            yield from _walk(task.work.tasks, inside)


def _named_teammates(
    task: TaskSpec, work: Agent, names: Mapping[str, Any], team: Mapping[str, Teammate]
) -> tuple[list[str], int]:
    """The teammates that an agent task names, and how many of them it can't do without."""
    rendered: list[Any] = []
    try:
        for template in work.teammates:
            rendered += listed(template.render(names))
    except TeamflowError:  # Only the run will know, so it could be any of them.
        return list(team), 0
    named = [name for name in rendered if isinstance(name, str) and name in team]
    required = 1
    if work.panel:
        required = task.min_success or len(named)
    required = min(required, len(named))
    if work.plan_approval and work.plan_approval in team:
        return [*named, work.plan_approval], required + 1
    return named, required


def _likely_inputs(child: ChildRecipe, names: Mapping[str, Any]) -> dict[str, Any]:
    """Those inputs of a child recipe that are known before the run."""
    inputs = {name: spec.default for name, spec in child.recipe.inputs.items() if not spec.required}
    for name, template in child.arguments.source.items():
        try:
            inputs[name] = template.render(names)
        except TeamflowError:
            inputs.pop(name, None)  # It will be given, so its default won't hold.
    return inputs
