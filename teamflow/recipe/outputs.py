"""Reads a task's `output`, and checks an author's schema as a schema."""

from typing import Any

from teamflow.errors import TeamflowError, suggest
from teamflow.recipe.documents import Document
from teamflow.recipe.model import OutputType
from teamflow.recipe.problems import RecipeError
from teamflow.recipe.reading import Reading
from teamflow.recipe.schemas import linked
from teamflow.recipe.values import TYPE_WORDS, Where, as_text, listed, shortened

_NAMED = {kind: OutputType(kind) for kind in ("text", "json", "findings")}
_UNKNOWN = _NAMED["json"]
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
# Where a schema holds text, so that `required: [404]` and `description: 1.10` stay as typed.
_TEXT = {"type": "string"}
_SCHEMA: dict[str, Any] = {}
_TEXTS, _BY_NAME = {"type": "array", "items": _TEXT}, {"additionalProperties": _SCHEMA}
_SCHEMA["items"] = _SCHEMA
_SCHEMA["properties"] = {
    **dict.fromkeys(("title", "description", "pattern"), _TEXT),
    **dict.fromkeys(("required", "type"), _TEXTS),
    **dict.fromkeys(("properties", "$defs"), _BY_NAME),
    **dict.fromkeys(("items", "additionalProperties", "anyOf", "oneOf", "allOf"), _SCHEMA),
}


class OutputReader:
    def __init__(self, reading: Reading):
        self._reading = reading
        # Checking a schema takes a millisecond or more, and many tasks share one.
        self._seen: dict[str, OutputType] = {}

    def read(self, value: Any, where: Where) -> OutputType:
        if not isinstance(value, dict):
            return _NAMED.get(value, _UNKNOWN)
        key = as_text(value)
        if key not in self._seen:
            if list(value) == ["file"] and isinstance(value["file"], str):
                self._seen[key] = self._from_file(value["file"], (*where, "file"))
            else:
                self._seen[key] = _from_document(self._reading.document, where)
        return self._seen[key]

    def _from_file(self, name: str, where: Where) -> OutputType:
        path, recipe = self._reading.beside(name), self._reading.document
        try:
            document = Document(path, self._reading.file(path))
            output = _from_document(document, ())
            document.raise_problems()
        except RecipeError as error:
            for problem in error.problems:
                recipe.add(problem)
        except TeamflowError as error:
            recipe.report(where, str(error))
        else:
            return output
        return _UNKNOWN


def _from_document(document: Document, where: Where) -> OutputType:
    schema = document.data(where, _SCHEMA)
    found = _faults(schema) if isinstance(schema, dict) else [((), "A schema is a mapping.")]
    for inside, message in found:
        document.report((*where, *inside), message)
    return _UNKNOWN if found else OutputType("schema", schema)


def _faults(schema: dict[str, Any]) -> list[tuple[Where, str]]:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    if found := _slips(schema, ()):
        return found
    try:
        # Fields are looked up in it by the rules of today's draft, whichever it names.
        Draft202012Validator.check_schema(schema)
        if "$schema" in schema:
            validator_for(schema, default=Draft202012Validator).check_schema(schema)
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


def _slips(schema: Any, where: Where) -> list[tuple[Where, str]]:
    """JSON Schema ignores what it doesn't know, so a slip of the pen would check nothing."""
    if not isinstance(schema, dict):
        return []
    found: list[tuple[Where, str]] = []
    for key, value in schema.items():
        at = (*where, key)
        if key not in _KEYWORDS and not key.startswith(("$", "x-")):
            hint = suggest(key, _KEYWORDS)
            if not hint.startswith("Did") or value in list(TYPE_WORDS):
                hint = f"For a field, write {{type: object, properties: {{{key}: {{type: ...}}}}}}."
            found.append((at, f"'{key}' is not a JSON Schema keyword. {hint}"))
        elif key == "type":
            for name in listed(value):
                if name not in list(TYPE_WORDS):
                    found.append((at, f"Unknown type '{name}'. {suggest(str(name), TYPE_WORDS)}"))
        elif key in ("properties", "$defs", "definitions") and isinstance(value, dict):
            found += [slip for name in value for slip in _slips(value[name], (*at, name))]
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems") and isinstance(value, list):
            found += [slip for i, part in enumerate(value) for slip in _slips(part, (*at, i))]
        elif key in ("items", "additionalProperties"):
            found += _slips(value, at)
    return found
