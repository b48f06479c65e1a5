"""Carrying out what a person asks of a run from outside: to answer, to steer a task, to stop."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.runner.context import RunContext
from teamflow.runner.questions import QuestionAsker
from teamflow.scheduler.events import AddedTask, CancelRequested, RetryRequested, StopRequested
from teamflow.store.files import StoreError
from teamflow.store.runs.earlier_results import StoredResults
from teamflow.store.runs.events import MailSeen, RequestHandled
from teamflow.store.teams.message import Message
from teamflow.teammates import LEAD, USER
from teamflow.text import one_line


def is_answer(message: Message) -> bool:
    """Whether the message answers one of the run's questions."""
    return _request_in(message).get("type") == "plan_approval_response"


class RequestHandler:
    """Carries out the requests that come to the lead's inbox.

    Each ends in an event that says how it went, for the command that sent it and is waiting.
    """

    def __init__(
        self, run: RunContext, questions: QuestionAsker, mark_read: Callable[[list[str]], None]
    ) -> None:
        self._run = run
        self._questions = questions
        self._mark_read = mark_read

    def handle(self, message: Message) -> None:
        request = _request_in(message)
        if is_answer(message):
            # An answer stays unread until its question has been asked and has taken it.
            self._questions.offer(request, partial(self._finish, message))
            return
        try:
            task = self._carry_out(message.id, request)
        except StoreError:
            raise
        except TeamflowError as refusal:
            self._finish(message, error=str(refusal))
        else:
            self._finish(message, task=task)

    def _carry_out(self, id: str, request: dict[str, Any]) -> str | None:
        """Return the id of the task that the request adds or acts on, if there is one."""
        match request:
            case {"type": "add_task", "teammate": str(), "prompt": str()}:
                return self._add_task(id, request)
            case {"type": "interrupt_turn", "taskId": str(task), "text": str(text)}:
                self._check_is_for_us(request)
                self._check_is_whole(id)
                return self._interrupt(task, text)
            case {"type": "cancel_task", "taskId": str(task)}:
                self._check_is_for_us(request)
                self._run.scheduler.interventions.check_cancel(task)
                self._run.send(CancelRequested(task))
                return task
            case {"type": "retry_task", "taskId": str(task)}:
                self._check_is_for_us(request)
                self._retry(task)
                return task
            case {"type": "shutdown_request"}:
                self._stop(request)
                return None
        raise TeamflowError(f"{LEAD} takes requests, not mail.")

    def _check_is_whole(self, id: str) -> None:
        missing = self._run.team.inbox(LEAD, patient=False).missing_from(id)
        if missing:
            raise TeamflowError(f"Its prompt holds a secret, and for the runner {missing}.")

    def _check_is_for_us(self, request: dict[str, Any]) -> None:
        execution = self._run.writer.header.sitting
        if request.get("sitting", execution) != execution:
            raise TeamflowError("It was meant for a runner that has since stopped.")

    def _interrupt(self, task: str, text: str) -> str | None:
        """Return None if the task's turn has ended meanwhile."""
        run = self._run
        dialogue = run.dialogues.get(task)
        result = run.scheduler.task(task)
        if dialogue is None or result is None or not dialogue.steer(text):
            return None
        summary = one_line(run.writer.masker.text(text))
        run.writer.event(MailSeen(USER, str(result.teammate), summary))
        return task

    def _retry(self, task: str) -> None:
        run = self._run
        run.scheduler.interventions.check_retry(task)
        stored = StoredResults(run.writer.folder, run.writer.masker)
        run.send(RetryRequested(task, stored.results))

    def _add_task(self, id: str, request: dict[str, Any]) -> str:
        self._check_is_whole(id)
        name = request.get("name")
        needs = request.get("needs") or ()
        task = AddedTask(
            teammate=request["teammate"],
            prompt=request["prompt"],
            name=str(name) if name else None,
            needs=tuple(map(str, needs)),
            request=id,
        )
        return self._run.add(task)

    def _stop(self, request: dict[str, Any]) -> None:
        self._check_is_for_us(request)
        force = bool(request.get("force"))
        self._run.send(StopRequested("The run was stopped on request.", force=force))

    def _finish(self, message: Message, error: str | None = None, task: str | None = None) -> None:
        self._mark_read([message.id])
        self._run.writer.event(RequestHandled(message.id, error, task))


def _request_in(message: Message) -> dict[str, Any]:
    """The message's fields, or none if it is no request. Only the user can make one."""
    if message.sender != USER:
        return {}
    return message.protocol or {}
