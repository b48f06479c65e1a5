"""All that the scheduler is told before an execution starts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from teamflow.recipe.model import Catalog, Recipe
from teamflow.results import TaskResult, Usage
from teamflow.scheduler.events import AddedTask
from teamflow.teammates import BackendConfig, Route, Teammate


@dataclass(frozen=True, eq=False)
class RunSpec:
    """A recipe, the options that it runs with, and what earlier executions have stored."""

    recipe: Recipe
    catalog: Catalog
    # Which of a teammate's backends are usable. It is given the backends of its recipe too.
    route: Callable[[Teammate, Mapping[str, BackendConfig]], Route]

    # What templates see under these names.
    inputs: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    run: Mapping[str, str] = field(default_factory=dict)

    cwd: str = "/"
    parallel: int | None = None  # overrides `limits.parallel`
    backend: str | None = None  # overrides every teammate's
    only: Sequence[str] = ()
    fail_fast: bool = False
    strict: bool = False
    mocked: bool = False
    stands_in: Callable[[str], bool] = lambda group: False  # whether a mock answers for a group

    # For a resume.
    execution: int = 1  # 1 for `run`, and one more for each `resume`
    earlier: Sequence[TaskResult] = ()
    spent: Usage | None = None  # all that was reported, by attempts with no result too
    additions: Sequence[AddedTask] = ()
    redo: Sequence[str] = ()  # the tasks that `--from` names
