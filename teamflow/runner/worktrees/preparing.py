"""A recipe's `workspace`: copying files into a worktree, and running its set-up command there."""

from __future__ import annotations

import math
import shlex
from functools import partial
from pathlib import Path

import trio

from teamflow import processes
from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.recipe.workspace import Workspace
from teamflow.runner.command_inputs import look_for_programs
from teamflow.runner.context import AttemptContext, RunContext
from teamflow.runner.daemons import tell_of_leftovers
from teamflow.runner.executor import NOT_ON_A_CLUSTER
from teamflow.runner.work.shell import argv_of
from teamflow.runner.worktrees import copied_secrets
from teamflow.store.runs.events import ActivitySeen
from teamflow.text import duration, last_lines, one_line
from teamflow.workspace import Repository, Worktree, copied_files, set_up_files
from teamflow.workspace.omissions import ignored_paths
from teamflow.workspace.task_variables import REPOSITORY_VARIABLES, Redirection


class SetupFailed(TeamflowError):
    """The set-up command ran, and did not succeed."""


async def files_to_copy(run: RunContext, checkout: Repository, workspace: Workspace) -> list[str]:
    if not workspace.copy:
        return []
    return await copied_files.find(checkout, checkout.root / _folder(run, checkout), workspace.copy)


async def prepare(
    attempt: AttemptContext,
    workspace: Workspace,
    worktree: Worktree,
    checkout: Repository,
    redirection: Redirection,
) -> None:
    """Prepare a worktree that has just been reset, for the attempt that is about to enter it."""
    run = attempt.run
    if run.options.cluster:
        raise TeamflowError(NOT_ON_A_CLUSTER)
    folder = _folder(run, checkout)
    for pattern in copied_files.unmatched(checkout.root, checkout.root / folder, workspace.copy):
        _tell_once(run, _describe_unmatched(pattern, folder))
    names = await files_to_copy(run, checkout, workspace)
    copied_secrets.learn_and_remember(run.writer, [checkout.root / name for name in names])
    worktree.keep_out(copied=await copied_files.copy_into(worktree.repository, checkout, names))
    if not workspace.setup:
        return
    ignored_before = set(await ignored_paths(worktree.repository))
    env = attempt.environment()
    inherited = {name: value for name, value in env.items() if name not in REPOSITORY_VARIABLES}
    env = inherited | redirection.variables(inherited)
    await _run_setup(attempt, workspace, worktree.path / folder, env)
    edited = await set_up_files.undo_edits(worktree.repository)
    await set_up_files.hide_new_files(worktree.repository)
    worktree.keep_out(set_up=set(await ignored_paths(worktree.repository)) - ignored_before)
    if edited:
        files = ", ".join(edited[:10])
        run.tell(f"`workspace.setup` changed {files}, which was put back.", attempt.job.task)
    env = inherited | redirection.variables(inherited)
    await _check_commands(attempt, worktree.path / folder, env)


def _describe_unmatched(pattern: str, folder: Path) -> str:
    text = f"`workspace.copy` finds nothing for '{pattern}'"
    if folder == Path() or pattern.startswith("/"):
        return f"{text}."
    return f"{text} in {folder}. From the repository's root, it would be '/{pattern}'."


def _tell_once(run: RunContext, text: str) -> None:
    """Each of the run's worktrees would say the same."""
    name = f"worktrees/told/{digest(text)}"
    if not run.writer.load(name):
        run.writer.save(name, True)
        run.tell(text)


async def _check_commands(attempt: AttemptContext, cwd: Path, env: dict[str, str]) -> None:
    """Look for the programs that the inputs name, now that set-up has had its chance."""
    bound = attempt.run.scheduler.node(attempt.job.task).context.bound_recipe
    try:
        warnings = await look_for_programs(bound.recipe, bound.variables["inputs"], cwd, env)
    except TeamflowError as error:
        raise TeamflowError(f"`workspace.setup` has run. {error}") from None
    for warning in warnings:
        _tell_once(attempt.run, warning)


def _folder(run: RunContext, checkout: Repository) -> Path:
    """Where the run started, from the root. If that is outside the repository, the root itself."""
    cwd = run.cwd.resolve()
    return cwd.relative_to(checkout.root) if cwd.is_relative_to(checkout.root) else Path()


async def _run_setup(
    attempt: AttemptContext, workspace: Workspace, cwd: Path, env: dict[str, str]
) -> None:
    """It has as long as the task itself, and takes none of the task's time."""
    timeout = attempt.job.timeout or math.inf
    output = bytearray()
    log = partial(_log, attempt, output)
    cwd.mkdir(parents=True, exist_ok=True)
    command = workspace.setup if isinstance(workspace.setup, str) else shlex.join(workspace.setup)
    _show(attempt, f"Setting up the worktree: {command}")
    with trio.move_on_after(timeout):
        finished = await processes.run(
            argv_of(workspace.setup),
            cwd=cwd,
            env=env | {"PWD": str(cwd)},
            on_stdout=log,
            on_stderr=log,
            max_output=None,
        )
        tell_of_leftovers(attempt.run, attempt.job.task, finished.leftovers)
        if finished.exit_code:
            raise _failure(f"exited with code {finished.exit_code}", output)
        _show(attempt, "The worktree is set up.")
        return
    raise _failure(f"timed out after {duration(timeout)}", output)


def _show(attempt: AttemptContext, text: str) -> None:
    """Set-up may take minutes, in which the task would seem to do nothing."""
    writer = attempt.run.writer
    attempt.log.note("notice", text)
    writer.event(ActivitySeen(attempt.job.task, None, "tool", one_line(writer.masker.text(text))))


def _log(attempt: AttemptContext, tail: bytearray, data: bytes) -> None:
    """All goes to the log of stderr, since that of stdout is the task's own output."""
    attempt.log.write("stderr", data)
    tail.extend(data)
    del tail[:-64_000]


def _failure(how: str, output: bytearray) -> SetupFailed:
    said = last_lines(output.decode(errors="replace"))
    ending = f" Its output ends:\n{said}" if said else ""
    return SetupFailed(f"`workspace.setup` {how}, so the task didn't start.{ending}")
