"""An interrupted agent's files, kept for its next attempt.

The scheduler knows only the states that results have left a worktree in. What an agent has done
since is in the run's folder once its attempt has ended, and until then only in the worktree. The
classes here are stored under their field names.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from teamflow.fingerprints import digest
from teamflow.runner.context import RunContext

NOTE_FILE = "agents.json"


@dataclass(frozen=True)
class SavedFiles:
    """A state of a worktree: all that it can be rebuilt from."""

    base: str | None
    patch: str
    history: str

    @property
    def key(self) -> str:
        """Identifies the state. It leaves out the base, since a worktree's first job has none."""
        return digest(self.patch, self.history)


@dataclass
class UnfinishedWork:
    """What one agent is doing, or was doing, in a worktree."""

    identity: str  # its job's
    before: str  # the patch that it started from
    rests_on: list[str]  # digests of the patches that its files include
    finished: bool = False  # it has answered, but its result may not be stored yet

    def follows(self, state: SavedFiles) -> bool:
        """Whether nothing of `state` is lost by going on to this work's files."""
        return digest(state.patch) in self.rests_on


@dataclass(frozen=True)
class SavedWork:
    """An agent's unfinished work, with the state in which it left its worktree."""

    work: UnfinishedWork
    state: SavedFiles

    def follows(self, state: SavedFiles) -> bool:
        """As `UnfinishedWork.follows`, provided that both are on the same base."""
        return state.base in (None, self.state.base) and self.work.follows(state)


@dataclass
class UnfinishedNote:
    """A file beside a worktree in which agents are at work.

    If the runner is killed, it tells the next one whose work the worktree holds.
    """

    key: str
    path: str
    source: str  # the repository that the worktree was made from
    user: str  # the user's checkout
    state: SavedFiles  # as it was last taken
    agents: dict[str, UnfinishedWork]  # by task

    def write(self, path: Path) -> None:
        if not self.agents:
            path.unlink(missing_ok=True)
            return
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(path)

    @classmethod
    def read(cls, path: Path) -> UnfinishedNote:
        fields = json.loads(path.read_bytes())
        fields["state"] = SavedFiles(**fields["state"])
        fields["agents"] = {task: UnfinishedWork(**work) for task, work in fields["agents"].items()}
        return cls(**fields)


def save(run: RunContext, task: str, work: UnfinishedWork, state: SavedFiles) -> None:
    has_changed_nothing = state.patch == work.before and not state.history
    if has_changed_nothing:
        forget(run, task)
    else:
        run.writer.save(_stored_name(task), asdict(SavedWork(work, state)))


def load(run: RunContext, task: str) -> SavedWork | None:
    return stored_work(run.writer.load, task)


def stored_work(load: Callable[[str], Any], task: str) -> SavedWork | None:
    """A task's unfinished work, from a run's saved values."""
    saved = load(_stored_name(task))
    if not saved:
        return None
    return SavedWork(UnfinishedWork(**saved["work"]), SavedFiles(**saved["state"]))


def forget(run: RunContext, task: str) -> None:
    run.writer.forget(_stored_name(task))


def _stored_name(task: str) -> str:
    return f"worktrees/unfinished/{digest(task)}"
