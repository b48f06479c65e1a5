"""Finds git's patches in a text, such as a question, and tells them from the words around them."""

import re
from dataclasses import dataclass, field

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchedFile, PatchSet

_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_HEADER = re.compile(
    r"diff --git .*\n"
    r"((old mode|new mode|new file mode|deleted file mode|(copy|rename) (from|to)"
    r"|(dis)?similarity index|index|---|\+\+\+|Binary files) .*\n)+"
    r"(GIT binary patch\n((literal|delta) \d+\n(\S+\n)+\n?)+)?"
)
_HUNK_LINES = re.compile(r"@@ .*\n([-+ @\\].*\n|\r?\n)*")


@dataclass
class Passage:
    """Some words, and the files of the patch that follows them. Either may be empty."""

    words: str = ""
    files: list[PatchedFile] = field(default_factory=list)


def passages_of(text: str) -> list[Passage]:
    """Nothing is dropped: what can't be read as a patch, as when it was cut short, is words."""
    first_words, *sections = _FILE_START.split(f"{text}\n")
    passages = [Passage(first_words)]
    for section in sections:
        file, rest = _read_file(section)
        if file is not None:
            passages[-1].files.append(file)
        if not rest.strip():
            continue
        if passages[-1].files:
            passages.append(Passage())
        passages[-1].words += rest
    return passages


def words_of(text: str) -> str:
    """The text without its patches."""
    words = [passage.words.strip() for passage in passages_of(text)]
    return "\n\n".join(filter(None, words))


def _read_file(section: str) -> tuple[PatchedFile | None, str]:
    """One file's patch, and the text that follows it."""
    header = _HEADER.match(section)
    if header is None:
        return None, section
    hunks = _HUNK_LINES.match(section, header.end())
    try:
        file, *_ = PatchSet(section[: (hunks or header).end()])
    except (UnidiffParseError, ValueError):
        return None, section
    if not file:
        return file, section[header.end() :]

    # Words that start with "-" look like lines of a hunk. Only its header says where it ends.
    last_line = max((line.diff_line_no or 0 for hunk in file for line in hunk), default=0)
    rest = section.split("\n", last_line)[-1]
    return file, rest.removeprefix("\\ No newline at end of file\n")
