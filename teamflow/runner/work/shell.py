"""The work of a shell task: running its command, here or on a worker, and reading its output."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from teamflow import processes
from teamflow.errors import TeamflowError
from teamflow.runner.context import AttemptContext
from teamflow.runner.daemons import tell_of_leftovers
from teamflow.runner.executor import RemoteExecutor
from teamflow.runner.work import answers
from teamflow.runner.work.command_output import CommandOutput
from teamflow.scheduler.jobs import ShellWork
from teamflow.scheduler.output_uses import OutputUse
from teamflow.text import last_lines

if TYPE_CHECKING:
    from teamflow.runner.mocks import MockScript

_BASH = ("bash", "-e", "-o", "pipefail", "-c")
_EXIT_CODE_HINTS = {
    137: "It was killed, perhaps for want of memory.",
    141: "A command in a pipe stopped reading early, as `head` does, and that killed the one "
    "before it. Use `sed -n '1,Np'`, or the `truncate` filter in the template that reads this.",
}


async def run(attempt: AttemptContext, work: ShellWork) -> None:
    result = attempt.result
    output_type = attempt.job.output
    finished = await _run_command(attempt, work)
    result.exit_code = finished.exit_code
    result.stderr = finished.stderr
    stdout = finished.stdout.decode(errors="replace").removesuffix("\n")
    if finished.exit_code not in work.ok_codes:
        if output_type.kind == "text":
            result.output = stdout
        raise TeamflowError(_describe_exit(finished, stdout))
    result.output = answers.from_command(stdout, output_type, attempt.cwd, result)


def _describe_exit(finished: processes.Finished, stdout: str) -> str:
    sentences = [f"It exited with code {finished.exit_code}."]
    if finished.exit_code in _EXIT_CODE_HINTS:
        sentences.append(_EXIT_CODE_HINTS[finished.exit_code])
    sentences.append(last_lines(finished.stderr) or last_lines(stdout))
    return " ".join(sentences).strip()


async def _run_command(attempt: AttemptContext, work: ShellWork) -> processes.Finished:
    if attempt.mock:
        return await _play_mock(attempt, attempt.mock)
    cluster = attempt.run.options.cluster
    if cluster and attempt.job.worktree:
        return await _run_on_worker(attempt, work, cluster)
    return await _run_here(attempt, work)


def argv_of(command: str | tuple[str, ...]) -> tuple[str, ...]:
    if isinstance(command, str):
        return (*_BASH, command)
    return command


async def _run_on_worker(
    attempt: AttemptContext, work: ShellWork, cluster: RemoteExecutor
) -> processes.Finished:
    return await cluster.run(
        argv_of(work.command),
        cwd=attempt.cwd,
        env=attempt.env,
        stdin=work.stdin,
        on_stdout=partial(attempt.log.write, "stdout"),
        on_stderr=partial(attempt.log.write, "stderr"),
    )


async def _run_here(attempt: AttemptContext, work: ShellWork) -> processes.Finished:
    task = attempt.job.task
    output = CommandOutput(
        log=partial(attempt.log.write, "stdout"),
        find_use=partial(attempt.run.scheduler.output_use, task),
    )
    has_own_variables = attempt.env or attempt.unset
    finished = await processes.run(
        argv_of(work.command),
        cwd=attempt.cwd,
        env=attempt.environment() if has_own_variables else None,
        stdin=work.stdin.encode(errors="surrogateescape"),
        on_stdout=output.take,
        on_stderr=partial(attempt.log.write, "stderr"),
        max_output=None,
    )
    tell_of_leftovers(attempt.run, task, finished.leftovers)
    if output.is_cut:
        _tell_of_cut(attempt, output)
    return replace(finished, stdout=output.kept())


def _tell_of_cut(attempt: AttemptContext, output: CommandOutput) -> None:
    task = attempt.job.task
    attempt.result.details["output_cut"] = True
    log = attempt.run.writer.folder.logs(task)
    text = f"printed over 64 MB, so its output is only the end of that. All of it is in {log}"
    attempt.run.tell(f"It {text}", task)
    if output.use is OutputUse.SHOWN:
        attempt.result.gaps.append(f"{task} {text}")


async def _play_mock(attempt: AttemptContext, mock: MockScript) -> processes.Finished:
    step = await mock.play(attempt.result)
    if step.error is not None and step.exit_code is None:  # It fails whatever `ok_codes` allows.
        attempt.result.exit_code = 1
        attempt.result.stderr = step.error
        raise TeamflowError(step.error)
    return processes.Finished(step.exit_code or 0, step.text.encode(), step.error or "")
