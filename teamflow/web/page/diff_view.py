"""The patches that the page shows for one task: its own, or those that it asks a person about."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from teamflow.results import Status, TaskKind, TaskResult
from teamflow.store.runs.reader import StoredRun
from teamflow.web.page.diffs import DiffRoom, file_as_data
from teamflow.web.page.patches import passages_of
from teamflow.web.page.question_view import ShownPatch, patches_asked_about
from teamflow.web.page.task_view import clipped, labelled_patches

_MOST_SHOWN = 20_000_000  # characters of code
_MOST_COLOURED = 300_000  # Pygments takes about a second for these.


class DiffView:
    """One task's patches as data for the page, which are sent again whenever they change."""

    def __init__(self, run: StoredRun, task: str, room: DiffRoom | None = None) -> None:
        self.run = run
        self._task = task
        self._room = room or DiffRoom(_MOST_SHOWN, _MOST_COLOURED)
        self._state_sent: object = None

    def changes(self) -> dict[str, Any]:
        task = self.run.tasks.get(self._task)
        if task is None:
            return {}
        state = (task.status, task.question, task.fingerprint, task.patch)
        if state == self._state_sent:
            return {}
        self._state_sent = state
        room = replace(self._room)
        patches = [_as_data(patch, room) for patch in self._patches_of(task)]
        # The page shows these beside a question only if they are of that very question.
        return {"fingerprint": task.fingerprint, "patches": patches}

    def _patches_of(self, task: TaskResult) -> list[ShownPatch]:
        if task.kind is TaskKind.APPROVAL or task.status is Status.WAITING:
            return patches_asked_about(self.run, task)
        return [ShownPatch(label, passages_of(text)) for label, text in labelled_patches(task)]


def _as_data(patch: ShownPatch, room: DiffRoom) -> dict[str, Any]:
    words = "".join(passage.words for passage in patch.passages).strip()
    return {
        "label": patch.label,
        "choice": patch.choice,
        "unread": clipped(words, room.shown),  # What could not be read as a patch.
        "files": [file_as_data(file, room) for file in patch.files],
    }
