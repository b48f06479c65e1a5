"""How a person takes a conversation over in the agent's own CLI, for `teamflow open`.

The CLI starts as it does for them, with its usual prompts for trust and permissions, and not under
the teammate's `access`. It must go on under the same session id, so that a resume hears what was
said there.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from teamflow.backends.claude import launch as claude_launch
from teamflow.backends.codex import backend as codex_backend
from teamflow.backends.codex import home as codex_home
from teamflow.backends.common import agent_process, private_home
from teamflow.backends.contract import Brief
from teamflow.backends.gemini import backend as gemini_backend
from teamflow.backends.gemini import home as gemini_home
from teamflow.backends.gemini.sign_in import choose_sign_in
from teamflow.errors import TeamflowError
from teamflow.teammates import BackendConfig


@dataclass(frozen=True)
class InteractiveCommand:
    """The program to give the terminal to. It starts in the brief's directory."""

    argv: list[str]
    env: dict[str, str]


def check_can_open(config: BackendConfig) -> None:
    if config.type not in _COMMANDS:
        raise TeamflowError(
            f"The backend '{config.name}' is of the type {config.type}, which has no CLI that can "
            f"take a conversation over. Only these have: {', '.join(_COMMANDS)}."
        )


async def interactive_command(config: BackendConfig, brief: Brief) -> InteractiveCommand:
    """The command that opens the session `brief.resume`."""
    brief.scratch.mkdir(parents=True, exist_ok=True)
    return await _COMMANDS[config.type](config, brief, str(brief.resume))


async def _claude(config: BackendConfig, brief: Brief, session: str) -> InteractiveCommand:
    env = agent_process.environment(config, brief)
    folder = Path(env.get("CLAUDE_CONFIG_DIR") or private_home.users_home(env) / ".claude")
    _stored_session(folder, f"projects/*/{session}.jsonl")
    program = agent_process.command(config, claude_launch.PROGRAM.command)
    return InteractiveCommand([*program, "--resume", session, *_last_arguments(config)], env)


async def _codex(config: BackendConfig, brief: Brief, session: str) -> InteractiveCommand:
    """It runs in the user's own home, where the private one has stored the conversation.

    Codex knows that file by its path through the private home, which `thread_settings` rebuilds.
    """
    env = agent_process.environment(config, brief)
    _stored_session(codex_home.users_folder(env), f"sessions/*/*/*/*{session}.jsonl")
    argv = agent_process.command(config, codex_backend.PROGRAM.command)
    # A background server would keep the thread open, and no resume could then have it.
    argv += ["resume", session, "--no-daemon", "--cd", str(brief.cwd)]
    settings = await codex_backend.CodexBackend(config).thread_settings(brief)
    for name, value in settings.items():
        # The thread names a provider that is in no file, and the worktree is not to be trusted.
        if name.startswith(("model_provider", "projects")):
            argv += ["-c", f"{name}={codex_home.to_toml(value)}"]
    return InteractiveCommand([*argv, *_last_arguments(config)], env)


async def _gemini(config: BackendConfig, brief: Brief, session: str) -> InteractiveCommand:
    """The CLI finds only conversations that began in its directory, and this one began in another.

    So it gets a home of its own, in which that one's conversations are filed under this directory.
    """
    recipe_env = agent_process.recipe_environment(config, brief)
    env = gemini_home.environment(agent_process.environment(config, brief), recipe_env)
    stored = _stored_session(gemini_home.users_folder(env), f"tmp/*/chats/*-{session[:8]}.jsonl")
    brief = replace(brief, scratch=brief.scratch / "opened")
    gemini_home.file_chats_under(brief, stored.parent)
    home = gemini_home.prepare(brief, env, recipe_env, choose_sign_in(env, recipe_env))
    program = agent_process.command(config, gemini_backend.PROGRAM.command)
    argv = [*program, "--resume", session, *_last_arguments(config)]
    return InteractiveCommand(argv, env | {"GEMINI_CLI_HOME": str(home)})


def _last_arguments(config: BackendConfig) -> list[str]:
    model = ["--model", config.model] if config.model else []
    return [*model, *agent_process.extra_arguments(config)]


def _stored_session(folder: Path, pattern: str) -> Path:
    found = next(folder.glob(pattern), None)
    if found is None:
        raise TeamflowError(
            f"Its conversation is not in {folder}. It has been deleted, or was held on another "
            "machine, such as a cluster's worker."
        )
    return found


_COMMANDS: dict[str, Callable[[BackendConfig, Brief, str], Awaitable[InteractiveCommand]]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
}
