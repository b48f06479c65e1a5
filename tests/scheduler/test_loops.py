"""The keys of `repeat`, an ordered `for_each`, and numbers that come from inputs."""

import pytest

from teamflow.errors import TeamflowError
from teamflow.scheduler.events import CancelRequested, RetryRequested, StopRequested
from tests.support.runs import run
from tests.support.simulation import Simulation

REVIEWED = """
    inputs: {rounds: {type: integer, default: 1}}
    tasks:
      fix:
        repeat:
          until: tasks.review.output.ok | default(false)
          max: "{{ inputs.rounds }}"
          KEYS
        tasks:
          test: {run: x, ok_codes: any}
          review: {when: tasks.test.exit_code == 0, prompt: x, output: json}
      ship: {needs: fix, run: x}
"""
POLL = "tasks: {poll: {repeat: {until: output.ci == 'green', max: 9, every: 5m}, TASKS}}"
POLL = POLL.replace("TASKS", "tasks: {ci: {run: x}}")


def refused_in_review(begin, keys="", **review):
    run = begin(REVIEWED.replace("KEYS", keys))
    run.succeed("fix#1.test", exit_code=0)
    run.succeed("fix#1.review", {"ok": False, **review})
    return run


def test_at_max_the_failing_command_is_quoted_and_not_the_skipped_review(begin):
    run = begin(REVIEWED.replace("KEYS", "reason: \"{{ output.review.why | default('') }}\""))
    assert {1, 101} <= run.running["fix#1.test"].work.ok_codes <= set(range(256)) - {126, 127}
    run.succeed("fix#1.test", "1 failed", exit_code=101, stderr="panicked")
    assert run["fix"].error == (
        "It wasn't done after 1 round. fix#1.test exited with code 101:\n1 failed\npanicked"
    )


def test_at_max_the_judge_is_quoted_and_a_higher_input_keeps_the_rounds(begin):
    run = refused_in_review(begin)
    assert run["fix"].error.endswith('fix#1.review gave: {"ok": false}')
    assert run["fix"].details == {"out_of_rounds": True, "max": 1, "max_input": "rounds"}
    assert run.resumed(inputs={"rounds": 2}).begin().started == ["fix#2.test"]


def test_an_accepted_last_round_is_a_gap(begin):
    keys = "at_max: accept\n          reason: '{{ tasks.review.output.why }}'"
    run = refused_in_review(begin, keys, why="No test.")
    outcome = run.finish()
    assert (outcome.status, run.statuses["ship"]) == ("passed", "completed")
    assert outcome.gaps == ["fix was accepted unfinished after 1 round. No test."]
    assert run.resumed(strict=True).begin().finish().status == "incomplete"


def test_giving_up_fails_the_run_with_the_reason_and_skips_what_follows(begin):
    keys = "give_up_when: output.review.stuck\n          reason: '{{ output.review.why }}'"
    run = refused_in_review(begin, keys, stuck=True, why="No key.")
    for each in (run, run.resumed(inputs={"rounds": 5}).begin()):
        outcome = each.finish()
        assert (outcome.status, outcome.reasons) == (
            "failed",
            ["fix: It gave up in round 1. No key."],
        )
        assert each["ship"].error == "needs fix, which gave up"


@pytest.mark.parametrize(
    ("outer", "inner", "conversations"),
    [("false", "false", 1), ("true", "false", 2), ("false", "true", 4)],
)
def test_fresh_rounds_start_conversations_in_one_worktree(begin, outer, inner, conversations):
    run = begin(f"""
        tasks:
          a:
            worktree: true
            repeat: {{until: round == 2, max: 2, fresh: {outer}}}
            tasks:
              b: {{prompt: x, repeat: {{until: round == 2, max: 2, fresh: {inner}}}}}
    """)
    jobs = []
    while run.running:
        [(task, job)] = run.running.items()
        jobs.append(job)
        run.succeed(task)
    assert len({job.work.conversation.key for job in jobs}) == conversations
    assert len({job.worktree.key for job in jobs}) == 1


def test_an_inner_loop_sees_the_outer_round(begin, load):
    recipe = """
        tasks:
          a:
            repeat: {until: round == 2, max: 2}
            tasks:
              b:
                repeat: {until: round == outer.round, max: 2}
                prompt: "{{ outer.round }}.{{ round }} {{ outer.previous.b | default('-') }}"
    """
    run = begin(recipe)
    assert run.running["a#1.b#1"].work.prompt == "1.1 -"
    run.succeed("a#1.b#1", "first")
    run.succeed("a#2.b#1")
    assert run.running["a#2.b#2"].work.prompt == "2.2 first"
    with pytest.raises(TeamflowError, match=r"outer\.previous has no field 'c'"):
        load(recipe.replace("previous.b", "previous.c"))
    with pytest.raises(TeamflowError, match="'outer' is only known in a loop that is inside"):
        load(recipe.replace("round == 2", "outer.round == 2"))
    [warning] = load(recipe.replace(" | default('-')", "")).warnings
    assert "undefined in the first round" in warning


def test_a_round_waits_its_time_without_a_slot(begin):
    run = begin(POLL.replace("tasks: {poll", "tasks: {other: {run: x, priority: -1}, poll"))
    run.wait(100)
    run.succeed("poll#1.ci", "red")
    assert "The next round starts in 3m20s." in run.notices
    run.succeed("other")
    assert (run.running, run.scheduler.busy, run.scheduler.next_due) == ({}, True, 300)
    run.wait(200)
    run.succeed("poll#2.ci", "green")
    assert (run.finish().status, run.scheduler.busy) == ("passed", False)


