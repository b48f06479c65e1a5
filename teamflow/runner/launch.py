"""Starting or resuming a run: check it, open its folder, run it, and tidy up."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teamflow import processes
from teamflow.recipe.model import Recipe
from teamflow.runner import resume_secrets
from teamflow.runner.execution import Execution, ExecutionEnd
from teamflow.runner.options import RunOptions
from teamflow.runner.worktrees import copied_secrets
from teamflow.scheduler.scheduler import Scheduler
from teamflow.store.files import StoreError
from teamflow.store.masking import Masker
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import RunFolder, Store
from teamflow.store.runs.location import checked_out_branch
from teamflow.store.runs.writer import lock_run


@dataclass(frozen=True, eq=False)
class PreparedRun:
    """A run that has passed its checks, and that nothing has been stored of."""

    scheduler: Scheduler
    header: RunHeader
    masker: Masker
    warnings: list[str]


async def start(
    recipe: Recipe, inputs: Mapping[str, Any], store: Store, options: RunOptions
) -> ExecutionEnd:
    """Start a new run. One that is refused leaves no folder behind."""
    execution = _first_execution(recipe, store, options)
    folder = execution.folder
    async with processes.supervised():
        scheduler = await execution.prepare(inputs)
        store.new_run(folder)
        with lock_run(folder):
            return await execution.run(scheduler)


async def prepare(
    recipe: Recipe, inputs: Mapping[str, Any], store: Store, options: RunOptions
) -> PreparedRun:
    """Make the checks that `start` makes, and stop short of the run's folder."""
    execution = _first_execution(recipe, store, options)
    scheduler = await execution.prepare(inputs)
    return PreparedRun(scheduler, execution.header, execution.masker, execution.warnings)


def _first_execution(recipe: Recipe, store: Store, options: RunOptions) -> Execution:
    folder = store.name_run()
    cwd = options.cwd or Path.cwd()
    header = RunHeader(folder.path.name, recipe.name, "", str(cwd), time.time())
    header.branch = checked_out_branch(cwd)
    return Execution(recipe, store, folder, header, options, Masker(os.environ))


async def resume(
    recipe: Recipe, inputs: Mapping[str, Any], store: Store, folder: RunFolder, options: RunOptions
) -> ExecutionEnd:
    """Go on with a stored run. `inputs` override those that it had."""
    with lock_run(folder):
        execution, given = _later_execution(recipe, inputs, store, folder, options)
        header = execution.header
        header.sitting += 1
        header.outcome = None
        header.ended = None
        async with processes.supervised():
            scheduler = await execution.prepare(given)
            if folder.path.is_relative_to(store.path):
                with suppress(StoreError):
                    store.prepare()  # Its `.gitignore` may have been lost.
            return await execution.run(scheduler)


async def prepare_again(
    recipe: Recipe, store: Store, folder: RunFolder, options: RunOptions
) -> PreparedRun:
    """Make the checks that `resume` makes, and stop short of a new execution."""
    execution, given = _later_execution(recipe, {}, store, folder, options)
    scheduler = await execution.prepare(given)
    return PreparedRun(scheduler, execution.header, execution.masker, execution.warnings)


def _later_execution(
    recipe: Recipe, inputs: Mapping[str, Any], store: Store, folder: RunFolder, options: RunOptions
) -> tuple[Execution, dict[str, Any]]:
    """An execution of a stored run, and the inputs that it is given."""
    header = RunHeader.read(folder)
    masker = Masker(os.environ)
    copied_secrets.recall(masker, folder)
    given = resume_secrets.stored_inputs(header, recipe, inputs, masker) | dict(inputs)
    header.cwd = str(options.cwd or Path.cwd())
    return Execution(recipe, store, folder, header, options, masker), given
