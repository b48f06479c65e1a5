import shutil

import pytest

from tests.support.runs import chat, noted, resume, run

CACHED = "tasks: {count: {run: 'echo ran >> ~/notes; cat src/*', cache: %s}}"


@pytest.fixture(autouse=True)
def project(repo):
    repo.write("src/a", "one")
    repo.write(".gitignore", "build/\n")


@pytest.mark.parametrize(
    ("cache", "changed", "cached"),
    [
        ("true", "build/ignored", True),
        ("true", "README.md", False),
        ("{files: 'src/**'}", "README.md", True),
        ("{files: 'src/**'}", "src/a", False),
        ("{files: 'src/**'}", "src/new", False),
    ],
)
def test_an_output_is_reused_while_its_files_are_unchanged(repo, cache, changed, cached):
    assert run(CACHED % cache).output == "one"
    repo.write(changed, "two")
    ran = run()
    assert (ran["count"].cached, len(noted())) == (cached, 1 if cached else 2)
    assert ("two" in ran.output) == changed.startswith("src")


def test_no_cache_and_from_do_the_work_again():
    run(CACHED % "true", cache=False)
    assert not run()["count"].cached
    assert not run(cache=False)["count"].cached
    assert not resume(redo=["count"])["count"].cached
    assert run()["count"].cached


def test_another_prompt_or_model_is_another_entry(api):
    def cached(model, prompt):
        tasks = f"tasks: {{ask: {{prompt: {prompt}, cache: {{files: 'src/**'}}}}}}"
        ran = run([chat(api, model), tasks])
        assert (ran.output, ran.usage.tokens) == ("ok", 0 if ran["ask"].cached else 120)
        return ran["ask"].cached

    asked = [("ann", "A"), ("ann", "A"), ("ann", "B"), ("bob", "A")]
    assert [cached(*each) for each in asked] == [False, True, False, False]


def test_the_cache_folder_alone_serves_another_checkout(repo, tmp_path, monkeypatch):
    run(CACHED % "true")
    repo.commit()
    repo.git("clone", "--quiet", ".", str(tmp_path / "next job"))
    shutil.copytree(repo / ".teamflow/cache", tmp_path / "next job/.teamflow/cache")
    monkeypatch.chdir(tmp_path / "next job")
    assert run()["count"].cached


def test_a_damaged_entry_is_a_miss(repo):
    run(CACHED % "true")
    [entry] = (repo / ".teamflow/cache").glob("*.json")
    for damage in ("", "[]", '{"format": 1}'):
        entry.write_text(damage)
        assert run().output == "one"
    assert len(noted()) == 4


def test_mocked_masked_and_outdated_outputs_are_not_stored(repo, monkeypatch):
    run(CACHED % "true", mocks={"count": {"reply": "made up"}})
    run(CACHED.replace("cat src/*", "echo two > src/a") % "true")
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2-hunter2")
    run(CACHED.replace("cat src/*", "echo $DEPLOY_TOKEN") % "true")
    assert not list((repo / ".teamflow").glob("cache/*.json"))
