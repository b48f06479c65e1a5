"""Teammates and backends as plain values, with every template already rendered."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Access = Literal["read", "write", "full"]

LEAD = "team-lead"  # the runner's own name in the store
USER = "user"  # the person's inbox
# With this header, an agent asks the server of team tools for other names for the ones listed.
TAKEN_NAMES_HEADER = "Teamflow-Taken-Names"
# The keys of a teammate that a backend may lack. `web` stands for `can: [web]`.
OPTIONS = frozenset(
    {"model", "effort", "max_turns", "allow", "mcp", "can", "project_config", "skills", "web"}
)


@dataclass(frozen=True)
class Capabilities:
    """What a type of backend can honour. Anything else is refused before a run starts."""

    # Those of `OPTIONS` that it supports.
    options: frozenset[str] = frozenset()
    access: frozenset[Access] = frozenset({"read"})
    # Its keys under `backends:` beside type, model, env and parallel, each with a JSON Schema.
    keys: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    required_keys: frozenset[str] = frozenset()
    file_tools: bool = False
    # False: it keeps no conversation of its own, and is handed `Brief.history` instead.
    resumes: bool = False
    max_prompt_chars: int | None = None
    # True: it says what each turn cost, so `limits.cost_usd` needs no price for its model.
    reports_cost: bool = False


@dataclass(frozen=True)
class BackendConfig:
    """An entry of a recipe's `backends`."""

    name: str
    type: str
    model: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    parallel: int | None = None
    # The type's own keys. `command`, `args` and `among` are always lists of strings.
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class McpServer:
    """A program (`command`) or an HTTP address (`url`) that offers tools."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    tools: tuple[str, ...] = ()  # the names of its tools, where they are known beforehand


@dataclass(frozen=True)
class Skill:
    """A folder in the Agent Skills format, as it was when the recipe was read."""

    name: str
    description: str
    files: Mapping[str, bytes] = field(repr=False)  # by their paths in the folder
    programs: frozenset[str]  # the paths of those that can be run


@dataclass(frozen=True)
class Teammate:
    """A named role, with the backends that may play it and what it is allowed to do.

    `fingerprints.py` hashes these fields by name, so renaming one would outdate stored results.
    """

    name: str
    backends: tuple[BackendConfig, ...]  # in fallback order, as configured: `auto` is unresolved
    role: str = ""
    model: str | None = None  # belongs to the first backend
    effort: str | None = None
    max_turns: int | None = None
    cwd: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    access: Access = "read"
    allow: tuple[str, ...] = ()
    mcp: Mapping[str, McpServer] = field(default_factory=dict)
    can: frozenset[str] = frozenset()  # its team tools
    project_config: bool = False
    skills: tuple[Skill, ...] = ()
    web: bool = False  # written as `can: [web]`, although it is no team tool

    @property
    def local_name(self) -> str:
        """What its own recipe calls it. In a child recipe, `name` starts with the caller's id."""
        return self.name.rpartition(".")[2]

    def variables(self) -> Iterator[Mapping[str, str]]:
        """Its environments and headers: every place where a recipe may have put a secret."""
        yield self.env
        for backend in self.backends:
            yield backend.env
        for server in self.mcp.values():
            yield server.env
            yield server.headers

    def unmet_by(self, capabilities: Capabilities, *, first: bool = True) -> list[str]:
        """The options of this teammate that such a backend can't honour.

        `first` says whether it is the teammate's first backend, the only one that `model` is for.
        """
        asked = {
            "model": first and self.model,
            "effort": self.effort,
            "max_turns": self.max_turns,
            "allow": self.allow,
            "mcp": self.mcp,
            "can": self.can,
            "project_config": self.project_config,
            "skills": self.skills,
        }
        unmet = [key for key, value in asked.items() if value and key not in capabilities.options]
        if self.web and "web" not in capabilities.options:
            unmet.append("can: [web]")
        if self.access not in capabilities.access:
            unmet.append(f"access: {self.access}")
        return unmet


@dataclass(frozen=True)
class Route:
    """The backends that a teammate can really use on this machine, in fallback order."""

    backends: tuple[BackendConfig, ...]  # each with the model that it is to use
    note: str | None = None  # what was chosen or passed over, and why; or why there are none
