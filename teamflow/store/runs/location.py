"""Where the store is when nobody says: at the root of the checkout.

A linked git worktree, a submodule and a task's worktree each have a `.git`, and so a store of their
own. That is as it should be, since a run's patches are for the checkout in which it began.
"""

import os
from pathlib import Path

from teamflow.store.spare_links import find_git

STORE_NAME = ".teamflow"


def project_root(directory: Path) -> Path:
    """The root of the checkout around `directory`, or else `directory` itself."""
    found = find_git(directory)
    if found is None:
        return directory
    root, _ = found
    # A home that is a repository holds settings, and the projects under it are no part of it.
    if root == Path.home().resolve() or not _may_have_store(root):
        return directory
    return root


def _may_have_store(root: Path) -> bool:
    return (root / STORE_NAME).is_dir() or os.access(root, os.W_OK)


def stores_on_the_way(directory: Path, root: Path) -> tuple[Path, ...]:
    """The stores from `directory` up to just below `root`, nearest first.

    Release 0.1.0 made one in whichever directory a run began.
    """
    folders = [folder for folder in (directory, *directory.parents) if root in folder.parents]
    stores = (folder / STORE_NAME for folder in folders)
    return tuple(store for store in stores if store.is_dir())


def checked_out_branch(directory: Path) -> str | None:
    """The branch that git's HEAD names. It is only for show, so it isn't worth starting git."""
    found = find_git(directory)
    if found is None:
        return None
    _, git_folder = found
    try:
        head = (git_folder / "HEAD").read_text(errors="replace").strip()
    except OSError:
        return None
    _, _, branch = head.partition("ref: refs/heads/")
    if branch in ("", ".invalid"):  # The latter stands there if the refs are in a reftable.
        return None
    return branch
