"""Checking an input of `type: command` before the run, so that no turn is paid for to find a typo.

Only what is sure to fail is refused. A task may yet write the script that a path names, and
whatever follows the first program may rest on what that one does.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from teamflow import processes
from teamflow.errors import TeamflowError, nearest
from teamflow.recipe import structure
from teamflow.recipe.model import ChildRecipe, Recipe
from teamflow.text import last_lines

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_PLAIN_NAME = re.compile(r"\w[\w.+-]*")
_PLAIN_PATH = re.compile(r"[\w.+-]*(/[\w.+-]+)+")


def _commands_in(recipe: Recipe, inputs: Mapping[str, Any]) -> dict[str, str]:
    """Those of these inputs that are commands, and not blank."""
    names = [name for name, spec in recipe.inputs.items() if spec.is_command]
    return {name: inputs[name] for name in names if (inputs.get(name) or "").strip()}


async def check_commands(
    recipe: Recipe, inputs: Mapping[str, Any], cwd: Path, *, runs_here: bool, has_setup: bool
) -> list[str]:
    """Refuse a command that can't work, and return a warning for each that may not."""
    for name, command in _commands_in(recipe, inputs).items():
        await _check_syntax(name, command, cwd)
    if has_setup or not runs_here:  # Set-up may install them, so they are looked for after it.
        return []
    return await look_for_programs(recipe, inputs, cwd, os.environ)


async def look_for_programs(
    recipe: Recipe, inputs: Mapping[str, Any], cwd: Path, env: Mapping[str, str]
) -> list[str]:
    """Raise if a command's program is missing, but only warn of one that a task may provide."""
    warnings = []
    for name, command in _commands_in(recipe, inputs).items():
        program = first_program(command)
        if program is None or await _is_found(program, cwd, env):
            continue
        if "/" in program:
            if "cd" not in command.split():
                warnings.append(f"The input '{name}' runs {program}, which isn't there yet.")
        elif _may_provide_programs(recipe):
            warnings.append(f"The input '{name}' runs {program}, which isn't on your PATH now.")
        else:
            raise TeamflowError(_not_found(name, program, env))
    return warnings


async def _check_syntax(name: str, command: str, cwd: Path) -> None:
    # A command may switch extended globs on, which bash can't see without running it.
    argv = ["bash", "-n", "-O", "extglob"]
    finished = await processes.run(argv, cwd=cwd, stdin=command.encode(errors="replace"))
    if finished.exit_code:
        reason = last_lines(finished.stderr, 2).splitlines()[0].removeprefix("bash: ")
        raise TeamflowError(f"The input '{name}' is not a command that bash can read: {reason}.")


def first_program(command: str) -> str | None:
    """The program without which the command must fail, if that is plain to see."""
    words = shlex.shlex(command.strip().partition("\n")[0], posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        rest = list(words)
    except ValueError:  # A quote goes on in the next line.
        return None
    if "||" in rest or "()" in rest or "(" in rest:  # It has a fallback, or defines a function.
        return None
    while rest:
        if rest[0] == "cd" and rest[2:3] in (["&&"], [";"]) and not _path_is_relative():
            del rest[:3]
        elif _ASSIGNMENT.match(rest[0]) and not rest[0].startswith("PATH"):
            del rest[0]
        elif _PLAIN_NAME.fullmatch(rest[0]) or _PLAIN_PATH.fullmatch(rest[0]):
            return rest[0]
        else:
            break
    return None


def _path_is_relative() -> bool:
    """An entry such as `node_modules/.bin` finds other programs after a `cd`."""
    return not all(Path(folder).is_absolute() for folder in os.get_exec_path())


async def _is_found(program: str, cwd: Path, env: Mapping[str, str]) -> bool:
    """bash is asked, since it also knows its own keywords, and the functions that it inherits."""
    argv = ["bash", "-c", 'type -- "$0"', program]
    finished = await processes.run(argv, cwd=cwd, env=env)
    return finished.exit_code == 0


def _not_found(name: str, program: str, env: Mapping[str, str]) -> str:
    message = f"The input '{name}' runs '{program}', and there is no such program on the PATH."
    alike = (other for other in _programs(env) if other[0] == program[0])
    if meant := nearest(program, set(alike)):
        message += f" Did you mean '{meant}'?"
    return f"{message} If a task installs it, write `env {program}`, which isn't checked."


def _programs(env: Mapping[str, str]) -> Iterator[str]:
    for folder in os.get_exec_path(env):
        with suppress(OSError):
            yield from (entry.name for entry in Path(folder).iterdir())


def _may_provide_programs(recipe: Recipe) -> bool:
    """Whether a task has a PATH of its own, or a child recipe sets its worktrees up."""
    for task in (each for top in recipe.tasks.values() for each in structure.walk(top)):
        if "PATH" in task.env or (
            isinstance(task.work, ChildRecipe) and task.work.recipe.workspace
        ):
            return True
    return False
