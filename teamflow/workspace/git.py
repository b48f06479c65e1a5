"""Runs git so that the user's settings, hooks and variables don't change what it does.

In a task's worktree, git hides the user's uncommitted work from the task. Commands that are run
from here must see every file as it is, so they use an index and objects of teamflow's own.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

from teamflow import processes
from teamflow.errors import TeamflowError

# The user's configuration is still read, because it says what is ignored, which directories are
# safe, and how files are filtered on their way in and out.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "apply.ignoreWhitespace=no",
    "apply.whitespace=nowarn",
    "diff.indentHeuristic=true",
    "diff.renameLimit=2000",
    "diff.suppressBlankEmpty=false",
    "gc.auto=0",
    "i18n.commitEncoding=UTF-8",
    "submodule.recurse=false",
)
_SETTING_OPTIONS = tuple(part for setting in _SETTINGS for part in ("-c", setting))
_VARIABLES = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
# Those that a partial clone needs to fetch, and those that say where git and its settings are.
_KEPT_VARIABLES = (
    "GIT_ASKPASS",
    "GIT_SSH",
    "GIT_SSL",
    "GIT_CEILING",
    "GIT_CONFIG_",
    "GIT_EXEC_PATH",
)
_PRIVATE_SUFFIX = ".teamflow"
TASKS_GIT_DIR = "task.git"
# The options with which a command reads a `listing` of paths from its standard input.
PATHS_FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")
SUBMODULE_MODE = "160000"
_First = TypeVar("_First")
_Second = TypeVar("_Second")


class GitError(TeamflowError):
    """A git command that failed. The message ends with git's own."""

    def __init__(self, command: str, stderr: str):
        reason = stderr.strip()[-2000:] or "it gave no reason"
        super().__init__(f"git {command} failed: {reason}")
        self.stderr = stderr


class NotARepositoryError(TeamflowError):
    """A folder that is in no git work tree."""


async def git(
    cwd: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """Run git in whichever repository holds `cwd`, and return what it printed."""
    finished = await processes.run(
        ["git", *_SETTING_OPTIONS, *arguments],
        cwd=cwd,
        env=_environment(cwd, env or {}),
        stdin=stdin,
        max_output=sys.maxsize,
    )
    if finished.exit_code:
        command = next(word for word in arguments if word[0] != "-" and "=" not in word)
        raise GitError(command, finished.stderr)
    return finished.stdout


async def both(first: Awaitable[_First], second: Awaitable[_Second]) -> tuple[_First, _Second]:
    """Do two pieces of work side by side, as each may take a look at every file.

    If both fail, only one's error is raised, so that callers can catch it as usual.
    """
    results: list[Any] = [None, None]

    async def finish(position: int, work: Awaitable[Any]) -> None:
        results[position] = await work

    try:
        async with processes.nursery() as nursery:
            nursery.start_soon(finish, 0, first)
            nursery.start_soon(finish, 1, second)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return results[0], results[1]


def _environment(cwd: Path, given: Mapping[str, str]) -> dict[str, str]:
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
    }
    env.update(_VARIABLES)
    if "GIT_DIR" not in given and (private := _private_folder_around(cwd)):
        env.update(_unhidden_view(private))
    env.update(given)
    return env


def private_folder(worktree: Path) -> Path:
    """The folder beside a worktree that holds its git directory and teamflow's notes on it."""
    return worktree.parent / (worktree.name + _PRIVATE_SUFFIX)


def _private_folder_around(cwd: Path) -> Path | None:
    """The private folder of the worktree that holds `cwd`, if the nearest repository is one."""
    for folder in (cwd, *cwd.parents):
        if not os.path.lexists(folder / ".git"):
            continue
        private = private_folder(folder)
        if os.path.lexists(private / TASKS_GIT_DIR):
            return private
        return None
    return None


