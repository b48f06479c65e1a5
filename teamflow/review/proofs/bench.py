"""A fresh copy of the reviewed commit, in which the user's test command is run."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import trio

from teamflow import processes
from teamflow.review.proofs.offers import NotProved
from teamflow.text import without_colours
from teamflow.workspace import Repository, Worktree
from teamflow.workspace.bases import Base
from teamflow.workspace.histories import refs_to_borrow
from teamflow.workspace.task_variables import (
    REPOSITORY_VARIABLES,
    Redirection,
    absent_from_worktrees,
)

_BASH = ("bash", "-e", "-o", "pipefail", "-c")  # as for a shell task
_KEPT_OUTPUT = 8 * 1024 * 1024


@dataclass(frozen=True)
class SuiteRun:
    """What came of one run of the test command."""

    passed: bool
    output: str  # both of its streams


@dataclass(frozen=True)
class Bench:
    """The copy, with the command that tests it. No agent has ever been in it."""

    root: Path
    cwd: Path
    env: Mapping[str, str]
    command: str

    async def run_tests(self) -> SuiteRun:
        printed = bytearray()

        def take(data: bytes) -> None:
            printed.extend(data)
            del printed[:-_KEPT_OUTPUT]

        finished = await processes.run(
            (*_BASH, self.command),
            cwd=self.cwd,
            env=self.env,
            on_stdout=take,
            on_stderr=take,
            max_output=None,
        )
        output = without_colours(printed.decode(errors="replace")).replace(f"{self.root}/", "")
        return SuiteRun(finished.exit_code == 0, output)

    def read(self, path: str) -> bytes:
        file = self._inside(path)
        if not file.is_file():
            raise NotProved(f"{path} is not a file of the change.")
        return file.read_bytes()

    def write(self, path: str, content: bytes) -> None:
        file = self._inside(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        earlier = file.stat().st_mtime if file.exists() else 0
        file.write_bytes(content)
        # Python reuses its compiled copy of a file that has the same size, in the same second.
        changed = max(file.stat().st_mtime, earlier + 1)
        os.utime(file, (changed, changed))

    def _inside(self, path: str) -> Path:
        file = Path(os.path.realpath(self.root / path))
        if not file.is_relative_to(self.root):
            raise NotProved(f"{path} is outside the repository.")
        return file


@asynccontextmanager
async def open_bench(
    cwd: Path, env: Mapping[str, str], scratch: Path | None, commit: str, command: str
) -> AsyncIterator[Bench]:
    """A bench for `commit`, in the folder `scratch`. It is removed when the block ends."""
    checkout = await Repository.find(cwd)
    if scratch:
        scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="proof-", dir=scratch, ignore_cleanup_errors=True) as folder:
        worktree = await Worktree.create(checkout, Path(folder) / checkout.root.name)
        try:
            await worktree.reset(Base(commit, commit), borrowed=await refs_to_borrow(checkout))
            inside = worktree.path / cwd.resolve().relative_to(checkout.root)
            inside.mkdir(parents=True, exist_ok=True)
            variables = await _environment(env, checkout, worktree)
            yield Bench(worktree.path, inside, variables | {"PWD": str(inside)}, command)
        finally:
            with trio.CancelScope(shield=True):
                await worktree.remove()


async def _environment(
    env: Mapping[str, str], checkout: Repository, worktree: Worktree
) -> dict[str, str]:
    """The variables with which the tests import the worktree's code, and not the checkout's."""
    kept = {name: value for name, value in env.items() if name not in REPOSITORY_VARIABLES}
    redirection = Redirection(checkout.root, worktree.path, await absent_from_worktrees(checkout))
    return kept | redirection.variables(kept)
