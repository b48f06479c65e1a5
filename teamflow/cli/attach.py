"""`teamflow attach`: a live run's progress and questions, read from its folder."""

import shlex
import signal

import trio

from teamflow import processes
from teamflow.cli import finish
from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.terminal.output import never_blocking, note
from teamflow.cli.terminal.progress import ProgressView, progress
from teamflow.cli.terminal.questions import terminal_asker
from teamflow.errors import TeamflowError
from teamflow.reports.run_address import address_of
from teamflow.results import RunStatus, Status, TaskResult
from teamflow.runner.options import Asker
from teamflow.store.runs import requests
from teamflow.store.runs.events import ActivitySeen, RunEvent, RunStarted, StoredEvents, UsageStored
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.waiting_questions import waiting_questions

_SECONDS_BETWEEN_LOOKS = 0.1
# Reading a big run's tasks takes a while, so it is done less often than showing its events.
_SECONDS_BETWEEN_REFRESHES = 0.3


def attach(run: StoredRun, *, as_json: bool) -> int:
    """Follow the run to its end, and return its exit code. Ctrl-C only stops the following."""
    has_left = False
    with never_blocking(is_hurried=lambda: has_left):
        if run.status is RunStatus.RUNNING:
            with progress(seconds=run.seconds) as view:
                trio.run(_watch, run, view)
            has_left = run.status is RunStatus.RUNNING
        if not has_left:
            return finish.show(run, as_json=as_json, findings_as_text=False)
        stop = shlex.join(["teamflow", "stop", *address_of(run)])
        note(f"The run goes on. To stop it: {stop}")
        return ExitCode.INTERRUPTED


async def _watch(run: StoredRun, view: ProgressView) -> None:
    """Return once the run has stopped, or at a Ctrl-C."""
    events = StoredEvents(run.folder)
    with trio.open_signal_receiver(signal.SIGINT) as interrupts:
        for event in _worth_showing(events.read_new(skip_outdated=True)):
            view.listen(event)
        async with processes.nursery() as nursery:
            nursery.start_soon(_show_events, events, view)
            nursery.start_soon(_refresh_while_live, run, nursery.cancel_scope)
            if asker := terminal_asker(view):
                nursery.start_soon(_put_questions, run, asker, view)
            await anext(interrupts)
            nursery.cancel_scope.cancel()
    for event in events.read_new():
        view.listen(event)


def _worth_showing(past: list[RunEvent]) -> list[RunEvent]:
    """The live execution without its agents' steps, and what the earlier ones have spent."""
    starts = [index for index, event in enumerate(past) if isinstance(event, RunStarted)]
    start = max(starts, default=0)
    spent = [event for event in past[:start] if isinstance(event, UsageStored)]
    return [*spent, *(event for event in past[start:] if not isinstance(event, ActivitySeen))]


async def _show_events(events: StoredEvents, view: ProgressView) -> None:
    while True:
        await trio.sleep(_SECONDS_BETWEEN_LOOKS)
        for event in events.read_new():
            view.listen(event)


async def _refresh_while_live(run: StoredRun, watching: trio.CancelScope) -> None:
    while run.status is RunStatus.RUNNING:
        await trio.sleep(_SECONDS_BETWEEN_REFRESHES)
        run.refresh()
    watching.cancel()


async def _put_questions(run: StoredRun, asker: Asker, view: ProgressView) -> None:
    """Put each waiting question in turn, until the person closes the input."""
    while True:
        # The pause also lets a run answer for itself, as it does with `--yes` or a mock.
        await trio.sleep(_SECONDS_BETWEEN_REFRESHES)
        answered = requests.given_answers(run)
        run.refresh()
        question = next((task for task in waiting_questions(run) if task.id not in answered), None)
        if question is None:
            continue
        async with processes.nursery() as nursery:
            nursery.start_soon(_cancel_once_gone, run, question, nursery.cancel_scope)
            answer = await asker(question)
            if answer is None:
                return
            given = answer.approved if answer.value is None else answer.value
            try:
                requests.answer(run, question.id, given, answer.comment, question.fingerprint)
            except TeamflowError as refusal:
                with view.paused():
                    note(str(refusal))
            nursery.cancel_scope.cancel()


async def _cancel_once_gone(run: StoredRun, question: TaskResult, prompt: trio.CancelScope) -> None:
    """Somebody else may answer it, or it may time out."""
    while True:
        await trio.sleep(_SECONDS_BETWEEN_LOOKS)
        now = run.tasks.get(question.id)
        if not now or now.status is not Status.WAITING or now.fingerprint != question.fingerprint:
            prompt.cancel()
