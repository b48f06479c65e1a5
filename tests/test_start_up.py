"""What a command doesn't use, it doesn't import."""

import subprocess
import sys

import pytest

PROGRAM = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from teamflow.cli.main import main
main()
"""
FOR_AGENTS = ["runner.work.agent", "team.conversation", "team.tools", "store.runs.turns"]
FOR_OTHER_WORK = ["actions.contract", "runner.mocks", "runner.worktrees.unfinished", "review"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("validate", ["backends.contract", "actions.contract", "store", "runner"]),
        ("run", FOR_AGENTS + FOR_OTHER_WORK),
    ],
)
def test_a_recipe_of_one_command_imports_no_code_for_other_work(repo, command, unwanted):
    repo.write("recipe.yaml", "tasks: {a: {run: 'true'}}")
    argv = [sys.executable, "-c", PROGRAM, command, "recipe.yaml"]
    modules = subprocess.check_output(argv, text=True).split()
    assert "teamflow.recipe.model" in modules
    assert [name for name in unwanted if f"teamflow.{name}" in modules] == []
