"""Carries out the commands that start or resume a run: load the recipe, execute it, and report."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import trio

from teamflow import processes
from teamflow.cli import finish
from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.find_run import find_run
from teamflow.cli.inputs import parse_assignments
from teamflow.cli.terminal.output import never_blocking, note
from teamflow.cli.terminal.progress import ProgressView, progress
from teamflow.cli.terminal.questions import terminal_asker
from teamflow.loading import load_recipe
from teamflow.recipe.model import Recipe
from teamflow.runner import launch, recipe_copy
from teamflow.runner.aborts import RunAborted
from teamflow.runner.execution import ExecutionEnd
from teamflow.runner.options import RunOptions
from teamflow.store.runs.events import RunEvent, RunStarted
from teamflow.store.runs.header import RunHeader, StoredOptions
from teamflow.store.runs.layout import RunFolder, Store
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.task_lookup import full_name

if TYPE_CHECKING:
    from teamflow.processes.detached import Starter

# `launch.start` or `launch.resume`, with all its arguments given but the options.
Launcher = Callable[[RunOptions], Awaitable[ExecutionEnd]]


@dataclass(frozen=True, eq=False)
class Flags:
    """The options of `run` and `resume`, as `commands/run.py` declares them."""

    inputs: Sequence[str]
    settings: Mapping[str, str]
    parallel: int | None
    fail_fast: bool
    strict: bool
    only: Sequence[str]
    backend: str | None
    mock: Path | None
    record: Path | None
    no_cache: bool
    yes: bool
    stay: bool
    ui: bool
    cluster: str | None
    reports: Sequence[str]
    as_json: bool
    store: str | None
    max_cost: float | None
    max_tokens: int | None
    redo: Sequence[str] = ()
    starter: Starter | None = None  # with `--detach`, the process that waits for the run to begin
    dry_run: bool = False
    findings_as_text: bool = False  # even into a pipe, as `teamflow review` prints them


def run(name: str, flags: Flags) -> int:
    """Start a run of the recipe at a path or an address, and return the exit code."""
    return start(load_recipe(name, settings=flags.settings), flags, {})


def start(recipe: Recipe, flags: Flags, own_inputs: Mapping[str, Any]) -> int:
    """Start a run. `own_inputs` are those that the command has worked out, beside any `-i`."""
    store = Store.locate(flags.store)
    files = finish.requested_files(flags.reports, flags.record)
    inputs = {**own_inputs, **parse_assignments(recipe, flags.inputs)}
    recipe = _with_budget(recipe, flags)
    if flags.dry_run:
        from teamflow.cli.dry_running import dry_run

        options = _run_options(flags, files)
        return dry_run(recipe, inputs, store, options, cluster=flags.cluster, as_json=flags.as_json)
    launcher = partial(launch.start, recipe, inputs, store)
    return _execute(_with_notify(launcher, recipe, store.path / "runs"), store, flags, files)


def resume(run: str | None, flags: Flags) -> int:
    """Go on with a run, and return the exit code."""
    store = Store.locate(flags.store)
    folder = find_run(store, run)
    if folder.path.parent.name == "runs":  # a run that is named by its path brings its own store
        store = Store(folder.path.parent.parent)
    header = RunHeader.read(folder)
    cwd, _ = header.places(folder)
    recipe = recipe_copy.load_again(header, folder, flags.settings)
    files = finish.requested_files(flags.reports, flags.record)
    inputs = parse_assignments(recipe, flags.inputs)
    if flags.redo:
        tasks = [*recipe.tasks, *StoredRun(folder).tasks]
        flags = replace(flags, redo=[full_name(name, tasks) for name in flags.redo])
    os.chdir(cwd)  # only now, since the paths in the flags start from where the user is
    resuming = partial(launch.resume, _with_budget(recipe, flags), inputs, store, folder)
    launcher = _with_notify(resuming, recipe, folder.path.parent)
    return _execute(launcher, store, _inherit(flags, header.options), files, resumed=folder)


def _with_notify(launcher: Launcher, recipe: Recipe, runs: Path) -> Launcher:
    if not recipe.notify:
        return launcher
    from teamflow.runner.notify import launch_and_notify

    return partial(launch_and_notify, launcher, recipe.notify, runs)


def _with_budget(recipe: Recipe, flags: Flags) -> Recipe:
    budget: dict[str, Any] = {"cost_usd": flags.max_cost, "tokens": flags.max_tokens}
    given = {key: value for key, value in budget.items() if value}
    from_inputs = {key: each for key, each in recipe.limits.from_inputs.items() if key not in given}
    limits = replace(recipe.limits, **given, from_inputs=from_inputs)
    return replace(recipe, limits=limits)


def _inherit(flags: Flags, earlier: StoredOptions) -> Flags:
    """Add the options that a resume keeps from the execution before it."""
    mock = flags.mock
    if not mock and earlier.mock:
        mock = Path(earlier.mock)
    return replace(
        flags,
        strict=flags.strict or earlier.strict,
        backend=flags.backend or earlier.backend,
        mock=mock,
    )


def _execute(
    launcher: Launcher,
    store: Store,
    flags: Flags,
    files: list[finish.RequestedFile],
    resumed: RunFolder | None = None,
) -> int:
    options = _run_options(flags, files)
    signal = None
    with never_blocking(is_hurried=lambda: signal is not None):
        try:
            with progress(resumed) as view:
                end = trio.run(_execute_async, launcher, store, flags, options, view)
        except RunAborted as error:
            note(str(error))
            return ExitCode.INCOMPLETE
        signal = end.signal
        return finish.report(
            StoredRun(end.folder),
            store,
            signal,
            files,
            as_json=flags.as_json,
            findings_as_text=flags.findings_as_text,
        )


async def _execute_async(
    launcher: Launcher, store: Store, flags: Flags, options: RunOptions, view: ProgressView
) -> ExecutionEnd:
    """Launch the run, with a cluster and a dashboard beside it if the flags ask for them."""
    options = replace(options, listener=view.listen, asker=terminal_asker(view))
    async with (
        processes.supervised(),
        _with_cluster(options, flags.cluster) as options,
        processes.nursery() as nursery,
    ):
        if flags.ui:
            from teamflow.web.background import serve

            address = await nursery.start(serve, store)
            options = replace(options, listener=partial(_listen_with_dashboard, view, address))
        end = await launcher(options)
        nursery.cancel_scope.cancel()  # which stops the dashboard
    return end


def _let_go(starter: Starter, folder: RunFolder) -> None:
    starter.let_go(folder.path, log=folder.path / "runner.log")


def _listen_with_dashboard(view: ProgressView, address: str, event: RunEvent) -> None:
    """Print the address of the run's page as soon as the run's id is known."""
    view.listen(event)
    if isinstance(event, RunStarted):
        with view.paused():
            note(f"Dashboard: {address}#/{quote(event.run, safe='')}")


@asynccontextmanager
async def _with_cluster(options: RunOptions, address: str | None) -> AsyncIterator[RunOptions]:
    if address is None:
        yield options
        return
    from teamflow.cluster.client.connect import connect

    async with connect(address) as cluster:
        yield replace(options, cluster=cluster)


def _run_options(flags: Flags, files: list[finish.RequestedFile]) -> RunOptions:
    mocks = None
    if flags.mock:
        from teamflow.runner.mocks import Mocks

        mocks = Mocks.read(flags.mock)
    return RunOptions(
        parallel=flags.parallel,
        fail_fast=flags.fail_fast,
        strict=flags.strict,
        only=flags.only,
        redo=flags.redo,
        backend=flags.backend,
        mocks=mocks,
        cache=not flags.no_cache,
        yes=flags.yes,
        stay=flags.stay,
        attended=flags.ui or flags.stay or flags.starter is not None,
        on_begun=partial(_let_go, flags.starter) if flags.starter else None,
        handle_signals=True,
        own_files=tuple(file.path for file in files),
    )
