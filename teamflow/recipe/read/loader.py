"""Loads a recipe's file, and the child recipes that it calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from teamflow import shipped
from teamflow.errors import TeamflowError
from teamflow.gc_pause import collector_paused
from teamflow.recipe.model import Catalog, Limits, Recipe
from teamflow.recipe.numbers import as_number
from teamflow.recipe.problems import Problem, RecipeError
from teamflow.recipe.read import graph_checks
from teamflow.recipe.read.approval_warnings import warn_of_unheeded_approvals
from teamflow.recipe.read.change_warnings import warn_of_unused_additions
from teamflow.recipe.read.context import IN_RUN, ReadContext
from teamflow.recipe.read.files import RecipeFiles
from teamflow.recipe.read.input_specs import read_input
from teamflow.recipe.read.least_version import check_least_version
from teamflow.recipe.read.loop_warnings import warn_of_loop_mistakes
from teamflow.recipe.read.numbers import take_templates
from teamflow.recipe.read.references import ReferenceChecker
from teamflow.recipe.read.skip_warnings import warn_of_unskipped_tasks
from teamflow.recipe.read.task_kinds import LoadChild
from teamflow.recipe.read.tasks import TaskReader
from teamflow.recipe.read.teammates import TeamReader
from teamflow.recipe.read.workspace import read_workspace, uses_notes
from teamflow.recipe.schema.refs import Schema, linked
from teamflow.recipe.templates.template import is_template
from teamflow.recipe.values import KeyPath, listed
from teamflow.recipe.yaml.documents import Document

MAX_NESTING = 10

# Changes a recipe's document before it is read: the outermost one first, and then each child's.
Adapter = Callable[[Document], None]


def load(
    path: Path, catalog: Catalog, files: RecipeFiles | None = None, adapters: Sequence[Adapter] = ()
) -> Recipe:
    """Load a recipe, or raise a `RecipeError` with all that is wrong with it."""
    files = files or RecipeFiles()
    try:
        source = files.read(path)
    except TeamflowError as error:
        raise RecipeError([Problem(path, 1, 1, str(error))]) from None
    with collector_paused():
        try:
            return _Loader(catalog, files, adapters).load(Document(path, source))
        except RecursionError:
            message = "Groups and child recipes are nested too deeply."
            raise RecipeError([Problem(path, 1, 1, message)]) from None


class _Loader:
    """Loads a recipe and its children, each file once."""

    def __init__(self, catalog: Catalog, files: RecipeFiles, adapters: Sequence[Adapter]):
        self._catalog = catalog
        self._files = files
        self._adapters = adapters
        self._open: list[Path] = []  # the recipes that are being read, outermost first
        self._loaded: dict[Path, Recipe | RecipeError] = {}
        self._levels: dict[Path, int] = {}  # how deep each recipe goes, itself included

    def load(self, document: Document) -> Recipe:
        check_least_version(document)
        if "extends" in document.keys(()):
            from teamflow.recipe.merge.extends import extend  # Most recipes start without it.

            extend(document, self._files)
        own_backends = document.keys(("backends",))
        for adapt in self._adapters:
            adapt(document)
        context = ReadContext(document, self._catalog, self._files)
        real_path = document.path.resolve()
        self._open.append(real_path)
        self._levels[real_path] = 1
        try:
            recipe = _read_recipe(context, partial(self._load_child, context))
        finally:
            self._open.pop()
        return replace(recipe, user_backends=frozenset(recipe.backends).difference(own_backends))

    def _load_child(self, caller: ReadContext, name: str, where: KeyPath) -> Recipe | None:
        """Load the recipe that `caller` names at `where`, or give `caller` its problems."""
        try:
            loaded = self._load_once(caller, caller.recipe_at(where, name))
        except TeamflowError as error:
            caller.document.report(where, str(error))
            return None
        if isinstance(loaded, Recipe):
            caller.inherited_warnings.update(dict.fromkeys(loaded.warnings))
            caller.files += loaded.files
            return loaded
        for problem in loaded.problems:
            caller.document.add(problem)
        return None

    def _load_once(self, caller: ReadContext, path: Path) -> Recipe | RecipeError:
        source = caller.read_file(path)
        child = path.resolve()
        self._check_nesting(child)
        if child not in self._loaded:
            try:
                self._loaded[child] = self.load(Document(path, source))
            except RecipeError as error:
                self._loaded[child] = error
        parent = self._open[-1]
        self._levels[parent] = max(self._levels[parent], self._levels.get(child, 1) + 1)
        return self._loaded[child]

    def _check_nesting(self, child: Path) -> None:
        if child in self._open:
            circle = [*self._open[self._open.index(child) :], child]
            names = " → ".join(path.name for path in circle)
            raise TeamflowError(f"A recipe includes itself: {names}. Use 'repeat'.")
        if len(self._open) + self._levels.get(child, 1) > MAX_NESTING:
            raise TeamflowError(f"Recipes are nested past the limit of {MAX_NESTING} deep.")


class _Schemas(NamedTuple):
    """The recipe's schema in two parts, because a backend is checked as its type asks."""

    recipe: Schema  # It takes any keys in a backend.
    backend: Schema


