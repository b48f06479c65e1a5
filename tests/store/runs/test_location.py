"""One store for a checkout, from wherever in it teamflow is started."""

import shutil
from pathlib import Path

import pytest

from teamflow.store.runs.layout import Store
from tests.support.repo import Repo
from tests.support.runs import latest, noted, run

WHERE = "tasks: {where: {run: 'basename $PWD | tee -a ~/notes', cache: {files: [same.txt]}}}"


@pytest.fixture
def enter(repo, monkeypatch):
    def enter(folder):
        repo.write(f"{folder}/same.txt", "same")
        monkeypatch.chdir(repo / folder)

    return enter


def test_packages_share_the_store_but_not_each_others_cached_answers(repo, enter):
    outputs = []
    for folder in ("api", "web", ".", "api"):
        enter(folder)
        outputs.append(run(WHERE).output)
    assert (outputs, noted()) == (["api", "web", "repo", "api"], ["api", "web", "repo"])
    assert list(repo.path.rglob(".teamflow")) == [repo / ".teamflow"]
    assert len(Store.locate().runs()) == 4
    Store.locate().empty_cache()
    assert not run(WHERE)["where"].cached


def test_a_store_in_a_subdirectory_keeps_its_runs_and_cache_and_gets_no_new_run(
    repo, enter, monkeypatch
):
    enter("api")
    with monkeypatch.context() as earlier:
        earlier.setenv("TEAMFLOW_STORE", ".teamflow")
        old = run(WHERE)
    new = run(WHERE)
    assert new["where"].cached
    assert new.folder.path.parent == repo / ".teamflow/runs"
    enter("api/deeper")
    assert Store.locate().runs() == [new.folder, old.folder]
    assert Store.locate().find(old.folder.short_id) == old.folder


def test_a_linked_worktree_a_nested_repository_and_a_folder_at_home_have_their_own(
    repo, tmp_path, monkeypatch
):
    repo.git("worktree", "add", "--quiet", str(tmp_path / "linked"))
    Repo(repo / "vendor")
    Repo(Path.home())
    roots = {tmp_path / "linked/src": tmp_path / "linked", repo / "vendor/src": repo / "vendor"}
    roots[Path.home() / "notes"] = Path.home() / "notes"
    for folder, root in roots.items():
        folder.mkdir()
        monkeypatch.chdir(folder)
        assert Store.locate().path == root.resolve() / ".teamflow"


def test_a_run_goes_on_in_its_own_package_after_the_project_has_moved(
    repo, enter, teamflow, tmp_path, monkeypatch
):
    enter("api")
    run("tasks: {gate: {ask: Go}, where: {run: pwd, needs: gate}}")
    moved = shutil.move(repo.path, tmp_path / "moved")
    monkeypatch.chdir(moved)
    done = teamflow("resume", "--run", latest().folder.short_id, "--yes")
    assert done.out == f"{moved}/api\n", done.err


def test_a_review_from_a_subdirectory_says_that_it_is_not_the_projects_own(repo, enter, teamflow):
    repo.write("review.yaml", "extends: review")
    mock = repo.write("mock.yaml", "review: {reply: []}")
    enter("api")
    done = teamflow("review", "--dry-run", "--json", "--mock", mock)
    assert f"For the project's own, run it in {repo.path}" in done.err
    assert done.json["tasks"]["diff"]["status"] == "run"
