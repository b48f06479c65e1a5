"""Requests about one task of a live run: to cancel it, to try it again, or to steer its agent."""

from typing import Any

from teamflow.errors import TeamflowError
from teamflow.results import RunStatus, Status, TaskKind, TaskResult
from teamflow.store.runs import requests
from teamflow.store.runs.events import RequestHandled
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.task_lookup import find_task
from teamflow.store.teams.team_folder import check_member
from teamflow.task_ids import short_names
from teamflow.teammates import LEAD, USER

_MAY_BE_RETRIED = (Status.RUNNING, Status.FAILED, Status.CANCELLED)
_TAKE_TURNS = (TaskKind.AGENT, TaskKind.WAKEUP)
_MOST_NAMED = 8


def cancel(run: StoredRun, name: str) -> TaskResult:
    """Stop a task and all that is inside it. The rest of the run goes on."""
    requests.check_live(run, "there is nothing to cancel")
    task = find_task(run, name, (task for task in run.tasks.values() if not task.status.ended))
    _carry_out(run, {"type": "cancel_task", "taskId": task.id})
    return task


def retry(run: StoredRun, name: str) -> TaskResult:
    """Start a task again that has failed, was cancelled, or is stuck."""
    requests.check_live(run, "`teamflow resume` tries its failed tasks again")
    likely = (task for task in run.tasks.values() if task.status in _MAY_BE_RETRIED)
    task = find_task(run, name, likely)
    _carry_out(run, {"type": "retry_task", "taskId": task.id})
    return task


def interrupt(run: StoredRun, name: str, text: str) -> TaskResult | None:
    """Stop a teammate's turn, and have it go on with `text`. `name` may be the turn's task.

    Returns that task. If no turn is under way, the text goes as urgent mail, and this returns None.
    """
    if not text.strip():
        raise TeamflowError("The message is empty.")
    run.refresh()
    teammate, turns = _turns_of(run, name)
    if len(turns) > 1:
        ids = ", ".join(task.id for task in turns[:_MOST_NAMED])
        raise TeamflowError(f"{name} has {len(turns)} turns under way. Name one's task: {ids}.")
    if turns and run.status is RunStatus.RUNNING:
        handled = _carry_out(run, {"type": "interrupt_turn", "taskId": turns[0].id, "text": text})
        if handled.task:
            return turns[0]
    requests.send(run, teammate, text, urgent=True)
    return None


def _turns_of(run: StoredRun, name: str) -> tuple[str, list[TaskResult]]:
    """The teammate that `name` means, and those of its running tasks that it means."""
    turns = [task for task in run.tasks.values() if task.kind in _TAKE_TURNS]
    running = [task for task in turns if task.status is Status.RUNNING]
    members = [member.name for member in requests.team_of(run).members()]
    if name in members:
        return name, [task for task in running if task.teammate == name]
    if not any(name in short_names(task.id) for task in turns):
        check_member(name, members)
    task = find_task(run, name, running)
    if task not in running:
        raise TeamflowError(f"'{task.id}' has no turn under way: it is {task.status}.")
    return str(task.teammate), [task]


def _carry_out(run: StoredRun, fields: dict[str, Any]) -> RequestHandled:
    """The request is for the runner that is live now, and no later one acts on it."""
    lead = requests.team_of(run).inbox(LEAD)
    request = lead.request(USER, fields | {"sitting": run.header.sitting})
    return requests.wait_until_handled(run, request, "A resume will not act on the request.")
