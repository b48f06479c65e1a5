"""The shipped recipes that change code: on the real CLIs, and on mocks for their other endings."""

import json
import re

import pytest

from teamflow import shipped
from teamflow.store.runs import requests
from tests.support.model import Read, Write, steps
from tests.support.runs import noted, resume, run

pytestmark = pytest.mark.slow

IMPLEMENT, BEST_OF = (shipped.WORKFLOWS / f"{name}.yaml" for name in ("implement", "best-of"))
INPUTS = ["-i", "task=Make double() double.", "-i", "test=sh check.sh"]


@pytest.fixture(autouse=True)
def project(repo):
    repo.write("check.sh", 'grep -q "2 \\* n" double.py || { echo "double(3) is not 6"; exit 2; }')
    repo.commit()


def double(body):
    return f"def double(n):\n    return {body}\n"


def test_a_first_attempt_fails_the_tests_and_the_second_rounds_patch_lands(teamflow, model, repo):
    def script(request):
        if request.schema:
            return json.dumps({"problems": [], "approved": "2 * n" in request.prompt})
        if "double(3) is not 6" in request.prompt:
            return steps(Read("double.py"), Write("double.py", double("2 * n")), "Mended.")(request)
        return steps(Write("double.py", double("n + 2")), "My first try.")(request)

    model.script = script
    asked = teamflow("run", IMPLEMENT, *INPUTS, "--json")
    tasks = asked.json["tasks"]
    assert (asked.code, repo.git("status", "--porcelain")) == (4, ""), asked.err
    assert (
        tasks["build#1.build#1.review"]["status"],
        tasks["build#1.build#2.review"]["backend"],
    ) == (
        "skipped",
        "codex",
    )
    assert "My first try." in model.requests[-2].text
    paid = len(model.requests)

    teamflow("approve", "confirm")
    done = teamflow("resume")
    assert (done.code, done.out, len(model.requests)) == (0, "Mended.\n", paid)
    assert repo.read("double.py") == double("2 * n")
    assert repo.git("status", "--porcelain") == "?? double.py"


def test_three_vendors_solve_apart_and_the_judges_choice_lands(teamflow, model, repo):
    bodies = {"claude": "n + 2", "codex": "2 * n", "gemini": "2 * n + 0"}

    def script(request):
        candidates = re.findall(r'number="(\d)">(.*?)</candidate>', request.prompt, re.DOTALL)
        if not candidates:
            return steps(Write("double.py", double(bodies[request.vendor])), "Done.")(request)
        assert [text.count("+def double") for _, text in candidates] == [1, 1]
        assert [number for number, _ in candidates] == ["2", "3"]
        winner = 3 if request.vendor == "gemini" else 2
        return json.dumps({"reason": "It is right.", "winner": winner})

    model.script = script
    done = teamflow("run", BEST_OF, *INPUTS, "--yes", "--json")
    assert (done.code, done.json["gaps"]) == (0, []), done.err
    assert done.json["tasks"]["poll"]["output"]["tally"] == {"2": 2, "3": 1}
    assert repo.read("double.py") == double("2 * n")


WRITTEN = {"reply": "Done.", "patch": "a patch"}
APPROVED = {"reply": {"approved": True, "problems": []}}
REFUSED = {"reply": {"approved": False, "problems": ["It is odd."]}}


@pytest.mark.parametrize(
    ("test", "mocks", "status", "reason"),
    [
        ("true", {}, "failed", "No file was changed"),
        ("sh -c pytset", {}, "incomplete", "pytset: not found"),
        (
            "true",
            {"build.build.test": WRITTEN, "build.confirm": {"reply": False}},
            "failed",
            "refused",
        ),
        (
            "true",
            {"build.build.review": REFUSED},
            "incomplete",
            "refuses the change:\n- It is odd.",
        ),
    ],
)
def test_implement_applies_nothing_unless_all_went_well(test, mocks, status, reason):
    mocks = {"build.build.write": {"reply": "Done."}, "build.build.review": APPROVED, **mocks}
    ran = run(IMPLEMENT.read_text(), {"task": "Do it.", "test": test}, mocks=mocks, yes=True)
    assert (ran.status, ran["apply"].attempts) == (status, 0), ran
    assert reason in " ".join(ran.outcome.reasons)


