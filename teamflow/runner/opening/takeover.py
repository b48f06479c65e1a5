"""Hands a task's conversation to the person at the terminal, and stores what they change.

This is no execution: it holds the run's lock and uses the runner's worktrees, but starts no task.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import NoReturn

from teamflow import processes
from teamflow.backends.interactive import check_can_open, interactive_command
from teamflow.errors import TeamflowError
from teamflow.processes.foreground import run_in_foreground
from teamflow.recipe.model import Recipe
from teamflow.results import RunStatus, Status, TaskKind, TaskResult
from teamflow.runner import launch
from teamflow.runner.context import AttemptContext, RunContext
from teamflow.runner.dialogue import TurnPaused
from teamflow.runner.opening.replay import replay
from teamflow.runner.options import RunOptions
from teamflow.runner.pooled_conversation import scratch_of
from teamflow.runner.worktrees import unfinished
from teamflow.runner.worktrees.manager import WorktreeManager
from teamflow.scheduler.jobs import AgentWork, AttemptResult, Job
from teamflow.store.runs.earlier_results import StoredResults
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import Store
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.task_lookup import find_task
from teamflow.store.runs.turns import TurnFile
from teamflow.store.runs.writer import RunWriter, lock_run
from teamflow.task_ids import without_rounds
from teamflow.team.conversation import Conversation
from teamflow.team.prompts import brief_for
from teamflow.teammates import BackendConfig, Route

_TAKE_TURNS = (TaskKind.AGENT, TaskKind.WAKEUP)


@dataclass(frozen=True)
class TakeoverEnd:
    """What came of it, once the person has left the CLI."""

    exit_code: int  # the CLI's
    has_kept_edits: bool = False  # they changed a worktree, and a resume will have that


def find_turn(run: StoredRun, name: str) -> TaskResult:
    """The agent task that `name` means. Raises if the run or the task can't be opened."""
    if run.status is RunStatus.RUNNING:
        raise TeamflowError(
            f"Run {run.header.id} is live, and a conversation takes one speaker at a time. "
            f"First stop it with `teamflow stop --force {run.header.id}`, which loses no work."
        )
    turns = [task for task in run.tasks.values() if task.kind in _TAKE_TURNS and task.attempts]
    task = find_task(run, name, turns)
    if task.kind not in _TAKE_TURNS:
        known = ", ".join(dict.fromkeys(without_rounds(each.id) for each in turns[-8:])) or "none"
        raise TeamflowError(f"'{task.id}' has no conversation. Tasks that have one: {known}.")
    if not task.attempts:
        raise TeamflowError(f"'{task.id}' has not started, so it has no conversation.")
    if run.header.mocked or task.mocked or task.cached:
        source = "the cache" if task.cached else "a mock"
        raise TeamflowError(f"'{task.id}' has no conversation: it was answered from {source}.")
    latest = [each for each in turns if without_rounds(each.id) == without_rounds(task.id)][-1]
    if latest is not task:
        raise TeamflowError(f"Only the latest round can be opened, which is '{latest.id}'.")
    return task


async def take_over(
    recipe: Recipe,
    store: Store,
    stored: StoredRun,
    task: TaskResult,
    options: RunOptions,
    say: Callable[[str], None],
) -> TakeoverEnd:
    """`task` is from `find_turn`. `say` tells the person where they are, before the CLI starts."""
    with lock_run(stored.folder):
        async with processes.supervised(), processes.nursery() as nursery:
            prepared = await launch.prepare_again(recipe, store, stored.folder, options)
            results = StoredResults(stored.folder, prepared.masker).results
            replay(prepared.scheduler, {result.id: result for result in results}, task.id)
            writer = RunWriter(
                stored.folder, prepared.header, prepared.masker, options.listener, begins=False
            )
            run = RunContext(
                options=options,
                store=store,
                writer=writer,
                nursery=nursery,
                scheduler=prepared.scheduler,
                send=_no_task_runs,
                add=_no_task_runs,
            )
            with closing(writer):
                return await _Takeover(run, task, say).carry_out()


def _no_task_runs(event: object) -> NoReturn:
    raise AssertionError(f"{event} while a conversation is open")


