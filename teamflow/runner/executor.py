"""What the runner knows of a cluster: what its workers can do, and which turns may go there."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from teamflow.processes import Finished
from teamflow.teammates import BackendConfig, Teammate

if TYPE_CHECKING:
    from teamflow.backends.contract import Brief, Emit, Readiness, Session

NOT_ON_A_CLUSTER = (
    "`workspace.copy`, `workspace.setup` and the notes folder don't work with --cluster, since "
    "workers get only the files that git carries. Run it without --cluster, or install what a "
    "command needs in that command."
)


class RemoteExecutor(Protocol):
    """Runs turns and commands on a cluster's workers.

    Every path is one on this machine, and a worktree's changes are brought back to it.
    """

    async def check(self, backend: BackendConfig, *, sign_in: bool) -> Readiness:
        """How ready the backend is on the worker where it is most ready."""

    def open(
        self, backend: BackendConfig, brief: Brief, emit: Emit, *, in_worktree: bool
    ) -> AbstractAsyncContextManager[Session]:
        """Open a session whose agent runs on a worker."""

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdin: str,
        on_stdout: Callable[[bytes], None],
        on_stderr: Callable[[bytes], None],
    ) -> Finished:
        """Run a command in a worktree. `env` overrides the worker's own variables."""


def can_run_remotely(teammate: Teammate, *, in_worktree: bool) -> bool:
    """Whether a worker may take this teammate's turn."""
    if teammate.can:  # Team tools are served on this machine's loopback.
        return False
    if in_worktree:
        return True
    # A write outside a worktree would stay on the worker.
    return teammate.access == "read" and not teammate.allow
