"""`Team`: a team that a program drives by hand."""

from __future__ import annotations

import builtins
import hashlib
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import trio

from teamflow import processes
from teamflow.backends.contract import Brief
from teamflow.errors import TeamflowError, suggest
from teamflow.store.masking import Masker
from teamflow.store.runs.layout import Store, scratch_folder, team_name
from teamflow.store.teams.message import Message
from teamflow.store.teams.team_folder import Member, TeamFolder, check_member
from teamflow.team.library.events import Event
from teamflow.team.library.spawn_options import check_timeout, read_teammate, usable_backend
from teamflow.team.library.task_list import Task, Tasks
from teamflow.team.library.teammate import QueuedTurn, SpawnedTeammate
from teamflow.team.prompts import brief_for, role_in_team
from teamflow.team.router import Router
from teamflow.team.tools.handlers import ListedTask, TeamTools
from teamflow.team.tools.server import ToolServer
from teamflow.teammates import LEAD, USER, Access, Teammate
from teamflow.wakeup_limit import WakeupLimit

StorePath = str | os.PathLike[str] | None


class Team:
    """Teammates, their mail and a task list. Get one from `Team.create` or `Team.open`.

    Leaving the `async with` block shuts every teammate down, or after an exception kills them.
    The team's files stay until `Team.delete`. Whatever is refused raises `TeamflowError`.
    """

    name: str
    tasks: Tasks

    def __init__(self, _folder: TeamFolder, _nursery: trio.Nursery, _wakeups: WakeupLimit) -> None:
        self._folder = TeamFolder(_folder.root, _folder.name, Masker(os.environ))
        self.name = _folder.name
        self.tasks = Tasks(self._folder)
        self._nursery = _nursery
        self._wakeups = _wakeups
        self._tool_server = ToolServer(_nursery)
        self._router = Router()
        self._spawned: dict[str, SpawnedTeammate] = {}
        self._roles: dict[str, str] = {}
        self._is_closed = False

    @classmethod
    def create(
        cls, name: str, *, store: StorePath = None, wakeups: int = 20
    ) -> AbstractAsyncContextManager[Team]:
        """A new team. Mail may wake each teammate `wakeups` times between your own messages."""
        limit = _wakeup_limit(wakeups)
        if team_name(name) != name:
            raise TeamflowError(f"A team's name is ASCII letters, digits, _ and -, not '{name}'.")
        if name in cls.list(store=store):
            raise TeamflowError(f"Team '{name}' exists. Use Team.open, or Team.delete it first.")
        home = Store.locate_here(store)
        if not home.path.exists():
            home.prepare()
        folder = TeamFolder(home.path, name)
        folder.add_members([])
        return cls._running(folder, limit)

    @classmethod
    def open(
        cls, name: str, *, store: StorePath = None, wakeups: int = 20
    ) -> AbstractAsyncContextManager[Team]:
        """An existing team. `store` may also be Claude Code's home, or a run's folder."""
        return cls._running(_find_team(name, store), _wakeup_limit(wakeups))

    @staticmethod
    def list(*, store: StorePath = None) -> builtins.list[str]:
        """The names of the teams in the store."""
        return [team.name for team in TeamFolder.all_in(Store.locate_here(store).path)]

    @staticmethod
    def delete(name: str, *, store: StorePath = None) -> None:
        """Remove a team with its mail and tasks. Refused while a spawned teammate is alive."""
        folder = _find_team(name, store)
        _check_not_a_run(folder)
        folder.delete()

    @property
    def members(self) -> builtins.list[str]:
        """The teammates' names, whether they are alive or not."""
        return [member.name for member in self._folder.members()]

    async def spawn(
        self,
        name: str,
        *,
        backend: str | Mapping[str, Any] = "auto",
        prompt: str = "",
        model: str | None = None,
        effort: str | None = None,
        max_turns: int | None = None,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        access: Access = "read",
        allow: Sequence[str] = (),
        mcp: Mapping[str, Mapping[str, Any]] | None = None,
        can: Sequence[str] = (),
        project_config: bool = False,
        timeout: float = 1800,
    ) -> None:
        """Start a teammate. One that was spawned before carries on with its conversation.

        The keywords are a recipe's for a teammate, taken literally. `backend` is a name, or the
        keys of an entry of `backends`. `timeout` is in seconds, for each turn.
        """
        self._check_can_spawn(name)
        check_timeout(timeout)
        keys = {
            "prompt": prompt,
            "model": model,
            "effort": effort,
            "max_turns": max_turns,
            "cwd": cwd,
            "env": env,
            "project_config": project_config,
            "access": access,
            "allow": allow,
            "mcp": mcp,
            "can": can,
        }
        await self._start(read_teammate(name, backend, keys), timeout)

    def send_input(self, teammate: str, text: str) -> None:
        """Queue a turn and return at once. `follow` gives its answer or its error."""
        self._queue_turn(teammate, text)

    async def ask(self, teammate: str, text: str) -> str:
        """Queue a turn and return its answer, or raise `AgentError`. Cancelling interrupts it."""
        turn = self._queue_turn(teammate, text)
        try:
            await turn.done.wait()
        finally:
            turn.cancel_scope.cancel()
        if isinstance(turn.outcome, TeamflowError):
            raise turn.outcome
        return turn.outcome

    def follow(self, teammate: str) -> AsyncIterator[Event]:
        """Its events from this call until it stops. A reader that lags loses only deltas."""
        return self._find_spawned(teammate).events.follow()

    def is_alive(self, teammate: str) -> bool:
        """Whether this `Team` has it running, busy or idle."""
        check_member(teammate, self.members)
        spawned = self._spawned.get(teammate)
        return spawned is not None and not spawned.stopped.is_set()

    async def shutdown(self, teammate: str) -> None:
        """Let it finish the input that it has been given, and then end it."""
        spawned = self._find_spawned(teammate)
        spawned.stop(kill=False)
        await spawned.stopped.wait()

    async def kill(self, teammate: str) -> None:
        """End it now, with all the processes that it started."""
        spawned = self._find_spawned(teammate)
        spawned.stop(kill=True)
        await spawned.stopped.wait()

    def send(self, to: str, text: str, *, sender: str = USER, urgent: bool = False) -> Message:
        """Mail a teammate, which wakes it. Its answer to mail from "user" comes to `read`."""
        self._check_has_inbox(to)
        self._check_has_inbox(sender)
        _check_not_blank(text)
        message = self._folder.inbox(to).send(sender, text, urgent=urgent)
        self._nudge(to)
        return message

    def broadcast(
        self, text: str, *, sender: str = USER, urgent: bool = False
    ) -> builtins.list[Message]:
        """Mail every teammate but the sender."""
        others = [name for name in self.members if name != sender]
        if not others:
            raise TeamflowError("There is nobody else in the team.")
        return [self.send(name, text, sender=sender, urgent=urgent) for name in others]

    def read(self, inbox: str = USER) -> builtins.list[Message]:
        """Unread mail, urgent first. Yours is then marked read; another's waits for its owner."""
        self._check_has_inbox(inbox)
        messages = self._folder.inbox(inbox).unread(exact=True)
        if inbox == USER:
            self._folder.inbox(USER).mark_read(message.id for message in messages)
        return messages

    @classmethod
    @asynccontextmanager
    async def _running(cls, folder: TeamFolder, wakeups: WakeupLimit) -> AsyncIterator[Team]:
        async with processes.nursery() as nursery:
            team = cls(folder, nursery, wakeups)
            nursery.start_soon(team._watch_inboxes)
            try:
                yield team
                await team._shut_down_all()
            finally:
                team._is_closed = True
                nursery.cancel_scope.cancel()

    async def _shut_down_all(self) -> None:
        teammates = list(self._spawned.values())
        for teammate in teammates:
            teammate.stop(kill=False)
        for teammate in teammates:
            await teammate.stopped.wait()

    async def _watch_inboxes(self) -> None:
        """Notice the mail that other processes send."""
        watcher = self._folder.watcher()
        while True:
            for name in watcher.changed():
                self._nudge(name)
            await watcher.wait()

    def _nudge(self, name: str) -> None:
        if name in self._spawned:
            self._spawned[name].nudge()

    def _find_spawned(self, name: str) -> SpawnedTeammate:
        if name not in self._spawned:
            check_member(name, self.members)
            raise TeamflowError(f"'{name}' has not been spawned here. You can still mail it.")
        return self._spawned[name]

    def _queue_turn(self, name: str, text: str) -> QueuedTurn:
        teammate = self._find_spawned(name)
        if teammate.is_stopping:
            raise TeamflowError(f"'{name}' has been stopped. Spawn it again.")
        _check_not_blank(text)
        self._wakeups.reset()
        return teammate.queue_turn(text)

    def _check_has_inbox(self, name: str) -> None:
        check_member(name, [*self.members, LEAD, USER])

    def _check_can_spawn(self, name: str) -> None:
        _check_not_a_run(self._folder)
        if self._is_closed:
            raise TeamflowError("The team's `async with` block has ended. Open it again.")
        for member in self.members:
            if member != name and member.lower() == name.lower():
                raise TeamflowError(f"'{name}' is too like '{member}': they could share an inbox.")
            # Only teamflow writes a member's state.
            if member == name and self._folder.read_state(name) is None:
                raise TeamflowError(f"'{name}' is Claude Code's own teammate. You can mail it.")

    async def _start(self, teammate: Teammate, timeout: float) -> None:
        backend = await usable_backend(teammate, self._router)
        brief = await self._brief_for(teammate)
        spawned = SpawnedTeammate(
            name=teammate.name,
            backend=backend,
            current_brief=partial(self._with_current_team, teammate, brief),
            team=self._folder,
            nursery=self._nursery,
            wakeups=self._wakeups,
            timeout=timeout,
        )
        await self._nursery.start(spawned.run)
        self._spawned[teammate.name] = spawned
        self._roles[teammate.name] = teammate.role
        self._folder.add_members([Member(teammate.name, backend.name, brief.cwd, backend.model)])

    async def _brief_for(self, teammate: Teammate) -> Brief:
        cwd = Path(teammate.cwd or ".").resolve()
        if not cwd.is_dir():
            raise TeamflowError(f"Teammate '{teammate.name}': {cwd} is not a folder.")
        for variables in teammate.variables():
            self._folder.masker.learn(variables)
        team_tools = None
        if teammate.can:
            tools = TeamTools(_LibraryAccess(self, teammate.name))
            team_tools = await self._tool_server.connect(tools, teammate.can)
        # The scratch folder is the same each time, since Gemini finds a conversation by it.
        key = hashlib.sha256(os.fsencode(self._folder.path / teammate.name)).hexdigest()[:16]
        return brief_for(teammate, cwd, scratch_folder(f"team-{key}"), teammate.env, team_tools)

    def _with_current_team(self, teammate: Teammate, brief: Brief) -> Brief:
        """The brief with the team as it is now. A change restarts the agent, which remembers."""
        roles = {name: self._roles.get(name, "") for name in self.members}
        return replace(brief, role=role_in_team(teammate, roles))


