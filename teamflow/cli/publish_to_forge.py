"""`teamflow publish github` and `gitlab`: decides between a run's review and its branches."""

import os
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any

import trio

from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.find_run import find_run
from teamflow.cli.publish_branches import no_branch_error, print_receipt, publish_branches
from teamflow.cli.terminal.output import echo, echo_json, note
from teamflow.errors import TeamflowError
from teamflow.forges.access import MissingSetting, PullRequest
from teamflow.forges.contract import Forge, ForgeError
from teamflow.forges.github.forge import GitHubForge
from teamflow.forges.github.pull_request import find_pull_request, number_of_job
from teamflow.forges.gitlab.forge import GitLabForge
from teamflow.forges.gitlab.merge_request import find_merge_request, number_of_pipeline
from teamflow.forges.kinds import GITHUB, ForgeKind
from teamflow.publishing.branches.made import made_branches, was_to_commit
from teamflow.publishing.branches.opener import BranchOptions
from teamflow.publishing.git_remote import RemoteError
from teamflow.publishing.publisher import PartlyPosted, PublishOptions, Receipt, publish
from teamflow.publishing.rehearsal import PlannedWrite, RehearsalForge
from teamflow.publishing.runs import RunToPublish, WrongRun, latest_review, refuse_wrong_run
from teamflow.store.runs.layout import Store
from teamflow.text import pluralise


@dataclass(frozen=True)
class PublishFlags:
    """The command's arguments, under the same names for both forges."""

    repo: str | None
    number: int | None
    author: str | None
    run: str | None
    max_comments: int
    report_url: str | None
    draft: bool | None
    base: str | None
    remote: str | None
    push: bool
    dry_run: bool
    as_json: bool
    store: str | None

    @property
    def are_for_a_branch(self) -> bool:
        return bool(self.push or self.base or self.remote) or self.draft is not None


def publish_to_forge(kind: ForgeKind, flags: PublishFlags) -> ExitCode:
    result: dict[str, Any] = {}  # what `--json` prints
    number_in_job = number_of_job if kind is GITHUB else number_of_pipeline
    names_a_pull = bool(flags.number or number_in_job(os.environ))
    if run := _run_with_branches(flags, names_a_pull):
        code = _publish_branches(kind, flags, run, names_a_pull, result)
    else:
        code = _post_review(kind, flags, result)
    if result and flags.as_json:
        echo_json(result)
    return code


def _run_with_branches(flags: PublishFlags, names_a_pull: bool) -> RunToPublish | None:
    """The run whose branches are to be published, unless only a review is."""
    # A pull request's job may hold a run's folder from a fork, which must not get anything pushed.
    if names_a_pull and not flags.push:
        if flags.are_for_a_branch:
            raise TeamflowError(
                "--draft, --ready, --base and --remote are for a run's branch. To publish that "
                "although a pull request is named, add --push."
            )
        return None
    store = Store.locate(flags.store)
    run = RunToPublish.open(store.find(flags.run))
    if made_branches(run.stored):
        find_run(store, flags.run)  # It says so if another run may be meant.
        return run
    if flags.are_for_a_branch or (was_to_commit(run.stored) and not run.summary.review):
        raise no_branch_error(run)
    return None


def _publish_branches(
    kind: ForgeKind,
    flags: PublishFlags,
    run: RunToPublish,
    names_a_pull: bool,
    result: dict[str, Any],
) -> ExitCode:
    """Then post the run's review, if it has one: where that is asked for, or on what is new."""
    options = BranchOptions(flags.base, flags.draft, flags.dry_run)
    try:
        repo, receipts = trio.run(publish_branches, run, kind, flags.repo, flags.remote, options)
    except (ForgeError, RemoteError) as error:
        note(f"The branch was not published. {error}")
        note("Nothing is lost: publishing again does only what is missing.")
        return ExitCode.INCOMPLETE
    result["pull_requests"] = list(map(asdict, receipts))
    if not flags.as_json:
        for receipt in receipts:
            print_receipt(receipt, kind, flags.dry_run)
    if not run.summary.review:
        return ExitCode.PASSED

    flags = replace(flags, run=str(run.stored.folder.path))
    if names_a_pull:
        return _post_review(kind, flags, result)
    try:
        return _post_review(kind, replace(flags, repo=repo, number=receipts[-1].number), result)
    except WrongRun as error:
        note(f"The run's review was not posted there. {error}")
        return ExitCode.PASSED


def _post_review(kind: ForgeKind, flags: PublishFlags, result: dict[str, Any]) -> ExitCode:
    forge_class = GitHubForge if kind is GITHUB else GitLabForge
    pull_request = _locate(kind, flags)
    real: Forge | None = forge_class(pull_request, note) if pull_request else None
    report_url = flags.report_url or (pull_request.job_url if pull_request else None)
    store = Store.locate(flags.store)
    try:
        with closing(real) if real else nullcontext():
            if flags.run:
                run = RunToPublish.open(store.find(flags.run))
            else:
                run = latest_review(store, real, note)
            rehearsal = RehearsalForge(forge_class.style, real, run)
            forge = real if real and not flags.dry_run else rehearsal
            refuse_wrong_run(run, forge)
            receipt = publish(run, forge, PublishOptions(flags.max_comments, report_url), note)
    except (ForgeError, PartlyPosted) as error:
        note(f"The review was not posted. {error}" if isinstance(error, ForgeError) else str(error))
        note("Nothing is lost: publishing again posts only what is missing.")
        return ExitCode.INCOMPLETE

    if "pull_requests" not in result and made_branches(run.stored):
        note(f"The run also made a branch. To open a {kind.pull_noun} for it, add --push.")
    result |= asdict(receipt)
    if flags.dry_run:
        result |= {"summary": None, "planned": list(map(asdict, rehearsal.planned))}
        if not flags.as_json:
            _print_plan(receipt, rehearsal.planned)
        return ExitCode.PASSED
    if not flags.as_json:
        echo(_describe_receipt(receipt, "Posted"))
    # In CI, this is the last step that can stop the merge.
    return ExitCode.INCOMPLETE if receipt.blockers else ExitCode.PASSED


def _locate(kind: ForgeKind, flags: PublishFlags) -> PullRequest | None:
    """The pull request, which only a dry run can do without."""
    find = find_pull_request if kind is GITHUB else find_merge_request
    try:
        return find(os.environ, flags.repo, flags.number, flags.author)
    except MissingSetting:
        if not flags.dry_run:
            raise
    note("With no token or no pull request, this shows what one with no comments would get.")
    return None


def _print_plan(receipt: Receipt, planned: list[PlannedWrite]) -> None:
    for write in planned:
        place = ":".join(str(part) for part in (write.path, write.line) if part)
        echo(f"==== {write.action} {place}".rstrip())
        if write.body:
            _marker, _, text = write.body.partition("\n")
            echo(f"{text}\n")
    echo(_describe_receipt(receipt, "Would post"))


def _describe_receipt(receipt: Receipt, verb: str) -> str:
    if receipt.superseded:
        return "Its result wasn't posted: the pull request already has a later review."
    return (
        f"{verb} {pluralise(receipt.new, 'new inline comment')}; "
        f"{receipt.repeated:,} already there, {receipt.updated:,} updated, "
        f"{receipt.in_summary:,} only in the summary, {receipt.gone:,} gone.\n{receipt.summary}"
    ).rstrip()
