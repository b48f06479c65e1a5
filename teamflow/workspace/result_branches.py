"""Puts a run's result on a branch of the user's, as one commit. Their checkout is never touched."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.workspace.branches import candidate_names, checked_out_branches, copy_objects
from teamflow.workspace.git import GitError, Repository

HEADS = "refs/heads/"
_ROLES = ("AUTHOR", "COMMITTER")
_STAND_IN = {"NAME": "teamflow", "EMAIL": "teamflow@localhost"}


@dataclass(frozen=True)
class WantedCommit:
    """All that makes a commit the same as one that was made before, whenever that was."""

    tree: str
    parent: str | None
    message: str


def record_name(ref: str) -> str:
    """The name under which a run keeps what it has put on a branch."""
    return f"branches/{digest(ref)}"


async def branch_ref(repository: Repository, name: str) -> str:
    """The full name of a branch, or an error if git would not take it."""
    short = name.strip().removeprefix(HEADS)
    is_reserved = short in ("HEAD", "@") or short.startswith("-") or "\0" in short
    if is_reserved or not await repository.succeeds("check-ref-format", HEADS + short):
        raise TeamflowError(
            f"{name!r} can't be the name of a branch. Use words of letters and digits, joined by "
            "- or /, as in fix/empty-cart."
        )
    return HEADS + short


async def identity(repository: Repository, env: Mapping[str, str]) -> tuple[dict[str, str], bool]:
    """The variables with which to commit, and whether git knows who the user is."""
    prefixes = tuple(f"GIT_{role}_" for role in _ROLES)
    given = {name: value for name, value in env.items() if name.startswith(prefixes)}
    is_known = True
    for role in _ROLES:
        try:
            await repository.git("var", f"GIT_{role}_IDENT", env=given)
        except GitError:  # as on a hosted runner, where failing would lose the work
            given |= {f"GIT_{role}_{part}": value for part, value in _STAND_IN.items()}
            is_known = False
    return given, is_known


async def make_commit(
    scratch: Repository, user: Repository, wanted: WantedCommit, env: Mapping[str, str]
) -> str:
    """Make a commit from `scratch`'s objects, and give the user's repository just what it needs."""
    command = ["commit-tree", wanted.tree]
    parents = [wanted.parent] if wanted.parent else []
    for parent in parents:
        command += ["-p", parent]
    # Unlike `git commit`, this command doesn't read the setting.
    if await user.line("config", "--type=bool", "--default=false", "commit.gpgSign") == "true":
        command.append("--gpg-sign")
    message = f"{wanted.message}\n".encode(errors="replace")
    commit = await scratch.line(*command, stdin=message, env=env)
    await copy_objects(scratch, user, parents, [commit])
    return commit


async def choose_branch(
    user: Repository, wanted: str, is_usable: Callable[[str, str, bool], bool]
) -> tuple[str, str | None]:
    """The first name like `wanted` that is free or usable, and the commit that it has now.

    `is_usable` is given a branch that exists, its commit, and whether it is checked out.
    """
    targets = await user.refs()
    checked_out = await checked_out_branches(user)
    for name in candidate_names(wanted, targets):
        if name in targets:
            if is_usable(name, targets[name], name in checked_out):
                return name, targets[name]
        elif name not in checked_out:  # A branch with no commit yet may be checked out too.
            return name, None
    raise AssertionError("the names never run out")
