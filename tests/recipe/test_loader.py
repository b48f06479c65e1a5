import pytest

from teamflow.errors import TeamflowError
from teamflow.recipe.model import CacheSpec, Limits
from teamflow.recipe.read.arguments import check_arguments


def test_every_error_comes_at_once_in_order(problems):
    found = problems("""
        limits: {parallel: 0}
        teammates:
          a: {backend: claud}
        tasks:
          one:
            run: x
            need: [two]
          two:
            prompt: |
              First line.
              See {{ tasks.three.output }}
            timeout: soon
        """)
    assert [(p.line, p.column) for p in found] == [(1, 20), (3, 16), (7, 5), (11, 11), (12, 14)]
    assert str(found[2]).endswith("recipe.yaml:7:5: Unknown key 'need'. Did you mean 'needs'?")


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("{run: x, allow: m}", "It belongs on a teammate"),
        ("{run: x, model: m}", "'model' goes with 'prompt'"),
        ("{run: x, depends_on: b}", "Did you mean 'needs'?"),
        ("{run: x, description: one, and two}", "a comma ends a value"),
        ("{promt: x}", "Did you mean 'prompt'?"),
        ("echo hi", "'a' must be a mapping"),
        ("{}", "does nothing"),
        ("{prompt: }", "'prompt' has no value"),
        ("{prompt: ' '}", "'prompt' is empty"),
        ("{prompt: {file: gone.md}}", "relative to the recipe"),
        ("{prompt: {file: .}}", "is not a file"),
        ("{run: []}", "'run' is empty"),
        ("{run: x, prompt: y}", "one kind"),
        ("{run: x, panel: [agent]}", "'panel' goes with 'prompt'"),
        ("{prompt: x, stdin: y}", "'stdin' goes with 'run'"),
        ("{prompt: x, teammate: agent, panel: agent}", "not both"),
        ("{prompt: x, panel: [agent, agent]}", "twice"),
        ("{prompt: x, teammate: agnet}", "Did you mean 'agent'?"),
        ("{prompt: x, plan_approval: humen}", "Did you mean 'human'?"),
        ("{prompt: x, worktree: true, fresh: false}", "needs a fresh conversation"),
        ("{run: x, always: yes}", "must be true or false"),
        ("{run: x, retries: '{{ inputs.n }}'}", "takes no template"),
        ("{run: x, timeout: 0s}", "above zero"),
        ("{run: x, env: [A=1]}", "with no dash"),
        ("{run: x, ok_codes: [0, 256]}", "at most 255"),
        ("{run: x, min_success: 1}", "goes with 'panel' or 'for_each'"),
        ("{prompt: x, panel: [agent], min_success: 2}", "has only 1"),
        ("{run: x, repeat: {until: 'round > 1'}}", "'repeat' needs 'max'"),
        ("{run: x, for_each: 3}", "use range()"),
        ("{tasks: {}}", "at least one task"),
        ("{run: x, output: jsno}", "Did you mean 'json'?"),
        ("{run: x, output: {score: integer}}", "For a field, write"),
        ("{run: x, output: {type: str}}", "Did you mean 'string'?"),
        ("{run: x, output: {properties: {a: {requierd: [b]}}}}", "Did you mean 'required'?"),
        ("{run: x, output: {minItems: many}}", "not valid JSON Schema"),
        ("{run: x, output: {pattern: '('}}", "not valid JSON Schema"),
        ("{run: x, output: {$ref: 'https://example.invalid/s'}}", "nothing is fetched"),
        ("{run: x, output: {$ref: '#/$defs/none'}}", "leads to no schema"),
        ("{run: x, output: {$ref: '#'}}", "back to itself"),
        ("{uses: dif}", "Did you mean 'diff'?"),
        ("{uses: diff, with: {bas: x}}", "Did you mean 'base'?"),
        ("{uses: diff, with: {shard_size: big}}", "must be a whole number"),
        ("{uses: apply}", "needs 'patch'"),
        ("{uses: vote, with: {votes: [], strategy: most}}", "Choose from: majority"),
        ("{uses: check, with: {that: 'ghost > 1'}}", "Unknown name 'ghost'"),
        ("{ask: ok, cache: true}", "asks a person"),
        ("{tasks: {b: {uses: apply, with: {patch: p}}}, cache: true}", "'b' applies a patch"),
    ],
)
def test_a_slip_in_a_task_gives_one_error_with_its_fix(problem, task, expected):
    assert expected in problem(f"tasks:\n  a: {task}")


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("version: 2\nnew_key: x", "upgrade teamflow"),
        ("- a", "A recipe must be a mapping"),
        ("tasks: [{run: x}]", "with no dash"),
        ("tasks: {a.b: {run: x}}", "Names are letters, digits, _ and -"),
        ("teammates: {a: , b: }\ntasks: {t: {prompt: x}}", "Say who does this task"),
        ("teammates: {w: {access: write}}\ntasks: {t: {prompt: x, cache: true}}", "'w' may write"),
        ("teammates: {w: {can: message}}\ntasks: {t: {prompt: x, cache: true}}", "team tools"),
        ("prompts: {a: '{{ oops'}\ntasks: {t: {prompt: '{% include \"a\" %}'}}", "1:14:"),
        ("tasks: {t: {prompt: '{% include \"a\" %}'}}", "Unknown prompt 'a'"),
    ],
)
def test_a_slip_in_a_recipe_gives_one_error_with_its_fix(problem, recipe, expected):
    assert expected in problem(recipe)


