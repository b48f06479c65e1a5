"""The part of `teamflow publish` that is for a run's branches."""

import os
from contextlib import ExitStack, closing
from pathlib import Path

from teamflow import processes
from teamflow.cli.terminal.output import echo, note
from teamflow.errors import TeamflowError
from teamflow.forges.access import MissingSetting, checked_token
from teamflow.forges.kinds import ForgeKind
from teamflow.publishing.branches.destination import find_destination
from teamflow.publishing.branches.made import made_branches
from teamflow.publishing.branches.opener import BranchOptions, BranchReceipt, PullOpener
from teamflow.publishing.runs import RunToPublish, refuse_live_run
from teamflow.workspace import Repository

_DONE = {
    "opened": "Opened {a_pull} from {branch} into {base}.",
    "updated": "Updated {a_pull} from {branch} into {base}.",
    "unchanged": "There is already {a_pull} from {branch} into {base}, and it is up to date.",
    "closed": "Nothing was pushed: a {noun} with this very commit has been closed.",
    "merged": "Nothing was pushed: a {noun} with this very commit has been merged.",
}
_PLANNED = _DONE | {
    "opened": "Would open {a_pull} from {branch} into {base}.",
    "updated": "Would update {a_pull} from {branch} into {base}.",
}


async def publish_branches(
    run: RunToPublish, kind: ForgeKind, repo: str | None, remote: str | None, options: BranchOptions
) -> tuple[str, list[BranchReceipt]]:
    """The repository that got the pull requests, and what was done for each branch."""
    refuse_live_run(run)
    token = _token(kind, options.dry_run)
    with ExitStack() as stack:
        async with processes.supervised():
            repository = await Repository.find(Path.cwd())
            destination = await find_destination(
                repository, kind, os.environ, token=token, repo=repo, remote=remote
            )
            project = None
            if token:
                project = stack.enter_context(closing(destination.connect(token, note)))
            opener = PullOpener(run, destination, project, options, note)
            receipts = [await opener.publish(branch) for branch in made_branches(run.stored)]
    return destination.repo, receipts


def _token(kind: ForgeKind, is_dry_run: bool) -> str:
    advice = f"Set {kind.token_variable} to a token that may open a {kind.pull_noun}."
    try:
        return checked_token(os.environ.get(kind.token_variable, ""), advice)
    except MissingSetting:
        if not is_dry_run:
            raise
    note(f"With no token, this can't see whether there is a {kind.pull_noun} already.")
    return ""


def no_branch_error(run: RunToPublish) -> TeamflowError:
    return TeamflowError(
        f"Run {run.name} has made no branch to push, and its status is {run.summary.status}. "
        "`teamflow status` says why, and `teamflow runs` lists the other runs."
    )


def print_receipt(receipt: BranchReceipt, kind: ForgeKind, is_dry_run: bool) -> None:
    if is_dry_run and receipt.action in ("opened", "updated"):
        echo(f"==== {receipt.title}\n{receipt.description}\n")
    if is_dry_run and receipt.pushed:
        echo(f"Would push {receipt.commit[:8]} as {receipt.branch}.")
    noun = kind.pull_noun
    a_pull = f"a draft {noun}" if receipt.draft else f"a {noun}"
    sentence = (_PLANNED if is_dry_run else _DONE)[receipt.action]
    echo(sentence.format(a_pull=a_pull, noun=noun, branch=receipt.branch, base=receipt.base))
    if receipt.url:
        echo(receipt.url)
