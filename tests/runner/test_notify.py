"""`notify` hears once of each wait and each end, and can neither fail a run nor hold it up."""

import json
from pathlib import Path

import pytest

import teamflow as library
from teamflow.runner import notify
from tests.support.runs import RECIPE, write
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("repo")


def heard():
    path = Path.home() / "heard"
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def test_a_question_is_told_while_other_work_goes_on_and_then_the_end(teamflow, repo):
    recipe = """
        inputs: {task: {}}
        notify: cat >> ~/heard
        tasks:
          gate: {ask: "Use {{ env.DEPLOY_TOKEN }}?"}
          slow: {run: "until [ -e go ]; do sleep 0.05; done"}
        """
    env = {"DEPLOY_TOKEN": "a-very-secret-value"}
    task = "task=Renew a-very-secret-value"
    process = teamflow.start("run", write(recipe), "-i", task, env=env)
    [waiting] = eventually(heard)
    assert (waiting["event"], waiting["status"]) == ("waiting", "running")
    assert waiting["questions"] == [{"task": "gate", "question": "Use ***?", "expects": "approval"}]
    assert waiting["text"].endswith("(Renew ***) waits for an answer: gate")
    repo.write("go", "")
    assert teamflow.finish(process).code == 4
    assert teamflow("resume", "--yes", env=env).code == 0
    assert [(each["event"], each["status"]) for each in heard()[1:]] == [("ended", "passed")]


def test_a_run_that_stops_to_wait_says_so_and_a_recipe_test_tells_nobody(teamflow):
    write("notify: [sh, -c, cat >> ~/heard]\ntasks: {gate: {ask: Go}}")
    write("recipe: recipe.yaml\nexpect: {status: waiting}", "recipe.test.yaml")
    assert (teamflow("test").code, heard()) == (0, [])
    library.run(RECIPE)
    assert [(each["event"], each["status"]) for each in heard()] == [("waiting", "waiting")]


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("echo $DEPLOY_TOKEN >&2; exit 7", "code 7. ***"),
        ("[no-such-program]", "no-such-program"),
        ("sleep 600", "ended after"),
    ],
)
def test_a_failure_or_a_hang_is_only_a_warning(command, warning, monkeypatch, caplog):
    monkeypatch.setenv("DEPLOY_TOKEN", "a-very-secret-value")
    if "sleep" in command:
        monkeypatch.setattr(notify, "_MOST_SECONDS", 0.1)
    result = library.run(write(f"notify: {command}\ntasks: {{a: {{run: 'true'}}}}"))
    assert result["status"] == "passed"
    assert warning in caplog.text
