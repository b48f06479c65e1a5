"""`teamflow test`: running a recipe with a mock, and checking what comes of it."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teamflow import shipped
from teamflow.errors import TeamflowError, suggest
from teamflow.loading import load_recipe
from teamflow.paths import is_address
from teamflow.recipe.finding import is_test, yaml_files_in
from teamflow.recipe.inputs import bind_inputs
from teamflow.recipe.model import Recipe
from teamflow.recipe.templates.template import Expression
from teamflow.recipe.values import listed
from teamflow.recipe.yaml.documents import read_document
from teamflow.results import RunStatus
from teamflow.runner import launch
from teamflow.runner.mocks import Mocks
from teamflow.runner.options import RunOptions
from teamflow.store.runs.layout import Store
from teamflow.store.runs.reader import StoredRun
from teamflow.task_ids import without_rounds


@dataclass(frozen=True)
class TestResult:
    """What became of one test file."""

    path: Path
    problems: list[str]
    unreadable: bool = False  # the test or its recipe was refused, so nothing ran

    @property
    def passed(self) -> bool:
        return not self.problems


def find_tests(paths: Iterable[Path]) -> list[Path]:
    """These test files, with each folder replaced by the tests under it."""
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        tests = list(filter(is_test, yaml_files_in(path)))
        if not tests:
            raise TeamflowError(f"There is no *.test.yaml in {path.absolute()}.")
        found += tests
    return found


def check_test(path: Path) -> Recipe:
    """Raise whatever would keep a test from running, and return its recipe."""
    recipe, test = _read_test(path)
    _read_mocks(path, test, recipe)
    bind_inputs(recipe, test.get("inputs") or {})
    return recipe


async def run_test(path: Path) -> TestResult:
    with tempfile.TemporaryDirectory(prefix="teamflow-test-") as store:
        try:
            recipe, test = _read_test(path)
            options = RunOptions(mocks=_read_mocks(path, test, recipe), cache=False)
            inputs = test.get("inputs") or {}
            ended = await launch.start(recipe, inputs, Store(Path(store)), options)
        except TeamflowError as error:
            return TestResult(path, [str(error)], unreadable=True)
        problems = _unmet_expectations(test.get("expect") or {}, StoredRun(ended.folder))
        return TestResult(path, list(problems))


def _read_test(path: Path) -> tuple[Recipe, dict[str, Any]]:
    """A test's recipe, and the test. It is read twice, since its schema names that one's inputs."""
    name = read_document(path, _test_schema())["recipe"]
    recipe = load_recipe(name if is_address(name) else path.parent / name, cwd=path.parent)
    return recipe, read_document(path, _test_schema(recipe.inputs))


def _read_mocks(path: Path, test: Mapping[str, Any], recipe: Recipe) -> Mocks:
    written = test.get("mock") or {}
    mocks = Mocks.read(path.parent / written) if isinstance(written, str) else Mocks(written)
    if messages := list(mocks.unmatched_keys(recipe)):
        raise TeamflowError("\n".join(messages))
    return mocks


def _test_schema(inputs: Iterable[str] = ()) -> dict[str, Any]:
    """The schema of a test, with that of a mock file inside it.

    The recipe's inputs are listed by name, so that a null for one is read as no value, not as text.
    """
    test = shipped.schema("recipe-test")
    mock = shipped.schema("mock")
    properties = dict(test["properties"])
    properties["mock"] = properties["mock"] | {"additionalProperties": mock["additionalProperties"]}
    any_input = properties["inputs"]["additionalProperties"]
    properties["inputs"] = properties["inputs"] | {"properties": dict.fromkeys(inputs, any_input)}
    return test | {"$defs": mock["$defs"], "properties": properties}


def _unmet_expectations(expect: Mapping[str, Any], run: StoredRun) -> Iterator[str]:
    status = expect.get("status", RunStatus.PASSED)
    if run.status != status:
        yield " ".join([f"The run is {run.status}, not {status}.", *run.outcome.reasons])
    result = run.result()
    # Without its round, an id means the last one.
    last_rounds = {without_rounds(task_id): task for task_id, task in result["tasks"].items()}
    tasks = last_rounds | result["tasks"]
    yield from _wrong_statuses(expect.get("tasks", {}), tasks)
    names = {**result, "tasks": tasks, "inputs": run.header.inputs}
    yield from _false_conditions(listed(expect.get("that")), names)


def _wrong_statuses(expected: Mapping[str, str], tasks: Mapping[str, Any]) -> Iterator[str]:
    for task_id, status in expected.items():
        task = tasks.get(task_id)
        if task is None:
            yield f"The run has no task '{task_id}'. {suggest(task_id, tasks)}"
        elif task["status"] != status:
            error = task["error"] or ""
            yield f"{task_id} is {task['status']}, not {status}. {error}".strip()


def _false_conditions(conditions: Iterable[str], names: Mapping[str, Any]) -> Iterator[str]:
    for source in conditions:
        try:
            if not Expression(source).holds(names):
                yield f"This is false: {source}"
        except TeamflowError as error:
            yield f"{source}: {error}"
