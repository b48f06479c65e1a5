"""Each page opens with files to save and commands to type. These tests save and type them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual.pages import DOCS, blocks, files_in
from tests.support import runs
from tests.support.model import Write, steps

# What each page's commands print, among other things.
WITHOUT_AGENTS = {
    "actions.md": "true",
    "approvals.md": "Tag this commit as a release?",
    "cluster.md": "3 README.md",
    "commands.md": "Hello, Ada",
    "failures.md": "fast",
    "notify.md": '"event": "ended"',
    "order.md": "soak",
    "reports.md": "passed",
    "resume.md": "Counted: 3 README.md",
    "secrets.md": "Signed in with ***",
    "store.md": '"hello"',
    "templates.md": "Files that end in .md: 1",
    "testing.md": "gate.test.yaml",
    "time-and-cost.md": "s for a slot) → test",
    "watching.md": "built",
}
# The scripted model's steps in each turn, and what the commands then print.
CHANGELOG = [Write("CHANGELOG.md", "First release\n"), "Written."]
WITH_AGENTS = {
    "access.md": (CHANGELOG, "Written."),
    "backends.md": (["Three short words."], "\n3\n"),
    "findings.md": (['{"findings": []}'], ""),
    "getting-started.md": (["Faster and safer."], "is valid"),
    "limits.md": (["A project."], "A project."),
    "loops.md": (["They pass."], "They pass."),
    "recipes.md": (["One commit."], "One commit."),
    "teammates.md": (["A project."], "A project."),
    "teams.md": (["Nothing to do."], "Nothing to do."),
    "typed-output.md": (['{"risk": "low", "reasons": []}'], "low"),
    "worktrees.md": (CHANGELOG, "+First release"),
}


@pytest.fixture
def follow(repo):
    """Follows a page as its reader would, and gives all that the commands print to stdout."""

    def follow(page, *, block=0, says_yes=False):
        for name, source in files_in(page).items():
            repo.write(name, source)
        printed = ""
        for line in blocks(page, "sh")[block].splitlines():
            printed += type_in(line, says_yes)
        return printed

    return follow


def type_in(line, says_yes):
    """A command must exit with 0, unless its comment names another exit code."""
    command, _, comment = line.partition(" # ")
    named_code = re.search(r"exit code (\d+)", comment)
    expected_code = int(named_code[1]) if named_code else 0
    if says_yes and command.startswith("teamflow run"):
        command += " --yes"
    script = f'teamflow() {{ {shlex.quote(sys.executable)} -m teamflow "$@"; }}; {command}'
    with_ruff = f"{os.environ['PATH']}:{Path(sys.executable).parent}"
    done = subprocess.run(
        ["bash", "-c", script],
        env=os.environ | {"PATH": with_ruff},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == expected_code, f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("page", WITHOUT_AGENTS)
def test_an_example_without_agents_runs(page, follow):
    assert WITHOUT_AGENTS[page] in follow(page)


@pytest.mark.parametrize("page", WITH_AGENTS)
def test_an_example_with_agents_runs(page, follow, model):
    script, expected = WITH_AGENTS[page]
    model.script = steps(*script)
    assert expected in follow(page, says_yes=True)
    assert model.requests


def test_a_dry_run_ends_as_its_page_says_and_calls_no_model(follow, model):
    assert follow("dry-run.md").endswith(blocks("dry-run.md", "text")[0])
    assert model.requests == []


def test_the_first_recipe_runs_without_a_model(follow, repo):
    follow("getting-started.md", block=2)
    assert repo.read("NOTES.md") == "Faster and safer."


def test_the_reviewed_loop_passes_on_failures_and_comments_until_the_reviewer_approves(repo):
    mocks = {
        "fix.edit": {"reply": "Done."},
        "fix#2.review": {"reply": {"approved": False, "comment": "Name it better."}},
        "fix#3.review": {"reply": {"approved": True, "comment": ""}},
    }
    fails_once = "test -e tried || { touch tried; echo Broken. >&2; exit 1; }"
    ran = runs.run(files_in("loops.md")["reviewed.yaml"], {"test": fails_once}, mocks=mocks)
    assert (ran.status, ran["fix#1.review"].status) == ("passed", "skipped")
    for task, text in [("2.edit", "Broken."), ("2.review", "b/tried"), ("3.edit", "Name it")]:
        assert text in "".join(entry.text for entry in ran.logs(f"fix#{task}").read_new())


def test_no_page_with_such_an_example_is_left_out():
    pages = {page.name for page in DOCS.glob("*.md") if files_in(page) and blocks(page, "sh")}
    run_elsewhere = {"evaluation.md"}  # by tests/evaluation/test_real_agents.py
    assert pages == {"dry-run.md", *WITHOUT_AGENTS, *WITH_AGENTS, *run_elsewhere}
