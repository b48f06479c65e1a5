from collections.abc import Mapping
from typing import Any

import trio

from teamflow import workspace
from teamflow.runner.actions.contract import ActionContext, ActionResult


async def apply(arguments: Mapping[str, Any], context: ActionContext) -> ActionResult:
    with trio.CancelScope(shield=True):  # all or nothing, even under Ctrl-C
        await workspace.apply_patch(context.cwd, arguments["patch"])
    return ActionResult({"applied": bool(arguments["patch"].strip())})
