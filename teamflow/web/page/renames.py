"""Shows a file that was moved as one file, with only the lines that changed.

A worktree's patch deletes such a file and adds it anew, and an edit would be lost in all of that.
"""

from collections import Counter, defaultdict
from difflib import unified_diff
from itertools import product

from unidiff.constants import DEV_NULL
from unidiff.patch import PatchedFile, PatchSet

_LEAST_ALIKE = 0.5  # as in git
_MOST_PAIRS = 2500
_MOST_LINES = 10_000  # difflib can take quadratic time.

_Pair = tuple[int, int]  # the places of a deleted file and of a new one


def with_renames(files: list[PatchedFile]) -> list[PatchedFile]:
    """Each renamed file is where its new name was."""
    whole = {place: _lines_of(file) for place, file in enumerate(files) if _is_whole_text(file)}
    counted = {place: Counter(lines) for place, lines in whole.items()}
    likeness = {
        (old, new): _likeness(counted[old], counted[new])
        for old, new in _pairs_to_compare({place: files[place] for place in whole})
    }
    shown = dict(enumerate(files))
    for old, new in sorted(likeness, key=lambda pair: -likeness[pair]):
        if likeness[old, new] >= _LEAST_ALIKE and old in whole and new in whole:
            shown[new] = _renamed(shown.pop(old), files[new], whole.pop(old), whole.pop(new))
    return list(shown.values())


def _is_whole_text(file: PatchedFile) -> bool:
    is_whole = DEV_NULL in (file.source_file, file.target_file)
    return is_whole and len(file) == 1 and len(file[0]) <= _MOST_LINES


def _lines_of(file: PatchedFile) -> list[str]:
    """A last line that has no newline keeps git's remark on that."""
    lines = [line.value for line in file[0] if line.is_added or line.is_removed]
    if lines and any(line.line_type == "\\" for line in file[0]):
        lines[-1] += "\\ No newline at end of file\n"
    return lines


def _pairs_to_compare(files: dict[int, PatchedFile]) -> list[_Pair]:
    """Where there are too many, as when a folder has moved, a file must have kept its own name."""
    if pairs := _pairs_among(files):
        return pairs
    namesakes: dict[str, dict[int, PatchedFile]] = defaultdict(dict)
    for place, file in files.items():
        namesakes[file.path.rpartition("/")[2]][place] = file
    return [pair for group in namesakes.values() for pair in _pairs_among(group)]


def _pairs_among(files: dict[int, PatchedFile]) -> list[_Pair]:
    deleted = [place for place, file in files.items() if file.target_file == DEV_NULL]
    new = [place for place, file in files.items() if file.target_file != DEV_NULL]
    if len(deleted) * len(new) > _MOST_PAIRS:
        return []
    return list(product(deleted, new))


def _likeness(old: Counter[str], new: Counter[str]) -> float:
    """The share of the larger text that is in lines which both have."""
    return _size(old & new) / max(_size(old), _size(new), 1)


def _size(lines: Counter[str]) -> int:
    return sum(len(line) * count for line, count in lines.items())


def _renamed(
    old: PatchedFile, new: PatchedFile, before: list[str], after: list[str]
) -> PatchedFile:
    file = PatchedFile(
        source=old.source_file,
        target=new.target_file,
        source_mode=old.source_mode,
        target_mode=new.target_mode,
    )
    for edits in PatchSet("".join(unified_diff(before, after, "old", "new"))):
        file.extend(edits)
    return file
