"""`commit`: one commit on a branch of the run's own, and the user's checkout as it was."""

from pathlib import Path

import pytest

from tests.support.runs import resume, run, write

RECIPE = """
    inputs: {branch: {default: fix/cart}, edit: {default: echo fixed > cart.txt}}
    tasks:
      edit: {worktree: true, run: [sh, -c, "{{ inputs.edit }}"]}
      save:
        uses: commit
        with: {patch: "{{ tasks.edit.patch }}", branch: "{{ inputs.branch }}", message: "#1 Fix"}
    """


@pytest.fixture(autouse=True)
def _ignored_recipe(repo):
    repo.write(".git/info/exclude", "recipe.yaml\n")


def branches(repo):
    return repo.git("branch", "--format=%(refname:short)").split()


def forget_the_last_results(ran, task):
    """As if the runner had been killed before it stored this task's result."""
    lines = ran.folder.results.read_text().splitlines(keepends=True)
    ran.folder.results.write_text("".join(line for line in lines if f'"{task}"' not in line[:20]))


def test_it_commits_as_the_user_and_leaves_their_own_work_out_and_alone(repo, monkeypatch):
    lines = [f"line {number}\n" for number in range(9)]
    repo.write("list.txt", "".join(lines))
    base = repo.commit()
    repo.write("list.txt", "".join(["mine\n", *lines[1:]]))
    repo.write("staged.txt", "staged\n")
    repo.git("add", "staged.txt")
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Ann")
    before = [repo.git("status", "--porcelain", "-b"), (repo / ".git/index").read_bytes()]
    ran = run(RECIPE, {"edit": "sed -i s/2/two/ list.txt; printf '\\0' > blob"})
    assert ran.output == {
        "committed": True,
        "branch": "fix/cart",
        "commit": repo.git("rev-parse", "fix/cart"),
        "base": base,
        "base_branch": "main",
    }
    assert repo.git("log", "--format=%an %s %P", "main..fix/cart") == f"Ann #1 Fix {base}"
    assert repo.git("diff", "--name-only", "main", "fix/cart").split() == ["blob", "list.txt"]
    assert repo.git("show", "fix/cart:list.txt").startswith("line 0\nline 1\nline two\n")
    assert "leaves out the uncommitted work" in ran.told
    assert (repo / ".git/index").read_bytes() == before[1]
    assert repo.git("status", "--porcelain", "-b") == before[0]
    assert repo.git("fsck", "--no-progress") == ""


def test_a_patch_that_builds_on_uncommitted_work_is_refused_and_kept(repo):
    repo.write("cart.txt", "my draft\n")
    error = run(RECIPE)["save"].error
    assert "builds on uncommitted work in cart.txt," in error and "The patch is kept in" in error
    assert branches(repo) == ["main"]


def test_an_empty_patch_makes_no_branch_and_is_a_gap(repo):
    ran = run(RECIPE, {"edit": "true"})
    assert (ran.output["committed"], ran.output["branch"]) == (False, None)
    assert "Nothing was committed to fix/cart" in ran.outcome.gaps[0]
    assert branches(repo) == ["main"]


def test_a_bad_name_is_refused_and_a_taken_one_is_never_moved(repo):
    write(RECIPE)
    for name in ("Fix the cart", "-f", "HEAD", "a..b"):
        assert "can't be the name of a branch" in run(None, {"branch": name})["save"].error
    start = repo.git("rev-parse", "main")
    assert resume(None, {"branch": "main"}).output["branch"] == "main-teamflow"
    assert resume(None, {"branch": "main/cart"}).output["branch"] == "main-cart-teamflow"
    assert repo.git("rev-parse", "main") == start


