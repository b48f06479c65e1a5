"""What an agent can't set or answer through `teamflow mcp`, unless the person allows it."""

import pytest
import yaml

from teamflow import shipped
from teamflow.cli.mcp_server.input_powers import powers_of_inputs
from teamflow.cli.mcp_server.permissions import Permissions
from teamflow.errors import TeamflowError
from teamflow.loading import load_recipe
from teamflow.store.runs.waiting_questions import waiting_questions
from tests.manual.pages import ROOT
from tests.support.runs import RECIPE, run, write

pytestmark = pytest.mark.usefixtures("repo")

EDIT = "edit: {run: echo new > a.txt, worktree: true}"
APPLY = "uses: apply, with: {patch: '{{ tasks.edit.patch }}'}"


@pytest.mark.parametrize(
    ("text", "is_run"),
    [
        ("tasks: {a: {run: [echo, '{{ inputs.x }}']}}", False),
        ("""tasks: {a: {run: 'grep -- "$X" f', env: {X: '{{ inputs.x }}'}}}""", False),
        ("teammates: {t: {model: '{{ inputs.x }}', prompt: '{{ inputs.x }}'}}", False),
        ("tasks: {a: {run: ['{{ inputs.x }}']}}", True),
        ("tasks: {a: {run: [sh, -ec, 'cd a && {{ inputs.x }}']}}", True),
        ("tasks: {a: {run: bash, stdin: '{{ inputs.x }}'}}", True),
        ("tasks: {g: {env: {X: '{{ inputs.x }}'}, tasks: {a: {run: 'cd a; ${X}'}}}}", True),
        ("tasks: {a: {for_each: '[inputs.x]', run: eval $X, env: {X: '{{ item }}'}}}", True),
        ("teammates: {t: {access: write, allow: '{{ inputs.x }}'}}", True),
        ("backends: {b: {type: openai, model: m, base_url: '{{ inputs.x }}'}}", True),
        ("workspace: {setup: '{{ inputs.x }}'}\ntasks: {a: {run: ls, worktree: true}}", True),
        ("tasks: {a: {recipe: child.yaml, with: {c: 'make {{ inputs.x }}'}}}", True),
    ],
)
def test_an_input_is_followed_to_where_it_is_run(text, is_run):
    write("inputs: {c: {type: command}}\ntasks: {a: {run: ls}}", "child.yaml")
    recipe = load_recipe(write(f"inputs: {{x: {{}}}}\n{text}"))
    assert powers_of_inputs(recipe).commands == ({"x"} if is_run else set())


def test_a_required_input_that_is_held_back_is_not_to_be_left_out():
    with pytest.raises(TeamflowError, match="you can't start this recipe"):
        Permissions().check_inputs(load_recipe(shipped.recipes()["fix"]), {"findings": []})


def test_the_test_command_of_every_shipped_recipe_and_of_older_copies_is_held_back():
    copies = (ROOT / "tests/releases/0.1.0/recipes").glob("*.yaml")
    for path in [*shipped.recipes().values(), *(each for each in copies if "." not in each.stem)]:
        recipe = load_recipe(path)
        held = set(Permissions().limits_on_inputs(recipe))
        assert held >= {"test"} & set(recipe.inputs), path
        assert not held & {"task", "goal", "issue", "base", "depth"}, path


def test_an_input_that_skips_the_question_is_for_the_user():
    recipe = load_recipe(
        write(f"""
        inputs: {{sure: {{type: boolean, default: false}}, test: {{type: command, default: ls}}}}
        tasks:
          {EDIT}
          confirm: {{ask: Apply?, when: not inputs.sure}}
          put: {{needs: confirm, {APPLY}}}
        """)
    )
    Permissions().check_inputs(recipe, {"sure": False, "test": "ls"})
    Permissions(True, ("make",)).check_inputs(recipe, {"sure": True, "test": "make"})
    with pytest.raises(TeamflowError, match="--allow-approve"):
        Permissions().check_inputs(recipe, {"sure": True})
    with pytest.raises(TeamflowError, match=r"`make`.*--allow-command"):
        Permissions(True, ("make",)).check_inputs(recipe, {"test": "make; rm x"})


@pytest.mark.parametrize(
    ("tasks", "allowed", "refused"),
    [
        ([EDIT, "q: {ask: Apply, needs: edit}", f"put: {{needs: q, {APPLY}}}"], ["no"], ["Y"]),
        ([EDIT, "q: {ask: Which, needs: edit, answer: [keep, 'no']}"], [], ["keep", "no"]),
        (
            [EDIT, "q: {ask: Bin it, needs: edit}", f"put: {{needs: q, always: true, {APPLY}}}"],
            [],
            ["no"],
        ),
        (
            [
                "t: {run: echo a patch}",
                "q: {ask: Apply, needs: t}",
                "g: {needs: q, tasks: {p: {uses: apply, with: {patch: '{{ tasks.t.output }}'}}}}",
            ],
            ["no"],
            ["yes"],
        ),
        (
            [
                "q: {ask: Which way, answer: text}",
                "edit: {run: echo new > a.txt, worktree: true, needs: q}",
                "confirm: {ask: Apply, needs: edit}",
                f"put: {{needs: confirm, {APPLY}}}",
            ],
            ["left"],
            [],
        ),
        (
            [
                "q: {ask: Shall I ask later, answer: [ask, never]}",
                "edit: {run: echo new > a.txt, worktree: true, needs: q}",
                "confirm: {ask: Apply, needs: edit, when: tasks.q.output == 'ask'}",
                f"put: {{needs: confirm, {APPLY}}}",
            ],
            [],
            ["never"],
        ),
    ],
)
def test_no_answer_that_could_deliver_a_patch_is_taken(tasks, allowed, refused):
    ran = run("tasks:\n" + "".join(f"  {task}\n" for task in tasks))
    recipe = load_recipe(RECIPE)
    for value in allowed:
        Permissions().check_answer(ran["q"], value, ran, recipe)
    for value in refused:
        Permissions(may_approve=True).check_answer(ran["q"], value, ran, recipe)
        with pytest.raises(TeamflowError, match="could approve a patch"):
            Permissions().check_answer(ran["q"], value, ran, recipe)


def test_the_plan_of_issue_to_pr_may_be_agreed_to_since_its_patch_has_a_question_of_its_own():
    write("extends: issue-to-pr")
    test = yaml.safe_load((shipped.WORKFLOWS / "issue-to-pr.test.yaml").read_text())
    mocks = {task: steps for task, steps in test["mock"].items() if "agree" not in task}
    ran = run(inputs=test["inputs"], mocks=mocks)
    [question] = waiting_questions(ran)
    assert question.id == "plan#1.agree"
    Permissions().check_answer(question, "yes", ran, load_recipe(RECIPE))
