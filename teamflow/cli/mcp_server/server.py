"""Serves the tools over MCP, on stdin and stdout."""

import json
from functools import partial
from typing import Any

import trio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from teamflow import __version__
from teamflow.cli.mcp_server.definitions import INSTRUCTIONS, TOOLS
from teamflow.cli.mcp_server.tools import RunTools
from teamflow.errors import TeamflowError, describe_error, suggest
from teamflow.recipe.schema.violations import find_violations


async def serve(tools: RunTools) -> None:
    """Serve until the client closes stdin. The runs that it has started go on."""
    server: Server[Any] = Server(
        "teamflow",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=_list_tools,
        on_call_tool=partial(_call_tool, tools),
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


async def _list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=name,
            description=tool.description,
            input_schema=tool.schema,
            annotations=types.ToolAnnotations(read_only_hint=tool.only_reads),
        )
        for name, tool in TOOLS.items()
    ]
    return types.ListToolsResult(tools=tools)


async def _call_tool(
    tools: RunTools, context: ServerRequestContext[Any], request: types.CallToolRequestParams
) -> types.CallToolResult:
    try:
        arguments = _checked_arguments(request.name, request.arguments or {})
        call = partial(getattr(tools, request.name), **arguments)
        # In a thread, so that a call which waits holds up neither a ping nor another call.
        reply = await trio.to_thread.run_sync(call, abandon_on_cancel=True)
    except (TeamflowError, OSError) as error:
        return _result(tools.masked(describe_error(error)), is_error=True)
    text = json.dumps(tools.masked(reply), ensure_ascii=False)
    return _result(text, is_error=False)


def _checked_arguments(name: str, given: dict[str, Any]) -> dict[str, Any]:
    if name not in TOOLS:
        raise TeamflowError(f"There is no tool '{name}'. {suggest(name, TOOLS)}")
    arguments = {key: value for key, value in given.items() if value is not None}
    if violations := list(find_violations(arguments, TOOLS[name].schema, name)):
        raise TeamflowError(" ".join(violation.message for violation in violations))
    return arguments


def _result(text: str, *, is_error: bool) -> types.CallToolResult:
    text = text.encode(errors="replace").decode()  # A patch may hold bytes that aren't UTF-8.
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
