"""The live view and the plain lines."""

import os
import pty
import re
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from rich.cells import cell_len

from teamflow.cli.terminal.live_frame import frame
from teamflow.cli.terminal.live_state import LiveState
from teamflow.cli.terminal.progress import progress
from teamflow.results import Status, TaskResult, Usage
from teamflow.store.runs.events import (
    ActivitySeen,
    NoticeGiven,
    RunStarted,
    TaskChanged,
    TurnStored,
    UsageStored,
)
from teamflow.store.runs.usage import Spend, Spending

STARTED = RunStarted("r1", "review", 1)
HOSTILE = "[red]x[/red] \x1b[2J\x1b]0;t\x07\n::error::no ##[error]no"
COLOUR = re.compile(r"\x1b\[(\d+;)*3\d")


def task(id, status="pending", kind="agent", **fields):
    return TaskChanged(TaskResult(id, kind, Status(status), **fields))


def activity(id, text, kind="tool"):
    return ActivitySeen(id, "ann", kind, text)


def shown(capfd, *events, interactive=False):
    with progress(interactive=interactive) as view:
        for event in events:
            view.listen(event)
    out, err = capfd.readouterr()
    assert out == ""
    return err


def drawn(events, width=79, height=24):
    state = LiveState(Spending())
    for event in [STARTED, *events]:
        state.take(event)
    return [line.plain for line in frame(state, width, height)]


def test_plain_lines_give_every_cause(capfd):
    usage = Usage(1200, 34)
    assert shown(
        capfd,
        STARTED,
        task("a"),
        task("a", "running", teammate="ann", backend="codex", attempts=1),
        NoticeGiven("Trying again after: overloaded", "a"),
        task("a", error="overloaded"),
        task("a", "failed", error="gave up\nfor good", seconds=61, usage=usage),
        task("b", "blocked", error="a failed"),
        task("c", "skipped", error="`when` is false"),
        task("d", "completed", verdict="too slow", cached=True),
        NoticeGiven("codex takes over", "a"),
        TurnStored("a"),
    ).splitlines() == [
        "Running review (r1)",
        "▸ a started (ann on codex)",
        "! a: Trying again after: overloaded",
        "✗ a failed (1m01s, 1.23k tokens): gave up",
        "    for good",
        "! b blocked: a failed",
        "- c skipped: `when` is false",
        "✗ d failed (cached): too slow",
        "! a: codex takes over",
    ]


@pytest.mark.parametrize(
    ("ci", "group"),
    [("GITHUB_ACTIONS", r"::group::(.*?)::endgroup::"), ("GITLAB_CI", "_start:(.*?)section_end")],
)
def test_ci_gets_a_group_for_each_task(capfd, monkeypatch, ci, group):
    monkeypatch.setenv(ci, "true")
    steps = [activity("a", "one"), activity("b", "two"), activity("a", "three")]
    err = shown(capfd, *steps, activity("a", "rm", "denied"), task("a", "failed", error="boom"))
    groups = [re.findall(r"  \w: (\w+)", body) for body in re.findall(group, err, re.DOTALL)]
    assert groups == [["one", "three"], ["two"]]
    assert err.startswith("  a: denied: rm\n✗ a failed: boom\n")


@pytest.mark.parametrize("interactive", [False, True])
def test_a_models_text_has_no_effect(capfd, monkeypatch, interactive):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    events = [task("a", "running"), activity("a", HOSTILE), task("b", "failed", error=HOSTILE)]
    err = shown(capfd, STARTED, *events, interactive=interactive)
    assert "[red]x[/red]" in err
    assert not re.search(r"\x1b\[2J|\x1b\]|\x07|^\s*::error|##\[", err, re.MULTILINE)


@pytest.mark.parametrize("interactive", [False, True])
def test_a_paused_view_prints_nothing_and_loses_nothing(capfd, interactive):
    with progress(interactive=interactive) as view:
        view.listen(STARTED)
        with view.paused():
            capfd.readouterr()
            view.listen(NoticeGiven("meanwhile"))
            time.sleep(0.3 if interactive else 0)
            assert capfd.readouterr().err == ""
    assert "meanwhile" in capfd.readouterr().err


def test_a_row_says_who_does_what_and_at_what_cost():
    spent = UsageStored(Spend("p[a]", 1, "ann", "claude", None, Usage(5, 0, 0.25)))
    heading, *rows = drawn(
        [
            task("p", "running", kind="panel"),
            task("last"),
            task("p[a]", "running", parent="p", teammate="ann", started=time.time() - 65),
            activity("p[a]", "Read a.py"),
            spent,
            spent,
        ]
    )
    assert re.fullmatch(r"review  ─+  0/2 · 0s · \$0.50", heading)
    assert re.fullmatch(r".   p\[a\]  ann  1m0\ds  \$0.50  Read a.py", rows[1])
    assert rows[2].rstrip() == "· last"


@pytest.mark.parametrize(("width", "height"), [(79, 24), (39, 10), (199, 60)])
def test_a_thousand_tasks_fit_the_screen(width, height):
    name = "日本語-" * 20
    events = [task(f"{name}[{number}]") for number in range(1000)]
    events += [task(f"{name}[0]", "failed", error="boom " * 99)]
    events += [task(f"{name}[{number}]", "completed") for number in range(1, 900)]
    events += [task(f"{name}[900]", "running"), task(f"{name}[901]", "waiting", question="Go?")]
    lines = drawn(events, width, height)
    assert len(lines) < height
    assert max(map(cell_len, lines)) <= width
    assert "900/1,000" in lines[0]
    for telling in ("boom", "Go?", "[900]", "899 completed"):
        assert telling in "\n".join(lines)


def on_a_terminal(**env):
    script = (
        "from teamflow.cli.terminal.progress import progress\n"
        "from teamflow.results import Status, TaskResult\n"
        "from teamflow.store.runs.events import RunStarted, TaskChanged\n"
        "with progress() as view:\n"
        "    view.listen(RunStarted('r1', 'review', 1))\n"
        "    view.listen(TaskChanged(TaskResult('a', 'agent', Status.COMPLETED)))\n"
        "import sys; print('rich' in sys.modules)"
    )
    ours, theirs = pty.openpty()
    variables = os.environ | {"TERM": "xterm"} | env
    argv = [sys.executable, "-c", script]
    out = subprocess.check_output(argv, stderr=theirs, env=variables, text=True)
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while data := os.read(ours, 4096):
            screen += data
    os.close(ours)
    return screen.decode(), out == "True\n"


def test_a_terminal_gets_colour_unless_refused_and_keeps_its_cursor():
    screen, _ = on_a_terminal()
    assert COLOUR.search(screen)
    assert "\x1b[?25l" not in screen
    screen, _ = on_a_terminal(NO_COLOR="1")
    assert "1/1" in screen
    assert not COLOUR.search(screen)


@pytest.mark.parametrize("env", [{"TERM": "dumb"}, {"CI": "true"}])
def test_a_terminal_that_cannot_redraw_gets_lines_without_rich(env):
    assert on_a_terminal(**env) == ("Running review (r1)\r\n✓ a completed\r\n", False)
