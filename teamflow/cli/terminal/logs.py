"""How `teamflow logs` prints a run's logs, or one task's patch."""

import json
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from teamflow.cli.terminal.output import echo, echo_data, echo_json, note, stdout_is_gone
from teamflow.errors import TeamflowError, suggest
from teamflow.results import RunStatus
from teamflow.store.runs.logs import LogEntry, LogReader
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.task_lookup import full_name
from teamflow.task_ids import is_within

_SECONDS_BETWEEN_LOOKS = 0.1


def print_logs(run: StoredRun, only: str | None, *, follow: bool, as_json: bool) -> None:
    """Print the logs of every task, or of the task `only` and those inside it."""
    only = only and full_name(only, run.tasks, all_rounds=True)
    may_yet_appear = follow and run.status is RunStatus.RUNNING
    if only and not may_yet_appear and not _chosen_tasks(run, only):
        raise TeamflowError(f"The run has no task '{only}'. {suggest(only, run.tasks)}")
    entries = _read_entries(run, only, follow)
    if as_json and follow:  # a list would never be closed, so each entry is a line of its own
        for task, entry in entries:
            echo_data(json.dumps(_as_data(task, entry)))
    elif as_json:
        echo_json([_as_data(task, entry) for task, entry in entries])
    else:
        _print_as_text(entries)


def print_patch(run: StoredRun, task: str | None) -> None:
    """Print a task's patch as it was written, and so with any secret that is in it."""
    from teamflow.runner.worktrees.stored_files import StoredFiles

    files = StoredFiles(run).named(task)
    if not files.patch:
        raise TeamflowError(f"'{files.task}' has no patch, since it changed no file.")
    echo_data(files.patch)


def _chosen_tasks(run: StoredRun, only: str | None) -> list[str]:
    return [task for task in run.tasks if not only or is_within(task, only)]


def _read_entries(run: StoredRun, only: str | None, follow: bool) -> Iterator[tuple[str, LogEntry]]:
    """Each entry with its task's id. With `follow`, this goes on until the run stops."""
    readers: dict[str, LogReader] = {}
    while True:
        is_last_look = not follow or run.status is not RunStatus.RUNNING or stdout_is_gone()
        for task in _chosen_tasks(run, only):
            if task not in readers:
                readers[task] = run.logs(task)
            for entry in readers[task].read_new():
                yield task, entry
        if is_last_look:
            return
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        run.refresh()


def _as_data(task: str, entry: LogEntry) -> dict[str, Any]:
    return {"task": task, **asdict(entry)}


def _print_as_text(entries: Iterator[tuple[str, LogEntry]]) -> None:
    last_heading = None
    for task, entry in _without_repeats(entries):
        heading = _heading(task, entry)
        if heading != last_heading:
            echo(heading)
            last_heading = heading
        echo(entry.text.removesuffix("\n"))
    if last_heading is None:
        note("Nothing has been logged.")


def _without_repeats(entries: Iterator[tuple[str, LogEntry]]) -> Iterator[tuple[str, LogEntry]]:
    """Deltas add up to a message, and an answer usually repeats the message before it."""
    last_messages: dict[str, str] = {}  # of the tasks whose latest entry is a message
    for task, entry in entries:
        if entry.kind == "delta":
            continue
        last_message = last_messages.pop(task, None)
        if entry.kind == "answer" and entry.text == last_message:
            continue
        if entry.kind == "message":
            last_messages[task] = entry.text
        yield task, entry


def _heading(task: str, entry: LogEntry) -> str:
    execution, _, attempt = entry.attempt.partition("-")
    heading = f"── {task}, attempt {attempt}"
    if execution != "1":
        heading += f", resume {int(execution) - 1}"
    return f"{heading}: {entry.kind}"
