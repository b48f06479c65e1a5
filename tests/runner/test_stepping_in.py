"""An agent asks a person, and a person steers, cancels or retries a task of a live run."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from teamflow.errors import TeamflowError
from teamflow.questions import Answer
from teamflow.store.runs import requests, stepping_in
from tests.support.model import Call, Hang, Say, Write, steps
from tests.support.runs import chat, latest, noted, resume, run
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("repo")

VENDORS = ["claude", "codex", "gemini"]


@contextmanager
def live(recipe, **options):
    """A run that goes on beside the block. The block gets a function that waits for its end."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run, recipe, **options)
        try:
            yield lambda: future.result(timeout=120)
        finally:
            with suppress(TeamflowError):
                requests.stop(latest(), force=True)


def reaches(task, status):
    return eventually(lambda: latest() and latest().statuses.get(task) == status)


def test_each_vendor_asks_is_answered_after_a_resume_and_is_steered(model, teamflow, repo):
    hanging = set()

    def script(request):
        if "Make it purple" in request.prompt:
            return "Purple it is."
        if "<answer>" in request.prompt:
            hanging.add(request.vendor)
            return Hang()
        name = "ask_user_tool" if request.vendor == "gemini" else "ask_user"
        ask = Call("team", name, question=f"Which colour, for {request.vendor}?")
        return steps((Say("Noted: quince."), Write("draft.txt", "so far\n")), ask, "Asked.")(
            request
        )

    model.script = script
    team = {name: {"backend": name, "access": "write", "can": "ask"} for name in VENDORS}
    paint = {"panel": VENDORS, "worktree": True, "prompt": "Paint it.", "retries": 0}
    repo.write("paint.yaml", json.dumps({"teammates": team, "tasks": {"paint": paint}}))
    first = teamflow("run", "paint.yaml", "-y", "--parallel", "2", timeout=240)
    assert first.code == 4, first.err
    for vendor in VENDORS:
        assert f"Which colour, for {vendor}?" in first.err
        requests.answer(latest(), f"paint[{vendor}]", f"Green, {vendor}.")

    resumed = teamflow.start("resume", "--json")
    assert eventually(lambda: hanging == set(VENDORS), 120)
    assert teamflow("send", "--interrupt", "claude", "Make it purple.").code == 0
    for task in ("paint[codex]", "paint[gemini]"):
        assert stepping_in.interrupt(latest(), task, "Make it purple.").id == task
    done = teamflow.finish(resumed)
    assert done.code == 0, done.err
    for vendor in VENDORS:
        task = done.json["tasks"][f"paint[{vendor}]"]
        assert (task["output"], "+so far" in task["patch"]) == ("Purple it is.", True)
        last = [request for request in model.requests if request.vendor == vendor][-1]
        assert f"Green, {vendor}." in last.prompt
        assert "Nobody can answer questions" not in last.system
        assert "The user gets your question" in last.text  # only the same conversation has this


def test_a_task_that_asks_frees_its_slot_but_not_its_conversation():
    recipe = """
        teammates: {ann: {can: ask}}
        limits: {parallel: 1}
        tasks:
          first: {prompt: One, priority: 2}
          second: {prompt: Two, priority: 1}
          other: {run: "true"}
        """
    again = {"ask": "Sure?"}
    mocks = {"first": [{"ask": "Which?"}, again, {"reply": "1"}], "second": {"reply": "2"}}
    waiting = run(recipe, mocks=mocks)
    assert waiting.status == "waiting"
    assert waiting.statuses == {"first": "waiting", "second": "pending", "other": "completed"}
    shown = waiting["first"].fingerprint
    assert resume(mocks=mocks)["first"].fingerprint == shown
    requests.answer(latest(), None, "This one.")
    assert requests.given_answers(latest()) == {"first": Answer(value="This one.")}
    assert resume(mocks=mocks)["first"].question == "Sure?"
    with pytest.raises(TeamflowError, match="has changed"):
        requests.answer(latest(), "first", "This one.", shown=shown)

    async def asker(task):
        return Answer(value="Yes.")

    assert resume(mocks=mocks, asker=asker).output == {"first": "1", "second": "2", "other": ""}
    assert resume(mocks=mocks).kept == {"first", "second", "other"}
    again["answer"] = "Yes."
    assert run(mocks=mocks | {"first": [again, {"reply": "1"}]}).status == "passed"
    assert "ends with a question" in run(mocks=mocks | {"first": again})["first"].error


def test_a_retry_takes_back_what_a_failure_blocked_and_keeps_finished_work(teamflow):
    recipe = """
        tasks:
          work:
            worktree: true
            repeat: {until: round == 2, max: 2}
            tasks:
              edit: {run: "echo edit >> ~/notes; echo line >> a.txt"}
              check: {needs: edit, run: "[ $(wc -l < a.txt) = 1 ] || test -e ~/mended"}
          after: {needs: work, run: echo after >> ~/notes}
          last: {needs: [after, slow], run: echo last >> ~/notes}
          slow: {run: "test -e ~/quick || sleep 600"}
        """
    with live(recipe) as ended:
        assert reaches("after", "blocked")
        with pytest.raises(TeamflowError, match="Retry that one"):
            stepping_in.retry(latest(), "after")
        (Path.home() / "mended").touch()
        assert teamflow("retry", "check").code == 0
        assert reaches("after", "completed")
        (Path.home() / "quick").touch()
        stepping_in.retry(latest(), "slow")
        done = ended()
    assert (done.status, noted()) == ("passed", ["edit", "edit", "after", "last"])
    assert (done["work#2.check"].attempts, done["work"].patch.count("+line")) == (2, 2)
    assert (resume().status, len(noted())) == ("passed", 4)
    with pytest.raises(TeamflowError, match="not running"):
        stepping_in.retry(latest(), "slow")


def test_a_cancelled_task_is_let_pass_only_where_a_failure_would_be(teamflow):
    recipe = """
        tasks:
          try: {for_each: [0, 600], min_success: 1, tasks: {nap: {run: [sleep, "{{ item }}"]}}}
          group: {retries: 2, tasks: {a: {run: sleep 600}, b: {needs: a, run: "true"}}}
          after: {needs: group, run: "true"}
        """
    with live(recipe) as ended:
        assert reaches("try[0]", "completed")
        with pytest.raises(TeamflowError, match="already ended"):
            stepping_in.cancel(latest(), "try[0]")
        assert teamflow("cancel", "nap").code == 0
        assert reaches("try", "completed")
        stepping_in.cancel(latest(), "group")
        done = ended()
    assert (done.status, done["group"].status, done["after"].status) == (
        "incomplete",
        "cancelled",
        "blocked",
    )
    assert done.outcome.gaps == ["try[1] failed: try[1].nap: A person stopped it."]


def test_a_steered_answer_is_not_cached_and_an_idle_teammate_gets_mail(api):
    api.script = lambda request: "Steered." if "Be brief" in request.prompt else Hang()
    with live([chat(api, "ann"), "tasks: {a: {prompt: Say, cache: true}}"], stay=True):
        assert eventually(lambda: api.requests)
        assert stepping_in.interrupt(latest(), "ann", "Be brief.").id == "a"
        assert reaches("a", "completed")
        assert stepping_in.interrupt(latest(), "ann", "Be brief again.") is None
        assert reaches("ann@1", "completed")
    api.script = lambda request: "Plain."
    assert run().output == "Plain."
