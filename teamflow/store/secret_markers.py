"""The markers that stand for secrets in stored data, and how they are filled in again."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

MASK = "***"
Record = dict[str, Any]  # a JSON object, as it is stored

_MARKER = re.compile(r"(?s)\*\*\*\{(.*):([0-9a-f]{6}):(\d{0,9}):(\d{0,9})'*\}")
_PLAIN_WORD = re.compile(r"[a-z_]+")
# teamflow's own readers go by the values of these fields, such as `severity: critical`.
_KEYWORD_FIELDS = frozenset(
    {"severity", "status", "verdict", "kind", "type", "anchor", "verification"}
)
_PATCH_START = re.compile(r"(?m)^(diff --git |--- .*\n\+\+\+ )")
# git refuses a whole patch for a hunk that belongs to no file, and quotes this line as it does.
_REFUSAL = (
    "@@ -0,0 +0,0 @@ This copy of the patch has a secret masked. "
    "`teamflow patch TASK` prints the one to apply.\n"
)


@dataclass(frozen=True)
class SecretMarker:
    """A marker, spelt `***{NAME:CHECK:START:END}`, stands for a slice of a variable's value."""

    name: str
    check: str  # a short hash of the value
    start: int = 0
    end: int | None = None

    @classmethod
    def of(cls, name: str, secret: str, start: int, end: int | None) -> SecretMarker:
        return cls(name, _short_hash(name, secret), start, end)

    @classmethod
    def parse(cls, text: str) -> SecretMarker:
        """A damaged marker gives one that fits no secret."""
        match = _MARKER.fullmatch(text)
        if match is None:
            return cls("a variable", "")
        name, check, start, end = match.groups()
        return cls(name, check, int(start or 0), int(end or 0) or None)

    def fits(self, secret: str) -> bool:
        return _short_hash(self.name, secret) == self.check

    def spell_unlike(self, texts: Iterable[str]) -> str:
        """Spell the marker so that it is in none of `texts`, which may quote the store itself."""
        quoting = [text for text in texts if MASK + "{" in text]
        fields = f"{self.name}:{self.check}:{self.start or ''}:{self.end or ''}"
        spelling = MASK + "{" + fields
        while any(spelling + "}" in text for text in quoting):
            spelling += "'"
        return spelling + "}"


@lru_cache(maxsize=1024)
def _short_hash(name: str, secret: str) -> str:
    """The hash shows that a variable has changed. It is short and slow, to hinder guessing."""
    value = secret.encode(errors="backslashreplace")
    salt = name.encode(errors="backslashreplace")
    return hashlib.pbkdf2_hmac("sha256", value, salt, 10_000, dklen=3).hex()


def markers_of(record: Record) -> list[str]:
    """The markers that a sealed record lists."""
    listed = record.get("markers")
    if not isinstance(listed, list):
        return []
    return [marker for marker in listed if isinstance(marker, str) and marker]


def replaced(record: Record, values: Mapping[str, str]) -> Record:
    """A sealed record, with these values in the place of its markers."""
    if not values:
        return record
    return {name: fill_markers(record[name], values) for name in record if name != "markers"}


def fill_markers(value: Any, values: Mapping[str, str]) -> Any:
    """The JSON value, with each marker replaced by its item of `values`: a secret or a mask.

    A patch or a suggestion that is left with a mask is disabled, so `***` never lands in a file.
    """
    if not values:
        return value
    any_marker = re.compile("|".join(map(re.escape, values)))
    masked = [marker for marker in values if values[marker] == MASK]

    def fill(text: str) -> str:
        if _holds_any(text, masked):
            text = disable_patch(text, masked)
        return any_marker.sub(lambda match: values[match[0]], text)

    if masked:
        value = _without_masked_suggestions(value, masked)
    return map_strings(value, fill)


def _without_masked_suggestions(value: Any, masks: list[str]) -> Any:
    """On a pull request, one click would commit a finding's suggestion, mask and all."""
    if isinstance(value, list):
        return [_without_masked_suggestions(item, masks) for item in value]
    if not isinstance(value, dict):
        return value
    cleaned = {key: _without_masked_suggestions(item, masks) for key, item in value.items()}
    is_finding = "severity" in cleaned
    if is_finding and _holds_any(str(cleaned.get("suggestion")), masks):
        cleaned["suggestion"] = None
    return cleaned


def disable_patch(text: str, masks: list[str]) -> str:
    """If the text holds a patch with a mask, change it so that `git apply` and `patch` refuse."""
    found = _PATCH_START.search(text)
    if found is None:
        return text
    preamble = text[: found.start()]
    patch = text[found.start() :]
    if not _holds_any(patch, masks):
        return text
    lines = patch.split("\n")
    for number, line in enumerate(lines):
        if _holds_any(line, masks):
            lines[number] = f"!{line}"
    return preamble + _REFUSAL + "\n".join(lines)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """The JSON value, with `change` applied to its strings.

    Keys and keywords that are plain words stay, or a password such as `severity` would break them.
    """
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    if not isinstance(value, dict):
        return value
    changed = {}
    for key, item in value.items():
        if key in _KEYWORD_FIELDS and _is_plain_word(item):
            changed[key] = item
        elif _is_plain_word(key):
            changed[key] = map_strings(item, change)
        else:
            changed[map_strings(key, change)] = map_strings(item, change)
    return changed


def strings_in(value: Any) -> Iterator[str]:
    """Every string in a JSON value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings_in([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings_in(item)


def _holds_any(text: str, parts: list[str]) -> bool:
    return any(part in text for part in parts)


def _is_plain_word(value: Any) -> bool:
    return isinstance(value, str) and bool(_PLAIN_WORD.fullmatch(value))
