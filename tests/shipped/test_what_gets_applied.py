"""The shipped `best-of` and `lead` change the user's files only for work that deserves it."""

import json

import pytest

from teamflow import shipped
from tests.support.model import Call, Write, steps
from tests.support.runs import resume, run

pytestmark = pytest.mark.slow

BEST_OF, LEAD = ((shipped.WORKFLOWS / f"{name}.yaml").read_text() for name in ("best-of", "lead"))


@pytest.mark.parametrize(
    ("codes", "status", "reason"),
    [
        ([1, 1, 10], "failed", "No candidate passes the tests"),
        ([0, 1, 0], "waiting", "confirm waits for an answer"),
        ([1, 0, 1], "passed", ""),
    ],
)
def test_only_a_candidate_that_passes_can_win(repo, codes, status, reason):
    mocks = {
        "solve.write": {"reply": "Done.", "patch": "a patch"},
        "judge": {"reply": {"winner": 2, "reason": "It reads well."}},
        "apply": {"reply": {"applied": True}},
    }
    for number, code in enumerate(codes):
        printed = f'"The tests exited with code 0."\nThe tests exited with code {code}.'
        mocks[f"solve[{number}].test"] = {"reply": printed}
    ran = run(BEST_OF, {"task": "Do it.", "test": "pytest"}, mocks=mocks, yes=True)
    assert (ran.status, ran["apply"].attempts) == (status, int(status == "passed")), ran
    assert reason in " ".join(ran.outcome.reasons)


def test_lead_leaves_uncommitted_work_alone_until_it_has_asked(model, repo):
    def script(request):
        if request.schema:
            return json.dumps({"achieved": "+theirs" in request.prompt, "reason": "It is there."})
        if "Lead your team" in request.prompt:
            return steps(
                Call("team", "add_task", teammate="builder", prompt="Write it"), "Waiting."
            )(request)
        if "Write it" in request.prompt:
            return steps(Write("notes.txt", "theirs\n"), "Written.")(request)
        return "The report."

    model.script = script
    repo.write("notes.txt", "mine\n")
    ran = run(LEAD, {"goal": "Rewrite the notes."}, backend="codex")
    assert (ran.status, repo.read("notes.txt")) == ("waiting", "mine\n"), ran
    assert "- notes.txt\n" in ran["confirm"].question
    paid = len(model.requests)

    ran = resume(yes=True, backend="codex")
    assert (ran.status, ran.output, len(model.requests)) == ("passed", "The report.", paid)
    assert repo.read("notes.txt") == "theirs\n"
    assert "1 file: notes.txt" in ran.told


def test_lead_applies_nothing_that_misses_the_goal(repo):
    mocks = {
        "work": {"reply": "Half done.", "patch": "a patch"},
        "assessment": {"reply": {"achieved": False, "reason": "It has no test."}},
    }
    ran = run(LEAD, {"goal": "Add a flag."}, mocks=mocks, yes=True)
    assert (ran.status, ran["apply"].status) == ("failed", "skipped"), ran
