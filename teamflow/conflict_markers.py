"""The markers with which teamflow leaves a conflict for an agent, and finding them in a patch.

They carry labels of their own, so a project's fixtures or docs are never taken for a conflict.
"""

import re

HERE = "teamflow: the worktree's base"
INCOMING = "teamflow: the patch"
# The ending of a file that holds a change which markers can't show, as to a deleted or binary file.
SET_ASIDE = ".conflict"

_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_NEW_NAME = re.compile(r'^\+\+\+ "?b/(.*?)"?\t?$', re.MULTILINE)
_OPENING = f"\n+<<<<<<< {HERE}"
_CLOSING = f"\n+>>>>>>> {INCOMING}"
_DIVIDER = re.compile(r"^\+={7}\r?$", re.MULTILINE)


def files_in_conflict(patch: str, earlier: str = "") -> list[str]:
    """The files to which a patch adds markers.

    The line in the middle of a conflict has no label, and may be a heading's underline. So it
    counts only in a file that was in conflict in the `earlier` patch, and has more than it needs.
    """
    if not _has_markers(patch) and not _has_markers(earlier):
        return []
    before = _parts_by_file(earlier)
    return [
        name
        for name, part in _parts_by_file(patch).items()
        if _has_markers(part) or _keeps_a_divider(part, before.get(name, ""))
    ]


def _has_markers(patch: str) -> bool:
    return _OPENING in patch or _CLOSING in patch


def _keeps_a_divider(part: str, earlier: str) -> bool:
    conflicts = earlier.count(_OPENING)
    if not conflicts:
        return False
    return len(_DIVIDER.findall(part)) > len(_DIVIDER.findall(earlier)) - conflicts


def _parts_by_file(patch: str) -> dict[str, str]:
    parts = {}
    for part in _FILE_START.split(patch):
        if name := _NEW_NAME.search(part):
            parts[name[1]] = part
    return parts