class _LibraryAccess:
    """The `TeamAccess` of a teammate in a `Team`."""

    def __init__(self, team: Team, me: str) -> None:
        self._team = team
        self._me = me

    def other_teammates(self) -> list[str]:
        return [name for name in self._team.members if name != self._me]

    def deliver(self, to: str, text: str) -> None:
        self._team.send(to, text, sender=self._me)

    def tasks(self) -> list[ListedTask]:
        return [_as_listed(task) for task in self._team.tasks.list()]

    def add_task(self, *_: object, **__: object) -> str:
        raise TeamflowError("Only a recipe's run can take added tasks.")

    def add_patch_task(self, task: str) -> str:
        raise TeamflowError("Only a recipe's run has tasks with patches.")

    def ask_user(self, question: str) -> None:
        raise TeamflowError("Only a recipe's run puts questions to a person.")


def _as_listed(task: Task) -> ListedTask:
    return ListedTask(
        id=task.id,
        status=task.status,
        owner=task.owner,
        needs=task.needs,
        about=task.subject,
        is_running=task.status == "in_progress",
        has_ended=task.status == "completed",
    )


def _find_team(name: str, store: StorePath) -> TeamFolder:
    root = Store.locate_here(store).path
    teams = {team.name: team for team in TeamFolder.all_in(root)}
    if name not in teams:
        raise TeamflowError(f"No team in {root} is named '{name}'. {suggest(name, teams)}")
    return teams[name]


def _wakeup_limit(wakeups: int) -> WakeupLimit:
    if not isinstance(wakeups, int) or wakeups < 0:
        raise TeamflowError(f"`wakeups` is a whole number, 0 or more, not {wakeups!r}.")
    return WakeupLimit(wakeups)


def _check_not_a_run(folder: TeamFolder) -> None:
    if folder.belongs_to_run:
        raise TeamflowError(
            f"Team '{folder.name}' belongs to a run: you can only read and mail it."
        )


def _check_not_blank(text: str) -> None:
    if not text.strip():
        raise TeamflowError("The text is empty.")
