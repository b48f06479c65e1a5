"""The private `CODEX_HOME` of one conversation, and what it borrows from the user's."""

import copy
import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from teamflow.backends.common import private_home
from teamflow.backends.common.allowed_commands import words_of
from teamflow.backends.common.json_fields import Json, get
from teamflow.backends.contract import Brief

# Sign-in, providers, the choice of model, and what the user has opted out of.
_BORROWED_SETTINGS = re.compile(
    r"model(_\w+)?|\w+_base_url|oss_provider|service_tier|personality|forced_\w+|project_doc_\w+"
    r"|mcp_oauth_\w+|analytics|feedback|history|check_for_update_on_startup|sqlite_home"
)
_BORROWED_FEATURES = re.compile(r"\w*system_proxy\w*|enable_request_compression|fast_mode")
_BORROWED_FILES = ("auth.json", ".credentials.json", "AGENTS.md", "AGENTS.override.md", "skills")
_BORROWED_VARIABLES = rf"(OPENAI|AZURE|AWS|GOOGLE)_\w+|{private_home.NETWORK_VARIABLES}"
# The settings that hold a path, which Codex would look for beside the private config.toml.
_PATH_SETTINGS = ("model_instructions_file", "model_catalog_json", "sqlite_home")
# These would run a teammate's commands on another machine.
_UNWANTED_VARIABLES = r"CODEX_EXEC_SERVER_\w+"
# Each of these brings tools or servers that the recipe didn't give.
_UNWANTED_FEATURES = ("apps", "plugins", "skill_mcp_dependency_install")


def users_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or private_home.users_home(env) / ".codex").absolute()


def read_config(folder: Path) -> Json | None:
    """The user's config.toml, or None if it is broken or in a newer TOML than Python reads."""
    try:
        return tomllib.loads(private_home.read_text(folder / "config.toml"))
    except tomllib.TOMLDecodeError:
        return None


def may_use_keyring(config: Json) -> bool:
    """A login in the keyring is filed under its home's path, so no link can lead to it."""
    return config.get("cli_auth_credentials_store") in ("keyring", "auto")


def prepare(
    brief: Brief, config: Json, env: Mapping[str, str], recipe_env: Mapping[str, str]
) -> dict[str, str]:
    """Make the private home from the user's `config`, and return the environment for Codex."""
    theirs = users_folder(env)
    ours = brief.scratch.absolute() / "codex-home"
    (ours / "rules").mkdir(parents=True, exist_ok=True)
    (ours / "own-tmp").mkdir(exist_ok=True)
    # A profile counts only if the recipe's `command` or `args` names it.
    profiles = [path.name for path in theirs.glob("*.config.toml")]
    private_home.link(theirs, ours, [*_BORROWED_FILES, *profiles])
    shares_storage = private_home.link_storage(theirs, ours, "sessions")

    settings = _private_settings(brief, config, theirs)
    if recipe_env.get("OPENAI_BASE_URL"):
        settings.pop("model_provider", None)
    if shares_storage and not env.get("CODEX_SQLITE_HOME"):
        settings.setdefault("sqlite_home", str(theirs))
    lines = [f"{to_toml(key)} = {to_toml(value)}\n" for key, value in settings.items()]
    private_home.write_private(ours / "config.toml", "".join(lines))
    private_home.write_private(ours / "rules/teamflow.rules", _command_rules(brief, theirs))

    env = _with_env_file(env, theirs / ".env", config, recipe_env)
    env["CODEX_HOME"] = str(ours)
    # In a home below its temporary folder, Codex leaves out helpers such as `apply_patch`.
    env["TMPDIR"] = str(ours / "own-tmp")
    return env


def _with_env_file(
    env: Mapping[str, str], env_file: Path, config: Json, recipe_env: Mapping[str, str]
) -> dict[str, str]:
    """For Codex, its `.env` wins over the shell's variables. The recipe's win over both."""
    variables = private_home.without_inherited(env, _UNWANTED_VARIABLES, recipe_env)
    for name, value in private_home.read_env_file(env_file, _wanted_variables(config)).items():
        if name not in recipe_env:
            variables[name] = value
    return variables


def _private_settings(brief: Brief, config: Json, theirs: Path) -> Json:
    """The private config.toml: the borrowed settings, and those that switch extras off."""
    config = copy.deepcopy(config)
    default_profile = get(config, str, "profile")
    config.update(get(config, dict, "profiles", default_profile))
    settings = {key: value for key, value in config.items() if _BORROWED_SETTINGS.fullmatch(key)}
    _make_paths_absolute(settings, theirs)

    features = get(config, dict, "features")
    settings["features"] = {
        **{name: on for name, on in features.items() if _BORROWED_FEATURES.fullmatch(name)},
        **dict.fromkeys(_UNWANTED_FEATURES, False),
        "hooks": brief.project_config,
        "shell_snapshot": False,
    }
    # A login shell's profile would replace the teammate's PATH, and any other variable.
    settings["allow_login_shell"] = False
    if may_use_keyring(config):
        settings["cli_auth_credentials_store"] = "ephemeral"
    if config.get("web_search") == "disabled":
        settings["web_search"] = "disabled"
    if brief.project_config:
        # Which of the checkout's hooks the user has agreed to. Their own hooks stay out.
        settings["hooks"] = {"state": get(config, dict, "hooks", "state")}
    return settings


def _make_paths_absolute(settings: Json, theirs: Path) -> None:
    def absolute(path: str) -> str:
        if path.startswith("~"):  # Codex expands this itself.
            return path
        return str(theirs / path)

    for key in _PATH_SETTINGS:
        if path := get(settings, str, key):
            settings[key] = absolute(path)
    for provider in get(settings, dict, "model_providers").values():
        if token_command := get(provider, dict, "auth"):
            token_command["cwd"] = absolute(get(token_command, str, "cwd"))


def _wanted_variables(config: Json) -> str:
    """A pattern for the variables to borrow, including those that the user's providers name."""
    names = []
    for provider in get(config, dict, "model_providers").values():
        names.append(get(provider, str, "env_key"))
        names.extend(get(provider, dict, "env_http_headers").values())
    patterns = [re.escape(str(name)) for name in names]
    return "|".join([_BORROWED_VARIABLES, *patterns])


def _command_rules(brief: Brief, theirs: Path) -> str:
    """A command that a rule allows runs outside the sandbox, so only `full` gets the user's."""
    if brief.access == "full":
        return "\n".join(private_home.read_text(path) for path in theirs.glob("rules/*.rules"))
    rules = []
    for prefix in brief.allow:
        pattern = json.dumps(words_of(prefix), ensure_ascii=False)
        rules.append(f'prefix_rule(pattern={pattern}, decision="allow")')
    return "\n".join(rules)


def to_toml(value: object) -> str:
    """A key or value as TOML, on one line. The standard library reads TOML but can't write it."""
    if isinstance(value, dict):
        pairs = (f"{to_toml(key)} = {to_toml(inner)}" for key, inner in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(to_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
