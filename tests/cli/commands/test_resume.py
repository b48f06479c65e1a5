"""Approvals, from a terminal or from another one, and `teamflow resume`."""

import os
import pty
import signal
from contextlib import suppress

import pytest

from tests.support.runs import chat, latest, noted, resume, run, write
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("repo")

GATED = """
    tasks:
      draft: {run: echo draft | tee -a ~/notes}
      confirm: {ask: "Ship {{ tasks.draft.output }}?"}
      ship: {run: tee -a ~/notes, stdin: "shipped {{ tasks.confirm.output.comment }}"}
    """


@pytest.fixture
def asked(teamflow):
    """A run in a terminal that has put its question: the process, and a way to type."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    os.write(ours, b"y typed too early\n")
    process = teamflow.start("run", write(GATED), stdin=theirs, stderr=theirs)
    screen = bytearray()

    def prompts():
        with suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return screen.count(b"y or n")

    def type(text, after=1):
        eventually(lambda: prompts() == after)
        os.write(ours, text.encode())

    eventually(prompts)
    assert b"Ship draft?" in screen
    yield process, type
    os.close(ours)
    os.close(theirs)


def test_a_terminal_asks_until_it_gets_an_answer(asked):
    process, type = asked
    type("maybe\n")
    type("Yes, today\n", after=2)
    assert (process.wait(60), noted()) == (0, ["draft", "shipped", "today"])


@pytest.mark.parametrize(("typed", "code"), [("n not yet\n", 1), ("\x04", 4)])
def test_a_refusal_or_a_closed_terminal_ships_nothing(asked, typed, code):
    process, type = asked
    type(typed)
    assert (process.wait(60), noted()) == (code, ["draft"])


def test_an_interrupt_at_the_question_cancels_the_run(asked):
    asked[0].send_signal(signal.SIGINT)
    assert asked[0].wait(60) == 130
    assert resume(yes=True).kept == {"draft"}


def test_another_terminal_answers_a_live_run(asked, teamflow):
    assert teamflow("approve", "confirm", "--comment", "remotely").code == 0
    assert (asked[0].wait(60), noted()) == (0, ["draft", "shipped", "remotely"])


def test_an_approval_before_a_resume_counts_once(teamflow):
    assert run(GATED).status == "waiting"
    assert "Did you mean 'confirm'" in teamflow("approve", "confrim").err
    assert "teamflow resume" in teamflow("approve", "confirm", "--comment", "later").err
    assert "already been approved" in teamflow("reject", "confirm").err
    assert (teamflow("resume").code, noted()) == (0, ["draft", "shipped", "later"])
    assert resume(redo=["confirm"]).status == "waiting"


def test_a_rejection_skips_what_follows_and_fails_the_verdict(teamflow):
    run(GATED)
    teamflow("reject", "confirm", "--comment", "Too risky.")
    ran = resume()
    assert (ran.status, ran["ship"].status) == ("failed", "skipped")
    assert "Too risky." in ran.outcome.reasons[0]
    assert resume(yes=True).status == "failed"


def test_an_approval_does_not_cover_work_that_was_done_again(teamflow):
    run(GATED)
    teamflow("approve", "confirm")
    done = teamflow("resume", "--from", "draft")
    assert (done.code, noted()) == (4, ["draft", "draft"])
    assert "asked again" in done.err


def test_a_resume_uses_its_stored_copy_of_what_is_gone_and_says_so(teamflow, repo, tmp_path):
    repo.write("flows/base.yaml", "tasks: {draft: {run: echo draft >> ~/notes}}")
    repo.write("flows/ask.md", "\ufeffShip it?\r\n")
    repo.write("common/type.json", '{"type": "integer"}')
    repo.write("common/child.yaml", "tasks: {n: {run: echo 7, output: {file: type.json}}}")
    recipe = """
        extends: base.yaml
        tasks:
          gate: {ask: {file: ask.md}, needs: draft}
          child: {recipe: ../common/child.yaml, needs: gate}
        """
    assert teamflow("run", write(recipe, "flows/ship.yaml")).code == 4
    (repo / "flows/ask.md").unlink()
    done = teamflow("resume")
    assert (done.code, "ask.md is gone, so the run goes on with its" in done.err) == (4, True)

    (repo / "flows/ship.yaml").rename(repo / "flows/renamed.yaml")
    repo.write("common/child.yaml", "tasks: {n: {run: echo another branch}}")
    moved = repo.path.rename(tmp_path / "moved")
    done = teamflow("resume", "--yes", cwd=moved)
    assert (done.code, done.out, noted()) == (0, "7\n", ["draft"]), done.err
    assert f"{moved}/flows/ship.yaml is gone" in done.err


def test_a_secret_that_is_typed_in_a_recipe_stays_out_of_its_copy(teamflow, repo):
    teamflow("run", write([GATED, "defaults: {env: {DEPLOY_TOKEN: a-very-secret-value}}"]))
    stored = [path.read_text() for path in (repo / ".teamflow").rglob("*") if path.is_file()]
    assert not any("a-very-secret-value" in text for text in stored)
    (repo / "recipe.yaml").unlink()
    assert "held a secret" in teamflow("resume").err
    assert teamflow("resume", "-y", env={"DEPLOY_TOKEN": "a-very-secret-value"}).code == 0


def test_a_resume_from_elsewhere_has_the_runs_directory_inputs_and_strictness(teamflow, repo):
    recipe = """
        inputs: {name: {}}
        tasks: {read: {run: [cat, "{{ inputs.name }}"]}, extra: {run: "false", optional: true}}
        output: "{{ tasks.read.output }}"
        """
    run(recipe, {"name": "late.txt"}, strict=True)
    repo.write("late.txt", "found")
    elsewhere = repo.path.parent
    done = teamflow("resume", latest().folder.path, "--report", "json=out.json", cwd=elsewhere)
    assert (done.code, latest()["read"].output) == (3, "found")
    assert (elsewhere / "out.json").exists()


@pytest.mark.parametrize(("began_mocked", "calls"), [(True, 0), (False, 1)])
def test_a_resume_calls_a_model_unless_the_run_began_mocked(
    teamflow, api, repo, began_mocked, calls
):
    tasks = "tasks: {gate: {ask: Go}, talk: {prompt: Hello, needs: gate}}"
    mock = ["--mock", repo.write("mock.yaml", "talk: {reply: ok}")]
    assert teamflow("run", write([chat(api, "ann"), tasks]), *mock * began_mocked).code == 4
    assert teamflow("resume", *mock).code == 4
    assert (teamflow("resume", "--yes").code, len(api.requests)) == (0, calls)
