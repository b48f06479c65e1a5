"""A checkout's AGENTS.md files, for agents that drop them along with its configuration."""

from pathlib import Path


def agents_md(cwd: Path) -> str:
    """Those from the repository's root down to `cwd`. No link leads out of the repository."""
    cwd = cwd.resolve()
    folders = [cwd, *cwd.parents]
    root = next((folder for folder in folders if (folder / ".git").exists()), cwd)
    sections = []
    for folder in reversed(folders[: folders.index(root) + 1]):
        for path in (folder / "AGENTS.override.md", folder / "AGENTS.md"):
            if path.is_file() and path.resolve().is_relative_to(root):
                text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
                sections.append(f"Project instructions from {path.relative_to(root)}:\n\n{text}")
                break
    return "\n\n".join(sections)


def role_with_agents_md(role: str, cwd: Path) -> str:
    return f"{role}\n\n{agents_md(cwd)}".strip()
