"""The recipes in the manual load, and between them they use every key."""

import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from teamflow import shipped
from teamflow.catalog import catalog
from teamflow.recipe.merge.editor_schema import editor_schema
from teamflow.recipe.read.files import RecipeFiles, SharedFile
from teamflow.recipe.read.loader import load
from teamflow.recipe.schema.refs import linked
from teamflow.recipe.templates.functions import FILTERS, GLOBALS, METHODS
from tests.manual.pages import PAGES, blocks, files_in, text_of

SCHEMA = shipped.schema("recipe")
EDITOR = Draft202012Validator(editor_schema())
RECIPE_KEYS = re.compile(r"^(tasks|teammates|backends|prompts|limits|defaults|inputs):", re.M)
# Of a recipe test, a GitHub workflow and a GitHub action.
OTHER_KEYS = re.compile(r"^(recipe|expect|jobs|runs):", re.M)


def examples():
    for page in PAGES:
        for number, source in enumerate(blocks(page, "yaml"), 1):
            if RECIPE_KEYS.search(source) and not OTHER_KEYS.search(source):
                yield f"{page.name}:{number}", source


EXAMPLES = dict(examples())


@pytest.mark.parametrize("place", EXAMPLES)
def test_an_example_loads_without_a_warning(place, tmp_path):
    source = EXAMPLES[place]
    for name in re.findall(r"file: ([\w./-]+)", source):
        (tmp_path / name).write_text("{}" if name.endswith(".json") else "Some text.")
    for name in (".claude/agents/auditor.md", ".claude/skills/money/SKILL.md"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("---\ndescription: For money\n---\nSome text.")
    for workflow in shipped.WORKFLOWS.glob("*.yaml"):
        (tmp_path / workflow.name).write_bytes(workflow.read_bytes())
    for name, other in files_in("recipes.md").items():  # child recipes
        (tmp_path / name).write_text(other)
    (tmp_path / "recipe.yaml").write_text(source)
    shared = tmp_path / "shared/checks.yaml"  # stands for whatever an address names
    shared.parent.mkdir()
    shared.write_text("tasks: {docs: {run: make docs}}")
    files = RecipeFiles(lambda _: SharedFile(shared, shared.parent, is_remote=True))
    assert load(tmp_path / "recipe.yaml", catalog(), files).warnings == ()
    EDITOR.validate(yaml.safe_load(source))


def keys_of(schema, seen):
    """Each key that a schema lists, as (the id of its mapping's keys, the key): its own schema."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return {}
    seen.add(id(schema))
    properties = schema.get("properties", {})
    found = {(id(properties), key): part for key, part in properties.items()}
    for part in [*properties.values(), schema.get("additionalProperties")]:
        found |= keys_of(part, seen)
    return found


def keys_used(data, schema):
    if isinstance(data, dict) and isinstance(schema, dict):
        properties = schema.get("properties", {})
        for key, value in data.items():
            yield id(properties), key
            yield from keys_used(value, properties.get(key, schema.get("additionalProperties")))


def test_every_key_has_a_description_and_an_example():
    schema = linked(SCHEMA)
    keys = keys_of(schema, set())
    used = {
        key for source in EXAMPLES.values() for key in keys_used(yaml.safe_load(source), schema)
    }
    assert len(keys) > 70
    assert [key for (_, key), part in keys.items() if not part.get("description")] == []
    assert [key for _, key in keys.keys() - used] == []


def test_the_manual_lists_all_that_a_template_can_call():
    manual = text_of("templates.md")
    assert [name for name in (*FILTERS, *METHODS, *GLOBALS) if f"`{name}`" not in manual] == []
