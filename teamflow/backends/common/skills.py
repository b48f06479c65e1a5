"""Giving an agent its teammate's skills, in the same way whichever CLI it is.

The role lists them, and the agent reads one with its own tools when a task calls for it. It gets
copies, so that it can't change the team's files, and so that a cluster's worker has them too.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from teamflow.backends.contract import Brief

_HOW_TO_USE = (
    "You have the skills below. When your work fits a skill's description, read its SKILL.md "
    "first, and follow it. Paths in that file are relative to its folder."
)


def skills_folder(brief: Brief) -> Path:
    """Where the copies are. A backend must let its agent read there."""
    return brief.scratch.resolve() / "skills"


def with_skills(brief: Brief) -> Brief:
    """Write out the brief's skills, and return a brief whose agent knows of them."""
    if not brief.skills:
        return brief
    root = skills_folder(brief)
    shutil.rmtree(root, ignore_errors=True)
    lines = [_HOW_TO_USE]
    for skill in brief.skills:
        for name, content in skill.files.items():
            path = root / skill.name / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            if name in skill.programs:
                path.chmod(0o755)
        lines.append(f"- {root / skill.name}/SKILL.md: {skill.description}")
    role = "\n\n".join(part for part in (brief.role, "\n".join(lines)) if part)
    return replace(brief, role=role)
