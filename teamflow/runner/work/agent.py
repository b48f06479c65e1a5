"""The work of an agent task: a turn, and up to two more to repair an answer of the wrong form."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol

from teamflow.errors import AgentError, Fault, TeamflowError
from teamflow.fingerprints import digest
from teamflow.results import TaskKind
from teamflow.runner.context import AttemptContext
from teamflow.runner.conversations import ConversationPool
from teamflow.runner.dialogue import Dialogue
from teamflow.runner.mail import MailRouter
from teamflow.runner.mocks import MockScript, MockStep
from teamflow.runner.pooled_conversation import as_declared
from teamflow.runner.work import answers
from teamflow.runner.work.json_text import BadAnswer
from teamflow.runner.work.refused_edits import refused_edits_gap
from teamflow.runner.worktrees import unfinished
from teamflow.scheduler.jobs import AgentWork, AttemptResult
from teamflow.store.runs.unfinished_turns import TurnStep
from teamflow.team.prompts import with_mail
from teamflow.team.turn_progress import Assignment
from teamflow.teammates import USER, Teammate
from teamflow.text import one_line

_REPAIR_TURNS = 2
_LONGEST_ANSWER = 64 * 2**20


class _Answerer(Protocol):
    """Whoever gives the answers: a teammate's conversation, or a mock in its place."""

    async def answer(self, schema: Mapping[str, Any] | None) -> str: ...

    def repair(self, answer: str, correction: str) -> None: ...


class _MockAnswerer:
    """Answers from a mock's script, whatever it is asked."""

    def __init__(
        self, script: MockScript, result: AttemptResult, dialogue: Dialogue, teammate: Teammate
    ) -> None:
        self._script = script
        self._result = result
        self._dialogue = dialogue
        self._teammate = teammate

    async def answer(self, schema: Mapping[str, Any] | None) -> str:
        step = await self._play_past_questions()
        if step.error is not None or not step.text.strip():
            raise AgentError(step.error or "The answer was empty.", Fault.PASSING, retry_after=0)
        return step.text

    def repair(self, answer: str, correction: str) -> None:
        """There is nothing to do: the script's next step is the repaired answer."""

    async def _play_past_questions(self) -> MockStep:
        """Pause at a question that neither the script nor a person has answered."""
        step = await self._script.play(self._result)
        while step.ask is not None:
            if "ask" not in self._teammate.can:
                raise TeamflowError(f"Its mock asks, but {self._teammate.name} has no `can: ask`.")
            if step is self._script.steps[-1] and self._is_answered(step.ask, step.answer):
                raise TeamflowError("Its mock ends with a question. Add a step with a `reply`.")
            if not self._is_answered(step.ask, step.answer):
                self._dialogue.ask(step.ask)
                self._dialogue.pause_if_asked()
            step = await self._script.play(self._result)
        return step

    def _is_answered(self, question: str, scripted_answer: Any) -> bool:
        return scripted_answer is not None or self._dialogue.has_answer_to(question)


async def run(
    attempt: AttemptContext, work: AgentWork, conversations: ConversationPool, mail: MailRouter
) -> None:
    messages = mail.messages(work.mail)
    dialogue = attempt.run.dialogues[attempt.job.task]
    assignment = _assignment(attempt, work, dialogue.added_to(with_mail(work.prompt, messages)))
    attempt.assignment = assignment
    if attempt.mock:
        mock = _MockAnswerer(attempt.mock, attempt.result, dialogue, work.conversation.teammate)
        answer = await _get_usable_answer(attempt, assignment, mock)
    else:
        async with conversations.taking_turn(attempt, work, assignment) as pooled:
            answer = await _get_usable_answer(attempt, assignment, pooled)
            _note_refused_edits(attempt, work, pooled.conversation.progress.steps_of(assignment))
            pooled.conversation.finish_turn(answer)
    if any(message.sender == USER for message in messages):
        mail.deliver(work.conversation.teammate.name, USER, answer)


