"""Keeping secrets out of the store, and out of what is shown.

What is only shown is *masked*: a secret becomes `***`. What is read back as data is *sealed*: a
secret becomes a marker that names its variable, so that the value can be put back.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.store.secret_markers import (
    MASK,
    Record,
    SecretMarker,
    map_strings,
    markers_of,
    replaced,
    strings_in,
)
from teamflow.store.secret_names import SHORTEST_SECRET, is_common_knowledge, secrets_in

_ELLIPSIS = "…"  # stands where teamflow has shortened a text
# A private key's lines are secrets of their own, as a patch puts a `+` before each.
_LINE_OF_A_KEY = re.compile(r"(?m)^[A-Za-z0-9+/=]{32,}(?=\r?$)")


class MissingSecret(TeamflowError):
    """A sealed value can't be put back, because its variable is gone or has changed."""

    def __init__(self, name: str, *, changed: bool) -> None:
        state = "has changed" if changed else "is not set"
        super().__init__(f"{name} {state}")
        self.name = name
        self.changed = changed


@dataclass(frozen=True)
class _Occurrence:
    """A secret in a text. If the text was shortened, it is the slice that is left of the secret."""

    name: str
    secret: str
    start: int = 0
    end: int | None = None

    @property
    def text(self) -> str:
        """The occurrence as the text spells it."""
        return self.with_secret_as(self.secret[self.start : self.end])

    def with_secret_as(self, replacement: str) -> str:
        if self.start:
            return _ELLIPSIS + replacement
        if self.end:
            return replacement + _ELLIPSIS
        return replacement


class Masker:
    """The secrets that this process knows of, with the means to take them out and put them back."""

    def __init__(self, variables: Mapping[str, Any] | None = None) -> None:
        self._secrets: dict[str, str] = {}  # each value, with the name of its variable
        self._names: set[str] = set()
        self.learn(variables or {})

    def learn(self, variables: Mapping[str, Any]) -> None:
        """Mask from now on the values of those variables that hold a secret."""
        for name, value in variables.items():
            if not isinstance(value, str):
                continue
            for secret in secrets_in(name, value):
                self._learn_secret(name, secret)

    def text(self, text: str) -> str:
        """The text with every secret masked."""
        for found in self._occurrences(text):
            text = text.replace(found.text, found.with_secret_as(MASK))
        return text

    def data(self, value: Any) -> Any:
        """The JSON value with every secret masked."""
        if not self._secrets:
            return value
        return map_strings(value, self.text)

    def seal(self, record: Record, fields: Iterable[str]) -> Record:
        """The record with markers for the secrets in `fields`. It lists them under `markers`."""
        if not self._secrets:
            return record
        markers: dict[_Occurrence, str] = {}

        def seal_text(text: str) -> str:
            pieces = [text]
            for found in self._occurrences(text):
                if found not in markers:
                    marker = SecretMarker.of(found.name, found.secret, found.start, found.end)
                    markers[found] = marker.spell_unlike(strings_in(record))
                pieces = _insert_marker(pieces, found.text, found.with_secret_as(markers[found]))
            return "".join(pieces)

        sealed = {name: map_strings(record[name], seal_text) for name in fields if name in record}
        if not markers:
            return record
        return record | sealed | {"markers": list(markers.values())}

    def unseal(self, record: Record, *, or_mask: bool = False) -> Record:
        """The record as it was before `seal`. Without `or_mask` it may raise `MissingSecret`."""
        values = {}
        for marker in markers_of(record):
            value = self.value_of(marker)
            if value is None and not or_mask:
                raise self.missing(marker)
            values[marker] = value or MASK
        return replaced(record, values)

    def value_of(self, marker: str) -> str | None:
        """What a marker stands for, if any variable still has that value."""
        parsed = SecretMarker.parse(marker)
        # Each check is slow on purpose, so the variable that the marker names goes first.
        candidates = sorted(self._secrets, key=lambda secret: self._secrets[secret] != parsed.name)
        for secret in candidates:
            if parsed.fits(secret):
                return secret[parsed.start : parsed.end]
        return None

    def missing(self, marker: str) -> MissingSecret:
        """The error that says why a marker has no value."""
        name = SecretMarker.parse(marker).name
        return MissingSecret(name, changed=name in self._names)

    def shown_as(self, marker: str) -> str:
        """A mask, unless the secret is one that everybody knows, such as a default password."""
        parsed = SecretMarker.parse(marker)
        for secret in self._secrets:
            if is_common_knowledge(parsed.name, secret) and parsed.fits(secret):
                return secret[parsed.start : parsed.end]
        return MASK

    def settled_length(self, text: str) -> int:
        """How much of `text` is masked in the same way whatever follows it."""
        cut = len(text) - self._length_of_unfinished_secret(text)
        for secret in self._secrets:  # one that is whole must not be cut in two
            earliest = max(cut - len(secret) + 1, 0)
            start = text.find(secret, earliest, cut + len(secret) - 1)
            if start != -1:
                return start + len(secret)
        return cut

    def _learn_secret(self, name: str, value: str) -> None:
        self._names.add(name)
        if value.strip() in self._secrets:
            return
        new = dict.fromkeys([value.strip(), *_LINE_OF_A_KEY.findall(value)], name)
        secrets = new | self._secrets
        # The longest go first, so that a secret with another inside it is masked whole.
        longest_first = sorted(secrets, key=len, reverse=True)
        self._secrets = {secret: secrets[secret] for secret in longest_first}

    def _occurrences(self, text: str) -> list[_Occurrence]:
        """The whole secrets in a text, and then the remains of those that were cut through."""
        found = []
        for secret, name in self._secrets.items():
            if secret in text:
                found.append(_Occurrence(name, secret))
        if _ELLIPSIS in text:
            for secret, name in self._secrets.items():
                found += _remains_in(text, name, secret)
        return found

    def _length_of_unfinished_secret(self, text: str) -> int:
        """How many characters at the end of `text` could be the start of a secret."""
        longest = 0
        for secret in self._secrets:
            start = text.find(secret[0], max(len(text) - len(secret) + 1, 0))
            while start != -1 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1)
            if start != -1:
                longest = max(longest, len(text) - start)
        return longest


