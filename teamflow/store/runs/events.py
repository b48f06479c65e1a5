"""The lines of `events.jsonl`: what happened in a run, for progress views and the dashboard.

Only this module knows the keys under which an event is stored. They never change, because every
release must read the runs of earlier ones.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from teamflow.results import RunStatus, TaskResult
from teamflow.store.decode import build
from teamflow.store.files import LineReader, StoreError
from teamflow.store.masking import Masker
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.records import as_shown, from_record, to_record, with_patch_shared
from teamflow.store.runs.shared_texts import SharedTexts
from teamflow.store.runs.usage import Spend
from teamflow.store.secret_markers import MASK, Record, markers_of, replaced


def _now() -> float:
    return round(time.time(), 3)


@dataclass(frozen=True)
class _TimedEvent:
    """What all events have: the time at which they happened, in seconds since the epoch."""

    time: float = field(default_factory=_now, kw_only=True)


@dataclass(frozen=True)
class RunStarted(_TimedEvent):
    """An execution began. Its number is 1 for `run`, and one more for each `resume`."""

    run: str
    name: str
    execution: int


@dataclass(frozen=True)
class RunStopping(_TimedEvent):
    """An execution was told to stop: by a person, a signal, a limit or `--fail-fast`."""


@dataclass(frozen=True)
class RunEnded(_TimedEvent):
    """An execution stopped, and the run's outcome is in its header."""

    status: RunStatus


@dataclass(frozen=True)
class TaskChanged(_TimedEvent):
    """A task appeared or changed. Once it has ended, its output and patch are left out."""

    task: TaskResult


@dataclass(frozen=True)
class TurnStored(_TimedEvent):
    """An open result was stored: one turn of a task, or a question that is asked again."""

    task: str


@dataclass(frozen=True)
class ActivitySeen(_TimedEvent):
    """An agent said something (`message`), called a tool (`tool`) or was refused one (`denied`)."""

    task: str
    teammate: str | None
    kind: str
    text: str


@dataclass(frozen=True)
class NoticeGiven(_TimedEvent):
    """teamflow told the user something about a task, or about the whole run."""

    text: str
    task: str | None = None
    is_success: bool = False  # it says what a task has done, and warns of nothing


@dataclass(frozen=True)
class MailSeen(_TimedEvent):
    """A message reached an inbox."""

    sender: str
    to: str
    text: str


@dataclass(frozen=True)
class RequestHandled(_TimedEvent):
    """The runner carried out a person's request, or refused it with `error`."""

    id: str  # of the message that held the request
    error: str | None = None
    task: str | None = None  # the task that it added, if any


@dataclass(frozen=True)
class UsageStored(_TimedEvent):
    """A backend reported what it has spent."""

    spend: Spend


RunEvent = (
    RunStarted
    | RunStopping
    | RunEnded
    | TaskChanged
    | TurnStored
    | ActivitySeen
    | NoticeGiven
    | MailSeen
    | RequestHandled
    | UsageStored
)

# An ended task's event leaves these out, since `results.jsonl` has them.
_ONLY_IN_RESULTS = frozenset(
    {"output", "patch", "details", "stderr", "memo", "fingerprint", "stamp"}
)


class EventCodec:
    """Turns one run's events into the records of its `events.jsonl`, and back."""

    def __init__(self, folder: RunFolder, texts: SharedTexts) -> None:
        self._folder = folder
        self._texts = texts

    def encode(self, event: RunEvent, masker: Masker) -> Record:
        """The event's record, with every secret masked."""
        return {"time": event.time, **self._encode_fields(event, masker)}

    def decode(self, record: Record) -> RunEvent | None:
        """The record's event, or None if its type is unknown. Damage raises `StoreError`."""
        try:
            return self._decode(record)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StoreError(f"a line of events.jsonl is damaged: {error!r}") from error

    def _encode_fields(self, event: RunEvent, masker: Masker) -> Record:
        match event:
            case RunStarted(run, name, execution):
                return {"type": "run_started", "run": run, "name": name, "sitting": execution}
            case RunStopping():
                return {"type": "run_stopping"}
            case RunEnded(status):
                return {"type": "run_ended", "status": status}
            case TaskChanged(task):
                return {"type": "task", **self._encode_task(task, masker)}
            case TurnStored(task_id):
                return {"type": "turn_stored", "task": task_id}
            case ActivitySeen(task_id, teammate, kind, text):
                source = {"task": task_id, "teammate": teammate}
                return {"type": "activity", **source, "kind": kind, "text": masker.text(text)}
            case NoticeGiven(text):
                record: Record = {"type": "notice", "text": masker.text(text)}
                if event.task:
                    record["task"] = event.task
                if event.is_success:
                    record["is_success"] = True
                return record
            case MailSeen(sender, to, text):
                return {"type": "mail", "from": sender, "to": to, "text": masker.text(text)}
            case RequestHandled():
                error = masker.data(event.error)
                return {"type": "request", "id": event.id, "error": error, "task": event.task}
            case UsageStored(spend):
                return {"type": "spent", **spend.to_record()}

    def _encode_task(self, task: TaskResult, masker: Masker) -> Record:
        record = to_record(task, masker)
        if task.status.ended:
            record = {key: value for key, value in record.items() if key not in _ONLY_IN_RESULTS}
        masked = replaced(record, dict.fromkeys(markers_of(record), MASK))
        return with_patch_shared(masked, self._texts)

    def _decode(self, record: Record) -> RunEvent | None:
        match record.get("type"):
            case "run_started":
                return build(RunStarted, record | {"execution": record["sitting"]})
            case "run_stopping":
                return build(RunStopping, record)
            case "run_ended":
                return build(RunEnded, record | {"status": RunStatus(record["status"])})
            case "task":
                task = from_record(record, self._folder, self._texts, as_shown(record))
                return build(TaskChanged, record | {"task": task})
            case "turn_stored":
                return build(TurnStored, record)
            case "activity":
                return build(ActivitySeen, record)
            case "notice":
                return build(NoticeGiven, record)
            case "mail":
                return build(MailSeen, record | {"sender": record["from"]})
            case "request":
                return build(RequestHandled, record)
            case "spent":
                return build(UsageStored, record | {"spend": Spend.from_record(record)})
        return None


class StoredEvents:
    """Reads a run's events as its `events.jsonl` grows. A damaged line is noted and skipped."""

    def __init__(self, folder: RunFolder, texts: SharedTexts | None = None) -> None:
        self._lines = LineReader(folder.events)
        self._codec = EventCodec(folder, texts or SharedTexts(folder.large_values))

    @property
    def damage(self) -> list[str]:
        return self._lines.damage

    def read_new(self, *, skip_outdated: bool = False) -> list[RunEvent]:
        """With `skip_outdated`, only each task's last change is decoded, which is much faster."""
        records = self._lines.read_new()
        if skip_outdated:
            records = _without_outdated(records)
        events = []
        for record in records:
            try:
                event = self._codec.decode(record)
            except StoreError as error:
                self.damage.append(str(error))
                continue
            if event is not None:
                events.append(event)
        return events


def _without_outdated(records: list[Record]) -> list[Record]:
    """Put each task's last change of an execution in the place of its first, and drop the rest."""
    latest: dict[Any, Record] = {}
    execution = 0
    for number, record in enumerate(records):
        if record.get("type") == "run_started":
            execution += 1
        if record.get("type") == "task":
            latest[execution, str(record.get("id"))] = record
        else:
            latest[number] = record
    return list(latest.values())
