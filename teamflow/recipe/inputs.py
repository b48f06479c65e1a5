"""Gives a recipe's inputs their values, from the command line, a program or a parent recipe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from teamflow.errors import TeamflowError, suggest
from teamflow.recipe.model import Input, Recipe
from teamflow.recipe.problems import RecipeError
from teamflow.recipe.schema.refs import Schema, admits, type_of
from teamflow.recipe.unknown import Unknown
from teamflow.recipe.values import TYPE_WORDS, as_text, described
from teamflow.recipe.yaml.documents import Document
from teamflow.recipe.yaml.scalars import parse_scalar

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def bind_inputs(recipe: Recipe, given: Mapping[str, Any]) -> dict[str, Any]:
    """Give every input a value, or raise one error with a line for each that is wrong."""
    errors = [unknown_input(name, recipe) for name in given if name not in recipe.inputs]
    values = {}
    for name, spec in recipe.inputs.items():
        try:
            values[name] = _bind_input(spec, given.get(name))
        except TeamflowError as error:
            errors.append(str(error))
    if errors:
        raise TeamflowError("\n".join(errors))
    return values


def _bind_input(spec: Input, value: Any) -> Any:
    if value is not None:
        return convert_input(spec, value)
    if not spec.required:
        return spec.default
    raise TeamflowError(f"{_subject(spec)} is required. Give it with -i {spec.name}=VALUE.")


def _subject(spec: Input) -> str:
    subject = f"The input '{spec.name}'"
    if spec.description:
        subject += f" ({spec.description.strip().rstrip('.')})"
    return subject


def unknown_input(name: str, recipe: Recipe) -> str:
    return f"The recipe '{recipe.name}' has no input '{name}'. {suggest(name, recipe.inputs)}"


def parse_input(spec: Input, text: str) -> Any:
    """The value of `-i NAME=TEXT`."""
    if spec.type == "list":
        return convert_input(spec, _parse_list(spec, text))
    if spec.type == "object":
        return convert_input(spec, _parse_yaml(spec, text))
    return convert_input(spec, text)


def _parse_yaml(spec: Input, text: str) -> Any:
    try:
        document = Document(Path(spec.name), text.encode(errors="replace"))
        document.raise_problems()
    except RecipeError as error:
        reason = error.problems[0].message
        raise TeamflowError(f"The input '{spec.name}' is not JSON or YAML: {reason}") from None
    return document.data((), schema_of(spec))


def _parse_list(spec: Input, text: str) -> Any:
    """Read a list in JSON or YAML. Text that doesn't look like either is a list's only item."""
    try:
        value = _parse_yaml(spec, text)
    except TeamflowError:
        if text.lstrip().startswith(("[", "- ")):
            raise
        return _list_of_one(spec, text)
    if isinstance(value, list) or text.lstrip().startswith("{"):
        return value
    return _list_of_one(spec, text)


def _list_of_one(spec: Input, text: str) -> list[str]:
    if "\n" in text.strip():
        raise TeamflowError(
            f"The input '{spec.name}' is a list, and this has several lines that are not one. "
            "Start each item's line with `- `, or write JSON, with nothing around it."
        )
    if not text.strip():
        return []
    return [text.strip("\r\n")]


def convert_input(spec: Input, value: Any) -> Any:
    """Convert a value to the input's type, or raise if it isn't one that the input takes."""
    if isinstance(value, Unknown):  # In a dry run, a child recipe may be given one.
        return value
    wanted = _json_type(spec)
    converted = _convert(value, wanted)
    if not admits([wanted], type_of(converted)):
        raise TeamflowError(
            f"The input '{spec.name}' must be {TYPE_WORDS[wanted]}, not {described(value)}."
        )
    if not spec.may_be_empty and _is_empty(converted):
        raise TeamflowError(f"{_subject(spec)} is empty, and must not be.")
    if wanted == "array":
        for item in converted:
            _check_choice(spec, item)
    else:
        _check_choice(spec, converted)
    return converted


def _is_empty(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value in ([], {})


def _check_choice(spec: Input, value: Any) -> None:
    if spec.choices is not None and value not in spec.choices:
        hint = suggest(as_text(value), map(as_text, spec.choices))
        raise TeamflowError(f"The input '{spec.name}' can't be {described(value)}. {hint}")


def _convert(value: Any, wanted: str) -> Any:
    """Text may spell a number or a boolean, and the other way round. The rest stays as it is."""
    if wanted in ("integer", "number") and isinstance(value, str):
        value = parse_scalar(value.strip())
    match wanted, value:
        case "array", list() | tuple():
            return list(value)
        case "array", _:
            return [value]
        case "string", Path():
            return str(value)
        case "string", int() | float():
            return as_text(value)
        case "boolean", str():
            return _BOOLEANS.get(value.strip().lower(), value)
        case "integer", float() if value.is_integer():
            return int(value)
    return value


def schema_of(spec: Input) -> Schema:
    return {"type": _json_type(spec)}


def _json_type(spec: Input) -> str:
    if spec.type == "list":
        return "array"
    return spec.type
