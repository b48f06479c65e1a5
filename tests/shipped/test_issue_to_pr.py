"""`issue-to-pr`: whole runs on the real CLIs and both forges, and its other endings on mocks."""

import json
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.support.hosting.fixtures import hosted
from tests.support.isolation import MARKER
from tests.support.issue_to_pr import (
    NOTE,
    RECIPE,
    Agents,
    Task,
    leave_work_in_progress,
    state_of,
    take_to_a_pull_request,
    user_variables,
)
from tests.support.model import Write
from tests.support.runs import run

# A failing test prints its variables, so that the model would see any token among them.
PYTHON_TEST = """\
import os, unittest
from cart import mean

class Mean(unittest.TestCase):
    def test(self):
        self.assertEqual(mean({prices}), {mean}, dict(os.environ))
"""
NODE_TEST = """\
const message = 'wrong mean ' + JSON.stringify(process.env)
require('assert').equal(require('./cart').mean({prices}), {mean}, message)
"""


def python_project(repo):
    """Its tests need a package that pip installs from a wheel, and a file that git ignores."""
    with zipfile.ZipFile(Path.home() / "adding-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("adding.py", "total = sum\n")
        wheel.writestr(
            "adding-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: adding\nVersion: 1"
        )
        wheel.writestr("adding-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("adding-1.dist-info/RECORD", "")
    cart = "from adding import total\nopen('.env').close()\nmean = lambda prices: {}\n"
    repo.write("cart.py", cart.format("total(prices) / len(prices) if prices else None"))
    repo.write("test_some.py", PYTHON_TEST.format(prices=[1, 3], mean=2))
    repo.write("requirements.txt", "adding\n")
    repo.write(".gitignore", ".venv/\n.env\n__pycache__/\n")
    repo.write(".env", "CURRENCY=EUR\n")
    repo.commit()
    install = "python -m pip --python .venv install --no-index -f ~ -r requirements.txt"
    return Task(
        {
            "setup": f"python -m venv --without-pip .venv && {install}",
            "test": ".venv/bin/python -m unittest",
            "copy": ".env",
        },
        Write("test_none.py", PYTHON_TEST.format(prices=[], mean=0)),
        Write("cart.py", cart.format("total(prices) / max(len(prices), 1)")),
        "None != 0",
    )


def node_project(repo):
    """Its tests need a package that npm installs from a tarball."""
    (package := Path.home() / "package").mkdir()
    (package / "package.json").write_text('{"name": "adding", "version": "1.0.0"}')
    (package / "index.js").write_text("exports.total = xs => xs.reduce((a, b) => a + b, 0)\n")
    subprocess.run(["tar", "czf", "adding.tgz", "package"], cwd=Path.home(), check=True)
    cart = "const {{total}} = require('adding')\nexports.mean = prices => {}\n"
    repo.write("cart.js", cart.format("total(prices) / prices.length"))
    repo.write("some.test.js", NODE_TEST.format(prices=[1, 3], mean=2))
    dependencies = {"adding": f"file:{Path.home()}/adding.tgz"}
    repo.write("package.json", json.dumps({"dependencies": dependencies}))
    repo.write(".gitignore", "node_modules/\n")
    repo.commit()
    return Task(
        {"setup": "npm install --offline --no-package-lock --no-audit", "test": "node --test"},
        Write("none.test.js", NODE_TEST.format(prices=[], mean=0)),
        Write("cart.js", cart.format("total(prices) / (prices.length || 1)")),
        "wrong mean",
    )


@pytest.mark.parametrize(
    ("forge", "make_project", "flags", "vendors"),
    [
        ("github", python_project, [], {"claude", "codex"}),
        ("gitlab", node_project, ["--backend", "gemini"], {"gemini"}),
    ],
)
def test_an_issue_becomes_a_pull_request(
    forge, make_project, flags, vendors, teamflow, model, repo, npm
):
    task = make_project(repo)
    with hosted(forge, repo, npm) as project:
        pull = take_to_a_pull_request(teamflow, model, project, task, *flags)
        changed = project.git("diff", "--name-only", "main", pull.branch).split()
    assert set(changed) == {"NEWS.txt", task.fix.path, task.new_test.path}
    assert {request.vendor for request in model.requests} == vendors
    # The developer could run the tests itself, with their dependencies, and saw its variables.
    printed = [text for request in model.requests for text in request.tool_results]
    assert any(task.failure in text and MARKER in text for text in printed)


def test_three_runs_at_once_in_one_repository(teamflow, model, repo, npm):
    task = node_project(repo)
    model.script = Agents(task)
    with hosted("github", repo, npm) as project:
        env = user_variables(project)
        urls = {number: project.add_issue(number, "Wrong", "").url for number in (12, 13)}
        leave_work_in_progress(repo)
        before = state_of(repo)
        start = ["run", RECIPE, *task.flags, "--yes", "--json"]
        runners = [
            teamflow.start(*start, "-i", f"issue={urls[number]}", "--backend", backend, env=env)
            for number, backend in ((12, "codex"), (12, "claude"), (13, "claude"))
        ]
        runs = [teamflow.finish(runner, timeout=600) for runner in runners]
        assert [(done.code, done.json["gaps"]) for done in runs] == [(0, [])] * 3, runs
        publishers = [
            teamflow.start("publish", "github", done.json["run"], env=env) for done in runs
        ]
        assert [teamflow.finish(each).code for each in publishers] == [0] * 3
        publishers = [
            teamflow.start("publish", "notes", done.json["run"], env=env) for done in runs
        ]
        assert [teamflow.finish(each).code for each in publishers] == [0] * 3

        for done, number in zip(runs, (12, 12, 13), strict=True):
            branch = done.json["tasks"]["commit"]["output"]["branch"]
            (pull,) = [pull for pull in project.pulls if pull.branch == branch]
            assert f"Closes #{number}" in pull.body
            assert project.git("diff", "--name-only", "main", branch) == "cart.js\nnone.test.js"
            assert done.json["run"] in project.git("notes", "--ref=teamflow", "show", branch)
    assert state_of(repo) == before


PLANNED = {"reply": {"plan": "It works already.", "can_be_done": True}}
PATCH = "diff --git a/a b/a\nnew file mode 100644\n--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+a\n"
NO = {"reply": False}


@pytest.mark.parametrize(
    ("inputs", "mocks", "status", "reason"),
    [
        ({"setup": "echo No network; exit 3"}, {}, "incomplete", "No network"),
        (
            {},
            {"plan.draft": {"reply": PLANNED["reply"] | {"can_be_done": False}}},
            "failed",
            "works",
        ),
        ({}, {"plan.agree": NO}, "failed", "refused"),
        ({}, {"change.build.write": {"reply": NOTE}}, "failed", "No file was changed"),
        ({"test": "echo 1 failed; exit 2", "rounds": 2}, {}, "incomplete", "1 failed"),
        ({}, {"change.confirm": NO}, "failed", "refused"),
    ],
)
def test_nothing_is_committed_unless_all_went_well(inputs, mocks, status, reason, repo):
    usual = {
        "read": {"reply": {"number": 12, "title": "Wrong", "text": "", "forge": "GitHub"}},
        "plan.draft": PLANNED,
        "change.build.write": {"reply": NOTE, "patch": PATCH},
        "change.build.review": {"reply": {"approved": True, "problems": []}},
    }
    recipe = RECIPE.read_text()
    ran = run(recipe, {"issue": "12", "test": "true"} | inputs, mocks=usual | mocks, yes=True)
    assert (ran.status, ran["commit"].attempts) == (status, 0), ran
    assert reason in " ".join(ran.outcome.reasons)
