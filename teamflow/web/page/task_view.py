"""What the page shows of one task once it is opened: its logs, its output and its patch."""

from __future__ import annotations

import json
from itertools import groupby
from typing import Any

from teamflow.results import TaskResult
from teamflow.store.files import StoreError
from teamflow.store.runs.logs import LogEntry
from teamflow.store.runs.reader import StoredRun
from teamflow.web.page.patches import words_of

_LONGEST_TEXT = 400_000  # characters: a browser lays out more only slowly
_MOST_ENTRIES = 1000
_STREAMED_KINDS = ("delta", "stdout", "stderr")  # These come in pieces, and are shown joined.


class TaskView:
    """One task as data for the page, with each of its texts cut to `room` characters."""

    def __init__(self, run: StoredRun, task: str, room: int = _LONGEST_TEXT) -> None:
        self.run = run
        self._task = task
        self._room = min(room, _LONGEST_TEXT)
        self._logs = run.logs(task)
        self._result_sent: tuple[Any, ...] | None = None

    def changes(self) -> dict[str, Any]:
        """What is new since the last call."""
        changes: dict[str, Any] = {}
        try:
            if entries := self._logs.read_new():
                changes["log"] = self._fitted(entries)
        except (StoreError, OSError) as error:
            changes["damage"] = str(error)

        task = self.run.tasks.get(self._task)
        if task and (task.output, task.patch, task.question) != self._result_sent:
            self._result_sent = (task.output, task.patch, task.question)
            changes["asked"] = clipped(words_of(task.question or ""), self._room)
            changes["output"] = as_clipped_text(task.output, self._room)
            patches = labelled_patches(task)
            changes["patches"] = [(label, clipped(text, self._room)) for label, text in patches]
        return changes

    def _fitted(self, entries: list[LogEntry]) -> list[dict[str, str]]:
        """The first entry, which is usually the prompt, and as many of the last as fit."""
        first, *rest = self._joined(entries)
        last_ones: list[dict[str, str]] = []
        room = self._room
        while rest and room > 0 and len(last_ones) < _MOST_ENTRIES:
            entry = rest.pop()
            last_ones.insert(0, entry)
            room -= len(entry["text"])
        if not rest:
            return [first, *last_ones]
        text = f"{len(rest):,} entries are left out here. `teamflow logs` prints them all."
        notice = {"attempt": first["attempt"], "kind": "notice", "text": text}
        return [first, notice, *last_ones]

    def _joined(self, entries: list[LogEntry]) -> list[dict[str, str]]:
        joined = []
        for (attempt, kind), group in groupby(entries, lambda entry: (entry.attempt, entry.kind)):
            texts = [entry.text for entry in group]
            if kind in _STREAMED_KINDS:
                texts = ["".join(texts)]
            for text in texts:
                joined.append({"attempt": attempt, "kind": kind, "text": clipped(text, self._room)})
        return joined


def as_clipped_text(value: Any, room: int = _LONGEST_TEXT) -> str | None:
    """Text as it is, and any other value as JSON, cut to `room` characters."""
    if value is None:
        return None
    if isinstance(value, str):
        return clipped(value, room)
    return clipped(json.dumps(value, indent=2, ensure_ascii=False), room)


def clipped(text: str, room: int) -> str:
    """The text's start and its end, with a note in place of the middle if it is too long."""
    if len(text) <= room:
        return text
    half = max(room // 2, 1)
    note = f"… {len(text) - 2 * half:,} characters are left out here. The run's folder has them …"
    return f"{text[:half]}\n\n{note}\n\n{text[-half:]}"


def labelled_patches(task: TaskResult) -> list[tuple[str, str]]:
    """The patches that a task made, or the one that a `diff` task took."""
    if task.uses == "diff" and isinstance(task.output, dict):
        return _labelled_patches(task.output.get("patch"))
    return _labelled_patches(task.patch)


def _labelled_patches(patch: Any, label: str = "") -> list[tuple[str, str]]:
    """Each patch with a label such as `[0]`. A task that expands has a list or mapping of them."""
    if isinstance(patch, str) and patch:
        return [(label, patch)]
    if isinstance(patch, list):
        patch = dict(enumerate(patch))
    patches = []
    if isinstance(patch, dict):
        for key, inner in patch.items():
            patches += _labelled_patches(inner, f"{label}[{key}]")
    return patches
