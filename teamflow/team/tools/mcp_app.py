"""The web application that offers the team tools over MCP, on loopback.

The MCP SDK is slow to import, so only `server.py` imports this module, and only when it is needed.
"""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import trio
from hypercorn.config import Config
from hypercorn.trio import serve
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse

from teamflow import __version__, processes
from teamflow.errors import TeamflowError
from teamflow.team.tools.definitions import ToolCaller, tools_for
from teamflow.teammates import TAKEN_NAMES_HEADER

_NO_TOKEN = (
    "Team tools need the token that this conversation was given, as `Authorization: Bearer`."
)
_ONE_DAY = 86_400

# Without this, an agent that is stopped during a call leaves a traceback in the user's terminal.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@asynccontextmanager
async def serving(callers: Mapping[str, ToolCaller]) -> AsyncIterator[str]:
    """Serve for the length of the block, and give the URL. `callers` is by Authorization header."""
    config = Config()
    config.bind = ["127.0.0.1:0"]
    config.errorlog = None
    config.keep_alive_timeout = _ONE_DAY  # Closing an idle connection can race with its next call.
    async with processes.nursery() as nursery:
        server: Server[Any] = Server(
            "team",
            version=__version__,
            on_list_tools=_list_tools,
            on_call_tool=partial(_call_tool, nursery),
        )
        # Every tool answers at once, so no reply needs a stream to keep it alive.
        sessions = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
        async with sessions.run():
            app = partial(_asgi_app, callers, sessions)
            addresses = await nursery.start(partial(serve, app, config, mode="asgi"))
            yield f"{addresses[0]}/mcp"
            nursery.cancel_scope.cancel()


async def _asgi_app(
    callers: Mapping[str, ToolCaller],
    sessions: StreamableHTTPSessionManager,
    scope: Any,
    receive: Any,
    send: Any,
) -> None:
    """Pass on to the SDK the HTTP requests that have a known token, and refuse all else."""
    if scope["type"] == "lifespan":
        await _acknowledge_lifespan(receive, send)
        return
    if scope["type"] != "http":
        await send({"type": "websocket.close"})
        return
    caller = callers.get(Headers(scope=scope).get("authorization", ""))
    if caller is None:
        # A 401 would send the agent in search of an OAuth server.
        refusal = JSONResponse({"error": _NO_TOKEN}, 403)
        await refusal(scope, receive, send)
        return
    await sessions.handle_request(scope | {"caller": caller}, receive, send)


async def _acknowledge_lifespan(receive: Any, send: Any) -> None:
    """The application has nothing to do at start-up or shutdown."""
    while True:
        message = await receive()
        await send({"type": f"{message['type']}.complete"})


def _caller_of(context: ServerRequestContext[Any]) -> ToolCaller:
    assert context.request is not None
    caller: ToolCaller = context.request.scope["caller"]
    return caller


def _other_names(context: ServerRequestContext[Any]) -> dict[str, str]:
    """What this agent calls the tools whose own names it can't use."""
    assert context.request is not None
    taken = context.request.headers.get(TAKEN_NAMES_HEADER, "").split()
    return {name: f"{name}_tool" for name in taken}


async def _list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
    renamed = _other_names(context)
    tools = [
        types.Tool(
            name=renamed.get(name, name), description=tool.description, input_schema=tool.schema
        )
        for name, tool in tools_for(_caller_of(context).can).items()
    ]
    return types.ListToolsResult(tools=tools)


async def _call_tool(
    nursery: trio.Nursery, context: ServerRequestContext[Any], request: types.CallToolRequestParams
) -> types.CallToolResult:
    own_names = {other: name for name, other in _other_names(context).items()}
    name = own_names.get(request.name, request.name)
    try:
        reply = _caller_of(context).call(name, request.arguments or {})
    except TeamflowError as refusal:
        return _result(str(refusal), is_error=True)
    except Exception as bug:
        # The SDK would tell only the model, so the bug is raised outside the SDK as well.
        nursery.start_soon(_raise, bug)
        raise
    return _result(reply, is_error=False)


def _result(text: str, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


async def _raise(error: Exception) -> None:
    raise error
