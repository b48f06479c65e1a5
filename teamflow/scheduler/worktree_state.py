"""What the scheduler knows of a worktree: enough for the runner to rebuild it at any time."""

from __future__ import annotations

from dataclasses import dataclass, replace

from teamflow.recipe.workspace import Workspace, WorktreeStart
from teamflow.results import TaskResult
from teamflow.scheduler.jobs import AttemptResult, WorktreeSpec


@dataclass(eq=False, slots=True)
class WorktreeState:
    """A worktree's base, and the patch that its tasks have made so far.

    Each result stores this state, so that a resume can go on from the last result that it keeps.
    """

    key: str
    source: str  # a directory of the repository
    outer: WorktreeState | None  # the worktree that it is a copy of, if not of the checkout
    workspace: Workspace
    start: WorktreeStart | None = None
    has_later_agent: bool = False  # its first task need not be the one to resolve a conflict
    base: str | None = None  # the snapshot that the patch applies to
    patch: str = ""
    history: str = ""  # the commits made in it, in a form that only the runner reads
    revision: int = 0  # rises whenever a result changes the patch or the history
    users: int = 0  # the attempts under way in it
    has_diverged: bool = False  # it has a patch that no earlier execution's results rest on

    def spec(self) -> WorktreeSpec:
        outer = self.outer.spec() if self.outer else None
        return WorktreeSpec(
            key=self.key,
            source=self.source,
            base=self.base,
            patch=self.patch,
            outer=outer,
            history=self.history,
            workspace=self.workspace,
            start=self.start,
            has_later_agent=self.has_later_agent,
        )

    def starts(self) -> list[tuple[str, str]]:
        """The `from` and `patch` of this worktree and those around it, for a fingerprint."""
        outer = self.outer.starts() if self.outer else []
        return [*outer, (self.start.ref, self.start.patch)] if self.start else outer

    def update(self, attempt: AttemptResult, earlier_patch: str | None) -> None:
        """Take an attempt's changes. `earlier_patch` is its task's from an earlier execution."""
        if attempt.patch is None:
            return
        self.base = attempt.base or self.base
        if attempt.patch != self.patch:
            self.patch = attempt.patch
            self.revision += 1
            if attempt.patch != earlier_patch:
                self.has_diverged = True
        if attempt.history != self.history:
            self.history = attempt.history
            self.revision += 1

    def save_in(self, result: TaskResult) -> None:
        result.patch = self.patch
        result.memo = replace(
            result.memo, base=self.base, revision=self.revision, history=self.history
        )

    def restore_from(self, earlier: TaskResult) -> bool:
        """Take on a stored result's changes. False if the worktree has moved on without them."""
        if earlier.patch is None:
            return True
        memo = earlier.memo
        if memo.revision > self.revision and earlier.patch != self.patch:
            if self.has_diverged or self.users:
                return False
            self.patch = earlier.patch
            self.revision = memo.revision
            self.base = memo.base
        if memo.revision >= self.revision and not self.has_diverged:
            self.history = memo.history
            self.revision = memo.revision
        self.base = self.base or memo.base
        return True
