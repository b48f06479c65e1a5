"""Carries out `teamflow open`: loads the run as a resume would, and says what came of the visit."""

import os
import shlex
import sys

import trio

from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.options import open_run
from teamflow.cli.terminal.event_lines import describe_event
from teamflow.cli.terminal.output import is_terminal, note
from teamflow.errors import TeamflowError
from teamflow.reports.run_address import address_of
from teamflow.results import Status
from teamflow.runner import recipe_copy
from teamflow.runner.opening.takeover import find_turn, take_over
from teamflow.runner.options import RunOptions
from teamflow.store.runs.events import NoticeGiven, RunEvent
from teamflow.store.runs.layout import Store

# The replay starts no work, and with few slots it might never get as far as the task.
_SLOTS = 256


def open_task(name: str, run_name: str | None, store: str | None) -> int:
    run = open_run(store, run_name)
    task = find_turn(run, name)
    if not is_terminal(sys.stdin) or not is_terminal(sys.stdout):
        raise TeamflowError(
            "`teamflow open` needs a terminal. To read the conversation, use "
            f"`teamflow logs --task {shlex.quote(task.id)}`."
        )
    resume = shlex.join(["teamflow", "resume", *address_of(run)])
    recipe = recipe_copy.load_again(run.header, run.folder, {})
    located = Store.locate(store)
    cwd, _ = run.header.places(run.folder)
    os.chdir(cwd)
    options = RunOptions(backend=run.header.options.backend, parallel=_SLOTS, listener=_show_notice)
    end = trio.run(take_over, recipe, located, run, task, options, note)
    if end.has_kept_edits and task.status is Status.COMPLETED:
        note(f"Your edits are in the patch of {task.id}. To redo what follows it: {resume}")
    elif end.has_kept_edits:
        note(f"Your edits are kept. To have {task.id} go on with them: {resume}")
    elif task.status is not Status.COMPLETED:
        note(f"To go on: {resume}")
    if end.exit_code:
        note(f"The CLI exited with {end.exit_code}.")
        return ExitCode.INCOMPLETE
    return ExitCode.PASSED


def _show_notice(event: RunEvent) -> None:
    if isinstance(event, NoticeGiven):
        note(describe_event(event) or "")
