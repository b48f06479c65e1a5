"""Reads a recipe's `inputs`: each one's type, default and choices."""

from dataclasses import replace
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.recipe.inputs import convert_input, schema_of
from teamflow.recipe.model import Input
from teamflow.recipe.read.context import Keys
from teamflow.recipe.values import KeyPath, listed
from teamflow.recipe.yaml.documents import Document

# Stands in for a type that was refused, so that no further errors follow from it.
UNKNOWN_TYPE = "any"


def read_input(document: Document, where: KeyPath, keys: Keys) -> Input:
    name = str(where[-1])
    written = document.keys(where)
    if "type" in written and "type" not in keys:
        return Input(name, UNKNOWN_TYPE, required=False)
    is_command = keys.get("type") == "command"
    is_required = "default" not in written
    spec = Input(
        name,
        "string" if is_command else keys.get("type", "string"),
        required=is_required,
        description=keys.get("description"),
        is_command=is_command,
        may_be_empty=keys.get("empty", not (is_command and is_required)),
    )
    at = (*where, "choices")
    try:
        if "choices" in written:
            spec = replace(spec, choices=_read_choices(document, at, spec))
        at = (*where, "default")
        spec = replace(spec, default=_read_default(document, at, spec))
    except TeamflowError as error:
        message = str(error)
        if "type" not in written and not spec.choices:
            message += " Give it a 'type'."
        document.report(at, message)
    if "type" not in written and isinstance(keys.get("default"), bool):
        document.warn(
            (*where, "default"),
            f"The input '{name}' is text, so even '{spec.default}' counts as true in an `if`. "
            "Add `type: boolean`, or quote the default.",
        )
    return spec


def _read_default(document: Document, where: KeyPath, spec: Input) -> Any:
    default = document.data(where, schema_of(spec))
    if default is None:
        return None
    return convert_input(spec, default)


def _read_choices(document: Document, where: KeyPath, spec: Input) -> tuple[Any, ...]:
    if spec.type == "list":  # The choices are for its items, which may be of any type.
        choices = listed(document.data(where, {"type": "array", "items": {}}))
    else:
        values = listed(document.data(where, {"type": "array", "items": schema_of(spec)}))
        choices = [convert_input(spec, value) for value in values]
    if not choices:
        raise TeamflowError("'choices' is empty.")
    return tuple(choices)
