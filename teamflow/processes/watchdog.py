"""Finds what a run left behind and, as a script, ends it once the runner has died.

The script reads `+GROUP` and `-GROUP` lines until its stdin closes, which the kernel sees to
however the runner ends. It runs outside the package, so it imports nothing of teamflow's.

Only a group that teamflow made is signalled as a group. A process that merely carries the marker
may sit in anyone's group, such as that of a daemon that passed a task's environment to a worker.
Such a stray is signalled alone.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

GRACE = 5.0  # seconds between TERM and KILL
_EXEC_TRIES = 20
_PIPE_SIZE = 64 * 1024
_READ_EVERY_MS = 100
_KILL_WAIT = 1.0  # a process stuck in the kernel outlasts even KILL

# Groups alone miss whatever starts a group of its own, as `timeout` and daemons do, so every
# child also inherits a marker. In CI, Gemini CLI passes on only variables with its own prefix.
MARKER_VARIABLES = ("TEAMFLOW_SUPERVISORS", "GEMINI_CLI_TEAMFLOW_SUPERVISORS")
# A process that has left its task's group is spared if this is set in its environment.
KEEP_VARIABLE = "TEAMFLOW_KEEP_DAEMONS"


@dataclass
class Survivors:
    """What still runs: groups that teamflow made, and marked processes outside those groups."""

    groups: set[int] = field(default_factory=set)
    strays: set[psutil.Process] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.groups or self.strays)

    def without(self, other: "Survivors") -> "Survivors":
        return Survivors(self.groups - other.groups, self.strays - other.strays)

    def add(self, other: "Survivors") -> None:
        self.groups |= other.groups
        self.strays |= other.strays

    def send_signal(self, number: int) -> None:
        for group in self.groups:
            signal_group(group, number)
        for stray in self.strays:
            # psutil compares start times, so it refuses a process id that has been reused.
            with suppress(psutil.Error):
                stray.send_signal(number)


def find_survivors(groups: set[int], marker: str | None = None) -> Survivors:
    """Those of our `groups` that have a living member, and whatever else carries `marker`."""
    found = Survivors()
    groups = {group for group in groups if signal_group(group, 0)}
    if not groups and not marker:
        return found
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            _add_if_ours(found, psutil.Process(pid), groups, marker)
    return found


def _add_if_ours(
    found: Survivors, process: psutil.Process, groups: set[int], marker: str | None
) -> None:
    group = os.getpgid(process.pid)
    if group in groups:
        # A signal reaches zombies too, and in a container there may be nobody to reap them.
        if process.status() != psutil.STATUS_ZOMBIE:
            found.groups.add(group)
    elif marker and _is_marked(_environment(process), marker):
        found.strays.add(process)


def _is_marked(environment: dict[str, str], marker: str) -> bool:
    asks_to_be_kept = environment.get(KEEP_VARIABLE, "").lower() not in ("", "0", "false")
    if asks_to_be_kept:
        return False
    return any(marker in value for value in environment.values())


def _environment(process: psutil.Process) -> dict[str, str]:
    """A process's variables. They read as empty during an exec, so this waits for one to end."""
    for _ in range(_EXEC_TRIES):
        if environment := process.environ():
            return environment
        is_in_exec = not process.cmdline() and process.exe()
        if not is_in_exec:
            break
        time.sleep(0.001)
    return process.environ()


def signal_group(group: int, number: int) -> bool:
    """Signal a group that teamflow made. False if there is no such group."""
    # To the kernel, group 0 is the caller's own and group 1 is every process of the user's.
    if group <= 1 or group == os.getpgrp():
        return False
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def end_survivors(
    groups: set[int],
    marker: str | None = None,
    grace: float = GRACE,
    hurried: Callable[[], bool] = lambda: False,
    choose: Callable[[Survivors], Survivors] = lambda survivors: survivors,
) -> Iterator[float]:
    """Send each survivor one TERM, and KILL after `grace` or as soon as `hurried` is true.

    It yields the pauses to take between looks, so that both trio and plain code can drive it.
    `choose` is shown the survivors before each signal, and returns those that are to get it.
    """
    warned = Survivors()
    deadline = time.monotonic() + grace
    pause = 0.002
    while survivors := choose(find_survivors(groups, marker)):
        groups = survivors.groups  # Once a group is empty, its number may go to a stranger.
        if hurried():
            deadline = min(deadline, time.monotonic())
        overdue = time.monotonic() - deadline
        if overdue > _KILL_WAIT:
            return
        if overdue >= 0:
            survivors.send_signal(signal.SIGKILL)
        else:
            survivors.without(warned).send_signal(signal.SIGTERM)
        warned.add(survivors)
        yield pause
        pause = min(pause * 2, 0.05)


def _read_group_changes() -> Iterator[int]:
    """The numbers that the runner sends on stdin, until it closes.

    They are read in batches, because waking for each line would slow the runner's every spawn.
    """
    closing = select.poll()
    closing.register(0, select.POLLHUP)
    rest = b""
    while data := os.read(0, _PIPE_SIZE):
        *lines, rest = (rest + data).split(b"\n")
        yield from map(int, lines)
        closing.poll(_READ_EVERY_MS)


def _watch(marker: str) -> None:
    # Whatever cancels the runner's whole tree must not stop its clean-up.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    groups: set[int] = set()
    for change in _read_group_changes():
        if change > 0:
            groups.add(change)
        else:
            groups.discard(-change)
    for pause in end_survivors(groups, marker):
        time.sleep(pause)


if __name__ == "__main__":
    _watch(sys.argv[1])
