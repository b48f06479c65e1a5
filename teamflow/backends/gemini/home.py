"""The private `GEMINI_CLI_HOME` of one conversation, and what it borrows from the user's."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from teamflow.backends.common import private_home
from teamflow.backends.common.json_fields import Json, get, parse_object
from teamflow.backends.contract import Brief

# Sign-in, providers, the choice of model, and what the user has opted out of.
_BORROWED_SETTINGS = (
    "security.auth",
    "security.disableYoloMode",
    "billing",
    "model.name",
    "model.requestTimeoutMs",
    "modelConfigs",
    "experimental.dynamicModelConfiguration",
    "context.fileName",
    "advanced.dnsResolutionOrder",
    "privacy",
    "telemetry",
)
_BORROWED_FILES = (
    "oauth_creds.json",
    "gemini-credentials.json",
    "google_accounts.json",
    "mcp-oauth-tokens.json",
    "installation_id",
    "GEMINI.md",
    "skills",
    "policies",  # these count only under `access: full`: otherwise `--policy` replaces them
)
_BORROWED_VARIABLES = (
    r"GOOGLE_\w+|GEMINI_(API_\w+|MODEL|CLI_CUSTOM_HEADERS|CLI_USE_COMPUTE_ADC|FORCE_\w+_STORAGE)"
    rf"|CODE_ASSIST_\w+|{private_home.NETWORK_VARIABLES}"
)
# These would add an editor's folders, drop our servers, rewrite our prompt or change the sign-in.
_UNWANTED_VARIABLES = r"GEMINI_(CLI_IDE_\w+|RESTRICTED_MODE|WRITE_SYSTEM_MD|CLI_AUTH_OVERRIDE)"
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def users_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or private_home.users_home(env)).absolute() / ".gemini"


def users_settings(env: Mapping[str, str]) -> Json:
    """The user's settings.json, which may have comments."""
    text = private_home.read_text(users_folder(env) / "settings.json")
    without_comments = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", text)
    settings = parse_object(without_comments or "{}")
    if settings is None:  # A broken file may hold an opt-out.
        return {"privacy": {"usageStatisticsEnabled": False}}
    return settings


def environment(env: Mapping[str, str], recipe_env: Mapping[str, str]) -> dict[str, str]:
    """`env`, with the sign-in variables of the user's `.env` file where it has none of its own."""
    theirs = users_folder(env)
    path = theirs / ".env"
    if not path.exists():
        path = theirs.parent / ".env"
    variables = {**private_home.read_env_file(path, _BORROWED_VARIABLES), **env}
    # In a container it would take our first messages for a prompt, and wait for their end.
    variables["GEMINI_SANDBOX"] = recipe_env.get("GEMINI_SANDBOX", "false")
    return private_home.without_inherited(variables, _UNWANTED_VARIABLES, recipe_env)


def prepare(
    brief: Brief, env: Mapping[str, str], recipe_env: Mapping[str, str], sign_in: str | None
) -> Path:
    """Make the private home, whose settings choose this way to `sign_in`, and return its path."""
    theirs = users_folder(env)
    ours = brief.scratch / "gemini-home/.gemini"
    ours.mkdir(parents=True, exist_ok=True)
    private_home.link(theirs, ours, _BORROWED_FILES)
    private_home.link_storage(theirs, ours, "tmp")

    settings = _borrowed_settings(users_settings(env))
    if sign_in:
        _set_dotted(settings, "security.auth.selectedType", sign_in)
    # The user's own conversations are in the same folder, and aren't ours to expire.
    _set_dotted(settings, "general.sessionRetention.enabled", False)
    # In GitHub Actions, commands get no variables but a few common ones and these.
    passed_on = [*recipe_env, "VIRTUAL_ENV"]
    _set_dotted(settings, "security.environmentVariableRedaction.allowed", passed_on)
    private_home.write_private(ours / "settings.json", json.dumps(settings))
    return ours.parent


def file_chats_under(brief: Brief, chats: Path) -> None:
    """Have the home that `prepare` makes next show these conversations in the brief's directory."""
    ours = brief.scratch / "gemini-home/.gemini"
    project = ours / "tmp/project"
    shutil.rmtree(ours, ignore_errors=True)
    project.mkdir(parents=True)
    (project / "chats").symlink_to(chats)
    (project / ".project_root").write_bytes(bytes(brief.cwd))
    (ours / "projects.json").write_text(json.dumps({"projects": {str(brief.cwd): project.name}}))


def _borrowed_settings(users: Json) -> Json:
    settings: Json = {}
    for name in _BORROWED_SETTINGS:
        *sections, key = name.split(".")
        section = get(users, dict, *sections)
        if key in section:
            _set_dotted(settings, name, section[key])
    return settings


def _set_dotted(settings: Json, name: str, value: object) -> None:
    """Set a name such as `security.auth`, making each section on the way that is missing."""
    *sections, key = name.split(".")
    for section in sections:
        settings[section] = get(settings, dict, section)
        settings = settings[section]
    settings[key] = value