def test_errors_stop_at_a_hundred(problems):
    found = problems("tasks:\n" + "".join(f"  t{n}: {{run: x, needs: no}}\n" for n in range(500)))
    assert len(found) == 101
    assert "There may be more" in found[-1].message


def test_a_recipe_may_have_no_tasks(load):
    recipe = load("description: A standing team\nlimits: {timeout: 90, cost_usd: 2.5}")
    assert (recipe.name, recipe.tasks, list(recipe.teammates)) == ("recipe", {}, ["agent"])
    assert recipe.limits == Limits(timeout=90, cost_usd=2.5)


def test_built_in_defaults(load):
    tasks = load(
        "tasks: {a: {prompt: x}, s: {run: x}, q: {ask: x}, g: {tasks: {i: {run: x}}}}"
    ).tasks
    attempts = [(task.timeout, task.retries) for task in tasks.values()]
    assert attempts == [(1800, 2), (1800, 0), (None, 0), (None, 0)]
    assert tasks["a"].work.teammates[0].render({}) == "agent"


def test_defaults_reach_work_at_any_depth_but_never_beat_a_groups_env(load):
    recipe = load("""
        defaults: {timeout: 1m, retries: 5, env: {A: default, B: default}}
        tasks:
          a: {prompt: x, retries: 0}
          g: {env: {A: group}, tasks: {i: {run: x}}}
        """)
    agent, group = recipe.tasks.values()
    inner = group.work.tasks["i"]
    assert (agent.timeout, agent.retries, agent.fresh) == (60, 0, False)
    assert (group.timeout, group.retries, inner.timeout, inner.retries) == (None, 0, 60, 5)
    assert {k: v.render({}) for k, v in group.env.items()} == {"A": "group", "B": "default"}
    assert inner.env == {}
    added = recipe.added_task
    assert (added.timeout, added.retries, list(added.env)) == (60, 5, ["A", "B"])


@pytest.mark.parametrize(
    ("keys", "fresh"),
    [
        ("cwd: x", True),
        ("env: {A: b}", True),
        ("worktree: true", True),
        ("cache: {files: '*.py'}", True),
        ("for_each: [1]", True),
        ("for_each: [1], fresh: false", False),
        ("cache: false, worktree: false", False),
    ],
)
def test_what_implies_fresh(load, keys, fresh):
    assert load(f"tasks: {{a: {{prompt: x, {keys}}}}}").tasks["a"].fresh is fresh


def test_a_script_is_never_a_template(load):
    script = "docker inspect -f '{{.Id}}' ${#files[@]} ${{ inputs.x }}"
    recipe = load(
        f"tasks:\n  a:\n    cache: true\n    run: {script}\n  b:\n    run: echo {{{{ item }}}}"
    )
    assert (recipe.tasks["a"].work.command, recipe.tasks["a"].cache) == (script, CacheSpec())
    [warning] = recipe.warnings
    assert ":6:10: A script is never a template" in warning
    [warning] = load("tasks: {a: {run: 'sh {{ recipe.dir }}/lint.sh'}}").warnings
    assert 'add `env: {VALUE: "{{ recipe.dir }}"}`' in warning


