"""The conflicts that `worktree.patch` has left in a worktree, and who is to resolve them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from teamflow.conflict_markers import HERE, INCOMING, SET_ASIDE, files_in_conflict
from teamflow.errors import TeamflowError
from teamflow.runner.context import AttemptContext, Duty
from teamflow.scheduler.jobs import AgentWork, WorktreeSpec

if TYPE_CHECKING:
    from teamflow.workspace import Worktree

_REQUEST = f"""\
Your files start with a patch that did not merge cleanly. Before anything else, resolve each \
conflict in the files below, so that what both sides meant is kept. A conflict starts at \
`<<<<<<< {HERE}` and ends at `>>>>>>> {INCOMING}`, and no marker may be left. No git command is \
needed."""


def hand_over_conflicts(
    attempt: AttemptContext, spec: WorktreeSpec, worktree: Worktree, patch: str
) -> None:
    """Have an agent that may write resolve them. Raises if no such agent can follow this task."""
    if not spec.start or not (names := files_in_conflict(patch)):
        return
    work = attempt.job.work
    if isinstance(work, AgentWork) and work.conversation.teammate.access != "read":
        files = "".join(f"\n- {name}" for name in names)
        request = f"{_REQUEST}\n\nFrom the repository's root:{files}"
        attempt.duty = Duty(request, partial(_what_is_left, worktree, patch))
        attempt.run.tell(f"It has conflicts to resolve in {', '.join(names)}.", attempt.job.task)
    elif not spec.has_later_agent:
        raise TeamflowError(
            f"`worktree.patch` conflicts with the worktree's base in {', '.join(names)}, and this "
            "task has no agent that may write, to resolve that."
        )


async def _what_is_left(worktree: Worktree, earlier_patch: str) -> str | None:
    for name in files_in_conflict(earlier_patch):
        path = worktree.path / name
        # Some agents can write a file, but not delete one.
        if name.endswith(SET_ASIDE) and path.is_file() and not path.read_bytes().strip():
            path.unlink()
    if names := files_in_conflict(await worktree.patch(), earlier_patch):
        return f"Conflict markers are left in {', '.join(names)}, and must be resolved first."
    return None
