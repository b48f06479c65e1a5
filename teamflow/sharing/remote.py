"""Asks a repository for its refs and commits, with the user's own git and sign-in."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import trio

from teamflow import processes
from teamflow.errors import TeamflowError, suggest
from teamflow.sharing.address import RemoteRef
from teamflow.text import one_line
from teamflow.workspace.git import GitError, git

ANSWER_SECONDS = 60  # for a list of refs
FETCH_SECONDS = 300

# A copy is the same on every machine, and its `.gitattributes` starts none of the user's filters.
_AS_COMMITTED = "* -text -filter -ident -working-tree-encoding\n"
_SIGN_IN_FAILURE = re.compile(
    r"(?i)authentication|could not read (username|password)|permission denied|host key|: 40[13]"
)


class NoSuchCommit(TeamflowError):
    """The repository has answered, and lacks the commit."""


def list_refs(source: RemoteRef) -> dict[str, str]:
    """The commit of each tag and branch, by its full name."""
    is_elsewhere = source.ref == "HEAD" or source.ref.startswith("refs/")
    kinds = () if is_elsewhere else ("--tags", "--heads")
    with TemporaryDirectory(prefix="teamflow-") as scratch:
        try:
            listing = _git(
                Path(scratch),
                "ls-remote",
                *kinds,
                "--",
                source.url_as_typed,
                seconds=ANSWER_SECONDS,
            )
        except GitError as error:
            raise _unreachable(source, error) from None
    refs = {}
    for line in listing.splitlines():
        commit, _, name = line.partition("\t")
        refs[name.removesuffix("^{}")] = commit  # An annotated tag's commit comes after the tag.
    return refs


def commit_of(source: RemoteRef, refs: Mapping[str, str]) -> str:
    """As in git, a tag wins over a branch of the same name."""
    for prefix in ("", "refs/tags/", "refs/heads/"):
        if prefix + source.ref in refs:
            return refs[prefix + source.ref]
    hint = suggest(source.ref, {re.sub("^refs/(tags|heads)/", "", name) for name in refs})
    if re.fullmatch("[0-9a-f]{7,}", source.ref):
        hint = "Give a commit by its whole id."
    raise TeamflowError(f"{source.url} has no tag or branch '{source.ref}'. {hint}")


def download(source: RemoteRef, commit: str, scratch: Path) -> Path:
    """Put a commit's files in a new folder under the empty folder `scratch`, and return that."""
    hashes = "sha1" if len(commit) == 40 else "sha256"
    _git(scratch, "init", "--quiet", "--bare", "--template=", f"--object-format={hashes}")
    _fetch(source, commit, scratch)
    try:
        _git(scratch, "read-tree", f"{commit}^{{commit}}")
    except GitError:
        raise NoSuchCommit(f"{source.url} has no commit {commit}.") from None
    (scratch / "git/info").mkdir(exist_ok=True)
    (scratch / "git/info/attributes").write_text(_AS_COMMITTED)
    files = scratch / "files"
    files.mkdir()
    _git(scratch, "--work-tree=files", "-c", "core.symlinks=true", "checkout-index", "--all")
    return files


def _fetch(source: RemoteRef, commit: str, scratch: Path) -> None:
    fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
    try:
        _git(scratch, *fetch, "--depth=1", "--", source.url_as_typed, commit)
    except _NoAnswer as error:
        raise _unreachable(source, error) from None
    except GitError:
        # Some servers can't be asked for a commit by its id, or for a part of the history.
        everything = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        try:
            _git(scratch, *fetch, "--", source.url_as_typed, *everything)
        except GitError as error:
            raise _unreachable(source, error) from None


def _unreachable(source: RemoteRef, error: GitError) -> TeamflowError:
    reason = one_line(source.masked(error.stderr).replace("fatal: ", ""), 400).rstrip(".")
    cure = "Check the address and the network."
    if _SIGN_IN_FAILURE.search(error.stderr):
        cure = "teamflow never asks for a password: give git a credential helper, or ssh an agent."
    return TeamflowError(
        f"Can't fetch {source.url}: {reason}. {cure} To try it: git ls-remote {source.url}"
    )


def _git(scratch: Path, *arguments: str, seconds: float = FETCH_SECONDS) -> str:
    """Run git on the repository in `scratch`, and wait. A recipe is loaded by plain functions."""
    if not trio.lowlevel.in_trio_run():
        return trio.run(_git_in_time, scratch, arguments, seconds)
    with ThreadPoolExecutor(1) as thread:  # One trio run can't be started inside another.
        return thread.submit(trio.run, _git_in_time, scratch, arguments, seconds).result()


async def _git_in_time(scratch: Path, arguments: tuple[str, ...], seconds: float) -> str:
    # A child has no terminal, so neither git nor ssh can ask there. That leaves their windows.
    env = {"GIT_DIR": str(scratch / "git")}
    if os.environ.get("CI") or not os.isatty(2):
        env |= {"GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never", "SSH_ASKPASS": ""}
    async with processes.supervised():
        with trio.move_on_after(seconds):
            return os.fsdecode(await git(scratch, *arguments, env=env))
    raise _NoAnswer(seconds)


class _NoAnswer(GitError):
    def __init__(self, seconds: float):
        super().__init__("fetch", f"it gave no answer in {seconds:g} seconds")
