"""Serves the dashboard beside a run, from a process of its own, so it never holds the run up."""

import json
import sys
from pathlib import Path

import trio

from teamflow import processes
from teamflow.errors import TeamflowError
from teamflow.store.runs.layout import Store

_FOLDER_OF_PACKAGE = Path(__file__).parents[2]


async def serve(
    store: Store, port: int = 0, *, task_status: trio.TaskStatus[str] = trio.TASK_STATUS_IGNORED
) -> None:
    """Start with the address, and serve until cancelled. Open pages get the last state."""
    argv = [sys.executable, "-m", "teamflow.web", str(store.path.absolute()), str(port)]
    argv.append(str(Path.cwd()))
    # `-m` imports from its directory, which must not be the checkout that is under review.
    async with processes.spawn(argv, cwd=_FOLDER_OF_PACKAGE) as child:
        first_line = await anext(child.lines(), None)
        if not first_line:
            raise TeamflowError(f"The dashboard failed: {child.stderr}")
        announcement = json.loads(first_line)
        if "error" in announcement:
            raise TeamflowError(announcement["error"])
        task_status.started(announcement["address"])
        await trio.sleep_forever()
