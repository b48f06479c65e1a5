"""`extends`, on files of this machine."""

import jsonschema
import pytest
import yaml

from teamflow import __version__
from teamflow.recipe.merge import printing
from teamflow.recipe.merge.editor_schema import editor_schema
from teamflow.recipe.read.loader import load as load_file

BASE = """
    inputs:
      depth: {default: quick}
    teammates:
      ann: {prompt: Be brief., allow: [ls, cat], model: small}
    tasks:
      look:
        prompt: {file: look.md}
        output: {file: answer.json}
        env: {A: 1, B: 3.10}
        repeat: {until: round > 1, max: 2}
      docs: {run: [echo, "{{ recipe.dir }}"]}
    """
EXTENDS = "extends: team/base.yaml\n"


@pytest.fixture(autouse=True)
def base(write):
    write("team/look.md", "Look in {{ recipe.dir }}.\n")
    write("team/answer.json", '{"type": "string"}')
    return write("team/base.yaml", BASE)


def test_mappings_merge_and_all_else_replaces_and_null_removes(load):
    recipe = load(
        EXTENDS
        + """
teammates:
  ann: {allow: [pwd], model: null}
tasks:
  lint: {run: ruff check}
  docs: null
  look: {env: {A: ~, C: no}, repeat: {max: 5}, output: {type: integer}}
"""
    )
    look = recipe.tasks["look"]
    assert list(recipe.tasks) == ["look", "lint"]
    assert recipe.teammates["ann"].render({}) == {"prompt": "Be brief.", "allow": ["pwd"]}
    assert {name: value.text({}) for name, value in look.env.items()} == {"B": "3.10", "C": "no"}
    assert (look.repeat.max, look.output.schema) == (5, {"type": "integer"})


def test_null_keeps_the_meanings_that_it_has_in_any_recipe(load):
    recipe = load(
        EXTENDS
        + """
inputs: {depth: {default: null}, topic: null, other: }
backends: {claude: null}
tasks:
  # docs: null
"""
    )
    required = {name: spec.required for name, spec in recipe.inputs.items()}
    assert required == {"depth": False, "topic": True, "other": True}
    assert recipe.inputs["depth"].default is None
    assert (list(recipe.backends), list(recipe.tasks)) == (["claude"], ["look", "docs"])


def test_a_path_and_recipe_dir_are_those_of_the_file_that_holds_them(load, write, tmp_path):
    write("look.md", "And in {{ recipe.dir }}.")
    write("answer.json", '{"type": "integer"}')
    write("mid/mid.yaml", "extends: ../team/base.yaml\nprompts: {mid: '{{ recipe.dir }}'}")
    recipe = load("""
        extends: mid/mid.yaml
        tasks:
          look: {prompt: {append: {file: look.md}}}
          own: {prompt: '{{ recipe.dir }} {% include "mid" %}', output: {file: answer.json}}
        """)
    look, docs, own = recipe.tasks.values()
    assert look.work.prompt.text({}) == f"Look in {tmp_path}/team.\n\nAnd in {tmp_path}.\n"
    assert docs.work.command[1].text({}) == f"{tmp_path}/team"
    assert own.work.prompt.text({}) == f"{tmp_path} {tmp_path}/mid"
    assert (look.output.schema["type"], own.output.schema["type"]) == ("string", "integer")
    assert {path.name for path in recipe.files} >= {"base.yaml", "mid.yaml", "look.md"}


def test_a_shipped_recipe_is_extended_by_its_name(load):
    recipe = load("extends: review\nprompts: {bar: {append: Mind the money.}}")
    assert recipe.name == "review"
    prompt = recipe.tasks["review"].work.tasks["read"].work.prompt
    item = {"rules": [], "commits": [], "patch": "", "others": []}
    assert "if it is true.\n\nMind the money.\n" in prompt.text({"item": item})


def test_each_problem_names_the_file_and_line_that_it_came_from(problems, write, tmp_path):
    write("team/look.md", "One\n{{ inputs.a }}\n")
    write("team/base.yaml", BASE + "  late: {run: x, needs: docs}\n")
    write("mid.yaml", EXTENDS + "tasks:\n  look: {prompt: {append: '{{ inputs.b }}'}}")
    found = problems("""
        extends: mid.yaml
        tasks:
          docs: null
          look:
            retrys: 1
            prompt:
              append: |
                Fine.
                {{ inputs.c }}
        """)
    assert [(str(each.file.relative_to(tmp_path)), each.line) for each in found] == [
        ("mid.yaml", 3),
        ("recipe.yaml", 5),
        ("recipe.yaml", 9),
        ("team/base.yaml", 12),
        ("team/look.md", 2),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("extends: gone.yaml", "1:10: Can't read"),
        ("extends: reveiw", "Did you mean 'review'?"),
        ("extends: [a.yaml, b.yaml]", "takes one path"),
        ("extends: recipe.yaml", "extends itself: recipe.yaml → recipe.yaml."),
        (EXTENDS + "tasks: {dosc: null}", "2:9: There is no 'dosc' to remove. Did you mean 'docs'"),
        (EXTENDS + "teammates: {anne: null}", "There is no 'anne' to remove."),
        (EXTENDS + "tasks: {look: {env: {Z: null}}}", "There is no 'Z' to remove."),
        (EXTENDS + "tasks:\n  docs:\n", "3:3: 'docs' has no value. Write null to remove it"),
        (EXTENDS + "tasks: {new: {prompt: {append: Hi}}}", "Write the text directly."),
        (EXTENDS + "tasks: {look: {prompt: {append: [a]}}}", "Give some text here"),
        (EXTENDS + "tasks: {new: {run: [echo, '{{ recipe.dri }}']}}", "Did you mean 'dir'?"),
        (EXTENDS + "tasks: {dcos: {retries: 1}}", "no task 'dcos' to change. Did you mean 'docs'"),
        (EXTENDS + "tasks: {docs: {prompt: Hi}}", "To change its kind, add `run: null`."),
        ("min_teamflow: soon", "takes a version"),
        ("new: 1\nmin_teamflow: 0.10\nextends: gone", "2:15: This recipe needs teamflow 0.10 or"),
    ],
)
def test_a_mistake_gets_one_message(problem, text, expected):
    assert expected in problem(text)


