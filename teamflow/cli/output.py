"""Results go to stdout and everything else to stderr. Neither may be able to stop a run."""

import json
import os
import sys
from typing import Any, TextIO

from teamflow.text import printable


def echo(text: str) -> None:
    """Print a result for people."""
    _write(sys.stdout, printable(text) + "\n")


def echo_data(text: str) -> None:
    """Print a result that a program may be reading: it is exact, unless a person or CI log is."""
    shown = (sys.stdout and sys.stdout.isatty()) or (_in_ci() and _shares_the_log())
    _write(sys.stdout, (printable(text) if shown else text) + "\n" * (not text.endswith("\n")))


def echo_json(value: Any) -> None:
    # The escape spells the same string, and keeps a CI runner from reading it as a command.
    _write(sys.stdout, json.dumps(value, indent=2).replace("##", "#\\u0023") + "\n")


def note(text: str) -> None:
    """Print progress, a warning or an error."""
    _write(sys.stderr, printable(text) + "\n")


def note_markup(text: str) -> None:
    """Print our own colours or CI log commands. The caller has escaped any other text."""
    _write(sys.stderr, text + "\n")


def _in_ci() -> bool:
    return any(name in os.environ for name in ("CI", "GITHUB_ACTIONS", "GITLAB_CI"))


def _shares_the_log() -> bool:
    """A CI runner reads stdout through a pipe, so only a file is surely somebody else's."""
    return bool(sys.stdout) and not sys.stdout.seekable()


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    try:
        stream.buffer.write(text.encode(errors="replace"))
        stream.buffer.flush()
    except OSError as error:
        # Without this, Python reports the same error again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise
