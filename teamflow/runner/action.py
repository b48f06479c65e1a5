"""Action tasks."""

import os

from teamflow import shipped
from teamflow.errors import TeamflowError
from teamflow.recipe.arguments import check_arguments
from teamflow.runner.actions import action_named
from teamflow.runner.actions.contract import ActionContext
from teamflow.runner.effort import Effort
from teamflow.scheduler.jobs import Call
from teamflow.scheduler.typed import check_output


async def run(effort: Effort, call: Call) -> None:
    product = effort.product
    if effort.mock:
        await stand_in(effort)
        if call.uses == "check" and product.output is False:
            product.verdict = "the check is false"
        return
    arguments = check_arguments(shipped.schema(f"actions/{call.uses}"), call.arguments)
    env = {**os.environ, **effort.job.env}
    context = ActionContext(effort.cwd, env, effort.run.scheduler.findings_by_reporter)
    try:
        result = await action_named(call.uses)(arguments, context)
    except TeamflowError as error:
        if not arguments.get("patch"):
            raise
        kept = effort.log.keep_patch(arguments["patch"])
        raise TeamflowError(f"{error} The patch is kept in {kept}") from error
    check_output(result.output, effort.job.output)
    product.output, product.verdict = result.output, result.verdict
    product.gaps, product.details = result.gaps, result.details


async def stand_in(effort: Effort) -> None:
    """A mock's reply as the output itself."""
    assert effort.mock is not None
    step = await effort.mock.play(effort.product)
    if step.error is not None:
        raise TeamflowError(step.error)
    check_output(step.reply, effort.job.output)
    effort.product.output = step.reply
