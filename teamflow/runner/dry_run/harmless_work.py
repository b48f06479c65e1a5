"""The only work that a dry run does: actions that just read, and looking in the cache."""

from contextlib import closing, nullcontext, suppress
from typing import Any

from teamflow.actions.table import ACTIONS
from teamflow.errors import TeamflowError, describe_error
from teamflow.recipe.unknown import Unknown, has_unknown
from teamflow.runner.cached_work import through_cache
from teamflow.runner.context import AttemptContext, RunContext
from teamflow.runner.dry_run.doubts import Doubts
from teamflow.runner.work import action
from teamflow.runner.worktrees.manager import WorktreeManager
from teamflow.scheduler.events import AttemptFailed, AttemptSucceeded
from teamflow.scheduler.jobs import ActionWork, AgentWork, AttemptResult, Job, ShellWork


class _NotCached(Exception):
    """Raised in place of a job's work, which also keeps anything from being put in the cache."""


async def _miss(attempt: AttemptContext) -> None:
    raise _NotCached


class HarmlessWork:
    """Gives a job its real result where that costs and changes nothing, and else an unknown one."""

    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._worktrees = WorktreeManager(run)

    async def attempt(self, job: Job, doubts: Doubts) -> AttemptSucceeded | AttemptFailed:
        run = self._run
        run.writer.masker.learn(job.env)
        result = _unknown_result(job)
        if doubts.condition or not is_whole(job) or job.worktree or self._is_mocked(job):
            return AttemptSucceeded(job.task, result)
        with closing(run.writer.log(job.task, job.attempt)) as log:
            attempt = AttemptContext(run, job, AttemptResult(), log, run.cwd / job.cwd)
            try:
                is_known = await self._find_result(attempt, doubts)
            except (TeamflowError, OSError) as error:
                return AttemptFailed(job.task, describe_error(error))
        return AttemptSucceeded(job.task, attempt.result if is_known else result)

    async def close(self) -> None:
        await self._worktrees.close()

    def _is_mocked(self, job: Job) -> bool:
        mocks = self._run.options.mocks
        return mocks is not None and (isinstance(job.work, AgentWork) or mocks.covers(job.task))

    async def _find_result(self, attempt: AttemptContext, doubts: Doubts) -> bool:
        job = attempt.job
        if not attempt.cwd.is_dir():
            if doubts.writer:  # which may make it
                return False
            raise TeamflowError(f"Its working directory, {attempt.cwd}, doesn't exist.")
        if isinstance(job.work, ActionWork) and ACTIONS[job.work.uses].only_reads:
            if doubts.writer:  # It would read the files as they are now, and not as they will be.
                return False
            await action.run(attempt, job.work)
            return True
        if job.cache and self._run.options.cache:
            # A reader of one commit is cached by that commit's files.
            place = (
                self._worktrees.entered_commit(attempt, job.commit) if job.commit else nullcontext()
            )
            with suppress(_NotCached):
                async with place:
                    await through_cache(attempt, job.cache, _miss)
        return attempt.result.cached


def is_whole(job: Job) -> bool:
    """Whether all that went into the job is known."""
    parts: list[object] = [job.env, job.cache.files if job.cache else None]
    match job.work:
        case AgentWork(prompt=prompt):
            parts.append(prompt)
        case ShellWork(command, stdin):
            parts += [command, stdin]
        case ActionWork(arguments=arguments):
            parts.append(arguments)
    return not has_unknown(parts) and not Unknown.is_named_in(job.cwd)


def _unknown_result(job: Job) -> AttemptResult:
    def unknown(field: str) -> Any:
        return Unknown.named(f"{job.task}.{field}")

    result = AttemptResult(output=unknown("output"))
    if isinstance(job.work, ShellWork):
        result.stderr = unknown("stderr")
        # The dry run takes it that the command succeeds, which may leave it just one code.
        codes = job.work.ok_codes
        result.exit_code = next(iter(codes)) if len(codes) == 1 else unknown("exit_code")
    if job.worktree:
        result.patch = unknown("patch")
    return result
