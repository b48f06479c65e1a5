"""Shell tasks."""

import os
from functools import partial

from teamflow import processes
from teamflow.errors import TeamflowError
from teamflow.runner import answers
from teamflow.runner.effort import Effort
from teamflow.scheduler.jobs import Command
from teamflow.text import last_lines

_BASH = ("bash", "-e", "-o", "pipefail", "-c")
_EXPLANATIONS = {
    137: " It was killed, perhaps for want of memory.",
    141: " A command in a pipe stopped reading early, as `head` does, and that killed the one "
    "before it. Use `sed -n '1,Np'`, or the `truncate` filter in the template that reads this.",
}


async def run(effort: Effort, command: Command) -> None:
    product = effort.product
    finished = await (_mocked(effort) if effort.mock else _execute(effort, command))
    product.exit_code, product.stderr = finished.exit_code, finished.stderr
    stdout = finished.stdout.decode(errors="replace").removesuffix("\n")
    if finished.exit_code not in command.ok_codes:
        if effort.job.output.kind == "text":
            product.output = stdout
        said = last_lines(finished.stderr) or last_lines(stdout)
        why = _EXPLANATIONS.get(finished.exit_code, "")
        raise TeamflowError(f"It exited with code {finished.exit_code}.{why} {said}".strip())
    product.output = answers.from_command(stdout, effort.job.output, effort.cwd)


async def _execute(effort: Effort, command: Command) -> processes.Finished:
    script, env = command.command, effort.job.env
    argv = (*_BASH, script) if isinstance(script, str) else script
    out, err = partial(effort.log.write, "stdout"), partial(effort.log.write, "stderr")
    if effort.job.checkout and (cluster := effort.run.options.cluster):
        return await cluster.run(
            argv, cwd=effort.cwd, env=env, stdin=command.stdin, on_stdout=out, on_stderr=err
        )
    return await processes.run(
        argv,
        cwd=effort.cwd,
        env={**os.environ, **env} if env else None,
        stdin=command.stdin.encode(errors="surrogateescape"),
        on_stdout=out,
        on_stderr=err,
    )


async def _mocked(effort: Effort) -> processes.Finished:
    assert effort.mock is not None
    step = await effort.mock.play(effort.product)
    if step.error is not None and step.exit_code is None:
        effort.product.exit_code, effort.product.stderr = 1, step.error
        raise TeamflowError(step.error)
    return processes.Finished(step.exit_code or 0, step.text.encode(), step.error or "")