@pytest.mark.parametrize(
    ("section", "name"), [("tasks", "docs"), ("teammates", "ann"), ("inputs", "depth")]
)
def test_removing_what_the_base_still_uses_names_both_places(problem, write, section, name):
    user = "{needs: docs, teammate: ann, prompt: '{{ inputs.depth }}'}"
    write("team/middle.yaml", f"extends: base.yaml\ntasks: {{look: null, user: {user}}}")
    message = problem(f"extends: team/middle.yaml\n{section}:\n  {name}: null")
    assert f"'{name}' is used here, but " in message
    assert "recipe.yaml:3:3 removes it." in message


def test_a_change_to_a_name_that_the_base_lacks_is_warned_of(load):
    recipe = load(
        """
        extends: review
        inputs: {failon: {default: high}}
        teammates: {raeder: {model: large}}
        prompts: {barr: Report less.}
        """
    )
    assert [warning.split()[-1] for warning in recipe.warnings] == [
        "'fail_on'?",
        "'reader'?",
        "'bar'?",
    ]
    assert "No template reads the input 'failon'" in recipe.warnings[0]


@pytest.mark.parametrize(
    "additions",
    [
        "teammates: {dev: {}}\ntasks: {a: {teammate: dev, prompt: Hi}}",
        "teammates: {dev: {}}\ntasks: {a: {teammate: '{{ env.WHO }}', prompt: Hi}}",
        "teammates: {dev: {}}\ntasks: {a: {teammate: prover, plan_approval: dev, prompt: Hi}}",
        "teammates: {dev: {}, prover: {can: delegate}}",
        "inputs: {cap: {default: 1}}\nlimits: {cost_usd: '{{ inputs.cap }}'}",
        "inputs: {cap: {default: 1}}\noutput: '{{ inputs | tojson }}'",
        "prompts: {ours: Be kind., bar: {append: '{% include \"ours\" %}'}}",
    ],
)
def test_an_addition_that_may_be_used_is_not_warned_of(load, additions):
    assert load(f"extends: review\n{additions}").warnings == ()


def test_a_path_may_start_at_the_home_folder(load, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "team"))
    assert list(load("extends: ~/base.yaml").tasks) == ["look", "docs"]


def test_a_circle_through_other_files_is_refused(problem, write):
    write("team/base.yaml", "extends: ../recipe.yaml")
    assert "recipe.yaml → base.yaml → recipe.yaml" in problem(EXTENDS)


def test_a_bases_least_version_holds_whatever_extends_it(problems, load, write, base):
    assert load(f"{EXTENDS}min_teamflow: '>={__version__}'").tasks
    write("team/base.yaml", "min_teamflow: 99\nnew_key: 1")
    (found,) = problems(EXTENDS + "min_teamflow: null\nother_new_key: 1")
    assert (found.file, "needs teamflow 99 or later" in found.message) == (base, True)


def test_the_printed_recipe_stands_alone_and_keeps_values_as_typed(write, catalog, load, tmp_path):
    path = write(
        "own/r.yaml", "extends: ../team/base.yaml\nteammates: {ann: {prompt: {append: B}}}"
    )
    documents = []
    load_file(path, catalog, adapters=[documents.append])
    text = printing.as_yaml(printing.standing_alone(documents[0], leave_out=tmp_path))
    recipe = load(text)
    assert "extends" not in text
    assert recipe.teammates["ann"].render({})["prompt"] == "Be brief.\n\nB\n"
    assert recipe.tasks["look"].env["B"].text({}) == "3.10"
    assert recipe.tasks["look"].output.schema == {"type": "string"}


def test_an_editor_takes_a_part_of_a_recipe_only_if_it_extends_one():
    is_valid = jsonschema.Draft202012Validator(editor_schema()).is_valid
    part = "tasks: {docs: null, look: {repeat: {max: 5}, timeout: null, prompt: {append: Hi}}}\n"
    assert is_valid(yaml.safe_load(EXTENDS + part))
    assert not is_valid(yaml.safe_load(part))
    assert not is_valid(yaml.safe_load(EXTENDS + "tasks: {look: {retrys: 1}}"))
