"""A patch as the page draws it: its files, and their numbered and coloured lines."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from unidiff.constants import DEV_NULL
from unidiff.patch import Hunk, PatchedFile

from teamflow.review.diff.hunks import unquoted
from teamflow.web.page.colours import Parts, coloured, uncoloured

_MODES = {"100644": "not executable", "100755": "executable", "120000": "a symbolic link"}
# The page hides terminal codes, but in a patch they are content. Unicode has a picture of each.
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(0x20) if chr(code) != "\t"}


@dataclass
class DiffRoom:
    """How many more characters of code may be sent, and how many of those may be coloured."""

    shown: int
    coloured: int


def file_as_data(file: PatchedFile, room: DiffRoom) -> dict[str, Any]:
    """A file that doesn't fit in what is left of `room` is only named and counted."""
    path = _path_of(file.source_file if file.target_file == DEV_NULL else file.target_file)
    data = {"path": path, "notes": _notes_on(file), "added": file.added, "removed": file.removed}
    size = sum(len(line.value) for hunk in file for line in hunk)
    if size > room.shown:
        return data | {"lines": None}
    room.shown -= size

    colour: Callable[[list[str]], list[Parts]] = uncoloured
    if size <= room.coloured:
        room.coloured -= size
        colour = partial(coloured, path)
    line_end = _line_end_of(file)
    return data | {"lines": [line for hunk in file for line in _lines_of(hunk, line_end, colour)]}


def _path_of(name: str) -> str:
    """A name in a patch's header, without git's quotes and its `a/` or `b/`."""
    if name.startswith('"'):
        with suppress(UnicodeError):  # A model may have written it, and not git.
            name = unquoted(name[1:-1])
    return name.split("/", 1)[-1].translate(_CONTROL_PICTURES)


def _notes_on(file: PatchedFile) -> list[str]:
    """What happens to the file, other than to its lines."""
    notes = []
    if file.source_file == DEV_NULL:
        notes.append("new")
    elif file.target_file == DEV_NULL:
        notes.append("deleted")
    elif _path_of(file.source_file) != _path_of(file.target_file):
        notes.append(f"was {_path_of(file.source_file)}")
    if file.is_binary_file:
        notes.append("binary")
    if file.target_mode not in (None, file.source_mode or "100644"):
        notes.append(_MODES.get(str(file.target_mode), "a submodule"))
    return notes


def _line_end_of(file: PatchedFile) -> str:
    """The carriage returns of a file are shown only if some of its lines have none."""
    lines = [line for hunk in file for line in hunk if line.line_type in ("+", "-", " ")]
    return "\r" if all(line.value.endswith("\r\n") for line in lines) else ""


def _lines_of(
    hunk: Hunk, line_end: str, colour: Callable[[list[str]], list[Parts]]
) -> list[dict[str, Any]]:
    def texts(markers: tuple[str, ...]) -> list[str]:
        values = [line.value.removesuffix("\n") for line in hunk if line.line_type in markers]
        return [value.removesuffix(line_end).translate(_CONTROL_PICTURES) for value in values]

    # Each side is coloured apart, since the two together are not valid code.
    before = iter(colour(texts(("-", " "))))
    after = iter(colour(texts(("+", " "))))
    lines: list[dict[str, Any]] = [{"kind": "hunk", "text": _heading_of(hunk)}]
    for line in hunk:
        numbers = {"old": line.source_line_no, "new": line.target_line_no}
        if line.is_removed:
            lines.append({"kind": "removed", **numbers, "parts": next(before)})
        elif line.is_added:
            lines.append({"kind": "added", **numbers, "parts": next(after)})
        elif line.is_context:
            next(before)
            lines.append({"kind": "same", **numbers, "parts": next(after)})
        elif line.line_type == "\\":
            lines.append({"kind": "remark", "text": "No newline at the end of the file"})
    return lines


def _heading_of(hunk: Hunk) -> str:
    before = f"-{hunk.source_start},{hunk.source_length}"
    after = f"+{hunk.target_start},{hunk.target_length}"
    return f"@@ {before} {after} @@ {hunk.section_header}".strip()
