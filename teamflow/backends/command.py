"""Any program as an agent: a process for each turn, the prompt on stdin, the answer on stdout."""

from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, ClassVar

from teamflow import processes
from teamflow.backends.common import agent_process
from teamflow.backends.contract import Activity, Brief, Emit, Exchange, Readiness, Session
from teamflow.errors import AgentError, Fault
from teamflow.teammates import BackendConfig, Capabilities

_MEMORY = 5
_SHELL_FAULTS = {126: Fault.FATAL, 127: Fault.MISSING}  # not executable; not found


class CommandBackend:
    """The `command` backend."""

    capabilities: ClassVar = Capabilities(
        # The program may run anything, so it has all that `allow` would give. The router warns.
        options=frozenset({"model", "allow"}),
        access=frozenset({"read", "write", "full"}),
        keys={
            **agent_process.PROGRAM_KEYS,
            "memory": {
                "description": f"How many earlier turns each prompt repeats (default {_MEMORY}).",
                "type": "integer",
                "minimum": 0,
            },
        },
        required_keys=frozenset({"command"}),
        file_tools=True,
    )

    def __init__(self, config: BackendConfig) -> None:
        self._config = config

    async def check(self, *, sign_in: bool) -> Readiness:
        return agent_process.check_installed(self._config, thorough=sign_in)

    @asynccontextmanager
    async def open(self, brief: Brief, emit: Emit) -> AsyncIterator[Session]:
        yield CommandSession(self._config, brief, emit)


class CommandSession:
    """A conversation with a program that remembers nothing, so each prompt repeats the last few."""

    id = None
    alive = True

    def __init__(self, config: BackendConfig, brief: Brief, emit: Emit) -> None:
        self._brief = brief
        self._emit = emit
        self._argv = [*agent_process.command(config), *agent_process.extra_arguments(config)]
        self._env = agent_process.environment(config, brief)
        self._env["TEAMFLOW_MODEL"] = config.model or ""
        self._env["TEAMFLOW_ACCESS"] = brief.access
        memory = int(config.options.get("memory", _MEMORY))
        self._history = deque(brief.history, maxlen=memory)

    async def turn(self, prompt: str, schema: Mapping[str, Any] | None = None) -> str:
        with agent_process.as_agent_errors():
            finished = await processes.run(
                self._argv,
                cwd=self._brief.cwd,
                env=self._env,
                stdin=self._whole_prompt(prompt).encode(errors="replace"),
                on_stdout=agent_process.relay(self._emit, "delta"),
                on_stderr=agent_process.relay(self._emit, "log"),
            )
        answer = self._answer(finished)
        self._history.append(Exchange(prompt, answer))
        return answer

    def _whole_prompt(self, prompt: str) -> str:
        """The role, the earlier turns and then the new prompt."""
        parts = [self._brief.role.strip()]
        for turn in self._history:
            parts.append(
                f"<earlier-turn>\n<prompt>\n{turn.prompt}\n</prompt>\n"
                f"<answer>\n{turn.answer}\n</answer>\n</earlier-turn>"
            )
        parts.append(prompt)
        return "\n\n".join(part for part in parts if part)

    def _answer(self, finished: processes.Finished) -> str:
        name = Path(self._argv[0]).name
        output = finished.stdout.decode("utf-8-sig", errors="replace").rstrip("\r\n")
        if finished.exit_code:
            if output:
                self._emit(Activity("log", output))
            last_words = finished.stderr.strip() or output
            message = agent_process.exit_message(name, finished.exit_code, last_words)
            raise AgentError(message, _SHELL_FAULTS.get(finished.exit_code, Fault.PASSING))
        if output:
            self._emit(Activity("message", output))
        if not output.strip():
            message = agent_process.exit_message(name, 0, finished.stderr)
            raise AgentError(f"The answer was empty. {message}", Fault.PASSING)
        return output
