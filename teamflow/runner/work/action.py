"""The work of an action task: calling the action with what it needs to know of the run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from teamflow import shipped
from teamflow.actions.check import DEFAULT_VERDICT
from teamflow.actions.contract import ActionContext, CommitContext
from teamflow.actions.table import ACTIONS, action_named
from teamflow.errors import TeamflowError
from teamflow.recipe.read.arguments import check_arguments
from teamflow.recipe.schema.outputs import check_output
from teamflow.results import Status, TaskResult
from teamflow.runner.context import AttemptContext, RunContext
from teamflow.runner.worktrees.moved_base import bases_under, find_move
from teamflow.scheduler.jobs import ActionWork
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.location import project_root
from teamflow.text import pluralise

if TYPE_CHECKING:
    from teamflow.workspace import Repository
    from teamflow.workspace.bases import Base


async def run(attempt: AttemptContext, work: ActionWork) -> None:
    if not attempt.mock:
        await _call_action(attempt, work)
        return
    await output_from_mock(attempt)
    if ACTIONS[work.uses].gives_verdict and attempt.result.output is False:
        attempt.result.verdict = DEFAULT_VERDICT


async def output_from_mock(attempt: AttemptContext) -> None:
    """Take a mock's reply as the output itself, as for a mocked action or a whole mocked group."""
    assert attempt.mock is not None
    step = await attempt.mock.play(attempt.result)
    if step.error is not None:
        raise TeamflowError(step.error)
    check_output(step.reply, attempt.job.output)
    attempt.result.output = step.reply


async def _call_action(attempt: AttemptContext, work: ActionWork) -> None:
    action = action_named(work.uses)
    arguments = check_arguments(shipped.schema(f"actions/{work.uses}"), work.arguments)
    patch = arguments.get("patch", "")
    try:
        done = await action(arguments, _action_context(attempt, patch))
    except TeamflowError as error:
        if not patch or not ACTIONS[work.uses].delivers_patch:
            raise
        raise TeamflowError(f"{error} {_keep_patch(attempt, patch)}") from error
    check_output(done.output, attempt.job.output)
    result = attempt.result
    result.output = done.output
    result.verdict = done.verdict
    result.gaps += done.gaps
    result.details |= done.details
    if done.notice:
        attempt.run.tell(done.notice, attempt.job.task, is_success=True)
    if files := done.details.get("applied_to"):
        await _tell_of_applied_patch(attempt, files)


def _action_context(attempt: AttemptContext, patch: str) -> ActionContext:
    run = attempt.run
    task = attempt.job.task
    find_base = partial(_base_to_commit_on, run, task, patch)
    return ActionContext(
        cwd=attempt.cwd,
        env=attempt.environment(),
        findings_by_reporter=run.scheduler.findings_by_reporter,
        linter_findings=run.scheduler.linter_findings,
        recipe_name=run.writer.header.name,
        diff=partial(_latest_diff, run),
        earlier_runs=partial(_earlier_runs, run),
        own_files=run.own_files(),
        scratch=run.scratch,
        restore_bases=partial(_restore_bases, run, patch),
        as_first_released=run.scheduler.keeps_first_shape(task),
        committing=CommitContext(task, run.cwd / attempt.job.cwd, find_base, run.writer),
    )


def _latest_diff(run: RunContext) -> Any:
    for task in reversed(run.scheduler.tasks):
        if task.uses == "diff" and task.status is Status.COMPLETED:
            return task.output
    return None


def _earlier_runs(run: RunContext) -> Iterator[Iterable[TaskResult]]:
    """What a mock made up never comes into a real run, nor the other way round."""
    from teamflow.store.runs.reader import StoredRun

    own = run.writer.header
    for folder in run.store.runs():
        if folder.path.name >= own.id:
            continue
        with suppress(TeamflowError):  # It is damaged, or was deleted just now.
            header = RunHeader.read(folder)
            is_alike = (header.name, header.mocked) == (own.name, own.mocked)
            if is_alike and not _is_of_another_package(header, own):
                yield StoredRun(folder).tasks.values()


def _is_of_another_package(header: RunHeader, own: RunHeader) -> bool:
    """The packages of a monorepo share a store, and each may have a recipe of the same name."""
    if header.cwd == own.cwd or header.recipe == own.recipe:
        return False
    root = project_root(Path(own.cwd))
    return Path(header.cwd).is_relative_to(root) and Path(header.recipe).exists()


async def _restore_bases(run: RunContext, patch: str, repository: Repository) -> list[str]:
    from teamflow.runner.worktrees.bases import restore_bases

    return await restore_bases(run, patch, repository)


async def _base_to_commit_on(
    run: RunContext, task: str, patch: str, repository: Repository
) -> tuple[Base, str | None]:
    from teamflow.runner.worktrees.bases import base_to_commit_on

    return await base_to_commit_on(run, bases_under(run, task), patch, repository)


def _keep_patch(attempt: AttemptContext, patch: str) -> str:
    """Save a patch that could not be applied, and say where the user can get it."""
    path = attempt.log.keep_patch(patch)
    has_secret = attempt.run.writer.masker.text(patch) != patch
    if has_secret:  # The file has it masked, so it is not the whole patch.
        return "`teamflow patch TASK` prints the patch of the task that made it."
    return f"The patch is kept in {path}"


async def _tell_of_applied_patch(attempt: AttemptContext, files: list[str]) -> None:
    run = attempt.run
    task = attempt.job.task
    applied = f"Applied the patch to {pluralise(len(files), 'file')}: {', '.join(files)}"
    run.tell(applied, task, is_success=True)
    if attempt.job.worktree:
        return
    # No question may have come before this task, or the base may have moved since the answer.
    if move := await find_move(run, bases_under(run, task)):
        run.tell(move.describe(), task)
