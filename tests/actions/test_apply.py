"""`apply` merges with what the user has done meanwhile, and asks again if the base has moved."""

import pytest

from teamflow import shipped
from teamflow.questions import Answer
from teamflow.store.runs import requests
from tests.support.runs import latest, noted, resume, run

LINES = "".join(f"line {number}\n" for number in range(1, 13))
RECIPE = """
    tasks:
      edit:
        worktree: true
        run: echo paid >> ~/notes; %s
      confirm: {ask: "{{ tasks.edit.patch }}"}
      apply: {needs: confirm, uses: apply, with: {patch: "{{ tasks.edit.patch }}"}}
    """
EDIT = "perl -pi -e 's/line 5/five/' a.txt; echo new > new.txt"


@pytest.fixture(autouse=True)
def project(repo):
    repo.write("a.txt", LINES)
    repo.write("old.txt", "old\n")
    repo.commit()


def replace_in(repo, name, old, new):
    path = repo / name
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in files if ".teamflow" not in path.parts}


def answer(approved=True):
    requests.answer(latest(), "confirm", approved)


@pytest.mark.parametrize("uncommitted", [False, True])
def test_an_edit_two_lines_away_is_merged_and_git_is_left_as_it_was(repo, uncommitted):
    if uncommitted:
        replace_in(repo, "a.txt", "line 12", "twelve")
    assert run(RECIPE % EDIT).status == "waiting"
    repo.write("staged.txt", "staged\n")
    repo.git("add", "staged.txt")
    replace_in(repo, "a.txt", "line 7", "seven")
    mine = repo.read("a.txt")
    git_before = contents(repo / ".git")
    answer()
    ran = resume()
    assert ran.status == "passed", ran
    assert repo.read("a.txt") == mine.replace("line 5", "five")
    assert contents(repo / ".git") == git_before
    assert "2 files: a.txt, new.txt" in ran.told


def test_a_conflict_changes_nothing_even_if_the_same_lines_come_again(repo):
    repo.write("a.txt", LINES + LINES)
    repo.commit()
    run(RECIPE % "perl -pi -e 's/line 5/five/ if $. == 5' a.txt; echo new > new.txt")
    repo.write("a.txt", LINES.replace("line 5", "mine") + LINES)
    before = contents(repo.path)
    ran = resume(yes=True)
    assert "conflicts with other changes to a.txt" in ran["apply"].error
    assert contents(repo.path) == before


@pytest.mark.parametrize("setting", ["autocrlf", "committed", "filter"])
def test_files_that_git_converts_are_merged(repo, setting):
    repo.write("a.txt", LINES.replace("\n", "\r\n"))
    if setting == "committed":
        repo.commit()
    if setting == "filter":
        repo.git("config", "filter.cr.clean", "tr -d '\\r'")
        repo.git("config", "filter.cr.smudge", "perl -pe 's/\\n/\\r\\n/'")
        repo.write(".gitattributes", "a.txt filter=cr\n")
    else:
        repo.git("config", "core.autocrlf", "true")
    repo.commit()
    run(RECIPE % EDIT)
    replace_in(repo, "a.txt", "line 7", "seven")
    mine = (repo / "a.txt").read_bytes()
    assert resume(yes=True).status == "passed"
    assert (repo / "a.txt").read_bytes() == mine.replace(b"line 5", b"five")


def test_what_the_user_has_done_too_is_no_conflict(repo):
    run(RECIPE % f"{EDIT}; rm old.txt")
    (repo / "old.txt").unlink()
    repo.write("new.txt", "new\n")
    replace_in(repo, "a.txt", "line 7", "seven")
    assert resume(yes=True).status == "passed"
    assert repo.read("a.txt") == LINES.replace("line 5", "five").replace("line 7", "seven")


def switch_to_a_branch_that_fails(repo):
    repo.git("switch", "-qc", "other")
    repo.write("broken", "yes\n")
    repo.git("add", "broken")
    repo.git("commit", "-qm", "Break the tests")


