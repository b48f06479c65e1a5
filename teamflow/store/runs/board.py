"""The task board: a run's tasks as files that Claude Code can list and read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from teamflow.results import Status, TaskResult
from teamflow.store.files import encode, make_folder, write_atomically, writing
from teamflow.store.masking import Masker
from teamflow.store.runs.layout import RunFolder

# Claude Code hides a task with a status that it doesn't know. All others are shown as pending,
# since a task that failed is still to be done.
_SHOWN_AS = {
    Status.RUNNING: "in_progress",
    Status.WAITING: "in_progress",
    Status.COMPLETED: "completed",
    Status.SKIPPED: "completed",
}
_MANY_ENDINGS = 16  # in one batch


@dataclass(slots=True)
class BoardEntry:
    """A task's place on the board. Claude Code knows tasks by number."""

    number: str
    task: TaskResult | None = None  # None while it is only known as another task's need
    dependants: list[BoardEntry] = field(default_factory=list)

    @property
    def has_begun(self) -> bool:
        return self.task is not None and self.task.status is not Status.PENDING

    @property
    def shown_as(self) -> str:
        if self.task is None:
            return "pending"
        return _SHOWN_AS.get(self.task.status, "pending")


class Board:
    """Writes the board in batches, so that a task that changes twice in one is written once."""

    def __init__(self, folder: RunFolder, recipe_name: str, masker: Masker) -> None:
        self._folder = folder
        self._path = folder.board(recipe_name)
        self._masker = masker
        self._entries: dict[str, BoardEntry] = {}
        self._changed: set[str] = set()
        self._endings = 0  # since the last batch
        make_folder(self._path)

    @property
    def is_behind(self) -> bool:
        return bool(self._changed) and self._path.exists()

    def add(self, task: TaskResult) -> None:
        entry = self._entry(task.id)
        for need in task.needs:
            self._entry(need).dependants.append(entry)
        self._changed.update(task.needs)
        self.update(task)

    def update(self, task: TaskResult) -> None:
        entry = self._entry(task.id)
        entry.task = task.snapshot()
        entry.task.patch = None  # or the board would keep that of every round of a loop in memory
        self._changed.add(task.id)
        if task.status.ended:
            self._endings += 1
        if entry.shown_as == "completed":  # so it blocks them no longer
            self._changed.update(other.task.id for other in entry.dependants if other.task)

    def take_batch(self) -> Iterator[None]:
        """Write what has changed, a file at each step, so that the caller can pause between."""
        if not self._path.exists():  # a task has run `git clean`
            if not self._folder.header.exists():  # and the run's folder isn't back yet
                return
            make_folder(self._path)
            self._changed.update(self._entries)
        for task_id in self._choose_batch():
            self._changed.discard(task_id)
            entry = self._entries[task_id]
            if entry.task:
                content = encode(self._to_record(entry, entry.task))
                write_atomically(self._path / f"{entry.number}.json", content, spare=False)
                yield

    def write_all(self) -> None:
        """Write all that has changed, with no pause."""
        self._endings = 0
        for _ in self.take_batch():
            pass

    def delete_old_files(self) -> None:
        """A resume numbers its tasks afresh."""
        with writing(self._path):
            for path in self._path.glob("*.json*"):
                if path.is_file():
                    path.unlink()

    def _choose_batch(self) -> list[str]:
        """While tasks end in quick succession, those that have yet to begin are left for later.

        Their files would soon be outdated, and replacing one costs several times as much as
        creating it.
        """
        is_racing = self._endings >= _MANY_ENDINGS
        self._endings = 0
        if is_racing:
            return [task_id for task_id in self._changed if self._entries[task_id].has_begun]
        return list(self._changed)

    def _entry(self, task_id: str) -> BoardEntry:
        if task_id not in self._entries:
            self._entries[task_id] = BoardEntry(str(len(self._entries) + 1))
        return self._entries[task_id]

    def _to_record(self, entry: BoardEntry, task: TaskResult) -> dict[str, Any]:
        needs = [self._entries[need] for need in task.needs]
        record = {
            "id": entry.number,
            "subject": task.id,
            "description": self._masker.text(task.description or task.id),
            "status": entry.shown_as,
            "owner": task.teammate,
            "blocks": [dependant.number for dependant in entry.dependants],
            "blockedBy": [need.number for need in needs if need.shown_as != "completed"],
            "metadata": {"teamflow": {"id": task.id, "status": task.status, "needs": task.needs}},
        }
        if not task.teammate:
            del record["owner"]
        return record
