"""A recipe's `notify`: a command that is told when the run waits for a person, and when it ends."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import trio

from teamflow import processes
from teamflow.errors import TeamflowError, describe_error
from teamflow.results import RunStatus, Status, TaskResult
from teamflow.runner.aborts import RunAborted
from teamflow.runner.execution import ExecutionEnd
from teamflow.runner.options import RunOptions
from teamflow.runner.work.shell import argv_of
from teamflow.store.masking import Masker
from teamflow.store.runs.events import NoticeGiven, RunEvent, RunStarted, TaskChanged
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.reader import StoredRun
from teamflow.text import duration, last_lines, one_line

_MOST_SECONDS = 15
# By then `--yes` or a mock has answered, and questions that come together make one message.
_SECONDS_BEFORE_TELLING = 2

Command = str | tuple[str, ...]


async def launch_and_notify(
    launcher: Callable[[RunOptions], Awaitable[ExecutionEnd]],
    command: Command,
    runs: Path,
    options: RunOptions,
) -> ExecutionEnd:
    """Launch one execution of a run whose folder is in `runs`.

    The end is told once the runner has let go of the run, so that the command may resume it.
    """
    notifier = _Notifier(command, runs, options.listener)
    try:
        async with processes.nursery() as nursery:
            nursery.start_soon(notifier.tell_of_questions)
            end = await launcher(replace(options, listener=notifier.listen))
            nursery.cancel_scope.cancel()
    except RunAborted:
        await notifier.tell_of_end()
        raise
    notifier.folder = end.folder  # It may have been given another name than the run's id.
    await notifier.tell_of_end()
    return end


class _Notifier:
    """Follows a run's events, and calls the command one time after another."""

    def __init__(
        self,
        command: Command,
        runs: Path,
        listener: Callable[[RunEvent], None] | None,
    ) -> None:
        self._command = command
        self._runs = runs
        self._listener = listener
        self.folder: RunFolder | None = None
        self._untold: set[str] = set()  # the tasks that wait, and of which nobody has been told
        self._has_question = trio.Event()

    def listen(self, event: RunEvent) -> None:
        if self._listener:
            self._listener(event)
        match event:
            case RunStarted(run):
                self.folder = RunFolder(self._runs / run)
            case TaskChanged(task) if task.status is Status.WAITING:
                self._untold.add(task.id)
                self._has_question.set()
            case TaskChanged(task):
                self._untold.discard(task.id)

    async def tell_of_questions(self) -> None:
        while True:
            await self._has_question.wait()
            await trio.sleep(_SECONDS_BEFORE_TELLING)
            self._has_question = trio.Event()
            if self._untold:
                with trio.CancelScope(shield=True):  # The run's end must not cut a message short.
                    await self._tell(is_end=False)

    async def tell_of_end(self) -> None:
        if self.folder:
            await self._tell(is_end=True)

    async def _tell(self, *, is_end: bool) -> None:
        assert self.folder is not None
        try:
            run = StoredRun(self.folder)
            has_ended = is_end and run.status is not RunStatus.WAITING
            if has_ended or self._untold:
                self._untold.clear()
                await self._call(_message(run, has_ended=has_ended), run.header.cwd)
        except (TeamflowError, OSError) as error:
            self._warn(Masker(os.environ).text(f"`notify` failed: {describe_error(error)}"))

    def _warn(self, text: str) -> None:
        if self._listener:
            self._listener(NoticeGiven(text))
        else:  # A program has started the run, and has no view of it.
            logging.getLogger("teamflow").warning(text)

    async def _call(self, message: dict[str, Any], cwd: str) -> None:
        stdin = json.dumps(message).encode() + b"\n"
        with trio.move_on_after(_MOST_SECONDS):
            argv = argv_of(self._command)
            finished = await processes.run(argv, cwd=cwd, stdin=stdin, max_output=None)
            if finished.exit_code:
                said = last_lines(finished.stderr, 3)
                raise TeamflowError(f"It exited with code {finished.exit_code}. {said}".strip())
            return
        raise TeamflowError(f"It was ended after {duration(_MOST_SECONDS)}.")


def _message(run: StoredRun, *, has_ended: bool) -> dict[str, Any]:
    """It is read back from the store, and so has no secret."""
    header = run.header
    waiting = [task for task in run.tasks.values() if task.status is Status.WAITING]
    return {
        "event": "ended" if has_ended else "waiting",
        "text": _sentence(run, [] if has_ended else waiting),
        "run": header.id,
        "name": header.name,
        "title": header.title,
        "branch": header.branch,
        "status": str(run.status),
        "dir": str(run.folder.path),
        "mocked": header.mocked,
        "usage": asdict(run.usage),
        "reasons": run.outcome.reasons,
        "gaps": run.outcome.gaps,
        "questions": [describe_question(task) for task in waiting],
    }


def describe_question(task: TaskResult) -> dict[str, Any]:
    """A question for a program to read."""
    return {"task": task.id, "question": task.question, "expects": task.expects or "approval"}


def _sentence(run: StoredRun, waiting: list[TaskResult]) -> str:
    subject = f"teamflow: {one_line(run.header.name)} {run.folder.short_id}"
    if run.header.title:
        subject += f" ({run.header.title})"
    if waiting:
        return f"{subject} waits for an answer: {', '.join(task.id for task in waiting)}"
    return f"{subject} has ended: {run.status}"
