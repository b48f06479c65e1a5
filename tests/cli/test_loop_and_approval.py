"""What a person is told as they take a loop through an approval, and whether the advice works."""

import re
import shlex

import pytest

from teamflow.cli.terminal.run_summary import summary
from teamflow.cli.terminal.status_table import long_questions, status_table
from teamflow.errors import TeamflowError
from teamflow.store.runs import requests
from tests.support.runs import latest, noted, resume, run, write

pytestmark = pytest.mark.usefixtures("repo")

CHANGE = """
    tasks:
      build:
        worktree: true
        repeat: {until: tasks.test.exit_code == 0, max: 3}
        tasks:
          edit: {run: echo line | tee -a ~/notes >> new.txt}
          test:
            needs: edit
            run: test $(wc -l < new.txt) = 2 || { printf 'Too %s\\n' short; exit 1; }
            ok_codes: [0, 1]
      confirm: {ask: "Apply this?\\n{{ tasks.build.patch }}"}
      land: {needs: confirm, uses: apply, with: {patch: "{{ tasks.build.patch }}"}}
    """


def offered(text):
    """The arguments of each command that a summary offers."""
    return [shlex.split(line)[1:] for line in text.split("Next: ")[1].splitlines()]


def test_a_loop_out_of_rounds_is_offered_what_gets_it_further(teamflow):
    ran = run(CHANGE.replace("max: 3", "max: 1"))
    objection = "wasn't done after 1 round. build#1.test exited with code 1:\n    Too short\n"
    assert objection in summary(ran)
    assert re.search(r"! +build#1.test +completed .* exit code 1 · Too short", status_table(ran))
    logs, patch, more, again = offered(summary(ran))
    assert "Too short" in teamflow(*logs).out
    assert teamflow(*patch).out.endswith("\n+line\n")
    assert again == ["resume", ran.header.id, "--from", "build"]
    assert (teamflow(*again).code, len(noted())) == (3, 2)
    assert more[2:] == ["--set", "tasks.build.repeat.max=2"]
    done = teamflow(*more)
    assert (done.code, len(noted())) == (4, 3), done.err
    assert "! build#1.test completed (kept): exit code 1" in done.err


def test_a_loop_in_a_child_recipe_is_offered_no_flag_and_another_failure_a_plain_resume():
    write("tasks: {a: {run: 'true', repeat: {until: round == 2, max: 1}}}", "child.yaml")
    ran = run("tasks: {c: {recipe: child.yaml}, b: {run: exit 1}}")
    *_, plain, again = offered(summary(ran))
    assert "Raise `max` and resume" in summary(ran)
    assert (plain, again[2:]) == (["resume", ran.header.id], ["--from", "c.a"])


def test_a_loop_whose_failure_was_tolerated_is_not_offered_again():
    loop = "{run: 'true', optional: true, repeat: {until: round == 2, max: 1}}"
    ran = run(f"tasks: {{g: {{tasks: {{a: {loop}, c: {{run: 'true'}}}}}}, b: {{run: exit 1}}}}")
    assert "--from" not in summary(ran)


def test_status_shows_a_diff_as_lines_and_every_way_to_answer(teamflow):
    run(CHANGE)
    status = teamflow("status").out
    assert "waits for an answer: Apply this? …\n" in status
    assert "\nconfirm asks:\n    Apply this?\n    diff --git " in status
    assert "\n    +line\n    +line\n" in status
    patch, approve, reject, _ = offered(status)
    assert teamflow(*patch).out == latest()["build"].patch
    assert approve[:2] == ["approve", "confirm"]
    assert "Rejected confirm." in teamflow(*reject).err


def test_a_very_long_question_is_cut_and_says_where_the_rest_is():
    [shown] = long_questions(run("tasks: {ok: {ask: \"{{ range(250) | join('\\\\n') }}\"}}"))
    assert shown.endswith(
        "\n    199\n  … and 50 more lines. `teamflow status --json` has the whole question."
    )


def test_missing_ok_codes_are_named_and_the_failure_is_not_repeated_by_each_group(teamflow):
    done = teamflow("run", write(CHANGE.replace("ok_codes: [0, 1]", "")))
    assert "Add `ok_codes: [0, 1]` to 'test'." in done.err
    progress, _, ending = done.err.partition("is incomplete")
    assert (progress.count("Too short"), ending.count("Too short")) == (1, 1)
    assert progress.count(": see build#1.test\n") == 2
    assert status_table(latest()).count("Too short") == 1
    assert "Too short" in latest()["build"].error


@pytest.mark.parametrize(
    ("recipe", "name", "asking"),
    [
        ("tasks: {ok: {ask: x}}", "ok", "ok"),
        ("tasks: {a: {repeat: {until: round == 1, max: 1}, tasks: {b: {ask: x}}}}", "a.b", "a#1.b"),
    ],
)
def test_a_yes_after_a_no_says_how_to_be_asked_again(recipe, name, asking):
    def refusal():
        with pytest.raises(TeamflowError) as raised:
            requests.answer(latest(), name, True)
        return str(raised.value)

    ran = run(recipe)
    command = f"teamflow resume {ran.header.id}"
    redo = f"run `{command} --from {shlex.quote(asking)}`."
    requests.answer(ran, name, False)
    assert refusal().endswith(f"let `{command}` take that answer, and then {redo}")
    assert resume().status == "failed"
    assert refusal() == f"'{asking}' has already been rejected. To be asked again, {redo}"
    requests.answer(resume(redo=(asking,)), name, True)
    assert resume().status == "passed"
    assert refusal() == f"'{asking}' has already been approved."


def test_a_yes_that_was_taken_back_does_not_outlast_a_later_no():
    run("tasks: {ok: {ask: x}, ship: {needs: ok, run: echo shipped >> ~/notes}}", yes=True)
    assert resume(redo=("ok",)).status == "waiting"
    requests.answer(resume(), "ok", False)
    assert (resume()["ship"].status, noted()) == ("skipped", ["shipped"])


def test_a_kept_loop_keeps_its_time_and_an_applied_patch_is_marked_as_a_success(teamflow):
    first = run(CHANGE)
    done = teamflow("resume", "--yes")
    assert "✓ build completed (kept)" in done.err
    assert "✓ land: Applied the patch to 1 file: new.txt" in done.err
    for task in ("build", "build#1", "build#2"):
        assert (latest()[task].kept, latest()[task].seconds) == (True, first[task].seconds)
    assert resume(redo=("build#2.test",)).kept >= {"build#1", "build#2.edit"}
    assert not latest().kept & {"build", "build#2"}
