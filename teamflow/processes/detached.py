"""Starting a run in a teamflow process of its own, which outlives the one that started it.

The starter waits until the run has begun, so that it can pass on a refusal. The new process tells
it so through a pipe, whose number it finds in a variable.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from teamflow.errors import TeamflowError
from teamflow.processes.watchdog import MARKER_VARIABLES

_PIPE_VARIABLE = "TEAMFLOW_STARTER_PIPE"
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")  # as a shell writes for `<(command)`


@dataclass(frozen=True)
class DetachedStart:
    """What the new process did, up to the start of its run or else to its own end."""

    folder: Path | None  # of the run; None if it ended without starting one
    exit_code: int
    stdout: str
    stderr: str


def start_run(arguments: Sequence[str], cwd: Path | None = None) -> Path:
    """Start a run, as `teamflow ARGUMENTS --detach` does, and return its folder."""
    started = start(arguments, cwd)
    if started.folder is None:
        raise TeamflowError(started.stderr.strip() or "The run did not start.")
    return started.folder


def start(
    arguments: Sequence[str], cwd: Path | None = None, *, with_our_input: bool = False
) -> DetachedStart:
    """Run `teamflow ARGUMENTS` until it has started a run, or has ended.

    With `with_our_input`, it may read an input from our stdin, or from a pipe that we were given.
    """
    reading, writing = os.pipe()
    # Without the markers, no watchdog of ours takes it for something that was left behind.
    env = {name: value for name, value in os.environ.items() if name not in MARKER_VARIABLES}
    inherited = _descriptors_in(arguments) if with_our_input else []
    with (
        os.fdopen(reading, "rb") as pipe,
        TemporaryFile() as stdout,
        TemporaryFile() as stderr,
    ):
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "teamflow", *arguments],
                cwd=cwd,
                env=env | {_PIPE_VARIABLE: str(writing)},
                stdin=None if with_our_input else subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[writing, *inherited],
                start_new_session=True,
            )
        finally:
            os.close(writing)
        folder = _wait_for_start(process, pipe)
        return DetachedStart(folder, process.returncode or 0, _text_of(stdout), _text_of(stderr))


def _descriptors_in(arguments: Sequence[str]) -> list[int]:
    named = [int(number) for argument in arguments for number in _DESCRIPTOR.findall(argument)]
    return [number for number in named if Path(f"/dev/fd/{number}").exists()]


def _wait_for_start(process: subprocess.Popen[bytes], pipe: IO[bytes]) -> Path | None:
    try:
        folder = pipe.read()
    except KeyboardInterrupt:  # It has a session of its own, which the Ctrl-C doesn't reach.
        process.terminate()
        raise
    if not folder:
        process.wait()
        return None
    threading.Thread(target=process.wait, daemon=True).start()  # or it would stay as a zombie
    return Path(os.fsdecode(folder))


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


class Starter:
    """The process that started this one, and that waits to hear of its run."""

    def __init__(self, pipe: int) -> None:
        self._pipe = pipe

    @classmethod
    def find(cls) -> Starter | None:
        """There is one only in a detached process. No task inherits its variable or its pipe."""
        number = os.environ.pop(_PIPE_VARIABLE, None)
        if number is None:
            return None
        os.set_inheritable(int(number), False)
        return cls(int(number))

    def let_go(self, folder: Path, log: Path) -> None:
        """Tell it the run's folder. From now on this process reads nothing, and prints to `log`."""
        with Path(os.devnull).open("rb") as nothing, log.open("ab") as output:
            os.dup2(nothing.fileno(), 0)
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
        try:
            os.write(self._pipe, os.fsencode(folder))
        except BrokenPipeError:
            pass  # It has been killed, which is no reason to stop the run.
        finally:
            os.close(self._pipe)