def _assignment(attempt: AttemptContext, work: AgentWork, prompt: str) -> Assignment:
    if not prompt.strip():
        raise TeamflowError("Its prompt is empty.")
    if attempt.duty:
        prompt = f"{attempt.duty.request}\n\n{prompt}"
    job = attempt.job
    identity = digest(job.identity, work.follows_up)
    assignment = Assignment(prompt, job.task, identity, answers.request_for(job.output))
    if job.worktree and work.conversation.teammate.access != "read":
        assignment.files_kept = unfinished.load(attempt.run, job.task) is not None
    return assignment


async def _get_usable_answer(
    attempt: AttemptContext, assignment: Assignment, answerer: _Answerer
) -> str:
    """Take turns until an answer has the right form. Its value goes into the attempt's result."""
    prompt = assignment.prompt
    repairs_left = _REPAIR_TURNS
    while True:
        answer = await _take_turn(attempt, answerer, prompt + assignment.form)
        try:
            await _check_duty(attempt)
            attempt.result.output = _value_of(answer, attempt)
        except BadAnswer as flaw:
            if repairs_left == 0:
                message = f"{flaw} Two repair turns didn't mend it. It said: {one_line(answer)}"
                raise AgentError(message, Fault.BAD_ANSWER) from None
            repairs_left -= 1
            prompt = f"Your answer can't be used. {flaw} Give it again, whole and corrected."
            answerer.repair(answer, prompt)
            if reason := attempt.run.scheduler.out_of_budget:
                raise TeamflowError(f"{flaw} It can't be repaired: {reason}") from None
        except TeamflowError as refusal:  # The agent says that it couldn't do the work.
            raise AgentError(str(refusal)) from None
        else:
            return answer


async def _take_turn(attempt: AttemptContext, answerer: _Answerer, logged_prompt: str) -> str:
    attempt.log.note("prompt", logged_prompt)
    tracer = attempt.run.tracer
    dialogue = attempt.run.dialogues[attempt.job.task]
    try:
        with tracer.turn(attempt.job, logged_prompt):
            answer = await answerer.answer(answers.schema_for(attempt.job.output))
            tracer.answered(attempt.job.task, answer)
    except AgentError:
        dialogue.pause_if_asked()  # An agent that has asked may well end its turn with no words.
        raise
    dialogue.pause_if_asked()
    attempt.log.note("answer", answer)
    if len(answer) > _LONGEST_ANSWER:
        raise AgentError("The answer is over the limit of 64 MB.", Fault.TOO_LARGE)
    return answer


async def _check_duty(attempt: AttemptContext) -> None:
    if attempt.duty is None or attempt.run.scheduler.awaits_delegates(attempt.job.task):
        return
    if undone := await attempt.duty.check():
        raise BadAnswer(undone)


def _value_of(answer: str, attempt: AttemptContext) -> Any:
    job = attempt.job
    if attempt.run.scheduler.awaits_delegates(job.task):
        return answer  # It will answer again, and only its last answer must have the right form.
    return answers.from_agent(answer, job.output, attempt.cwd, attempt.result)


def _note_refused_edits(attempt: AttemptContext, work: AgentWork, steps: list[TurnStep]) -> None:
    advice = _advice_on_refused_edits(attempt, work)
    if advice is None:
        return
    directory = f"{attempt.cwd.resolve()}/"
    steps = [replace(step, text=step.text.replace(directory, "")) for step in steps]
    if gap := refused_edits_gap(work.conversation.teammate.name, steps):
        attempt.result.gaps.append(f"{gap} {advice}")


def _advice_on_refused_edits(attempt: AttemptContext, work: AgentWork) -> str | None:
    """What to tell the user if an edit was refused in this turn. None if that would be no gap."""
    if work.conversation.teammate.access != "read":
        return None
    if as_declared(work.conversation).access == "read":
        return "To let it change files, give it `access: write`."
    task = attempt.run.scheduler.task(attempt.job.task)
    if task and task.kind is TaskKind.WAKEUP:
        return "Outside its worktree it may only read."
    return None  # It only plans or judges for now, and the work comes later.
