"""A run's conversations: their agents are started early, kept running, and shut down at its end."""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import trio

from teamflow.runner.context import AttemptContext, RunContext
from teamflow.runner.directory_locks import writer_variables
from teamflow.runner.mail import MailRouter
from teamflow.scheduler.instructions import PrestartAgent
from teamflow.scheduler.jobs import AgentWork, ConversationSpec
from teamflow.store.teams.team_folder import Member, MemberStatus
from teamflow.team.status import TeammateStatus
from teamflow.teammates import Teammate

if TYPE_CHECKING:
    from teamflow.runner.pooled_conversation import PooledConversation
    from teamflow.team.conversation import Conversation
    from teamflow.team.tools.server import ToolServer
    from teamflow.team.turn_progress import Assignment

_SHOW_BUSY_AFTER = 0.02
# An idle agent holds some 200 MB. A run keeps as many as it has slots, and at least this many.
_IDLE_AGENTS = 4


class ConversationPool:
    """Holds a run's conversations, and decides how long each one's agent keeps running.

    An agent takes seconds to start, so that of a teammate's main conversation stays up between
    turns. Closing it loses nothing: the next turn resumes the conversation.
    """

    def __init__(self, run: RunContext, mail: MailRouter) -> None:
        self._run = run
        self._mail = mail
        self._tool_server: ToolServer | None = None  # made with the first conversation
        self._pooled: dict[str, PooledConversation] = {}  # by key
        self._idle: dict[str, None] = {}  # the keys of idle agents, longest unused first
        self._closing: set[Conversation] = set()  # These have left the pool for good.
        self._statuses: dict[str, TeammateStatus] = {}  # of teammates that have ever started
        self._turns_under_way: Counter[str] = Counter()  # by teammate

    def register(self, teammates: Iterable[Teammate]) -> None:
        """Add teammates to the run's team, so that they can take turns and get mail."""
        is_resumed = self._run.writer.header.sitting > 1
        members = []
        for teammate in teammates:
            cwd = self._run.cwd / (teammate.cwd or ".")
            members.append(Member(teammate.name, teammate.backends[0].name, cwd, teammate.model))
            for variables in teammate.variables():
                self._run.writer.masker.learn(variables)
        self._run.team.add_members(members)
        names = [member.name for member in members]
        if is_resumed:
            self._restore_statuses(names)
        self._mail.register(names)

    def prestart(self, instruction: PrestartAgent) -> None:
        """Start an agent in the background, so that it is ready when its task is."""
        if not self._run.options.mocks:
            self._run.nursery.start_soon(self._prestart, instruction)

    @asynccontextmanager
    async def taking_turn(
        self, attempt: AttemptContext, work: AgentWork, assignment: Assignment
    ) -> AsyncIterator[PooledConversation]:
        """Give an attempt the use of its conversation for the length of the block."""
        spec = work.conversation
        name = spec.teammate.name
        pooled = self._get(spec)
        self._turns_under_way[name] += 1
        self._idle.pop(spec.key, None)
        try:
            await pooled.begin_turn(attempt, work, assignment)
            self._run.nursery.start_soon(self._show_busy_soon, name)
            if work.prompt and not work.follows_up:
                self._status_of(name).task_assigned(attempt.job.task)
            with pooled.conversation.taking_turn(assignment):
                yield pooled
        finally:
            pooled.end_turn()
            self._after_turn(spec)

    def close_conversation(self, key: str) -> None:
        """Let a conversation's agent shut down. A later turn would start it again."""
        pooled = self._pooled.get(key)
        if pooled is None:
            return
        pooled.conversation.request_close()
        self._idle.pop(key, None)
        # One with an unfinished turn stays, so that the next attempt waits for this agent to go.
        if pooled.spec.lasting or pooled.conversation.progress.steps:
            return
        del self._pooled[key]
        pooled.disconnect_tools()
        self._closing.add(pooled.conversation)
        self._run.nursery.start_soon(self._finish_closing, pooled.conversation)

    async def shut_down(self) -> None:
        """Close every agent, and wait until all are gone."""
        statuses = dict(self._statuses)
        session_ids = {name: self._main_session_id(name) for name in statuses}
        conversations = [pooled.conversation for pooled in self._pooled.values()]
        conversations += self._closing
        self._pooled = {}

        for status in statuses.values():
            status.shutdown_requested(reason="The run has ended.")
        for conversation in conversations:  # All are asked first, so that they close side by side.
            conversation.request_close()
        for conversation in conversations:
            await conversation.close()
        for name, status in statuses.items():
            status.shutdown_approved()
            status.write_state("stopped", session_ids[name])
        if self._tool_server:
            self._tool_server.stop()

    def _get(self, spec: ConversationSpec) -> PooledConversation:
        # A run with no agent starts without these.
        from teamflow.runner.pooled_conversation import PooledConversation
        from teamflow.team.tools.server import ToolServer

        if self._tool_server is None:
            self._tool_server = ToolServer(self._run.nursery)
        if spec.key not in self._pooled:
            status = self._status_of(spec.teammate.name)
            self._pooled[spec.key] = PooledConversation(
                self._run, spec, status, self._mail, self._tool_server
            )
        return self._pooled[spec.key]

    async def _prestart(self, instruction: PrestartAgent) -> None:
        spec = instruction.conversation
        pooled = self._get(spec)
        cwd = self._run.cwd / instruction.cwd
        env = {**instruction.env, **writer_variables(spec.teammate, cwd)}
        brief = await pooled.make_brief(spec, cwd, env, self._run.options.unset)
        # A turn may have begun meanwhile, or the run may have ended.
        if pooled.has_been_used or spec.key not in self._pooled:
            return
        pooled.conversation.prestart(spec.backend, brief)
        self._keep_running(spec.key)
        self._write_state(spec.teammate.name)

    def _after_turn(self, spec: ConversationSpec) -> None:
        name = spec.teammate.name
        self._turns_under_way[name] -= 1
        if spec.main:
            self._keep_running(spec.key)
        else:  # Otherwise a fan-out would keep a process for each item.
            self.close_conversation(spec.key)
        if self._turns_under_way[name]:
            self._write_state(name)
        else:
            self._status_of(name).fell_idle(self._main_session_id(name))

    def _keep_running(self, key: str) -> None:
        """Leave an idle agent running. If that makes too many, close the one idle longest."""
        self._idle[key] = None
        most_idle = max(self._run.scheduler.parallel, _IDLE_AGENTS)
        if len(self._idle) > most_idle:
            idle_longest = next(iter(self._idle))
            self.close_conversation(idle_longest)

    async def _finish_closing(self, conversation: Conversation) -> None:
        await conversation.close()
        self._closing.discard(conversation)

    def _status_of(self, name: str) -> TeammateStatus:
        if name not in self._statuses:
            self._statuses[name] = TeammateStatus(self._run.team, name)
        return self._statuses[name]

    def _restore_statuses(self, names: list[str]) -> None:
        """Take up the usage of the teammates that started in an earlier execution."""
        for name in names:
            status = TeammateStatus(self._run.team, name)
            if name not in self._statuses and status.restore_usage():
                self._statuses[name] = status

    def _main_session_id(self, name: str) -> str | None:
        main = self._pooled.get(name)
        return main.conversation.session_id if main else None

    def _write_state(self, name: str) -> None:
        doing: MemberStatus = "busy" if self._turns_under_way[name] else "idle"
        self._status_of(name).write_state(doing, self._main_session_id(name))

    async def _show_busy_soon(self, name: str) -> None:
        """Only people read a teammate's state, so the turn doesn't wait for it to be written."""
        await trio.sleep(_SHOW_BUSY_AFTER)
        if self._turns_under_way[name]:
            self._write_state(name)
