"""`worktree.from` and `worktree.patch`: where a worktree starts, and who resolves a conflict."""

from pathlib import Path

import pytest

from teamflow.conflict_markers import files_in_conflict
from tests.support.runs import resume, run

TEAM = """
    backends: {script: {type: command, command: [bash, -c, . ~/agent.sh], memory: 0}}
    teammates: {coder: {backend: script, access: write}, reader: {backend: script}}
    """
CLASH = """
    tasks:
      one:
        worktree: {from: old}
        run: |
          printf 'one\\r\\n' > cart.txt; echo one > gone.txt; printf '\\0one' > logo.bin
          echo one > both.txt; echo fine > clean.txt; rm dropped.txt
      two:
        worktree: {from: main, patch: "{{ tasks.one.patch }}"}
        WORK
    """
IN_CONFLICT = "both.txt, cart.txt, gone.txt.conflict, logo.bin.conflict"


@pytest.fixture
def diverged(repo):
    """`main` has changed each file since `old`, in a way that `CLASH` conflicts with."""
    repo.write(".gitignore", "recipe.yaml\n")
    for name in ("cart.txt", "gone.txt", "dropped.txt"):
        repo.write(name, "old\r\n")
    repo.write("logo.bin", b"\0old")
    repo.git("branch", "old", repo.commit())
    repo.write("cart.txt", "main\r\n")
    repo.write("both.txt", "main\n")
    repo.write("logo.bin", b"\0main")
    repo.git("rm", "-q", "gone.txt", "dropped.txt")
    repo.commit()
    return repo


def agent(script):
    (Path.home() / "agent.sh").write_text(f"cat >> ~/prompts\n{script}\necho done")


def test_a_ref_is_pinned_through_a_resume_and_has_no_uncommitted_work(repo):
    repo.git("update-ref", "refs/remotes/origin/release", "HEAD")
    repo.git("checkout", "-qb", "feature")
    repo.write("README.md", "on the branch\n")
    repo.commit()
    repo.write("draft.txt", "uncommitted\n")
    ran = run("""
        tasks:
          one: {worktree: {from: main}, run: echo one > one.txt; cat README.md; ls}
          pause: {ask: "{{ tasks.one.patch }}"}
          two:
            needs: pause
            worktree: {from: main, patch: "{{ tasks.one.patch }}"}
            run: cat README.md one.txt; echo two > two.txt
          fetched: {worktree: {from: release}, run: cat README.md}
          unset: {worktree: {from: "{{ none }}", patch: "{{ '' }}"}, run: cat draft.txt}
          typo: {worktree: {from: mian}, run: "true", optional: true}
        """)
    assert ran["one"].output == "# A project\nREADME.md\none.txt"
    assert (ran["fetched"].output, ran["unset"].output) == ("# A project", "uncommitted")
    assert "'mian', which is no branch, tag or commit" in ran["typo"].error
    assert "base has moved" not in ran["pause"].question
    repo.git("branch", "-f", "main", "feature")
    ran = resume(yes=True)
    assert ran["two"].output == "# A project\none"
    assert "+one" in ran["two"].patch and "+two" in ran["two"].patch


def test_each_round_starts_from_its_own_patch_and_a_changed_patch_redoes_the_task(repo):
    agent("cat work.txt >> ~/seen; echo seen >> work.txt")
    recipe = """
        tasks:
          loop:
            repeat: {until: round == 2, max: 2}
            tasks:
              make: {worktree: true, run: [sh, -c, "echo WORD{{ round }} > work.txt"]}
              go-on: {worktree: {patch: "{{ tasks.make.patch }}"}, teammate: coder, prompt: Go.}
        """
    run([TEAM, recipe])
    assert resume().kept >= {"loop#1.go-on", "loop#2.go-on"}
    resume([TEAM, recipe.replace("WORD", "new")])
    assert (Path.home() / "seen").read_text().split() == ["WORD1", "WORD2", "new1", "new2"]


def test_an_agent_must_resolve_every_kind_of_conflict(diverged):
    agent("""
        echo x >> ~/turns
        case $(grep -c x ~/turns) in
          1) cp cart.txt gone.txt.conflict ~; echo both > both.txt; rm logo.bin.conflict;;
          2) sed -i '/^[<>]/d' cart.txt; : > gone.txt.conflict;;
          3) sed -i '/^=/d' cart.txt;;
        esac
        """)
    ran = run([TEAM, CLASH.replace("WORK", "teammate: coder\n        prompt: Finish it.")])
    assert ran.status == "passed"
    assert (Path.home() / "cart.txt").read_bytes() == (
        b"<<<<<<< teamflow: the worktree's base\r\nmain\r\n=======\r\none\r\n"
        b">>>>>>> teamflow: the patch\r\n"
    )
    assert "\n+one\n" in (Path.home() / "gone.txt.conflict").read_text()
    prompts = (Path.home() / "prompts").read_text()
    assert "- both.txt\n- cart.txt\n- gone.txt.conflict\n- logo.bin.conflict\n\nFinish" in prompts
    assert "markers are left in cart.txt, gone.txt.conflict," in prompts
    assert "markers are left in cart.txt, and" in prompts
    patch = ran["two"].patch
    assert "+fine" in patch and "+both" in patch and "conflict" not in patch


@pytest.mark.parametrize(
    ("work", "error"),
    [
        ("run: 'true'", f"base in {IN_CONFLICT}, and this task has no agent that may write"),
        ("teammate: reader\n        prompt: Look.", "has no agent that may write"),
        ("teammate: coder\n        prompt: Go.", f"markers are left in {IN_CONFLICT}"),
        ("tasks: {look: {teammate: reader, prompt: Look.}}", "No agent resolved the conflict"),
    ],
)
def test_a_conflict_that_nobody_resolves_never_passes(diverged, work, error):
    agent("")
    ran = run([TEAM, CLASH.replace("WORK", work)])
    assert (ran.status, ran["two"].status) == ("incomplete", "failed")
    assert error in ran["two"].error


def test_an_interrupted_agent_keeps_its_work_and_gets_a_patch_that_has_changed(repo):
    repo.write(".git/info/exclude", "recipe.yaml\n")
    recipe = """
        tasks:
          one: {worktree: true, run: echo WORD > one.txt}
          two: {worktree: {patch: "{{ tasks.one.patch }}"}, teammate: coder, prompt: Go, retries: 0}
        """
    agent("cat one.txt >> half.txt; exit 1")
    run([TEAM, recipe])
    resume()
    agent("cat half.txt one.txt")
    assert resume([TEAM, recipe.replace("WORD", "new")]).output.split() == [
        *("WORD", "WORD", "new", "done")
    ]


def test_a_patch_that_is_no_patch_is_named_and_a_mock_passes_a_patch_on(repo):
    ran = run("tasks: {a: {worktree: {patch: Looks good to me}, run: 'true'}}")
    assert ran["a"].error == "`worktree.patch`: The text given as a patch is not a unified diff."
    recipe = """
        tasks:
          one: {worktree: true, prompt: Edit.}
          two: {worktree: {patch: "{{ tasks.one.patch }}"}, prompt: Check.}
        """
    ran = run(recipe, mocks={"one": {"reply": "done", "patch": "+made up"}, "two": {"reply": "ok"}})
    assert ran["two"].patch == "+made up"


def test_a_projects_own_markers_are_no_conflict():
    patch = "diff --git a/a b/a\n+++ b/a\n+<<<<<<< HEAD\n+=======\n+>>>>>>> theirs\n"
    assert files_in_conflict(patch, patch) == []
