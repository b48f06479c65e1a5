"""Questions that take a choice or text, and the names by which a person means a task."""

import pytest

from teamflow.errors import TeamflowError
from teamflow.runner.mocks import Mocks
from teamflow.store.runs import requests
from teamflow.store.runs.task_lookup import find_task, full_name
from tests.support.runs import latest, resume, run, write

PICK = """
    tasks:
      pick: {ask: Which?, answer: [yes, no, 2, 3.10, true, 007]}
      why: {ask: Why not?, answer: text, when: tasks.pick.output == 'no'}
    """
LOOP = """
    tasks:
      refine:
        repeat: {until: tasks.ok.output == 'ship', max: 3}
        tasks: {ok: {ask: Good?, answer: [ship, again, 3.10]}}
    """


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("typed", "output"),
    [("yes", "yes"), (" YES ", "yes"), ("2", 2), ("3.10", "3.10"), ("true", True), ("007", "007")],
)
def test_a_choice_is_what_was_typed(typed, output):
    requests.answer(run(PICK), None, typed)
    done = resume()
    assert (done.status, repr(done["pick"].output)) == ("passed", repr(output))


def test_a_no_is_a_branch_and_bad_answers_leave_the_question_open(teamflow):
    assert "choices: yes, no, 2, 3.10, true, 007" in teamflow("run", write(PICK), "-y").err
    wrong = teamflow("answer", "pick", "3.1")
    assert (wrong.code, "Choose from: yes, no, 2, 3.10" in wrong.err) == (2, True)
    with pytest.raises(TeamflowError, match="not an approval"):
        requests.answer(latest(), None, True)
    requests.answer(latest(), "pick", "no")
    with pytest.raises(TeamflowError, match="already been answered"):
        requests.answer(latest(), "pick", "yes")
    assert resume().result()["tasks"]["why"]["expects"] == "text"
    with pytest.raises(TeamflowError, match="is empty"):
        requests.answer(latest(), "why", " ")
    assert "Give the answer after it" in teamflow("answer", "why").err
    assert teamflow("answer", "It is {{ late }}.").code == 0
    assert (resume().status, latest().output) == ("passed", "It is {{ late }}.")


def test_approve_gives_the_default_and_reject_fails_the_run(teamflow):
    run("""
        tasks:
          part: {ask: Which?, answer: [minor, major], default: minor}
          note: {ask: What is new?, answer: text}
          tag: {run: "true", needs: note}
        """)
    assert "Approved part with its default, 'minor'." in teamflow("approve", "part").err
    requests.answer(latest(), "note", False, "Not yet")
    status = teamflow("status").out
    assert "part was answered, which the run has yet to take: minor" in status
    assert "note was rejected" in status
    assert "waits for an answer" not in status
    assert "Next: teamflow resume" in status
    report = teamflow("report", "--format", "markdown").out
    assert "note was rejected" in report
    assert "waits for an answer" not in report

    ran = resume()
    assert (ran.status, ran.outcome.reasons) == ("failed", ["note: refused: Not yet"])
    assert (ran["part"].output, ran["tag"].status) == ("minor", "skipped")
    assert resume().status == "failed"
    assert resume(redo=["note"]).status == "waiting"


def test_yes_and_a_timeout_take_only_a_stated_default():
    recipe = """
        tasks:
          items: {run: "echo '[1.5, 4]'", output: json}
          pick: {ask: Which?, answer: tasks.items.output, default: 4, timeout: 1ms}
        """
    assert run(recipe, yes=True).output == 4
    assert run(attended=True).output == 4
    assert run(recipe.replace("default: 4,", ""), attended=True)["pick"].status == "failed"
    assert "not one of its choices" in run(recipe.replace(": 4,", ": 5,"))["pick"].error


def test_an_answer_is_only_for_the_question_that_was_shown():
    shown = run(LOOP)["refine#1.ok"].fingerprint
    requests.answer(latest(), "ok", "again", shown=shown)
    assert resume()["refine#2.ok"].status == "waiting"
    with pytest.raises(TeamflowError, match="has changed"):
        requests.answer(latest(), "ok", "ship", shown=shown)
    with pytest.raises(TeamflowError, match="already been answered"):
        requests.answer(latest(), "refine#1.ok", "ship")
    requests.answer(latest(), "ok", "ship")
    assert resume(LOOP.replace("3.10", "stop"))["refine#1.ok"].status == "waiting"


def test_a_mock_answers_each_round_and_short_names_find_the_last(tmp_path):
    mock = write("refine.ok: [{answer: 3.10}, {reply: again}, {answer: ship}]", tmp_path / "m.yaml")
    done = run(LOOP, mocks=Mocks.read(mock))
    assert [done[f"refine#{n}.ok"].output for n in (1, 2, 3)] == ["3.10", "again", "ship"]
    assert find_task(done, "ok").id == "refine#3.ok"
    assert full_name("ok", done.tasks, all_rounds=True) == "refine.ok"
    with pytest.raises(TeamflowError, match=r"Name one: a\.ok, b\.ok"):
        full_name("ok", ["a#1.ok", "a#2.ok", "b.ok"])
    assert "is not a choice" in run(mocks={"*": {"reply": "Done."}})["refine#1.ok"].error


def test_from_takes_a_short_name_for_the_latest_round(teamflow):
    for answer in ("again", "ship"):
        requests.answer(resume() if latest() else run(LOOP), "ok", answer)
    assert resume().status == "passed"
    assert teamflow("resume", "--from", "ok").code == 4
    assert (latest()["refine#1.ok"].kept, latest()["refine#2.ok"].status) == (True, "waiting")


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("answer: yes/no", "takes `text` or a list"),
        ("answer: 3", "takes `text` or a list"),
        ("answer: [a, a]", "twice"),
        ("answer: [a], default: b", "not one of the choices"),
        ("default: yes", "goes with 'answer'"),
        ("answer: text, output: json", "takes no 'output'"),
    ],
)
def test_a_question_that_cannot_work_is_refused(keys, problem):
    with pytest.raises(TeamflowError, match=problem):
        run(f"tasks: {{q: {{ask: Which?, {keys}}}}}")
