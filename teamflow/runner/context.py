"""What the parts of the runner share: one context for the run, and one for each attempt."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from teamflow.recipe.workspace import NOTES_VARIABLE
from teamflow.runner.dialogue import Dialogue
from teamflow.runner.file_hashes import FileHashes
from teamflow.runner.options import RunOptions
from teamflow.runner.result_writer import ResultWriter
from teamflow.runner.tracing.tracer import Tracer
from teamflow.scheduler.events import AddedTask, SchedulerEvent
from teamflow.scheduler.jobs import AgentWork, AttemptResult, Job
from teamflow.scheduler.scheduler import Scheduler
from teamflow.store.own_files import remembered
from teamflow.store.runs.events import NoticeGiven
from teamflow.store.runs.layout import Store, scratch_folder, team_name
from teamflow.store.runs.logs import AttemptLog
from teamflow.store.runs.writer import RunWriter
from teamflow.store.teams.team_folder import TeamFolder

if TYPE_CHECKING:
    from teamflow.runner.mocks import MockScript
    from teamflow.team.turn_progress import Assignment


@dataclass(frozen=True, eq=False)
class RunContext:
    """One execution of a run, as every part of the runner sees it."""

    options: RunOptions
    store: Store
    writer: RunWriter
    nursery: trio.Nursery  # what is started here is cancelled once the run is over
    scheduler: Scheduler  # only to read from: changes go through `send` and `add`
    send: Callable[[SchedulerEvent], None]
    add: Callable[[AddedTask], str]  # adds a task to the run, and returns its id
    # By task, for each agent whose turn is under way or paused.
    dialogues: dict[str, Dialogue] = field(default_factory=dict)
    file_hashes: FileHashes = field(default_factory=FileHashes)
    tracer: Tracer = field(default_factory=Tracer)

    @cached_property
    def cwd(self) -> Path:
        return Path(self.writer.header.cwd)

    @cached_property
    def scratch(self) -> Path:
        """A folder outside any checkout, which is gone once the run stops."""
        return scratch_folder(self.writer.header.id)

    @cached_property
    def results(self) -> ResultWriter:
        return ResultWriter(self.writer)

    @cached_property
    def team(self) -> TeamFolder:
        writer = self.writer
        return TeamFolder(writer.folder.path, team_name(writer.header.name), writer.masker)

    @cached_property
    def inherited_variables(self) -> dict[str, str]:
        """This process's, decoded only once, since that costs a fair part of a spawn."""
        return dict(os.environ)

    @cached_property
    def own_variables(self) -> dict[str, str]:
        """What teamflow sets for a task's processes. A cluster's workers have no notes folder."""
        if self.options.cluster:
            return {}
        return {NOTES_VARIABLE: str(self.writer.folder.notes)}

    def tell(self, text: str, task: str | None = None, *, is_success: bool = False) -> None:
        """Show the user a notice, about one task or about the whole run."""
        self.writer.event(NoticeGiven(text, task, is_success))

    def own_files(self) -> tuple[Path, ...]:
        """The reports and recordings that this run will write, and that earlier runs wrote."""
        return (*self.options.own_files, *remembered(self.store))


@dataclass(frozen=True, eq=False)
class Duty:
    """Work that an agent is given beside its prompt, and that is checked when it answers."""

    request: str
    check: Callable[[], Awaitable[str | None]]  # says what is still undone, if anything is


@dataclass(eq=False, slots=True)
class AttemptContext:
    """An attempt under way.

    The module in `work/` for its kind of task fills in `result`, and raises `TeamflowError` to
    fail it.
    """

    run: RunContext
    job: Job
    result: AttemptResult
    log: AttemptLog
    cwd: Path
    mock: MockScript | None = None
    env: dict[str, str] = field(init=False)  # variables to set for the task's processes
    unset: tuple[str, ...] = ()  # variables of ours that they must not inherit
    assignment: Assignment | None = None  # an agent's turn
    duty: Duty | None = None

    def __post_init__(self) -> None:
        self.env = dict(self.job.env)
        # An agent gets these when it starts, since a change of its variables would restart it.
        if not isinstance(self.job.work, AgentWork):
            tracing = self.run.tracer.variables(self.job.task)
            self.env = tracing | self.run.own_variables | self.env
        self.unset += self.run.options.unset

    def environment(self) -> dict[str, str]:
        """The whole environment of a process that the task starts."""
        inherited = dict(self.run.inherited_variables)
        for name in self.unset:
            inherited.pop(name, None)
        return inherited | self.env
