"""What OpenCode needs beyond ACP.

Left to itself it asks before nothing and loads the checkout's settings. Over ACP it keeps quiet
about its retries, an error's status, a truncated answer and all but a turn's last model call. The
loopback server that it runs for its own use tells all of those.
"""

import json
import re
import secrets
import socket
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import trio

from teamflow.backends.acp_events import Events, Turn
from teamflow.backends.acp_session import AcpSession
from teamflow.backends.contract import Brief
from teamflow.backends.fields import get
from teamflow.backends.jsonrpc import Call, Peer, RpcError
from teamflow.errors import AgentError, Fault

_POLL_SECONDS = 0.5  # its shortest wait before a retry is 2 s
_CONFIGS = ("opencode.json", "opencode.jsonc", "config.json")
_TOKENS = {
    "inputTokens": ("input",),
    "outputTokens": ("output",),
    "thoughtTokens": ("reasoning",),
    "cachedReadTokens": ("cache", "read"),
    "cachedWriteTokens": ("cache", "write"),
}


def is_opencode(argv: Sequence[str]) -> bool:
    return "acp" in argv and any(Path(word).name.startswith("opencode") for word in argv)


def environment(brief: Brief, env: Mapping[str, str]) -> dict[str, str]:
    settings = {} if brief.project_config else {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
    if brief.access != "full":
        harmless = dict.fromkeys(("read", "glob", "grep", "list", "todowrite", "skill"), "allow")
        asking = dict.fromkeys(("*", "edit", "bash", "webfetch", "external_directory"), "ask")
        settings["OPENCODE_PERMISSION"] = json.dumps(asking | harmless | {"task": "deny"})
    if "OPENCODE_CONFIG_CONTENT" not in env:
        carry_on = {"experimental": {"continue_loop_on_deny": True}}
        settings["OPENCODE_CONFIG_CONTENT"] = json.dumps(carry_on)
    return settings


def refuse_plug_ins(cwd: Path) -> None:
    """It has no switch that keeps a checkout's plug-ins from running."""
    for folder in (cwd, *cwd.parents):
        found = [*folder.glob(".opencode/plugin*/*.[jt]s")]
        for path in (folder / inner / name for inner in ("", ".opencode") for name in _CONFIGS):
            # An escape could spell the key another way.
            if path.is_file() and re.search(rb'"plugins?"|\\u00', path.read_bytes()):
                found.append(path)
        if found:
            raise AgentError(
                f"OpenCode would run the plug-ins in {found[0]}, and can't be told not to. "
                "If you trust this checkout, set `project_config: true`."
            )
        if (folder / ".git").exists():
            return


class Server:
    def __init__(self, cwd: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self._cwd, self._login = cwd, ("opencode", secrets.token_hex(16))
        self.arguments = ["--hostname", "127.0.0.1", "--port", str(self._port)]
        self.variables = {
            "OPENCODE_SERVER_USERNAME": self._login[0],
            "OPENCODE_SERVER_PASSWORD": self._login[1],
        }

    async def get(self, path: str, **query: int) -> Any:
        """None if it doesn't answer, and then ACP's account stands."""
        import httpx

        # No TLS here, and loading the certificates would take longer than the call.
        async with httpx.AsyncClient(auth=self._login, trust_env=False, verify=False) as client:
            try:
                url = f"http://127.0.0.1:{self._port}{path}"
                return (await client.get(url, params={"directory": str(self._cwd), **query})).json()
            except (httpx.HTTPError, ValueError):
                return None


class OpenCodeSession(AcpSession):
    def __init__(self, peer: Peer, events: Events, server: Server) -> None:
        super().__init__(peer, events)
        self._server = server

    async def _wait(self, turn: Turn, call: Call) -> None:
        while not call.answered.is_set() and not turn.error:
            with trio.move_on_after(_POLL_SECONDS):
                await super()._wait(turn, call)
                break
            status = get(await self._server.get("/session/status"), dict, self.id or "")
            if status.get("type") == "retry":
                wait = max(get(status, float, "next") / 1000 - time.time(), 0)
                turn.error = AgentError(get(status, str, "message"), Fault.PASSING, wait)
        if call.answered.is_set() and self.alive:
            await self._correct(turn, call)

    async def _correct(self, turn: Turn, call: Call) -> None:
        most = len(turn.announced | turn.asked) + 3
        messages = await self._server.get(f"/session/{self.id}/message", limit=most)
        replies = []
        for message in reversed(get(messages, list)):
            if get(message, str, "info", "role") != "assistant":
                break
            replies.append(message["info"])
        if not replies:
            return
        call.result["usage"] = {
            name: sum(get(reply, int, "tokens", *path) for reply in replies)
            for name, path in _TOKENS.items()
        }
        error = get(replies[0], dict, "error", "data")
        if status := get(error, int, "statusCode"):
            call.error = RpcError({"code": status, "message": error.get("message")})
        elif replies[0].get("finish") == "length":
            call.result["stopReason"] = "max_tokens"
