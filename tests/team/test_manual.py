import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


EXAMPLES = blocks("python.md", "python")


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_python_example_runs_and_prints_the_models_answer(model, repo, example):
    model.script = lambda request: "A scripted answer."
    repo.write("greet.yaml", blocks("python.md", "yaml")[0])
    done = subprocess.run([sys.executable, "-c", example], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "A scripted answer." in done.stdout


def test_the_recipes_about_teams_are_valid(teamflow, repo):
    recipes = [repo.write(f"{n}.yaml", text) for n, text in enumerate(blocks("teams.md", "yaml"))]
    done = teamflow("validate", *recipes)
    assert done.code == 0, done.out + done.err
