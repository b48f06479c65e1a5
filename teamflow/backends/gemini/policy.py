"""The policy that holds Gemini CLI to a teammate's `access`."""

import json
import sys
import tomllib
from pathlib import Path

from teamflow.backends.common import private_home
from teamflow.backends.common.json_fields import get
from teamflow.backends.contract import Brief

EDITING_TOOLS = ("write_file", "replace")
_SHELL_TOOL = "run_shell_command"
_READING_TOOLS = ("read_file", "list_directory", "glob", "grep_search")
_WEB_TOOLS = ("google_web_search", "web_fetch")

_SYSTEM_POLICIES = Path("/etc/gemini-cli/policies")
if sys.platform == "darwin":
    _SYSTEM_POLICIES = Path("/Library/Application Support/GeminiCli/policies")


def withheld_tools(brief: Brief) -> list[str]:
    """The tools for changing things that the model is not even offered."""
    withheld: list[str] = []
    if brief.access == "read" and not brief.notes:
        withheld += EDITING_TOOLS
    if brief.access != "full" and not brief.allow:
        withheld.append(_SHELL_TOOL)
    return withheld


def policy_toml(brief: Brief) -> str:
    """A policy that lets the CLI read, and makes it ask teamflow before each change.

    Its approval modes aren't limits: the model can leave plan mode, and the user's rules apply.
    """
    rules: list[dict[str, object]] = [
        {"toolName": "*", "decision": "deny", "priority": 900},
        {"toolName": _READING_TOOLS, "decision": "allow", "priority": 910},
    ]
    if brief.web:
        rules.append({"toolName": _WEB_TOOLS, "decision": "allow", "priority": 910})
    for tool in (*EDITING_TOOLS, _SHELL_TOOL):
        if tool in withheld_tools(brief):
            continue
        rules.append({"toolName": tool, "decision": "ask_user", "priority": 920})
        # Without a pattern, commands that the CLI thinks safe would run unasked.
        rules.append(
            {"toolName": tool, "decision": "ask_user", "priority": 930, "argsPattern": "."}
        )
    if brief.mcp or brief.project_config:
        # Over ACP a rule for one server denies its every call. The command line limits them.
        rules.append({"toolName": "mcp_*", "decision": "allow", "priority": 940})
    lines = []
    for rule in rules:
        lines.append("[[rule]]\n")
        lines += [f"{key} = {json.dumps(value)}\n" for key, value in rule.items()]
    return "".join(lines)


def system_policy_problem() -> str | None:
    """Why `access` can't hold on this machine, if it can't.

    The machine's own policy outranks ours, which is safe only if all that it does is deny.
    """
    for path in sorted(_SYSTEM_POLICIES.glob("*.toml")):
        if not _only_denies(path):
            return (
                f"Gemini CLI puts the system policy {path} before teamflow's, and it does more"
                " than deny, so `access: read` and `access: write` can't be enforced. Use another"
                " backend or `access: full`, or have that policy cut down to its `deny` rules."
            )
    return None


def _only_denies(path: Path) -> bool:
    try:
        rules = get(tomllib.loads(private_home.read_text(path)), list, "rule")
    except tomllib.TOMLDecodeError:
        return False
    return all(get(rule, str, "decision") == "deny" for rule in rules)
