"""The work in a worktree that its patch can't carry: ignored files, and changes to submodules."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from teamflow.workspace.git import SUBMODULE_MODE, GitError, Repository, git, records
from teamflow.workspace.snapshots import CANARY

# Tools make these for themselves, and nobody wants them in a patch.
_CACHES = (
    *("__pycache__", "*.py[co]", "*.egg-info", ".eggs", ".tox", ".nox", ".hypothesis", "*.log"),
    *("node_modules", ".npm", ".yarn", ".pnpm-store", ".turbo", "*.tsbuildinfo", ".nyc_output"),
    *(".cache", ".*_cache", ".*-cache", ".eslintcache", ".coverage", ".coverage.*", ".DS_Store"),
    *(".gradle", ".terraform", ".dart_tool", ".bundle", ".venv", ".teamflow", CANARY),
)
_SIGNS_OF_A_CACHE = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt")
# A build most likely made these, but a task might have written them by hand.
_BUILT = (
    *("build", "_build", ".build", "dist", "target", "out", "obj", "vendor", ".next", ".nuxt"),
    *("coverage", "coverage.*", "htmlcov", "junit.xml", "test-results", "_version.py"),
    *("*.[oad]", "*.so", "*.dylib", "*.class", "*.jar", "*.out", "*.lock", "package-lock.json"),
)


@dataclass
class Omissions:
    """What a patch leaves out, as paths from the worktree's root."""

    ignored: list[str] = field(default_factory=list)
    built: list[str] = field(default_factory=list)  # ignored too, but named like a build's output
    submodules: list[str] = field(default_factory=list)


async def find_omissions(
    worktree: Repository,
    commits: list[str],
    tree: str,
    ignored: list[str],
    is_prepared: Callable[[str], bool],
) -> Omissions:
    """What `tree` lacks, given the worktree's `ignored_paths`. A prepared one is no task's work.

    A submodule hasn't moved if it is where one of `commits` has it.
    """
    found = Omissions(submodules=await _changed_submodules(worktree, commits))
    for name in ignored:
        _sort_ignored(worktree.root, name, found, is_prepared)
    if found.ignored or found.built:
        carried = await worktree.files_in(tree)
        found.ignored = sorted(set(found.ignored) - carried)
        found.built = sorted(set(found.built) - carried)
    return found


async def ignored_paths(repository: Repository) -> list[str]:
    """The ignored files, and the folders that hold nothing else."""
    found = await repository.git("ls-files", "-zoi", "--exclude-standard", "--directory")
    return [name.removesuffix("/") for name in records(found)]


async def submodules(repository: Repository, tree: str) -> dict[str, str]:
    """The commit at which a tree has each submodule."""
    commits = {}
    for record in records(await repository.git("ls-tree", "-rdz", tree)):
        about, _, name = record.partition("\t")
        mode, _, object_id = about.split()
        if mode == SUBMODULE_MODE:
            commits[name] = object_id
    return commits


def is_made_by_a_tool(root: Path, name: str) -> bool:
    """Whether a folder is named or marked as a tool's cache, or as a build's output."""
    path = root / name
    return _is_named([path.name], _CACHES + _BUILT) or _is_marked_as_a_cache(path)


def _is_marked_as_a_cache(folder: Path) -> bool:
    return any(os.path.lexists(folder / sign) for sign in _SIGNS_OF_A_CACHE)


def _sort_ignored(
    root: Path, name: str, found: Omissions, is_prepared: Callable[[str], bool]
) -> None:
    """Add the files at or under an ignored path to `found`, except for tools' caches."""
    path = root / name
    if _is_named(name.split("/"), _CACHES) or is_prepared(name):
        return
    if _is_named([path.name], _BUILT):
        found.built.append(name)
    elif path.is_symlink() or not path.is_dir():
        found.ignored.append(name)
    elif not _is_marked_as_a_cache(path):
        for child in path.glob("*"):
            _sort_ignored(root, f"{name}/{child.name}", found, is_prepared)


def _is_named(parts: list[str], patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(part, pattern) for part in parts for pattern in patterns)


async def _changed_submodules(worktree: Repository, commits: list[str]) -> list[str]:
    if not (worktree.root / ".gitmodules").exists():
        return []
    allowed: dict[str, set[str]] = {}  # the commits at which each submodule counts as unmoved
    for commit in commits:
        for name, submodule_commit in (await submodules(worktree, commit)).items():
            allowed.setdefault(name, set()).add(submodule_commit)
    changed = set()
    tasks_index = {"GIT_INDEX_FILE": str(worktree.git_dir / "index")}
    for entry in await worktree.index_entries(tasks_index):
        if entry.mode == SUBMODULE_MODE and entry.id not in allowed.get(entry.name, ()):
            changed.add(entry.name)
    for name, its_commits in allowed.items():
        if await _has_changed(worktree.root / name, its_commits):
            changed.add(name)
    return sorted(changed)


async def _has_changed(submodule: Path, allowed: set[str]) -> bool:
    if not (submodule / ".git").exists():  # It was never checked out, so it should be empty.
        return not submodule.is_dir() or any(submodule.iterdir())
    try:
        commit = await git(submodule, "rev-parse", "HEAD")
        status = await git(submodule, "status", "--porcelain", "-unormal")
    except GitError:
        return True
    return bool(status) or commit.decode().strip() not in allowed
