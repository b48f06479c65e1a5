"""Checks what a user typed against a schema, and says what is wrong in their own terms."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match

from teamflow.errors import suggest
from teamflow.recipe.schema.refs import Schema, type_words
from teamflow.recipe.values import KeyPath, as_text, described, listed
from teamflow.text import shortened

# What other tools call our keys.
_SYNONYMS = {
    "needs": ("depends_on", "dependsOn", "depends", "after", "blockedBy", "requires"),
    "when": ("if", "condition"),
    "teammate": ("agent", "owner"),
    "teammates": ("agents", "team"),
    "run": ("script", "command", "shell"),
    "tasks": ("steps", "jobs"),
    "prompt": ("role", "system", "instructions"),
    "for_each": ("matrix", "loop"),
}
_OUR_KEY = {theirs: ours for ours, others in _SYNONYMS.items() for theirs in others}
_TEAMMATE_KEYS = ("backend", "max_turns", "allow", "mcp", "can")
_BOUNDS = {"minimum": "at least", "maximum": "at most", "exclusiveMinimum": "above"}


class Violation(NamedTuple):
    """One rule of a schema that a value breaks."""

    where: KeyPath
    message: str
    value: Any = None
    about_key: bool = False  # The key is at fault, and not its value.
    lacks_key: bool = False  # The value is a mapping without a key that it must have.


def find_violations(value: Any, schema: Schema, label: str) -> Iterator[Violation]:
    """Yield all that `schema` has against `value`, which the messages call `label`."""
    for error in Draft202012Validator(schema).iter_errors(value):
        if error.context:  # No alternative fits, so speak of the one that came nearest.
            error = best_match([error])
        yield from _violations_of(error, label)


def _violations_of(error: ValidationError, label: str) -> Iterator[Violation]:
    where: KeyPath = tuple(error.absolute_path)
    value: Any = error.instance
    schema: Any = error.schema
    if "propertyNames" in error.schema_path and isinstance(value, str):
        message = f"'{shortened(value)}' is no name. {_explain(error, 'A name')}"
        yield Violation((*where, value), message, about_key=True)
    elif error.validator == "additionalProperties":
        for key in _unknown_keys(value, schema):
            message = f"Unknown key '{shortened(key)}'. {_hint_for_key(key, value, schema)}"
            yield Violation((*where, key), message, about_key=True)
    else:
        message = _explain(error, _subject(where, label))
        yield Violation(where, message, value, lacks_key=error.validator == "required")


def _subject(where: KeyPath, label: str) -> str:
    """What a message calls the value at `where`."""
    keys = [step for step in where if isinstance(step, str)]
    subject = f"'{keys[-1]}'" if keys else label
    if where and isinstance(where[-1], int):
        return f"Each item of {subject}"
    return subject


def _unknown_keys(mapping: Mapping[str, Any], schema: Schema) -> Iterator[str]:
    named = schema.get("properties", ())
    patterns = schema.get("patternProperties", ())
    for key in mapping:
        if key not in named and not any(re.search(pattern, key) for pattern in patterns):
            yield key


def _hint_for_key(key: str, mapping: Mapping[str, Any], schema: Schema) -> str:
    """Guess how an unknown key came to be typed, and say what to do."""
    known = schema.get("properties", {})
    if _OUR_KEY.get(key) in known:
        return f"Did you mean '{_OUR_KEY[key]}'?"
    if key in _TEAMMATE_KEYS and "teammate" in known:
        return "It belongs on a teammate, under 'teammates'."
    if "\xa0" in key:
        return "It holds a no-break space. Type plain spaces instead."
    if mapping[key] is None and ":" in key:
        return "Put a space after the colon."
    if mapping[key] is None and " " in key:
        return "Inside { } a comma ends a value: quote the text that it belongs to."
    return suggest(key, known)


def _explain(error: ValidationError, subject: str) -> str:
    """Word the rule that is broken, in a sentence about `subject`."""
    value: Any = error.instance
    rule: Any = error.validator_value
    schema: Any = error.schema
    match error.validator:
        case "type" | "enum" if value is None:
            return f"{subject} has no value. Give it one, or remove it."
        case "type":
            return _wrong_type(value, schema, subject)
        case "enum":
            choices = [as_text(choice) for choice in rule]
            return f"{subject} can't be {described(value)}. {suggest(as_text(value), choices)}"
        case "required":
            missing = " and ".join(f"'{key}'" for key in rule if key not in value)
            return f"{subject} needs {missing}."
        case "minLength" | "minItems" | "minProperties" if rule == 1:
            return f"{subject} is empty."
        case "maxLength":
            return f"{subject} has {rule} characters at most."
        case "minimum" | "maximum" | "exclusiveMinimum":
            return f"{subject} must be {_BOUNDS[error.validator]} {rule}."
        case "pattern" if "propertyNames" in error.schema_path:
            return str(schema.get("patternErrorMessage", f"It must match {rule}"))
        case "pattern" if "patternErrorMessage" in schema:
            return f"{subject} can't be {shortened(value)!r}. {schema['patternErrorMessage']}"
    return f"{subject} is not valid: {shortened(error.message, 200)}."


def _wrong_type(value: Any, schema: Schema, subject: str) -> str:
    types = frozenset(listed(schema["type"]))
    if schema.get("x-text"):
        types -= {"number", "boolean"}
    message = f"{subject} must be {type_words(types)}, not {described(value)}."
    if "x-example" in schema:
        return f"{message} Write it as {schema['x-example']}."
    if isinstance(value, list) and "object" in types and "string" not in types:
        return f"{message} Write each entry as `name: ...`, with no dash."
    if isinstance(value, dict | list) and "string" in types:
        return f"{message} If it is text, put it in quotes."
    if isinstance(value, str) and "{{" in value:
        return f"{message} This key takes no template."
    return message
