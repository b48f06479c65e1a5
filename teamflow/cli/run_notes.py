"""`teamflow publish notes`, and `teamflow report --commit`, which reads them back."""

import os
from pathlib import Path

import trio

from teamflow import processes
from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.find_run import find_run
from teamflow.cli.terminal.output import echo, echo_json, note
from teamflow.errors import TeamflowError
from teamflow.forges.kinds import KINDS
from teamflow.forges.remotes import address_of, main_remote
from teamflow.publishing.git_remote import GitRemote, RemoteError, choose_remote
from teamflow.publishing.notes import notes_for, read_notes, record, share
from teamflow.publishing.runs import RunToPublish
from teamflow.reports.formats.json import dump_json
from teamflow.reports.run_note import RunNote, as_markdown
from teamflow.store.runs.layout import Store
from teamflow.workspace import Repository


def publish_notes(
    store: str | None,
    run: str | None,
    remote: str | None,
    *,
    is_local: bool,
    is_dry_run: bool,
    as_json: bool,
) -> ExitCode:
    chosen = RunToPublish.open(find_run(Store.locate(store), run))
    try:
        notes, remote = trio.run(_record_and_share, chosen, remote, is_local, is_dry_run)
    except RemoteError as error:
        note(f"The run is recorded in this clone, but the note was not pushed. {error}")
        return ExitCode.INCOMPLETE
    if as_json:
        echo_json({"notes": notes, "remote": remote})
        return ExitCode.PASSED
    for commit, run_note in notes.items():
        if is_dry_run:
            echo(as_markdown(run_note))
        verb = "Would record" if is_dry_run else "Recorded"
        where = f"here and on {remote}" if remote else "in this clone only"
        echo(f"{verb} run {chosen.name} on {commit[:8]}, {where}.")
    return ExitCode.PASSED


async def _record_and_share(
    run: RunToPublish, remote: str | None, is_local: bool, is_dry_run: bool
) -> tuple[dict[str, RunNote], str | None]:
    """The notes by their commits, and the remote that they go to, if any."""
    async with processes.supervised():
        repository = await Repository.find(Path.cwd())
        notes = await notes_for(run, repository)
        if not is_local and (remote or await main_remote(repository)):
            remote = await choose_remote(repository, remote)
        if not is_dry_run:
            await record(repository, notes)
            if remote:
                await share(await _with_any_token(repository, remote), notes)
    return notes, remote


async def report_on_commit(revision: str, format: str) -> str:
    if format not in ("markdown", "json"):
        raise TeamflowError(
            f"A note has too little for a report in {format}. Use markdown or json."
        )
    async with processes.supervised():
        repository = await Repository.find(Path.cwd())
        remote = None
        if await main_remote(repository):
            remote = await _with_any_token(repository, await choose_remote(repository, None))
        commit, notes = await read_notes(repository, remote, revision, note)
    if format == "json":
        return dump_json({"commit": commit, "runs": notes})
    return "\n".join(map(as_markdown, notes))


async def _with_any_token(repository: Repository, remote: str) -> GitRemote:
    """In CI, a forge's token may be the only sign-in that can push."""
    address = await address_of(repository, remote)
    for kind in KINDS:
        token = os.environ.get(kind.token_variable, "").strip()
        sites = kind.sites_for_token(os.environ)
        if token and address and address.site in sites:
            return GitRemote(repository, remote, token, sites)
    return GitRemote(repository, remote)
