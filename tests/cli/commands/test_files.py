"""`teamflow patch` and `teamflow checkout`: any task's work, however the task ended."""

from pathlib import Path

import pytest

from teamflow.errors import TeamflowError
from teamflow.runner.worktrees.stored_files import StoredFiles
from tests.support.repo import Repo
from tests.support.runs import latest, run

SECRET = "made-up-5f3a9c21"


def added_lines(name):
    patch = StoredFiles(latest()).named(name).patch
    return [line[1:] for line in patch.splitlines() if line[:1] == "+" and line[:2] != "++"]


def test_a_checkout_has_a_failed_rounds_files_and_git_diff_shows_its_patch(repo, teamflow):
    repo.write(".gitignore", ".env\nrecipe.yaml\n")
    repo.write("old.txt", "old\n")
    repo.commit()
    repo.write("draft.txt", "uncommitted\n")
    repo.write(".env", f"SHOP_TOKEN={SECRET}\n")
    run("""
        workspace: {copy: .env}
        tasks:
          build:
            worktree: true
            repeat: {until: round == 9, max: 2}
            tasks:
              edit: {run: "cat .env >> 'new file.txt'; rm -f old.txt; echo more >> draft.txt"}
        """)
    repo.write("draft.txt", "edited since\n")
    status = repo.git("status", "--porcelain")
    assert teamflow("patch").out.count(f"+SHOP_TOKEN={SECRET}") == 2

    done = teamflow("checkout", "build#1", "../look")
    look = Repo(done.out.strip())
    assert look.path.resolve() == repo.path.parent / "look"
    assert look.read("draft.txt") == "uncommitted\nmore\n"
    assert look.read("new file.txt") == f"SHOP_TOKEN={SECRET}\n"
    assert look.git("diff", "--full-index") + "\n" == teamflow("patch", "build#1.edit").out
    assert repo.git("status", "--porcelain") == status

    again = teamflow("checkout", "build", "../look")
    assert again.code == 2 and "exists already" in again.err
    last_round = Path(teamflow("checkout", "edit").out.strip())
    assert (last_round / "draft.txt").read_text() == "uncommitted\nmore\nmore\n"

    (repo / ".env").unlink()
    with pytest.raises(TeamflowError, match="held a secret, and SHOP_TOKEN is not set"):
        added_lines("build")


def test_candidates_are_named_and_a_chain_ends_with_its_last_patch(repo):
    run("""
        tasks:
          try: {for_each: [a, b], worktree: true, run: [sh, -c, "echo {{ item }} > x"]}
          plain: {run: "true"}
        """)
    assert added_lines("try[1]") == ["b"]
    for name in (None, "try", "plain"):
        with pytest.raises(TeamflowError, match=r": try\[0\], try\[1\]\."):
            added_lines(name)
    run("""
        tasks:
          one: {worktree: true, run: echo one > x}
          two: {worktree: {patch: "{{ tasks.one.patch }}"}, run: echo two >> x; exit 1}
        """)
    assert added_lines(None) == ["one", "two"]


def test_a_group_that_waits_and_an_agent_that_was_cut_off_have_their_work_so_far(repo):
    run("""
        backends: {slow: {type: command, command: [sh, -c, "echo half > x; exit 1"]}}
        teammates: {coder: {backend: slow, access: write}}
        tasks:
          waits:
            worktree: true
            tasks: {edit: {run: echo first > x}, pause: {needs: edit, ask: Go on?}}
          fails: {worktree: true, prompt: Edit., retries: 0}
        """)
    assert added_lines("waits") == ["first"]
    assert added_lines("fails") == ["half"]
    assert StoredFiles(latest()).named("waits").base
