"""What an action is: a module with `async def run(arguments, context) -> ActionResult`.

Its arguments have been checked against `schemas/actions/NAME.schema.json`. To fail its task, it
raises `TeamflowError`.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from teamflow.results import TaskResult
    from teamflow.workspace import Repository
    from teamflow.workspace.bases import Base


class RunRecords(Protocol):
    """JSON values that a run keeps under a name, for its later executions too."""

    def save(self, name: str, value: Any) -> None: ...

    def load(self, name: str) -> Any: ...


@dataclass(frozen=True)
class CommitContext:
    """What an action that commits a patch must know of the run."""

    task: str
    folder: Path  # in the user's checkout, even if the task is in a worktree
    # Gives a repository the patch's base, and returns it with the branch that it was taken from.
    find_base: Callable[[Repository], Awaitable[tuple[Base, str | None]]]
    saved: RunRecords


@dataclass(frozen=True)
class ActionContext:
    """Where an action runs, and what it may ask of the run."""

    cwd: Path
    env: Mapping[str, str]  # the whole environment
    # Each `output: findings` produced so far, with its teammate's name, else its task's.
    findings_by_reporter: Callable[[], Iterable[tuple[str, list[dict[str, Any]]]]]
    # Those of the findings that a linter made: SARIF, or what a shell task printed with no quotes.
    linter_findings: Callable[[], Iterable[dict[str, Any]]] = list
    recipe_name: str = ""  # that of the run, by which a pull request knows its comments
    # The output of the last `diff` task that has completed, if any has.
    diff: Callable[[], Mapping[str, Any] | None] = lambda: None
    # The tasks of each earlier run of this recipe in the store, newest first.
    earlier_runs: Callable[[], Iterable[Iterable[TaskResult]]] = list
    own_files: tuple[Path, ...] = ()  # reports and recordings that teamflow writes
    scratch: Path | None = None  # a folder that is gone once the run stops
    # Gives a repository the files that the task's patch was made on, and returns their git trees.
    restore_bases: Callable[[Repository], Awaitable[list[str]]] | None = None
    # The output must have none of the fields that it has gained since the first release, because
    # this resumes a run of that release. Any difference would redo all the tasks that follow.
    as_first_released: bool = False
    committing: CommitContext | None = None


@dataclass(frozen=True)
class ActionResult:
    """What an action that has done its work gives back."""

    output: Any
    verdict: str | None = None  # why the run's verdict fails, if it does
    gaps: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # stored for the reports
    notice: str | None = None  # shown to the user before any dependant starts


ActionFunction = Callable[[Mapping[str, Any], ActionContext], Awaitable[ActionResult]]
