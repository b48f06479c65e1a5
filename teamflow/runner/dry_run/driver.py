"""Takes the runner's place in a dry run. Of the scheduler's instructions it obeys almost none."""

from __future__ import annotations

import shutil
import tempfile
import time
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import trio

from teamflow import processes
from teamflow.questions import Answer
from teamflow.recipe.model import Recipe
from teamflow.recipe.unknown import Unknown
from teamflow.runner import launch
from teamflow.runner.context import RunContext
from teamflow.runner.dry_run.forecast import Forecast
from teamflow.runner.dry_run.forecaster import Forecaster
from teamflow.runner.dry_run.harmless_work import HarmlessWork
from teamflow.runner.dry_run.tolerant import tolerating_unknowns
from teamflow.runner.options import RunOptions
from teamflow.scheduler.events import (
    AddedTask,
    ExecutionStarted,
    QuestionAnswered,
    SchedulerEvent,
    TimePassed,
)
from teamflow.scheduler.instructions import (
    AskQuestion,
    Instruction,
    StartAttempt,
    StoreResult,
)
from teamflow.scheduler.scheduler import Scheduler
from teamflow.store.runs.layout import RunFolder, Store
from teamflow.store.runs.writer import RunWriter


async def dry_run(
    recipe: Recipe, inputs: Mapping[str, Any], store: Store, options: RunOptions
) -> Forecast:
    """Say what a run would do. It is refused for whatever the run would be refused for."""
    async with processes.supervised():
        tolerant = tolerating_unknowns(recipe)
        run = await launch.prepare(tolerant, inputs, store, options)
        forecast = Forecast(recipe.name, notices=[*recipe.warnings, *run.warnings])
        forecaster = Forecaster(forecast, run.scheduler, run.masker)
        # Actions and the cache write their notes to a run's folder, so they get one to throw away.
        with tempfile.TemporaryDirectory(prefix="teamflow-dry-") as folder:
            writer = RunWriter(RunFolder(Path(folder)), run.header, run.masker, forecaster.listen)
            with closing(writer):
                await _drive(run.scheduler, forecaster, writer, store, options)
    return forecaster.finish()


async def _drive(
    scheduler: Scheduler,
    forecaster: Forecaster,
    writer: RunWriter,
    store: Store,
    options: RunOptions,
) -> None:
    async with processes.nursery() as nursery:
        run = RunContext(
            options=replace(options, listener=None),
            store=store,
            writer=writer,
            nursery=nursery,
            scheduler=scheduler,
            send=_refuse_event,
            add=_refuse_task,
        )
        work = HarmlessWork(run)
        try:
            await _Driver(scheduler, forecaster, work).run()
        finally:
            with trio.CancelScope(shield=True):
                await work.close()
            shutil.rmtree(run.scratch, ignore_errors=True)


def _refuse_event(event: SchedulerEvent) -> None:
    raise AssertionError(f"only the driver sends events in a dry run: {event}")


def _refuse_task(task: AddedTask) -> str:
    raise AssertionError(f"no task is added in a dry run: {task}")


class _Driver:
    """Answers each job and question in turn, and skips any wait."""

    def __init__(self, scheduler: Scheduler, forecaster: Forecaster, work: HarmlessWork) -> None:
        self._scheduler = scheduler
        self._forecaster = forecaster
        self._work = work

    async def run(self) -> None:
        now = time.time()
        events: deque[SchedulerEvent] = deque([ExecutionStarted()])
        while events or self._scheduler.busy:
            if not events:
                now = self._scheduler.next_due
                events.append(TimePassed())
            for instruction in self._scheduler.handle(events.popleft(), now):
                if event := await self._obey(instruction):
                    events.append(event)
            await trio.lowlevel.checkpoint()

    async def _obey(self, instruction: Instruction) -> SchedulerEvent | None:
        forecaster = self._forecaster
        match instruction:
            case StartAttempt(job):
                ended = await self._work.attempt(job, forecaster.doubts_of(job.task))
                forecaster.job_ended(job, ended)
                return ended
            case AskQuestion(task):
                return QuestionAnswered(task.id, Answer(value=Unknown.named(f"{task.id}.output")))
            case StoreResult(task):
                forecaster.task_ended(task.id)
        return None
