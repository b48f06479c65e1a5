"""Reads a teammate's `from` and `skills`: the Markdown files that a team keeps for its agents."""

import os
import re
from pathlib import Path
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.recipe.read.context import Keys, ReadContext
from teamflow.recipe.values import KeyPath, listed
from teamflow.recipe.yaml.documents import read_bytes
from teamflow.teammates import Skill

_SKILL_FILE = "SKILL.md"
_MOST_SKILL_FILES = 1000
_NOT_PART_OF_A_SKILL = {".git", ".venv", "__pycache__", "node_modules"}
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_ENTRY = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?![\w-]+[ \t]*:|#).*)*)", re.MULTILINE)
# An agent file's settings mean something only to the CLI that it was written for. Each is listed
# with the key of a teammate that does its job.
_SETTINGS = {
    "model": "model",
    "tools": "access",
    "disallowedTools": "access",
    "permissionMode": "access",
    "effort": "effort",
    "maxTurns": "max_turns",
    "max_turns": "max_turns",
    "mcpServers": "mcp",
    "skills": "skills",
}


def read_role(context: ReadContext, where: KeyPath, keys: Keys) -> str:
    """The text of the agent file that the teammate at `where` names with `from`."""
    at = (*where, "from")
    try:
        path = context.path_at(at, keys["from"])
        if path.suffix.lower() in (".toml", ".json", ".yaml", ".yml"):
            raise TeamflowError(f"'from' takes an agent's Markdown file, which {path} is not.")
        settings, role = _read_markdown(context, path)
        if not role:
            raise TeamflowError(f"{path} has no instructions after its front matter.")
    except TeamflowError as error:
        context.document.report(at, str(error))
        return ""
    for setting, key in _SETTINGS.items():
        if settings.get(setting, "inherit") != "inherit" and key not in keys:
            message = f"'from' takes only the role, not the file's `{setting}`."
            context.document.warn(at, f"{message} Give the teammate its own `{key}`.")
    return role


def read_skills(context: ReadContext, where: KeyPath, declared: Any) -> tuple[Skill, ...]:
    """The skills in the folders that are named at `where`."""
    skills: dict[str, Skill] = {}
    for index, name in enumerate(listed(declared)):
        at = (*where, index)
        try:
            for folder in _skill_folders(context.path_at(at, name)):
                skill = _read_skill(context, folder)
                if skills.setdefault(skill.name, skill) != skill:
                    raise TeamflowError(
                        f"Two skills are named '{skill.name}'. Rename one's folder."
                    )
        except TeamflowError as error:
            context.document.report(at, str(error))
    return tuple(skills.values())


def _skill_folders(path: Path) -> list[Path]:
    """The skill at `path`, or else those in its subfolders."""
    if path.name == _SKILL_FILE:
        return [path.parent]
    if not path.is_dir():
        raise TeamflowError(f"There is no folder {path}. The path is relative to the recipe.")
    if _is_skill(path):
        return [path]
    folders = sorted(filter(_is_skill, path.glob("*")))
    if not folders:
        raise TeamflowError(f"Neither {path} nor any folder in it has a {_SKILL_FILE}.")
    return folders


def _is_skill(folder: Path) -> bool:
    """Where file names ignore case, `skill.md` works. It must not be passed over elsewhere."""
    names = {file.name for file in folder.glob("*")}
    for name in names:
        if name.lower() == _SKILL_FILE.lower() and _SKILL_FILE not in names:
            raise TeamflowError(f"Rename {folder / name} to {_SKILL_FILE}.")
    return _SKILL_FILE in names


def _read_skill(context: ReadContext, folder: Path) -> Skill:
    settings, _ = _read_markdown(context, folder / _SKILL_FILE)
    if not settings.get("description"):
        raise TeamflowError(
            f"{folder / _SKILL_FILE} needs front matter with a `description`, "
            "from which an agent knows when to use the skill."
        )
    paths = {path.relative_to(folder).as_posix(): path for path in _files_in(folder)}
    return Skill(
        folder.resolve().name,
        settings["description"],
        files={name: read_bytes(path) for name, path in paths.items()},
        programs=frozenset(name for name, path in paths.items() if os.access(path, os.X_OK)),
    )


def _files_in(folder: Path) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = set(folders) - _NOT_PART_OF_A_SKILL
        files += [Path(parent, name) for name in names]
        if len(files) > _MOST_SKILL_FILES:
            raise TeamflowError(f"The skill {folder} has over {_MOST_SKILL_FILES:,} files.")
    return sorted(path for path in files if path.is_file())


def _read_markdown(context: ReadContext, path: Path) -> tuple[dict[str, str], str]:
    """A file's front matter, with each value as one line of text, and the rest of the file.

    Front matter isn't parsed as YAML, because the CLIs accept much that YAML refuses, such as a
    colon in a description that has no quotes.
    """
    text = context.recipe_files.read_prompt(path)
    context.files.append(path)
    found = _FRONT_MATTER.match(text)
    if found is None:
        return {}, text.strip()
    entries = _ENTRY.findall(found[1] or "")
    return {key: _one_line(value) for key, value in entries}, text[found.end() :].strip()


def _one_line(value: str) -> str:
    words = value.split()
    if words and re.fullmatch(r"[>|][-+]?", words[0]):
        del words[0]
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", " ".join(words))
