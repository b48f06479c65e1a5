"""The `issue` action: an issue's title, body, labels and comments, from GitHub or GitLab."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import trio

from teamflow.actions.contract import ActionContext, ActionResult
from teamflow.forges.access import checked_token
from teamflow.forges.issues.address import locate_issue
from teamflow.forges.issues.material import as_material
from teamflow.forges.issues.reading import read_issue
from teamflow.forges.remotes import RemoteAddress, address_of, main_remote
from teamflow.processes import FORGE_TOKEN
from teamflow.workspace.git import NotARepositoryError, Repository


async def run(arguments: Mapping[str, Any], context: ActionContext) -> ActionResult:
    address = locate_issue(str(arguments["issue"]), context.env, await _remote(context.cwd))
    token = context.env.get(FORGE_TOKEN, "").strip()
    if token:
        token = checked_token(token, f"That is no token. Check {FORGE_TOKEN}.")
    issue = await trio.to_thread.run_sync(read_issue, address, token, abandon_on_cancel=True)

    text, gaps = as_material(issue)
    output = asdict(issue) | {"text": text}
    if issue.comments is None:
        output["comments"] = []
        gaps.append(f"The issue's comments weren't read: {issue.forge} shows them only to a token")
    return ActionResult(output, gaps=gaps)


async def _remote(cwd: Path) -> RemoteAddress | None:
    try:
        repository = await Repository.find(cwd)
    except NotARepositoryError:
        return None
    remote = await main_remote(repository)
    return await address_of(repository, remote) if remote else None
