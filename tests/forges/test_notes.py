"""`publish notes`, and `report --commit`."""

import pytest

from tests.support.github_change import DIVISION
from tests.support.repo import Repo
from tests.support.runs import run

RECIPE = """
name: mend
inputs: {task: {default: a private wish}}
tasks:
  write: {worktree: true, run: echo "$API_TOKEN" | tee /dev/stderr; echo 1 > cart.txt}
  save: {uses: commit, with: {patch: "{{ tasks.write.patch }}", branch: fix, message: Mend}}
"""


@pytest.fixture
def origin(repo, tmp_path):
    path = tmp_path / "origin.git"
    repo.git("clone", "--quiet", "--bare", ".", path)
    repo.git("remote", "add", "origin", path)
    return path


def clone(repo, origin):
    repo.git("clone", "--quiet", origin, origin.with_name("clone"))
    return Repo(origin.with_name("clone"))


def test_another_clone_reads_what_was_recorded(repo, origin, teamflow, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "made-up-5f3a9c21")
    ran = run(RECIPE)
    assert "Would record" in teamflow("publish", "notes", "--dry-run").out
    assert repo.git("for-each-ref", "refs/notes") == ""
    for _ in range(2):
        assert teamflow("publish", "notes").code == 0
    assert repo.git("rev-list", "--count", "refs/notes/teamflow") == "1"
    stored = repo.git("notes", "--ref=teamflow", "show", "fix")
    assert "made-up" not in stored
    assert "private wish" not in stored

    repo.git("push", "--quiet", "origin", "fix")
    other = clone(repo, origin)
    (note,) = teamflow("report", "--commit", "origin/fix", "--json", cwd=other).json["runs"]
    assert (note["run"], note["status"], note["files"]) == (ran.header.id, "passed", ["cart.txt"])
    assert [task["id"] for task in note["tasks"]] == ["write", "save"]
    assert "## mend passed" in teamflow("report", "--commit", "origin/fix", cwd=other).out
    assert "No run is recorded" in teamflow("report", "--commit", "HEAD", cwd=other).err
    assert "teamflow report --commit COMMIT" in teamflow("report", cwd=other).err
    assert "no commit 'nope'" in teamflow("report", "--commit", "nope", cwd=other).err


def test_two_clones_notes_on_one_commit_are_joined(change, repo, origin, teamflow):
    other = clone(repo, origin)
    other.git("notes", "--ref=teamflow", "add", "--message", '{"run": 1}\nLooks good')
    other.write("../other.yaml", "tasks: {a: {run: 'true'}}")
    teamflow("run", "../other.yaml", cwd=other)
    change.review(logic=[DIVISION])
    assert "in this clone only" in teamflow("publish", "notes", "--local").out
    assert teamflow("publish", "notes", cwd=other).code == 0

    refusal = origin / "hooks/pre-receive"
    refusal.write_text("#!/bin/sh\necho No notes here\nexit 1\n")
    refusal.chmod(0o755)
    refused = teamflow("publish", "notes")
    assert (refused.code, refused.err.count("No notes here")) == (3, 1)
    refusal.unlink()
    assert teamflow("publish", "notes").code == 0

    report = teamflow("report", "--commit", "HEAD", cwd=other)
    for text in ("## other passed", "1 finding (1 high)", "divides by zero", "logic on says"):
        assert text in report.out
    assert "Passed over 2 lines" in report.err

    repo.write("cart.py", "changed\n")
    change.review()
    assert "on no commit" in teamflow("publish", "notes").err
