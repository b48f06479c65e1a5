"""Hides the user's uncommitted work from a task's git, so that no commit of the task's holds it.

The files are all there, but to the task the worktree is a clean checkout of the user's HEAD. New
files are ignored, edits are taken out by a filter, and any other change is marked to be skipped.
"""

import os
import re
import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from teamflow.workspace.git import PATHS_FROM_STDIN, Repository, listing, record_groups, records
from teamflow.workspace.git_settings import write_config
from teamflow.workspace.snapshots import CANARY, copy_out

_FILTER = Path(__file__).with_name("hiding_filter.py")
_ATTRIBUTE = b" filter=teamflow\n"
_PATTERN_CHARACTERS = re.compile(r"[\\*?\[ ]")


@dataclass
class Uncommitted:
    """The paths at which a base differs from its commit, by how each is hidden."""

    new: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def configure(private: Path, git_dir: Path) -> None:
    """Turn the hiding on for the task's git, and off for teamflow's."""
    command = shlex.join([sys.executable, "-I", "-S", str(_FILTER), str(private / "uncommitted")])
    for_task = {
        "core.excludesFile": str(private / "excludes-for-task"),
        "filter.teamflow.process": command,
        "filter.teamflow.required": "true",
    }
    for_teamflow = {
        "core.excludesFile": str(private / "excludes"),
        "filter.teamflow.process": "",
        "filter.teamflow.required": "false",
    }
    write_config(git_dir / "config", for_task.items(), append=True)
    write_config(private / "config", for_teamflow.items())
    with (git_dir / "info" / "exclude").open("a") as file:
        file.write(f"\n/{CANARY}\n")


async def find(worktree: Repository, committed: str, base: str) -> Uncommitted:
    """Sort the differences between the trees `committed` and `base` by how to hide them."""
    found = Uncommitted()
    if committed == base:
        return found
    changes = await worktree.diff(committed, base, "--raw", "-z")
    for summary, name in record_groups(changes, 2):
        old_mode, new_mode, *_, kind = summary.removeprefix(":").split()
        if kind == "A":
            found.new.append(name)
        elif old_mode == new_mode and new_mode.startswith("100"):  # a regular file
            found.edited.append(name)
        else:
            found.skipped.append(name)
    return found


async def hide(worktree: Repository, work: Uncommitted, committed: str, base: str) -> None:
    """Hide `work`. Call this once the files are checked out and the task's index holds its HEAD."""
    task = replace(worktree, as_task=True)
    filtered = await _filter_edits(worktree, work.edited, committed, base)
    unignorable = await _ignore_new_files(task, work.new)
    # What can be neither filtered nor ignored is skipped.
    skipped = {*work.skipped, *work.edited, *unignorable} - set(filtered)
    if skipped:
        skipped &= set(records(await task.git("ls-files", "-z")))
        await task.git("update-index", "--skip-worktree", "-z", "--stdin", stdin=listing(skipped))
    if filtered:
        await task.git("update-index", "-q", "--refresh")


async def _filter_edits(
    worktree: Repository, edited: list[str], committed: str, base: str
) -> list[str]:
    """Put edited files through `hiding_filter.py`, and return those for which that can be done."""
    _set_filtered(worktree, [])
    names = await _without_a_filter(worktree, edited)
    if names:
        versions = worktree.git_dir.parent / "uncommitted"
        await copy_out(worktree, committed, names, versions / "committed")
        await copy_out(worktree, base, names, versions / "edited")
        _set_filtered(worktree, names)
    return names


async def _ignore_new_files(task: Repository, names: list[str]) -> set[str]:
    """Have the task's git ignore these files, and return those that it won't ignore."""
    private = task.git_dir.parent
    users_patterns = (private / "excludes").read_bytes()
    patterns = "".join(f"\n{_pattern(name)}" for name in names)
    (private / "excludes-for-task").write_bytes(users_patterns + os.fsencode(patterns))
    if not names:
        return set()
    (task.root / CANARY).touch()
    return await _add_unignorable(task, {*names, CANARY})


async def put_back_swept(worktree: Repository, names: list[str], tree: str) -> None:
    """Restore those of the user's new files that `git clean -x` took for ignored ones."""
    present = await worktree.files_in(tree)
    missing = [name for name in names if not os.path.lexists(worktree.root / name)]
    await copy_out(worktree, tree, present.intersection(missing), worktree.root)
    (worktree.root / CANARY).touch()


async def _without_a_filter(worktree: Repository, names: list[str]) -> list[str]:
    """Leave out the files that the user filters: a file can have only one, and theirs must stay."""
    if not names:
        return []
    found = await worktree.git("check-attr", "-z", "--stdin", "filter", stdin=listing(names))
    return [name for name, _, value in record_groups(found, 3) if value == "unspecified"]


def _set_filtered(worktree: Repository, names: list[str]) -> None:
    """Make these the only files that go through our filter."""
    path = worktree.git_dir / "info" / "attributes"
    old_lines = []
    if path.exists():
        old_lines = path.read_bytes().splitlines(keepends=True)
    lines = [line.rstrip(b"\n") + b"\n" for line in old_lines if not line.endswith(_ATTRIBUTE)]
    lines += [attribute_pattern(name) + _ATTRIBUTE for name in names]
    path.write_bytes(b"".join(lines))


def attribute_pattern(name: str, ending: str = "") -> bytes:
    """A path as a line of an attributes file starts with it."""
    quoted = _pattern(name).replace("\\", "\\\\").replace('"', '\\"')
    return os.fsencode(f'"{quoted}{ending}"')


def exclude(worktree: Repository, names: Iterable[str]) -> None:
    """Have both the task's git and teamflow's ignore these paths, through any later reset."""
    with (worktree.git_dir / "info" / "exclude").open("ab") as file:
        file.writelines(os.fsencode(f"{_pattern(name)}\n") for name in names)


def _pattern(name: str) -> str:
    """A pattern for just this path. A line break can only be matched by a wildcard."""
    escaped = _PATTERN_CHARACTERS.sub(r"\\\g<0>", name)
    return "/" + re.sub(r"[\r\n]", "?", escaped)


async def _add_unignorable(task: Repository, names: set[str]) -> set[str]:
    """Mark the files that git still sees as intended to be added, since it commits none such.

    It still sees those under a `!` line in a .gitignore, which outranks any other exclusion.
    """
    visible = names.intersection(await task.untracked())
    if visible:
        add = ("--literal-pathspecs", "add", "--intent-to-add", *PATHS_FROM_STDIN)
        await task.git(*add, stdin=listing(visible))
    return visible
