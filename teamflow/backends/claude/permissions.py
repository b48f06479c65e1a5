"""The flags that hold Claude Code to a teammate's `access` and `allow`."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from teamflow.backends.claude.settings import check_managed, permission_rules, project_settings
from teamflow.backends.common.json_fields import Json
from teamflow.backends.common.skills import skills_folder
from teamflow.backends.contract import Brief

_READING_TOOLS = ("Read", "Grep", "Glob")
_WRITING_TOOLS = ("Edit", "Write", "NotebookEdit")
_TOOLS_FOR_PEOPLE = "AskUserQuestion,EnterPlanMode,ExitPlanMode"


def permission_flags(brief: Brief, servers: Iterable[str], settings: Json) -> list[str]:
    """The flags for a teammate that has these MCP servers, and is started with these settings."""
    folders = _folder_flags(brief)
    if brief.access == "full":
        # The session grants each request. `bypassPermissions` does the same, but not for root,
        # which is who runs most CI containers.
        flags = ["--permission-mode", "acceptEdits", "--permission-prompt-tool", "stdio"]
        return [*folders, *flags, "--disallowedTools", _TOOLS_FOR_PEOPLE]
    mode = "acceptEdits" if brief.access == "write" else "dontAsk"
    flags = [*folders, "--permission-mode", mode, "--tools", ",".join(_tools(brief))]
    grants = [f"mcp__{name}" for name in servers]
    grants += _web_tools(brief)
    grants += [_command_rule(prefix) for prefix in brief.allow]
    if brief.notes:
        grants.append(_edit_rule(brief.notes))
    if grants:
        flags += ["--allowedTools", *grants]
    if brief.project_config:
        flags += _ignore_project_grants(grants, brief, settings)
    return flags


def check_permissions(brief: Brief, recipe_env: Mapping[str, str], settings: Json) -> list[str]:
    """Warnings about settings that give the teammate more or less than the recipe does.

    It raises an `AgentError` if the machine's managed settings would overrule the recipe outright.
    """
    tools = _tools(brief)
    unlimited = [*_READING_TOOLS, *_web_tools(brief)]
    limited_tools = []
    if brief.access != "full":
        limited_tools = [tool for tool in tools if tool not in unlimited]
    warnings = check_managed(recipe_env, limited_tools)
    needed = tools + [f"mcp__{name}" for name in brief.mcp]
    denied = [rule for rule in permission_rules([settings], "deny") if rule in needed]
    if denied:
        warnings.append(f"Your Claude Code settings deny {', '.join(denied)} to this teammate.")
    return warnings


def _tools(brief: Brief) -> list[str]:
    """The built-in tools that `access` and `allow` give. Full access has others besides."""
    if brief.access != "read":
        return [*_READING_TOOLS, *_WRITING_TOOLS, "Bash", *_web_tools(brief)]
    tools = [*_READING_TOOLS, *_web_tools(brief)]
    if brief.notes:  # In its mode, each call that no rule allows is refused.
        tools += ["Edit", "Write"]
    if brief.allow:
        tools.append("Bash")
    return tools


def _web_tools(brief: Brief) -> list[str]:
    return ["WebSearch", "WebFetch"] if brief.web else []


def _folder_flags(brief: Brief) -> list[str]:
    """Flags for the folders that it may reach beside its working directory."""
    flags = []
    if brief.notes:
        flags += ["--add-dir", str(brief.notes)]
    if brief.skills:
        flags += ["--add-dir", str(skills_folder(brief))]
    return flags


def _edit_rule(folder: Path) -> str:
    """It covers every tool that changes a file. Two slashes start an absolute path."""
    escaped = re.sub(r"[\\*?\[\]()]", r"\\\g<0>", str(folder))
    return f"Edit(/{escaped}/**)"


def _command_rule(prefix: str) -> str:
    escaped = re.sub(r"[\\()]", r"\\\g<0>", prefix)
    return f"Bash({escaped}:*)"


def _ignore_project_grants(grants: list[str], brief: Brief, settings: Json) -> list[str]:
    """Flags that keep what somebody once allowed in the project's files from widening `access`."""
    project = project_settings(brief.cwd)
    if not permission_rules(project, "allow"):
        return []
    # The switch drops every file's refusals too, so they are repeated.
    permissions = {
        "allow": grants,
        "deny": permission_rules([settings, *project], "deny"),
        "ask": permission_rules([settings, *project], "ask"),
    }
    managed = {"allowManagedPermissionRulesOnly": True, "permissions": permissions}
    return ["--managed-settings", json.dumps(managed)]