def test_prompts_and_schemas_come_from_files_beside_the_recipe(write, load, problems):
    write("my files/ask.md", b'\xef\xbb\xbfHi\r\n{% include "rules" %}')
    write("my files/out.json", '{"type": "object", "required": ["ok"]}')
    source = """
        prompts: {rules: "Mind {{ run.id }}."}
        tasks:
          a: {prompt: {file: my files/ask.md}, output: {file: my files/out.json}}
        """
    task = load(source).tasks["a"]
    assert task.work.prompt.text({"run": {"id": "r1"}}) == "Hi\nMind r1."
    assert task.output.schema == {"type": "object", "required": ["ok"]}
    write("my files/ask.md", "Hi\n\n{{ ghost }}")
    write("my files/out.json", '{\n"type": "obj"}')
    assert [(p.file.name, p.line) for p in problems(source)] == [("ask.md", 3), ("out.json", 2)]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_prompt_files_line_ends_make_no_difference(write, load, line_end):
    write("ask.md", b"One\n{{ run.id }}\n".replace(b"\n", line_end))
    task = load("tasks: {a: {prompt: {file: ask.md}}}").tasks["a"]
    assert task.work.prompt.text({"run": {"id": "r1"}}) == "One\nr1\n"


def test_a_checks_expression_renders_to_its_value(load):
    task = load(
        "tasks: {a: {run: x}, c: {uses: check, with: {that: tasks.a.exit_code == 0}}}"
    ).tasks["c"]
    assert task.needs == ("a",)
    assert task.work.arguments.render({"tasks": {"a": {"exit_code": 0}}}) == {"that": True}


def test_arguments_are_checked_again_once_rendered(catalog):
    diff = catalog.actions["diff"]
    arguments = check_arguments(diff, {"include": "*.py", "shard_size": None})
    assert (arguments["include"], arguments["shard_size"]) == (["*.py"], 800)
    with pytest.raises(TeamflowError, match="'shard_size' must be a whole number, not the text"):
        check_arguments(diff["properties"]["with"], {"shard_size": "big"})


CHILD = """
    inputs: {version: , n: {type: integer, default: 1}}
    tasks:
      a: {run: x, output: {properties: {score: {type: number}}}}
    output: {best: "{{ tasks.a.output }}"}
    """


def test_a_child_recipes_inputs_and_output_are_checked(write, load, problem):
    write("lib/child.yaml", CHILD)
    source = "tasks: {c: {recipe: lib/child.yaml, with: {%s}}}\noutput: '{{ tasks.c.output.%s }}'"
    child = load(source % ("version: 3.10", "best.score")).tasks["c"].work
    assert (child.recipe.name, child.arguments.render({})) == ("child", {"version": "3.10"})
    assert "needs the input 'version'" in problem(source % ("", "best"))
    assert "has no input 'm'" in problem(source % ("version: 1, m: 2", "best"))
    assert "must be a whole number" in problem(source % ("version: 1, n: two", "best"))
    assert "Did you mean 'score'?" in problem(source % ("version: 1", "best.scor"))


def test_a_childs_errors_name_its_own_file_once(write, problems):
    write("child.yaml", "\ntasks:\n  a: {run: x, needs: b}")
    [found] = problems("tasks: {a: {recipe: child.yaml}, b: {recipe: ./child.yaml}}")
    assert (found.file.name, found.line) == ("child.yaml", 2)


def test_a_recipe_cannot_include_itself(write, problem):
    write("other.yaml", "tasks: {a: {recipe: recipe.yaml}}")
    assert "recipe.yaml → other.yaml → recipe.yaml" in problem("tasks: {a: {recipe: other.yaml}}")


def test_limits_on_nesting_and_expansion(write, load, problem):
    write("10.yaml", "tasks: {a: {run: x}}")
    for n in range(10):
        write(f"{n}.yaml", f"tasks: {{a: {{recipe: {n + 1}.yaml, for_each: [1, 2, 3, 4]}}}}")
    assert load("tasks: {a: {recipe: 2.yaml}}").tasks
    assert "limit of 10 deep" in problem("tasks: {a: {recipe: 1.yaml}}")
    assert "limit of 10 deep" in problem("tasks: {a: {recipe: 5.yaml}, b: {recipe: 1.yaml}}")
    assert "limit of 100,000" in problem("tasks: {a: {recipe: 2.yaml, for_each: [1, 2]}}")
