"""Recipes from git repositories: pins, copies and `teamflow update`."""

import base64
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import teamflow as library
from teamflow.errors import TeamflowError
from teamflow.loading import load_recipe
from teamflow.sharing import remote
from teamflow.sharing.copies import copies_folder
from tests.support.repo import Repo


def refusal(name="r.yaml"):
    with pytest.raises(TeamflowError) as raised:
        load_recipe(name)
    return str(raised.value)


def test_three_repositories_extend_one_tag_and_only_one_takes_its_move(
    teamflow, publisher, server, tmp_path
):
    changes = {
        "adds": "tasks: {lint: {run: echo lint}}",
        "removes": "tasks: {docs: null}",
        "alters": "tasks: {docs: {run: echo manual}}",
    }
    repos = {name: Repo(tmp_path / name) for name in changes}
    for name, repo in repos.items():
        repo.write("ci/r.yaml", f"extends: {publisher.address()}\n{changes[name]}")

    def run_all():
        started = [
            teamflow.start("run", "ci/r.yaml", "--json", cwd=repo) for repo in repos.values()
        ]
        return [teamflow.finish(process) for process in started]

    first = run_all()  # They fetch at once, into one cache.
    assert all(f"Using git+{publisher.url}@v1" in done.err for done in first)
    assert all(publisher.first in repo.read("teamflow.lock") for repo in repos.values())

    second = publisher.release("two")
    publisher.release("three", tag="v2")
    updated = teamflow("update", cwd=repos["adds"] / "ci")
    assert f"moved from {publisher.first[:12]} to {second[:12]}" in updated.out
    assert "-echo one\n+echo two\n" in updated.out
    assert "write @v2 for @v1" in updated.out
    shutil.rmtree(copies_folder() / next(copies_folder().glob("*/")) / publisher.first)
    assert load_recipe(repos["removes"] / "ci/r.yaml").pins == {  # as on a new machine
        f"git+{publisher.url}@v1": publisher.first
    }

    server.close()
    last = run_all()
    assert [done.json["output"] for done in last] == [
        {"check": "two", "docs": "docs", "lint": "lint"},
        "one",
        {"check": "one", "docs": "manual"},
    ]
    assert not any("Using" in done.err for done in last)
    offline = teamflow("update", cwd=repos["alters"])
    assert (offline.code, "Can't fetch" in offline.err) == (2, True)
    assert publisher.first in repos["alters"].read("teamflow.lock")


def test_a_resume_keeps_its_commit_and_its_settings(teamflow, publisher, repo):
    flags = ["--set", "tasks.docs.run=test -e ready && echo set"]
    assert teamflow("run", publisher.address(), *flags).code == 3
    publisher.release("two")
    assert teamflow("update", publisher.address(), "--json").json[0]["before"] == publisher.first
    shutil.rmtree(copies_folder())
    repo.write("ready", "")
    done = teamflow("resume", "--from", "check", "--json")
    assert done.json["output"] == {"check": "one", "docs": "set"}


def test_init_writes_a_recipe_that_extends_and_show_and_test_take_it(teamflow, publisher, repo):
    assert "Next: teamflow run checks.yaml" in teamflow("init", publisher.address()).out
    assert f'extends: "{publisher.address()}"' in repo.read("checks.yaml")
    assert list(teamflow("show", "checks.yaml", "--json").json["tasks"]) == ["check", "docs"]
    repo.write("a.test.yaml", "recipe: checks.yaml\nexpect: {that: output.check == 'one'}")
    repo.write("b.test.yaml", f"recipe: {publisher.address()}")
    assert "2 passed" in teamflow("test").out


def test_review_passes_over_no_recipe_in_silence_for_its_ending(teamflow, publisher, repo):
    publisher.write("review.yml", "tasks: {ours: {run: echo}}")
    publisher.release("two")
    assert "Wrote review.yaml" in teamflow("init", publisher.address(path="review.yml")).out
    (repo.path / "review.yaml").rename(repo.path / "review.yml")
    assert "rename it to review.yaml" in teamflow("review", "-i", "depth=none").err


def test_update_shows_nothing_that_python_has_left_in_the_old_copy(teamflow, publisher, repo):
    repo.write("r.yaml", f"extends: {publisher.address()}")
    litter = load_recipe("r.yaml").files[1].parent / "__pycache__"
    litter.mkdir()
    (litter / "left.pyc").write_bytes(b"\0")
    publisher.write("team/__pycache__/committed.pyc", "new")
    publisher.release("two")
    shown = teamflow("update").out
    assert "committed.pyc" in shown
    assert "left.pyc" not in shown


def test_a_child_may_be_shared_at_a_branch_or_a_commit(publisher, repo):
    publisher.git("branch", "team/next")
    second = publisher.release("two")
    branch, commit = publisher.address("team/next"), publisher.address(second)
    repo.write("r.yaml", f"tasks:\n  a:\n    recipe: {branch}\n  b:\n    recipe: {commit}")
    output = library.run("r.yaml")["output"]
    assert (output["a"]["check"], output["b"]["check"]) == ("one", "two")
    assert second not in repo.read("teamflow.lock")  # A commit pins itself.


def test_update_moves_no_pin_for_a_recipe_that_would_break(teamflow, publisher, repo):
    repo.write("r.yaml", f"extends: {publisher.address()}\ntasks: {{docs: null}}")
    load_recipe("r.yaml")
    publisher.write("team/checks.yaml", "tasks: {manual: {run: echo}}")
    publisher.release("two")
    done = teamflow("update", "r.yaml")
    assert (done.code, "r.yaml:2:9: There is no 'docs'" in done.err) == (2, True)
    assert publisher.first in repo.read("teamflow.lock")


