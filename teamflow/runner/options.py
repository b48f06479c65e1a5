"""The options of one execution: how a run is to go, beyond what its recipe says."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from teamflow.questions import Answer
from teamflow.results import TaskResult
from teamflow.runner.executor import RemoteExecutor
from teamflow.store.runs.events import RunEvent
from teamflow.store.runs.layout import RunFolder

if TYPE_CHECKING:
    from teamflow.runner.mocks import Mocks

# Puts a question to a person. It returns None if they have left.
Asker = Callable[[TaskResult], Awaitable[Answer | None]]


@dataclass(frozen=True, eq=False)
class RunOptions:
    """The flags of `teamflow run`, and the hooks by which its caller follows the run."""

    cwd: Path | None = None  # where its tasks work, if not in the working directory
    unset: tuple[str, ...] = ()  # variables of ours that its tasks must not inherit
    parallel: int | None = None
    fail_fast: bool = False
    strict: bool = False
    only: Sequence[str] = ()
    redo: Sequence[str] = ()  # `--from`
    backend: str | None = None
    mocks: Mocks | None = None
    cluster: RemoteExecutor | None = None
    cache: bool = True
    yes: bool = False
    stay: bool = False
    attended: bool = False  # somebody can answer approvals from outside, so wait for them
    asker: Asker | None = None
    listener: Callable[[RunEvent], None] | None = None  # hears each of the run's events
    on_begun: Callable[[RunFolder], None] | None = None  # nothing can refuse the run after this
    handle_signals: bool = False
    own_files: tuple[Path, ...] = ()  # reports that the run writes, which are no part of a change
