"""What each tool does. Every reply is plain data, and every refusal a `TeamflowError`."""

import json
import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from teamflow import shipped
from teamflow.cli.mcp_server.permissions import Permissions
from teamflow.errors import TeamflowError, suggest
from teamflow.loading import Loading
from teamflow.processes import detached
from teamflow.recipe import finding
from teamflow.recipe.inputs import bind_inputs
from teamflow.recipe.model import Input, Recipe
from teamflow.results import RunStatus, Status, TaskResult
from teamflow.runner.notify import describe_question
from teamflow.store.masking import Masker
from teamflow.store.runs import requests
from teamflow.store.runs.layout import Store
from teamflow.store.runs.location import project_root
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.task_lookup import find_task
from teamflow.store.runs.waiting_questions import find_question, waiting_questions
from teamflow.store.secret_markers import map_strings
from teamflow.text import one_line

# Clients cut a long reply off at its end, or refuse it.
_LONGEST_TEXT = 20_000
_MOST_TASKS = 100
_POLL_SECONDS = 0.2
_SECONDS_FOR_AN_ANSWER = 20  # to be taken by the runner


class RunTools:
    """The tools of one server, which keeps to the project that it was started in."""

    def __init__(self, store: Store, permissions: Permissions) -> None:
        self._store = store
        self._permissions = permissions
        self._root = project_root(Path.cwd())
        self.masked = Masker(os.environ).data

    def list_recipes(self) -> list[dict[str, Any]]:
        return [self._describe_recipe(name, path) for name, path in self._recipes().items()]

    def start_run(self, recipe: str, inputs: Mapping[str, Any] | None = None) -> dict[str, Any]:
        recipes = self._recipes()
        if recipe not in recipes:
            raise TeamflowError(f"The project has no recipe '{recipe}'. {suggest(recipe, recipes)}")
        loaded = Loading(recipes[recipe]).load()
        bound = bind_inputs(loaded, inputs or {})
        given = {name: bound[name] for name, value in (inputs or {}).items() if value is not None}
        self._permissions.check_inputs(loaded, given)
        with tempfile.TemporaryDirectory(prefix="teamflow-inputs-") as folder:
            flags = _input_flags(given, Path(folder))
            store = f"--store={self._store.path}"
            started = detached.start_run(["run", str(recipes[recipe]), *flags, store])
        return {"run": started.name, "status": str(RunStatus.RUNNING)}

    def run_status(self, run: str, wait: float = 0, task: str | None = None) -> dict[str, Any]:
        stored = self._open(run)
        deadline = time.monotonic() + wait
        while _is_at_work(stored) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            stored.refresh()
        reply = _describe_task(find_task(stored, task)) if task else self._describe_run(stored)
        shortened: dict[str, Any] = map_strings(reply, _without_middle)
        return shortened

    def answer(
        self, run: str, value: str, task: str | None = None, comment: str | None = None
    ) -> dict[str, Any]:
        stored = self._open(run)
        recipe = self._recipe_of(stored)
        question = find_question(stored, task)
        self._permissions.check_answer(question, value, stored, recipe)
        # With the fingerprint, the answer can't go to a question that has taken this one's place.
        requests.answer(stored, question.id, value, comment, shown=question.fingerprint)
        _see_answer_taken(stored, question)
        return {"run": stored.header.id, "answered": question.id}

    def _recipes(self) -> dict[str, Path]:
        """The project's own by their paths, and the shipped ones by their names."""
        recipes = {}
        for path in finding.recipes_in(self._root):
            if path.resolve().is_relative_to(self._root):
                recipes[str(path.relative_to(self._root))] = path
        for name, path in shipped.recipes().items():
            if f"{name}.yaml" not in recipes:  # The project's copy takes its place.
                recipes[name] = path
        return recipes

    def _recipe_of(self, run: StoredRun) -> Recipe:
        """An answer may lead to a resume, so it too is only for the recipes that may be started."""
        header = run.header
        _, path = header.places(run.folder)
        allowed = [*self._recipes().values(), *shipped.recipes().values()]
        if path.resolve() not in map(Path.resolve, allowed):
            raise TeamflowError(
                f"Run {header.id} is of {path}, which is not one of the project's recipes. "
                "Only the user can answer it."
            )
        return Loading(path).load()

    def _open(self, run: str) -> StoredRun:
        """A run of this store. A path could name any run on the machine."""
        folder = self._store.find(run) if run else None
        if folder is None or folder not in self._store.runs():
            raise TeamflowError(f"No run '{run}' in {self._store.path}.")
        return StoredRun(folder)

    def _describe_recipe(self, name: str, path: Path) -> dict[str, Any]:
        try:
            recipe = Loading(path).load()
        except TeamflowError as error:
            return {"recipe": name, "error": one_line(str(error))}
        limits = self._permissions.limits_on_inputs(recipe)
        inputs = {
            key: _describe_input(spec, limits.get(key)) for key, spec in recipe.inputs.items()
        }
        return {"recipe": name, "description": recipe.description, "inputs": inputs}

    def _describe_run(self, run: StoredRun) -> dict[str, Any]:
        outcome = run.outcome
        tasks = {task.id: _standing(task, run) for task in run.working_tasks[-_MOST_TASKS:]}
        reply = {
            "run": run.header.id,
            "name": run.header.name,
            "status": str(run.status),
            "questions": [describe_question(task) for task in waiting_questions(run)],
            "reasons": outcome.reasons,
            "gaps": outcome.gaps,
            "findings": outcome.findings,
            "output": outcome.output,
            "usage": asdict(run.usage),
            "tasks": tasks,
        }
        if outcome.findings and outcome.output == outcome.findings:
            reply["output"] = None
        if left_out := len(run.working_tasks) - len(tasks):
            reply["tasks_left_out"] = left_out
        return reply


