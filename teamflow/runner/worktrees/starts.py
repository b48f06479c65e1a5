"""The files with which a worktree starts: the checkout's, or those of `from` and `patch`."""

from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.recipe.workspace import Workspace, WorktreeStart
from teamflow.runner.context import RunContext
from teamflow.runner.worktrees import unfinished
from teamflow.runner.worktrees.bases import (
    find_base,
    note_origin,
    origin_of,
    restore_bases,
    take_base,
)
from teamflow.runner.worktrees.preparing import files_to_copy
from teamflow.runner.worktrees.unfinished import SavedFiles
from teamflow.scheduler.jobs import Job, WorktreeSpec
from teamflow.workspace import Repository, Worktree
from teamflow.workspace.bases import Base
from teamflow.workspace.conflicts import merged_tree
from teamflow.workspace.patches import make_patch
from teamflow.workspace.result_branches import HEADS, record_name


class StartingPoint:
    """Works out what one worktree starts from, and remembers that for its later attempts."""

    def __init__(self, run: RunContext, worktree: Worktree, checkout: Repository) -> None:
        self._run = run
        self._worktree = worktree
        self._checkout = checkout
        self._workspace = Workspace()
        self._given: WorktreeStart | None = None
        self.files: SavedFiles | None = None  # those that `from` and `patch` gave

    def change_to(self, spec: WorktreeSpec) -> bool:
        """Go by this spec from now on. True if it has another `from` or `patch`."""
        self._workspace = spec.workspace
        if spec.start == self._given:
            return False
        self._given = spec.start
        self.files = None
        return True

    async def files_wanted(self, spec: WorktreeSpec, job: Job | None) -> SavedFiles:
        """The state in the spec, or the one that it starts in if no result has given it any."""
        if spec.base or not spec.start:
            return SavedFiles(spec.base, spec.patch, spec.history)
        if self.files is None:
            base = await self._base_for(spec.start.ref, job)
            self.files = SavedFiles(base.name, await self._merged(base, spec.start.patch), "")
        return self.files

    async def take_base(self) -> Base:
        """The files as they are now, but for those that are copied in, which no patch may hold."""
        copied = await files_to_copy(self._run, self._checkout, self._workspace)
        return await take_base(self._run, self._worktree.source, leave_out=copied)

    async def _base_for(self, ref: str, job: Job | None) -> Base:
        if ref:
            return await _base_at_ref(self._run, self._checkout, ref, job)
        saved = job and not job.afresh and unfinished.load(self._run, job.task)
        if saved and saved.state.base:  # The agent goes on with the files that it had.
            base = await find_base(self._run, self._worktree.source, saved.state.base)
            return base or await self.take_base()
        return await self.take_base()

    async def _merged(self, base: Base, patch: str) -> str:
        """The same change as a patch to `base`. A conflict is left in the files."""
        if not patch:
            return ""
        source = self._worktree.source
        tree = await base.tree(source)
        await restore_bases(self._run, patch, source)
        try:
            merged = await merged_tree(source, tree, patch)
        except TeamflowError as error:
            raise TeamflowError(f"`worktree.patch`: {error}") from None
        return await make_patch(source, tree, merged)


async def _base_at_ref(run: RunContext, checkout: Repository, ref: str, job: Job | None) -> Base:
    """The commit that a ref named when this run first looked, whatever it names now."""
    key = [_place_in_run(run, checkout), ref]
    is_own_branch = run.writer.load(record_name(HEADS + ref))
    if is_own_branch:
        # The run moves it, so it is looked up again after other work. But a task that is redone
        # must not start from the commit that was made of its own earlier patch.
        rests_on = run.scheduler.node(job.task).needs_digest if job else await checkout.resolve(ref)
        key.append(str(rests_on))
    name = f"worktrees/refs/{digest(*key)}"
    if run.writer.load(name) is None:
        commit, branch = await _look_up(checkout, ref)
        if is_own_branch:  # Work that is added to it has the same goal as the work before.
            branch, _ = origin_of(run, await checkout.resolve(f"{commit}^"))
        if run.writer.load(name) is None:  # Another task may have been quicker.
            note_origin(run, commit, branch, is_pinned=True)
            run.writer.save(name, commit)
    commit = run.writer.load(name)
    if not await checkout.resolve(commit):
        raise TeamflowError(f"This run took '{ref}' to be commit {commit[:12]}, which is gone.")
    return Base(commit, commit)


def _place_in_run(run: RunContext, checkout: Repository) -> str:
    """Tells a run's repositories apart, even after the project has been moved."""
    cwd = run.cwd.resolve()
    return str(checkout.root.relative_to(cwd)) if checkout.root.is_relative_to(cwd) else "."


async def _look_up(checkout: Repository, ref: str) -> tuple[str, str | None]:
    """A ref's commit, and its name if it is a branch. A clone in CI may have only origin's."""
    for spelling in (ref, f"refs/remotes/origin/{ref}"):
        if commit := await checkout.resolve(spelling):
            return commit, await _branch_named(checkout, spelling)
    raise TeamflowError(
        f"`worktree.from` is '{ref}', which is no branch, tag or commit in {checkout.root}. "
        "If a remote has it, fetch it and resume."
    )


async def _branch_named(checkout: Repository, ref: str) -> str | None:
    full_name = ("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref)
    match (await checkout.line(*full_name)).split("/"):
        case ["refs", "heads", *parts] | ["refs", "remotes", _, *parts]:
            return "/".join(parts)
    return None
