"""One conversation of a run: its brief, where its agent runs, and where its events go."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import trio

from teamflow.backends.contract import Activity, Brief, Emit, Session, Spent
from teamflow.fingerprints import digest
from teamflow.results import Status
from teamflow.runner.context import AttemptContext, RunContext
from teamflow.runner.directory_locks import writer_variables
from teamflow.runner.executor import can_run_remotely
from teamflow.runner.mail import MailRouter
from teamflow.runner.team_tools import RunAccess
from teamflow.scheduler.events import UsageReported
from teamflow.scheduler.jobs import AgentWork, ConversationSpec
from teamflow.store.runs.events import ActivitySeen
from teamflow.store.runs.turns import StoredTurn, TurnFile
from teamflow.store.runs.usage import Spend
from teamflow.team.conversation import Conversation
from teamflow.team.prompts import brief_for, role_in_team, with_notes
from teamflow.team.session_state import open_here
from teamflow.team.status import TeammateStatus
from teamflow.team.tools.handlers import TeamTools
from teamflow.team.tools.server import ToolServer
from teamflow.team.turn_progress import Assignment
from teamflow.teammates import BackendConfig, McpServer, Teammate
from teamflow.text import one_line


def as_declared(spec: ConversationSpec) -> Teammate:
    """The teammate as the recipe has it, although for this turn it may only read."""
    return spec.team.get(spec.teammate.local_name, spec.teammate)


def scratch_of(run: RunContext, spec: ConversationSpec) -> Path:
    """It is the same each time, since Codex and Gemini CLI find a conversation by it."""
    return run.scratch / "agents" / digest(spec.key)[:16]


class PooledConversation:
    """A `Conversation` inside a run. Its events are logged under the attempt that is using it."""

    def __init__(
        self,
        run: RunContext,
        spec: ConversationSpec,
        status: TeammateStatus,
        mail: MailRouter,
        tool_server: ToolServer,
    ) -> None:
        self._run = run
        self.spec = spec  # Its backend and its access may differ from one turn to the next.
        self._status = status
        self._mail = mail
        self._tool_server = tool_server
        turn_file = TurnFile(run.writer.folder.turns(spec.key), run.writer.masker)
        self.conversation = Conversation(
            run.nursery, self._on_event, turn_file, self._open_session, lasting=spec.lasting
        )
        self._attempt: AttemptContext | None = None  # None between turns
        self._brief: Brief | None = None  # of the latest turn
        self._in_worktree = False
        self._team_tools: dict[frozenset[str], McpServer] = {}  # by the teammate's `can`
        self._connecting = trio.Lock()

    @property
    def has_been_used(self) -> bool:
        return self._attempt is not None or self._brief is not None

    async def begin_turn(
        self, attempt: AttemptContext, work: AgentWork, assignment: Assignment
    ) -> None:
        """Make ready for `answer`. Call `end_turn` afterwards, even if this fails."""
        self.spec = work.conversation
        self._attempt = attempt
        self._in_worktree = attempt.job.worktree is not None
        task = attempt.job.task
        assignment.tuning = f"{self.spec.backend.model or ''}:{self.spec.teammate.effort or ''}"

        if not work.follows_up:
            self._forget_earlier_answer(task)
        self._forget_outdated_steps(assignment, afresh=attempt.job.afresh)
        if self.conversation.progress.steps_of(assignment):
            self._run.tell("It goes on with its interrupted turn.", task)

        env = dict(attempt.env)
        if not self._in_worktree:
            env |= writer_variables(self.spec.teammate, attempt.cwd)
        self._brief = await self.make_brief(self.spec, attempt.cwd, env, attempt.unset)

    async def answer(self, schema: Mapping[str, Any] | None) -> str:
        assert self._brief is not None
        assert self._attempt is not None
        try:
            return await self.conversation.answer(self.spec.backend, self._brief, schema)
        finally:
            self._attempt.result.session = self.conversation.session_id

    def repair(self, answer: str, correction: str) -> None:
        self.conversation.repair(answer, correction)

    def end_turn(self) -> None:
        self._attempt = None

    async def make_brief(
        self, spec: ConversationSpec, cwd: Path, env: Mapping[str, str], unset: tuple[str, ...] = ()
    ) -> Brief:
        team_tools = await self._connect_tools(spec)
        scratch = scratch_of(self._run, spec)
        if spec.has_notes:  # Otherwise an agent has no cause to learn where the checkout is.
            env = {**self._run.own_variables, **env}
        brief = brief_for(spec.teammate, cwd, scratch, env, team_tools, unset)
        roles = {name: teammate.role for name, teammate in spec.team.items()}
        brief = replace(brief, role=role_in_team(spec.teammate, roles))
        return with_notes(brief, self._run.writer.folder.notes) if spec.has_notes else brief

    def disconnect_tools(self) -> None:
        for connection in self._team_tools.values():
            self._tool_server.disconnect(connection)

    async def _connect_tools(self, spec: ConversationSpec) -> McpServer | None:
        """The team tools. The connection is reused, since a new token would restart the agent."""
        can = spec.teammate.can
        if not can:
            return None
        async with self._connecting:
            if can not in self._team_tools:
                tools = TeamTools(RunAccess(self._run, self._mail, spec, self._current_task))
                self._team_tools[can] = await self._tool_server.connect(tools, can)
        return self._team_tools[can]

    def _current_task(self) -> str | None:
        return self._attempt.job.task if self._attempt else None

    def _forget_earlier_answer(self, task: str) -> None:
        """A task that is done again must not remember its old answer, nor what came of it."""
        turns = self.conversation.turns
        tasks = [turn.task for turn in turns]
        if task not in tasks:
            return
        first = tasks.index(task)
        still_valid = [turn for turn in turns[first:] if self._has_completed(turn)]
        self.conversation.rewind(turns[:first] + still_valid)

    def _has_completed(self, turn: StoredTurn) -> bool:
        result = self._run.scheduler.task(turn.task or "")
        return result is not None and result.status is Status.COMPLETED

    def _forget_outdated_steps(self, assignment: Assignment, *, afresh: bool) -> None:
        """A task that is redone, or has changed, must not remember a turn left unfinished."""
        progress = self.conversation.progress
        steps = [step for step in progress.steps if step.task == assignment.task]
        if not steps:
            return
        has_changed = not all(assignment.owns(step) for step in steps)
        if afresh or has_changed:
            progress.discard(assignment.task)
            self.conversation.rewind(self.conversation.turns)

    def _open_session(
        self, backend: BackendConfig, brief: Brief, emit: Emit
    ) -> AbstractAsyncContextManager[Session]:
        # An agent that may serve several tasks can't have its own spans under any one of them.
        task = None if self.spec.lasting else self._current_task()
        brief = replace(brief, env={**self._run.tracer.variables(task), **brief.env})
        cluster = self._run.options.cluster
        # A teammate that may only read while it plans does so where it will later work.
        if cluster and can_run_remotely(as_declared(self.spec), in_worktree=self._in_worktree):
            return cluster.open(backend, brief, emit, in_worktree=self._in_worktree)
        return open_here(backend, brief, emit)

    def _on_event(self, event: Activity | Spent) -> None:
        self._run.tracer.agent_event(self._current_task(), event)
        if isinstance(event, Spent):
            self._record_usage(event)
            return
        if event.kind == "notice":
            self._run.tell(f"{self.spec.teammate.name}: {event.text}", self._current_task())
        if self._attempt:
            self._log_activity(self._attempt, event)

    def _record_usage(self, spent: Spent) -> None:
        task = self._current_task()
        attempt = self._attempt.job.attempt if self._attempt else None
        teammate = self.spec.teammate.name
        backend = self.spec.backend.name
        self._status.add_usage(spent.usage)
        self._run.writer.spend(Spend(task, attempt, teammate, backend, spent.model, spent.usage))
        self._run.send(UsageReported(task, spent.usage, spent.model, teammate, backend))

    def _log_activity(self, attempt: AttemptContext, event: Activity) -> None:
        if event.kind == "log":
            attempt.log.write("stderr", event.text.encode(errors="replace"))
            return
        text = event.text
        if event.kind == "tool":  # In one line, the folder would leave no room for the file.
            text = text.replace(f" {attempt.cwd}/", " ")
        attempt.log.note(event.kind, text)
        if event.kind in ("tool", "message", "denied"):
            writer = self._run.writer
            # It is masked before it is shortened, since half a secret would no longer be found.
            summary = one_line(writer.masker.text(text))
            teammate = self.spec.teammate.name
            writer.event(ActivitySeen(attempt.job.task, teammate, event.kind, summary))
