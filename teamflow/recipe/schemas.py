"""JSON Schemas: following their references, and wording what they refuse."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple
from urllib.parse import unquote

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match

from teamflow.errors import TeamflowError, suggest
from teamflow.recipe.values import TYPE_WORDS, Where, as_text, described, listed, shortened

Schema = Mapping[str, Any]

_DATA_KEYWORDS = frozenset({"const", "default", "enum", "examples"})
_MAPS_OF_SCHEMAS = frozenset({"properties", "patternProperties", "$defs", "definitions"})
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
_TEAMMATE_KEYS = ("backend", "model", "effort", "max_turns", "access", "allow", "mcp", "can")


def linked(schema: Schema) -> dict[str, Any]:
    """A copy with each `$ref` replaced by its target, so it may hold cycles.

    It can be walked without a resolver, and jsonschema checks it several times as fast.
    """
    references: list[dict[str, Any]] = []
    root: dict[str, Any] = _copy(schema, references)
    targets = {id(holder): _target(root, holder["$ref"]) for holder in references}
    for holder in references:
        _link(holder, targets, set())
    return root


def _copy(schema: Any, references: list[dict[str, Any]]) -> Any:
    if isinstance(schema, list):
        return [_copy(part, references) for part in schema]
    if not isinstance(schema, Mapping):
        return schema
    copy = {}
    for key, value in schema.items():
        if key in _MAPS_OF_SCHEMAS and isinstance(value, Mapping):
            copy[key] = {name: _copy(part, references) for name, part in value.items()}
        elif key in ("$dynamicRef", "$recursiveRef"):
            raise TeamflowError(f"{key} is not supported. Use $ref.")
        elif key != "$schema":
            copy[key] = value if key in _DATA_KEYWORDS else _copy(value, references)
    if isinstance(copy.get("$ref"), str):
        references.append(copy)
    return copy


def _target(root: dict[str, Any], reference: str) -> Any:
    if reference != "#" and not reference.startswith("#/"):
        raise TeamflowError(
            f"The $ref '{reference}' is refused: nothing is fetched. "
            "Put that schema under $defs, and refer to '#/$defs/NAME'."
        )
    steps = [unquote(s).replace("~1", "/").replace("~0", "~") for s in reference.split("/")[1:]]
    try:
        target = reduce(lambda at, s: at[int(s) if isinstance(at, list) else s], steps, root)
    except (LookupError, TypeError, ValueError):
        target = None  # type: ignore[assignment]
    if not isinstance(target, dict | bool):
        raise TeamflowError(f"The $ref '{reference}' leads to no schema.")
    return target


def _link(holder: Any, targets: dict[int, Any], linking: set[int]) -> None:
    if id(holder) in linking:
        raise TeamflowError(f"The $ref '{holder['$ref']}' leads back to itself.")
    if (target := targets.pop(id(holder), None)) is None:
        return
    _link(target, targets, linking | {id(holder)})
    del holder["$ref"]
    if isinstance(target, bool) or (holder.keys() & target.keys()) - {"description"}:
        holder["allOf"] = [*holder.get("allOf", []), target]
    else:
        holder.update(target | holder)


def type_of(value: Any) -> str:
    for kind, name in ((str, "string"), (bool, "boolean"), (int, "integer"), (float, "number")):
        if isinstance(value, kind):
            return name
    return "null" if value is None else "array" if isinstance(value, list) else "object"


def branches(schema: Any) -> list[Schema]:
    """The schema and its direct alternatives."""
    if not isinstance(schema, Mapping):
        return []
    parts = [*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())]
    return [schema, *(part for part in parts if isinstance(part, Mapping))]


def types_of(schema: Any) -> frozenset[str] | None:
    """The JSON types that a schema admits; None if it doesn't say."""
    own, *others = [_own_types(branch) for branch in branches(schema)] or [None]
    if own or not others or None in others:
        return own
    return frozenset().union(*filter(None, others))


def _own_types(schema: Schema) -> frozenset[str] | None:
    if "type" in schema:
        return frozenset(listed(schema["type"]))
    return frozenset(map(type_of, schema["enum"])) if "enum" in schema else None


def type_words(types: frozenset[str]) -> str:
    shown = types - {"null"} - ({"integer"} if "number" in types else set()) or types
    return " or ".join(words for name, words in TYPE_WORDS.items() if name in shown)


