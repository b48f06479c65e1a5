"""The schema that editors are given, which also suits a recipe that extends another.

Such a recipe is only a part: any key may be null, and a key that is required may be in its base.
"""

from collections.abc import Mapping
from typing import Any

from teamflow import shipped

_ABOUT = ("$schema", "title", "description")
_PARTIAL = "partial-"  # starts the name of each definition's lenient twin


def editor_schema() -> dict[str, Any]:
    schema = shipped.schema("recipe")
    definitions = schema["$defs"]
    twins = {_PARTIAL + name: _lenient(part) for name, part in definitions.items()}
    whole = {key: value for key, value in schema.items() if key not in (*_ABOUT, "$defs")}
    return {
        **{key: schema[key] for key in _ABOUT},
        "if": {"required": ["extends"]},
        "then": _lenient(whole),
        "else": whole,
        "$defs": definitions | twins,
    }


def _lenient(schema: Any) -> Any:
    if not isinstance(schema, Mapping):
        return schema
    result = {key: value for key, value in schema.items() if key != "required"}
    if "$ref" in schema:
        result["$ref"] = schema["$ref"].replace("#/$defs/", f"#/$defs/{_PARTIAL}")
    if "properties" in schema:
        result["properties"] = {key: _or_null(part) for key, part in schema["properties"].items()}
    if isinstance(schema.get("additionalProperties"), Mapping):
        result["additionalProperties"] = _or_null(schema["additionalProperties"])
    for key in ("then", "else"):
        if key in schema:
            result[key] = _lenient(schema[key])
    return result


def _or_null(schema: Mapping[str, Any]) -> dict[str, Any]:
    described = {key: schema[key] for key in _ABOUT if key in schema}
    return {**described, "anyOf": [_lenient(schema), {"type": "null"}]}
