"""Chooses the run to publish, and refuses one that is not about the pull request."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import trio

from teamflow.errors import TeamflowError
from teamflow.forges.contract import Forge
from teamflow.reports.summary import Summary, reading, summarise
from teamflow.results import RunStatus
from teamflow.store.files import StoreError
from teamflow.store.runs.layout import RunFolder, Store
from teamflow.store.runs.reader import StoredRun
from teamflow.workspace.git import GitError, git, head


class WrongRun(TeamflowError):
    """A run has reviewed other code than the pull request's."""


@dataclass(frozen=True)
class RunToPublish:
    """A stored run, and what the reports say of it."""

    stored: StoredRun
    summary: Summary

    @classmethod
    def open(cls, folder: RunFolder) -> "RunToPublish":
        """Open it with care, since its folder may come from a fork's CI job."""
        for path in folder.path.rglob("*"):
            if path.is_symlink():
                message = f"{path} is a link, so this run could post a file from outside it."
                raise TeamflowError(message)
        with reading(folder.path):
            stored = StoredRun(folder)
        return cls(stored, summarise(stored))

    @property
    def name(self) -> str:
        return self.stored.folder.path.name

    @property
    def commit(self) -> str | None:
        """The commit that it reviewed, if it took a diff."""
        return self.summary.review.commit if self.summary.review else None


def latest_review(store: Store, forge: Forge | None, tell: Callable[[str], None]) -> RunToPublish:
    """The latest review of the pull request or, with no forge to ask, of the branch."""
    newest = store.find(None)
    branch = _ReviewedBranch(forge)
    for folder in store.runs():
        try:
            run = RunToPublish.open(folder)
        except StoreError as error:
            if folder == newest:  # It may be the one that is meant.
                raise
            tell(str(error))
            continue
        # A review that is under way may not have taken its diff yet.
        if run.summary.review and branch.has(run.commit or run.stored.header.head):
            if folder != newest:
                tell(f"Publishing run {run.name}, which is this branch's latest review.")
            return run
    raise TeamflowError(
        f"No run in {store.path} is a review of this branch. Start one with `teamflow review`, "
        "or name the run to publish. `teamflow runs` lists them."
    )


def refuse_live_run(run: RunToPublish) -> None:
    if run.stored.status is RunStatus.RUNNING:
        raise TeamflowError(f"Run {run.name} is still running. Publish it once it ends.")


def refuse_wrong_run(run: RunToPublish, forge: Forge) -> None:
    """Raise unless it has ended, and any code that it reviewed is the pull request's."""
    refuse_live_run(run)
    if run.summary.review and run.summary.review.has_uncommitted_work:
        raise WrongRun(
            f"Run {run.name} reviewed uncommitted work, which the pull request doesn't have. "
            "Commit and push it, or leave it out by giving the review's `diff` `head: HEAD`, "
            "and review again."
        )
    if run.commit and not _was_pushed(run.commit, forge):
        raise WrongRun(
            f"Run {run.name} reviewed {run.commit[:8]}, which is not a commit of "
            f"{forge.details().url}. Push it, or review that branch."
        )


def _was_pushed(commit: str, forge: Forge) -> bool:
    commit = forge.commit_behind(commit)
    if commit == forge.details().head_commit:
        return True
    return commit in (*forge.history.commits, *forge.history.former_heads)


@dataclass
class _ReviewedBranch:
    """The commits whose reviews may be published when no run is named."""

    forge: Forge | None

    def has(self, commit: str | None) -> bool:
        # HEAD counts even before it is pushed, so that its review is refused and not passed over.
        if not commit or commit == self._checked_out:
            return True
        if self.forge:
            return _was_pushed(commit, self.forge)
        return self._checked_out is None or trio.run(_is_behind_head, str(commit))

    @cached_property
    def _checked_out(self) -> str | None:
        return trio.run(head, Path.cwd())


async def _is_behind_head(commit: str) -> bool:
    try:
        await git(Path.cwd(), "merge-base", "--is-ancestor", "--", commit, "HEAD")
    except GitError:
        return False
    return True
