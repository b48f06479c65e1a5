"""One execution of a run, its first or a resume: the checks before it, and the steps around it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from teamflow import processes
from teamflow.catalog import catalog
from teamflow.errors import TeamflowError, suggest
from teamflow.recipe import structure
from teamflow.recipe.inputs import bind_inputs
from teamflow.recipe.model import Recipe
from teamflow.recipe.numbers import fill_limits
from teamflow.recipe.workspace import Workspace
from teamflow.results import RunStatus
from teamflow.runner import recipe_copy, resume_secrets
from teamflow.runner.aborts import recording_an_abort
from teamflow.runner.checkout import checkout_root
from teamflow.runner.command_inputs import check_commands
from teamflow.runner.executor import NOT_ON_A_CLUSTER
from teamflow.runner.options import RunOptions
from teamflow.runner.preflight import preflight
from teamflow.runner.runner import Runner
from teamflow.runner.tracing.switch import traced
from teamflow.runner.tracing.tracer import Tracer
from teamflow.runner.worktrees import copied_secrets
from teamflow.scheduler.events import AddedTask
from teamflow.scheduler.run_spec import RunSpec
from teamflow.scheduler.scheduler import Scheduler
from teamflow.store import spare_links
from teamflow.store.files import make_folder
from teamflow.store.masking import Masker
from teamflow.store.runs import earlier_results
from teamflow.store.runs.earlier_results import StoredResults
from teamflow.store.runs.events import NoticeGiven
from teamflow.store.runs.header import RunHeader, StoredOptions
from teamflow.store.runs.layout import RunFolder, Store, scratch_folder
from teamflow.store.runs.writer import RunWriter
from teamflow.task_ids import is_within
from teamflow.team.router import Router
from teamflow.teammates import BackendConfig, Route, Teammate


@dataclass(frozen=True, eq=False)
class ExecutionEnd:
    """Where a run that has stopped is stored, and the signal that stopped it, if one did."""

    folder: RunFolder
    signal: int | None


@dataclass
class Execution:
    """The steps that a new run and a resumed one share."""

    recipe: Recipe
    store: Store
    folder: RunFolder
    header: RunHeader
    options: RunOptions
    masker: Masker
    warnings: list[str] = field(default_factory=list)  # from `prepare`

    async def prepare(self, given: Mapping[str, Any]) -> Scheduler:
        """Make every check that can refuse the run, and bring the header up to date."""
        options = self.options
        inputs = bind_inputs(self.recipe, given)
        self.masker.learn(inputs)
        names = self._names(inputs)
        await self._check_workspace(names)
        self.recipe = fill_limits(self.recipe, names)
        earlier = resume_secrets.read_results(self.folder, self.recipe, names, self.masker)
        router = Router(partial(earlier_results.latencies, self.store))
        spec = self._run_spec(names, earlier, router)
        _check_redo(spec)
        given_up = resume_secrets.give_up(
            earlier, self.masker, options.redo, self.header.options.given_up
        )
        self._check_has_work(spec)
        if options.cluster:
            from teamflow.runner.recipe_dir import check_suits_a_cluster

            check_suits_a_cluster(self.recipe, structure.chosen(self.recipe.tasks, options.only))
        await self._check_commands(names)
        if not options.mocks:
            tasks = structure.chosen(self.recipe.tasks, options.only)
            await preflight(spec, router, tasks, options.stay, options.cluster)
        self._describe_in_header(inputs)
        self._store_options(list(given), given_up, names)
        return Scheduler(spec)

    async def run(self, scheduler: Scheduler) -> ExecutionEnd:
        with spare_links.guarding(self.store.path, self.folder.path):
            head_before = self.header.head
            self.header.head = await _git_head(self.header.cwd)
            make_folder(self.folder.notes)
            writer = RunWriter(self.folder, self.header, self.masker, self.options.listener)
            with closing(writer):
                for text in self._opening_notices(head_before):
                    writer.event(NoticeGiven(text))
                with recording_an_abort(writer):
                    if self.options.on_begun:
                        self.options.on_begun(self.folder)
                    recipe_copy.keep(self.recipe, self._names(self.header.inputs), self.folder)
                    async with traced(writer) as tracer:
                        return await self._execute(scheduler, writer, tracer)

    async def _execute(
        self, scheduler: Scheduler, writer: RunWriter, tracer: Tracer
    ) -> ExecutionEnd:
        async with processes.nursery() as nursery:
            runner = Runner(scheduler, writer, self.store, self.options, nursery, tracer)
            outcome = await runner.run()
            worktrees_are_gone = await runner.worktrees.close()
            nursery.cancel_scope.cancel()
        if outcome.status is not RunStatus.PASSED:
            # A resume says so if HEAD has moved since, and the run's own commits don't count.
            self.header.head = await _git_head(self.header.cwd)
        self.header.branch = _branch_made(scheduler) or self.header.branch
        writer.finish(outcome)
        if worktrees_are_gone:
            shutil.rmtree(scratch_folder(self.header.id), ignore_errors=True)
        return ExecutionEnd(self.folder, runner.signal)

    def _names(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """What templates can see before the run."""
        run = {"id": self.header.id, "dir": str(self.folder.path), "notes": str(self.folder.notes)}
        return {"inputs": inputs, "env": dict(os.environ), "run": run}

    async def _check_commands(self, names: Mapping[str, Any]) -> None:
        """A resume checks only those that have changed. The others' tasks may all be done."""
        earlier = self.header.inputs
        new = {name: value for name, value in names["inputs"].items() if earlier.get(name) != value}
        workspace = self.recipe.workspace
        self.warnings += await check_commands(
            self.recipe,
            new,
            Path(self.header.cwd),
            runs_here=not self.options.mocks and not self.options.cluster,
            has_setup=bool(workspace and workspace.render(names).setup),
        )

    @property
    def _is_first(self) -> bool:
        return self.header.sitting == 1

    @property
    def _wanted_slots(self) -> int:
        return self.options.parallel or self.recipe.limits.parallel

    def _run_spec(
        self, names: Mapping[str, Mapping[str, Any]], earlier: StoredResults, router: Router
    ) -> RunSpec:
        options = self.options
        mocks = options.mocks
        return RunSpec(
            recipe=self.recipe,
            catalog=catalog(),
            route=_first_backend if mocks else router.route,
            inputs=names["inputs"],
            env=names["env"],
            run=names["run"],
            cwd=self.header.cwd,
            parallel=processes.raise_file_limit(self._wanted_slots),
            backend=options.backend,
            only=options.only,
            fail_fast=options.fail_fast,
            strict=options.strict,
            mocked=mocks is not None,
            stands_in=lambda group: mocks is not None and mocks.covers_group(group),
            execution=self.header.sitting,
            earlier=earlier.results,
            spent=earlier.spending.for_budget(),
            additions=earlier.additions(AddedTask),
            redo=options.redo,
        )

    async def _check_workspace(self, names: Mapping[str, Any]) -> None:
        recipe = self.recipe
        workspace = recipe.workspace.render(names) if recipe.workspace else Workspace()
        if self.options.cluster and (workspace != Workspace() or recipe.uses_notes):
            raise TeamflowError(NOT_ON_A_CLUSTER)
        await copied_secrets.learn_before_run(self.masker, Path(self.header.cwd), workspace)

    def _check_has_work(self, spec: RunSpec) -> None:
        has_work = self.recipe.tasks or spec.additions or self.options.stay
        if self._is_first and not has_work:
            raise TeamflowError(
                f"{self.recipe.path} has no tasks. Add some, or run its team with --stay."
            )

    def _describe_in_header(self, inputs: Mapping[str, Any]) -> None:
        header = self.header
        header.recipe = str(self.recipe.path.absolute())
        header.description = self.recipe.description
        header.inputs = dict(inputs)
        header.mocked = self.options.mocks is not None
        header.folder = str(self.folder.path)
        header.tasks = structure.sibling_needs(self.recipe.tasks)

    def _store_options(
        self, given: list[str], given_up: list[str], names: Mapping[str, Any]
    ) -> None:
        """Put in the header what a resume is to use again."""
        self.header.options = StoredOptions(
            given=given,
            backend=self.options.backend,
            strict=self.options.strict,
            mock=self._mock_to_remember(),
            given_up=given_up,
            address=self.recipe.address,
            pins=dict(self.recipe.pins),
            settings=resume_secrets.sealed_settings(self.recipe, names, self.masker),
        )

    def _mock_to_remember(self) -> str | None:
        mocks = self.options.mocks
        if not mocks or not mocks.path:
            return None
        # A run that began with real agents goes back to them unless it is told otherwise.
        if self._is_first or self.header.options.mock:
            return str(mocks.path)
        return None

    def _opening_notices(self, head_before: str | None) -> Iterator[str]:
        yield from self.recipe.warnings
        yield from self.warnings
        if head_before and self.header.head != head_before:
            head_now = self.header.head or "nothing"
            yield (
                f"git's HEAD has moved from {head_before[:12]} to {head_now[:12]} since the run "
                "stopped. Finished tasks are kept all the same: --from TASK redoes one."
            )
        slots = processes.raise_file_limit(self._wanted_slots)
        if slots < self._wanted_slots:
            yield (
                f"The limit on open files has room for {slots:,} of {self._wanted_slots:,} tasks "
                "at once. `ulimit -n` raises it."
            )
        if self.options.mocks:
            yield from self.options.mocks.unmatched_keys(self.recipe)


def _first_backend(teammate: Teammate, backends: Mapping[str, BackendConfig]) -> Route:
    """The route in a mocked run, which starts no agent and so checks no backend."""
    return Route(teammate.backends[:1])


def _branch_made(scheduler: Scheduler) -> str | None:
    for task in reversed(scheduler.tasks):
        if task.uses == "commit" and isinstance(task.output, dict) and not task.mocked:
            return task.output.get("branch")
    return None


def _check_redo(spec: RunSpec) -> None:
    known = set(spec.recipe.tasks) | {result.id for result in spec.earlier}
    for name in spec.redo:
        if not any(is_within(task, name) for task in known):
            raise TeamflowError(f"--from: unknown task '{name}'. {suggest(name, known)}")


async def _git_head(cwd: str) -> str | None:
    if checkout_root(Path(cwd)) is None:  # This spares an import and a process.
        return None
    from teamflow.workspace.git import head

    try:
        return await head(Path(cwd))
    except TeamflowError:
        return None
