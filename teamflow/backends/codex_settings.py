"""How a brief becomes a Codex thread's settings, none of which are written to the user's files."""

import json
from collections.abc import Mapping
from pathlib import Path

from teamflow.backends.acp_permissions import words_of
from teamflow.backends.agents_md import role_with_agents_md
from teamflow.backends.contract import Brief
from teamflow.backends.fields import Json, get
from teamflow.teammates import McpServer

KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
# The caller retries, with a backoff that can be seen.
_RETRIES = {"request_max_retries": 0, "stream_max_retries": 0}
_SHARED = ("auth.json", "config.toml", ".credentials.json", ".env", "AGENTS.md", "skills")


def home(brief: Brief, env: Mapping[str, str]) -> dict[str, str]:
    """Variables that give Codex a home of its own, if its rules would be wrong in the user's.

    A command that an `allow` rule matches runs outside the sandbox, and Codex takes rules from
    its home alone: the teammate's must be there, and the user's must not.
    """
    theirs = Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home(), ".codex"))
    ours = brief.scratch / "codex-home"
    their_rules = list(theirs.absolute().glob("rules/*.rules"))
    if not (brief.allow or their_rules or ours.exists()):
        return {}
    (ours / "rules").mkdir(parents=True, exist_ok=True)
    for name in _SHARED:
        if (theirs / name).exists() and not (ours / name).exists():
            (ours / name).unlink(missing_ok=True)
            (ours / name).symlink_to((theirs / name).absolute())
    if brief.access == "full":
        rules = [path.read_text(encoding="utf-8") for path in their_rules]
    else:
        patterns = (json.dumps(words_of(prefix), ensure_ascii=False) for prefix in brief.allow)
        rules = [f'prefix_rule(pattern={pattern}, decision="allow")' for pattern in patterns]
    (ours / "rules/teamflow.rules").write_text("\n".join(rules), encoding="utf-8")
    return {"CODEX_HOME": str(ours)}


def key_to_use(account: Json, env: Mapping[str, str], asked: Mapping[str, str]) -> str | None:
    """The variable that holds the key, unless a stored login comes first, as it does for Codex."""
    for name in KEYS:
        if env.get(name) and (name == "CODEX_API_KEY" or name in asked or not account):
            return name
    return None


def provider(config: Json, account: Json, key: str | None, env: Mapping[str, str]) -> Json:
    """The built-in provider ignores keys in the environment and can't have its retries set."""
    chosen = config.get("model_provider") or "openai"
    if chosen in get(config, dict, "model_providers"):
        return {f"model_providers.{chosen}.{name}": value for name, value in _RETRIES.items()}
    if chosen != "openai":
        return {}
    ours: Json = {
        "name": "OpenAI",
        **_RETRIES,
        **({"env_key": key} if key else {"requires_openai_auth": True}),
        "env_http_headers": {
            "OpenAI-Organization": "OPENAI_ORGANIZATION",
            "OpenAI-Project": "OPENAI_PROJECT",
        },
    }
    # An address that was exported for some other program mustn't be sent a ChatGPT login.
    by_key = key or account.get("type") == "apiKey"
    if address := (by_key and env.get("OPENAI_BASE_URL")) or config.get("openai_base_url"):
        ours["base_url"] = address
    elif key:
        ours["base_url"] = "https://api.openai.com/v1"
    return {"model_provider": "teamflow", "model_providers.teamflow": ours}


def thread(brief: Brief, model: str | None, config: Json, through: Json) -> Json:
    """For `thread/start` and `thread/resume`, given the user's `config` and the `provider`."""
    cwd = brief.cwd.resolve()
    # Said outright, or Codex marks the folder as trusted in the user's config.toml.
    trust = {"trust_level": "trusted" if brief.project_config else "untrusted"}
    hidden = get(config, list, "shell_environment_policy", "exclude")
    settings = {
        **through,
        "features.unbounded_connection_retries": False,
        "projects": {str(folder): trust for folder in (cwd, *cwd.parents)},
        "shell_environment_policy.exclude": [*hidden, *KEYS],
        **{f"mcp_servers.{name}": _server(server) for name, server in brief.mcp.items()},
    }
    if brief.access != "full":
        settings["agents.enabled"] = False
    if brief.access == "write":
        # Other checkouts and worktrees live in the shared temporary folders.
        (temp := brief.scratch / "tmp").mkdir(exist_ok=True)
        settings["shell_environment_policy.set.TMPDIR"] = str(temp)
        settings["sandbox_workspace_write"] = {
            "writable_roots": [str(temp)],
            "network_access": False,
            "exclude_slash_tmp": True,
            "exclude_tmpdir_env_var": True,
        }
    sandbox = {"read": "read-only", "write": "workspace-write", "full": "danger-full-access"}
    # An untrusted folder's AGENTS.md doesn't load.
    role = brief.role if brief.project_config else role_with_agents_md(brief.role, cwd)
    return {
        "cwd": str(cwd),
        "model": model,
        "modelProvider": through.get("model_provider"),
        "sandbox": sandbox[brief.access],
        # Every request is declined. Under `never` nobody would hear that there had been one.
        "approvalPolicy": "never" if brief.access == "full" else "on-request",
        "approvalsReviewer": "user",
        "developerInstructions": role or None,
        "experimentalRawEvents": brief.access != "full",  # the only sign of a sandbox's refusal
        "config": settings,
    }


def _server(server: McpServer) -> Json:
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
