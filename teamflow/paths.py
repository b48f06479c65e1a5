"""Paths, and the addresses of shared recipes, as people type them."""

import os
import re
from pathlib import Path


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~`.

    A shell leaves the one in `--flag=~/x` alone, and nothing else expands one in a recipe.
    """
    # Path.expanduser raises on a name like `~draft.md`, which is nobody's home.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_address(name: str | os.PathLike[str]) -> bool:
    """Whether it is meant as `git+URL@REF#PATH`, and not as a file's name."""
    if not isinstance(name, str):
        return False
    if name.startswith("git+"):
        return ":" in name or "#" in name
    # One that lacks its `git+` is told so. As a path, it would be shown with its password.
    return bool(re.match(r"(https?|ssh|git|file)://|git@[\w.-]+:", name))


def without_credentials(text: str) -> str:
    """Take the sign-in out of each address. Over HTTP even a user's name may be a token."""
    if "git+" not in text:
        return text
    text = re.sub(r"(?i)(git\+https?://)[^\s/#]*@", r"\1", text)
    return re.sub(r"(git\+\w+://[^\s/#:@]*):[^\s/#]*@", r"\1@", text)


def user_folder(variable: str, default: str) -> Path:
    """teamflow's folder under one of XDG's. By its rules, a relative path counts as none."""
    base = expand_home(os.environ.get(variable, ""))
    return (base if base.is_absolute() else expand_home(default)) / "teamflow"


def configuration_path() -> Path:
    return user_folder("XDG_CONFIG_HOME", "~/.config") / "config.yaml"
