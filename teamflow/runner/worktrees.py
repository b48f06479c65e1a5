"""A run's git worktrees: built from the last stored patch, and removed once the next is safe."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from teamflow.errors import TeamflowError
from teamflow.runner.effort import Effort
from teamflow.scheduler.jobs import Checkout
from teamflow.scheduler.keeping import digest

if TYPE_CHECKING:
    from teamflow.runner.run import Run
    from teamflow.workspace import Worktree

_ANY_TASK = "*"


@dataclass
class _Tree:
    lock: trio.Lock = field(default_factory=trio.Lock)
    worktree: Worktree | None = None
    root: Path = Path()  # of the user's checkout, whose paths lead into the worktree instead
    users: int = 0
    states: set[str] = field(default_factory=set)  # digests of the patches that it has held
    spoiled_for: str | None = None  # the task whose next attempt must not see its last one's work
    unsaved: bool = False


class Worktrees:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._folder = run.scratch / "worktrees"
        self._trees: dict[str, _Tree] = {}

    @asynccontextmanager
    async def entered(self, effort: Effort) -> AsyncIterator[None]:
        """Move an attempt into its worktree, and take the patch however the attempt ends."""
        job = effort.job
        assert job.checkout is not None
        tree = await self._open(job.checkout, job.task)
        tree.users += 1
        spoiled_for: str | None = _ANY_TASK
        try:
            effort.cwd = _inside(tree, effort.cwd)
            yield
            spoiled_for = None
        except TeamflowError:
            spoiled_for = job.task
            raise
        finally:
            with trio.CancelScope(shield=True):
                async with tree.lock:
                    tree.users, tree.spoiled_for = tree.users - 1, spoiled_for
                    await self._take_patch(tree, effort)

    async def remove(self, key: str, after: int) -> None:
        await self._run.journal.durable(after)
        if tree := self._trees.get(key):
            async with tree.lock:
                if tree.worktree and not tree.users and not tree.unsaved:
                    worktree, tree.worktree = tree.worktree, None
                    with trio.CancelScope(shield=True):
                        await worktree.remove()

    async def close(self) -> bool:
        """Remove all that is left. False if one must stay, since its patch could not be taken."""
        if any(tree.unsaved for tree in self._trees.values()):
            return False
        for key in self._trees:
            await self.remove(key, 0)
        header = self._run.writer.header
        # A killed runner's. git still lists them if a restart has emptied the temporary folder.
        if self._folder.exists() or (header.sitting > 1 and header.head):
            from teamflow.workspace import remove_worktrees

            await remove_worktrees(self._run.cwd, self._folder)
        return True

    async def _open(self, checkout: Checkout, task: str | None) -> _Tree:
        tree = self._trees.setdefault(checkout.key, _Tree())
        async with tree.lock:
            if tree.worktree is None:
                await self._create(tree, checkout)
            elif not tree.users and _is_out_of_step(tree, checkout, task):
                tree.spoiled_for = _ANY_TASK  # should this be cut short
                # A check that ran before any result was kept has taken a snapshot of its own.
                tree.worktree = await tree.worktree.based_on(checkout.base)
                await tree.worktree.reset(checkout.patch)
            else:
                return tree
            tree.states, tree.spoiled_for = {digest(checkout.patch)}, None
        return tree

    async def _create(self, tree: _Tree, checkout: Checkout) -> None:
        from teamflow import workspace

        source = self._run.cwd / checkout.source
        if checkout.outer:
            outer = await self._open(checkout.outer, None)
            source, tree.root = _inside(outer, source), outer.root
        else:
            try:
                tree.root = await workspace.repository_root(source)
            except TeamflowError as error:
                raise TeamflowError(f"`worktree` needs a git repository. {error}") from None
        # Named as the repository is, for tools that take a project's name from its folder.
        path = self._folder / digest(checkout.key)[:12] / tree.root.name
        tree.worktree = await workspace.Worktree.create(source, path, checkout.base, checkout.patch)

    async def _take_patch(self, tree: _Tree, effort: Effort) -> None:
        assert tree.worktree is not None
        tree.unsaved = True
        try:
            patch = await tree.worktree.patch()
        except TeamflowError as error:
            raise TeamflowError(f"{error} Its work is left in {tree.worktree.path}") from None
        if patch:
            effort.log.keep_patch(patch)
        tree.unsaved = False
        tree.states.add(digest(patch))
        effort.product.patch, effort.product.base = patch, tree.worktree.base


def _is_out_of_step(tree: _Tree, checkout: Checkout, task: str | None) -> bool:
    spoiled = tree.spoiled_for is not None and tree.spoiled_for in (_ANY_TASK, task)
    return spoiled or digest(checkout.patch) not in tree.states


def _inside(tree: _Tree, path: Path) -> Path:
    assert tree.worktree is not None
    relative = Path(os.path.relpath(path.resolve(), tree.root.resolve()))
    if relative.parts[:1] == ("..",):
        raise TeamflowError(f"Its working directory, {path}, is outside the worktree's repository.")
    return tree.worktree.path / relative