class Complaint(NamedTuple):
    where: Where
    message: str
    value: Any
    about_key: bool = False
    lacking: bool = False  # a required key


def complaints(value: Any, schema: Schema, label: str) -> Iterator[Complaint]:
    """All that `schema` has against `value`, which messages call `label`."""
    for error in Draft202012Validator(schema).iter_errors(value):
        yield from _worded(best_match([error]) if error.context else error, label)


def _worded(error: ValidationError, label: str) -> Iterator[Complaint]:
    where: Where = tuple(error.absolute_path)
    value: Any = error.instance
    schema: Any = error.schema
    if "propertyNames" in error.schema_path and isinstance(value, str):
        rule = _broken_rule(error).replace("{}", "A name", 1)
        yield Complaint((*where, value), f"'{shortened(value)}' is no name. {rule}", None, True)
    elif error.validator == "additionalProperties":
        for key in _unknown_keys(value, schema):
            yield Complaint((*where, key), _unknown_key(key, value, schema), None, True)
    else:
        keys = [part for part in where if isinstance(part, str)]
        subject = f"'{keys[-1]}'" if keys else label
        if where and isinstance(where[-1], int):
            subject = f"Each item of {subject}"
        message = _broken_rule(error).replace("{}", subject, 1)
        yield Complaint(where, message, value, lacking=error.validator == "required")


def _unknown_keys(value: Mapping[str, Any], schema: Schema) -> list[str]:
    return [
        key
        for key in value
        if key not in schema.get("properties", ())
        and not any(re.search(pattern, key) for pattern in schema.get("patternProperties", ()))
    ]


def _unknown_key(key: str, mapping: Mapping[str, Any], schema: Schema) -> str:
    known = schema.get("properties", {})
    if _OUR_KEY.get(key) in known:
        hint = f"Did you mean '{_OUR_KEY[key]}'?"
    elif key in _TEAMMATE_KEYS and "teammate" in known:
        hint = "It belongs on a teammate, under 'teammates'."
    elif mapping[key] is None and ":" in key:
        hint = "Put a space after the colon."
    elif mapping[key] is None and " " in key:
        hint = "Inside { } a comma ends a value: quote the text that it belongs to."
    else:
        hint = suggest(key, known)
    return f"Unknown key '{shortened(key)}'. {hint}"


def _broken_rule(error: ValidationError) -> str:
    """A sentence with `{}` for its subject."""
    value: Any = error.instance
    rule: Any = error.validator_value
    schema: Any = error.schema
    match error.validator:
        case "type" | "enum" if value is None:
            return "{} has no value. Give it one, or remove it."
        case "type":
            return _wrong_type(value, schema)
        case "enum":
            choices = [as_text(choice) for choice in rule]
            return f"{{}} can't be {described(value)}. {suggest(as_text(value), choices)}"
        case "required":
            missing = " and ".join(f"'{key}'" for key in rule if key not in value)
            return f"{{}} needs {missing}."
        case "minLength" | "minItems" | "minProperties" if rule == 1:
            return "{} is empty."
        case "maxLength":
            return f"{{}} has {rule} characters at most."
        case "minimum" | "maximum" | "exclusiveMinimum":
            bound = {"minimum": "at least", "maximum": "at most"}.get(error.validator, "above")
            return f"{{}} must be {bound} {rule}."
        case "pattern" if "propertyNames" in error.schema_path:
            return str(schema.get("patternErrorMessage", f"It must match {rule}"))
        case "pattern" if "patternErrorMessage" in schema:
            return f"{{}} can't be {shortened(value)!r}. {schema['patternErrorMessage']}"
    return f"{{}} is not valid: {shortened(error.message, 200)}."


def _wrong_type(value: Any, schema: Schema) -> str:
    types = frozenset(listed(schema["type"]))
    if schema.get("x-text"):
        types -= {"number", "boolean"}
    message = f"{{}} must be {type_words(types)}, not {described(value)}."
    if isinstance(value, list) and "object" in types and "string" not in types:
        return f"{message} Write each entry as `name: ...`, with no dash."
    if isinstance(value, dict | list) and "string" in types:
        return f"{message} If it is text, put it in quotes."
    if isinstance(value, str) and "{{" in value:
        return f"{message} This key takes no template."
    return message
