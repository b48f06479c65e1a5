"""Checking Gemini CLI, and starting one process of it for each conversation."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from teamflow.backends.common import agent_process, jsonrpc, private_home
from teamflow.backends.common.json_fields import get, parse_object
from teamflow.backends.common.skills import with_skills
from teamflow.backends.common.versions import AgentProgram
from teamflow.backends.contract import Activity, Brief, Emit, Readiness, Session
from teamflow.backends.gemini import home, launch
from teamflow.backends.gemini.events import GeminiEvents
from teamflow.backends.gemini.policy import system_policy_problem
from teamflow.backends.gemini.session import GeminiSession
from teamflow.backends.gemini.sign_in import (
    GOOGLE_ACCOUNT_METHODS,
    SIGN_IN_ADVICE,
    choose_sign_in,
    describe_sign_in,
)
from teamflow.errors import AgentError, Fault
from teamflow.teammates import OPTIONS, BackendConfig, Capabilities

_PACKAGE = "@google/gemini-cli"
PROGRAM = AgentProgram(
    title="Gemini CLI",
    command="gemini",
    oldest="0.72.0",
    install=f"Install it with `npm install -g {_PACKAGE}`.",
)


class GeminiBackend:
    """The `gemini` backend."""

    capabilities: ClassVar = Capabilities(
        options=OPTIONS - {"effort"},
        access=frozenset({"read", "write", "full"}),
        keys=agent_process.PROGRAM_KEYS,
        file_tools=True,
        resumes=True,
    )

    def __init__(self, config: BackendConfig) -> None:
        self._config = config

    async def check(self, *, sign_in: bool) -> Readiness:
        readiness = await self._check_program()
        if readiness.state != "ready":
            return readiness
        if sign_in:
            # This goes by its files: starting it takes seconds, and may open a browser to sign in.
            env = home.environment(agent_process.environment(self._config), self._config.env)
            method = describe_sign_in(env, self._config.env)
            if method is None:
                return replace(readiness, state="signed out", detail=SIGN_IN_ADVICE)
            readiness = replace(readiness, detail=method)
        if problem := system_policy_problem():
            return replace(readiness, state="unusable", detail=problem, works_with=("full",))
        return readiness

    async def _check_program(self) -> Readiness:
        """`--version` takes seconds, so npm's record of the version is read where there is one."""
        installed = agent_process.check_installed(self._config, PROGRAM.command)
        search_path = agent_process.environment(self._config).get("PATH")
        if installed.state == "ready" and shutil.which("node", path=search_path):
            path = installed.detail
            manifest = Path(path).resolve().parent.parent / "package.json"
            package = parse_object(private_home.read_text(manifest))
            if get(package, str, "name") == _PACKAGE:
                return PROGRAM.check_version(get(package, str, "version"), path)
        return await PROGRAM.check(self._config)

    @asynccontextmanager
    async def open(self, brief: Brief, emit: Emit) -> AsyncIterator[Session]:
        brief = replace(brief, cwd=brief.cwd.resolve(), scratch=brief.scratch.resolve())
        brief.scratch.mkdir(parents=True, exist_ok=True)
        brief = with_skills(brief)
        if brief.access != "full" and (problem := system_policy_problem()):
            raise AgentError(problem, Fault.MISSING)

        recipe_env = agent_process.recipe_environment(self._config, brief)
        env = home.environment(agent_process.environment(self._config, brief), recipe_env)
        method = choose_sign_in(env, recipe_env)
        home_folder = home.prepare(brief, env, recipe_env, method)
        # Recording would turn off the controls of a Google account.
        records = method not in GOOGLE_ACCOUNT_METHODS
        events = GeminiEvents(brief, emit, home_folder, records=records)
        events.model = self._config.model

        env |= launch.variables(brief, home_folder, events)
        argv = agent_process.command(self._config, PROGRAM.command)
        argv += launch.flags(brief, events)
        argv += agent_process.extra_arguments(self._config)
        with launch.starting_folder(brief) as start:
            in_start = replace(brief, cwd=start)
            async with jsonrpc.connect(PROGRAM.title, argv, in_start, env, emit) as connection:
                connection.on_noise = partial(_watch_for_sign_in, connection, emit)
                session = GeminiSession(connection, events)
                with connection.starting():
                    await session.begin(start, launch.mcp_servers(brief), brief.resume)
                events.conversation.skip_earlier_replies(session.id)
                launch.link_to_checkout(start, brief)
                yield session


def _watch_for_sign_in(connection: jsonrpc.RpcConnection, emit: Emit, line: str) -> None:
    """If its Google login has lapsed, the CLI asks for a code on stdout and waits for a person."""
    if "visit the following URL" in line:
        error = AgentError(f"Gemini CLI is not signed in. {SIGN_IN_ADVICE}", Fault.SIGN_IN)
        connection.close(error)
    elif connection.is_open:
        emit(Activity("log", f"{line}\n"))
