"""A task's own `model`, `effort` and `access`."""

from functools import partial

import pytest

from teamflow.errors import Fault, TeamflowError
from teamflow.runner.executor import can_run_remotely
from teamflow.runner.pooled_conversation import as_declared
from teamflow.team.router import Router
from tests.support.runs import run

RECIPE = """
    inputs: {model: {default: large}}
    teammates: {dev: {backend: [claude, codex], model: small}}
    tasks:
      a: {prompt: x}
      b: {prompt: x, needs: a, model: "{{ inputs.model }}", effort: high, access: write}
      c: {prompt: x, needs: b}
"""


@pytest.fixture
def begin(begin):
    return partial(begin, route=Router().route)


def turn(run, task):
    spec = run.running[task].work.conversation
    return spec.key, spec.backend.name, spec.backend.model, spec.teammate.access


def test_the_keys_hold_for_one_task_of_a_conversation_and_go_into_its_fingerprint(begin):
    run = begin(RECIPE)
    run.succeed("a")
    assert turn(run, "b") == ("dev", "claude", "large", "write")
    writer = as_declared(run.running["b"].work.conversation)
    assert not can_run_remotely(writer, in_worktree=False)
    run.succeed("b")
    assert turn(run, "c") == ("dev", "claude", "small", "read")
    run.finish()
    assert run.resumed().begin().started == []
    again = run.resumed(inputs={"model": ""}, route=Router().route).begin()
    assert turn(again, "b") == ("dev", "claude", "small", "write")


def test_a_tasks_model_is_for_the_first_backend_and_all_tasks_fall_back_together(begin):
    run = begin(RECIPE)
    run.succeed("a")
    run.fail("b", fault=Fault.SIGN_IN)
    run.wait(0)
    assert turn(run, "b") == ("dev", "codex", None, "write")
    run.succeed("b")
    assert (turn(run, "c")[1], run.notices.count("falls back")) == ("codex", 1)
    for backend, model in (("codex", None), ("claude", "large")):
        run = begin(RECIPE, backend=backend)
        run.succeed("a")
        assert turn(run, "b")[1:3] == (backend, model)


def test_auto_passes_over_a_backend_that_cannot_honour_the_task(begin):
    run = begin("""
        backends: {any: {type: auto, among: [gemini, codex]}}
        teammates: {dev: {backend: any}}
        tasks: {a: {prompt: x, fresh: true}, b: {prompt: x, effort: low}}
    """)
    assert (turn(run, "a")[1], turn(run, "b")[1]) == ("gemini", "codex")


def test_they_last_through_a_plan_and_a_follow_up(begin):
    run = begin("""
        teammates: {lead: {backend: claude, can: delegate}, aide: {backend: claude}}
        tasks: {a: {teammate: lead, prompt: x, model: large, access: write, plan_approval: human}}
    """)
    assert turn(run, "a.plan#1")[2:] == ("large", "read")
    run.succeed("a.plan#1")
    run.answer("a.approval#1", True)
    added = run.add("aide", "Help.", creator="a.work")
    run.succeed("a.work")
    assert turn(run, added)[2:] == (None, "read")
    run.succeed(added)
    assert turn(run, "a.work")[2:] == ("large", "write")


def test_a_task_that_may_write_takes_turns_and_is_not_cached(begin, load):
    run = begin("tasks: {a: {for_each: [1, 2], prompt: x, access: write}}")
    assert list(run.running) == ["a[0]"]
    with pytest.raises(TeamflowError, match="can't be cached"):
        load("tasks: {a: {prompt: x, access: write, cache: true}}")


def test_what_a_backend_cannot_honour_is_refused_before_anything_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TeamflowError, match="Task 'b': It has `effort`, which the backend 'gem"):
        run("""
            teammates: {dev: {backend: gemini}}
            tasks: {a: {run: touch ran}, b: {prompt: x, needs: a, effort: high}}
        """)
    assert not (tmp_path / "ran").exists()
