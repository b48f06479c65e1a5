"""Running a recipe from Python: `teamflow.run` and `teamflow.run_async`."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import trio

from teamflow.loading import load_recipe
from teamflow.runner import launch
from teamflow.runner.notify import launch_and_notify
from teamflow.runner.options import RunOptions
from teamflow.store.runs.layout import Store
from teamflow.store.runs.reader import StoredRun

PathLike = str | os.PathLike[str]


async def run_async(
    recipe: PathLike, inputs: Mapping[str, Any] | None = None, *, store: PathLike | None = None
) -> dict[str, Any]:
    """Like `run`, inside trio. Cancelling it stops the agents, and the run can be resumed."""
    loaded = await trio.to_thread.run_sync(load_recipe, recipe)  # It may wait for git.
    located = Store.locate(store)
    start = partial(launch.start, loaded, inputs or {}, located)
    if loaded.notify:
        ended = await launch_and_notify(start, loaded.notify, located.path / "runs", RunOptions())
    else:
        ended = await start(RunOptions())
    return StoredRun(ended.folder).result()


def run(
    recipe: PathLike, inputs: Mapping[str, Any] | None = None, *, store: PathLike | None = None
) -> dict[str, Any]:
    """Run a recipe in the working directory, and return what `teamflow run --json` prints.

    A run that fails still returns: look at its "status". A bad recipe or input, or a missing
    backend, raises `TeamflowError` before anything starts.
    """
    return trio.run(partial(run_async, recipe, inputs, store=store))
