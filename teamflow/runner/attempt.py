"""One attempt at a job, with what surrounds every kind of task: its place, timeout and cache."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager, closing, nullcontext
from typing import assert_never

import trio

from teamflow.errors import AgentError, Fault, TeamflowError, describe_error
from teamflow.runner.context import AttemptContext, RunContext
from teamflow.runner.conversations import ConversationPool
from teamflow.runner.dialogue import Dialogue, TurnPaused
from teamflow.runner.directory_locks import DirectoryLocks, writes_in_checkout
from teamflow.runner.mail import MailRouter
from teamflow.runner.work import shell
from teamflow.runner.worktrees.manager import WorktreeManager
from teamflow.scheduler.events import AttemptFailed, AttemptPaused, AttemptSucceeded
from teamflow.scheduler.jobs import (
    ActionWork,
    AgentWork,
    ApprovalWork,
    AttemptResult,
    Job,
    MockedGroup,
    ShellWork,
)
from teamflow.store.files import StoreError
from teamflow.team.timeouts import Timeout
from teamflow.text import duration

AttemptEnded = AttemptSucceeded | AttemptFailed | AttemptPaused


class _TimedOut(AgentError):
    """An attempt that used up its task's `timeout`."""


class AttemptRunner:
    """Starts and cancels attempts, and tells the scheduler how each one ended."""

    def __init__(
        self,
        run: RunContext,
        conversations: ConversationPool,
        mail: MailRouter,
        worktrees: WorktreeManager,
    ) -> None:
        self._run = run
        self._conversations = conversations
        self._mail = mail
        self._worktrees = worktrees
        self._directories = DirectoryLocks()
        self._scopes: dict[str, trio.CancelScope] = {}
        self._timeouts: dict[str, Timeout] = {}

    def start(self, job: Job, results_to_sync: int) -> None:
        self._scopes[job.task] = trio.CancelScope()
        self._timeouts[job.task] = Timeout(job.timeout)
        self._run.writer.masker.learn(job.env)
        if isinstance(job.work, AgentWork):
            self._run.dialogues[job.task] = Dialogue(self._run.writer, job, job.work)
        self._run.nursery.start_soon(self._attempt, job, results_to_sync, name=job.task)

    def cancel(self, task: str) -> None:
        # A group's or the run's time may have run out while the process was suspended. The attempt
        # then gets a moment to read an answer that is already there.
        self._scopes[task].deadline = self._timeouts[task].earliest_stop()

    async def _attempt(self, job: Job, results_to_sync: int) -> None:
        run = self._run
        result = AttemptResult()
        ended: AttemptEnded = AttemptFailed(job.task, "It was cancelled.", result=result)
        with self._scopes[job.task], closing(run.writer.log(job.task, job.attempt)) as log:
            await run.results.wait_until_synced(results_to_sync, is_alone=len(self._scopes) == 1)
            ended = await self._run_to_end(AttemptContext(run, job, result, log, run.cwd / job.cwd))
        del self._scopes[job.task]
        del self._timeouts[job.task]
        if not isinstance(ended, AttemptPaused):
            run.dialogues.pop(job.task, None)
        # No checkpoint may come between a worktree's patch being taken and this line, or an older
        # patch could be recorded over a newer one.
        run.send(ended)

    async def _run_to_end(self, attempt: AttemptContext) -> AttemptEnded:
        self._assign_mock(attempt)
        dialogue = self._run.dialogues.get(attempt.job.task)
        try:
            if dialogue:  # An earlier execution may have left a question open.
                dialogue.pause_if_asked()
            async with self._workplace(attempt):
                await self._work_with_timeout(attempt)
        except StoreError:  # This ends the whole run, since no later result could be kept either.
            raise
        except TurnPaused:
            assert dialogue is not None
            return AttemptPaused(attempt.job.task, dialogue.open_question, dialogue.fingerprint)
        except (TeamflowError, OSError) as error:
            attempt.log.note("error", describe_error(error))
            return _failure(attempt, error)
        return AttemptSucceeded(attempt.job.task, attempt.result)

    def _assign_mock(self, attempt: AttemptContext) -> None:
        """A mocked run starts no agent. Any other task is mocked only if the mock names it."""
        job = attempt.job
        mocks = self._run.options.mocks
        if mocks and (isinstance(job.work, AgentWork) or mocks.covers(job.task)):
            attempt.mock = mocks.script_for(job.task)
            attempt.result.mocked = True

    def _workplace(self, attempt: AttemptContext) -> AbstractAsyncContextManager[None]:
        """What an attempt holds while it works: a worktree, a lock on its directory, or nothing."""
        job = attempt.job
        if attempt.mock:
            return nullcontext()
        if job.worktree:
            return self._worktrees.entered(attempt, job.worktree)
        if job.commit:
            return self._worktrees.entered_commit(attempt, job.commit)
        if writes_in_checkout(job):
            return self._directories.held(attempt)
        return nullcontext()

    async def _work_with_timeout(self, attempt: AttemptContext) -> None:
        job = attempt.job
        dialogue = self._run.dialogues.get(job.task)
        with self._timeouts[job.task].running():
            with dialogue.during_work() if dialogue else nullcontext():
                await self._work_or_reuse(attempt)
            return
        raise _TimedOut(f"It timed out after {duration(job.timeout or 0)}.", Fault.PASSING)

    async def _work_or_reuse(self, attempt: AttemptContext) -> None:
        if attempt.mock:
            await self._work(attempt)
        elif not attempt.cwd.is_dir():
            raise TeamflowError(f"Its working directory, {attempt.cwd}, doesn't exist.")
        elif attempt.job.cache and self._may_use_cache(attempt.job):
            from teamflow.runner.cached_work import through_cache

            await through_cache(attempt, attempt.job.cache, self._work)
        else:
            await self._work(attempt)

    def _may_use_cache(self, job: Job) -> bool:
        """A cache key knows nothing of what a person has said during the turn."""
        dialogue = self._run.dialogues.get(job.task)
        return self._run.options.cache and (dialogue is None or dialogue.is_empty)

    async def _work(self, attempt: AttemptContext) -> None:
        """A run imports only the kinds of work that it has."""
        work = attempt.job.work
        match work:
            case ShellWork():
                await shell.run(attempt, work)
            case AgentWork():
                from teamflow.runner.work import agent

                await agent.run(attempt, work, self._conversations, self._mail)
            case ActionWork():
                from teamflow.runner.work import action

                await action.run(attempt, work)
            case MockedGroup():
                from teamflow.runner.work import action

                await action.output_from_mock(attempt)
            case ApprovalWork():
                raise AssertionError("an approval is asked, not started")
            case _:
                assert_never(work)


def _failure(attempt: AttemptContext, error: Exception) -> AttemptFailed:
    if not isinstance(error, AgentError):
        return AttemptFailed(attempt.job.task, describe_error(error), result=attempt.result)
    return AttemptFailed(
        attempt.job.task,
        str(error),
        fault=error.fault,
        retry_after=error.retry_after,
        result=attempt.result,
        progressed=attempt.assignment is not None and attempt.assignment.progressed,
        timed_out=isinstance(error, _TimedOut),
        outage=error.outage,
    )
