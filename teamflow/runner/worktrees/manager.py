"""A run's worktrees: making them, moving attempts into them, and removing them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.recipe.workspace import Workspace
from teamflow.runner.context import AttemptContext, RunContext
from teamflow.runner.executor import can_run_remotely
from teamflow.runner.worktrees.spares import SparePool
from teamflow.scheduler.jobs import AgentWork, Job, ShellWork, WorktreeSpec
from teamflow.store.files import StoreError

if TYPE_CHECKING:
    from teamflow.runner.worktrees.open_worktree import OpenWorktree, Prepare
    from teamflow.workspace import Repository, Worktree
    from teamflow.workspace.omissions import Omissions
    from teamflow.workspace.task_variables import Redirection

_MOST_NAMED = 10


class WorktreeManager:
    """All the worktrees of one execution.

    Each is built from the state that the last stored result left, and is removed only once the
    result that holds its patch is safe on disk. Each is known by its key, or by its commit if it is
    only for reading.
    """

    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._folder = run.scratch / "worktrees"
        self._trees: dict[str, OpenWorktree] = {}
        # A killed runner may have left its own, which are deleted with the rest.
        spares_folder = self._folder / f"spares-{run.writer.header.sitting}"
        self._spares = SparePool(spares_folder, most=run.scheduler.parallel)
        self._for_readers: dict[str, Worktree] = {}
        self._locks: dict[str, trio.Lock] = defaultdict(trio.Lock)
        self._redirections: dict[Path, Redirection] = {}
        self._absent: dict[Repository, list[str]] = {}  # what a checkout has and its worktrees lack
        self._unsaved: set[str] = set()  # the keys of those whose patch could not be taken
        self._named_omissions: set[str] = set()
        self._has_salvaged = False
        self._salvaging = trio.Lock()
        self._sharing = trio.Lock()

    @asynccontextmanager
    async def entered(self, attempt: AttemptContext, spec: WorktreeSpec) -> AsyncIterator[None]:
        """Move an attempt into its worktree, and take the patch however the attempt ends."""
        from teamflow.runner.worktrees.conflicts import hand_over_conflicts

        await self._salvage()
        tree = await self._open(spec, attempt.job, partial(self._prepare, attempt, spec.workspace))
        tree.attempts_inside += 1
        error: BaseException | None = None
        try:
            await self._move_into(attempt, tree.checkout, tree.worktree)
            hand_over_conflicts(attempt, spec, tree.worktree, tree.patch)
            yield
        except BaseException as raised:
            error = raised
            raise
        finally:
            with trio.CancelScope(shield=True):
                async with self._locks[spec.key]:
                    tree.attempts_inside -= 1
                    await self._take_patch(spec.key, attempt)
                    tree.left_by(attempt.job.task, error)

    @asynccontextmanager
    async def entered_commit(self, attempt: AttemptContext, commit: str) -> AsyncIterator[None]:
        """Move a reader into a worktree of the commit that it reviews, which all readers share."""
        checkout = await _repository_at(self._run.cwd)
        is_inside = attempt.cwd.resolve().is_relative_to(checkout.root)
        if not is_inside or not await checkout.resolve(commit):
            checkout = await _repository_at(attempt.cwd)
        await self._salvage()
        worktree = await self._open_commit(checkout, commit)
        await self._move_into(attempt, checkout, worktree)
        attempt.cwd.mkdir(parents=True, exist_ok=True)  # The commit may not have this folder.
        yield

    async def remove(self, key: str, results_to_sync: int) -> None:
        """Remove a worktree once this many results are safe, unless it is still needed."""
        await self._run.results.wait_until_synced(results_to_sync)
        async with self._locks[key]:
            tree = self._trees.get(key)
            if tree is None or tree.attempts_inside or key in self._unsaved:
                return
            with trio.CancelScope(shield=True):
                await self._discard(key)

    async def close(self) -> bool:
        """Remove all that is left. False if one must stay, since its patch could not be taken."""
        await self._salvage()
        if self._unsaved:
            return False
        for key in list(self._locks):
            await self.remove(key, results_to_sync=0)
        header = self._run.writer.header
        # git may still list an earlier release's worktrees, even if their folder has been emptied.
        is_resumed_in_git = header.sitting > 1 and header.head
        if self._folder.exists() or is_resumed_in_git:
            from teamflow.workspace import remove_worktrees

            await remove_worktrees(self._run.cwd, self._folder)
        return True

    async def _salvage(self) -> None:
        """Save what agents had done in a killed runner's worktrees, before any is changed."""
        async with self._salvaging:
            if not self._has_salvaged and self._folder.exists():
                from teamflow.runner.worktrees.unfinished import NOTE_FILE

                for note_path in self._folder.glob(f"*/*.teamflow/{NOTE_FILE}"):
                    await self._salvage_one(note_path)
            self._has_salvaged = True

    async def _salvage_one(self, note_path: Path) -> None:
        from teamflow.runner.worktrees.open_worktree import OpenWorktree
        from teamflow.runner.worktrees.unfinished import UnfinishedNote

        try:
            note = UnfinishedNote.read(note_path)
            self._trees[note.key] = await OpenWorktree.salvage(self._run, note)
        except StoreError:
            raise
        except (TeamflowError, OSError, ValueError) as error:
            aside = self._set_aside(note_path.parents[1])
            self._run.tell(f"A killed runner's worktree can't be read, and is in {aside}: {error}")

    def _set_aside(self, folder: Path) -> Path:
        """Move a folder out of the run's scratch folder, which is deleted when the run stops."""
        execution = self._run.writer.header.sitting
        return folder.rename(f"{self._run.scratch}-{folder.name}-{execution}")

    async def _open(
        self, spec: WorktreeSpec, job: Job | None, prepare: Prepare | None = None
    ) -> OpenWorktree:
        """Bring a worktree to the state in `spec`, for a job or as the origin of an inner one."""
        key = spec.key
        async with self._locks[key]:
            if job and self._must_start_over(spec, job):
                await self._discard(key)
            if key not in self._trees:
                self._trees[key] = await self._create(spec)
            tree = self._trees[key]
            if spec.outer and tree.is_salvaged:
                await self._open(spec.outer, job=None)
            await tree.bring_to(spec, job, prepare)
            source = _counterpart(self._run.cwd / spec.source, tree.checkout, tree.worktree)
            source.mkdir(parents=True, exist_ok=True)  # git carries no empty folder.
        return tree

    async def _prepare(
        self, attempt: AttemptContext, workspace: Workspace, tree: OpenWorktree
    ) -> None:
        from teamflow.runner.worktrees.preparing import prepare

        if workspace != Workspace():
            redirection = await self._redirection(tree.checkout, tree.worktree)
            await prepare(attempt, workspace, tree.worktree, tree.checkout, redirection)

    def _must_start_over(self, spec: WorktreeSpec, job: Job) -> bool:
        """Whether a killed runner left this worktree, and not even its ignored files are of use."""
        from teamflow.runner.worktrees import unfinished

        tree = self._trees.get(spec.key)
        if tree is None or not tree.is_salvaged:
            return False
        if job.afresh:
            return True
        return not spec.base and unfinished.load(self._run, job.task) is None

    async def _create(self, spec: WorktreeSpec) -> OpenWorktree:
        from teamflow.runner.worktrees.open_worktree import OpenWorktree
        from teamflow.workspace import Worktree

        if spec.outer:
            outer = await self._open(spec.outer, job=None)
            checkout = outer.checkout
            origin = outer.worktree.repository
        else:
            checkout = await _repository_at(self._run.cwd / spec.source)
            origin = checkout
        worktree = await Worktree.create(origin, self._path_for(spec.key, checkout))
        return OpenWorktree(self._run, spec.key, worktree, checkout, self._spares)

    async def _open_commit(self, checkout: Repository, commit: str) -> Worktree:
        from teamflow.workspace import Worktree
        from teamflow.workspace.bases import Base
        from teamflow.workspace.histories import refs_to_borrow

        key = f"@{commit}"
        async with self._locks[key]:
            if key not in self._for_readers:
                worktree = await Worktree.create(checkout, self._path_for(key, checkout))
                await worktree.reset(Base(commit, commit), borrowed=await refs_to_borrow(checkout))
                self._for_readers[key] = worktree
        return self._for_readers[key]

    async def _discard(self, key: str) -> None:
        tree = self._trees.pop(key)
        self._redirections.pop(tree.worktree.path, None)
        await tree.remove()

    def _path_for(self, key: str, checkout: Repository) -> Path:
        """It is named as the checkout is, for tools that take a project's name from its folder."""
        return self._folder / digest(key)[:12] / checkout.root.name

    async def _move_into(
        self, attempt: AttemptContext, checkout: Repository, worktree: Worktree
    ) -> None:
        """Point an attempt's directory and variables at the worktree, in place of the checkout."""
        from teamflow.workspace.task_variables import REPOSITORY_VARIABLES

        attempt.cwd = _counterpart(attempt.cwd, checkout, worktree)
        attempt.unset += REPOSITORY_VARIABLES
        if self._run.options.cluster and _is_for_a_worker(attempt.job):
            return  # The worker sets the variables for its own copy.
        redirection = await self._redirection(checkout, worktree)
        attempt.env |= redirection.variables(attempt.environment())
        attempt.env["PWD"] = str(attempt.cwd)

    async def _redirection(self, checkout: Repository, worktree: Worktree) -> Redirection:
        from teamflow.workspace.task_variables import Redirection, absent_from_worktrees

        if checkout not in self._absent:
            self._absent[checkout] = await absent_from_worktrees(checkout)
        path = worktree.path
        if path not in self._redirections:
            self._redirections[path] = Redirection(checkout.root, path, self._absent[checkout])
        return self._redirections[path]

    async def _take_patch(self, key: str, attempt: AttemptContext) -> None:
        """Put the worktree's state into the result of an attempt that is leaving it."""
        tree = self._trees[key]
        self._unsaved.add(key)
        try:
            state, omissions = await tree.take()
        except StoreError:
            raise
        except TeamflowError as error:
            raise TeamflowError(f"{error} Its work is left in {tree.worktree.path}") from None
        if state.patch:
            tree.keep_patch(state.patch, attempt.log)
        self._unsaved.discard(key)
        attempt.result.patch = state.patch
        attempt.result.base = state.base
        attempt.result.history = state.history
        self._name_omissions(omissions, attempt)
        await self._share_branches(tree, attempt)

    def _name_omissions(self, omissions: Omissions, attempt: AttemptContext) -> None:
        gaps = attempt.result.gaps
        for name in _first_few(omissions.ignored):
            gaps.append(f"{name} is not in the patch: git ignores it")
        for name in omissions.submodules:
            gaps.append(
                f"The change to the submodule {name} is not applied: a patch can't carry it"
            )
        built = [name for name in omissions.built if name not in self._named_omissions]
        if built:
            self._named_omissions.update(built)
            names = ", ".join(_first_few(built))
            self._run.tell(f"The patch leaves out what git ignores: {names}.", attempt.job.task)

    async def _share_branches(self, tree: OpenWorktree, attempt: AttemptContext) -> None:
        try:
            async with self._sharing:
                given_as = await tree.commits.share()
        except StoreError:
            raise
        except TeamflowError as error:
            attempt.result.gaps.append(f"A worktree's branch is not in your repository: {error}")
            return
        for wanted, given in given_as.items():
            if wanted != given:
                self._run.tell(
                    f"The name '{_short_name(wanted)}' is taken in your repository, "
                    f"so this is '{_short_name(given)}'.",
                    attempt.job.task,
                )


