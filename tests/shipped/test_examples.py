"""The recipes in examples/: their own tests, and the one that stacks commits, on real files."""

from pathlib import Path

import pytest
import trio

from teamflow.loading import load_recipe
from teamflow.runner.recipe_tests import find_tests, run_test
from tests.manual.pages import text_of
from tests.support.runs import noted, resume, run

EXAMPLES = Path(__file__).parents[2] / "examples"
RECIPES = sorted(path for path in EXAMPLES.glob("*.yaml") if not path.stem.endswith(".test"))


@pytest.mark.slow
@pytest.mark.parametrize("test", find_tests([EXAMPLES]), ids=lambda path: path.name)
def test_an_example_passes_its_test_in_any_folder(test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert trio.run(run_test, test).problems == []


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.name)
def test_an_example_has_a_test_a_place_in_the_manual_and_no_warning(recipe):
    assert recipe.with_suffix(".test.yaml").exists()
    assert f"../examples/{recipe.name}" in text_of("examples.md")
    assert load_recipe(str(recipe)).warnings == ()


# It plays every teammate. The second stage is held up until ~/ready exists.
AGENT = r"""
prompt=$(cat)
stage=$(sed -n 's/^open //p' PLAN | sed -n 1p)
case $prompt in
  *"Which is the first stage"*)
    state=open
    [ "$stage" = two ] && [ ! -e ~/ready ] && state="held up"
    [ -n "$stage" ] || state=finished
    echo "{\"state\": \"$state\", \"stage\": \"$stage\", \"brief\": \"About $stage.\"}" ;;
  *"Build this stage"*) echo "$stage" | tee -a ~/notes "$stage.txt" ;;
  *"Tick off"*) sed -i "s/open $stage/done $stage/" PLAN; echo "Build $stage" ;;
  *) echo '{"objections": []}' ;;
esac
"""


def test_each_stage_of_a_plan_gets_a_commit_on_the_one_before(repo):
    repo.write("PLAN", "open one\nopen two\n")
    repo.write("agent.sh", AGENT)
    repo.commit("Plan")
    backend = "backends: {tool: {type: command, command: [sh, agent.sh]}}\n"
    recipe = (EXAMPLES / "build-from-plan.yaml").read_text()
    ran = run([backend, recipe], {"plan": "PLAN"}, backend="tool")
    assert ran.outcome.reasons == ["stages: It gave up in round 2. two: About two."]

    (Path.home() / "ready").touch()
    ran = resume(backend="tool", redo=("stages#2",))
    assert (ran.status, noted()) == ("passed", ["one", "two"]), ran
    log = repo.git("log", "--format=%s", "main..planned-work")
    assert log.splitlines() == ["Build two", "Build one"]
    assert repo.git("show", "planned-work:PLAN") == "done one\ndone two"
    assert repo.git("status", "--porcelain") == "?? recipe.yaml"
