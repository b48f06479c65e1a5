import os
import resource
import sys
from pathlib import Path

import pytest
import trio

from teamflow import processes
from teamflow.processes import ProcessError, ProgramMissing
from tests.support.waiting import eventually_async, live_processes

pytestmark = pytest.mark.slow


@pytest.fixture(params=["pidfd", "thread"])
def either_wait(request, monkeypatch):
    if request.param == "thread":  # as on macOS
        monkeypatch.delattr(os, "pidfd_open", raising=False)


def bash(script, **options):
    return processes.run(["bash", "-c", script], **{"cwd": ".", **options})


async def cancel_once_ready(script, then=lambda: None):
    """What the script printed, from `ready` on."""
    printed = bytearray()

    def watch(data):
        printed.extend(data)
        scope.cancel()
        then()

    with trio.CancelScope() as scope:
        await bash(script, on_stdout=watch)
    assert scope.cancelled_caught
    return bytes(printed)


async def test_output_code_directory_and_environment(tmp_path, either_wait):
    os.environ["OURS"] = "inherited"
    script = 'echo "$PWD $GIVEN ${OURS-}"; cat; echo oops >&2; exit 3'
    finished = await bash(script, cwd=tmp_path, env={"GIVEN": "é"}, stdin=b"\0\xff")
    assert finished == processes.Finished(3, f"{tmp_path} é \n".encode() + b"\0\xff", "oops\n")
    assert (await bash("echo $OURS; cat")).stdout == b"inherited\n"


async def test_a_signal_gives_the_shells_code():
    assert (await bash("kill -KILL $$")).exit_code == 137
    assert (await bash("set -o pipefail; yes | head -n 1")).exit_code == 141


async def test_large_input_and_both_outputs_flow_at_once():
    data, errors = os.urandom(3_000_000), []
    script = "head -c 1000000 /dev/zero >&2; cat; echo last words >&2"
    finished = await bash(script, stdin=data, on_stderr=errors.append)
    assert finished.stdout == data
    assert sum(map(len, errors)) == 1_000_011
    assert finished.stderr.endswith("last words\n") and len(finished.stderr) < 10_000


async def test_a_program_need_not_read_its_input():
    assert (await bash("exec <&-; echo no", stdin=b"x" * 1_000_000)).stdout == b"no\n"


@pytest.mark.parametrize(
    "holder", ["sleep 300", "(trap '' TERM; sleep 300)", "setsid sleep 300", "setsid yes >&2"]
)
async def test_a_grandchild_that_holds_the_pipe_is_not_waited_for(holder, either_wait):
    with trio.fail_after(20):
        async with processes.supervised():
            assert (await bash(f"{holder} & echo done")).stdout == b"done\n"
            if "setsid" not in holder:
                assert not live_processes("sleep")
    assert not live_processes()


async def test_output_that_follows_just_behind_the_exit_is_kept():
    assert (await bash("exec > >(tr a-z A-Z); echo late")).stdout == b"LATE\n"


async def test_cancelling_sends_one_term_and_lets_a_trap_finish(either_wait):
    trap = "echo term; sleep 0.3; head -c 200000 /dev/zero; echo clean; exit"
    printed = await cancel_once_ready(f"trap '{trap}' TERM; (echo ready; exec sleep 300) & wait")
    assert printed.replace(b"\0", b"") == b"ready\nterm\nclean\n"
    assert not live_processes()


async def test_what_ignores_term_is_killed_after_the_grace_period(monkeypatch):
    monkeypatch.setattr("teamflow.processes.process.GRACE", 0.2)
    await cancel_once_ready("(trap '' TERM; echo ready; sleep 300) & wait")
    assert not live_processes()


async def test_hurry_cuts_the_grace_period_of_what_has_started_and_no_more(monkeypatch):
    monkeypatch.setattr("teamflow.processes.process.GRACE", 1000)
    await cancel_once_ready("trap '' TERM; echo ready; sleep 300", then=processes.hurry)
    assert not live_processes()
    script = "trap 'sleep 0.1; echo clean; exit' TERM; (echo ready; exec sleep 300) & wait"
    assert await cancel_once_ready(script) == b"ready\nclean\n"


async def test_endless_output_is_stopped_at_the_limit():
    with pytest.raises(ProcessError, match="over the limit of 1 MB"):
        await processes.run(["yes"], cwd=".", max_output=1024 * 1024)
    assert not live_processes()


async def test_a_failing_callback_still_ends_the_program():
    with pytest.raises(ZeroDivisionError):
        await bash("echo a >&2; sleep 300", on_stderr=lambda data: 1 / 0)
    await eventually_async(lambda: not live_processes())


@pytest.mark.parametrize(
    ("argv", "options", "kind", "words"),
    [
        (["no-such-program"], {}, ProgramMissing, "'no-such-program' was not found on PATH"),
        (["./nothing"], {}, ProgramMissing, "'./nothing' was not found"),
        (["./plain"], {}, ProcessError, "Permission denied. Make it executable"),
        (["./windows"], {}, ProcessError, "Unix line endings"),
        ([], {}, ProcessError, "empty"),
        (["true"], {"cwd": "nowhere"}, ProcessError, "no directory nowhere"),
        (["true", "a\0"], {}, ProcessError, "argument 1 holds a NUL.*stdin"),
        (["true"], {"env": {"DIFF": "a\0"}}, ProcessError, "variable DIFF holds a NUL.*stdin"),
        (["true"], {"env": {"A=B": ""}}, ProcessError, "'A=B' can't be"),
        (["true"], {"env": {"DIFF": "é" * 2_000_000}}, ProcessError, "DIFF is too large.*stdin"),
        (["true", *["x" * 100_000] * 100], {}, ProcessError, "too large together"),
    ],
)
async def test_what_cannot_start_says_why(argv, options, kind, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plain").touch()
    Path("windows").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    Path("windows").chmod(0o755)
    with pytest.raises(ProcessError, match=words) as raised:
        await processes.run(argv, **{"cwd": ".", **options})
    assert raised.type is kind


@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors in /proc")
async def test_running_out_of_files_is_explained_and_leaks_none():
    def descriptors():
        return {int(path.name) for path in Path("/proc/self/fd").iterdir()}

    await bash("true")
    before, limits = descriptors(), resource.getrlimit(resource.RLIMIT_NOFILE)
    outcomes = set()
    for limit in range(3, max(before) + 15):
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
        try:
            outcomes.add((await bash("true", stdin=b"x")).exit_code)
        except ProcessError as error:
            assert "ulimit -n" in str(error)
            outcomes.add("explained")
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert {0, "explained"} <= outcomes
    assert descriptors() == before
