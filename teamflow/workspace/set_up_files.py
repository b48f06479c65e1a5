"""Keeps what a worktree's set-up command has done out of the worktree's patch."""

from pathlib import Path

from teamflow.workspace import hide_uncommitted
from teamflow.workspace.git import Repository, listing, records, within
from teamflow.workspace.omissions import is_made_by_a_tool

_MOST_FILES_NAMED = 1000  # git tries each pattern on each file


async def hide_new_files(worktree: Repository) -> None:
    """Have git ignore all that is untracked. Call this before any task has worked there."""
    untracked = [name.removesuffix("/") for name in await worktree.untracked()]
    if not untracked:
        return
    outermost = ("ls-files", "-zo", "--exclude-standard", "--directory", "--no-empty-directory")
    hidden = []
    for entry in records(await worktree.git(*outermost)):
        name = entry.removesuffix("/")
        hidden += _paths_to_hide(worktree.root, name, untracked)
    hide_uncommitted.exclude(worktree, hidden)


def _paths_to_hide(root: Path, name: str, untracked: list[str]) -> list[str]:
    """A folder is hidden file by file, so that what an agent adds to it is in the patch."""
    if not (root / name).is_dir() or is_made_by_a_tool(root, name):
        return [name]
    files = list(filter(within([name]), untracked))
    return files if len(files) <= _MOST_FILES_NAMED else [name]


async def undo_edits(worktree: Repository) -> list[str]:
    """Put back the tracked files that have changed since the last reset, but for submodules."""
    modified = records(await worktree.git("ls-files", "--modified", "-z"))
    names = [name for name in modified if not (worktree.root / name / ".git").exists()]
    if names:
        put_back = ("checkout-index", "--force", "--index", "-z", "--stdin")
        await worktree.git(*put_back, stdin=listing(names))
    return names
