"""A person takes a conversation over in the real CLI, at a terminal."""

import json
import os
import re
from pathlib import Path

import pytest

from teamflow.store.runs import requests
from tests.support.model import Call, Write, steps
from tests.support.pty_command import AtTerminal
from tests.support.runs import chat, latest, noted, resume, run

pytestmark = pytest.mark.usefixtures("repo")

RECIPE = """
    teammates: {ann: {backend: %s, access: write, can: ask}}
    tasks:
      work:
        worktree: true
        tasks:
          build: {prompt: Paint it.}
          test: {needs: build, run: "cat *.txt >> ~/notes"}
    """
# What a CLI asks before it opens a folder, and the keys that say yes.
TRUST = {"claude": ("Trust this folder?", ["\x1b[B", "\r"]), "codex": ("Open restricted", ["\r"])}


def script(request):
    if "Remember the quince" in request.prompt:
        return "Quince remembered."
    if "<answer>" in request.prompt:
        return "Painted."
    name = "ask_user_tool" if request.vendor == "gemini" else "ask_user"
    return steps(Write("a.txt", "draft\n"), Call("team", name, question="Red?"), "Asked.")(request)


def have_used_claude_code():
    approved = {"approved": [os.environ["ANTHROPIC_API_KEY"][-20:]], "rejected": []}
    state = {"hasCompletedOnboarding": True, "customApiKeyResponses": approved}
    (Path.home() / ".claude.json").write_text(json.dumps(state))


def worktree_in(terminal):
    terminal.read_until(lambda: re.search(r"worktree: (\S+)\r", terminal.text))
    return Path(re.search(r"worktree: (\S+)\r", terminal.text)[1])


def submit(terminal, line):
    """A CLI takes keys that come all at once for a paste, in which Enter only breaks the line."""
    terminal.type(line)
    terminal.read_until(line)
    terminal.wait_until_quiet()
    terminal.type("\r")


@pytest.mark.parametrize("vendor", ["claude", "codex", "gemini"])
def test_what_is_said_and_edited_in_the_cli_carries_into_the_resume(model, teamflow, vendor):
    have_used_claude_code()
    os.environ["GEMINI_CLI_TRUST_WORKSPACE"] = "true"  # or a yes would make it start over
    model.script = script
    assert run(RECIPE % vendor).status == "waiting"
    with AtTerminal(teamflow, "open", "build") as terminal:
        worktree = worktree_in(terminal)
        assert (worktree / "a.txt").read_text() == "draft\n"
        (worktree / "b.txt").write_text("mine\n")
        question, keys = TRUST.get(vendor, ("", []))
        terminal.read_until(question)
        for key in keys:
            terminal.wait_until_quiet()
            terminal.type(key)
        terminal.read_until("Asked.")
        terminal.wait_until_quiet()
        submit(terminal, "Remember the quince")
        terminal.read_until("Quince remembered.")
        terminal.wait_until_quiet()
        submit(terminal, "/quit")
        assert terminal.exit_code() == 0, terminal.text[-2000:]
    assert terminal.shows("Your edits are kept")
    requests.answer(latest(), "build", "Yes.")
    assert (resume().status, noted()) == ("passed", ["draft", "mine"])
    assert "Quince remembered." in model.requests[-1].text


def test_an_edit_of_finished_work_is_tested_again_and_costs_no_turn(model, teamflow):
    model.script = steps(Write("a.txt", "draft\n"), "Painted.")
    assert run(RECIPE % "claude").status == "passed"
    assert "needs a terminal" in teamflow("open", "build").err
    with AtTerminal(teamflow, "open", "build") as terminal:
        (worktree_in(terminal) / "a.txt").write_text("mine\n")
        terminal.read_until("Claude Code")
        terminal.process.terminate()  # The edits are kept however the visit ends.
        terminal.exit_code()
    assert terminal.shows("Your edits are in the patch of work.build")
    assert latest().status == "incomplete"
    turns = len(model.requests)
    done = resume()
    assert (done.status, noted(), len(model.requests)) == ("passed", ["draft", "mine"], turns)
    assert "+mine" in done["work"].patch


def test_what_has_no_cli_is_refused_with_the_reason(api, teamflow):
    run([chat(api, "ann"), "tasks: {a: {prompt: Hi}, b: {run: 'true'}}"])
    assert "Tasks that have one: a." in teamflow("open", "b").err
    with AtTerminal(teamflow, "open", "a") as terminal:
        assert (terminal.exit_code(), terminal.shows("type openai, which has no CLI")) == (2, True)
