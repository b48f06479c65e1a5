"""Why a program could not be run, in words that name the fix."""

import errno
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from teamflow.errors import TeamflowError

_LONGEST_STRING = 128 * 1024 - 1  # Linux's limit on one argument or variable


class ProcessError(TeamflowError):
    """A program could not be started, or printed more than it may."""


class ProgramMissing(ProcessError):
    """A program is not installed, or is not where its command says."""


def explain(
    error: OSError | ValueError, argv: Sequence[str], cwd: Path, env: Mapping[str, str]
) -> ProcessError:
    """Turn the system's refusal to start `argv` into an error that names its cause."""
    program = argv[0]
    if cause := _cause(error, argv, cwd, env):
        return ProcessError(f"Can't start {program!r}: {cause}.")
    if "/" in program:
        return ProgramMissing(f"The program {program!r} was not found.")
    return ProgramMissing(f"The program {program!r} was not found on PATH.")


def _cause(
    error: OSError | ValueError, argv: Sequence[str], cwd: Path, env: Mapping[str, str]
) -> str | None:
    """Why the program could not start, or None if it is simply not there."""
    if isinstance(error, ValueError):
        return _invalid_string(argv, env) or str(error)
    if error.errno == errno.E2BIG:
        return _oversized_string(argv, env)
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return "too many open files. Run fewer tasks at once, or raise the limit with `ulimit -n`"
    if not cwd.is_dir():
        return f"there is no directory {cwd}"
    program = argv[0]
    if error.errno == errno.EACCES and "/" in program and (cwd / program).is_file():
        # git on Windows commits a new script without its executable bit.
        return f"{error.strerror}. Make it executable, or put its interpreter before it"
    if error.errno != errno.ENOENT:
        return str(error.strerror)
    if "/" in program and (cwd / program).exists():
        return (
            "the interpreter on its first line (#!) was not found. "
            "Check that line, and that the file has Unix line endings"
        )
    return None


def _labelled_strings(argv: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """Each string that the system hands to a program, under the words that a message calls it."""
    arguments = {f"argument {index}": argument for index, argument in enumerate(argv)}
    variables = {f"the variable {name}": f"{name}={value}" for name, value in env.items()}
    return arguments | variables


def _invalid_string(argv: Sequence[str], env: Mapping[str, str]) -> str | None:
    for label, text in _labelled_strings(argv, env).items():
        if "\0" in text:
            return f"{label} holds a NUL character. Pass the value on stdin instead"
    for name in env:
        if "=" in name:
            return f"{name!r} can't be a variable's name"
    return None


def _oversized_string(argv: Sequence[str], env: Mapping[str, str]) -> str:
    strings = _labelled_strings(argv, env)
    sizes = {label: len(os.fsencode(text)) for label, text in strings.items()}
    largest = max(sizes, key=lambda label: sizes[label])
    if sizes[largest] > _LONGEST_STRING:
        cause = f"{largest} is too large for the system ({sizes[largest]:,} bytes)"
    else:
        cause = f"its arguments and variables are too large together (the largest is {largest})"
    return f"{cause}. Pass the value on stdin instead"
