"""Checking Claude Code, and starting one long-lived process of it for each conversation."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import ClassVar

import trio

from teamflow import processes
from teamflow.backends.claude.events import ClaudeEvents
from teamflow.backends.claude.launch import PROGRAM, prepare_launch
from teamflow.backends.claude.session import ClaudeSession
from teamflow.backends.claude.variables import KEY_VARIABLES
from teamflow.backends.common import agent_process
from teamflow.backends.common.json_fields import get, parse_object
from teamflow.backends.common.skills import with_skills
from teamflow.backends.contract import Activity, Brief, Emit, Readiness, Session
from teamflow.teammates import OPTIONS, BackendConfig, Capabilities

_SIGN_IN = "Run `claude auth login`, or set ANTHROPIC_API_KEY."
_STATUS_SECONDS = 20.0


class ClaudeBackend:
    """The `claude` backend."""

    capabilities: ClassVar = Capabilities(
        options=OPTIONS,
        access=frozenset({"read", "write", "full"}),
        keys=agent_process.PROGRAM_KEYS,
        file_tools=True,
        resumes=True,
        reports_cost=True,
    )

    def __init__(self, config: BackendConfig) -> None:
        self._config = config

    async def check(self, *, sign_in: bool) -> Readiness:
        readiness = await PROGRAM.check(self._config)
        if readiness.state != "ready" or not sign_in:
            return readiness
        try:
            method = await self._sign_in_method()
        except processes.ProcessError as error:
            return replace(readiness, state="unusable", detail=str(error))
        if method is None:
            return replace(readiness, state="signed out", detail=_SIGN_IN)
        return replace(readiness, detail=method)

    @asynccontextmanager
    async def open(self, brief: Brief, emit: Emit) -> AsyncIterator[Session]:
        with prepare_launch(self._config, with_skills(brief)) as launch:
            for warning in launch.warnings:
                emit(Activity("notice", warning))
            events = ClaudeEvents(
                brief.resume,
                brief.mcp,
                grants_all=brief.access == "full",
                bounds_retries=launch.bounds_retries,
            )
            async with agent_process.spawn(launch.argv, brief, launch.env, emit) as process:
                session = ClaudeSession(process, events, emit)
                yield session
                session.report_late_failure()

    async def _sign_in_method(self) -> str | None:
        """How Claude Code is signed in, or None if it isn't."""
        env = agent_process.environment(self._config)
        for name in KEY_VARIABLES:
            if env.get(name):
                return name
        argv = [*agent_process.command(self._config, PROGRAM.command), "auth", "status"]
        with trio.move_on_after(_STATUS_SECONDS):
            # It runs away from any checkout, whose settings could name a key helper to run.
            finished = await processes.run(argv, cwd="/", env=env)
            status = parse_object(finished.stdout)
            if get(status, bool, "loggedIn"):
                return f"signed in ({get(status, str, 'authMethod')})"
        return None
