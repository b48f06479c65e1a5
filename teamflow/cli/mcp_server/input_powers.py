"""Finds the inputs through which whoever sets them could run a command, or get past a question.

`type: command` says so outright. For a recipe that doesn't use it, the input is followed to where
it lands. That can't see into a script, so it finds the usual ways and not every one.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from teamflow.recipe import structure
from teamflow.recipe.model import (
    Action,
    Agent,
    Approval,
    ChildRecipe,
    Group,
    Recipe,
    Shell,
    TaskSpec,
)
from teamflow.recipe.templates.template import Template

# The keys of a teammate or a backend that give no say in what is run, or with which rights.
_HARMLESS_KEYS = ("prompt", "model", "effort", "max_turns", "backend", "parallel")
_SCRIPT_FLAG = r"-[a-z]*[ce]"  # as in `bash -c`, `python -c` and `node -e`
_RUNS_ITS_ARGUMENT = "eval|exec|env|time|nice|xargs|source|sh|bash|python3?|node"
_BEFORE_A_COMMAND = rf"^|[;&|(`]|\b(?:{_RUNS_ITS_ARGUMENT}|if|then|else|do)\s|\s{_SCRIPT_FLAG}\s"
_READS_A_SCRIPT = re.compile(r"\s*(sh|bash|python3?|node)( +-\w*)*\s*")


@dataclass
class InputPowers:
    """The names of a recipe's inputs, by what they can do."""

    commands: set[str] = field(default_factory=set)
    approvals: set[str] = field(default_factory=set)  # they decide whether a person is asked


@dataclass(frozen=True)
class _Around:
    """What a task has from the groups around it."""

    env: Mapping[str, Template] = field(default_factory=dict)
    items: Template | None = None


def powers_of_inputs(recipe: Recipe) -> InputPowers:
    powers = InputPowers({name for name, spec in recipe.inputs.items() if spec.is_command})
    for settings in (*recipe.teammates.values(), *recipe.backends.values()):
        for key, value in _parts(settings).items():
            if key not in _HARMLESS_KEYS:
                powers.commands |= _inputs_in([value], recipe, _Around())
    if recipe.workspace:
        powers.commands |= _inputs_in([recipe.workspace.setup], recipe, _Around())
    _add_tasks(powers, recipe, recipe.tasks, _Around())
    # With `choices`, or as a number, a value can be only what the recipe's author had in mind.
    powers.commands -= {name for name in recipe.inputs if not _takes_any_text(recipe, name)}
    return powers


def _takes_any_text(recipe: Recipe, name: str) -> bool:
    spec = recipe.inputs[name]
    return spec.choices is None and spec.type in ("string", "list", "object")


def _add_tasks(
    powers: InputPowers, recipe: Recipe, tasks: Mapping[str, TaskSpec], outer: _Around
) -> None:
    for task in tasks.values():
        around = replace(outer, env={**outer.env, **task.env}, items=task.for_each or outer.items)
        commands = list(_run_as_commands(task, around))
        approvals = list(_deciding_on_approval(task, recipe))
        if isinstance(task.work, ChildRecipe):
            child = powers_of_inputs(task.work.recipe)
            arguments = _parts(task.work.arguments)
            commands += [arguments.get(name) for name in child.commands]
            approvals += [arguments.get(name) for name in child.approvals]
        powers.commands |= _inputs_in(commands, recipe, around)
        powers.approvals |= _inputs_in(approvals, recipe, around)
        if isinstance(task.work, Group):
            _add_tasks(powers, recipe, task.work.tasks, around)


def _run_as_commands(task: TaskSpec, around: _Around) -> Iterator[Any]:
    work = task.work
    if isinstance(work, Action):
        yield _parts(work.arguments).get("test")
    if isinstance(work, Agent):
        yield work.overrides.get("access")
    if not isinstance(work, Shell):
        return
    if isinstance(work.command, str):
        script = work.command
    else:
        script = " ".join(str(word.source) for word in work.command)
        yield work.command[0]
        for before, word in pairwise(work.command):
            if re.fullmatch(f"{_SCRIPT_FLAG}|{_RUNS_ITS_ARGUMENT}", str(before.source)):
                yield word
    if _READS_A_SCRIPT.fullmatch(script):
        yield work.stdin
    for name, value in around.env.items():
        use = rf"""(?:{_BEFORE_A_COMMAND})\s*["']?\$\{{?{re.escape(name)}\b"""
        if re.search(use, script, re.MULTILINE):
            yield value


def _deciding_on_approval(task: TaskSpec, recipe: Recipe) -> Iterator[Any]:
    """The templates by which a question could be skipped, or be left to take its default."""
    if not any(
        delivers_patch(each) for top in recipe.tasks.values() for each in structure.walk(top)
    ):
        return
    inside = list(structure.walk(task))
    if any(isinstance(each.work, Approval) for each in inside):
        yield task.when
    if isinstance(task.work, Approval):
        yield task.work.default
        yield from task.from_inputs.values()
    if any(map(delivers_patch, inside)):
        yield task.when


def delivers_patch(task: TaskSpec) -> bool:
    """Whether it puts a patch into the user's files or branches."""
    work = task.work
    if isinstance(work, Shell):
        return work.stdin is not None and any("patch" in each.chain for each in work.stdin.mentions)
    return isinstance(work, Action) and work.traits.delivers_patch


def _parts(template: Template) -> Mapping[str, Any]:
    return template.source if isinstance(template.source, Mapping) else {"": template}


def _inputs_in(values: list[Any], recipe: Recipe, around: _Around) -> set[str]:
    names: set[str] = set()
    for mention in Template(values).mentions:
        match mention.chain:
            case ("inputs", str(name), *_):
                names.add(name)
            case ("inputs", *_):
                names |= set(recipe.inputs)
            case ("item", *_):
                names |= _inputs_in([around.items], recipe, _Around())
    return names
