"""Reads a task's `output`, and checks that an author's schema is a sound one.

JSON Schema ignores a keyword that it doesn't know, so a misspelt one would check nothing. Here it
is a problem.
"""

from pathlib import Path
from typing import Any

from jsonschema import SchemaError

from teamflow import shipped
from teamflow.errors import TeamflowError, suggest
from teamflow.recipe.model import OutputType
from teamflow.recipe.problems import RecipeError
from teamflow.recipe.read.context import ReadContext
from teamflow.recipe.schema.refs import linked
from teamflow.recipe.values import TYPE_WORDS, KeyPath, as_text, listed
from teamflow.recipe.yaml.documents import Document
from teamflow.text import shortened

_NAMED_TYPES = {kind: OutputType(kind) for kind in ("text", "json", "findings")}
_SHIPPED_SCHEMAS = ("verdicts", "proof")
# Stands in for an output that was refused. It could be anything, so no more errors follow.
_UNREADABLE = _NAMED_TYPES["json"]
_KEYWORDS = {
    *("type", "enum", "const", "format", "not", "allOf", "anyOf", "oneOf", "if"),
    *("properties", "patternProperties", "additionalProperties", "unevaluatedProperties"),
    *("required", "propertyNames", "minProperties", "maxProperties", "dependentRequired"),
    *("items", "prefixItems", "unevaluatedItems", "contains", "minItems", "maxItems"),
    *("uniqueItems", "pattern", "minLength", "maxLength", "multipleOf", "dependentSchemas"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("then", "else", "minContains", "maxContains", "definitions", "dependencies"),
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("contentEncoding", "contentMediaType", "contentSchema", "additionalItems"),
}
_GENERATORS_NOTES = {"discriminator", "example", "errorMessage", "markdownDescription"}
_LIKENESS_OF_A_TYPO = 0.8
_LIKENESS_OF_A_GUESS = 0.6

# A problem's place within the schema, and its message.
_Problems = list[tuple[KeyPath, str]]


def _schema_of_schemas() -> dict[str, Any]:
    """Where a schema holds text, so that `required: [404]` and `title: 1.10` stay as typed."""
    text = {"type": "string"}
    texts = {"type": "array", "items": text}
    schema: dict[str, Any] = {}
    schemas_by_name = {"additionalProperties": schema}
    schema["items"] = schema
    schema["properties"] = {
        **dict.fromkeys(("title", "description", "pattern"), text),
        **dict.fromkeys(("required", "type"), texts),
        **dict.fromkeys(("properties", "$defs"), schemas_by_name),
        **dict.fromkeys(("items", "additionalProperties", "anyOf", "oneOf", "allOf"), schema),
    }
    return schema


class OutputReader:
    """Reads the `output` of each task in one recipe."""

    def __init__(self, context: ReadContext):
        self._context = context
        # Checking a schema takes a millisecond or more, and many tasks share one.
        self._already_read: dict[str | Path, OutputType] = {}

    def read(self, value: Any, where: KeyPath) -> OutputType:
        if value in _SHIPPED_SCHEMAS:
            return OutputType("schema", shipped.schema(value))
        if not isinstance(value, dict):
            return _NAMED_TYPES.get(value, _UNREADABLE)
        if list(value) == ["file"] and isinstance(value["file"], str):
            return self._from_file(value["file"], (*where, "file"))
        key = as_text(value)
        if key not in self._already_read:
            self._already_read[key] = _from_document(self._context.document, where)
        return self._already_read[key]

    def _from_file(self, name: str, where: KeyPath) -> OutputType:
        try:
            path = self._context.path_at(where, name)
            if path not in self._already_read:
                self._already_read[path] = _UNREADABLE  # so that a bad one is reported once
                document = Document(path, self._context.read_file(path))
                output = _from_document(document, ())
                document.raise_problems()
                self._already_read[path] = output
        except RecipeError as error:
            for problem in error.problems:
                self._context.document.add(problem)
            return _UNREADABLE
        except TeamflowError as error:
            self._context.document.report(where, str(error))
            return _UNREADABLE
        return self._already_read[path]


def _from_document(document: Document, where: KeyPath) -> OutputType:
    schema = document.data(where, _schema_of_schemas())
    problems = _find_problems(schema)
    for inside, message in problems:
        document.report((*where, *inside), message)
    if problems:
        return _UNREADABLE
    return OutputType("schema", schema)


def _find_problems(schema: Any) -> _Problems:
    from teamflow.recipe.schema.validation import check_schema  # slow to import

    if not isinstance(schema, dict):
        return [((), "A schema is a mapping.")]
    if found := _find_keyword_problems(schema, (), names_draft="$schema" in schema):
        return found
    try:
        check_schema(schema)
        linked(schema)
    except SchemaError as error:
        cause = error.context[0] if error.context else error
        message = f"This is not valid JSON Schema: {shortened(cause.message, 200)}."
        return [(tuple(cause.absolute_path), message)]
    except (TeamflowError, ValueError) as error:  # ValueError: a `$schema` that is no address
        return [((), str(error))]
    except (RecursionError, OverflowError):
        return [((), "This schema is too deeply nested or too large to be checked.")]
    return []


def _find_keyword_problems(schema: Any, where: KeyPath, *, names_draft: bool) -> _Problems:
    """Find the unknown keywords and types in a schema, at every depth."""
    if not isinstance(schema, dict):
        return []
    # Generators pass on whatever notes their user attached. zod names its draft, and pydantic
    # gives each part a title.
    may_have_notes = names_draft or "title" in schema
    found: _Problems = []
    for key, value in schema.items():
        if problem := _keyword_problem(key, value, may_have_notes):
            found.append(((*where, key), problem))
        for inside, part in _parts_of(key, value):
            found += _find_keyword_problems(part, (*where, key, *inside), names_draft=names_draft)
    return found


def _keyword_problem(key: str, value: Any, may_have_notes: bool) -> str | None:
    if key == "type":
        return _type_problem(value)
    if key in _KEYWORDS or key.startswith(("$", "x-")):
        return None
    unknown = f"'{key}' is not a JSON Schema keyword."
    as_field = f"For a field, write {{type: object, properties: {{{key}: {{type: ...}}}}}}."
    if key == "nullable":
        return f'{unknown} To allow null, write a list of types, as in [string, "null"].'
    if _is_type_name(value):
        return f"{unknown} {as_field}"
    if key in _GENERATORS_NOTES:
        return None
    if isinstance(value, dict) and value.keys() & {"type", "enum", "$ref"}:
        may_have_notes = False  # It is a field that has slipped out of `properties`.
    from difflib import get_close_matches  # Only a mistake needs it, so start-up is spared.

    likeness = _LIKENESS_OF_A_TYPO if may_have_notes else _LIKENESS_OF_A_GUESS
    if nearest := get_close_matches(key, _KEYWORDS, n=1, cutoff=likeness):
        return f"{unknown} Did you mean '{nearest[0]}'?"
    if may_have_notes:
        return None
    return f"{unknown} {as_field}"


def _type_problem(types: Any) -> str | None:
    for name in listed(types):
        if not _is_type_name(name):
            return f"Unknown type '{name}'. {suggest(str(name), TYPE_WORDS)}"
    return None


def _is_type_name(value: Any) -> bool:
    return isinstance(value, str) and value in TYPE_WORDS


def _parts_of(key: str, value: Any) -> list[tuple[KeyPath, Any]]:
    """The schemas inside a keyword's value, each with the way to it."""
    if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
        return [((name,), part) for name, part in value.items()]
    if key in ("anyOf", "oneOf", "allOf", "prefixItems", "items") and isinstance(value, list):
        return [((index,), part) for index, part in enumerate(value)]
    if key in ("items", "additionalProperties"):
        return [((), value)]
    return []
