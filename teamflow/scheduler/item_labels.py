"""A few words that tell a person which item of a `for_each` a task is for."""

from collections.abc import Mapping
from typing import Any

_NAMING_KEYS = ("name", "title", "path", "files", "id")
_LONGEST_TEXT = 300
_MOST_NAMED = 3


def label_of(item: Any) -> str | None:
    """The item itself if it is short, or else the part of it that is most like a name.

    A long text is passed over and never cut, since half of a secret would not be masked.
    """
    if isinstance(item, Mapping):
        named = [item[key] for key in _NAMING_KEYS if key in item]
        return next(filter(None, map(label_of, [*named, *item.values()])), None)
    if isinstance(item, list):
        labels = list(filter(None, map(label_of, item[:_MOST_NAMED])))
        if labels and len(item) > len(labels):
            labels.append("…")
        return ", ".join(labels) or None
    if item is None or len(str(item)) > _LONGEST_TEXT:
        return None
    return str(item) or None
