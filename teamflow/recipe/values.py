"""What every part of the recipe language agrees on about plain data."""

import json
import re
from functools import lru_cache
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.text import shortened

MAX_TEXT = 64 * 2**20
# One character of a name: `_`, `-`, and the letters and digits of any script.
NAME_CHARACTER = r"[A-Za-z0-9_\u00c0-\u1fff\u3040-\ud7ff-]"
ESCAPE = "To keep braces as they are, put them between {% raw %} and {% endraw %}."

_SECONDS_PER_UNIT = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}

# The way from the top of a document to one of its values.
KeyPath = tuple[str | int, ...]

TYPE_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "null",
}


class TemplateError(TeamflowError):
    """A template that can't be read or rendered."""

    def __init__(self, message: str, line: int = 1):
        super().__init__(message)
        self.line = line


def check_size(size: float) -> None:
    """Raise if a template would make something of this many characters."""
    if size > MAX_TEXT:
        raise TemplateError("The template's result would pass the limit of 64 MB.")


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON. Fingerprints depend on this exact spelling."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=dict)


def listed(value: Any) -> list[Any]:
    """The value of a key that takes a list, where a single value stands for a list of one."""
    if value is None:
        return []
    if isinstance(value, list):
        return value
    return [value]


@lru_cache(maxsize=256)
def seconds(duration: str | None) -> float | None:
    """Convert a duration that the schema has passed, such as `90` or `1h30m`."""
    if duration is None:
        return None
    parts = re.findall(r"([\d.]+)([a-z]*)", duration)
    return sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in parts)


def described(value: Any) -> str:
    """A value in a few words, for a message."""
    if isinstance(value, str):
        return f"the text {shortened(value)!r}"
    if value is None or isinstance(value, int | float):
        return shortened(json.dumps(value))
    if isinstance(value, list | tuple):
        return "a list"
    return "a mapping"
