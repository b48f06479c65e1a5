"""How a running template sees data: it takes fields, and gives back plain JSON.

A template never reaches a Python attribute, so `output.items` is the field called "items".
"""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.runtime import LoopContext
from jinja2.utils import Namespace

from teamflow.errors import suggest
from teamflow.recipe.unknown import Unknown
from teamflow.recipe.values import TemplateError, as_text, check_size, described

_PUNCTUATION = 2  # the characters that JSON spends around each value


def defined(value: Any) -> Any:
    """Return `value`, or raise if it is undefined."""
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


# Plain JSON data, and about how long it is as text. Making a named tuple for each value would
# double the time that a large diff takes.
Measured = tuple[Any, int]


def to_plain(value: Any) -> Any:
    """Convert a value to plain JSON data, if that is within the limit on size."""
    data, _ = measure(value)
    return data


def to_text(value: Any) -> str:
    """Convert a value to text. Whatever isn't text already becomes JSON."""
    if isinstance(value, str):
        return value
    return as_text(to_plain(value))


def measure(value: Any) -> Measured:
    return _measure(value, {})


# By a container's id: the container, which is held so that its id isn't reused, and its measure.
_Seen = dict[int, tuple[Any, Measured]]


def _measure(value: Any, seen: _Seen) -> Measured:
    if isinstance(value, str):
        return str(value), _PUNCTUATION + len(value)
    if isinstance(value, int):
        return value, _PUNCTUATION + value.bit_length() // 4
    if isinstance(value, float) and not math.isfinite(value):
        raise TemplateError(f"The template gave {value}, which is not a number that JSON has.")
    if value is None or isinstance(value, float):
        return value, _PUNCTUATION
    # A list that holds another many times over is measured without being walked as often.
    if id(value) not in seen:
        seen[id(value)] = (value, _measure_container(defined(value), seen))
    return seen[id(value)][1]


def _measure_container(container: Any, seen: _Seen) -> Measured:
    if isinstance(container, list | tuple | range):
        return _measure_items(container, seen)
    if not isinstance(container, Mapping):
        raise TemplateError("The template gave something that is not data.")
    values, size = _measure_items(container.values(), seen)
    keys = [to_text(key) for key in container]
    size += sum(map(len, keys))
    return dict(zip(keys, values, strict=True)), size


def _measure_items(items: Iterable[Any], seen: _Seen) -> Measured:
    plain_items = []
    size = _PUNCTUATION
    for item in items:
        plain_item, item_size = _measure(item, seen)
        plain_items.append(plain_item)
        size += item_size
        check_size(size)
    return plain_items, size


def get_field(owner: Any, key: Any, label: str | None = None) -> Any:
    """Look up `owner.key` or `owner[key]`. `label` is the owner as the author wrote it."""
    if isinstance(owner, Undefined):
        return owner
    defined(key)
    if isinstance(owner, Unknown):
        return owner[key]
    if isinstance(owner, Mapping):
        if key in owner:
            return owner[key]
        if isinstance(key, int) and str(key) in owner:  # JSON's keys are always text
            return owner[str(key)]
    elif isinstance(owner, LoopContext | Namespace):
        if not key.startswith("_") and hasattr(owner, key):
            return getattr(owner, key)
    elif isinstance(owner, list | tuple | str | range):
        index = key
        if isinstance(key, str) and key.isdecimal():
            index = int(key)
        if isinstance(index, int) and -len(owner) <= index < len(owner):
            return owner[index]
        if isinstance(owner, tuple) and key in getattr(owner, "_fields", ()):
            return getattr(owner, key)  # groupby's `grouper` and `list`
    return _MissingField(owner, str(key), label)


class _MissingField(StrictUndefined):
    """A field that isn't there. Its message is worded late, since `default` often drops it."""

    __slots__ = ("_facts",)

    def __init__(self, owner: Any, key: str, label: str | None):
        super().__init__()
        self._facts = (owner, key, label)

    @property
    def _undefined_message(self) -> str:
        return f"{_explain_missing(*self._facts)} Add `| default(...)` to do without it."


def _explain_missing(owner: Any, key: str, label: str | None) -> str:
    if label == "env":
        return f"The environment variable {key} is not set."
    name = f"{label}.{key}" if label else f"The field '{key}'"
    task = re.fullmatch(r"tasks\.([^.]+)", label or "")
    if task and owner["status"] == "failed":
        return f"{name} is undefined: task '{task[1]}' has failed."
    if task and owner["status"] != "completed":
        return f"{name} is undefined: task '{task[1]}' was {owner['status']}."
    if isinstance(owner, Mapping):
        return f"{name} is undefined. {_suggest_key(key, owner)}"
    if isinstance(owner, list):
        return f"{name} is undefined: {label or 'the value'} is a list of {len(owner)}."
    return f"{name} is undefined: {label or 'the value'} is {described(owner)}."


def _suggest_key(key: str, mapping: Mapping[Any, Any]) -> str:
    hint = "The mapping is empty."
    if mapping:
        hint = suggest(key, map(str, mapping))
    if "-" in key:
        hint += " To subtract, put spaces around the minus."
    return hint
