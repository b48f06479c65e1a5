"""Records a run on its commit in git notes, shares them through a remote, and reads them back."""

import os
from collections.abc import Callable
from contextlib import suppress

from teamflow.errors import TeamflowError
from teamflow.publishing.branches.commits import is_ancestor
from teamflow.publishing.branches.made import made_branches
from teamflow.publishing.git_remote import GitRemote, RemoteError
from teamflow.publishing.runs import RunToPublish, refuse_live_run
from teamflow.reports.run_note import RunNote, as_line, note_of, read_lines
from teamflow.text import pluralise
from teamflow.workspace.git import GitError, Repository, records
from teamflow.workspace.result_branches import identity

NOTES_REF = "refs/notes/teamflow"
_MOST_TRIES = 8


async def notes_for(run: RunToPublish, repository: Repository) -> dict[str, RunNote]:
    """By commit: those that the run made, or else the one that it reviewed or ran on."""
    refuse_live_run(run)
    branches = [branch for branch in made_branches(run.stored) if not branch.is_mocked]
    review = run.summary.review
    if not branches and review and review.has_uncommitted_work:
        raise TeamflowError(
            f"Run {run.name} reviewed uncommitted work, so its verdict is on no commit. "
            "Commit the work, and review again."
        )
    starts: dict[str | None, str | None] = {branch.commit: branch.start for branch in branches}
    notes = {}
    for commit in list(starts) or [run.commit or run.stored.header.head]:
        found = await repository.resolve(commit) if commit else None
        if not found:
            raise TeamflowError(f"Run {run.name} is about no commit that this repository has.")
        files = list(review.files) if review else []
        if commit in starts:
            files = await _changed_files(repository, starts[commit], found)
        notes[found] = note_of(run.summary, run.stored.header.ended, files)
    return notes


async def _changed_files(repository: Repository, start: str | None, commit: str) -> list[str]:
    options = ["-r", "-z", "--root", "--name-only", "--no-commit-id", "--end-of-options"]
    return records(await repository.git("diff-tree", *options, *filter(None, (start, commit))))


async def record(repository: Repository, notes: dict[str, RunNote]) -> None:
    """Add them to this clone's notes. Each replaces any earlier one of its run."""
    for commit, note in notes.items():
        lines = (await _note_text(repository, NOTES_REF, commit)).splitlines()
        if as_line(note) in lines:
            continue
        others = [line for line in lines if not _is_of_run(line, note["run"])]
        text = "\n".join([*others, as_line(note)])
        await _git_notes(repository, "add", "--force", "--file=-", commit, stdin=text.encode())


async def share(remote: GitRemote, notes: dict[str, RunNote]) -> None:
    """Record them, and push until the remote has them. Others may be doing the same."""
    repository = remote.repository
    failure: TeamflowError = RemoteError("Other notes kept arriving. Try again.")
    refused_at: list[str | None] = []
    for _ in range(_MOST_TRIES):
        theirs = await remote.fetch(NOTES_REF)
        if theirs and await _has_all(repository, theirs, notes):
            return
        if theirs in refused_at:  # Nobody has got in between, so another try would be refused too.
            break
        try:
            if theirs:
                await _git_notes(repository, "merge", "--quiet", "--strategy=cat_sort_uniq", theirs)
            await record(repository, notes)
            ours = await repository.resolve(NOTES_REF)
            if ours and (not theirs or await is_ancestor(repository, theirs, ours)):
                await remote.push(ours, NOTES_REF, replacing=theirs)
        except GitError as error:
            failure = error
        except RemoteError as error:
            failure = error
            refused_at.append(theirs)
    raise failure


async def read_notes(
    repository: Repository, remote: GitRemote | None, revision: str, tell: Callable[[str], None]
) -> tuple[str, list[RunNote]]:
    """A commit and its notes, from this clone and the remote, since a clone doesn't fetch notes."""
    commit = await repository.resolve(revision)
    if not commit:
        raise TeamflowError(f"There is no commit '{revision}' here. Fetch it first.")
    text = await _note_text(repository, NOTES_REF, commit)
    try:
        if remote and (theirs := await remote.fetch(NOTES_REF)):
            text += "\n" + await _note_text(repository, theirs, commit)
    except RemoteError as error:
        tell(f"Only this clone's notes were read. {error}")
    notes, unreadable = read_lines(text)
    if unreadable:
        tell(f"Passed over {pluralise(unreadable, 'line')} that this teamflow can't read.")
    if not notes:
        raise TeamflowError(
            f"No run is recorded on {commit[:8]}. `teamflow publish notes` records one."
        )
    return commit, notes


async def _has_all(repository: Repository, revision: str, notes: dict[str, RunNote]) -> bool:
    for commit, note in notes.items():
        if as_line(note) not in await _note_text(repository, revision, commit):
            return False
    return True


def _is_of_run(line: str, run: str) -> bool:
    notes, _ = read_lines(line)
    return any(note["run"] == run for note in notes)


async def _note_text(repository: Repository, revision: str, commit: str) -> str:
    """`git notes show` reads only a ref, and a remote's notes are fetched to none."""
    with suppress(GitError):  # There are no notes yet.
        for path in await repository.files_in(revision):
            if path.replace("/", "") == commit:  # git sorts many notes into folders
                content = await repository.git("cat-file", "blob", f"{revision}:{path}")
                return content.decode(errors="replace")
    return ""


async def _git_notes(repository: Repository, *arguments: str, stdin: bytes = b"") -> None:
    env, _ = await identity(repository, os.environ)
    await repository.git("notes", f"--ref={NOTES_REF}", *arguments, stdin=stdin, env=env)
