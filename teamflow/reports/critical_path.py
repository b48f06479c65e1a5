"""The chain of attempts that ended a run, with the waits and pauses along it."""

import time
from dataclasses import dataclass
from itertools import groupby

from teamflow.store.runs.executions import seconds_at_work, seconds_paused
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.timeline import Span
from teamflow.text import duration

_SHORTEST_WAIT = 0.05  # a shorter one would read as "0s"
_AWAITED = {
    "slot": "a slot",
    "directory": "its directory",
    "retry": "a retry",
    "turn": "a slot or a teammate",
}


@dataclass(frozen=True)
class PathStep:
    """An attempt on the critical path. `graph --json` prints these fields by name."""

    task: str
    seconds: float
    waited: float = 0  # before it began, though its needs had ended
    waited_for: str | None = None  # in words, such as "a slot" or "teammate ann"
    paused: float = 0  # between the step before it and the resume that it belongs to

    @property
    def wait(self) -> str:
        """Such as "waited 5s for a slot", or nothing."""
        if not self.waited_for:
            return ""
        return f"waited {duration(self.waited)} for {self.waited_for}"


@dataclass(frozen=True)
class CriticalPath:
    """Had any of these steps been shorter, the run would have ended sooner."""

    steps: list[PathStep]
    seconds: float  # from its first step to the end of its last, without the pauses

    @property
    def tasks(self) -> list[str]:
        """Each task once, though it may have several attempts on the path."""
        return list(dict.fromkeys(step.task for step in self.steps))

    def in_words(self) -> list[str]:
        """A phrase for each step and each pause, such as "test (waited 5s for a slot)"."""
        phrases = []
        for step in self.steps:
            if step.paused:
                phrases.append(f"(paused {duration(step.paused)})")
            if step.wait:
                phrases.append(f"{step.task} ({step.wait})")
            else:
                phrases.append(step.task)
        return [phrase for phrase, _ in groupby(phrases)]


def critical_path_of(run: StoredRun) -> CriticalPath:
    """It has no steps if nothing has started, or if the run's events are lost."""
    chain = run.timeline.chain()
    if not chain:
        return CriticalPath([], 0)
    now = time.time()
    steps = [_step(run, span, now) for span in chain]
    seconds = seconds_at_work(run.executions, chain[0].started, chain[-1].ended or now)
    return CriticalPath(steps, round(seconds + steps[0].waited, 3))


def _step(run: StoredRun, span: Span, now: float) -> PathStep:
    seconds = round((span.ended or now) - span.started, 3)
    paused = 0.0
    if span.after:
        numbers = range(span.after.execution, span.execution + 1)
        paused = seconds_paused([each for each in run.executions if each.number in numbers])
    if span.waited < _SHORTEST_WAIT:
        return PathStep(span.task, seconds, paused=round(paused, 3))
    return PathStep(span.task, seconds, round(span.waited, 3), awaited_by(span), round(paused, 3))


def awaited_by(span: Span) -> str | None:
    """What a span waited for, in words that follow "waited for"."""
    if span.waited_for == "teammate":
        return f"teammate {span.teammate}"
    if span.waited_for == "backend":
        return f"backend {span.backend}"
    return _AWAITED.get(span.waited_for or "")
