"""What is known of a value before the run, written as a JSON Schema.

With it, `tasks.a.output.scor` can be reported at load. The schema `{}` could be anything, and an
`x-hint` in a schema is added to the message about a missing field.
"""

from collections.abc import Mapping
from typing import Any

from teamflow import shipped
from teamflow.errors import TeamflowError, suggest
from teamflow.recipe.model import (
    Action,
    Agent,
    Approval,
    Catalog,
    ChildRecipe,
    Group,
    Shell,
    TaskSpec,
)
from teamflow.recipe.schema.refs import Schema, linked, type_words, types_of
from teamflow.recipe.templates.mentions import LookupPath, format_lookup
from teamflow.recipe.templates.template import is_template

TEXT: Schema = {"type": "string"}
INTEGER: Schema = {"type": "integer"}
_TEXT_OUTPUT = {
    **TEXT,
    "x-hint": "Give its task `output: json`, or a schema, to read fields from it.",
}
# Keywords that may add fields in ways that aren't followed here.
_HARD_KEYWORDS = frozenset(
    {"allOf", "anyOf", "oneOf", "if", "patternProperties", "dependentSchemas"}
)


def record(fields: Mapping[str, Schema], hint: str = "") -> Schema:
    """The type of a mapping with exactly these fields."""
    return {"type": "object", "properties": fields, "x-hint": hint}


_APPROVAL = record({"approved": {"type": "boolean"}, "comment": {"type": ["string", "null"]}})
_ANSWER = {
    "type": ["string", "number", "boolean"],
    "x-hint": "With `answer`, a question's output is the answer itself.",
}


class OutputTypes:
    """Works out the types of tasks' outputs, each once."""

    def __init__(self, catalog: Catalog):
        self._catalog = catalog
        self._known: dict[
            int, Schema
        ] = {}  # by the id of a task, or of an `output` that they share

    def of_task(self, task: TaskSpec) -> Schema:
        """The type of `tasks.NAME.output`."""
        return per_item(task, self.of_round(task))

    def of_round(self, task: TaskSpec) -> Schema:
        """The type of what `until` and `previous` see: one round's output for one item."""
        if id(task) not in self._known:
            self._known[id(task)] = per_member(task, self._of_work(task))
        return self._known[id(task)]

    def _of_work(self, task: TaskSpec) -> Schema:
        if task.output.schema is not None:
            if id(task.output) not in self._known:
                self._known[id(task.output)] = linked(task.output.schema)
            return self._known[id(task.output)]
        if task.output.kind == "findings":
            return shipped.schema("findings")
        match task.work:
            case Agent() | Shell() if task.output.kind == "text":
                return _TEXT_OUTPUT
            case Action(uses) if uses:
                schema: Schema = self._catalog.actions[uses]["properties"].get("output", {})
                return schema
            case Approval(answer=None):
                return _APPROVAL
            case Approval():
                return _ANSWER
            case Group(tasks):
                return record({name: self.of_task(inner) for name, inner in tasks.items()})
            case ChildRecipe(recipe):
                return recipe.output_type
        return {}


def per_item(task: TaskSpec, schema: Schema) -> Schema:
    """A task with `for_each` gives a list of what each item gives."""
    if task.for_each:
        return {"type": "array", "items": schema}
    return schema


def per_member(task: TaskSpec, schema: Schema) -> Schema:
    """A panel gives a mapping of what each member gives."""
    if not (isinstance(task.work, Agent) and task.work.panel):
        return schema
    names = [teammate.source for teammate in task.work.teammates]
    if any(is_template(name) for name in names):
        return {"type": "object", "additionalProperties": schema}
    return record(dict.fromkeys(names, schema), "A panel's output is a mapping by teammate.")


def follow(schema: Any, chain: LookupPath, start: int) -> Schema:
    """The type at the end of `chain`, given the type after its first `start` steps.

    Raises if a step asks for a field that can't be there.
    """
    for index in range(start, len(chain)):
        if not isinstance(schema, dict) or schema.keys() & _HARD_KEYWORDS:
            return {}
        inner = _step_into(schema, chain[index])
        if inner is None:
            owner = format_lookup(chain[:index])
            raise TeamflowError(_explain_no_field(schema, owner, str(chain[index])))
        schema = inner
    if isinstance(schema, dict):
        return schema
    return {}  # It is `true` or `false`, which are schemas too.


def _step_into(schema: Schema, key: str | int | None) -> Any:
    """The schema of a field or an item, or None if there can be none."""
    fields = schema.get("properties", {})
    if isinstance(key, str) and key in fields:
        return fields[key]
    types = types_of(schema)
    if types and "object" not in types:
        return _step_into_sequence(schema, types, key)
    if key is None:
        return {}
    if str(key) in fields:
        return fields[str(key)]
    # Unlike in JSON Schema, one that lists its fields is taken to have no others.
    others = schema.get("additionalProperties", "properties" not in schema)
    if others is False:
        return None
    return others


def _step_into_sequence(schema: Schema, types: frozenset[str], key: str | int | None) -> Any:
    """As `_step_into`, for what is no mapping, and so can only be indexed by position."""
    if isinstance(key, str) and not key.isdecimal():
        return None
    if "array" in types and "prefixItems" not in schema:
        return schema.get("items", {})
    if "array" in types or "string" in types or key is None:
        return {}
    return None


def _explain_no_field(schema: Schema, owner: str, key: str) -> str:
    types = types_of(schema)
    hint = schema.get("x-hint", "")
    if types and "object" not in types:
        if "array" in types:
            hint = f"Take one item with [0], or the field of each with `| map(attribute='{key}')`."
        return f"{owner} is {type_words(types)}, so it has no field '{key}'. {hint}".rstrip()
    fields = schema.get("properties", {})
    if key.partition("-")[0] in fields:
        return f"{owner} has no field '{key}'. To subtract, put spaces around the minus."
    advice = f"{hint} {suggest(key, fields)}".lstrip()
    return f"{owner} has no field '{key}'. {advice}"
