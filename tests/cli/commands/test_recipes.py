"""`validate`, `test`, `init` and `schema`."""

import shlex

import jsonschema
import pytest

from teamflow import shipped
from teamflow.cli.validating import files_to_check
from tests.support.runs import write

pytestmark = pytest.mark.usefixtures("repo")

SHIPPED = sorted(path.stem for path in shipped.WORKFLOWS.glob("*.yaml") if "." not in path.stem)
GREET = """\
inputs: {who: {}, n: {type: integer, default: 1}, mood: {default: null}}
tasks: {greet: {prompt: 'Greet {{ inputs.who }}'}}
"""


def test_the_shipped_recipes_pass_their_tests_and_touch_nothing(teamflow, repo):
    done = teamflow("test", shipped.WORKFLOWS)
    assert done.code == 0, done.out
    assert all(f"{name}.test.yaml" in done.out for name in SHIPPED)
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_init_copies_each_recipe_with_tests_that_pass_outside_git(teamflow, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    advice = {name: teamflow("init", name).out.rpartition("Next: ")[2] for name in SHIPPED}
    assert shlex.split(advice["review"]) == ["teamflow", "review"]
    assert shlex.split(advice["implement"])[3:] == ["-i", "task=...", "-i", "test=..."]
    results = teamflow("test", "--json").json
    assert len(results) >= len(SHIPPED)
    assert [result for result in results if not result["passed"]] == []
    heading = (tmp_path / "empty/best-of.yaml").read_text().partition("\n")[0]
    assert (tmp_path / "empty" / heading.partition("$schema=")[2]).exists()


def test_init_overwrites_nothing_and_names_the_nearest_recipe(teamflow, repo):
    repo.write("review.yaml", "mine")
    assert (teamflow("init").code, repo.read("review.yaml")) == (2, "mine")
    assert "Did you mean 'best-of'" in teamflow("init", "bestof").err


def test_validate_judges_every_file_with_places(teamflow):
    good, bad = write(GREET, "good.yaml"), write("tasks:\n  a: {run: x, need: b}", "bad.yaml")
    assert teamflow("validate", good).out == "good.yaml is valid: 1 task.\n"
    done = teamflow("validate", bad, "gone.yaml", good, "--json")
    assert (done.code, [each["valid"] for each in done.json]) == (2, [False, False, True])
    assert "bad.yaml:2:15" in done.err


def test_validate_tells_recipes_and_their_tests_from_other_yaml(teamflow, repo):
    repo.write("flows/greet.yaml", "\ufeff" + GREET.replace("\n", "\r\n"))
    repo.write("flows/greet.test.yaml", "recipe: greet.yaml\ninputs: {who: me}")
    foreign = {
        "compose.test.yaml": "services: {db: {image: postgres}}",
        "Taskfile.yml": "version: '3'\ntasks: {build: {cmds: [make], prompt: Sure}}",
        "playbook.yml": "- hosts: all\n  tasks: [{name: x}]",
        ".yamllint.yml": "extends: default\nrules: {}",
        "chart.yaml": "{{ if .Values.x }}: [",
        "node_modules/x/recipe.yaml": "tasks: {a: {run: x, need: b}}",
    }
    for name, text in foreign.items():
        repo.write(name, text)
    assert teamflow("validate", ".").out.splitlines() == [
        "flows/greet.test.yaml is valid: a test of greet.yaml.",
        "flows/greet.yaml is valid: 1 task.",
    ]
    repo.write("typo.yaml", "task: {a: {promt: Hi}}")
    repo.write("greet.test.yaml", "recipe: flows/greet.yaml\nmock: {gret: {reply: Hi}}")
    done = teamflow("validate", "Taskfile.yml", "typo.yaml", "greet.test.yaml", "--json")
    assert (done.code, [each["valid"] for each in done.json]) == (2, [False, False])
    for words in ("Skipped Taskfile.yml", "Did you mean 'tasks'", "Did you mean 'greet'"):
        assert words in done.err
    assert "There is no recipe in .git" in teamflow("validate", ".git").err


def test_schema_prints_a_json_schema(teamflow):
    jsonschema.validate({"tasks": {"a": {"run": "true"}}}, schema := teamflow("schema").json)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"taks": {}})


def test_a_recipe_test_names_each_unmet_expectation(teamflow, repo):
    repo.write("flows/greet.yaml", GREET)
    repo.write("flows/answers.yaml", "\ufeffgreet: {reply: Hello}\r\n")
    test = """
        recipe: greet.yaml
        inputs: {who: 3.10, n: 2, mood: null}
        mock: answers.yaml
        expect:
          status: failed
          tasks: {greet: skipped, gret: completed}
          that:
            - inputs.who == '3.10' and inputs.n == 2 and inputs.mood is none
            - output == 'Bye'
            - tasks.greet.outptu == 1
        """
    write(test, "flows/greet.test.yaml")
    done = teamflow("test", "--json")
    causes = ["passed, not failed", "completed, not skipped", "mean 'greet'", "'Bye'", "outptu"]
    assert done.code == 1
    for cause, problem in zip(causes, done.json[0]["problems"], strict=True):
        assert cause in problem


def test_a_recipe_test_that_cannot_be_run_is_no_pass(teamflow):
    assert teamflow("test").code == 2
    write(GREET)
    faults = {
        "expcet: {}": "Did you mean 'expect'",
        "mock: {greet: {replay: Hi}}": "Did you mean 'reply'",
        "mock: {greet: Hi}": "Write it as `{reply: ...}`",
        "mock: {gret: {reply: Hi}}": "Did you mean 'greet'",
    }
    for number, fault in enumerate(faults):
        write(f"recipe: recipe.yaml\ninputs: {{who: me}}\n{fault}", f"{number}.test.yaml")
    done = teamflow("test", "--json")
    assert done.code == 2
    for result, cause in zip(done.json, faults.values(), strict=True):
        assert cause in result["problems"][0]


@pytest.mark.parametrize("text", ["", "name: cut short\n", "tasks: {}\n", "name: [\n"])
def test_a_damaged_recipe_is_not_skipped_among_others(tmp_path, text):
    damaged, other = tmp_path / "damaged.yaml", tmp_path / "compose.yaml"
    damaged.write_text(text)
    other.write_text("name: shop\nservices: {}\n")
    assert files_to_check([str(damaged), str(other)]) == [str(damaged)]
