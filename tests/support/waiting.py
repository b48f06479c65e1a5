"""Waiting for what other processes do."""

import os
import time

from tests.support.isolation import MARKER


def eventually(predicate, timeout=30):
    """The first true value that `predicate` gives."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.02)
    return value


async def eventually_async(predicate, timeout=30):
    """`eventually`, while other trio tasks go on."""
    import trio

    with trio.fail_after(timeout):
        while not (value := predicate()):  # noqa: ASYNC110
            await trio.sleep(0.02)
    return value


def live_processes(containing=""):
    """The `psutil.Process`es that this test started, however indirectly, and that still run."""
    import psutil

    return [
        process
        for process in psutil.process_iter(["environ", "cmdline", "ppid"])
        if (process.info["environ"] or {}).get(MARKER) == os.environ[MARKER]
        and containing in (command := " ".join(process.info["cmdline"] or []))
        # A watchdog that the tests' own process started serves later tests too.
        and not (process.info["ppid"] == os.getpid() and "watchdog" in command)
    ]
