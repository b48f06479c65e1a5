"""A person's ruling that a finding doesn't count, from the command line or the dashboard."""

import getpass
from contextlib import suppress
from pathlib import Path

from teamflow.errors import TeamflowError
from teamflow.review.life.dismissed_file import add_dismissed, find_dismissed_file, read_dismissed
from teamflow.review.life.record import FollowedFinding
from teamflow.text import one_line
from teamflow.workspace import Repository


async def dismiss(finding: FollowedFinding, reason: str, cwd: Path) -> str:
    """Add the finding to the project's file of dismissed ones, and return what to tell the user."""
    path = await find_dismissed_file(cwd)
    name = f"{finding.id} ({one_line(finding.title, 80)})"
    if any(entry.id == finding.id for entry in read_dismissed(path)):
        return f"{name} is already in {path}."
    add_dismissed(path, finding, await _user_name(cwd), reason.strip())
    return f"Dismissed {name} in {path}.\nIn CI it counts once the base branch has that file."


async def _user_name(cwd: Path) -> str:
    with suppress(TeamflowError):
        repository = await Repository.find(cwd)
        return await repository.line("config", "user.name")
    return getpass.getuser()
