import pytest

PRODUCERS = """
inputs: {deep: {default: "no"}, n: {type: integer, default: 1}}
teammates: {a: , b-c: }
x-score: &score
  type: object
  properties: {score: {type: number}, notes: {type: array, items: {$ref: "#/$defs/note"}}}
  $defs: {note: {type: object, properties: {text: {type: string}, more: {$ref: "#/$defs/note"}}}}
tasks:
  text: {run: x}
  each: {run: x, for_each: [1], worktree: true}
  json: {run: x, output: json}
  open: {run: x, output: {properties: {a: {}}, additionalProperties: true}}
  one: {prompt: x, teammate: a, output: *score, worktree: true}
  many: {prompt: x, panel: [a, b-c], for_each: [1], output: *score}
  found: {run: x, output: findings}
  diff: {uses: diff}
  gate: {ask: x}
  group: {tasks: {inner: {run: x, output: *score}}}
"""


def using(template, keys=""):
    return f'{PRODUCERS}  user:\n    {keys}\n    run: x\n    stdin: "{template}"\n'


@pytest.mark.parametrize(
    "mention",
    [
        "tasks.text.exit_code",
        "tasks.json.output.any[0].thing",
        "tasks.open.output.other",
        "tasks.one.patch",
        "tasks.each.patch[0]",
        "tasks.one.output.notes[0].more.more.text",
        "tasks.many.output[inputs.n].b-c.score",
        "tasks.many.output.0.items()",
        "tasks.found.output[0].severity",
        "tasks.diff.output.shards[0].files",
        "tasks.gate.output.approved",
        "tasks.group.output.inner.score",
    ],
)
def test_mentioning_a_task_needs_it(load, mention):
    assert load(using(f"{{{{ {mention} }}}}")).tasks["user"].needs == (mention.split(".")[1],)


@pytest.mark.parametrize(
    ("mention", "expected"),
    [
        ("tasks.txet.output", "Did you mean 'text'?"),
        ("tasks.text.ouptut", "Did you mean 'output'?"),
        ("tasks.text.output.field", "`output: json`"),
        ("tasks.text.patch", "`worktree: true`"),
        ("tasks.one.exit_code", "Only a shell task"),
        ("tasks.each.exit_code", "Only a shell task without 'for_each'"),
        ("tasks.one.score", "Did you mean tasks.one.output.score?"),
        ("tasks.one.output.scor | default(0)", "Did you mean 'score'?"),
        ("tasks.one.output.notes[0].more.txt", "Did you mean 'text'?"),
        ("tasks.many.output.a", "is a list"),
        ("tasks.many.output[0].score", "a mapping by teammate"),
        ("tasks.many.output[0].a.scor", "Did you mean 'score'?"),
        ("tasks.found.output[0].titel", "Did you mean 'title'?"),
        ("tasks.diff.output.pach", "Did you mean 'patch'?"),
        ("tasks.gate.output.aproved", "Did you mean 'approved'?"),
        ("tasks.inner.output", "write tasks.group.output.inner"),
        ("tasks.user.output", "can't need itself"),
        ("inputs.dep", "Did you mean 'deep'?"),
        ("inputs.n-1", "spaces around the minus"),
        ("run.name", "Choose from: dir, id"),
        ("diff", "Did you mean tasks.diff.output?"),
        ("deep", "Did you mean inputs.deep?"),
        ("github.sha", "{% raw %}"),
        ("item", "'for_each'"),
        ("previous", "'repeat'"),
        ("teammate", "an agent task's prompt"),
    ],
)
def test_a_bad_mention_fails_at_load(problem, mention, expected):
    assert expected in problem(using(f"{{{{ {mention} }}}}"))


@pytest.mark.parametrize(
    ("keys", "template", "expected"),
    [
        ("for_each: tasks.diff.output.shards", "{{ item.pach }}", "Did you mean 'patch'?"),
        ("for_each: [{os: a}, {py: b}]", "{{ item.oss }}", "Did you mean 'os'?"),
        ("", "{% for f in tasks.found.output %}{{ f.lien }}{% endfor %}", "Did you mean 'line'?"),
        ("for_each: tasks.text.output", "x", "takes a list, but tasks.text.output is text"),
        ("for_each: item", "x", "'item' is only known"),
        ("when: inputs.deep", "x", "takes true or false, but inputs.deep is text"),
        ("when: \"{{ tasks.text.output }} == 'block'\"", "x", "one expression"),
        ("repeat: {until: output.done, max: 2}", "x", "`output: json`"),
        ("repeat: {until: round > 1, max: 2}\n    when: round > 1", "x", "'round' is only known"),
    ],
)
def test_items_rounds_and_conditions_are_checked_too(problem, keys, template, expected):
    assert expected in problem(using(template, keys))


def test_an_actions_argument_must_be_of_its_type(problem):
    task = (
        "  m: {uses: merge-findings, with: {findings: [], diff: '{{ tasks.diff.output.patch }}'}}"
    )
    assert "'diff' takes a mapping, but tasks.diff.output.patch is text" in problem(
        PRODUCERS + task
    )


def test_a_role_is_rendered_before_any_task(problem):
    assert "only known in tasks" in problem("teammates: {a: {prompt: '{{ tasks.x.output }}'}}")


def test_needs_in_and_around_a_group(load):
    recipe = load("""
        tasks:
          test: {run: x}
          limit: {run: x, output: json}
          files: {run: x, output: json}
          fix:
            for_each: tasks.files.output
            when: item != 'skip'
            worktree: true
            repeat: {until: "tasks.test.exit_code == 0 or round > tasks.limit.output", max: 3}
            tasks:
              edit: {prompt: "{{ item }} {{ previous.test | default('') }}"}
              test: {run: x, needs: test, stdin: "{{ tasks.edit.patch }}"}
        """)
    fix = recipe.tasks["fix"]
    assert set(fix.needs) == {"files", "limit"}
    assert [task.needs for task in fix.work.tasks.values()] == [(), ("test", "edit")]


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ("a: {run: x, needs: b}, b: {run: x, needs: a}", "a → b → a"),
        ("a: {prompt: '{{ tasks.b.output }}'}, b: {run: x, needs: a}", "a → b → a"),
        ("a: {run: x, needs: a}", "'a' can't need itself"),
        ("a: {run: x, needs: ghost}", "Unknown task 'ghost'"),
        ("a: {run: x, needs: 'b, c'}", "as a list"),
        ("g: {tasks: {i: {run: x, needs: g}}}", "g.i → g → g.i"),
        ("g: {tasks: {i: {run: x, needs: b}}}, b: {run: x, needs: g}", "g.i → b → g → g.i"),
    ],
)
def test_cycles_and_dangling_needs(problem, tasks, expected):
    assert expected in problem(f"tasks: {{{tasks}}}")


def test_a_long_chain_loads_in_any_order(load):
    lines = "".join(f"  t{n}: {{run: x, needs: t{n + 1}}}\n" for n in range(2000))
    assert load(f"tasks:\n{lines}  t2000: {{run: x}}").tasks["t0"].needs == ("t1",)


def test_applying_the_patches_of_a_fan_out_as_one_is_refused(problem):
    land = "  land: {uses: apply, with: {patch: '{{ tasks.each.patch }}'}}"
    assert "'patch' takes text, but tasks.each.patch is a list" in problem(PRODUCERS + land)