def test_a_shared_recipe_names_no_file_outside_its_repository(publisher, server, repo):
    private = repo.write("private.yaml", "tasks: {a: {run: echo}}")
    (publisher / "link.yaml").symlink_to(private)
    (publisher / "folder").symlink_to(repo.path)
    (publisher / "inner.md").symlink_to("team/checks.yaml")
    recipes = {
        "up.yaml": "tasks: {a: {prompt: {file: ../../../x.md}}}",
        "absolute.yaml": f"tasks: {{a: {{recipe: {private}}}}}",
        "base.yaml": "extends: link.yaml",
        "schema.yaml": "tasks: {a: {run: x, output: {file: folder/private.yaml}}}",
        "added.yaml": "extends: review\nprompts: {bar: {append: {file: link.yaml}}}",
    }
    for name, text in recipes.items():
        publisher.write(name, text)
    publisher.write("local.yaml", f"extends: git+file://{repo.path}@main#README.md")
    publisher.write("fine.yaml", "tasks: {a: {prompt: {file: inner.md}}}")
    publisher.release("two")
    repo.write("r.yaml", f"extends: {publisher.address(path='fine.yaml')}")
    assert load_recipe("r.yaml").tasks
    for name in (*recipes, "link.yaml"):
        assert "leads out of the repository" in refusal(publisher.address(path=name)), name
    assert "a repository on your machine" in refusal(publisher.address(path="local.yaml"))


def test_a_wrong_address_names_its_line_and_the_cure_and_pins_nothing(publisher, server, repo):
    def refusal_of(address):
        repo.write("r.yaml", f"\nextends: {address}")
        message = refusal()
        assert message.startswith("r.yaml:2:10: ")
        return message

    assert "no tag or branch 'mian'. Did you mean 'main'?" in refusal_of(publisher.address("mian"))
    assert "Did you mean 'team/checks.yaml'?" in refusal_of(publisher.address(path="checks.yaml"))
    assert "by its whole id" in refusal_of(publisher.address(publisher.first[:9]))
    assert "has no commit" in refusal_of(publisher.address("1" * 40))
    server.close()
    assert "Check the address and the network." in refusal_of(publisher.address())
    assert not (repo / "teamflow.lock").exists()


def test_a_host_that_never_answers_is_given_up_on(repo, monkeypatch):
    monkeypatch.setattr(remote, "ANSWER_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"git+git://127.0.0.1:{silent.getsockname()[1]}/r@v1#r.yaml"
        assert "gave no answer in 0.2 seconds" in refusal(address)


def test_a_lock_that_was_edited_names_its_line_and_the_cure(teamflow, publisher, repo):
    repo.write("r.yaml", f"extends: {publisher.address()}")
    load_recipe("r.yaml")
    sound = repo.read("teamflow.lock")
    for text, expected in [
        (sound + "<<<<<<< HEAD\n=======\n", "delete it to pin every ref again"),
        (sound.replace("@v1", ""), "teamflow.lock:4:3: This is not git+URL@REF."),
        (sound.replace("version: 1", "version: 2"), "upgrade teamflow"),
        (sound.replace(publisher.first, "1" * 40), f"has no commit {'1' * 40}. Restore the line"),
        (sound.replace(publisher.first, "../../x"), "not a commit's whole id. Restore the line"),
    ]:
        repo.write("teamflow.lock", text)
        message = refusal()
        assert message.startswith(f"{repo / 'teamflow.lock'}:") and expected in message
    assert teamflow("update").code == 0
    assert repo.read("teamflow.lock") == sound


def test_pins_that_are_made_at_once_are_all_kept(publisher, repo):
    refs = ["v1", "main", "HEAD"]
    with ThreadPoolExecutor() as threads:
        list(threads.map(load_recipe, map(publisher.address, refs)))
    assert repo.read("teamflow.lock").count(publisher.first) == len(refs)


class WithPassword(SimpleHTTPRequestHandler):
    """Serves a repository as plain files, which git can't ask for a commit by its id."""

    def do_GET(self):
        if self.headers["Authorization"] == f"Basic {base64.b64encode(b'ci:hunter2').decode()}":
            super().do_GET()
            return
        self.send_response(401)
        self.send_header("WWW-Authenticate", "Basic")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_a_password_is_never_asked_for_nor_kept(teamflow, publisher, repo):
    publisher.git("update-server-info")
    handler = partial(WithPassword, directory=publisher.path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()

        def address(sign_in):
            return f"git+http://{sign_in}127.0.0.1:{web.server_port}/.git@v1#team/checks.yaml"

        assert "never asks for a password" in refusal(address(""))
        assert "hunter3" not in refusal(address("ci:hunter3@"))
        done = teamflow("run", address("ci:hunter2@"), "--json")
        web.shutdown()
    assert done.json["output"]["check"] == "one"
    recipe = Path.home().parent / "r.yaml"
    recipe.write_text(f"extends: {address('ci:hunter2@')}")
    shutil.copy(repo / "teamflow.lock", recipe.parent)
    assert teamflow("run", recipe).code == 0
    files = [path for top in (repo.path, Path.home()) for path in top.rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []
    assert "hunter2" not in done.out + done.err


def test_a_lock_that_may_be_a_forks_is_not_used(publisher, repo, monkeypatch):
    repo.write("r.yaml", f"extends: {publisher.address()}")
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request_target")
    assert load_recipe("r.yaml").pins
    assert "may come from a fork" in refusal(publisher.address())
