"""Putting secrets back for a resume, and what follows when a variable is gone or has changed.

The store holds a marker in place of each secret, which names the variable that it came from.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.paths import without_credentials
from teamflow.recipe.model import ChildRecipe, Group, Recipe, TaskSpec
from teamflow.recipe.templates.template import Template
from teamflow.results import TaskResult
from teamflow.store.masking import Masker, MissingSecret
from teamflow.store.runs.earlier_results import Loss, StoredResults
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import RunFolder
from teamflow.store.secret_markers import Record
from teamflow.task_ids import is_within

Names = Mapping[str, Any]  # what a template can see
Variables = Mapping[str, Any]

_MOST_NAMED = 5


def stored_inputs(
    header: RunHeader, recipe: Recipe, given_now: Mapping[str, Any], masker: Masker
) -> dict[str, Any]:
    """The inputs that the run was given before, and that it isn't given now."""
    given_before = header.options.given
    wanted = {name for name in given_before if name in recipe.inputs and name not in given_now}
    inputs = {name: value for name, value in header.inputs.items() if name in wanted}
    masker.learn(given_now)
    for name in header.masked_inputs:
        if name in wanted:
            inputs[name] = _unsealed_input(header, name, masker)
    return inputs


def _unsealed_input(header: RunHeader, name: str, masker: Masker) -> Any:
    try:
        return masker.unseal(header.sealed_inputs[name])["value"]
    except (KeyError, MissingSecret):
        raise TeamflowError(
            f"The input '{name}' held a secret, so it wasn't stored. Give it again with -i."
        ) from None


def sealed_settings(recipe: Recipe, names: Names, masker: Masker) -> dict[str, Record]:
    """The values of `--set`, as the store may hold them."""
    if not recipe.settings:
        return {}
    for variables in variables_of_recipe(recipe, names):
        masker.learn(variables)
    sealed = {}
    for path, value in recipe.settings.items():
        masker.learn({path.rpartition(".")[2]: value})
        sealed[path] = masker.seal({"value": without_credentials(value)}, ["value"])
    return sealed


def stored_settings(header: RunHeader, given_now: Mapping[str, str]) -> dict[str, str]:
    """The values of `--set` that the run was given before, and that it isn't given now."""
    masker = Masker(os.environ)
    settings = {}
    for path, record in header.options.settings.items():
        if path in given_now:
            continue
        try:
            settings[path] = masker.unseal(record)["value"]
        except MissingSecret:
            raise TeamflowError(
                f"--set {path} held a secret, so it wasn't stored. Give it again."
            ) from None
    return settings


def read_results(folder: RunFolder, recipe: Recipe, names: Names, masker: Masker) -> StoredResults:
    """Read what earlier executions stored, with every secret that can be found put back."""
    stored = StoredResults(folder, masker)
    if not stored.losses:
        return stored
    # A secret that isn't in the environment or an input may be one that the recipe sets.
    outputs = {task.id: {"output": task.output} for task in stored.results if not task.masked}
    for variables in variables_of_recipe(recipe, {**names, "tasks": outputs}):
        masker.learn(variables)
    return StoredResults(folder, masker)


def give_up(
    stored: StoredResults, masker: Masker, redo: Sequence[str], given_up_before: Sequence[str]
) -> list[str]:
    """The markers whose secrets the run goes on without. Raises if it must not go on."""
    losses = [loss for loss in stored.losses if loss.marker not in given_up_before]
    blocking = [
        loss
        for loss in losses
        if _needs_consent(loss, masker) and not _is_redone(loss, redo, stored.results)
    ]
    if blocking:
        raise TeamflowError(_refusal(blocking, masker))
    markers = {loss.marker for loss in losses}
    return sorted(markers.union(given_up_before))


def _needs_consent(loss: Loss, masker: Masker) -> bool:
    """Whether the user must ask for this loss with `--from`.

    Paid work is thrown away only on request, and a variable that is gone was probably forgotten.
    That leaves a command whose output held a token that has been renewed, which just runs again.
    """
    return loss.is_work or not masker.missing(loss.marker).changed


def _is_redone(loss: Loss, redo: Sequence[str], results: Sequence[TaskResult]) -> bool:
    if not redo:
        return False
    if loss.task is None:
        return True
    sources = _with_all_it_rests_on(loss.task, results)
    return any(is_within(task, name) for task in sources for name in redo)


def _with_all_it_rests_on(task: str, results: Sequence[TaskResult]) -> set[str]:
    latest = {result.id: result for result in results}
    found = set()
    to_visit = [task]
    while to_visit:
        current = to_visit.pop()
        if current in found:
            continue
        found.add(current)
        if result := latest.get(current):
            to_visit += result.needs
            if result.parent:
                to_visit.append(result.parent)
    return found


def _refusal(losses: list[Loss], masker: Masker) -> str:
    causes = {str(masker.missing(loss.marker)) for loss in losses}
    tasks = list(dict.fromkeys(loss.task for loss in losses if loss.task)) or ["TASK"]
    flags = " ".join(f"--from {task}" for task in tasks[:_MOST_NAMED])
    return (
        "The run's stored work held a secret that can't be put back: "
        f"{', and '.join(sorted(causes))}. Nothing is lost: set it as it was and resume. "
        f"Or do that work again, with {flags}"
    )


def variables_of_recipe(recipe: Recipe, names: Names) -> Iterator[Variables]:
    for template in (*recipe.backends.values(), *recipe.teammates.values()):
        yield from _variables_in_settings(_render_if_possible(template, names))
    for task in recipe.tasks.values():
        yield from _variables_of_task(task, names)
    if recipe.added_task:
        yield from _variables_of_task(recipe.added_task, names)


def _variables_of_task(task: TaskSpec, names: Names) -> Iterator[Variables]:
    for name, template in task.env.items():
        try:
            value = template.text(names)
        except TeamflowError:
            continue
        yield {name: value}
    if isinstance(task.work, Group):
        for inner in task.work.tasks.values():
            yield from _variables_of_task(inner, names)
    elif isinstance(task.work, ChildRecipe):
        inputs = _render_if_possible(task.work.arguments, names) or {}
        yield from variables_of_recipe(task.work.recipe, {**names, "inputs": inputs})


def _variables_in_settings(settings: Any) -> Iterator[Variables]:
    """The `env` and `headers` of a teammate or a backend, and of its MCP servers."""
    if not isinstance(settings, Mapping):
        return
    for key, value in settings.items():
        if key in ("env", "headers") and isinstance(value, Mapping):
            yield value
        else:
            yield from _variables_in_settings(value)


def _render_if_possible(template: Template, names: Names) -> Any:
    """The template's value, or None if it needs what only the scheduler knows, such as an item."""
    try:
        return template.render(names)
    except TeamflowError:
        return None
