"""The flags, files and variables that make Claude Code do what a brief says and no more."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from teamflow.backends import programs
from teamflow.backends.claude_instructions import instructions
from teamflow.backends.contract import Brief
from teamflow.backends.fields import Json, get, parse_object
from teamflow.errors import AgentError, suggest
from teamflow.teammates import BackendConfig, McpServer

KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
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


@contextmanager
def prepared(config: BackendConfig, brief: Brief) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The command line and the environment. The files that they name last as long as the block."""
    env = _DEFAULTS | programs.environment(config, brief)
    flags = [*_PROTOCOL, *_choices(config, brief), *_permissions(brief, env)]
    role = brief.role
    if not brief.project_config:
        flags += ["--setting-sources=user", "--strict-mcp-config"]
        role = "\n\n".join(filter(None, (instructions(brief.cwd), role)))
    brief.scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=brief.scratch.absolute(), ignore_cleanup_errors=True) as private:

        def file(name: str, text: str) -> str:
            Path(private, name).write_text(text, encoding="utf-8", errors="replace")
            return str(Path(private, name))

        if role:
            flags += ["--append-system-prompt-file", file("role.md", role)]
        if brief.mcp:  # in a file, as anybody on the machine can read a command line
            servers = {name: _server(server) for name, server in brief.mcp.items()}
            flags += ["--mcp-config", file("mcp.json", json.dumps({"mcpServers": servers}))]
        if brief.access != "full":  # its shell runs this before each command
            env.setdefault("CLAUDE_ENV_FILE", file("env.sh", f"unset {' '.join(KEYS)}\n"))
        yield [*programs.command(config, "claude"), *flags, *config.options.get("args", ())], env


def _choices(config: BackendConfig, brief: Brief) -> list[str]:
    if brief.effort and brief.effort not in _EFFORTS:  # it would warn, and carry on without
        raise AgentError(
            f"Claude Code has no effort '{brief.effort}'. {suggest(brief.effort, _EFFORTS)}"
        )
    chosen = {
        "--model": config.model,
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
    env = {**dict.fromkeys(KEYS, ""), **server.env}  # or it would inherit Claude Code's key
    return entry | {"command": server.command, "args": server.args, "env": env}
