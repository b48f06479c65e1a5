"""Which folder a path that an agent names really leads into."""

import os
from collections.abc import Sequence
from pathlib import Path

from teamflow.backends.contract import Brief


def relative_to(folder: Path, path: Path) -> Path | None:
    """Where in `folder` the path leads once links are followed, or None if it leads outside."""
    target = Path(os.path.realpath(path))
    real_folder = folder.resolve()
    if not target.is_relative_to(real_folder):
        return None
    return target.relative_to(real_folder)


def are_notes(brief: Brief, paths: Sequence[str]) -> bool:
    """Whether there are paths, and all are in the notes folder, which even a reader may change."""
    if brief.notes is None or not paths:
        return False
    return all(relative_to(brief.notes, brief.cwd / path) is not None for path in paths)
