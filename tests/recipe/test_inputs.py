import pytest

from teamflow.errors import TeamflowError
from teamflow.recipe.inputs import bind_inputs, parse_input
from teamflow.recipe.model import Input

RECIPE = """
    inputs:
      topic: {description: What to study.}
      depth: {type: integer, default: 2, choices: [1, 2]}
      files: {type: list, default: a.py}
      base: {default: null}
    """


def test_defaults_fill_in(load):
    values = bind_inputs(load(RECIPE), {"topic": "{{ x }}"})
    assert values == {"topic": "{{ x }}", "depth": 2, "files": ["a.py"], "base": None}


def test_every_wrong_input_is_named_at_once(load):
    with pytest.raises(TeamflowError) as raised:
        bind_inputs(load(RECIPE), {"topc": "x", "depth": 3, "base": {}})
    assert str(raised.value).splitlines() == [
        "The recipe 'recipe' has no input 'topc'. Did you mean 'topic'?",
        "The input 'topic' (What to study) is required. Give it with -i topic=VALUE.",
        "The input 'depth' can't be 3. Choose from: 1, 2.",
        "The input 'base' must be text, not a mapping.",
    ]


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("string", "3.10", "3.10"),
        ("string", "", ""),
        ("boolean", "false", False),
        ("boolean", "Yes\n", True),
        ("integer", " 12\n", 12),
        ("number", "0.5", 0.5),
        ("list", '["a", 1]', ["a", 1]),
        ("list", "- a\n- no\n", ["a", "no"]),
        ("list", "*.py", ["*.py"]),
        ("list", "3.10", ["3.10"]),
        ("list", "a.py\n", ["a.py"]),
        ("list", "", []),
        ("list", '["\\ud83d\\ude00"]', ["😀"]),
        ("object", "{a: 1}", {"a": 1}),
    ],
)
def test_the_command_line_gives_typed_values(kind, text, expected):
    value = parse_input(Input("x", kind), text)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("boolean", "maybe"),
        ("integer", "1.5"),
        ("integer", "true"),
        ("number", "1,5"),
        ("number", "nan"),
        ("list", "[a, b"),
        ("list", "a.py\nb.py\n"),
        ("list", "```json\n[1, 2]\n```"),
        ("object", "[1]"),
    ],
)
def test_a_value_of_the_wrong_type_names_its_input(kind, text):
    with pytest.raises(TeamflowError, match="The input 'x'"):
        parse_input(Input("x", kind), text)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("{type: integer, default: many}", "must be a whole number"),
        ("{default: [a]}", "Give it a 'type'"),
        ("{default: c, choices: [a, b]}", "Choose from: a, b"),
        ("{choices: []}", "'choices' is empty"),
        ("{type: bool, default: true}", "Did you mean 'boolean'?"),
    ],
)
def test_a_declaration_is_checked_at_load(problem, declared, expected):
    assert expected in problem(f"inputs:\n  x: {declared}")


def test_false_as_the_default_of_text_is_warned_of(load):
    [warning] = load("inputs: {deep: {default: false}}").warnings
    assert "Add `type: boolean`" in warning
