"""Getting an answer to a question: from a request, a mock, `--yes` or the terminal."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import trio

from teamflow.questions import Answer
from teamflow.results import TaskKind, TaskResult
from teamflow.runner.context import RunContext
from teamflow.runner.worktrees.moved_base import BaseWatch, is_answer_to
from teamflow.scheduler.events import QuestionAnswered
from teamflow.scheduler.jobs import AttemptResult
from teamflow.teammates import LEAD, USER

if TYPE_CHECKING:
    from teamflow.runner.mocks import MockScript


@dataclass(frozen=True)
class _OfferedAnswer:
    """An answer that came as a request, and that stays unread until it has been dealt with."""

    request: Mapping[str, Any]
    mark_read: Callable[[], None]


class QuestionAsker:
    """Puts a run's questions to whoever can answer them, and passes the answers to the scheduler.

    `wake_loop` is called when `may_be_answered` might have turned false, since a run whose
    questions nobody can answer must stop.
    """

    def __init__(self, run: RunContext, wake_loop: Callable[[], None]) -> None:
        self._run = run
        self._wake_loop = wake_loop
        self._asker = run.options.asker
        self._asked: dict[str, TaskResult] = {}
        self._offers: dict[str, list[_OfferedAnswer]] = {}
        self._prompts: dict[str, trio.CancelScope] = {}
        self._terminal = trio.StrictFIFOLock()
        self._mocks_playing = 0
        self._bases = BaseWatch(run, self._put, wake_loop)

    @property
    def may_be_answered(self) -> bool:
        """Whether an answer may yet come in this execution."""
        if self._asker or self._run.options.attended:
            return True
        return self._mocks_playing > 0 or self._bases.is_looking

    def is_answered(self, task: TaskResult) -> bool:
        """Whether a question has its answer already, so that nobody need be shown it."""
        return self._offer_for(task) is not None

    def ask(self, task: TaskResult) -> None:
        if task.kind is TaskKind.APPROVAL:
            self._bases.ask(task)
        else:
            self._put(task)

    def offer(self, request: Mapping[str, Any], mark_read: Callable[[], None]) -> None:
        """Take a person's answer, which may come before a resume has asked its question again."""
        task = str(request.get("taskId"))
        self._offers.setdefault(task, []).append(_OfferedAnswer(request, mark_read))
        if task in self._asked:
            self._take_offer(self._asked[task])
            return
        result = self._run.scheduler.task(task)
        if result and result.status.ended:
            self._drop_offers(task)

    def task_ended(self, task: TaskResult) -> None:
        if task.is_open and task.kind is not TaskKind.APPROVAL:  # An agent has more turns to come.
            return
        self._asked.pop(task.id, None)
        self._bases.forget(task.id)
        self._cancel_prompt(task.id)
        if task.output is not None:  # If it was cancelled instead, a resume can use the answers.
            self._drop_offers(task.id)

    def note_judgement(self, plan: TaskResult, judgement: TaskResult) -> None:
        """Leave the same messages for a teammate's answer to a plan as for a person's."""
        planner = str(plan.teammate)
        judge = str(judgement.teammate)
        approved = judgement.output["approved"]
        comment = judgement.output.get("comment", "")
        self._note_request(judgement.id, planner, judge, plan.output)
        self._note_response(judgement.id, judge, planner, Answer(approved, comment))

    def _put(self, task: TaskResult) -> None:
        """Put a question, perhaps in place of an earlier wording of it."""
        self._cancel_prompt(task.id)
        self._asked[task.id] = task
        self._note_request(task.id, LEAD, USER, task.question)
        if self._take_offer(task):
            return
        run = self._run
        mocks = run.options.mocks
        if mocks and task.kind is TaskKind.APPROVAL and mocks.covers(task.id):
            self._mocks_playing += 1
            run.nursery.start_soon(self._ask_mock, task, mocks.script_for(task.id))
        elif run.options.yes and (task.expects is None or task.default is not None):
            self._answer(task.id, Answer(value=task.default))
        elif self._asker:
            scope = trio.CancelScope()
            self._prompts[task.id] = scope
            run.nursery.start_soon(self._ask_at_terminal, task, scope)

    def _answer(self, task: str, answer: Answer) -> None:
        """Take an answer that came in no request, and so has no message yet."""
        self._note_response(task, USER, LEAD, answer)
        self._decide(task, answer)

    def _decide(self, task: str, answer: Answer) -> None:
        answered = QuestionAnswered(task, answer)
        if task in self._run.dialogues:
            self._pass_to_agent(answered)
        elif answer.approved:
            self._bases.approve(task, partial(self._run.send, answered))
        else:
            self._run.send(answered)

    def _pass_to_agent(self, answered: QuestionAnswered) -> None:
        """The answer is stored first, so that its request can be marked as read."""
        task = answered.task
        self._run.dialogues[task].answer(answered.answer.value or "")
        del self._asked[task]
        self._cancel_prompt(task)
        self._run.send(answered)
        self._drop_offers(task)

    def _offer_for(self, task: TaskResult) -> _OfferedAnswer | None:
        for offer in self._offers.get(task.id, ()):
            if is_answer_to(offer.request, task):
                return offer
        return None

    def _take_offer(self, task: TaskResult) -> bool:
        """Decide a question by an answer that was offered for it. False if there is none."""
        if offer := self._offer_for(task):
            self._decide(task.id, Answer.from_json(offer.request))
            return True
        if self._offers.get(task.id):
            self._run.tell("What was answered has changed since, so it is asked again.", task.id)
            self._drop_offers(task.id)
        return False

    def _drop_offers(self, task: str) -> None:
        for offer in self._offers.pop(task, ()):
            offer.mark_read()

    def _cancel_prompt(self, task: str) -> None:
        if prompt := self._prompts.pop(task, None):
            prompt.cancel()

    async def _ask_at_terminal(self, task: TaskResult, scope: trio.CancelScope) -> None:
        with scope:
            answer = None
            async with self._terminal:
                if self._asker:  # The person may have left at an earlier question.
                    answer = await self._asker(task)
            if answer is None:
                self._asker = None
                self._wake_loop()
                return
            self._answer(task.id, answer)

    async def _ask_mock(self, task: TaskResult, script: MockScript) -> None:
        step = await script.play(AttemptResult())
        self._mocks_playing -= 1
        self._run.send(QuestionAnswered(task.id, step.answer_to(task), mocked=True))

    def _note_request(self, task: str, sender: str, to: str, plan: str | None) -> None:
        request = {"type": "plan_approval_request", "taskId": task, "planContent": plan}
        self._run.team.inbox(to).record_only(sender, request)

    def _note_response(self, task: str, sender: str, to: str, answer: Answer) -> None:
        response = {"type": "plan_approval_response", "taskId": task}
        self._run.team.inbox(to).record_only(sender, response | answer.to_json())
