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
    pass


def explain(
    error: OSError | ValueError, argv: Sequence[str], cwd: Path, env: Mapping[str, str]
) -> ProcessError:
    program = argv[0]
    if isinstance(error, ValueError):
        return ProcessError(f"Can't start {program!r}: {_unfit(argv, env) or error}.")
    if error.errno == errno.E2BIG:
        return ProcessError(f"Can't start {program!r}: {_oversized(argv, env)}.")
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return ProcessError(
            f"Can't start {program!r}: too many open files. "
            "Run fewer tasks at once, or raise the limit with `ulimit -n`."
        )
    if not cwd.is_dir():
        return ProcessError(f"Can't start {program!r}: there is no directory {cwd}.")
    if error.errno != errno.ENOENT:
        return ProcessError(f"Can't start {program!r}: {error.strerror}.")
    if "/" not in program:
        return ProgramMissing(f"The program {program!r} was not found on PATH.")
    if (cwd / program).exists():
        return ProcessError(
            f"Can't start {program!r}: the interpreter on its first line (#!) was not found. "
            "Check that line, and that the file has Unix line endings."
        )
    return ProgramMissing(f"The program {program!r} was not found.")


def _strings(argv: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    return {
        **{f"argument {place}": argument for place, argument in enumerate(argv)},
        **{f"the variable {name}": f"{name}={value}" for name, value in env.items()},
    }


def _unfit(argv: Sequence[str], env: Mapping[str, str]) -> str | None:
    for label, text in _strings(argv, env).items():
        if "\0" in text:
            return f"{label} holds a NUL character. Pass the value on stdin instead"
    return next((f"{name!r} can't be a variable's name" for name in env if "=" in name), None)


def _oversized(argv: Sequence[str], env: Mapping[str, str]) -> str:
    sizes = {label: len(os.fsencode(text)) for label, text in _strings(argv, env).items()}
    largest = max(sizes, key=sizes.__getitem__)
    if sizes[largest] > _LONGEST_STRING:
        cause = f"{largest} is too large for the system ({sizes[largest]:,} bytes)"
    else:
        cause = f"its arguments and variables are too large together (the largest is {largest})"
    return f"{cause}. Pass the value on stdin instead"