@cache
def _schemas() -> _Schemas:
    recipe = linked(shipped.schema("recipe"))
    backends = recipe["properties"]["backends"]
    backend = backends["additionalProperties"]
    backends["additionalProperties"] = {"type": backend["type"]}
    return _Schemas(recipe, backend)


def _read_recipe(context: ReadContext, load_child: LoadChild) -> Recipe:
    document = context.document
    data = _validate(document)
    context.read_prompts(data.get("prompts"))
    inputs = {
        name: read_input(document, where, declared)
        for name, where, declared in context.entries(("inputs",), data.get("inputs"))
    }
    team = TeamReader(context, _schemas().backend)
    backends = team.read_backends(data.get("backends"))
    teammates = team.read_teammates(data.get("teammates"))
    reader = TaskReader(context, data.get("defaults") or {}, teammates, load_child)
    tasks = reader.read(data.get("tasks"))
    limits = _read_limits(context, data.get("limits") or {})
    workspace = read_workspace(context, data.get("workspace"))
    output = None
    if data.get("output") is not None:
        output = context.template(data["output"], ("output",), IN_RUN)

    references = ReferenceChecker(context, reader, inputs)
    references.check()
    graph_checks.check_cycles(document, reader.needs)
    graph_checks.check_caches(document, reader.tasks, teammates)
    graph_checks.check_count(document, tasks)
    document.raise_problems()
    warn_of_unskipped_tasks(document, reader)
    warn_of_unheeded_approvals(document, tasks, output)
    warn_of_loop_mistakes(context, reader)
    warn_of_unused_additions(context, reader.tasks.values())

    return Recipe(
        path=document.path,
        name=data.get("name", document.path.stem),
        description=data.get("description"),
        inputs=inputs,
        backends=backends,
        teammates=teammates,
        tasks=tasks,
        limits=limits,
        output=output,
        workspace=workspace,
        uses_notes=uses_notes(context, reader.tasks.values()),
        added_task=reader.added_task(),
        notify=_read_notify(document, data.get("notify")),
        warnings=_warnings(context),
        files=tuple(dict.fromkeys([document.path, *document.other_files, *context.files])),
        output_type=references.recipe_output_type(output),
    )


def _read_notify(document: Document, command: Any) -> str | tuple[str, ...] | None:
    if any(is_template(word) for word in listed(command)):
        message = "'notify' is never a template. Its command reads what it needs from stdin."
        document.warn(("notify",), message)
    return tuple(command) if isinstance(command, list) else command


def _warnings(context: ReadContext) -> tuple[str, ...]:
    """The recipe's own warnings in order of their lines, and then those of its children."""
    own = [str(warning) for warning in sorted(set(context.document.warnings))]
    return (*own, *context.inherited_warnings)


def _validate(document: Document) -> Mapping[str, Any]:
    data: dict[str, Any] | None = document.validate((), _schemas().recipe, label="A recipe")
    if data is None:
        raise RecipeError(document.problems)
    return data


def _read_limits(context: ReadContext, keys: Mapping[str, Any]) -> Limits:
    keys, from_inputs = take_templates(context, keys, ("limits",), keys)
    numbers = {key: as_number(key, value) for key, value in keys.items()}
    return Limits(**numbers, from_inputs=from_inputs)
