"""A run goes on in the background, and a person comes back to it."""

import pytest

from teamflow.errors import TeamflowError
from teamflow.processes import detached
from teamflow.store.runs import requests
from tests.support.pty_command import AtTerminal
from tests.support.runs import latest, run, write
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("repo")

RECIPE = """
    inputs: {word: {}}
    tasks:
      pick: {ask: "Which {{ inputs.word }}?", answer: [red, green]}
      sure: {needs: pick, ask: Sure?}
      env: {run: "env | grep -c STARTER", ok_codes: 1}
    output: "{{ tasks.pick.output }}"
    """


def test_a_detached_run_waits_for_answers_and_outlives_each_attach(teamflow):
    refused = teamflow("run", write(RECIPE), "--detach")
    assert (refused.code, "word" in refused.err, latest()) == (2, True, None)
    started = teamflow("run", "recipe.yaml", "-i", "word=@/dev/stdin", "--detach", input="colour")
    assert (started.code, started.out.strip()) == (0, latest().header.id)
    try:
        with AtTerminal(teamflow, "attach") as first:
            first.read_until("Which colour? 1. red 2. green Type a choice or its number:")
            first.type("blue\n")
            first.read_until("'blue' is not a choice")
            first.type("2\n")
            first.read_until("Answer y or n")
            first.type("\x03")
            assert (first.exit_code(), latest().status) == (130, "running")
        with AtTerminal(teamflow, "attach") as second:
            second.read_until("Answer y or n")
            second.type("n too dark\n")
            assert second.exit_code() == 1
    finally:
        if latest().status == "running":
            requests.stop(latest(), force=True)
    assert (latest().output, latest()["sure"].verdict) == ("green", "refused: too dark")
    assert latest()["env"].output == "0"
    assert "too dark" in (latest().folder.path / "runner.log").read_text()


def test_a_program_can_resume_a_run_in_the_background(teamflow):
    waiting = run(RECIPE, {"word": "one"})
    with pytest.raises(TeamflowError, match="unknown task 'nope'"):
        detached.start_run(["resume", "--from", "nope"])
    assert detached.start_run(["resume", "-y"]) == waiting.folder.path
    eventually(lambda: latest().statuses["pick"] == "waiting")
    requests.answer(latest(), "pick", "red")
    attached = teamflow("attach", "--json")
    assert (attached.code, attached.json["output"]) == (0, "red")
