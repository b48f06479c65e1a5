"""`runs`, `status`, `logs` and `clean`."""

import json
import re

import pytest

from tests.support.runs import latest, run, write
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("repo")

PASSES = "tasks: {a: {run: 'true', cache: true}}"
MIXED = r"""
    tasks:
      bad: {run: "echo partial; printf 'why\\033[2J' >&2; exit 9"}
      after: {run: "true", needs: bad}
      unwanted: {run: "true", when: 1 > 2}
      confirm: {ask: Go on?}
      later: {run: "true", needs: confirm}
    """


def test_with_no_runs_each_command_says_how_to_start_one(teamflow):
    assert teamflow("runs", "--json").json == []
    for command in ("status", "resume"):
        done = teamflow(command)
        assert done.code == 2
        assert "teamflow run RECIPE" in done.err


def test_status_says_why_each_task_is_where_it_is(teamflow):
    run(MIXED)
    shown = teamflow("status").out
    rows = ["bad +failed.*code 9", "after +blocked.*bad", "unwanted +skipped.*1 > 2"]
    for row in [*rows, r"confirm +waiting.*Go on\?", "later +pending.*waits for confirm"]:
        assert re.search(row, shown), shown


def test_logs_show_a_tasks_output_with_no_escape_in_force(teamflow):
    run(MIXED)
    shown = teamflow("logs", "--task", "bad").out
    assert "partial" in shown
    assert r"why\x1b[2J" in shown
    entries = {entry["kind"]: entry["text"] for entry in teamflow("logs", "--json").json}
    assert entries["stderr"] == "why\x1b[2J"
    assert "Did you mean 'bad'" in teamflow("logs", "--task", "badd").err


def test_logs_follow_a_live_run_to_its_end(teamflow, repo):
    script = "echo early; until [ -e go ]; do sleep 0.02; done; echo late"
    teamflow.start("run", write(f"tasks: {{a: {{run: '{script}'}}}}"))
    eventually(latest)
    follower = teamflow.start("logs", "--follow", "--json")
    assert json.loads(follower.stdout.readline())["text"] == "early\n"
    repo.write("go", "")
    assert json.loads(teamflow.finish(follower).out)["text"] == "late\n"


def test_runs_are_listed_newest_first_and_a_damaged_one_hides_no_other(teamflow):
    runs = [run(PASSES), run(MIXED), run(PASSES)]
    runs[2].folder.header.write_text("{")
    rows = teamflow("runs", "--json").json
    assert [row["run"] for row in rows] == [each.header.id for each in reversed(runs)]
    assert [row["status"] for row in rows][::2] == ["unreadable", "passed"]
    assert "run.json is damaged" in teamflow("runs").out


def test_runs_have_a_title_a_branch_and_a_short_id_that_commands_take(teamflow, repo):
    recipe = "inputs: {task: {}, n: {type: integer, default: 1}}\n" + PASSES
    first = run(recipe, {"task": "\n# Fix the \x1b[2Jcart\r\nIt is empty.", "n": 2})
    repo.git("switch", "--quiet", "--create", "feature/tax")
    second = run(recipe, {"task": "tax", "n": 3})
    newer, older = teamflow("runs").out.splitlines()
    assert re.fullmatch(r"\w{6}  .* recipe  passed .* feature/tax  task=tax n=3", newer)
    assert re.fullmatch(r"\w{6}  .* main +Fix the \\x1b\[2Jcart", older)
    assert teamflow("status", "--run", older[:6], "--json").json["run"] == first.header.id
    assert "two runs" in teamflow("report", older[:6], "--run", newer[:6]).err
    assert teamflow("clean", "--run", newer[:6], "--json").json["removed"] == [second.header.id]


def test_clean_spares_what_could_be_resumed_and_the_cache_unless_told(teamflow, repo):
    old, unfinished, new = (run(recipe).header.id for recipe in (PASSES, MIXED, PASSES))
    cleaned = teamflow("clean", "--keep", "1", "--json").json
    assert (cleaned["removed"], list(cleaned["spared"])) == ([old], [unfinished])
    assert list((repo / ".teamflow/cache").glob("*.json"))
    assert teamflow("clean", new, new[:-1], "--json").json["removed"] == [new]
    assert "Removed 1 run and the cache" in teamflow("clean", "--all", "--cache").out
    assert not list((repo / ".teamflow").glob("**/*.json"))
