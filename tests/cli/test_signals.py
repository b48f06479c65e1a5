"""Interrupts and kills: no child is left, and nothing finished is done twice."""

import os
import signal
from pathlib import Path

import pytest

from teamflow.cli.terminal.run_summary import summary
from teamflow.store.runs.layout import scratch_folder
from tests.support.runs import latest, noted, resume, write
from tests.support.waiting import eventually, live_processes

pytestmark = pytest.mark.usefixtures("repo")

CHAIN = """
    tasks:
      work:
        worktree: true
        tasks:
          a: {run: echo a | tee -a log ~/notes}
          b: {run: echo b | tee -a log ~/notes, needs: a}
          c:
            needs: b
            run: |
              echo c >> log
              [ -e ~/mended ] && exec cat log
              trap 'sleep 0.5; echo tidied >> ~/notes; exit' INT TERM HUP
              sleep 300 & echo c >> ~/notes; wait
    """


def started(teamflow, recipe, mark):
    process = teamflow.start("run", write(recipe), "--json")
    eventually(lambda: mark in noted())
    return process


def resumes_without_redoing(repo):
    (Path.home() / "mended").touch()
    ran = resume()
    assert (ran.output["c"], ran.kept) == ("a\nb\nc", {"work.a", "work.b"})
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert not scratch_folder(ran.header.id).exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_lets_a_trap_finish_and_leaves_a_run_to_resume(teamflow, repo, number):
    process = started(teamflow, CHAIN, "c")
    os.killpg(process.pid, number)  # as a terminal does
    done = teamflow.finish(process)
    assert (done.code, done.json["status"]) == (128 + number, "cancelled")
    assert done.json["tasks"]["work.c"]["status"] == "cancelled"
    assert noted() == ["a", "b", "c", "tidied"]
    assert "+c" in (latest().folder.logs("work.c") / "1-1.patch").read_text()
    eventually(lambda: not live_processes(), 10)
    resumes_without_redoing(repo)


def test_a_run_reads_as_stopping_until_its_tasks_have_ended(teamflow):
    recipe = """
        tasks:
          slow:
            run: |
              trap 'until [ -e ~/done ]; do sleep 0.02; done; exit' INT TERM
              sleep 300 & echo begun >> ~/notes; wait
        """
    process = started(teamflow, recipe, "begun")
    assert not latest().is_stopping
    process.send_signal(signal.SIGINT)
    eventually(lambda: (run := latest()).is_stopping and "is stopping after" in summary(run))
    (Path.home() / "done").touch()
    assert teamflow.finish(process).code == 130
    assert not latest().is_stopping


def test_a_killed_runner_leaves_no_child_and_loses_no_result(teamflow, repo):
    process = started(teamflow, CHAIN, "c")
    refused = teamflow("resume")
    assert refused.code == 2
    assert "still running" in refused.err
    assert "is running" in teamflow("clean", "--all").out
    process.kill()
    process.wait()
    ran = latest()
    assert ran.status == "interrupted"
    assert (ran["work.b"].status, ran["work.c"].status) == ("completed", "pending")
    eventually(lambda: not live_processes(), 15)
    resumes_without_redoing(repo)


def test_clean_removes_a_killed_runners_worktrees(teamflow, repo):
    started(teamflow, CHAIN, "c").kill()
    eventually(lambda: not live_processes(), 15)
    run = latest().header.id
    assert teamflow("clean", run, "--json").json["removed"] == [run]
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert not scratch_folder(run).exists()


def test_a_second_interrupt_does_not_wait_for_a_trap(teamflow):
    recipe = """
        tasks:
          stubborn:
            run: |
              trap 'echo asked >> ~/notes; sleep 2; echo waited >> ~/notes' TERM
              echo up >> ~/notes
              while true; do sleep 0.05 || true; done
        """
    process = started(teamflow, recipe, "up")
    process.send_signal(signal.SIGINT)
    eventually(lambda: "asked" in noted())
    process.send_signal(signal.SIGINT)
    done = teamflow.finish(process)
    assert (done.code, done.json["status"], noted()) == (130, "cancelled", ["up", "asked"])
    assert "Interrupt again" in done.err
    eventually(lambda: not live_processes(), 10)
