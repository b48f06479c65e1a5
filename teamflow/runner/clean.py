"""`teamflow clean`: deleting runs, and whatever a killed runner left outside the store."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from teamflow import processes, workspace
from teamflow.results import RunStatus
from teamflow.runner.worktrees.unsaved_patches import tasks_with_only_copies
from teamflow.store import spare_links
from teamflow.store.files import StoreError
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import RunFolder, scratch_folder
from teamflow.store.runs.reader import StoredRun

_MOST_NAMED = 5


async def clean(folders: Iterable[RunFolder], unfinished: bool) -> tuple[list[str], dict[str, str]]:
    """Delete these runs. Returns those that were deleted, and why each of the others was not.

    With `unfinished`, only a run that is live is spared.
    """
    removed = []
    spared = {}
    for folder in folders:
        if reason := await _reason_to_spare(folder, unfinished):
            spared[folder.path.name] = reason
        else:
            await _delete(folder)
            removed.append(folder.path.name)
    return removed, spared


async def _reason_to_spare(folder: RunFolder, unfinished: bool) -> str | None:
    if folder.is_live():
        return "it is running"
    if unfinished:
        return None
    if not _is_finished(folder):
        return "it could be resumed (--all removes it)"
    async with processes.supervised():
        tasks = await tasks_with_only_copies(StoredRun(folder))
    if not tasks:
        return None
    return (
        f"it holds the only copy of the patch of {', '.join(tasks[:_MOST_NAMED])} "
        f"(`teamflow patch TASK --run {folder.path.name}` prints it; --all removes it)"
    )


def _is_finished(folder: RunFolder) -> bool:
    header = _readable_header(folder)
    if header is None or header.outcome is None:
        return False
    return header.outcome.status in (RunStatus.PASSED, RunStatus.FAILED)


async def _delete(folder: RunFolder) -> None:
    if header := _readable_header(folder):
        await _delete_scratch(header)
    folder.delete()
    spare_links.drop_stale(folder.path)


async def _delete_scratch(header: RunHeader) -> None:
    scratch = scratch_folder(header.id)
    if not scratch.exists():
        return
    checkout = Path(header.cwd)
    if checkout.is_dir():
        await workspace.remove_worktrees(checkout, scratch)
    shutil.rmtree(scratch, ignore_errors=True)


def _readable_header(folder: RunFolder) -> RunHeader | None:
    try:
        return RunHeader.read(folder)
    except StoreError:
        return None
