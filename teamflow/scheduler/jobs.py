"""A job is a task with every template rendered: all that the runner needs for one attempt."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from teamflow.recipe.model import OutputType
from teamflow.recipe.workspace import Workspace, WorktreeStart
from teamflow.teammates import BackendConfig, Teammate


@dataclass(frozen=True, slots=True)
class ConversationSpec:
    """The conversation in which a turn is taken, with its teammate and its backend."""

    teammate: Teammate
    team: Mapping[str, Teammate]  # by the names that the teammate's own recipe gives them
    backend: BackendConfig
    key: str  # the teammate's name for its main conversation, and `teammate:task` for any other
    lasting: bool = True  # whether a later turn may continue it
    has_notes: bool = False  # whether it may write in the run's notes folder

    @property
    def main(self) -> bool:
        return self.key == self.teammate.name


@dataclass(frozen=True, slots=True)
class AgentWork:
    """A turn for an agent to take."""

    conversation: ConversationSpec
    prompt: str
    mail: tuple[str, ...] = ()  # the ids of messages to deliver with the prompt
    follows_up: bool = False  # a further turn of a task that has answered before


@dataclass(frozen=True, slots=True)
class ShellWork:
    """A command to run."""

    command: str | tuple[str, ...]  # a script, or a program and its arguments
    stdin: str
    ok_codes: frozenset[int]


@dataclass(frozen=True, slots=True)
class ActionWork:
    """A built-in action to call."""

    uses: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class ApprovalWork:
    """A question to put to a person."""

    text: str
    # The choices by what is typed for each, or "text". None is a yes or a no.
    expects: Mapping[str, Any] | str | None = None
    default: str | None = None


@dataclass(frozen=True, slots=True)
class MockedGroup:
    """A whole group that a mock answers for."""


JobWork = AgentWork | ShellWork | ActionWork | ApprovalWork | MockedGroup


@dataclass(frozen=True, slots=True)
class WorktreeSpec:
    """The state that a worktree must be in when an attempt starts there."""

    key: str
    source: str  # a directory of the repository
    base: str | None  # the snapshot that the patch applies to; None asks for a new one
    patch: str
    outer: WorktreeSpec | None  # the worktree that it is a copy of, if not of the checkout
    history: str = ""  # the commits made in it, in a form that only the runner reads
    workspace: Workspace = field(default_factory=Workspace)
    start: WorktreeStart | None = None  # what to make of it while it has no base
    has_later_agent: bool = False  # its first task need not be the one to resolve a conflict


@dataclass(frozen=True, slots=True)
class CachePolicy:
    """What a job's cache entry depends on, beside the job itself."""

    files: tuple[str, ...] | None  # None: the whole work tree
    typed: bool = False  # some of `files` are as the author typed them, and so may be misspelt
    reuse: bool = True  # False writes an entry without reading one
    sample: int = 0  # how many tasks of this run, before this one, have the same fingerprint
    rests_on: tuple[str, ...] = ()  # names the code, beyond `files`, that its needs are about


@dataclass(frozen=True, eq=False, slots=True)
class Job:
    """One attempt's work, and where and how to do it."""

    task: str
    work: JobWork
    fingerprint: str  # of the rendered task alone, which is what another run's cache can match
    output: OutputType
    attempt: int = 1
    cwd: str = "."  # relative to where the run started, as if there were no worktree
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None
    worktree: WorktreeSpec | None = None
    cache: CachePolicy | None = None
    # The fingerprint that its result gets: the rendered task, and the stamps of all that it needs.
    identity: str = ""
    # The first attempt at a task that `--from` redoes, so its unfinished work is thrown away.
    afresh: bool = False
    commit: str | None = None  # the commit whose files a reader sees in place of the checkout's


@dataclass(eq=False, slots=True)
class AttemptResult:
    """What an attempt left behind, however it ended. The runner fills it in as it goes."""

    output: Any = None
    exit_code: int | None = None
    stderr: str | None = None
    patch: str | None = None
    base: str | None = None
    history: str = ""
    session: str | None = None
    verdict: str | None = None
    gaps: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    cached: bool = False
    mocked: bool = False
