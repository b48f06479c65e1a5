"""Running a program that the person at the terminal works in."""

import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import trio

from teamflow.errors import describe_error
from teamflow.processes.errors import ProcessError
from teamflow.processes.nurseries import nursery
from teamflow.processes.supervisor import FORGE_TOKEN

# The terminal sends these two to the program itself.
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


async def run_in_foreground(argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> int:
    """Give a program the terminal until it exits, and return its exit code.

    No signal ends this process meanwhile, so it can still save what the person has done. The
    program is theirs, so no watchdog ends what they start in it.
    """
    variables = {name: value for name, value in env.items() if name != FORGE_TOKEN}
    with trio.open_signal_receiver(*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP) as signals:
        try:
            process = await trio.lowlevel.open_process(argv, cwd=cwd, env=variables)
        except OSError as error:
            raise ProcessError(f"Can't start {argv[0]}: {describe_error(error)}") from None
        async with nursery() as tasks:
            tasks.start_soon(_pass_on, signals, process)
            exit_code = await process.wait()
            tasks.cancel_scope.cancel()
    return exit_code


async def _pass_on(signals: AsyncIterator[int], process: trio.Process) -> None:
    async for number in signals:
        if number not in _FROM_THE_KEYBOARD:
            process.send_signal(number)
