"""Compares what two findings say, without a model."""

import re
from functools import lru_cache
from math import sqrt

from teamflow.review.vocabulary import FILLER, KINDS

_WORD = re.compile(r"\w+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_SUFFIX = re.compile(r"(?<=\w{3})(?:i[sz]ations?|ations?|ions?|ing|i?ed|i?es|ly|ity|(?<!s)s|e|y)$")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")
_LONGEST_BODY = 600  # characters: the defect is stated first, and advice follows

# Any two findings on one line name the code there, so that says little.
_IN_TITLE, _IN_BODY, _IN_CODE = 1.6, 1.0, 0.5
_KIND_IN_TITLE, _KIND_IN_BODY = 4.0, 1.6


@lru_cache(maxsize=50_000)
def _stems(word: str) -> tuple[str, ...]:
    if _UNSPACED.search(word):  # Chinese and Japanese: pairs of characters stand in for words
        return tuple(word[index : index + 2] for index in range(max(len(word) - 1, 1)))
    parts = (part.lower() for part in _PART.findall(word))
    return tuple(_SUFFIX.sub("", part)[:10] for part in parts if part not in FILLER)


def _terms(text: str) -> list[str]:
    return [stem for word in _WORD.findall(text) for stem in _stems(word)]


def _index_kinds() -> tuple[dict[str, str], dict[tuple[str, ...], str]]:
    phrases = {
        tuple(_terms(phrase)): f"#{kind}"
        for kind, listed in KINDS.items()
        for phrase in listed.split(",")
    }
    return (
        {phrase[0]: kind for phrase, kind in phrases.items() if len(phrase) == 1},
        {phrase: kind for phrase, kind in phrases.items() if len(phrase) == 2},
    )


_KIND_OF_WORD, _KIND_OF_PAIR = _index_kinds()


def _kinds(terms: list[str], code: frozenset[str]) -> set[str]:
    kinds = {_KIND_OF_WORD[term] for term in _KIND_OF_WORD.keys() & terms if term not in code}
    pairs = _KIND_OF_PAIR.keys() & zip(terms, terms[1:], strict=False)  # noqa: RUF007
    return kinds | {_KIND_OF_PAIR[pair] for pair in pairs}


@lru_cache(maxsize=1024)
def code_words(code: str) -> frozenset[str]:
    return frozenset(_terms(code[:2000]))


class Wording:
    """A finding's words and the kinds of defect that they name, as a weighted vector."""

    __slots__ = ("_code", "_length", "_terms", "_title", "_weights")

    def __init__(self, title: str, body: str, code: frozenset[str]):
        heading, rest = _terms(title), _terms(body[:_LONGEST_BODY])
        weights = dict.fromkeys(rest, _IN_BODY)
        weights.update(dict.fromkeys(heading, _IN_TITLE))
        weights.update(dict.fromkeys(code.intersection(weights), _IN_CODE))
        weights.update(dict.fromkeys(_kinds(rest, code), _KIND_IN_BODY))
        weights.update(dict.fromkeys(_kinds(heading, code), _KIND_IN_TITLE))
        self._weights = weights or {title: _IN_TITLE}
        self._terms = frozenset(self._weights)
        self._length = sqrt(sum([weight * weight for weight in self._weights.values()]))
        self._title = title
        self._code = code

    def likeness(self, other: "Wording") -> float:
        """The cosine, rounded so that a set's order can't tip a comparison."""
        ours, theirs = self._weights, other._weights
        shared = sum([ours[term] * theirs[term] for term in self._terms & other._terms])
        return round(shared / (self._length * other._length), 6)

    def differs_in_subject(self, other: "Wording") -> bool:
        """Whether the titles are one sentence about two names: `os` is unused, `sys` is unused."""
        if self._title == other._title:
            return False
        ours, theirs = _WORD.findall(self._title), _WORD.findall(other._title)
        if len(ours) != len(theirs):
            return False
        swapped = [(a, b) for a, b in zip(ours, theirs, strict=True) if a.lower() != b.lower()]
        return len(swapped) == 1 and self._names(swapped[0][0]) and other._names(swapped[0][1])

    def _names(self, word: str) -> bool:
        stems = _stems(word)
        return f"{word}`" in self._title or (bool(stems) and self._code.issuperset(stems))
