"""Checking Codex, and starting one `codex app-server` for each conversation."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from teamflow import __version__
from teamflow.backends.codex import home, settings
from teamflow.backends.codex.events import CodexEvents
from teamflow.backends.codex.faults import RETRY_LOG
from teamflow.backends.codex.session import CodexSession, open_thread
from teamflow.backends.codex.sign_in import find_credentials, stored_login
from teamflow.backends.common import agent_process, jsonrpc
from teamflow.backends.common.folders import are_notes
from teamflow.backends.common.json_fields import Json, get
from teamflow.backends.common.jsonrpc import RpcConnection, RpcError
from teamflow.backends.common.skills import with_skills
from teamflow.backends.common.versions import AgentProgram
from teamflow.backends.contract import Activity, Brief, Emit, Readiness, Session, Spent
from teamflow.errors import AgentError, Fault
from teamflow.teammates import OPTIONS, BackendConfig, Capabilities
from teamflow.text import last_lines

PROGRAM = AgentProgram(
    title="Codex",
    command="codex",
    oldest="0.172.0",
    install="Install it with `npm install -g @openai/codex`.",
)
_MEND_THE_SANDBOX = (
    "On Linux it needs bubblewrap and unprivileged user namespaces. On Ubuntu 24.04, as on GitHub's"
    " runners, run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`. In a container,"
    " allow user namespaces or give the teammate `access: full`, which uses no sandbox."
)
_HELLO = {
    "clientInfo": {"name": "teamflow", "version": __version__},
    "capabilities": {
        "experimentalApi": True,
        "optOutNotificationMethods": ["item/commandExecution/outputDelta", "turn/diff/updated"],
    },
}


class CodexBackend:
    """The `codex` backend."""

    capabilities: ClassVar = Capabilities(
        options=OPTIONS,
        access=frozenset({"read", "write", "full"}),
        keys=agent_process.PROGRAM_KEYS,
        file_tools=True,
        resumes=True,
        max_prompt_chars=1024 * 1024,
    )

    def __init__(self, config: BackendConfig) -> None:
        self._config = config

    async def check(self, *, sign_in: bool) -> Readiness:
        readiness = await PROGRAM.check(self._config)
        if readiness.state != "ready":
            return readiness
        try:
            async with self._start_for_check() as (connection, env):
                if sign_in:
                    method = await self._sign_in_method(connection, env)
                    readiness = replace(readiness, detail=method)
                problem = await _sandbox_problem(connection)
        except AgentError as error:
            if error.fault is Fault.SIGN_IN:
                return replace(readiness, state="signed out", detail=str(error))
            return replace(readiness, state="unusable", detail=str(error))
        if problem:
            return replace(readiness, state="unusable", detail=problem, works_with=("full",))
        return readiness

    @asynccontextmanager
    async def open(self, brief: Brief, emit: Emit) -> AsyncIterator[Session]:
        if not brief.cwd.is_dir():  # Codex would accept it, and then every command would fail.
            raise AgentError(f"Can't start Codex: there is no directory {brief.cwd}.")
        brief.scratch.mkdir(parents=True, exist_ok=True)
        brief = with_skills(brief)
        events = CodexEvents(emit, brief.max_turns, partial(are_notes, brief))

        def emit_and_read_log(event: Activity | Spent) -> None:
            emit(event)
            if events.thread_id and isinstance(event, Activity) and event.kind == "log":
                events.read_log(event.text)
                connection.wake()  # The turn may now have a reason to stop.

        async with self._start(brief, emit_and_read_log) as (connection, env):
            connection.listener = events.receive
            with connection.starting():
                params = await self._thread_params(connection, brief, env)
                if brief.access != "full":
                    # A teammate's PATH, or a worker's machine, may differ from what was checked.
                    await _require_sandbox(connection)
                opened = await open_thread(connection, brief, params)
                events.thread_id = opened["thread"]["id"]
                events.model = opened.get("model")
            yield CodexSession(connection, events, brief)

    async def thread_settings(self, brief: Brief) -> Json:
        """The settings that a thread for this brief gets, which only a running Codex can tell."""
        async with self._start(brief, lambda event: None) as (connection, env):
            with connection.starting():
                params = await self._thread_params(connection, brief, env)
        return get(params, dict, "config")

    @asynccontextmanager
    async def _start_for_check(self) -> AsyncIterator[tuple[RpcConnection, dict[str, str]]]:
        """Start Codex in an empty folder. The whole block counts as start-up, and is timed."""
        with tempfile.TemporaryDirectory(prefix="teamflow-", ignore_cleanup_errors=True) as folder:
            brief = Brief(cwd=Path(folder), scratch=Path(folder))
            async with self._start(brief, lambda event: None) as (connection, env):
                with connection.starting():
                    yield connection, env

    @asynccontextmanager
    async def _start(
        self, brief: Brief, emit: Emit
    ) -> AsyncIterator[tuple[RpcConnection, dict[str, str]]]:
        """Start Codex in a private home with the user's login, and give its environment too."""
        env = agent_process.environment(self._config, brief)
        users_config = home.read_config(home.users_folder(env))
        login = None
        if users_config is None or home.may_use_keyring(users_config):
            users_config, login = await self._ask_at_users_home(brief, env, emit)
        recipe_env = agent_process.recipe_environment(self._config, brief)
        env = home.prepare(brief, users_config, env, recipe_env)
        env |= {"NO_COLOR": "1", "RUST_LOG": RETRY_LOG}
        async with self._connect(brief, env, emit) as connection:
            if login:
                with connection.starting():
                    await connection.request("account/login/start", login)
            yield connection, env

    async def _ask_at_users_home(
        self, brief: Brief, env: dict[str, str], emit: Emit
    ) -> tuple[Json, Json | None]:
        """Have Codex read what teamflow can't: the user's config.toml, and a keyring's login."""
        env = {**env, "CODEX_HOME": str(home.users_folder(env))}
        login = None
        async with self._connect(brief, env, emit) as connection:
            with connection.starting():
                users_config = await _read_users_config(connection)
                if home.may_use_keyring(users_config):
                    login = await stored_login(connection)
        return users_config, login

    @asynccontextmanager
    async def _connect(
        self, brief: Brief, env: dict[str, str], emit: Emit
    ) -> AsyncIterator[RpcConnection]:
        argv = [*agent_process.command(self._config, PROGRAM.command), "app-server"]
        argv += agent_process.extra_arguments(self._config)
        # It starts away from the checkout, so that only the thread's trust in that counts.
        in_scratch = replace(brief, cwd=brief.scratch)
        async with jsonrpc.connect(PROGRAM.title, argv, in_scratch, env, emit) as connection:
            with connection.starting():
                await connection.request("initialize", _HELLO)
            connection.notify("initialized", {})
            yield connection

    async def _sign_in_method(self, connection: RpcConnection, env: dict[str, str]) -> str:
        answer = await connection.request("config/read", {})
        config = get(answer, dict, "config")
        account, key_name = await find_credentials(connection, config, env, self._config.env)
        if variable := settings.providers_key_name(config) or key_name:
            return variable
        if kind := get(account, str, "type"):
            return f"signed in ({kind})"
        return "its configured model provider"

    async def _thread_params(
        self, connection: RpcConnection, brief: Brief, env: dict[str, str]
    ) -> Json:
        answer = await connection.request("config/read", {})
        config = get(answer, dict, "config")
        recipe_env = agent_process.recipe_environment(self._config, brief)
        teammates_env = agent_process.environment(self._config, brief)
        account, key_name = await find_credentials(connection, config, env, recipe_env)
        overrides = settings.provider(config, account, key_name, env)
        overrides |= settings.commands_environment(config, teammates_env)
        overrides |= settings.servers_to_disable(get(answer, dict, "origins"), brief)
        return settings.thread_params(brief, self._config.model, overrides)


async def _read_users_config(connection: RpcConnection) -> Json:
    answer = await connection.request("config/read", {"includeLayers": True})
    config: Json = {}
    for layer in reversed(answer["layers"]):
        if layer["name"]["type"] == "user":
            config.update(layer["config"])
    return config


async def _require_sandbox(connection: RpcConnection) -> None:
    if problem := await _sandbox_problem(connection):
        raise AgentError(problem, Fault.MISSING)


async def _sandbox_problem(connection: RpcConnection) -> str | None:
    """Try a command in Codex's sandbox, and say what is wrong if it fails.

    Without its sandbox every command fails, and the model answers having read nothing.
    """
    params = {
        "command": ["/bin/sh", "-c", ":"],
        "sandboxPolicy": {"type": "readOnly"},
        "disableTimeout": True,
    }
    try:
        result = await connection.request("command/exec", params)
    except RpcError as error:
        reason = str(error)
    else:
        if result["exitCode"] == 0:
            return None
        reason = last_lines(get(result, str, "stderr")) or f"exit code {result['exitCode']}"
    return f"Codex's sandbox can't start ({reason}), so it could read nothing. {_MEND_THE_SANDBOX}"