def _input_flags(inputs: Mapping[str, Any], folder: Path) -> list[str]:
    """Each value goes in a file, since it may be long, or itself begin with `@`."""
    flags = []
    for number, (name, value) in enumerate(inputs.items()):
        path = folder / str(number)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        path.write_text(text, encoding="utf-8", errors="replace")
        flags.append(f"--input={name}=@{path}")
    return flags


def _is_at_work(run: StoredRun) -> bool:
    return run.status is RunStatus.RUNNING and not waiting_questions(run)


def _see_answer_taken(run: StoredRun, question: TaskResult) -> None:
    """Resume the run if it has stopped. A live one may yet stop without having seen the answer."""
    has_resumed = False
    deadline = time.monotonic() + _SECONDS_FOR_AN_ANSWER
    while time.monotonic() < deadline:
        run.refresh()
        now = run.tasks.get(question.id)
        if now and now.status is not Status.WAITING and run.status is not RunStatus.WAITING:
            return
        if not run.folder.is_live():
            if has_resumed:
                return
            has_resumed = True
            detached.start_run(["resume", str(run.folder.path)])
        time.sleep(_POLL_SECONDS)


def _describe_input(spec: Input, allowed: list[Any] | None) -> dict[str, Any]:
    described: dict[str, Any] = {
        "type": spec.type,
        "description": spec.description,
        "required": spec.required,
    }
    if not spec.required:
        described["default"] = spec.default
    if allowed is not None or spec.choices is not None:
        described["choices"] = allowed if allowed is not None else spec.choices
    return described


def _standing(task: TaskResult, run: StoredRun) -> str:
    status = run.shown_status(task)
    if why := run.why(task):
        return f"{status}: {one_line(why)}"
    return str(status)


def _describe_task(task: TaskResult) -> dict[str, Any]:
    facts = {"output": task.output, "error": task.error, "patch": task.patch}
    return {"task": task.id, "status": str(task.status), **facts}


def _without_middle(text: str) -> str:
    if len(text) <= _LONGEST_TEXT:
        return text
    half = _LONGEST_TEXT // 2
    left_out = len(text) - _LONGEST_TEXT
    return f"{text[:half]}\n[… {left_out:,} characters are left out …]\n{text[-half:]}"
