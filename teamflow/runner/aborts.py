"""A run that is cut short by a full disk, a deleted folder or a cancellation."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import trio

from teamflow.errors import TeamflowError, describe_error
from teamflow.results import Outcome, RunStatus
from teamflow.store.files import StoreError
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.writer import RunWriter


class RunAborted(TeamflowError):
    """The run began, and could not go on. What it had stored is safe."""


@contextmanager
def recording_an_abort(writer: RunWriter) -> Iterator[None]:
    """If the run is cut short, say so in its folder, provided that this can still be written."""
    try:
        yield
    except BaseException as error:
        if disk_error := _find_error(error, (StoreError, OSError)):
            reason = describe_error(disk_error)
            with suppress(StoreError):
                writer.finish(Outcome(RunStatus.INCOMPLETE, reasons=[reason]))
            raise RunAborted(_abort_message(writer.folder, reason)) from error
        if _find_error(error, (trio.Cancelled, KeyboardInterrupt)):
            with suppress(StoreError):
                writer.finish(Outcome(RunStatus.CANCELLED, reasons=["The run was cancelled."]))
        raise


def _abort_message(folder: RunFolder, reason: str) -> str:
    if not folder.results.exists():
        return (
            f"{folder.path} was deleted while the run was live, and its results with it. "
            "Keep the store out of the tasks' reach with --store."
        )
    return (
        f"{reason}\nThe run has stopped, and what it had finished is kept. Once that is put "
        f"right, go on with: teamflow resume {folder.path}"
    )


def _find_error(
    error: BaseException, kinds: tuple[type[BaseException], ...]
) -> BaseException | None:
    """The first error of one of these kinds, looking inside exception groups."""
    if isinstance(error, kinds):
        return error
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            if found := _find_error(inner, kinds):
                return found
    return None
