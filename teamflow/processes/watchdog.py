"""Finds what a run left behind and, as a script, ends it once the runner has died.

The script reads `+GROUP` and `-GROUP` lines until its stdin closes, which the kernel sees to
however the runner ends. It runs outside the package, so it imports nothing of teamflow's.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator

GRACE = 5.0  # seconds between TERM and KILL
_EXEC_TRIES = 20
_PIPE_SIZE = 64 * 1024
_READ_EVERY_MS = 100
_KILL_WAIT = 1.0  # a process stuck in the kernel outlasts even KILL

# Groups alone miss whatever starts a group of its own, as `timeout` and daemons do, so every
# child also inherits a marker. In CI, Gemini CLI passes on only variables with its own prefix.
MARKER_VARIABLES = ("TEAMFLOW_SUPERVISORS", "GEMINI_CLI_TEAMFLOW_SUPERVISORS")


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib is slow to import)
        return file.readall()


def _environment(pid: str) -> bytes:
    # It reads as empty in the middle of an exec, which is where a daemon that has just started is.
    for _ in range(_EXEC_TRIES):
        if variables := _read(f"/proc/{pid}/environ"):
            return variables
        if _read(f"/proc/{pid}/cmdline"):
            break
        time.sleep(0.001)
    return _read(f"/proc/{pid}/environ")


def _groups_in_proc(known: set[int], marker: str | None) -> Iterator[int]:
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        try:
            state, _, group = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split(None, 3)[:3]
            if state == b"Z" or group == b"0":  # dead, or the kernel's own
                continue
            if int(group) in known or (marker and marker.encode() in _environment(pid)):
                yield int(group)
        except (OSError, ValueError):
            continue


def _groups_by_psutil(known: set[int], marker: str | None) -> Iterator[int]:
    import psutil

    for process in psutil.process_iter():
        try:
            group = os.getpgid(process.pid)
            ours = group in known or (marker and marker in " ".join(process.environ().values()))
            if ours and process.status() != psutil.STATUS_ZOMBIE:
                yield group
        except (OSError, psutil.Error):
            continue


def living_groups(known: set[int], marker: str | None = None) -> set[int]:
    """Those of `known` that have a living member, and the groups of all that carry `marker`."""
    # A signal reaches zombies too, and in a container there may be nobody to reap them.
    known = {group for group in known if signal_group(group, 0)}
    if not known and not marker:
        return set()
    find = _groups_in_proc if sys.platform == "linux" else _groups_by_psutil
    return set(find(known, marker))


def signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def ending(
    groups: set[int],
    marker: str | None = None,
    grace: float = GRACE,
    hurried: Callable[[], bool] = bool,
) -> Iterator[float]:
    """Send each group one TERM, and KILL after `grace`. Yields the pauses to take."""
    warned: set[int] = set()
    deadline = time.monotonic() + grace
    pause = 0.002
    while groups := living_groups(groups, marker):
        if hurried():
            deadline = min(deadline, time.monotonic())
        overdue = time.monotonic() - deadline
        if overdue > _KILL_WAIT:
            return
        for group in groups if overdue >= 0 else groups - warned:
            signal_group(group, signal.SIGKILL if overdue >= 0 else signal.SIGTERM)
        warned |= groups
        yield pause
        pause = min(pause * 2, 0.05)


def _changes() -> Iterator[int]:
    # Woken by the pipe's closing, and not by each line, which would slow the runner's every spawn.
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
    for change in _changes():
        if change > 0:
            groups.add(change)
        else:
            groups.discard(-change)
    for pause in ending(groups, marker):
        time.sleep(pause)


if __name__ == "__main__":
    sys.path += sys.argv[2:]  # where the runner finds psutil
    _watch(sys.argv[1])
