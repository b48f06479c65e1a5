"""The user's configuration, and `--set`."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import teamflow as library
from teamflow.errors import TeamflowError
from teamflow.loading import load_recipe
from teamflow.paths import configuration_path
from tests.support.isolation import MACHINE
from tests.support.runs import write

CONFIGURATION = """\
    backends:
      mine: {type: command, command: [echo, mine]}
      keyed: {type: command, command: [echo, "{{ env.NOT_SET }}"]}
    limits: {parallel: 2, wakeups: 3}
    """
TEAM = """
    inputs: {depth: {default: quick}}
    teammates: {logic: {backend: claude, model: small}}
    tasks:
      look: {prompt: Look.}
      child: {recipe: child.yaml}
    """


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("teammates: {logic: {}, style: {}}\ntasks: {a: {run: echo}}", "child.yaml")


def configure(text):
    configuration_path().parent.mkdir(parents=True, exist_ok=True)
    configuration_path().write_text(dedent(text))


def refusal(text=TEAM, **settings):
    with pytest.raises(TeamflowError) as raised:
        load_recipe(write(text), settings=settings)
    return str(raised.value)


def test_the_configuration_is_in_xdgs_folder_which_in_a_test_is_not_the_users(monkeypatch):
    assert configuration_path() == Path(os.environ["HOME"], ".config/teamflow/config.yaml")
    assert os.environ["HOME"] != MACHINE.get("HOME")
    monkeypatch.setenv("XDG_CONFIG_HOME", "/elsewhere")
    assert configuration_path() == Path("/elsewhere/teamflow/config.yaml")
    monkeypatch.setenv("XDG_CONFIG_HOME", "relative")  # A checkout could supply that one.
    assert configuration_path().is_relative_to(Path.home())


def test_a_recipe_outranks_the_configuration_and_a_flag_outranks_both():
    configure(CONFIGURATION)
    write("limits: {parallel: 5}\ntasks: {a: {run: echo}}")
    limits = load_recipe("recipe.yaml").limits
    assert (limits.parallel, limits.wakeups) == (5, 3)
    limits = load_recipe("recipe.yaml", settings={"limits.wakeups": "null"}).limits
    assert (limits.parallel, limits.wakeups) == (5, 20)


@pytest.mark.slow
def test_a_configured_backend_serves_any_recipe_that_declares_none_of_that_name():
    configure(CONFIGURATION)
    uses_mine = "teammates: {ann: {backend: mine}}\ntasks:\n  ask: {prompt: Hi}\n"
    write(uses_mine, "plain.yaml")
    write("backends: {mine: {type: command, command: [echo, own]}}\n" + uses_mine, "own.yaml")
    write(uses_mine + "  plain: {recipe: plain.yaml}\n  own: {recipe: own.yaml}")
    assert library.run("recipe.yaml")["output"] == {"ask": "mine", "plain": "mine", "own": "own"}
    write(uses_mine.replace("mine", "keyed"))
    with pytest.raises(TeamflowError, match="NOT_SET is not set"):
        library.run("recipe.yaml")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("limit: {}", "1:1: Unknown key 'limit'. Did you mean 'limits'?"),
        ("tasks: {}", "1:1: Unknown key 'tasks'."),
        ("limits:\n  parallel: lots", "2:13: 'parallel' can't be 'lots'."),
        ("backends: {a: {type: opnai}}", "1:22: Unknown backend type 'opnai'."),
        ("backends: {claude: {model: '{{ inputs.depth }}'}}", "1:28: Unknown input 'depth'."),
        ("- a", "1:1: The configuration must be a mapping"),
    ],
)
def test_a_bad_configuration_names_its_line(text, expected):
    configure(text)
    assert refusal().startswith(f"{configuration_path()}:{expected}")


def test_a_configuration_may_be_all_comments():
    configure("# limits: {parallel: 2}\n")
    assert load_recipe(write(TEAM)).limits.parallel == 8


def test_doctor_says_where_each_setting_came_from(teamflow):
    configure(CONFIGURATION)
    rows = {row["backend"]: row for row in teamflow("doctor", "--json").json}
    assert (rows["mine"]["state"], rows["mine"]["from"]) == ("ready", f"{configuration_path()}:2")
    shown = " ".join(teamflow("doctor", write("\nlimits: {parallel: 5}")).out.split())
    assert "limits.parallel: 5 from recipe.yaml:2" in shown
    assert f"limits.wakeups: 3 from {configuration_path()}:4" in shown


def test_a_setting_is_read_as_the_recipe_would_be_and_reaches_a_childs_teammates():
    settings = {
        "teammates.logic.model": "3.10",
        "teammates.style.allow": "[ls, git log]",
        "backends.claude.parallel": "2",
        "tasks.look.prompt.append": "Then: {{ inputs.depth }} # all of it",
        "tasks.lint": "{run: ruff check}",
    }
    recipe = load_recipe(write(TEAM), settings=settings)
    child = recipe.tasks["child"].work.recipe
    assert {name: keys.render({}) for name, keys in child.teammates.items()} == {
        "logic": {"model": "3.10"},
        "style": {"allow": ["ls", "git log"]},
    }
    assert list(recipe.teammates) == ["logic"]
    assert recipe.teammates["logic"].render({}) == {"backend": "claude", "model": "3.10"}
    assert child.backends["claude"].render({})["parallel"] == 2
    prompt = recipe.tasks["look"].work.prompt.text({"inputs": {"depth": "deep"}})
    assert prompt == "Look.\n\nThen: deep # all of it\n"
    assert ("lint" in recipe.tasks, "lint" in child.tasks) == (True, False)


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("teammates.logc.model", "a", "Unknown teammate 'logc'. Did you mean 'logic'?"),
        ("teammates.styel.model", "a", "Unknown teammate 'styel'. Did you mean 'style'?"),
        ("teammates.logic.modle", "a", "Unknown key 'modle'. Did you mean 'model'?"),
        ("teamates.logic.model", "a", "Unknown key 'teamates'. Did you mean 'teammates'?"),
        ("tasks.lok.retries", "1", "Unknown task 'lok'. Did you mean 'look'?"),
        ("tasks.look.retries", "many", "'retries' must be a whole number"),
        ("tasks.look.needs", "[a, {]", "The value is not YAML"),
        ("inputs.depth", "deep", "To give an input its value, write -i depth=VALUE."),
        ("limits..parallel", "1", "Write the keys with one dot between them"),
        ("extends", "review", "'extends' takes effect before --set does."),
    ],
)
def test_a_bad_setting_is_named_with_the_likely_fix(path, value, expected):
    assert refusal(**{path: value}).startswith(f"--set {path}: {expected}")


def test_a_removal_needs_its_key_in_only_one_of_the_recipes():
    recipe = load_recipe(write(TEAM), settings={"teammates.logic.model": "null"})
    assert recipe.teammates["logic"].render({}) == {"backend": "claude"}
    assert "There is no 'modle' to remove." in refusal(**{"teammates.logic.modle": "null"})


def test_a_kept_setting_whose_target_has_left_the_recipe_stops_no_resume():
    kept = {"tasks.gone": "null", "tasks.lost.retries": "1", "limits.tokens": "null"}
    recipe = load_recipe(write(TEAM), kept_settings=kept | {"tasks.look.retries": "7"})
    assert {name: task.retries for name, task in recipe.tasks.items()} == {"look": 7, "child": 0}


def test_a_secret_in_a_setting_is_not_stored_and_a_resume_asks_for_it(teamflow):
    secret = "tasks.a.env.API_KEY=sk-0f3a9c77d1"
    write("tasks: {a: {run: 'test -e ready && echo ${#API_KEY}'}}")
    assert teamflow("run", "recipe.yaml", "--set", secret).code == 3
    stored = [path.read_bytes() for path in Path(".teamflow").rglob("*") if path.is_file()]
    assert not any(b"0f3a9c77d1" in content for content in stored)
    Path("ready").touch()
    assert "--set tasks.a.env.API_KEY held a secret" in teamflow("resume").err
    assert teamflow("resume", "--set", secret).out == "13\n"


def test_a_configuration_with_the_wrong_ending_is_not_passed_over():
    configure(CONFIGURATION)
    configuration_path().rename(configuration_path().with_suffix(".yml"))
    assert "config.yml. Rename it to config.yaml." in refusal()


def test_an_unknown_backend_names_the_configuration_as_a_place_for_it():
    assert str(configuration_path()) in refusal(**{"teammates.logic.backend": "ours"})


def test_a_setting_for_a_childs_task_says_that_it_is_out_of_reach():
    assert "out of reach" in refusal(**{"tasks.child.tasks.a.timeout": "1m"})


@pytest.mark.parametrize("address", ["https://ci:hunter2@example.com/r@v1#a.yaml", "git@host:r@v1"])
def test_an_address_without_its_prefix_is_not_taken_for_a_path(teamflow, address):
    for message in (refusal(f"extends: {address}"), teamflow("run", address).err):
        assert "doesn't start with git+" in message
        assert "hunter2" not in message


@pytest.mark.parametrize("command", ["run", "show", "validate", "doctor"])
def test_a_shipped_recipes_name_in_place_of_a_file_is_told_how_to_get_it(teamflow, command):
    done = teamflow(command, "review")
    assert done.code == 2
    assert "teamflow init review" in done.out + done.err


def test_review_and_validate_take_settings_and_a_recipe_that_extends(teamflow, repo):
    repo.write("review.yaml", "extends: review\ntasks: {review: {tasks: {hunt: {when: 'false'}}}}")
    repo.commit()
    repo.write("app.py", "print(1)\n")
    repo.write("../mock.yaml", "review.read: {reply: []}")
    flags = ["--set", "tasks.review.tasks.read.teammate=tracer", "--mock", "../mock.yaml"]
    done = teamflow("review", "--base", "main", *flags, "--json", env={"CI": "true"})
    assert done.json["tasks"]["review[0].read"]["teammate"] == "tracer"
    assert done.json["tasks"]["review[0].hunt"]["status"] == "skipped"
    assert teamflow("validate", "review.yaml", "--set", "teammates.raeder.model=a").code == 2


@pytest.mark.slow
def test_a_plain_recipe_is_loaded_without_the_code_for_any_of_this():
    program = "import sys, teamflow.loading as l; l.load_recipe('child.yaml'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    parts = ("teamflow.sharing", "teamflow.recipe.merge", "teamflow.workspace", "filelock")
    assert [name for name in modules if name.startswith(parts)] == []
