"""Keeping secrets out of the store."""

import re
from collections.abc import Mapping
from typing import Any

MASK = "***"
SHORTEST_SECRET = 8
_CUT = "…"
_SECRET_NAME = re.compile(r"(?i)(KEYS?|TOKEN)($|[_-])|SECRET|PASSW(OR)?D")
# These say where a secret is, or (git's) which setting a value belongs to.
_HARMLESS_NAME = re.compile(r"(?i)_(FILE|PATH|DIR)$|^GIT_CONFIG_KEY_")


class Masker:
    def __init__(self, variables: Mapping[str, Any] | None = None) -> None:
        self._secrets: list[str] = []
        self.learn(variables or {})

    def learn(self, variables: Mapping[str, Any]) -> None:
        """Mask from now on the values of those variables that are named like a secret."""
        for name, value in variables.items():
            if not isinstance(value, str) or not _SECRET_NAME.search(name):
                continue
            secret = value.strip()
            new = len(secret) >= SHORTEST_SECRET and secret not in self._secrets
            if new and not _HARMLESS_NAME.search(name):
                # The longest first, so that one secret inside another leaves no remainder.
                self._secrets = sorted([*self._secrets, secret], key=len, reverse=True)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        if _CUT in text:
            for secret in self._secrets:
                text = _without_remains(text, secret)
        return text

    def data(self, value: Any) -> Any:
        if not self._secrets:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.data(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        return value

    def settled(self, text: str) -> int:
        """How much of `text` is masked the same whatever follows it."""
        cut = len(text) - self._unfinished(text)
        for secret in self._secrets:  # one that is whole must not be cut in two
            start = text.find(secret, max(cut - len(secret) + 1, 0), cut + len(secret) - 1)
            if start != -1:
                return start + len(secret)
        return cut

    def _unfinished(self, text: str) -> int:
        """How many characters at the end of `text` could be the start of a secret."""
        longest = 0
        for secret in self._secrets:
            start = text.find(secret[0], max(len(text) - len(secret) + 1, 0))
            while start != -1 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1)
            if start != -1:
                longest = max(longest, len(text) - start)
        return longest


def _without_remains(text: str, secret: str) -> str:
    """A message that quotes only part of a text may have cut through a secret."""
    if secret[:SHORTEST_SECRET] in text or secret[-SHORTEST_SECRET:] in text:
        for length in range(len(secret) - 1, SHORTEST_SECRET - 1, -1):
            text = text.replace(secret[:length] + _CUT, MASK + _CUT)
            text = text.replace(_CUT + secret[-length:], _CUT + MASK)
    return text


class StreamMasker:
    """Masks text that arrives in pieces, wherever they are cut."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        cut = self._masker.settled(text)
        self._held = text[cut:]
        return self._masker.text(text[:cut])

    def rest(self) -> str:
        rest, self._held = self._held, ""
        return self._masker.text(rest)
