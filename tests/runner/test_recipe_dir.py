import pytest

from teamflow.errors import TeamflowError
from teamflow.loading import load_recipe
from teamflow.runner.recipe_dir import check_suits_a_cluster
from tests.support.runs import write

DIR = "'{{ recipe.dir }}'"


@pytest.fixture
def check(tmp_path):
    def check(task):
        recipe = load_recipe(write(f"tasks:\n  a: {task}", tmp_path / "r.yaml"))
        check_suits_a_cluster(recipe, recipe.tasks)
        return recipe

    return check


@pytest.mark.parametrize(
    "task",
    [
        f"{{run: [{DIR}], worktree: true}}",
        f"{{env: {{D: {DIR}}}, worktree: true, tasks: {{b: {{run: ls}}}}}}",
        f"{{prompt: {DIR}}}",
    ],
)
def test_a_cluster_is_refused_where_a_worker_would_need_the_recipes_folder(check, task):
    with pytest.raises(TeamflowError, match="workers don't have that folder"):
        check(task)


def test_a_command_that_stays_on_the_runner_may_use_it(check):
    assert check(f"{{run: [{DIR}]}}").tasks
