"""Drives a backend as the team does, and keeps what it emits."""

import socket
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from teamflow import processes
from teamflow.backends import Activity, AgentError, BackendConfig, Brief, McpServer, Spent, Usage
from teamflow.backends.registry import backend_for


@dataclass
class Driver:
    config: BackendConfig
    cwd: Path
    scratch: Path
    events: list = field(default_factory=list)

    @property
    def backend(self):
        return backend_for(self.config)

    @property
    def usage(self):
        return sum((event.usage for event in self.events if isinstance(event, Spent)), Usage())

    def texts(self, kind):
        return [e.text for e in self.events if isinstance(e, Activity) and e.kind == kind]

    @asynccontextmanager
    async def open(self, model=None, **brief):
        self.scratch.mkdir(exist_ok=True)
        brief = Brief(**{"cwd": self.cwd, "scratch": self.scratch, **brief})
        backend = backend_for(replace(self.config, model=model or self.config.model))
        async with processes.supervised(), backend.open(brief, self.events.append) as session:
            yield session

    async def ask(self, prompt="Go", **brief):
        async with self.open(**brief) as session:
            return await session.turn(prompt)


def driver(type_name, cwd, *, model=None, env=None, **options):
    config = BackendConfig(type_name, type_name, model, env or {}, options=options)
    return Driver(config, Path(cwd), Path.home().parent / "scratch")


def python(source):
    return [sys.executable, "-I", "-S", "-c", source]


async def failure(awaitable):
    with pytest.raises(AgentError) as raised:
        await awaitable
    return raised.value


@asynccontextmanager
async def notes_server():
    """An MCP server over HTTP with one tool, `note`. Gives its entry and the notes taken."""
    import hypercorn.trio
    from mcp.server import MCPServer

    notes, server = [], MCPServer("notes", log_level="ERROR")

    @server.tool()
    def note(text: str) -> str:
        """Take a note."""
        notes.append(text)
        return "Noted."

    inner = server.streamable_http_app(stateless_http=True)
    token = "Bearer token-for-notes"

    async def app(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", token.encode()) not in scope["headers"]:
            await send({"type": "http.response.start", "status": 403})
            await send({"type": "http.response.body"})
        else:
            await inner(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    config = hypercorn.Config.from_mapping(bind=[f"fd://{listener.detach()}"], errorlog=None)
    async with processes.nursery() as tasks:
        await tasks.start(hypercorn.trio.serve, app, config)
        yield McpServer(url=url, headers={"Authorization": token}, tools=("note",)), notes
        tasks.cancel_scope.cancel()