class _Takeover:
    """One visit to a task's conversation, in the directory where the task worked."""

    def __init__(self, run: RunContext, task: TaskResult, say: Callable[[str], None]) -> None:
        self._run = run
        self._task = task
        self._say = say
        self._job, route = self._find_job()
        assert isinstance(self._job.work, AgentWork)
        self._spec = self._job.work.conversation
        self._backend, self._session = self._find_session(route)
        self._worktrees = WorktreeManager(run)
        self._exit_code = 0

    async def carry_out(self) -> TakeoverEnd:
        run = self._run
        job = self._job
        try:
            with closing(run.writer.log(job.task, 0)) as log:
                attempt = AttemptContext(run, job, AttemptResult(), log, run.cwd / job.cwd)
                has_kept_edits = await self._visit(attempt)
        finally:
            if await self._worktrees.close():
                shutil.rmtree(run.scratch, ignore_errors=True)
        return TakeoverEnd(self._exit_code, has_kept_edits)

    def _find_job(self) -> tuple[Job, Route]:
        task = self._task
        found = self._run.scheduler.interventions.job_of(task.id, str(task.teammate))
        now = self._run.scheduler.task(task.id)
        if found is None or now is None or (task.status is Status.COMPLETED and not now.kept):
            raise TeamflowError(
                f"A resume would not find '{task.id}' as it was, since the recipe or a result that "
                "it rests on has changed. Resume the run first."
            )
        return found

    def _find_session(self, route: Route) -> tuple[BackendConfig, str]:
        """The session that a resume would go on in, or else the one of the task's last attempt."""
        run = self._run
        turn_file = TurnFile(run.writer.folder.turns(self._spec.key), run.writer.masker)
        conversation = Conversation(run.nursery, lambda event: None, turn_file)
        name, session = self._task.backend, self._task.session
        if conversation.session_id:
            name, session = conversation.backend_name, conversation.session_id
        backend = next((each for each in route.backends if each.name == name), None)
        if backend is None:
            raise TeamflowError(f"'{self._task.id}' ran on {name}, which can't be used here.")
        check_can_open(backend)
        if session is None:
            raise TeamflowError(f"No conversation of '{self._task.id}' is stored on {name}.")
        return backend, session

    async def _visit(self, attempt: AttemptContext) -> bool:
        """Return whether any edits were kept."""
        job = self._job
        if job.commit:
            async with self._worktrees.entered_commit(attempt, job.commit):
                await self._converse(attempt, "a copy of the commit, where no edit is kept")
            return False
        if job.worktree is None:
            await self._converse(attempt, "your own checkout")
            return False
        is_finished = self._task.status is Status.COMPLETED
        with suppress(TurnPaused):
            async with self._worktrees.entered(attempt, job.worktree):
                saved = None if is_finished else unfinished.load(self._run, job.task)
                before = saved.state if saved else job.worktree
                await self._converse(attempt, "its worktree")
                if not is_finished:
                    raise TurnPaused  # so that its files are kept as an interrupted turn's are
        for gap in attempt.result.gaps:
            self._say(f"{gap}.")
        if (attempt.result.patch, attempt.result.history) == (before.patch, before.history):
            return False
        if is_finished:
            self._amend_result(attempt.result)
        return True

    async def _converse(self, attempt: AttemptContext, place: str) -> None:
        scratch = scratch_of(self._run, self._spec)
        teammate = self._spec.teammate
        env = {**self._run.own_variables, **attempt.env}
        brief = brief_for(teammate, attempt.cwd, scratch, env, None, attempt.unset)
        command = await interactive_command(self._backend, replace(brief, resume=self._session))
        self._say(f"Opening {self._task.id} on {self._backend.name}, in {place}: {brief.cwd}")
        self._exit_code = await run_in_foreground(command.argv, brief.cwd, command.env)

    def _amend_result(self, left: AttemptResult) -> None:
        """No test has seen the edits, so the run no longer counts as finished."""
        writer = self._run.writer
        result = self._run.scheduler.interventions.with_edits(self._task.id, left)
        writer.record(result)
        writer.sync()
        header = RunHeader.read(writer.folder)
        if header.outcome and header.outcome.status in (RunStatus.PASSED, RunStatus.FAILED):
            reason = f"The files of {result.id} have been edited since the run ended."
            header.outcome = replace(header.outcome, status=RunStatus.INCOMPLETE, reasons=[reason])
            header.write(writer.folder, sync=True)
