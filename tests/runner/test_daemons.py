"""What tasks leave running is ended and named, unless it is meant to live."""

import sys

import psutil
import pytest

from tests.support.runs import run
from tests.support.waiting import live_processes

pytestmark = pytest.mark.usefixtures("repo")

# It says its process id once it has left the task's session.
DAEMON = f"""{sys.executable} -c 'import os; os.setsid(); print(os.getpid(), flush=True);
    os.execlp("sleep", "sleep", "301")' 2>/dev/null""".replace("\n   ", "")
# Until its exec, a process has its parent's name.
UNTIL_IT_SLEEPS = "until grep -qx sleep /proc/$pid/comm; do :; done; echo $pid"
STARTS_A_DAEMON = f"""
    tasks:
      start:
        run: |
          read pid < <(%s {DAEMON} &); {UNTIL_IT_SLEEPS}
    """


def test_the_run_names_the_daemon_that_it_ends():
    ran = run(STARTS_A_DAEMON % "")
    assert f"sleep (pid {ran.output})" in ran.told
    assert "TEAMFLOW_KEEP_DAEMONS=1" in ran.told
    assert not live_processes("sleep 301")


def test_a_daemon_may_be_let_live():
    ran = run(STARTS_A_DAEMON % "TEAMFLOW_KEEP_DAEMONS=1")
    daemon = psutil.Process(int(ran.output))
    try:
        assert daemon.status() != psutil.STATUS_ZOMBIE
        assert "Ended" not in ran.told
    finally:
        daemon.kill()


def test_a_task_names_what_it_left_in_the_background():
    script = f"nohup sleep 302 >/dev/null 2>&1 & pid=$!; {UNTIL_IT_SLEEPS}"
    ran = run(f"tasks: {{start: {{run: '{script}'}}}}")
    assert f"sleep (pid {ran.output})" in ran.told