@pytest.mark.parametrize("is_stopped", [False, True], ids=["killed", "stopped"])
def test_a_resume_waits_only_for_what_is_left(begin, is_stopped):
    run = begin(POLL)
    run.succeed("poll#1.ci", "red")
    run.wait(300)
    run.succeed("poll#2.ci", "red")
    if is_stopped:
        run.send(StopRequested("Stop.", force=False))
        assert (run.statuses["poll"], run.scheduler.busy) == ("cancelled", False)
    again = run.resumed()
    again.now = 500
    again.begin()
    assert (again.started, again.scheduler.next_due) == ([], 600)
    again.wait(100)
    assert again.started == ["poll#3.ci"]


def test_a_timeout_around_a_loop_ends_its_wait_and_a_mocked_run_has_none(begin):
    run = begin(f"tasks: {{g: {{timeout: 1m, {POLL}}}}}")
    run.succeed("g.poll#1.ci", "red")
    run.wait(60)
    assert (run["g"].error, run.scheduler.busy) == ("g timed out after 1m00s.", False)
    run = begin(POLL, mocked=True)
    run.succeed("poll#1.ci", "red")
    assert list(run.running) == ["poll#2.ci"]


def test_ordered_items_take_turns_and_a_failure_stops_the_rest(begin):
    recipe = "tasks: {s: {for_each: [1, 2, 3, 4], ordered: true, when: item != 2, run: x}}"
    run = begin(recipe)
    assert list(run.running) == ["s[0]"]
    run.succeed("s[0]")
    run.fail("s[2]")
    assert (run.statuses["s[3]"], run.finish().reasons) == ("blocked", ["s[2] failed: boom"])
    again = run.resumed().begin()
    assert (again.finish().status, again.started) == ("passed", ["s[2]", "s[3]"])
    assert again.resumed(redo=["s[0]"]).begin().finish().output == ["done"] * 3

    run = begin(recipe.replace("run: x", "run: x, min_success: 2"))
    run.fail("s[0]")
    assert (run.finish().gaps, run.started) == (["s[0] failed: boom"], ["s[0]", "s[2]", "s[3]"])


def test_a_person_can_retry_an_ordered_item_and_cancel_a_waiting_loop(begin):
    run = begin(POLL.replace("{poll", "{s: {for_each: [1, 2, 3], ordered: true, run: x}, poll"))
    run.succeed("poll#1.ci", "red")
    run.succeed("s[0]")
    run.fail("s[1]")
    run.send(RetryRequested("s[1]", run.results))
    run.send(CancelRequested("poll"))
    run.finish()
    assert (run.statuses["poll"], run.scheduler.busy) == ("cancelled", False)
    assert [task for task in run.started if task != "poll#1.ci"] == ["s[0]", "s[1]", "s[1]", "s[2]"]


def test_an_empty_computed_panel_is_skipped_unless_some_must_answer(begin):
    recipe = 'tasks: {p: {panel: "{{ [] }}", prompt: x}}'
    run = begin(recipe)
    assert (run.statuses["p"], run.finish().status) == ("skipped", "passed")
    assert begin(recipe.replace("x}", "x, min_success: 1}")).statuses["p"] == "failed"


NUMBERS = """
    inputs: {time: {default: null}, rounds: {default: "2"}}
    defaults: {timeout: "{{ inputs.time }}"}
    tasks:
      a: {run: x, repeat: {until: "false", max: "{{ inputs.rounds }}"}}
      b: {run: x, timeout: "{{ inputs.rounds }}m"}
"""


def test_times_and_rounds_come_from_inputs_in_a_child_too(begin, load):
    run = begin(NUMBERS)
    assert [job.timeout for job in run.running.values()] == [120, 1800]
    load(NUMBERS, "child.yaml")
    run = begin("tasks: {c: {recipe: child.yaml, with: {time: 90, rounds: 3}}}")
    assert run.running["c.a#1"].timeout == 90
    run.finish()
    assert run["c.a"].details == {"out_of_rounds": True, "max": 3}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"rounds": "0"}, "Task 'a': 'max' must be at least 1. It comes from {{ inputs.rounds }}"),
        ({"rounds": "many"}, "'max' can't be 'many'. Write a whole number."),
        ({"rounds": ""}, "'max' has no value"),
        ({"rounds": "{{ 1 }}"}, "'max' can't be '{{ 1 }}'"),
        ({"time": "soon"}, "'timeout' can't be 'soon'. Write a time above zero"),
    ],
)
def test_a_bad_number_is_refused_before_anything_starts(load, inputs, message):
    with pytest.raises(TeamflowError) as raised:
        Simulation(load(NUMBERS), inputs)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("timeout: '{{ tasks.b.output }}'", "can use only inputs and env"),
        ("timeout: '{{ inputs.nope }}'", "Unknown input 'nope'"),
        ("ordered: true", "'ordered' goes with 'for_each'"),
        ("fresh: false, repeat: {until: 'true', max: 1, fresh: true}", "Remove `fresh: false`"),
    ],
)
def test_keys_that_make_no_sense_are_refused(load, keys, message):
    with pytest.raises(TeamflowError, match=message):
        load(f"tasks: {{a: {{prompt: x, {keys}}}, b: {{run: x}}}}")


def test_limits_come_from_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipe = """
        inputs: {time: {default: null}, slots: {type: integer, default: 1}}
        limits: {timeout: "{{ inputs.time }}", parallel: "{{ inputs.slots }}"}
        tasks: {a: {for_each: [1, 2], run: mkdir alone; sleep 0.05; rmdir alone}}
    """
    assert run(recipe).status == "passed"
    assert "`limits.timeout`, 0s" in run(recipe, {"time": "1ms"}).outcome.reasons[0]
    with pytest.raises(TeamflowError, match="`limits`: 'parallel' must be at least 1"):
        run(recipe, {"slots": 0})
