"""Mocks: scripted answers in place of tasks, for `--mock` and for recipe tests."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trio

from teamflow import shipped
from teamflow.errors import TeamflowError, suggest
from teamflow.questions import Answer
from teamflow.recipe import structure
from teamflow.recipe.model import Agent, ChildRecipe, Recipe, TaskSpec
from teamflow.recipe.templates.template import is_template
from teamflow.recipe.values import as_text, listed, seconds
from teamflow.recipe.yaml.documents import read_document
from teamflow.results import TaskResult
from teamflow.scheduler.jobs import AttemptResult
from teamflow.task_ids import first_of_its_kind, without_items, without_rounds

# What each expansion adds to a task's id, for its first item or round.
_FIRST_SUFFIXES = {
    "for_each": ["[0]"],
    "repeat": ["#1"],
    "plan": [".plan#1", ".approval#1", ".work"],
}
_WORDS_FOR_YES = ("yes", "y", "true", "approve", "approved")


@dataclass(frozen=True)
class MockStep:
    """One scripted answer or failure, with the keys that it has in a mock file."""

    reply: Any = None
    ask: str | None = None
    answer: Any = None
    error: str | None = None
    delay: float | str = 0
    exit_code: int | None = None
    patch: str | None = None

    @property
    def text(self) -> str:
        if self.reply is None:
            return ""
        return as_text(self.reply)

    def answer_to(self, question: TaskResult) -> Answer:
        """The step as a person's answer. The scheduler checks that it is one of the choices."""
        text = self.text if self.answer is None else as_text(self.answer)
        if question.expects is not None and not isinstance(self.reply, bool | dict):
            return Answer(value=text)
        if isinstance(self.reply, dict):
            comment = str(self.reply.get("comment") or "")
            return Answer(self.reply.get("approved") is True, comment, question.default)
        return Answer(text.strip().lower() in _WORDS_FOR_YES, self.error or "", question.default)


@dataclass(frozen=True)
class MockScript:
    """The steps for one task. They carry on through its attempts, repair turns and rounds."""

    task: str
    steps: tuple[MockStep, ...]
    played: Counter[str]  # how many of these steps each task has had

    async def play(self, result: AttemptResult) -> MockStep:
        """Wait for the next step's delay, and return it. The last step repeats."""
        if not self.steps:
            raise TeamflowError(f"The mock has no step for '{self.task}', and it needs a model.")
        index = min(self.played[self.task], len(self.steps) - 1)
        step = self.steps[index]
        self.played[self.task] += 1
        await trio.sleep(seconds(str(step.delay)) or 0)
        result.patch = step.patch
        return step


@dataclass(frozen=True)
class _MockEntry:
    """One key of a mock, with its steps. Each task that the key matches plays them by itself."""

    pattern: re.Pattern[str]
    steps: tuple[MockStep, ...]
    played: Counter[str] = field(default_factory=Counter)


class Mocks:
    """A whole mock. A task gets the steps of the first key that matches its id."""

    def __init__(self, entries: Mapping[str, Any], path: Path | None = None) -> None:
        self.path = path
        self._entries: dict[str, _MockEntry] = {}
        for key, written in entries.items():
            steps = tuple(MockStep(**step) for step in listed(written))
            self._entries[key] = _MockEntry(_pattern(key), steps)

    @classmethod
    def read(cls, path: Path) -> Mocks:
        return cls(read_document(path, shipped.schema("mock")), path)

    def covers(self, task: str) -> bool:
        return bool(self.script_for(task).steps)

    def covers_group(self, group: str) -> bool:
        """Whether a key replaces a whole group. Only its name does: a pattern means its tasks."""
        return any(name in self._entries for name in _names_of(group))

    def script_for(self, task: str) -> MockScript:
        names = _names_of(task)
        for entry in self._entries.values():
            if any(entry.pattern.fullmatch(name) for name in names):
                return MockScript(without_rounds(task), entry.steps, entry.played)
        return MockScript(task, (), Counter())

    def unmatched_keys(self, recipe: Recipe) -> Iterator[str]:
        """A message for each key that can match no task, since the task that it meant would run."""
        plain_tasks = {f"{teammate}@1" for teammate in recipe.teammates}  # wake-ups
        groups: set[str] = set()
        for task_id, task in _first_ids(recipe, recipe.tasks):
            names = _names_of(first_of_its_kind(task_id))
            if structure.inner_tasks(task):
                groups.update(names)
            else:
                plain_tasks.update(names)
        known = plain_tasks | groups
        for key in self._entries:
            # Only the run knows how many items, rounds, attempts and wake-ups there will be.
            first = first_of_its_kind(key)
            pattern = _pattern(first)
            if first not in known and not any(pattern.fullmatch(name) for name in plain_tasks):
                yield f"The mock's '{key}' matches no task. {suggest(key, known)}"


def _first_ids(
    recipe: Recipe, tasks: Mapping[str, TaskSpec], prefix: str = ""
) -> Iterator[tuple[str, TaskSpec]]:
    """The ids that a mock may be asked for, as they are for a first item and a first round."""
    for name, task in tasks.items():
        inner_recipe = task.work.recipe if isinstance(task.work, ChildRecipe) else recipe
        for task_id in _expanded_ids(prefix + name, task, recipe):
            yield task_id, task
            yield from _first_ids(inner_recipe, structure.inner_tasks(task), f"{task_id}.")


def _expanded_ids(task_id: str, task: TaskSpec, recipe: Recipe) -> list[str]:
    ids = [task_id]
    for expansion in structure.layers(task)[:-1]:
        if expansion == "panel":
            suffixes = [f"[{member}]" for member in _panel_members(task, recipe)]
        else:
            suffixes = _FIRST_SUFFIXES[expansion]
        ids = [outer + suffix for outer in ids for suffix in suffixes]
    return ids


def _panel_members(task: TaskSpec, recipe: Recipe) -> list[str]:
    assert isinstance(task.work, Agent)
    names = [teammate.source for teammate in task.work.teammates]
    if any(is_template(name) for name in names):  # It could turn out to be anybody.
        return list(recipe.teammates)
    return names


def _pattern(key: str) -> re.Pattern[str]:
    """A key as a pattern in which only `*` is special, since ids hold brackets and dots."""
    literals = re.split(r"\*+", key)
    return re.compile(".*".join(re.escape(literal) for literal in literals))


def _names_of(task: str) -> tuple[str, ...]:
    """What a key may call a task: its id, that without rounds, and that without items too."""
    any_round = without_rounds(task)
    return task, any_round, without_items(any_round)
