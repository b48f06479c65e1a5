"""Running a program to its end, and collecting its output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from teamflow.processes.errors import ProcessError
from teamflow.processes.process import Process, Sink

_MB = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Finished:
    """What became of a program that has exited."""

    exit_code: int  # 128 + N if signal N ended it
    stdout: bytes
    stderr: str  # only the last few kilobytes
    leftovers: tuple[str, ...] = ()  # what it left running in its group, which was then ended


async def run(
    argv: Sequence[str],
    *,
    cwd: Path | str,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    on_stdout: Sink | None = None,
    on_stderr: Sink | None = None,
    max_output: int | None = 64 * _MB,
) -> Finished:
    """Run a program until it exits. `env` is its whole environment, by default this process's.

    Cancelling the call sends its group TERM and, after a grace period, KILL. With
    `max_output=None`, stdout is not collected, and goes only to `on_stdout`.
    """
    stdout = bytearray()

    def collect(data: bytes) -> None:
        if max_output is not None:
            if len(stdout) + len(data) > max_output:
                limit = _describe_size(max_output)
                raise ProcessError(f"The output of {argv[0]!r} is over the limit of {limit}.")
            stdout.extend(data)
        if on_stdout:
            on_stdout(data)

    await trio.lowlevel.checkpoint_if_cancelled()
    process = Process(
        argv, cwd, env, takes_input=bool(stdin), on_stdout=collect, on_stderr=on_stderr
    )
    try:
        process.write(stdin, last=True)
        await process.serve()
    finally:
        await process.close()
    assert process.exit_code is not None
    return Finished(process.exit_code, bytes(stdout), process.stderr, tuple(process.leftovers))


def _describe_size(size: int) -> str:
    if size >= _MB:
        return f"{size // _MB} MB"
    return f"{size:,} bytes"
