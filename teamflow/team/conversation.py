"""One teammate's conversation, which outlives the processes that carry it."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import trio

from teamflow.backends.contract import Activity, Brief, Emit, Spent
from teamflow.backends.registry import CAPABILITIES
from teamflow.errors import AgentError, Fault
from teamflow.store.runs.turns import StoredTurn, TurnFile
from teamflow.store.runs.unfinished_turns import StepKind, TurnStep
from teamflow.team.continuation import LEAVE_ASIDE, continuation_prompt, last_correction, recap
from teamflow.team.session_state import Opener, SessionState, open_here
from teamflow.team.turn_progress import Assignment, TurnProgress, kind_of_step
from teamflow.teammates import BackendConfig
from teamflow.text import pluralise

# After one of these a session can go on. After any other it would only fail in the same way.
_INTERRUPTIONS = (Fault.PASSING, Fault.QUOTA, Fault.SIGN_IN, Fault.MISSING)
# A request of up to this many characters costs too little to be worth leaving out.
_SHORT_REQUEST = 20_000


class Conversation:
    """What a teammate remembers, and the session that carries it for now.

    It starts an agent when one is needed, keeps it running between turns, and brings the memory
    back after a restart. A turn that is interrupted goes on from where it was when it is next
    taken. The caller must see to it that only one turn is taken at a time.
    """

    def __init__(
        self,
        nursery: trio.Nursery,
        emit: Emit,
        turn_file: TurnFile,
        opener: Opener = open_here,
        *,
        lasting: bool = True,
    ) -> None:
        """A conversation that isn't `lasting` stores nothing of a turn once it is finished."""
        self._nursery = nursery
        self._emit = emit
        self._turn_file = turn_file
        self._opener = opener
        self._lasting = lasting
        self.turns = turn_file.read() if lasting else []
        self.progress = TurnProgress(turn_file.unfinished)
        self._assignment: Assignment | None = None  # the turn under way
        self._state: SessionState | None = None  # the latest session that was opened here
        # The session to resume, and the backend that has it.
        self.session_id: str | None = None
        self.backend_name: str | None = None
        self._find_session_to_resume()

    def prestart(self, backend: BackendConfig, brief: Brief) -> None:
        """Start the agent, without waiting for it."""
        self._session_for(backend, brief)

    async def start(self, backend: BackendConfig, brief: Brief) -> None:
        """Start the agent, and wait until it is ready for a turn."""
        await self._session_for(backend, brief).wait_until_open()

    @contextmanager
    def taking_turn(self, assignment: Assignment) -> Iterator[None]:
        """One attempt at a turn: call `answer`, perhaps `repair`, and at last `finish_turn`."""
        self._leave_session_of_another_model(assignment)
        self._assignment = assignment
        try:
            yield
        except AgentError as error:
            if error.fault not in _INTERRUPTIONS or self._died_on_resuming(error):
                self.progress.keep_only_tool_calls(assignment)
                self._find_session_to_resume()
            raise
        finally:
            self._assignment = None

    async def answer(
        self, backend: BackendConfig, brief: Brief, schema: Mapping[str, Any] | None = None
    ) -> str:
        """The agent's answer to the turn under way. It is never blank."""
        _check_length(self._current, backend)
        state = self._session_for(backend, brief)
        try:
            return await self._ask(state, schema)
        except AgentError as error:
            if error.fault is not Fault.LOST or not state.resumed_id:
                raise
        # The backend no longer has the session, so a new one is told of the earlier turns.
        self._forget_session()
        return await self._ask(self._session_for(backend, brief), schema)

    def repair(self, answer: str, correction: str) -> None:
        """Have the next call of `answer` mend this answer."""
        steps = self.progress.steps_of(self._current)
        # Not every backend reports its answer as a step.
        if not any(step.text == answer for step in steps):
            self._add_step("message", answer)
        self._add_step("correction", correction)

    def finish_turn(self, answer: str) -> None:
        """Remember the turn, now that its answer has proved good."""
        assignment = self._current
        turn = StoredTurn(
            assignment.prompt,
            answer,
            assignment.task,
            self.backend_name,
            self.session_id,
            assignment.tuning,
        )
        self.turns.append(turn)
        if self._lasting:
            self._turn_file.append(turn)
        self.progress.discard(assignment.task)

    def rewind(self, turns: list[StoredTurn]) -> None:
        """Carry on in a new session, as if only these turns had been taken."""
        self.turns = [replace(turn, session=None) for turn in turns]
        if self._lasting:
            self._turn_file.rewrite(self.turns)
        self._forget_session()

    def request_close(self) -> None:
        """Let the agent shut down in its own time. A later turn starts it again."""
        if self._state:
            self._state.request_close()

    async def close(self, *, kill: bool = False) -> None:
        """End the agent, and wait until it is gone."""
        if self._state:
            self._state.request_close(kill=kill)
            await self._state.wait_until_closed()

    # Sessions

    def _session_for(self, backend: BackendConfig, brief: Brief) -> SessionState:
        """The session that is open if it suits, or else a new one in its place."""
        previous = self._state
        if previous and previous.can_serve(backend, brief):
            return previous
        self.request_close()
        can_resume = CAPABILITIES[backend.type].resumes and self.backend_name == backend.name
        resumed_id = self.session_id if can_resume else None
        self._state = SessionState(backend, brief, resumed_id, self.turns)
        self._nursery.start_soon(self._state.hold_open, self._opener, self._on_event, previous)
        return self._state

    def _leave_session_of_another_model(self, assignment: Assignment) -> None:
        """A CLI that resumes a session keeps its model and effort, where it is given no others.

        A task's own would then outlast the task, so a change of them starts a new session.
        """
        last = self.progress.latest(len(self.turns)) or next(reversed(self.turns), None)
        if last and last.session and last.tuning not in (None, assignment.tuning):
            self.rewind(self.turns)

    def _find_session_to_resume(self) -> None:
        """Choose the stored session that holds the most of the conversation."""
        step = self.progress.latest(len(self.turns))
        if step and step.session:
            self._resume_from(step.backend, step.session)
        elif self.turns:
            self._resume_from(self.turns[-1].backend, self.turns[-1].session)
        else:
            self._resume_from(None, None)

    def _resume_from(self, backend_name: str | None, session_id: str | None) -> None:
        self.backend_name = backend_name
        self.session_id = session_id

    def _forget_session(self) -> None:
        self.session_id = None
        self.progress.forget_sessions()
        self.request_close()

    def _died_on_resuming(self, error: AgentError) -> bool:
        """A kill can leave a session so damaged that the agent dies each time it loads it."""
        state = self._state
        if state is None or not state.resumed_id:
            return False
        if state.usable or self._current.progressed:
            return False
        return error.fault is Fault.PASSING and not error.outage

    # Prompts

    @property
    def _current(self) -> Assignment:
        assert self._assignment is not None
        return self._assignment

    async def _ask(self, state: SessionState, schema: Mapping[str, Any] | None) -> str:
        session = await state.wait_until_open()
        prompt = self._next_prompt(state) + self._current.form
        if state.needs_recap:
            prompt = self._with_recap(prompt, state.backend)
        state.answered = None
        try:
            answer = await session.turn(prompt, schema)
        finally:
            self._store_new_session_id()
        if not answer.strip():
            raise AgentError("The answer was empty.", Fault.PASSING)
        state.needs_recap = False
        state.answered = self._current
        self._resume_from(state.backend.name, session.id)
        return answer

    def _next_prompt(self, state: SessionState) -> str:
        """What to say now, given how far the turn has got and what this session knows of that."""
        assignment = self._current
        steps = self.progress.steps_of(assignment)
        if state.answered is assignment:  # The session has just answered, so this is a repair.
            correction = last_correction(steps)
            assert correction is not None
            return correction

        preface = LEAVE_ASIDE if self._was_interrupted_in_another_turn(state) else ""
        if not steps:
            return preface + assignment.prompt

        request: str | None = assignment.prompt
        if len(assignment.prompt) > _SHORT_REQUEST and self._has_request(state, steps[-1]):
            request = None
        return preface + continuation_prompt(
            request,
            steps,
            same_session=state.holds(steps[-1]),
            files_kept=assignment.files_kept,
            room=_prompt_limit(state.backend) - len(preface) - len(assignment.form),
        )

    def _was_interrupted_in_another_turn(self, state: SessionState) -> bool:
        latest = self.progress.latest(len(self.turns))
        return latest is not None and not self._current.owns(latest) and state.holds(latest)

    def _has_request(self, state: SessionState, last_step: TurnStep) -> bool:
        """Whether the last thing that the session was asked is surely this turn's request."""
        if not state.holds(last_step) or last_step.asked != self._current.prompt_hash:
            return False
        if last_step is not self.progress.latest(len(self.turns)):
            return False
        # A session that can be resumed has its first prompt, but a kill may have lost a later one.
        return state.has_replied or not self.turns

    def _with_recap(self, prompt: str, backend: BackendConfig) -> str:
        turns = pluralise(len(self.turns), "stored turn")
        notice = f"The conversation is rebuilt on {backend.name} from {turns}."
        self._emit(Activity("notice", notice))
        return recap(self.turns, room=_prompt_limit(backend) - len(prompt)) + prompt

    # Progress

    def _on_event(self, event: Activity | Spent) -> None:
        if isinstance(event, Spent):
            event = _with_cost(event)
        if self._assignment and self._state and self._state.session:
            self._store_progress(event)
        self._emit(event)

    def _store_progress(self, event: Activity | Spent) -> None:
        if isinstance(event, Activity) and (kind := kind_of_step(event)):
            self._add_step(kind, event.text)
        else:
            self._store_new_session_id()

    def _add_step(self, kind: StepKind, text: str) -> None:
        assignment = self._current
        state = self._state
        assert state is not None
        step = TurnStep(
            kind=kind,
            text=text,
            task=assignment.task,
            identity=assignment.identity,
            asked=assignment.prompt_hash,
            after=len(self.turns),
            backend=state.backend.name,
            session=state.id,
            tuning=assignment.tuning,
        )
        self.progress.add(step)
        assignment.progressed = True
        state.has_replied = True
        state.needs_recap = False
        if step.session:
            self._resume_from(step.backend, step.session)

    def _store_new_session_id(self) -> None:
        """A backend may learn the session's id only after the model's first reply."""
        state = self._state
        if state is None or not state.has_replied or not self._current.progressed:
            return
        steps = self.progress.steps
        if steps and steps[-1].session != state.id:
            self._add_step("session", "")


def _prompt_limit(backend: BackendConfig) -> int:
    """The most characters that the backend takes in a prompt."""
    return CAPABILITIES[backend.type].max_prompt_chars or sys.maxsize


def _check_length(assignment: Assignment, backend: BackendConfig) -> None:
    length = len(assignment.prompt) + len(assignment.form)
    limit = _prompt_limit(backend)
    if length > limit:
        raise AgentError(
            f"The prompt has {length:,} characters, and {backend.name} takes {limit:,}.",
            Fault.TOO_LARGE,
        )


def _with_cost(spent: Spent) -> Spent:
    """Work out the cost from the tokens, if the backend didn't report one."""
    if spent.usage.cost_usd is not None or not spent.usage.tokens:
        return spent
    from teamflow.backends.common.prices import price

    return replace(spent, usage=replace(spent.usage, cost_usd=price(spent)))
