"""Decides, from git's history alone, what to push and which branch it is to be merged into."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from teamflow.errors import TeamflowError
from teamflow.publishing.branches.made import MadeBranch
from teamflow.publishing.git_remote import GitRemote, RemoteError
from teamflow.runner.worktrees import copied_secrets
from teamflow.store.masking import Masker
from teamflow.store.runs.layout import RunFolder
from teamflow.store.secret_names import is_common_knowledge
from teamflow.text import pluralise
from teamflow.workspace import Repository


@dataclass(frozen=True)
class BaseBranch:
    """The branch that a pull request is to be merged into, as the remote has it now."""

    name: str
    commit: str


async def local_tip(repository: Repository, branch: MadeBranch) -> str:
    """The commit to push: the run's, with whatever the user has since done to its branch."""
    if not await repository.resolve(branch.commit):
        raise TeamflowError(
            f"This repository doesn't have the commit of the branch {branch.name}. "
            "Publish it from the clone in which the run made it."
        )
    ref = f"refs/heads/{branch.name}"
    if not await repository.succeeds("check-ref-format", ref):
        raise TeamflowError(f"The run is damaged: '{branch.name}' is not a branch's name.")
    tip = await repository.resolve(ref)
    if tip is None:
        return branch.commit
    if await is_ancestor(repository, branch.commit, tip):
        return tip
    if branch.commit in await repository.line("rev-list", "--walk-reflogs", ref, "--"):
        return tip  # It was amended or rebased.
    raise TeamflowError(
        f"The branch {branch.name} is no longer the one that the run made. Rename it, and "
        f"the run's commit {branch.commit[:8]} will be pushed under that name."
    )


async def choose_base(
    remote: GitRemote, branch: MadeBranch, tip: str, named: str | None
) -> BaseBranch:
    """The named branch, or else the one that the run started from, or else the default one."""
    default = await remote.default_branch()
    if branch.name in (default, named):
        raise TeamflowError(f"{branch.name} is a branch to merge into, so it isn't pushed to.")
    if named:
        if commit := await remote.fetch(f"refs/heads/{named}"):
            return BaseBranch(named, commit)
        raise TeamflowError(f"The remote '{remote.name}' has no branch {named}.")

    bases = []
    for name in dict.fromkeys(filter(None, (branch.start_branch, default))):
        if name != branch.name and (commit := await remote.fetch(f"refs/heads/{name}")):
            bases.append(BaseBranch(name, commit))
    if not bases:
        raise TeamflowError("Name the branch that it is to be merged into, with --base BRANCH.")

    start = await _start_of(remote.repository, branch, tip)
    for base in bases:
        if not start or await is_ancestor(remote.repository, start, base.commit):
            return base
    unpushed = await _only_in(remote.repository, str(start), bases[0].commit)
    raise TeamflowError(
        f"The branch {branch.name} starts from {pluralise(len(unpushed), 'commit')} that "
        f"{remote.name}/{bases[0].name} doesn't have. Push them first, or pass "
        f"--base {bases[0].name} to make them part of the pull request."
    )


async def _start_of(repository: Repository, branch: MadeBranch, tip: str) -> str | None:
    """What the run's work rests on, unless the user has moved it off that."""
    if branch.start and await is_ancestor(repository, branch.start, tip):
        return branch.start
    return None


async def needs_a_push(
    remote: GitRemote,
    branch: MadeBranch,
    tip: str,
    there: str | None,
    base: BaseBranch,
    replaceable: Callable[[], set[str]],
) -> bool:
    """Raise if a push would take away a commit that the run didn't make."""
    if there is None:
        return True
    if await is_ancestor(remote.repository, tip, there):
        return False
    lost = await _only_in(remote.repository, there, tip, base.commit)
    if theirs := set(lost) - replaceable():
        raise RemoteError(
            f"{remote.name}/{branch.name} has {pluralise(len(theirs), 'commit')} that this run "
            f"didn't make, so nothing was pushed. Merge them into {branch.name}, or rebase it "
            "on them."
        )
    return True


async def refuse_secrets(
    repository: Repository, run: RunFolder, branch: str, tip: str, *public: str
) -> None:
    """Raise if a commit that is about to be pushed adds a secret that the run's agents could read.

    They have the environment and the copied files, and may have been talked into writing one down.
    """
    options = ["--patch", "--text", "--no-ext-diff", "--no-textconv", "--no-color", "--format=%B"]
    options += ["--output-indicator-old=\x01", "--output-indicator-context=\x01"]
    log = await repository.git("log", *options, tip, "--not", *public, "--")
    lines = log.decode(errors="replace").split("\n")
    added = "\n".join(line for line in lines if not line.startswith("\x01"))
    if name := _secret_in(added, os.environ.items()):
        raise TeamflowError(
            f"The branch {branch} holds the value of {name}, so nothing was pushed. Take it "
            "out of the commit. If it is no secret, publish without that variable."
        )
    for file in copied_secrets.copied_by(run, Masker(os.environ)):
        if name := _secret_in(added, copied_secrets.variables_in(file)):
            raise TeamflowError(
                f"The branch {branch} holds the value of {name} from {file}, so nothing was "
                "pushed. Take it out of the commit. If it is no secret, push the branch yourself, "
                "and publish again."
            )


def _secret_in(text: str, variables: Iterable[tuple[str, str]]) -> str | None:
    """The name of a variable whose secret the text holds."""
    for name, value in variables:
        if not is_common_knowledge(name, value) and Masker({name: value}).text(text) != text:
            return name
    return None


async def is_ancestor(repository: Repository, older: str, newer: str) -> bool:
    return await repository.succeeds("merge-base", "--is-ancestor", "--", older, newer)


async def _only_in(repository: Repository, commit: str, *others: str) -> list[str]:
    excluded = [f"^{other}" for other in others]
    return (await repository.line("rev-list", "--end-of-options", commit, *excluded)).split()
