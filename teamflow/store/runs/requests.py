"""What a person asks of a run from outside: to answer, to stop, to add a task, to send mail.

Only a run's runner may change it, so a request is a message to the lead's inbox, which the runner
reads.
"""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.questions import Answer, name_choices, understand
from teamflow.results import RunStatus, TaskKind, TaskResult
from teamflow.store.files import StoreError
from teamflow.store.masking import Masker
from teamflow.store.runs.events import RequestHandled
from teamflow.store.runs.layout import team_name
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.task_lookup import full_name
from teamflow.store.runs.waiting_questions import already_answered, find_question, waiting_questions
from teamflow.store.teams.message import Message
from teamflow.store.teams.team_folder import TeamFolder, check_member
from teamflow.teammates import LEAD, USER

_SECONDS_TO_WAIT_FOR_RUNNER = 60


def team_of(run: StoredRun) -> TeamFolder:
    return TeamFolder(run.folder.path, team_name(run.header.name), Masker(os.environ))


def answer(
    run: StoredRun,
    task: str | None,
    given: bool | str,
    comment: str | None = None,
    shown: str | None = None,
) -> TaskResult:
    """Answer the question that `task` waits on, or else the only one. Return the task that asked.

    `given` is a yes or a no, or what the person typed. A yes to a choice or a text gives its
    default, as `--yes` does. `shown` is the fingerprint that the task had when they saw its
    question, so that their answer can't go to one that has taken its place.
    """
    team = team_of(run)
    lead = team.inbox(LEAD)
    with team.locked(team.path / "answers"):
        # In this order, an earlier answer is either still unread or has ended the wait.
        unread = lead.unread()
        run.refresh()
        asking = find_question(run, task)
        if shown is not None and shown != asking.fingerprint:
            raise TeamflowError(f"The question of '{asking.id}' has changed. Read it again.")
        if earlier := _answer_among(unread, asking):
            raise TeamflowError(already_answered(run, asking, approved=earlier.approved))
        lead.request(USER, _answer_for(asking) | _as_answer(asking, given, comment or "").to_json())
    return asking


def given_answers(run: StoredRun) -> dict[str, Answer]:
    """The answers that wait for the runner to take them, by task."""
    waiting = waiting_questions(run)
    if not waiting:
        return {}
    try:
        unread = team_of(run).inbox(LEAD).unread()
    except StoreError:  # The run can still be shown. Answering it names the damage.
        return {}
    found = {task.id: _answer_among(unread, task) for task in waiting}
    return {task: answer for task, answer in found.items() if answer}


def _answer_for(question: TaskResult) -> dict[str, Any]:
    """The fields that make a message an answer to this very question."""
    return {
        "type": "plan_approval_response",
        "taskId": question.id,
        "fingerprint": question.fingerprint,
    }


def _answer_among(messages: list[Message], question: TaskResult) -> Answer | None:
    for message in messages:
        fields = message.protocol or {}
        if message.sender == USER and _answer_for(question).items() <= fields.items():
            return Answer.from_json(fields)
    return None


def _as_answer(question: TaskResult, given: bool | str, comment: str) -> Answer:
    if isinstance(given, str):
        return replace(understand(question, given), comment=comment)
    if question.kind is TaskKind.APPROVAL and not given:  # An agent can do nothing with a no.
        return Answer(False, comment)
    if question.expects is None:
        return Answer(given, comment)
    if given and question.default is not None:
        return Answer(comment=comment, value=question.default)
    wanted = "text"
    if isinstance(question.expects, list):
        wanted = f"one of: {name_choices(question.expects)}"
    raise TeamflowError(
        f"'{question.id}' is not an approval. It takes {wanted}. "
        f"Use `teamflow answer {shlex.quote(question.id)} VALUE`."
    )


def stop(run: StoredRun, force: bool = False) -> Message:
    """Ask a live run to stop. With `force`, it doesn't wait for the turns under way."""
    check_live(run, "there is nothing to stop")
    request = {"type": "shutdown_request", "force": force, "sitting": run.header.sitting}
    return team_of(run).inbox(LEAD).request(USER, request)


def add(
    run: StoredRun, teammate: str, prompt: str, name: str | None = None, needs: Iterable[str] = ()
) -> str:
    """Add a task to a live run, and return its id once the runner has taken it."""
    check_live(run, "it can't take a task. `teamflow resume --stay` starts it again")
    team = team_of(run)
    check_member(teammate, (member.name for member in team.members()))
    if not prompt.strip():
        raise TeamflowError("The prompt is empty.")
    needs = [full_name(need, run.tasks) for need in needs]
    task = {"teammate": teammate, "prompt": prompt, "name": name, "needs": needs}
    request = team.inbox(LEAD).request(USER, {"type": "add_task", **task})
    if_unheard = "The request is kept: it is applied when the run goes on or is resumed."
    return str(wait_until_handled(run, request, if_unheard).task)


def send(run: StoredRun, teammate: str, text: str, urgent: bool = False) -> Message:
    """Mail a teammate. A run that stopped with work undone delivers it when it is resumed."""
    team = team_of(run)
    check_member(teammate, (member.name for member in team.members()))
    if not text.strip():
        raise TeamflowError("The message is empty.")
    if run.status in (RunStatus.PASSED, RunStatus.FAILED):
        raise TeamflowError(
            f"Run {run.header.id} has ended, so nobody would read this. "
            "`teamflow resume --stay` brings its team back."
        )
    return team.inbox(teammate).send(USER, text, urgent=urgent)


def check_live(run: StoredRun, consequence: str) -> None:
    run.refresh()
    if run.status is not RunStatus.RUNNING:
        raise TeamflowError(f"Run {run.header.id} is not running ({run.status}): {consequence}.")


def wait_until_handled(run: StoredRun, request: Message, if_unheard: str) -> RequestHandled:
    """Wait for the runner to carry a request out. If it refuses, raise its reason."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_RUNNER
    while time.monotonic() < deadline:
        for event in run.refresh():
            if isinstance(event, RequestHandled) and event.id == request.id:
                if event.error:
                    raise TeamflowError(event.error)
                return event
        if run.status is not RunStatus.RUNNING:
            break
        time.sleep(0.01)
    raise TeamflowError(f"Run {run.header.id} is {run.status} and has not answered. {if_unheard}")
