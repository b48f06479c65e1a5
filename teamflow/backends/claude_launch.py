"""The flags, files and variables that make Claude Code do what a brief says and no more."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from teamflow.backends import programs
from teamflow.backends.claude_instructions import instructions
from teamflow.backends.contract import Brief
from teamflow.backends.fields import Json, get, parse_object
from teamflow.errors import AgentError, suggest
from teamflow.teammates import BackendConfig, McpServer

_PROTOCOL = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--verbose", "--include-partial-messages"),
    *("--system-prompt-snapshot", "off"),  # or a resumed conversation keeps its old role
)
_DEFAULTS = {
    "CLAUDE_CODE_MAX_RETRIES": "0",  # its own ten take three minutes, even for a bad key
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # or work goes on after the answer
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # or it writes notes into the user's configuration
}
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_READING = ("Read", "Grep", "Glob")
_WRITING = ("Edit", "Write", "NotebookEdit")
_FOR_PEOPLE = "AskUserQuestion,EnterPlanMode,ExitPlanMode"


def environment(config: BackendConfig, brief: Brief) -> dict[str, str]:
    return _DEFAULTS | programs.environment(config, brief)


@contextmanager
def command_line(config: BackendConfig, brief: Brief) -> Iterator[list[str]]:
    """The files that it names last as long as the block."""
    flags = [*_PROTOCOL, *_choices(config, brief), *_permissions(brief, environment(config, brief))]
    role = brief.role
    if not brief.project_config:
        flags += ["--setting-sources=user", "--strict-mcp-config"]
        role = "\n\n".join(filter(None, (instructions(brief.cwd), role)))
    role_file = brief.scratch.absolute() / "claude-role.md"
    mcp_file = brief.scratch.absolute() / "claude-mcp.json"
    try:
        if role:
            _write_private(role_file, role)
            flags += ["--append-system-prompt-file", str(role_file)]
        if brief.mcp:  # in a file, as anybody on the machine can read a command line
            servers = {name: _server(server) for name, server in brief.mcp.items()}
            _write_private(mcp_file, json.dumps({"mcpServers": servers}))
            flags += ["--mcp-config", str(mcp_file)]
        yield [*programs.command(config, "claude"), *flags, *config.options.get("args", ())]
    finally:
        role_file.unlink(missing_ok=True)
        mcp_file.unlink(missing_ok=True)


def _choices(config: BackendConfig, brief: Brief) -> list[str]:
    if brief.effort and brief.effort not in _EFFORTS:  # it would warn, and carry on without
        raise AgentError(
            f"Claude Code has no effort '{brief.effort}'. {suggest(brief.effort, _EFFORTS)}"
        )
    chosen = {
        "--model": brief.model or config.model,
        "--effort": brief.effort,
        "--max-turns": brief.max_turns,
        "--resume": brief.resume,
    }
    return [part for flag, value in chosen.items() if value for part in (flag, str(value))]


def _permissions(brief: Brief, env: Mapping[str, str]) -> list[str]:
    if brief.access == "full":
        # The session grants each request. `bypassPermissions` does the same, but not for root,
        # which is who runs most CI containers.
        return [
            *("--permission-mode", "acceptEdits", "--permission-prompt-tool", "stdio"),
            *("--disallowedTools", _FOR_PEOPLE),
        ]
    writes = brief.access == "write"
    tools = [*_READING, *(_WRITING if writes else ()), *(["Bash"] if writes or brief.allow else ())]
    servers = [*brief.mcp]
    if brief.project_config:
        servers += get(_read(brief.cwd / ".mcp.json"), dict, "mcpServers")
    rules = [f"mcp__{name}" for name in servers]
    rules += ["Bash({}:*)".format(re.sub(r"[\\()]", r"\\\g<0>", prefix)) for prefix in brief.allow]
    return [
        *("--permission-mode", "acceptEdits" if writes else "dontAsk"),
        *("--tools", ",".join(tools)),
        *(("--allowedTools", *rules) if rules else ()),
        *_without_other_grants(rules, brief, env),
    ]


def _without_other_grants(rules: list[str], brief: Brief, env: Mapping[str, str]) -> list[str]:
    """What somebody once allowed in a settings file must not widen `access`."""
    home = Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"))
    paths = [home / "settings.json"]
    if brief.project_config:
        paths += [brief.cwd / ".claude/settings.json", brief.cwd / ".claude/settings.local.json"]
    settings = [_read(path) for path in paths]

    def listed(kind: str) -> list[str]:
        return [rule for each in settings for rule in get(each, list, "permissions", kind)]

    if not listed("allow"):
        return []
    # The switch drops those files' refusals too, so they are repeated.
    permissions = {"allow": rules, "deny": listed("deny"), "ask": listed("ask")}
    only_these = {"allowManagedPermissionRulesOnly": True, "permissions": permissions}
    return ["--managed-settings", json.dumps(only_these)]


def _read(path: Path) -> Json | None:
    try:
        return parse_object(path.read_bytes())
    except OSError:
        return None


def _server(server: McpServer) -> Json:
    entry: Json = {"alwaysLoad": True}  # or its tools are hidden behind a search
    if server.url:
        return entry | {"type": "http", "url": server.url, "headers": dict(server.headers)}
    return entry | {"command": server.command, "args": server.args, "env": dict(server.env)}


def _write_private(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(text, encoding="utf-8", errors="replace")
