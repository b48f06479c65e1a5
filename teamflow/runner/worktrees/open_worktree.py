"""One of a run's worktrees while it is on disk: brought to a state, worked in, and read back."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from teamflow.conflict_markers import files_in_conflict
from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.runner.context import RunContext
from teamflow.runner.worktrees import unfinished
from teamflow.runner.worktrees.bases import find_base
from teamflow.runner.worktrees.commits import Commits
from teamflow.runner.worktrees.preparing import SetupFailed
from teamflow.runner.worktrees.spares import SparePool
from teamflow.runner.worktrees.starts import StartingPoint
from teamflow.runner.worktrees.unfinished import (
    NOTE_FILE,
    SavedFiles,
    SavedWork,
    UnfinishedNote,
    UnfinishedWork,
)
from teamflow.scheduler.jobs import AgentWork, Job, WorktreeSpec
from teamflow.store import files
from teamflow.store.files import StoreError
from teamflow.store.runs.logs import AttemptLog
from teamflow.workspace import Repository, Worktree, apply_patch
from teamflow.workspace.omissions import Omissions
from teamflow.workspace.patches import make_patch, patched_tree

_ANY_TASK = "*"
_LARGE_PATCH = 64_000

# Gives a worktree that has just been reset what the recipe's `workspace` asks for.
Prepare = Callable[["OpenWorktree"], Awaitable[None]]


class OpenWorktree:
    """A worktree, and what is known of its files.

    Knowing which states the files grew out of spares a reset before each task, and lets several
    tasks share the worktree. The caller lets only one method run at a time.
    """

    def __init__(
        self,
        run: RunContext,
        key: str,
        worktree: Worktree,
        checkout: Repository,
        spares: SparePool | None = None,
    ) -> None:
        self._run = run
        self._spares = spares
        self._key = key
        self.worktree = worktree
        self.checkout = checkout
        self.commits = Commits(run, key, worktree, checkout)
        self.attempts_inside = 0
        self._state: SavedFiles | None = None  # as it was last restored or taken
        self._past_states: set[str] = set()  # the keys of the states that its files grew out of
        self._spoiled_for: str | None = None  # the task that must not see the last attempt's work
        self._agents: dict[str, UnfinishedWork] = {}  # by task, until its result is on disk
        self._large_patch_file: Path | None = None
        self._start = StartingPoint(run, worktree, checkout)
        self._is_prepared = True  # until a reset

    @classmethod
    async def salvage(cls, run: RunContext, note: UnfinishedNote) -> OpenWorktree:
        """Take over from a killed runner, and save what its agents had done."""
        origin = await Repository.find(Path(note.source))
        checkout = await Repository.find(Path(note.user))
        worktree = Worktree.adopt(origin, Path(note.path))
        worktree.last_patch = note.state.patch
        tree = cls(run, note.key, worktree, checkout)
        tree._state = note.state
        tree.commits.load(note.state.history)
        state, _ = await tree.take()
        for task, work in note.agents.items():
            unfinished.save(run, task, work, state)
        tree._past_states.clear()
        tree._write_note()
        return tree

    @property
    def is_salvaged(self) -> bool:
        """Whether it is a killed runner's, and no task of this execution has entered it yet."""
        return self._state is not None and not self._past_states

    @property
    def patch(self) -> str:
        """Its patch, as it was last restored or taken."""
        return self._state.patch if self._state else ""

    async def bring_to(self, spec: WorktreeSpec, job: Job | None, prepare: Prepare | None) -> None:
        """Make it ready for a job. An agent finds its unfinished work, and a command doesn't."""
        await self._forget_finished()
        if self._start.change_to(spec) and self._state and not self.is_salvaged:
            self._spoiled_for = _ANY_TASK  # A later round of a loop starts it anew.
        wanted = await self._start.files_wanted(spec, job)
        saved = self._saved_work(job, wanted)
        if not self.attempts_inside:
            await self._prepare_files(wanted, saved, job)
        if job is None:
            return
        if prepare and not self._is_prepared:
            await self._prepare(prepare, job.task)
        if not isinstance(job.work, AgentWork):
            return
        rests_on = {digest(wanted.patch)}
        if saved:
            if not self._holds(saved.state):
                await self._bring_back(saved, job)
            rests_on.update(saved.work.rests_on)
        self._agents[job.task] = UnfinishedWork(job.identity, wanted.patch, sorted(rests_on))
        self._write_note()

    async def take(self) -> tuple[SavedFiles, Omissions]:
        """Read the state that it is in now, and what its patch leaves out."""
        assert self._state is not None
        patch, omissions = await self.worktree.survey()
        history = await self.commits.save()
        self._state = SavedFiles(self._state.base, patch, history)
        self._past_states.add(self._state.key)
        return self._state, omissions

    def keep_patch(self, patch: str, log: AttemptLog) -> None:
        """Write a patch as a file for people.

        A large one is removed when the next grows out of it, or a long loop would fill the disk.
        """
        path = log.keep_patch(patch)
        if self._large_patch_file and self._large_patch_file != path:
            files.remove(self._large_patch_file)
        self._large_patch_file = path if len(patch) > _LARGE_PATCH else None

    def left_by(self, task: str, error: BaseException | None) -> None:
        """Note that an attempt has ended, perhaps with an error. Call `take` first."""
        was_agent = task in self._agents
        self._update_agents(task, failed=error is not None)
        self._spoiled_for = None
        if error is None:
            return
        if not isinstance(error, TeamflowError):  # It was cancelled, so no result holds its work.
            self._spoiled_for = _ANY_TASK
        elif not was_agent:
            self._spoiled_for = task
        elif not self.attempts_inside:
            self.worktree.unlock()

    async def remove(self) -> None:
        await self._forget_finished()
        if self._spares:
            self._spares.keep_files_of(self.worktree, self.checkout)
        await self.worktree.remove()

    async def _prepare(self, prepare: Prepare, task: str) -> None:
        """If set-up fails on work that is under way, do it on the base, so the work can go on."""
        state = self._state
        assert state is not None
        self._spoiled_for = _ANY_TASK  # It may fail, or be cut short.
        try:
            await prepare(self)
        except SetupFailed:
            is_as_given = state == self._start.files and not files_in_conflict(state.patch)
            if not state.patch or is_as_given:
                raise
            await self._reset(replace(state, patch="", history=""), task)
            await prepare(self)
            await self._reset(state, task)
            self._run.tell("`workspace.setup` fails with the patch, so it ran without it.", task)
        self._spoiled_for = None
        self._is_prepared = True

    def _holds(self, state: SavedFiles) -> bool:
        """Whether its files grew out of this state."""
        base = self._state.base if self._state else None
        return state.key in self._past_states and state.base in (None, base)

    def _update_agents(self, task: str, *, failed: bool) -> None:
        assert self._state is not None
        for other_task, other in self._agents.items():
            if other_task != task and not other.finished:
                other.rests_on.append(digest(self._state.patch))
        if task in self._agents:
            if failed:
                unfinished.save(self._run, task, self._agents[task], self._state)
                del self._agents[task]
            else:
                self._agents[task].finished = True
        self._write_note()

    def _saved_work(self, job: Job | None, wanted: SavedFiles) -> SavedWork | None:
        """What an earlier attempt at an agent's job left, unless that is outdated."""
        if job is None or not isinstance(job.work, AgentWork):
            return None
        saved = unfinished.load(self._run, job.task)
        if saved is None:
            return None
        is_same_turn = saved.work.identity == job.identity and saved.work.follows(wanted)
        if job.afresh or (saved.work.finished and not is_same_turn):
            unfinished.forget(self._run, job.task)
            return None
        return saved

    async def _prepare_files(
        self, wanted: SavedFiles, saved: SavedWork | None, job: Job | None
    ) -> None:
        """Leave the files as they are if they grew out of `wanted`, and otherwise restore them."""
        if wanted.key in self._past_states and not self._is_spoiled_for(job):
            await self.worktree.borrow_new(await self.commits.refs_to_borrow())
            return
        if saved and saved.follows(wanted):
            await self._restore(saved.state, job)
        else:
            await self._restore(wanted, job)
        self._past_states.add(wanted.key)

    def _is_spoiled_for(self, job: Job | None) -> bool:
        if self._spoiled_for == _ANY_TASK:
            return True
        return job is not None and self._spoiled_for == job.task

    async def _restore(self, state: SavedFiles, job: Job | None) -> None:
        if state != self._state or self._spoiled_for:
            self._spoiled_for = _ANY_TASK  # The reset may be cut short.
            self._large_patch_file = None
            self._is_prepared = False
            state = await self._reset(state, job.task if job else None)
        self._state = state
        self._past_states = {state.key}
        self._spoiled_for = None

    async def _reset(self, state: SavedFiles, task: str | None) -> SavedFiles:
        """Rebuild the files and commits of a state. Returns as much of it as could be rebuilt."""
        run = self._run
        source = self.worktree.source
        base_name = state.base
        if not base_name and self._state:
            base_name = self._state.base
        base = None
        if base_name:
            base = await find_base(run, source, base_name)
        if base is None:
            base = await self._start.take_base()
        if base_name and base.name != base_name:
            run.tell("The worktree's base is gone, so it starts from the checkout as it is.", task)
            state = replace(state, history="")  # git can't use commits whose parent is gone.
        self._load_commits(state.history, task)
        borrowed = await self.commits.refs_to_borrow()
        find_spare = partial(self._spares.take, self.checkout) if self._spares else None
        await self.worktree.reset(base, state.patch, self.commits.history, borrowed, find_spare)
        return replace(state, base=base.name, history=self.commits.name)

    def _load_commits(self, history: str, task: str | None) -> None:
        try:
            self.commits.load(history)
        except StoreError:
            raise
        except TeamflowError as error:
            self._run.tell(f"The worktree has its files back, but not its commits. {error}", task)

    async def _bring_back(self, saved: SavedWork, job: Job) -> None:
        """Add an agent's unfinished work to files that other tasks have gone on with."""
        assert self._state is not None
        if not self.attempts_inside and saved.follows(self._state):
            past_states = self._past_states
            await self._restore(saved.state, job)
            self._past_states |= past_states
            return
        try:
            await apply_patch(self.worktree.path, await self._own_changes(saved))
        except StoreError:
            raise
        except TeamflowError as error:
            self._leave_out(saved, job.task, error)
        self._past_states.add(saved.state.key)

    def _leave_out(self, saved: SavedWork, task: str, error: TeamflowError) -> None:
        with closing(self._run.writer.log(task, 0)) as log:
            path = log.keep_patch(saved.state.patch)
        unfinished.forget(self._run, task)
        self._run.tell(f"Its unfinished work is left out, and kept in {path}. {error}", task)

    async def _own_changes(self, saved: SavedWork) -> str:
        """The patch from the files that an agent started with to those that it left."""
        source = self.worktree.source
        base = await find_base(self._run, source, saved.state.base or "")
        if base is None:
            raise TeamflowError("Its base is gone.")
        base_tree = await base.tree(source)
        before = await patched_tree(source, base_tree, saved.work.before)
        after = await patched_tree(source, base_tree, saved.state.patch)
        return await make_patch(source, before, after)

    async def _forget_finished(self) -> None:
        """Stop guarding the work of agents that have answered, once their results are on disk."""
        finished = [task for task, work in self._agents.items() if work.finished]
        if not finished:
            return
        await self._run.results.wait_until_synced(self._run.results.written)
        for task in finished:
            unfinished.forget(self._run, task)
            del self._agents[task]
        self._write_note()

    def _write_note(self) -> None:
        assert self._state is not None
        note = UnfinishedNote(
            key=self._key,
            path=str(self.worktree.path),
            source=str(self.worktree.origin.root),
            user=str(self.checkout.root),
            state=self._state,
            agents=self._agents,
        )
        note.write(self.worktree.private / NOTE_FILE)
