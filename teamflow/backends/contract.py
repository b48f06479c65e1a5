"""What a backend is: a `Backend` opens a `Session`, and a session takes turns."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from teamflow.results import Usage
from teamflow.teammates import Access, BackendConfig, Capabilities, McpServer, Skill


@dataclass(frozen=True)
class Exchange:
    """A finished turn."""

    prompt: str
    answer: str


@dataclass(frozen=True)
class Brief:
    """All that a session is told when it opens: where it works, its role, and what it may do."""

    cwd: Path
    # A private folder outside any checkout. It is the same each time this conversation opens.
    scratch: Path
    role: str = ""
    env: Mapping[str, str] = field(default_factory=dict)  # wins over the backend's variables
    effort: str | None = None
    max_turns: int | None = None
    access: Access = "read"
    allow: tuple[str, ...] = ()
    mcp: Mapping[str, McpServer] = field(default_factory=dict)
    project_config: bool = False
    resume: str | None = None  # an earlier `Session.id`, for a backend that `resumes`
    history: tuple[Exchange, ...] = ()  # the earlier turns, for one that doesn't
    unset: tuple[str, ...] = ()  # variables of this process that the agent must not inherit
    notes: Path | None = None  # a folder that it may read and write, whatever its `access`
    skills: tuple[Skill, ...] = ()
    web: bool = False  # it may search the web and fetch pages


@dataclass(frozen=True)
class Activity:
    """Something that an agent did or said during a turn. Its `kind` is one of these:

    - delta: a piece of text, as it streams
    - message: a whole message
    - tool: a tool call, in one line
    - denied: a tool call that was refused
    - notice: a warning for people
    - log: stderr and other noise
    """

    kind: Literal["delta", "message", "tool", "denied", "notice", "log"]
    text: str
    edit: bool = False  # of `denied`: the call was to one of the agent's tools for changing files
    # Of `tool`: the tool's name, for traces. It holds nothing of the call's arguments.
    tool: str = field(default="", compare=False)


@dataclass(frozen=True)
class Spent:
    """Usage since the last such event. It is reported for failed turns too."""

    usage: Usage
    model: str | None = None  # what to price it by, if it comes with no cost
    cached_input_tokens: int = 0


Emit = Callable[[Activity | Spent], None]


@dataclass(frozen=True)
class Readiness:
    """Whether a backend would run. An `unusable` one is installed, but too old or broken."""

    state: Literal["ready", "signed out", "missing", "unusable"]
    detail: str = ""  # how it is signed in, or how to put it right
    version: str | None = None
    # For one that is `unusable` only in part: the levels of `access` at which it works anyway.
    works_with: tuple[Access, ...] = ()


class Session(Protocol):
    """One live connection to an agent, which carries a conversation."""

    @property
    def id(self) -> str | None:
        """The backend's name for the conversation, once there is one that it could resume.

        That may be during the first turn. It stays valid after a turn fails or is cancelled.
        """

    @property
    def alive(self) -> bool:
        """Whether it can take another turn."""

    async def turn(self, prompt: str, schema: Mapping[str, Any] | None = None) -> str:
        """The final answer to `prompt`, or an `AgentError`.

        The prompt already spells out `schema` and the caller checks the answer, so a backend
        may ignore it. Cancelling the call interrupts the agent.
        """


class Backend(Protocol):
    """A way to reach a model. One is built for each backend that a recipe declares."""

    capabilities: ClassVar[Capabilities]

    def __init__(self, config: BackendConfig) -> None: ...

    async def check(self, *, sign_in: bool) -> Readiness:
        """Whether it is installed, would run and, if asked, is signed in. Never calls a model.

        Every run begins with this check, without `sign_in`, so that part must be quick.
        """

    def open(self, brief: Brief, emit: Emit) -> AbstractAsyncContextManager[Session]:
        """Start the agent. Leaving the block shuts it down; cancelling the block kills it."""
