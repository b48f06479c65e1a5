"""An input that is empty, or a command that can't work, is found before anything is paid for."""

import os
import re
from pathlib import Path

import pytest

from teamflow.errors import TeamflowError
from teamflow.runner.command_inputs import first_program
from tests.support.runs import chat, latest, resume, run, write

RECIPE = """
    inputs:
      task: {empty: false, default: Build it}
      note: {}
      test: {type: command}
      lint: {type: command, default: ""}
    tasks: {gate: {ask: Go}}
    """


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("pytest -k 'a or b' | tail", "pytest"),
        ("\n  CI=1 LANG='a b' cd web && cd x; npm test\r\n", "npm"),
        ("./gradlew test", "./gradlew"),
        ("pip install -e . && mytool", "pip"),
        ("PATH=bin:$PATH mytool", None),
        ("$RUNNER test", None),
        ("~/bin/check", None),
        ("uv run pytest || pytest", None),
        ("(cd web; npm test)", None),
        ("check() { true; }; check", None),
        ("python -c '\nprint()'", None),
        ("# a comment\npytest", None),
    ],
)
def test_only_a_program_that_is_sure_to_be_needed_is_looked_for(command, program):
    assert first_program(command) == program


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"test": "pythn -m pytest"}, "runs 'pythn'.*Did you mean 'python'"),
        ({"test": "true", "lint": "cd . && rufff"}, "'lint' runs 'rufff'"),
        ({"test": "pytest -k 'cart"}, "not a command that bash can read.*EOF"),
        ({"test": " "}, "'test' is empty"),
        ({"test": "true", "task": "\r\n"}, "'task' is empty"),
    ],
)
def test_a_mistake_is_refused_and_leaves_no_run(inputs, message):
    with pytest.raises(TeamflowError, match=message):
        run(RECIPE, {"note": "", **inputs})
    assert latest() is None


def test_what_may_yet_work_is_let_through():
    assert run(RECIPE, {"note": "", "test": "for x in a; do env later; done"}).told == ""
    assert run(RECIPE, {"note": "", "test": "pytst"}, mocks={}).told == ""
    assert (
        "./check.sh, which isn't there yet" in run(RECIPE, {"note": "", "test": "./check.sh"}).told
    )
    assert resume().told == ""
    with pytest.raises(TeamflowError, match="pytst"):
        resume(inputs={"test": "pytst"})


@pytest.mark.parametrize(("test", "turns"), [("mytool", 1), ("mytol", 0)])
def test_a_program_that_setup_installs_is_looked_for_after_it_and_before_a_turn(
    repo, api, monkeypatch, test, turns
):
    monkeypatch.chdir(repo)
    monkeypatch.setenv("PATH", f"{Path.home()}:{os.environ['PATH']}")
    recipe = """
        inputs: {test: {type: command}}
        workspace: {setup: cp /bin/true ~/mytool}
        tasks: {write: {prompt: Write, worktree: true}}
        """
    ran = run([chat(api, "ann"), recipe], {"test": test})
    assert len(api.requests) == turns, ran
    assert turns or "Did you mean 'mytool'" in ran["write"].error


def test_a_recipes_help_lists_its_inputs(teamflow):
    shown = teamflow("run", "-i", "note=x", write(RECIPE), "--help").out
    assert re.search(r"-i task=STRING +\[default: Build it\]", shown)
    assert re.search(r"-i test=COMMAND +\[required\]", shown)


@pytest.mark.parametrize(("made", "warnings"), [("check", 0), ("other", 1)])
def test_a_path_is_looked_for_in_the_worktree_that_setup_has_made(repo, made, warnings):
    recipe = f"""
        inputs: {{test: {{type: command, default: ./check}}}}
        workspace: {{setup: install /dev/null {made}}}
        tasks: {{edit: {{for_each: [1, 2], worktree: true, run: "true"}}}}
        """
    assert run(recipe).told.count("which isn't there yet") == warnings
