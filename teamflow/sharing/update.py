"""Moves pins to where their refs now point, and works out what that changes."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from teamflow.errors import TeamflowError
from teamflow.sharing import remote
from teamflow.sharing.address import RemoteRef, is_commit
from teamflow.sharing.copies import copy_of

_VERSION = re.compile(r"(.*?)([0-9]+(?:\.[0-9]+)*)")


@dataclass(frozen=True)
class PinUpdate:
    """What an update does to one pin."""

    source: RemoteRef
    before: str | None  # None if it had no sound pin
    after: str
    diff: str | None  # None if the files from before can't be had
    later_tag: str | None  # the highest one that is named like the ref, as v2 is like v1


def work_out(source: RemoteRef, pinned: str | None, latest: str | None = None) -> PinUpdate:
    """Fetch the ref's commit, so that the new pin works offline. The lock is left alone."""
    refs = remote.list_refs(source)
    after = latest or remote.commit_of(source, refs)
    new_files = copy_of(source, after)
    before = pinned if is_commit(pinned) else None
    diff = None
    if before == after:
        diff = ""
    elif before:
        with suppress(TeamflowError):  # It may be gone from the repository.
            diff = "".join(_differences(copy_of(source, before), new_files))
    return PinUpdate(source, before, after, diff, _later_tag(source.ref, refs, after))


def _later_tag(ref: str, refs: dict[str, str], commit: str) -> str | None:
    ours = _VERSION.fullmatch(ref)
    if not ours:
        return None
    later = {}
    for name, its_commit in refs.items():
        found = _VERSION.fullmatch(name.removeprefix("refs/tags/"))
        if found and found[1] == ours[1] and its_commit != commit:
            later[_numbers(found[2])] = found[0]
    # v1 is meant to follow v1.4, so that one isn't later.
    own = _numbers(ours[2])
    if later and max(later)[: len(own)] > own:
        return later[max(later)]
    return None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def _differences(old: Path, new: Path) -> Iterator[str]:
    """A unified diff of every file, since a task may run any of them through `recipe.dir`."""
    old_names, new_names = _names_in(old), _names_in(new)
    # Python leaves these beside a script that it has run. One that the new commit has is shown.
    litter = {name for name in old_names - new_names if "__pycache__" in name.parts}
    for name in sorted((old_names | new_names) - litter):
        before = _content(old / name) if name in old_names else None
        after = _content(new / name) if name in new_names else None
        if before == after:
            continue
        yield "--- /dev/null\n" if before is None else f"--- a/{name}\n"
        yield "+++ /dev/null\n" if after is None else f"+++ b/{name}\n"
        if b"\0" in (before or b"") + (after or b""):
            yield "It is not text.\n"
            continue
        diff = difflib.unified_diff(_lines(before), _lines(after))
        yield from islice(diff, 2, None)  # It starts with a heading of its own.


def _names_in(folder: Path) -> set[Path]:
    paths = folder.rglob("*")
    return {path.relative_to(folder) for path in paths if path.is_symlink() or path.is_file()}


def _content(path: Path) -> bytes:
    """A link is never followed: it may lead anywhere on this machine."""
    if path.is_symlink():
        return b"a link to " + os.fsencode(path.readlink())
    return path.read_bytes()


def _lines(content: bytes | None) -> list[str]:
    return [line.decode(errors="replace") + "\n" for line in (content or b"").splitlines()]