async def _repository_at(path: Path) -> Repository:
    from teamflow.workspace import Repository

    try:
        return await Repository.find(path)
    except TeamflowError as error:
        raise TeamflowError(f"`worktree` needs a git repository. {error}") from None


def _counterpart(path: Path, checkout: Repository, worktree: Worktree) -> Path:
    """The place in the worktree that matches a path in the checkout."""
    path = path.resolve()
    # `samefile`, since a file system that ignores case may spell the root another way.
    for folder in (path, *path.parents):
        if folder.is_dir() and folder.samefile(checkout.root):
            return worktree.path / path.relative_to(folder)
    raise TeamflowError(f"Its working directory, {path}, is outside the worktree's repository.")


def _is_for_a_worker(job: Job) -> bool:
    if isinstance(job.work, AgentWork):
        teammate = job.work.conversation.teammate
        return can_run_remotely(teammate, in_worktree=job.worktree is not None)
    return isinstance(job.work, ShellWork)


def _short_name(ref: str) -> str:
    """A branch or a tag as people name it: `fix/a` for `refs/heads/fix/a`."""
    return ref.split("/", 2)[2]


def _first_few(names: list[str]) -> list[str]:
    few = names[:_MOST_NAMED]
    if len(names) > _MOST_NAMED:
        few[-1] += f" (with others, {len(names)} in all)"
    return few
