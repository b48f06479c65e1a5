"""Finds the other files of a change on which a verdict about a finding may rest.

A guard is as often in a caller, or in what the code calls, as beside the defect. Names are
compared as plain words, in any language. A false match only has a verifier asked once more.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath

from teamflow.review.life.places import FileOutline

_PROSE = (".md", ".rst", ".txt", ".adoc")
_NAMED_BY_THEIR_FOLDER = ("__init__", "index", "mod")
_CONSTRUCTORS = ("constructor", "initialize")


class RelatedFiles:
    """The files of a change, by the words that they use and the names that they define."""

    def __init__(self, changed: Mapping[str, FileOutline]) -> None:
        self.digests = {path: outline.digest for path, outline in changed.items()}
        self._users: dict[str, set[str]] = defaultdict(set)
        self._definers: dict[str, set[str]] = defaultdict(set)
        for path, outline in changed.items():
            if path.endswith(_PROSE):
                continue
            for word in outline.words:
                self._users[word].add(path)
            for name in filter(_is_called_by_name, (_module_name(path), *outline.names_defined)):
                self._definers[name].add(path)

    def of(self, path: str, outline: FileOutline, scope: str) -> set[str]:
        """Those that use the definition `scope` of this file, or define something that it uses."""
        names = filter(_is_called_by_name, (_module_name(path), *scope.split(".")))
        *_, own_name = "", *names
        related = set(self._users.get(own_name, ()))
        for word in outline.words_in(scope) - outline.names_defined:
            related |= self._definers.get(word, set())
        return related - {path}


def _module_name(path: str) -> str:
    """The word by which other files import this one."""
    file = PurePosixPath(path)
    name = file.name.lstrip(".").partition(".")[0]
    if name in _NAMED_BY_THEIR_FOLDER:
        name = file.parent.name
    return name.rpartition("-")[2]


def _is_called_by_name(name: str) -> bool:
    return bool(name) and not name.startswith("__") and name not in _CONSTRUCTORS