def test_a_resume_makes_no_second_commit_and_moves_only_what_is_still_its_own(repo, monkeypatch):
    first = run(RECIPE)
    forget_the_last_results(first, "save")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2030-01-01T00:00:00Z")
    again = resume()
    assert "save" not in again.kept and again.output == first.output

    second = resume(None, {"edit": "echo better > cart.txt"}).output
    assert (second["branch"], second["base"]) == ("fix/cart", first.output["base"])
    assert repo.git("rev-list", "main..fix/cart") == second["commit"] != first.output["commit"]

    repo.git("worktree", "add", "-q", "../look", "fix/cart")
    assert resume(None, {"edit": "echo best > cart.txt"}).output["branch"] == "fix/cart-teamflow"
    theirs = repo.git("commit-tree", "-p", "fix/cart-teamflow", "-m", "Mine", "main^{tree}")
    repo.git("branch", "-f", "fix/cart-teamflow", theirs)
    assert resume(None, {"edit": "echo last > cart.txt"}).output["branch"] == "fix/cart-teamflow-2"
    assert repo.git("rev-parse", "fix/cart", "fix/cart-teamflow").split() == [
        second["commit"],
        theirs,
    ]


def test_rounds_replace_their_commit_a_later_task_adds_to_it_and_items_keep_apart(repo):
    repo.git("checkout", "-qb", "elsewhere")
    ran = run("""
        tasks:
          loop:
            worktree: {from: main}
            repeat: {until: round == 2, max: 2}
            tasks:
              edit: {run: echo more >> work.txt}
              save: {uses: commit, with: {patch: "{{ tasks.edit.patch }}", branch: a, message: One}}
          docs: {worktree: {from: "{{ tasks.loop.output.save.branch }}"}, run: touch docs.txt}
          stack: {uses: commit, with: {patch: "{{ tasks.docs.patch }}", branch: a, message: Two}}
          each: {for_each: [x, y], worktree: true, run: [touch, "{{ item }}"]}
          apart:
            for_each: tasks.each.patch
            uses: commit
            with: {patch: "{{ item }}", branch: b, message: Item}
        """)
    assert repo.git("log", "--format=%s", "main..a").split() == ["Two", "One"]
    assert repo.git("show", "a:work.txt") == "more\nmore"
    assert ran["loop"].output["save"]["base_branch"] == "main"
    assert ran["stack"].output["base_branch"] == "main"
    assert branches(repo) == ["a", "b", "b-teamflow", "elsewhere", "main"]

    # Work that is redone starts where it first did, and replaces its commit.
    write(Path("recipe.yaml").read_text().replace("docs.txt", "guide.txt"))
    assert resume().status == "passed"
    assert repo.git("log", "--format=%s", "main..a").split() == ["Two", "One"]
    assert repo.git("diff", "--name-only", "main", "a").split() == ["guide.txt", "work.txt"]
    assert resume(redo=["docs"])["stack"].output["commit"] == repo.git("rev-parse", "a")
    assert resume(redo=["loop"]).status == "passed"
    assert repo.git("log", "--format=%s", "main..a").split() == ["Two", "One"]


def test_it_signs_if_git_would_and_stands_in_for_a_missing_name(repo, monkeypatch):
    signer = Path.home() / "sign"
    signature = "-----BEGIN PGP SIGNATURE-----\\nmade up\\n-----END PGP SIGNATURE-----\\n"
    status = "printf '\\n[GNUPG:] SIG_CREATED \\n' >&2"
    signer.write_text(f"#!/bin/sh\ncat > /dev/null; {status}; printf -- '{signature}'")
    signer.chmod(0o755)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.delenv(f"GIT_{role}_NAME", raising=False)
        monkeypatch.delenv(f"GIT_{role}_EMAIL", raising=False)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    repo.git("config", "user.useConfigOnly", "true")
    repo.git("config", "commit.gpgSign", "yes")
    repo.git("config", "gpg.program", "false")
    assert "failed to sign" in run(RECIPE)["save"].error
    repo.git("config", "gpg.program", str(signer))
    assert "git has no user.name" in resume().told
    commit = repo.git("cat-file", "commit", "fix/cart")
    assert "author teamflow <" in commit and "gpgsig -----BEGIN PGP" in commit


def test_three_runs_at_once_each_get_a_branch(repo, teamflow):
    write(RECIPE)
    edits = [f"edit=echo {number} > cart.txt" for number in range(3)]
    runs = [teamflow.start("run", "recipe.yaml", "-i", edit) for edit in edits]
    assert [teamflow.finish(process).code for process in runs] == [0, 0, 0]
    names = ["fix/cart", "fix/cart-teamflow", "fix/cart-teamflow-2"]
    assert sorted(repo.git("show", f"{name}:cart.txt") for name in names) == ["0", "1", "2"]
