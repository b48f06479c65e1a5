"""Every later version keeps what release 0.1.0 stored, and all that its users wrote against."""

import json
import runpy
import shutil
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from teamflow.cli import main
from teamflow.fingerprints import teammate_definition
from teamflow.teammates import Teammate

pytestmark = pytest.mark.slow

RELEASE = Path(__file__).parent / "0.1.0"
scenario = SimpleNamespace(**runpy.run_path(str(RELEASE / "scenario.py")))
WIDE, REVIEW = sorted(path.name for path in RELEASE.glob("store/runs/2*"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = scenario.check_out(tmp_path / "project")
    monkeypatch.chdir(project.path)
    shutil.copytree(RELEASE / "store", project / ".teamflow")
    project.write(".teamflow/.gitignore", "*\n")
    return project


def stored_results(run):
    lines = (RELEASE / "store" / "runs" / run / "results.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("run", [WIDE, REVIEW])
def test_a_run_opens_whole(project, teamflow, run):
    shown = teamflow("status", run, "--json")
    results = stored_results(run)
    assert shown.err == ""
    for result in {result["id"]: result for result in results}.values():
        task = shown.json["tasks"][result["id"]]
        assert task["status"] == result["status"]
        assert task["output"] == result.get("output")
        assert task.get("patch") == result.get("patch")
    tokens = sum(result.get("usage", {}).get("input_tokens", 0) for result in results)
    assert shown.json["usage"]["input_tokens"] == tokens > 0


def test_its_logs_and_mail_are_whole(project, teamflow):
    assert "Write planned.txt." in teamflow("logs", WIDE, "--task", "planned.plan#1").out
    assert "It is handed out." in teamflow("inbox", "user", "--run", WIDE).out


def test_a_resume_redoes_nothing(project, teamflow, model, tmp_path):
    assert teamflow("approve", "gate", "--run", WIDE).code == 0
    resumed = teamflow("resume", WIDE, "--json", "--no-cache")
    assert resumed.code == 0, resumed.err
    assert model.requests == []
    assert not (tmp_path / "ledger").exists()
    assert project.read("planned.txt") == "As planned.\n"


def test_a_resumed_review_pays_for_nothing(project, teamflow, model):
    resumed = teamflow("resume", REVIEW, "--json", "--no-cache")
    assert resumed.code == 1, resumed.err
    assert model.requests == []
    [stored] = stored_results(REVIEW)[-1]["output"]
    assert [each["fingerprint"] for each in resumed.json["findings"]] == [stored["fingerprint"]]


def test_a_new_run_hits_its_cache(project, teamflow, model, tmp_path):
    only = ("--only", "each", "--only", "twice")
    run = teamflow("run", "recipe.yaml", "-i", "topic=carts", "--json", *only)
    cached = {name for name, task in run.json["tasks"].items() if task["cached"]}
    assert cached >= {"items", "each[0]", "each[1]", "each[2]", "twice[0]", "twice[1]"}
    assert model.requests == []
    assert not (tmp_path / "ledger").exists()


def test_a_new_review_hits_its_cache(project, teamflow, model):
    model.script = scenario.answer
    run = teamflow("run", "review.yaml", "-i", "fail_on=high", "--json")
    assert run.code == 1, run.err
    assert [request.prompt for request in model.requests] == []


def test_every_json_output_keeps_its_keys(project, teamflow, model):
    released = json.loads((RELEASE / "json-keys.json").read_bytes())
    today = scenario.json_keys(teamflow, project / ".teamflow")
    lost = {command: set(keys) - set(today[command]) for command, keys in released.items()}
    assert not any(lost.values()), lost


def test_every_public_name_keeps_its_fields_parameters_and_flags():
    released = json.loads((RELEASE / "surface.json").read_bytes())
    today = scenario.public_surface(main.teamflow)
    assert {name: today[name][: len(parts)] for name, parts in released.items()} == released


def test_its_shipped_recipes_pass_their_tests(repo, teamflow):
    tested = teamflow("test", RELEASE / "recipes")
    assert tested.code == 0, tested.out + tested.err


def test_a_field_that_a_teammate_gains_counts_only_when_it_is_set():
    @dataclass(frozen=True)
    class LaterTeammate(Teammate):
        hobbies: tuple[str, ...] = ()

    definition = teammate_definition(Teammate("ann", ()))
    assert teammate_definition(LaterTeammate("ann", ())) == definition
    assert teammate_definition(LaterTeammate("ann", (), hobbies=("x",))) != definition