def test_implement_asks_again_once_the_base_has_moved(repo):
    inputs = {"task": "Do it.", "test": "test ! -e broken"}
    agents = """
        backends:
          writer: {type: command, command: [sh, -c, "echo paid >> ~/notes; echo hi | tee new.txt"]}
          judge: {type: command, command: [echo, '{"problems": [], "approved": true}']}
        """
    recipe = (shipped.WORKFLOWS / "implement.yaml").read_text()
    recipe = recipe.replace("[claude, codex, gemini]", "writer")
    recipe = recipe.replace("[codex, gemini, claude]", "judge\n    access: full")
    assert (
        run([agents, recipe.replace("access: write", "access: full")], inputs).status == "waiting"
    )
    switch_to_a_branch_that_fails(repo)
    answer()
    ran = resume()
    assert (ran.status, (repo / "new.txt").exists()) == ("waiting", False), ran
    assert "The base has moved" in ran["build#1.confirm"].question
    assert resume().status == "waiting"

    answer()
    assert resume().status == "passed"
    assert (repo.read("new.txt"), noted()) == ("hi\n", ["paid"])
    repo.commit()
    assert resume().kept >= {"build#1.confirm", "apply"}


def test_the_base_may_move_while_the_question_is_on_the_screen(repo):
    questions = []

    async def asker(task):
        questions.append("The base has moved" in task.question)
        if len(questions) == 1:
            switch_to_a_branch_that_fails(repo)
        return Answer(len(questions) == 1)

    assert run(RECIPE % EDIT, asker=asker).status == "failed"
    assert (questions, repo.read("a.txt")) == ([False, True], LINES)


def test_a_no_stands_although_the_base_has_moved(repo):
    run(RECIPE % EDIT)
    answer(approved=False)
    switch_to_a_branch_that_fails(repo)
    assert (resume(yes=True).status, repo.read("a.txt")) == ("failed", LINES)


def test_another_commit_of_the_same_files_is_no_move(repo):
    run(RECIPE % EDIT)
    repo.git("commit", "--amend", "-qm", "Other words")
    answer()
    assert resume().status == "passed"


def test_committing_a_patch_that_was_applied_is_no_move():
    later = """
      commit: {needs: apply, run: git add a.txt && git commit -qm Edit}
      push: {needs: commit, ask: "Push it?"}
    """
    ran = run(RECIPE.rstrip() % EDIT + later, yes=True)
    assert ran.status == "passed"
    assert "has moved" not in ran.told


@pytest.mark.parametrize("how", ["untracked", "staged", "committed"])
def test_an_edit_follows_a_file_that_the_user_has_renamed(repo, how):
    replace_in(repo, "a.txt", "line 12", "twelve")
    run(RECIPE % f"{EDIT}; rm old.txt")
    replace_in(repo, "a.txt", "line 7", "seven")
    mine = repo.read("a.txt")
    repo.write("docs/año b.txt", mine)
    (repo / "a.txt").unlink()
    if how == "staged":
        repo.git("add", "-A")
    if how == "committed":
        repo.commit()
    git_before = contents(repo / ".git")
    ran = resume(yes=True)
    assert "3 files: docs/año b.txt, new.txt, old.txt" in ran.told, ran
    assert repo.read("docs/año b.txt") == mine.replace("line 5", "five")
    assert not (repo / "a.txt").exists()
    assert contents(repo / ".git") == git_before


def test_a_conflict_in_a_renamed_file_gives_its_new_name(repo):
    run(RECIPE % EDIT)
    repo.git("mv", "a.txt", "b.txt")
    replace_in(repo, "b.txt", "line 5", "mine")
    before = contents(repo.path)
    assert "other changes to b.txt" in resume(yes=True)["apply"].error
    assert contents(repo.path) == before


def test_an_earlier_copy_of_a_deleted_file_is_not_taken_for_it(repo):
    repo.write("copy.txt", LINES)
    run(RECIPE % EDIT)
    (repo / "a.txt").unlink()
    assert "no longer applies" in resume(yes=True)["apply"].error
    assert repo.read("copy.txt") == LINES


@pytest.mark.parametrize("script", ["rm pkg/b.txt", "echo x >> pkg/b.txt; echo new > pkg/new.txt"])
def test_adding_or_removing_in_a_folder_that_has_moved_is_a_conflict(repo, script):
    repo.write("pkg/b.txt", "b\n")
    repo.commit()
    run(RECIPE % script)
    repo.git("mv", "pkg", "lib")
    before = contents(repo.path)
    assert "pkg/b.txt has been moved to lib/b.txt" in resume(yes=True)["apply"].error
    assert contents(repo.path) == before


def test_a_rename_that_the_user_has_made_too_is_no_conflict(repo):
    run(RECIPE % f"{EDIT}; mv old.txt older.txt")
    repo.git("mv", "old.txt", "older.txt")
    assert resume(yes=True).status == "passed"
    assert (repo.read("older.txt"), repo.read("new.txt")) == ("old\n", "new\n")