def _unhidden_view(private: Path) -> dict[str, str]:
    """The variables with which git sees a worktree's files as they are."""
    include = f"include.path={private / 'config'}".replace("'", r"'\''")
    inherited = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    return {
        "GIT_INDEX_FILE": str(private / "index"),
        "GIT_OBJECT_DIRECTORY": str(private / "objects"),
        "GIT_CONFIG_PARAMETERS": f"{inherited} '{include}'".strip(),
    }


def listing(names: Iterable[str]) -> bytes:
    """Paths as a git command reads them under `-z`."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def records(output: bytes) -> list[str]:
    """What a git command printed under `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def record_groups(output: bytes, size: int) -> list[list[str]]:
    """The `records` of a command that prints `size` of them for each thing that it lists."""
    fields = records(output)
    return [fields[start : start + size] for start in range(0, len(fields), size)]


def within(paths: Iterable[str]) -> Callable[[str], bool]:
    """A test of whether a name is one of these paths, or is inside one."""
    folders = tuple(f"{path}/" for path in paths)
    return lambda name: f"{name}/".startswith(folders)


class IndexEntry(NamedTuple):
    """One file in an index. Its stage is "0", unless a merge has left it in conflict."""

    mode: str
    id: str
    stage: str
    name: str

    def __str__(self) -> str:
        """The entry as `git update-index --index-info` reads it."""
        return f"{self.mode} {self.id} {self.stage}\t{self.name}"


def borrow(objects: Path, lenders: list[Path]) -> None:
    """Let git read, through the object folder `objects`, all that is in the folders `lenders`."""
    alternates = objects / "info" / "alternates"
    alternates.parent.mkdir(parents=True, exist_ok=True)
    with alternates.open("a+b") as file:
        file.seek(0)
        known = file.readlines()
        lines = [os.fsencode(lender) + b"\n" for lender in lenders]
        file.writelines(line for line in lines if line not in known)


@dataclass(frozen=True)
class Repository:
    """One work tree. Commands name it outright, so they can't fall through to one around it."""

    root: Path
    git_dir: Path
    common_dir: Path
    objects: Path | None = None  # where new objects go, if not into the repository
    as_task: bool = False  # in a worktree: see it as its task does

    @property
    def private(self) -> Path | None:
        """A worktree's private folder, if commands are to use teamflow's index and objects."""
        folder = self.git_dir.parent
        is_worktree = self.git_dir.name == TASKS_GIT_DIR and folder.name.endswith(_PRIVATE_SUFFIX)
        if is_worktree and not self.as_task:
            return folder
        return None

    @property
    def index(self) -> Path:
        return (self.private or self.git_dir) / "index"

    @property
    def may_be_sparse(self) -> bool:
        """False if it can't be a sparse checkout, which leaves some tracked files off the disk."""
        return (self.git_dir / "info" / "sparse-checkout").exists()

    @classmethod
    async def find(cls, cwd: Path) -> Repository:
        """The repository whose work tree holds `cwd`."""
        try:
            found = await git(
                cwd, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir"
            )
        except GitError as error:
            if "not a git repository" not in error.stderr and "work tree" not in error.stderr:
                raise
            raise NotARepositoryError(
                f"{cwd} is not in a git repository. Run teamflow in one, or run `git init`."
            ) from None
        paths = [(cwd / os.fsdecode(line)).resolve() for line in found.split(b"\n")]
        return cls(root=paths[0], git_dir=paths[1], common_dir=paths[2])

    async def git(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        """Run git here, and return what it printed."""
        variables = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.root)}
        if self.private:
            variables |= _unhidden_view(self.private)
        if self.objects:
            variables["GIT_OBJECT_DIRECTORY"] = str(self.objects)
        return await git(self.root, *arguments, stdin=stdin, env={**variables, **(env or {})})

    def apart(self, objects: Path) -> Repository:
        """This repository, but all objects that git makes go to the folder `objects`.

        The folder may be used again, by any number of callers, to read what was put there.
        """
        usual_objects = (self.private or self.common_dir) / "objects"
        borrow(objects, [self.objects or usual_objects])
        return replace(self, objects=objects)

    @contextmanager
    def for_now(self) -> Iterator[Repository]:
        """This repository, but the objects that git makes are gone when the block ends."""
        with TemporaryDirectory(prefix="teamflow-") as scratch:
            yield self.apart(Path(scratch))

    async def line(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> str:
        """Run a git command that prints one line, such as an id."""
        return os.fsdecode(await self.git(*arguments, stdin=stdin, env=env)).strip()

    async def succeeds(self, *arguments: str, stdin: bytes = b"") -> bool:
        """Run a git command that answers a question by its exit code."""
        try:
            await self.git(*arguments, stdin=stdin)
        except GitError:
            return False
        return True

    async def index_entries(self, env: Mapping[str, str] | None = None) -> list[IndexEntry]:
        """The files in the index, or in another index that `env` names."""
        return await self._entries("--stage", env)

    async def unmerged_entries(self, env: Mapping[str, str]) -> list[IndexEntry]:
        """Each version of the files that a merge has left in conflict."""
        return await self._entries("--unmerged", env)

    async def _entries(self, which: str, env: Mapping[str, str] | None) -> list[IndexEntry]:
        entries = []
        for record in records(await self.git("ls-files", which, "-z", env=env)):
            about, _, name = record.partition("\t")
            mode, object_id, stage = about.split()
            entries.append(IndexEntry(mode, object_id, stage, name))
        return entries

    async def untracked(self, env: Mapping[str, str] | None = None) -> list[str]:
        """The files that are neither tracked nor ignored. A repository within ends in a slash."""
        return records(await self.git("ls-files", "-z", "--others", "--exclude-standard", env=env))

    async def files_in(self, tree: str) -> set[str]:
        return set(records(await self.git("ls-tree", "-rz", "--name-only", tree)))

    async def resolve(self, revision: str, kind: str = "commit") -> str | None:
        """The id of the commit or tree that `revision` names, if there is one."""
        try:
            return await self.line(
                "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{{kind}}}"
            )
        except GitError:
            return None

    async def refs(self) -> dict[str, str]:
        """Each ref's id, or for a symbolic ref "ref: " and its target, as git stores them."""
        value = "%(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)"
        found = await self.git("for-each-ref", f"--format=%(refname) {value}")
        refs = {}
        for line in found.splitlines():
            name, _, target = os.fsdecode(line).partition(" ")
            refs[name] = target
        return refs

    async def diff(self, old: str, new: str, *options: str, attributes: str = "") -> bytes:
        """Compare two trees with `attributes` in place of the user's and the repository's.

        A change could otherwise hide its files from review by marking them `-diff`.
        """
        with TemporaryDirectory(prefix="teamflow-") as scratch:
            # An empty work tree and no index leave git no `.gitattributes` to read.
            empty = replace(self, root=Path(scratch))
            (empty.root / "attributes").write_text(attributes)
            return await empty.git(
                *("-c", f"core.attributesFile={scratch}/attributes"),
                *("-c", f"core.quotePath={bool(attributes)}"),
                *("-c", "core.bigFileThreshold=512m"),
                *("diff-tree", "-r", "--full-index", "--ignore-submodules=none"),
                *(*options, old, new, "--"),
                env={"GIT_INDEX_FILE": f"{scratch}/index", "GIT_ATTR_NOSYSTEM": "1"},
            )


async def repository_root(cwd: Path) -> Path:
    return (await Repository.find(cwd)).root


async def head(cwd: Path) -> str | None:
    """The commit that is checked out: None outside git, without git, or before the first commit."""
    try:
        commit = await git(cwd, "rev-parse", "--verify", "--quiet", "HEAD")
    except TeamflowError:
        return None
    return commit.decode().strip()
