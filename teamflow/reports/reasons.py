"""Every reason why a run did not pass, each with the task that it is about."""

import re
from dataclasses import dataclass

from teamflow.store.runs.reader import StoredRun

# How `scheduler/outcome.py` ends a list of reasons that is too long.
_MORE = re.compile(r"… and [\d,]+ more")


@dataclass(frozen=True)
class Reason:
    """A sentence on why a run did not pass."""

    text: str
    task: str | None = None  # None if it is about the whole run


def reasons_of(run: StoredRun) -> list[Reason]:
    """An outcome has only its first reasons in full. The tasks have the rest of the others."""
    texts = [str(text) for text in run.outcome.reasons]
    if run.outcome.more_reasons:
        texts = [text for text in texts if not _MORE.fullmatch(text)]
    reasons = [Reason(text, _task_named_by(text, run)) for text in texts]
    return reasons + [_completed(start, run) for start in run.outcome.more_reasons]


def _completed(start: str, run: StoredRun) -> Reason:
    task = _task_named_by(start, run)
    if task and (cause := run.tasks[task].error or run.tasks[task].verdict):
        return Reason(f"{start}: {cause}", task)
    return Reason(start, task)


def _task_named_by(text: str, run: StoredRun) -> str | None:
    """A reason that is about a task begins with its id."""
    first_word = text.partition(" ")[0].removesuffix(":")
    return first_word if first_word in run.tasks else None
