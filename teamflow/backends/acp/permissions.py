"""Deciding by `access` and `allow` whether an ACP agent may make the tool call that it asks for."""

import re
from pathlib import Path

from teamflow.backends.common.allowed_commands import allows
from teamflow.backends.common.folders import are_notes, relative_to
from teamflow.backends.common.json_fields import Json, get
from teamflow.backends.contract import Brief

CHANGING_KINDS = ("edit", "delete", "move")  # ACP's kinds of tool call that change files


def permits(brief: Brief, call: Json) -> bool:
    if brief.access == "full":
        return True
    kind = get(call, str, "kind")
    paths = paths_of(call)
    if kind == "execute":
        return allows(brief.allow, command_of(call))
    if are_notes(brief, paths):
        return True
    if kind in CHANGING_KINDS:
        if brief.access != "write" or not paths:
            return False
        return all(_may_change(brief.cwd, path) for path in paths)
    if kind in ("read", "search"):
        return all(relative_to(brief.cwd, brief.cwd / path) is not None for path in paths)
    if kind in ("", "other"):
        return _is_mcp_tool(brief, call)
    return kind == "think"


def paths_of(call: Json) -> list[str]:
    return [get(location, str, "path") for location in get(call, list, "locations")]


def command_of(call: Json) -> str:
    """A call's command line. Some agents give it only as the call's title."""
    return get(call, str, "rawInput", "command") or get(call, str, "title")


def _may_change(cwd: Path, path: str) -> bool:
    """A writer may change its own folder but not `.git`, where a hook would run any command."""
    relative = relative_to(cwd, cwd / path)
    if relative is None:
        return False
    return all(part.lower() != ".git" for part in relative.parts)


def _is_mcp_tool(brief: Brief, call: Json) -> bool:
    """Whether the tool is from one of the teammate's MCP servers.

    ACP has no field for a tool's server, so this goes by the names that agents use.
    """
    if server := get(call, str, "_meta", "gemini-cli", "mcp", "server_name"):
        return server in brief.mcp or brief.project_config
    title = get(call, str, "title")
    return any(re.match(rf"(mcp_+)?{re.escape(name)}[_./:]\w", title) for name in brief.mcp)