def _remains_in(text: str, name: str, secret: str) -> list[_Occurrence]:
    """The beginnings and endings of a secret that stand beside an ellipsis, longest first."""
    if secret[:SHORTEST_SECRET] not in text and secret[-SHORTEST_SECRET:] not in text:
        return []
    found = []
    for length in reversed(range(SHORTEST_SECRET, len(secret))):
        beginning = _Occurrence(name, secret, end=length)
        ending = _Occurrence(name, secret, start=len(secret) - length)
        found += [remains for remains in (beginning, ending) if remains.text in text]
    return found


def _insert_marker(pieces: list[str], secret: str, marker: str) -> list[str]:
    """Put the marker in the secret's place. `pieces` are plain text and markers, by turns.

    Markers aren't searched, because the variable's name in one may spell another secret.
    """
    marked = []
    for number, piece in enumerate(pieces):
        is_marker = number % 2 == 1
        if is_marker:
            marked.append(piece)
            continue
        first, *others = piece.split(secret)
        marked.append(first)
        for other in others:
            marked += [marker, other]
    return marked


class StreamMasker:
    """Masks text that arrives in pieces, by holding back what may be the start of a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._held = ""

    def feed(self, piece: str) -> str:
        """Take the next piece, and return the masked text that can be let out."""
        text = self._held + piece
        cut = self._masker.settled_length(text)
        self._held = text[cut:]
        return self._masker.text(text[:cut])

    def rest(self) -> str:
        """Let out what was held back, now that nothing follows it."""
        rest = self._masker.text(self._held)
        self._held = ""
        return rest
