import os
import subprocess
import sys

import psutil
import pytest

from teamflow import processes
from teamflow.processes import watchdog
from tests.support.waiting import eventually, eventually_async, live_processes

RUNNER = """
import contextlib, sys, trio
from teamflow import processes

async def main():
    async with processes.supervised() if sys.argv[1] == "supervised" else contextlib.nullcontext():
        await processes.run(["bash", "-c", sys.argv[2]], cwd=".")

trio.run(main)
"""
DAEMON = "setsid sleep 301 </dev/null >/dev/null 2>&1 &"


def sleepers():
    return [process for process in live_processes() if process.info["cmdline"][0] == "sleep"]


@pytest.mark.parametrize("mode", ["supervised", "shared"])
def test_nothing_outlives_a_killed_runner(mode):
    script = f"""
        {DAEMON}
        env -u TEAMFLOW_SUPERVISORS {DAEMON}
        env -u TEAMFLOW_SUPERVISORS -u GEMINI_CLI_TEAMFLOW_SUPERVISORS sleep 302 &
        {"(trap '' TERM; exec sleep 303)" if mode == "supervised" else "sleep 303"} &
        timeout 300 sleep 304 | cat
    """
    with subprocess.Popen([sys.executable, "-c", RUNNER, mode, script]) as runner:
        try:
            eventually(lambda: len(sleepers()) == 5)
        finally:
            runner.kill()
    eventually(lambda: not live_processes())


async def test_a_daemon_lasts_until_the_outermost_block_ends():
    async with processes.supervised():
        async with processes.supervised():
            await processes.run(["bash", "-c", DAEMON], cwd=".")
        await eventually_async(sleepers)
        await processes.run(["true"], cwd=".")
        assert sleepers()
    assert not live_processes()


async def test_another_runs_processes_are_left_alone():
    async with processes.spawn(["sleep", "300"], cwd=".") as other:
        async with processes.supervised():
            await processes.run(["true"], cwd=".")
        assert psutil.Process(other.pid).status() != psutil.STATUS_ZOMBIE and other.alive


async def test_a_run_inside_a_run_keeps_the_outer_marker():
    show = "echo $TEAMFLOW_SUPERVISORS"
    inner = [sys.executable, "-c", RUNNER.replace('cwd="."', 'cwd=".", env={}, on_stdout=print')]
    async with processes.supervised():
        outer = (await processes.run(["bash", "-c", show], cwd=".")).stdout.strip()
        nested = (await processes.run([*inner, "supervised", show], cwd=".")).stdout
    assert outer + b" " in nested


async def test_the_watchdog_starts_on_need_is_replaced_if_killed_and_is_gone_afterwards():
    def watchdogs():
        return set(psutil.Process().children()) - before

    before = set(psutil.Process().children())
    async with processes.supervised():
        assert not watchdogs()
        await processes.run(["true"], cwd=".")
        [first] = watchdogs()
        first.kill()
        await eventually_async(lambda: first.status() == psutil.STATUS_ZOMBIE)
        await processes.run(["true"], cwd=".")
        assert len(watchdogs() - {first}) == 1
    assert not watchdogs()


def test_the_search_that_macos_uses_finds_marked_and_known_groups():
    marker = os.urandom(8).hex()
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, env={"M": marker}, start_new_session=True
    ) as cat:
        assert eventually(lambda: set(watchdog._groups_by_psutil(set(), marker))) == {cat.pid}
        assert set(watchdog._groups_by_psutil({cat.pid}, None)) == {cat.pid}
