"""How a brief becomes a Codex thread's settings, none of which are written to the user's files."""

import re
from collections.abc import Mapping

from teamflow.backends.common.agents_md import role_with_agents_md
from teamflow.backends.common.http_faults import CALL_RETRIES
from teamflow.backends.common.json_fields import Json, get
from teamflow.backends.contract import Brief
from teamflow.teammates import McpServer

KEY_VARIABLES = ("CODEX_API_KEY", "OPENAI_API_KEY")
# Codex's two kinds of retry multiply. The second kind covers refused requests as well.
_RETRIES = {"request_max_retries": 0, "stream_max_retries": CALL_RETRIES}
# Variables that we set for Codex itself. Its commands get the values that they had before.
_OUR_VARIABLES = ("CODEX_HOME", "RUST_LOG", "TMPDIR")
_SANDBOXES = {"read": "read-only", "write": "workspace-write", "full": "danger-full-access"}


def provider(config: Json, account: Json, key_name: str | None, env: Mapping[str, str]) -> Json:
    """The settings that choose the model's provider, and bound its retries.

    The built-in `openai` provider ignores keys in the environment and can't have its retries set,
    so one of our own takes its place.
    """
    chosen = config.get("model_provider") or "openai"
    if chosen in get(config, dict, "model_providers"):
        return {f"model_providers.{chosen}.{name}": value for name, value in _RETRIES.items()}
    if chosen != "openai":
        return {}
    ours: Json = {
        "name": "OpenAI",
        **_RETRIES,
        "env_http_headers": {
            "OpenAI-Organization": "OPENAI_ORGANIZATION",
            "OpenAI-Project": "OPENAI_PROJECT",
        },
    }
    if key_name:
        ours["env_key"] = key_name
        ours["base_url"] = "https://api.openai.com/v1"
    else:
        ours["requires_openai_auth"] = True
    # An address that was exported for some other program mustn't be sent a ChatGPT login.
    signs_in_by_key = key_name or account.get("type") == "apiKey"
    if signs_in_by_key and env.get("OPENAI_BASE_URL"):
        ours["base_url"] = env["OPENAI_BASE_URL"]
    elif config.get("openai_base_url"):
        ours["base_url"] = config["openai_base_url"]
    return {"model_provider": "teamflow", "model_providers.teamflow": ours}


def providers_key_name(config: Json) -> str:
    """The variable that the user's own provider takes its key from, if any."""
    chosen = get(config, str, "model_provider")
    return get(config, str, "model_providers", chosen, "env_key")


def commands_environment(config: Json, teammates_env: Mapping[str, str]) -> Json:
    """The settings that show commands the teammate's variables, without the keys or our own."""
    users_hidden = get(config, list, "shell_environment_policy", "exclude")
    hidden = [*users_hidden, *KEY_VARIABLES, *_OUR_VARIABLES]
    if key_name := providers_key_name(config):
        hidden.append(key_name)
    settings: Json = {"shell_environment_policy.exclude": hidden}
    for name in _OUR_VARIABLES:
        if name in teammates_env:
            settings[f"shell_environment_policy.set.{name}"] = teammates_env[name]
    return settings


def servers_to_disable(origins: Json, brief: Brief) -> Json:
    """The settings that turn off the MCP servers of the machine's own config.toml.

    `origins` is from `config/read`, and says which file each setting came from.
    """
    settings: Json = {}
    for setting, origin in origins.items():
        found = re.fullmatch(r"mcp_servers\.([^.]+)\.(command|url)", setting)
        if not found:
            continue
        server = found[1]
        if server not in brief.mcp and get(origin, str, "name", "type") == "system":
            settings[f"mcp_servers.{server}.enabled"] = False
    return settings


def thread_params(brief: Brief, model: str | None, overrides: Json) -> Json:
    """The parameters of `thread/start` and `thread/resume`.

    `overrides` holds the settings that the functions above have worked out.
    """
    is_sandboxed = brief.access != "full"
    return {
        "cwd": str(brief.cwd.resolve()),
        "model": model,
        "modelProvider": overrides.get("model_provider"),
        "sandbox": _SANDBOXES[brief.access],
        # Only a change to the notes is granted. Under `never` nobody would hear of a request.
        "approvalPolicy": "on-request" if is_sandboxed else "never",
        "approvalsReviewer": "user",
        "developerInstructions": role_with_agents_md(brief) or None,
        "experimentalRawEvents": is_sandboxed,  # the only sign of a sandbox's refusal
        "config": overrides | _brief_settings(brief),
    }


def _brief_settings(brief: Brief) -> Json:
    cwd = brief.cwd.resolve()
    # Trust is said outright, or Codex would mark the folder as trusted in its config.toml.
    trust = {"trust_level": "trusted" if brief.project_config else "untrusted"}
    settings: Json = {
        "features.unbounded_connection_retries": False,
        "projects": {str(folder): trust for folder in (cwd, *cwd.parents)},
    }
    for name, server in brief.mcp.items():
        settings[f"mcp_servers.{name}"] = _mcp_entry(server)
    if brief.web:
        settings["web_search"] = "live"
    if brief.access != "full":
        settings["agents.enabled"] = False
    if brief.access == "write":
        settings |= _writers_sandbox(brief)
    return settings


def _writers_sandbox(brief: Brief) -> Json:
    """Give a writer its own temporary folder, since other worktrees live in the shared ones."""
    temporary = brief.scratch / "tmp"
    temporary.mkdir(exist_ok=True)
    writable = [temporary, brief.notes] if brief.notes else [temporary]
    return {
        "shell_environment_policy.set.TMPDIR": str(temporary),
        "sandbox_workspace_write": {
            "writable_roots": [str(folder) for folder in writable],
            "network_access": False,
            "exclude_slash_tmp": True,
            "exclude_tmpdir_env_var": True,
        },
    }


def _mcp_entry(server: McpServer) -> Json:
    if server.url:
        address: Json = {"url": server.url, "http_headers": dict(server.headers)}
    else:
        address = {"command": server.command, "args": server.args, "env": dict(server.env)}
    return {
        **address,
        "required": True,
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred"],
    }
