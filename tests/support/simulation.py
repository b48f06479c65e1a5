"""A scheduler driven by hand: no processes, no files and no clock."""

import math

from teamflow.catalog import catalog
from teamflow.errors import Fault
from teamflow.questions import Answer
from teamflow.recipe.inputs import bind_inputs
from teamflow.scheduler.events import (
    AddedTask,
    AttemptFailed,
    AttemptSucceeded,
    ExecutionStarted,
    QuestionAnswered,
    TimePassed,
)
from teamflow.scheduler.instructions import ShowNotice, StartAttempt, StoreAddedTask, StoreResult
from teamflow.scheduler.jobs import AttemptResult
from teamflow.scheduler.run_spec import RunSpec
from teamflow.scheduler.scheduler import Scheduler
from teamflow.teammates import Route


class Crash(Exception):
    """The runner died before it could carry the next instruction out."""


class Simulation:
    def __init__(self, recipe, inputs=None, crash_after=math.inf, **options):
        options.setdefault("route", lambda teammate, known: Route(teammate.backends))
        inputs = bind_inputs(recipe, inputs or {})
        self.spec = RunSpec(recipe, catalog(), inputs=inputs, **options)
        self.scheduler = Scheduler(self.spec)
        self.now = 0.0
        self.instructions = []
        self.running = {}
        self.results = list(self.spec.earlier)
        self.additions = list(self.spec.additions)
        self._crash_after = crash_after

    def begin(self):
        self.send(ExecutionStarted())
        return self

    def resumed(self, recipe=None, **changes):
        """The next execution, from what this one stored."""
        return Simulation(
            recipe or self.spec.recipe,
            earlier=self.results,
            additions=self.additions,
            execution=self.spec.execution + 1,
            **{"inputs": self.spec.inputs, "parallel": self.spec.parallel, **changes},
        )

    def send(self, event):
        self._obey(self.scheduler.handle(event, self.now))

    def add(self, *arguments, **fields):
        name, instructions = self.scheduler.add(AddedTask(*arguments, **fields), self.now)
        self._obey(instructions)
        return name

    def succeed(self, task, output="done", **result):
        del self.running[task]
        self.send(AttemptSucceeded(task, AttemptResult(output, **result)))

    def fail(self, task, error="boom", fault=Fault.FATAL, retry_after=None, **result):
        del self.running[task]
        self.send(AttemptFailed(task, error, fault, retry_after, AttemptResult(**result)))

    def refuse(self, task, retry_after=None, fault=Fault.PASSING, **fields):
        """The provider fails a call of the task's turn."""
        del self.running[task]
        self.send(AttemptFailed(task, "overloaded", fault, retry_after, outage=True, **fields))

    def answer(self, task, approved, comment=""):
        self.send(QuestionAnswered(task, Answer(approved, comment)))

    def wait(self, seconds):
        self.now += seconds
        self.send(TimePassed())

    def finish(self):
        """Let all that is left succeed, and conclude."""
        while self.running:
            self.succeed(next(iter(self.running)))
        return self.scheduler.conclude()

    def of(self, kind):
        return [each for each in self.instructions if isinstance(each, kind)]

    @property
    def started(self):
        return [start.job.task for start in self.of(StartAttempt)]

    @property
    def statuses(self):
        return {task.id: str(task.status) for task in self.scheduler.tasks}

    @property
    def notices(self):
        return "\n".join(tell.text for tell in self.of(ShowNotice))

    def __getitem__(self, task):
        return self.scheduler.task(task)

    def _obey(self, instructions):
        for instruction in instructions:
            if len(self.instructions) >= self._crash_after:
                raise Crash
            self.instructions.append(instruction)
            match instruction:
                case StartAttempt(job):
                    assert job.task not in self.running
                    self.running[job.task] = job
                case StoreResult(task):
                    self.results.append(task)
                case StoreAddedTask(addition):
                    self.additions.append(addition)
