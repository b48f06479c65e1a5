"""Codex: one `codex app-server` for each conversation."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from teamflow import __version__
from teamflow.backends import codex_settings, jsonrpc, programs
from teamflow.backends.codex_events import Events
from teamflow.backends.codex_session import CodexSession
from teamflow.backends.contract import Brief, Emit, Readiness, Session
from teamflow.backends.fields import Json, get
from teamflow.errors import AgentError, Fault
from teamflow.teammates import BackendConfig, Capabilities

_INSTALL = "Install it with `npm install -g @openai/codex`."
_SIGN_IN = "Run `codex login`, or set OPENAI_API_KEY."
_HELLO = {
    "clientInfo": {"name": "teamflow", "version": __version__},
    "capabilities": {
        "experimentalApi": True,
        "optOutNotificationMethods": ["item/commandExecution/outputDelta", "turn/diff/updated"],
    },
}


class Codex:
    capabilities: ClassVar = Capabilities(
        options=frozenset(
            {"model", "effort", "max_turns", "allow", "mcp", "can", "project_config"}
        ),
        access=frozenset({"read", "write", "full"}),
        keys=programs.PROGRAM_KEYS,
        file_tools=True,
        resumes=True,
        max_prompt_chars=1024 * 1024,
    )

    def __init__(self, config: BackendConfig) -> None:
        self._config = config

    async def check(self, *, sign_in: bool) -> Readiness:
        found = programs.installed(self._config, "codex", advice=_INSTALL)
        if found.state == "missing" or not sign_in:
            return found
        env = programs.environment(self._config)
        if key := next(filter(env.get, codex_settings.KEYS), None):
            return Readiness("ready", key)
        try:
            async with self._connect(Brief(Path("/"), Path("/")), env, lambda event: None) as peer:
                login = await peer.request("account/read", {})
        except AgentError as error:
            return Readiness("missing", str(error))
        if kind := get(login, str, "account", "type"):
            return Readiness("ready", f"signed in ({kind})")
        if login.get("requiresOpenaiAuth"):
            return Readiness("signed out", _SIGN_IN)
        return Readiness("ready", "its configured model provider")

    @asynccontextmanager
    async def open(self, brief: Brief, emit: Emit) -> AsyncIterator[Session]:
        if not brief.cwd.is_dir():  # Codex would accept it, and then every command would fail
            raise AgentError(f"Can't start Codex: there is no directory {brief.cwd}.")
        brief.scratch.mkdir(parents=True, exist_ok=True)
        env = programs.environment(self._config, brief)
        env |= {"NO_COLOR": "1", **codex_settings.home(brief, env)}
        async with self._connect(brief, env, emit) as peer:
            events = peer.listener = Events(emit, brief.max_turns)
            with peer.starting():
                opened = await _open_thread(peer, brief, await self._settings(peer, brief, env))
                events.thread, events.model = opened["thread"]["id"], opened.get("model")
            yield CodexSession(peer, events, {"effort": brief.effort}, resumed=bool(brief.resume))

    @asynccontextmanager
    async def _connect(
        self, brief: Brief, env: dict[str, str], emit: Emit
    ) -> AsyncIterator[jsonrpc.Peer]:
        argv = [*programs.command(self._config, "codex"), "app-server"]
        argv += self._config.options.get("args", ())
        # Started away from the checkout, so that only the thread's trust in it counts.
        away = replace(brief, cwd=brief.scratch)
        async with jsonrpc.connect("Codex", argv, away, env, emit) as peer:
            with peer.starting():
                await peer.request("initialize", _HELLO)
            peer.notify("initialized", {})
            yield peer

    async def _settings(self, peer: jsonrpc.Peer, brief: Brief, env: dict[str, str]) -> Json:
        calls = peer.call("config/read", {}), peer.call("account/read", {})
        config, login = get(await calls[0].wait(), dict, "config"), await calls[1].wait()
        account = get(login, dict, "account")
        key = codex_settings.key_to_use(account, env, {**self._config.env, **brief.env})
        if login.get("requiresOpenaiAuth") and not account and not key:
            raise AgentError(f"Codex is not signed in. {_SIGN_IN}", Fault.SIGN_IN)
        provider = codex_settings.provider(config, account, key, env)
        return codex_settings.thread(brief, self._config.model, config, provider)


async def _open_thread(peer: jsonrpc.Peer, brief: Brief, settings: Json) -> Json:
    told = brief.scratch / "codex-instructions.md"
    instructions = (settings["developerInstructions"] or "").encode(errors="replace")
    if not brief.resume:
        opened = await peer.request("thread/start", settings)
    else:
        opened = await _resume(peer, {**settings, "threadId": brief.resume, "excludeTurns": True})
        if told.exists() and told.read_bytes() != instructions:
            # A resumed thread ignores new `developerInstructions`.
            text = f"These instructions replace your earlier ones.\n\n{instructions.decode()}"
            content = [{"type": "input_text", "text": text}]
            item = {"type": "message", "role": "developer", "content": content}
            await peer.request("thread/inject_items", {"threadId": brief.resume, "items": [item]})
    told.write_bytes(instructions)
    return opened


async def _resume(peer: jsonrpc.Peer, settings: Json) -> Json:
    try:
        return await peer.request("thread/resume", settings)
    except jsonrpc.RpcError as error:
        # No field tells the causes apart. Any other one will come up again in a new thread.
        raise AgentError(str(error), Fault.LOST) from None
