"""Describes a line of a file without its number, and finds it again once the file has changed.

The commit that a finding was made on may be gone after a force push, so no diff is used.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property

from teamflow.review.life.record import CodePlace
from teamflow.review.quotes import squash
from teamflow.text import one_line

_WIDEST_LINE = 160
_SAME_LINE_EDITED = 0.6  # How much of a line must be left, unless both its neighbours are.

_KEYWORD = "def|class|fn|func|fun|function|sub|struct|impl|trait|interface|enum|module|object"
_CONTROL = "if|else|elif|for|foreach|while|do|switch|match|case|catch|with|using|return|new|await"
# How a definition starts, in most languages. What a pattern misses only makes a scope wider.
_DEFINITIONS = (
    re.compile(rf"(?:[\w()]+ )*?(?:{_KEYWORD})[ *]+(?:\([^)]*\) )?(?P<name>[\w.]+)"),
    re.compile(r"(?:\w+ )*(?P<name>\w+) ?[=:] ?(?:async )?(?:function\b|\(.*\).*=> ?[{(]?$)"),
    re.compile(rf"(?!(?:{_CONTROL})\b)(?:[\w<>\[\],*&:]+ )*[*&]?(?P<name>[\w:~]+) ?\([^;]*\{{$"),
    re.compile(rf"(?!(?:{_CONTROL})\b)(?:[\w<>\[\],*&:]+ )+[*&]?(?P<name>[\w:~]+) ?\([^;]*\)$"),
)
# These lines may be less indented than their definition's body without ending it.
_NEVER_ENDS_A_DEFINITION = (")", "{", "#", "//", "/*", "*")
_ASSIGNMENT = re.compile(r"(?:\w+ )*(?P<name>\w+)(?:: [^=]+)? ?=")
_WORD = re.compile(r"\w+")


class FileOutline:
    """A file's lines of code, each with the definitions that it lies in."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines

    @cached_property
    def digest(self) -> str:
        """A hash of its text. It is empty if there is none, as for a file that is gone."""
        if not self._lines:
            return ""
        return hashlib.sha256("\n".join(self._lines).encode(errors="replace")).hexdigest()[:12]

    @cached_property
    def words(self) -> set[str]:
        return set(_WORD.findall("\n".join(self._lines)))

    @cached_property
    def names_defined(self) -> set[str]:
        """Those of its definitions, and of the variables outside any."""
        names = set()
        for place in self._places.values():
            if place.scope:
                names.add(place.scope.rpartition(".")[2])
            elif assignment := _ASSIGNMENT.match(place.code):
                names.add(assignment["name"])
        return names

    def words_in(self, scope: str) -> set[str]:
        """The words in one definition, or with no name those outside any."""
        lines = [each.code for each in self._places.values() if each.scope == scope]
        return set(_WORD.findall("\n".join(lines)))

    def place_of(self, first: int, last: int) -> CodePlace | None:
        """The place of the first code in these lines."""
        numbers = range(first, min(last, len(self._lines)) + 1)
        return next((self._places[number] for number in numbers if number in self._places), None)

    def find(self, place: CodePlace, near: int) -> int | None:
        """The line that `place` now is, even if it was edited. Of equals, the nearest to `near`.

        While its definition is there, a line just like it in another definition is not it.
        """
        in_scope = {n: each for n, each in self._places.items() if each.scope == place.scope}
        if not in_scope:  # The definition has a new name, or is gone.
            return self._find_unedited(place, near)
        scores = {number: _resemblance(place, each) for number, each in in_scope.items()}
        best = max(scores, key=lambda number: (scores[number], -abs(number - near)))
        return best if scores[best] else None

    def find_moved(self, place: CodePlace) -> int | None:
        """The line of `place`, if it may have come here from another file."""
        line = self.find(place, near=0)
        if line is None:
            return None
        found = self._places[line]
        neighbours = _neighbours_in_common(place, found)
        if place.scope and found.scope == place.scope:
            return line if neighbours or _are_same(found.code, place.code) else None
        return line if neighbours and _are_same(found.code, place.code) else None

    def _find_unedited(self, place: CodePlace, near: int) -> int | None:
        scores = {
            number: _neighbours_in_common(place, each)
            for number, each in self._places.items()
            if _are_same(each.code, place.code)
        }
        if not scores:
            return None
        best = max(scores, key=lambda number: (scores[number], -abs(number - near)))
        return best if scores[best] or len(scores) == 1 else None

    @cached_property
    def _places(self) -> dict[int, CodePlace]:
        """By line number, for each line that isn't blank."""
        rows = list(_with_scopes(self._lines))
        texts = ["", *(code for _, code, _ in rows), ""]
        return {
            number: CodePlace(code, scope, before=texts[index], after=texts[index + 2])
            for index, (number, code, scope) in enumerate(rows)
        }


def _with_scopes(lines: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    """Each line's number, code and scope. Indentation says where a definition ends."""
    around: list[tuple[int, str]] = []  # Each open definition's indentation and name.
    for number, line in enumerate(lines, 1):
        indentation = len(line) - len(line.lstrip())
        code = one_line(line[indentation:], _WIDEST_LINE)
        if not code:
            continue
        if not code.startswith(_NEVER_ENDS_A_DEFINITION):
            while around and around[-1][0] >= indentation:
                around.pop()
            if name := _name_defined(code):
                around.append((indentation, name))
        yield number, code, ".".join(name for _, name in around)


def _name_defined(code: str) -> str | None:
    for pattern in _DEFINITIONS:
        if found := pattern.match(code):
            return found["name"]
    return None


def _resemblance(old: CodePlace, new: CodePlace) -> float:
    """0 if `new` can't be `old`. The line itself counts as much as both its neighbours."""
    neighbours = _neighbours_in_common(old, new)
    if _are_same(old.code, new.code):
        return 2 + neighbours
    if _are_same(new.code, old.before) or _are_same(new.code, old.after):
        return 0  # It is the neighbour, however like the old line it is.
    matcher = SequenceMatcher(None, old.code, new.code, autojunk=False)
    if neighbours == 2:
        return 2 * matcher.ratio() + neighbours
    if matcher.quick_ratio() < _SAME_LINE_EDITED or matcher.ratio() < _SAME_LINE_EDITED:
        return 0
    return 2 * matcher.ratio() + neighbours


def _neighbours_in_common(old: CodePlace, new: CodePlace) -> int:
    return _are_same(old.before, new.before) + _are_same(old.after, new.after)


def _are_same(code: str, other: str) -> bool:
    return squash(code) == squash(other)
