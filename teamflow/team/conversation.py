"""One teammate's conversation, which outlives the processes that carry it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import trio

from teamflow.backends.contract import Activity, Brief, Emit, Exchange, Session, Spent
from teamflow.backends.registry import CAPABILITIES, backend_for
from teamflow.errors import AgentError, Fault, TeamflowError
from teamflow.store.files import StoreError, make_folder
from teamflow.store.turns import Turn, TurnFile
from teamflow.teammates import BackendConfig
from teamflow.text import count

Opener = Callable[[BackendConfig, Brief, Emit], AbstractAsyncContextManager[Session]]

_LONGEST_RECAP = 400_000
_RECAP = """\
This conversation has been restored from its record. Its earlier turns follow, for context only: \
they are done.

{turns}

The next message follows.

"""


def open_here(
    backend: BackendConfig, brief: Brief, emit: Emit
) -> AbstractAsyncContextManager[Session]:
    make_folder(brief.scratch)
    return backend_for(backend).open(brief, emit)


@dataclass
class _Opening:
    """A session's life, from before it has started until it is gone."""

    backend: BackendConfig
    brief: Brief
    resume: str | None
    needs_recap: bool
    session: Session | None = None
    error: TeamflowError | None = None
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    settled: trio.Event = field(default_factory=trio.Event)
    dismissed: trio.Event = field(default_factory=trio.Event)
    gone: trio.Event = field(default_factory=trio.Event)

    @property
    def usable(self) -> bool:
        dead = self.error or (self.session and not self.session.alive)
        return not dead and not self.dismissed.is_set()


class Conversation:
    """Starts its agent on need, keeps it warm, and brings its memory back after a restart.

    It takes one turn at a time: that is for the caller to see to.
    """

    def __init__(
        self,
        nursery: trio.Nursery,
        emit: Emit,
        record: TurnFile | None = None,
        opener: Opener = open_here,
    ) -> None:
        self._nursery, self._emit, self._record, self._opener = nursery, emit, record, opener
        self.turns = record.read() if record else []
        self._opening: _Opening | None = None
        last = self.turns[-1] if self.turns else Turn("", "")
        self._backend_name, self.id = last.backend, last.session

    @property
    def alive(self) -> bool:
        return self._opening is not None and self._opening.usable

    def warm(self, backend: BackendConfig, brief: Brief) -> None:
        """Have the agent running as described, without waiting for it."""
        self._opening_for(backend, brief)

    async def start(self, backend: BackendConfig, brief: Brief) -> None:
        await self._session(self._opening_for(backend, brief))

    async def turn(
        self,
        backend: BackendConfig,
        brief: Brief,
        prompt: str,
        schema: Mapping[str, Any] | None = None,
    ) -> str:
        """The agent's answer, never blank. Call `remember` once it has proved good."""
        limit = CAPABILITIES[backend.type].max_prompt_chars
        if limit and len(prompt) > limit:
            raise AgentError(
                f"The prompt has {len(prompt):,} characters, and {backend.name} takes {limit:,}.",
                Fault.TOO_LARGE,
            )
        opening = self._opening_for(backend, brief)
        try:
            return await self._ask(opening, prompt, schema)
        except AgentError as error:
            if error.fault is not Fault.LOST or not opening.resume:
                raise
        self._forget_session()
        return await self._ask(self._opening_for(backend, brief), prompt, schema)

    def remember(self, prompt: str, answer: str, task: str | None = None) -> None:
        self.turns.append(Turn(prompt, answer, task, self._backend_name, self.id))
        if self._record:
            self._record.append(self.turns[-1])

    def rewind(self, turns: list[Turn]) -> None:
        """Carry on as if only these turns had been taken."""
        self.turns = [replace(turn, session=None) for turn in turns]
        if self._record:
            self._record.rewrite(self.turns)
        self._forget_session()

    def dismiss(self) -> None:
        """Let the agent shut down in its own time. A later turn starts it again."""
        if opening := self._opening:
            opening.dismissed.set()
            if not opening.settled.is_set():
                opening.scope.cancel()

    async def close(self, *, kill: bool = False) -> None:
        if opening := self._opening:
            self.dismiss()
            if kill:
                opening.scope.cancel()
            await opening.gone.wait()

    def _forget_session(self) -> None:
        self.id = None
        self.dismiss()

    async def _ask(self, opening: _Opening, prompt: str, schema: Mapping[str, Any] | None) -> str:
        session = await self._session(opening)
        if opening.needs_recap:
            turns = count(len(self.turns), "stored turn")
            text = f"The conversation is rebuilt on {opening.backend.name} from {turns}."
            self._emit(Activity("notice", text))
            prompt = self._recap(opening.backend, len(prompt)) + prompt
        answer = await session.turn(prompt, schema)
        if not answer.strip():
            raise AgentError("The answer was empty.", Fault.PASSING)
        opening.needs_recap = False
        self._backend_name, self.id = opening.backend.name, session.id
        return answer

    def _recap(self, backend: BackendConfig, taken: int) -> str:
        limit = CAPABILITIES[backend.type].max_prompt_chars or _LONGEST_RECAP + taken
        room = max(min(limit - taken - 2 * len(_RECAP), _LONGEST_RECAP), 1)
        text = "\n\n".join(
            f"<message>\n{turn.prompt}\n</message>\n<your-answer>\n{turn.answer}\n</your-answer>"
            for turn in self.turns
        )
        return _RECAP.format(turns=text if len(text) <= room else "[…]" + text[-room:])

    def _opening_for(self, backend: BackendConfig, brief: Brief) -> _Opening:
        earlier = self._opening
        if earlier and earlier.usable and (earlier.backend, earlier.brief) == (backend, brief):
            return earlier
        self.dismiss()
        resumes = CAPABILITIES[backend.type].resumes
        resume = self.id if resumes and self._backend_name == backend.name else None
        self._opening = _Opening(
            backend, brief, resume, bool(resumes and self.turns and not resume)
        )
        self._nursery.start_soon(self._hold_open, self._opening, earlier)
        return self._opening

    async def _hold_open(self, opening: _Opening, earlier: _Opening | None) -> None:
        history = tuple(Exchange(turn.prompt, turn.answer) for turn in self.turns)
        brief = replace(opening.brief, resume=opening.resume)
        if not CAPABILITIES[opening.backend.type].resumes:
            brief = replace(brief, history=history)
        try:
            if earlier:  # two processes must never hold one conversation
                await earlier.gone.wait()
            with opening.scope:
                async with self._opener(opening.backend, brief, self._forward) as session:
                    opening.session = session
                    opening.settled.set()
                    await opening.dismissed.wait()
        except StoreError:
            raise
        except TeamflowError as error:
            opening.error = error
        finally:
            opening.dismissed.set()
            opening.settled.set()
            opening.gone.set()

    async def _session(self, opening: _Opening) -> Session:
        await opening.settled.wait()
        if opening.error:
            raise opening.error
        if opening.session is None:
            raise AgentError("The agent was stopped while it was starting.", Fault.PASSING)
        return opening.session

    def _forward(self, event: Activity | Spent) -> None:
        if isinstance(event, Spent) and event.usage.cost_usd is None and event.usage.tokens:
            from teamflow.backends.prices import price

            event = replace(event, usage=replace(event.usage, cost_usd=price(event)))
        self._emit(event)