@pytest.mark.parametrize(
    ("votes", "first"),
    [([1, 2, 3], WRITTEN), ([3, 3, 1], {"error": "down"}), ([1, 1, 2], {"reply": "I gave up."})],
    ids=["a split vote", "no such candidate", "an empty winner"],
)
def test_without_a_winning_change_best_of_waits_for_the_users_pick(votes, first):
    mocks = {"solve[0].write": first, "solve.write": WRITTEN} | {
        f"judge[judge-{number}]": {"reply": {"winner": vote, "reason": "Because."}}
        for number, vote in enumerate(votes, 1)
    }
    ran = run(BEST_OF.read_text(), {"task": "Do it."}, mocks=mocks, yes=True)
    assert (ran.status, ran["confirm"].expects[-1]) == ("waiting", "none"), ran
    requests.answer(ran, "confirm", "none")
    ran = resume(mocks=mocks)
    assert (ran.status, ran["apply"].status) == ("failed", "skipped"), ran
    mocks["apply"] = {"reply": {"applied": True}}
    requests.answer(resume(mocks=mocks, redo=("confirm",)), "confirm", "2")
    assert resume(mocks=mocks).status == "passed"


@pytest.mark.parametrize("is_mocked", [False, True])
@pytest.mark.parametrize(
    ("approved", "ending"), [(True, ("passed", "Second", 1)), (False, ("failed", "", 0))]
)
def test_best_of_takes_a_yes_or_a_no_to_the_judges_choice(approved, ending, is_mocked):
    mocks = {"solve[1].write": WRITTEN | {"reply": "Second"}, "solve.write": WRITTEN}
    mocks["judge"] = {"reply": {"winner": 2, "reason": "Because."}}
    mocks["apply"] = {"reply": {"applied": True}}
    if is_mocked:
        mocks["confirm"] = {"reply": approved}
    ran = run(BEST_OF.read_text(), {"task": "Do it."}, mocks=mocks)
    if not is_mocked:
        requests.answer(ran, "confirm", approved)
        ran = resume(mocks=mocks)
    assert (ran.status, ran.output or "", ran["apply"].attempts) == ending, ran


# It notes each turn, gets double() right at its third, and renames that when it is told to.
AGENT = """
prompt=$(cat)
case $prompt in *"fit to merge"*) echo '{"problems": [], "approved": true}'; exit ;; esac
echo turn >> ~/notes
[ "$(wc -l < ~/notes)" -ge 3 ] && body="2 * n" || body=n
case $prompt in *"Call it twice."*) name=twice ;; *) name=double ;; esac
echo "$name = lambda n: $body" > double.py
echo Done.
"""


def test_implement_on_a_command_backend_gets_more_rounds_and_takes_a_comment(teamflow, repo):
    repo.write("agent.sh", AGENT)
    repo.write(".gitignore", ".env\ninstalled\n")
    backend = "backends: {tool: {type: command, command: [sh, agent.sh], memory: 0}}\n"
    repo.write("recipe.yaml", backend + IMPLEMENT.read_text())
    repo.commit()
    repo.write(".env", "MODE=test\n")
    inputs = ["task=Double.", "test=ls .env installed && sh check.sh", "rounds=2", "copy=.env"]
    flags = [f"--input={each}" for each in (*inputs, "setup=touch installed")]
    ran_out = teamflow("run", "recipe.yaml", "--backend", "tool", *flags)
    assert ran_out.code == 3, ran_out.err
    assert "`allow` has no effect on tool" in ran_out.err
    assert "✓ build#1.build#2.test" not in ran_out.err
    ending = ran_out.err.partition("is incomplete")[2]
    assert "exited with code 2:" in ending
    assert "double(3) is not 6" in ending
    [more_rounds] = re.findall(r"teamflow (resume \S+ -i rounds=4)\n", ending)
    assert (teamflow(*more_rounds.split()).code, len(noted())) == (4, 3)

    # These names are those of release 0.1.0, whose recipe had only the inner loop.
    assert teamflow("logs", "--task", "build#2.test").out.count("is not 6") == 1
    assert teamflow("logs", "--task", "build.test").out.count("is not 6") == 2
    assert "2 * n" in teamflow("logs", "--task", "build", "--patch").out
    assert teamflow("reject", "confirm", "--comment", "Call it twice.").code == 0
    ran = resume(backend="tool")
    assert (ran.status, len(noted())) == ("waiting", 4), ran
    assert "Call it twice." in teamflow("logs", "--task", "build#2.build#1.review").out
    requests.answer(ran, "confirm", True)
    assert (resume(backend="tool").status, len(noted())) == ("passed", 4)
    assert repo.read("double.py") == "twice = lambda n: 2 * n\n"
