"""teamflow as it is installed, away from this checkout. Nothing is downloaded."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest

from tests.support.repo import Repo

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
SOURCES = ["teamflow", "schemas", "workflows", "pyproject.toml", "README.md", "LICENSE"]
REVIEWERS = """
review.read:
  reply: {findings: [{path: cart.py, line: 2, severity: high, title: Divides by zero, body: Yes.}]}
review.hunt: {reply: {findings: []}}
review.verify: {reply: {verdicts: [{id: F1, confirmed: true, reason: Nothing guards it.}]}}
"""


def output(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    output(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    repo = Repo(folder)
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, repo / name)
    repo.write(".gitignore", "__pycache__/\n")
    repo.commit()
    return f"git+{folder.as_uri()}"


@pytest.fixture
def environment(tmp_path):
    """A virtual environment that borrows our dependencies, but not our editable teamflow."""
    path = tmp_path / "venv"
    venv.create(path, symlinks=True)
    [packages] = path.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return path


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_teamflow_runs_the_review_and_serves_the_dashboard(
    environment, tmp_path, source
):
    python, teamflow = environment / "bin/python", environment / "bin/teamflow"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "-I"]
    output(python, "-m", "pip", "install", *offline, source(tmp_path / "source"), cwd=tmp_path)
    (work := tmp_path / "work").mkdir()

    where = "from teamflow import shipped; print(shipped.SCHEMAS.parent)"
    installed = Path(output(python, "-c", where, cwd=work).strip())
    assert installed.is_relative_to(environment)
    for folder in ("schemas", "workflows", "teamflow/web/page/assets"):
        copy = installed / folder.removeprefix("teamflow/")
        assert sorted(os.listdir(copy)) == sorted(os.listdir(ROOT / folder))  # noqa: PTH208

    (work / "hello.yaml").write_text("tasks: {hello: {run: echo Hello}}")
    assert output(teamflow, "run", "hello.yaml", cwd=work) == "Hello\n"
    output(teamflow, "init", "best-of", cwd=work)
    assert [
        test["passed"] for test in json.loads(output(teamflow, "test", "--json", cwd=work))
    ] == [True]

    project = Repo(tmp_path / "project")
    project.commit()
    project.write("cart.py", "def mean(prices):\n    return sum(prices) / len(prices)\n")
    (work / "mock.yaml").write_text(REVIEWERS)
    review = output(teamflow, "review", "--mock", work / "mock.yaml", "--json", cwd=project.path)
    assert [finding["title"] for finding in json.loads(review)["findings"]] == ["Divides by zero"]
    assert "<title>teamflow" in dashboard_page(teamflow, project.path)


def dashboard_page(teamflow, folder):
    with subprocess.Popen([teamflow, "ui"], cwd=folder, stdout=subprocess.PIPE, text=True) as ui:
        try:
            response = httpx.get(ui.stdout.readline().strip(), follow_redirects=True, timeout=60)
        finally:
            ui.terminate()
    return response.raise_for_status().text
