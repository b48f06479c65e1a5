"""What the page shows of the questions that wait for a person."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from typing import Any

from unidiff.patch import PatchedFile

from teamflow.results import TaskKind, TaskResult
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.requests import given_answers
from teamflow.store.runs.waiting_questions import waiting_questions
from teamflow.text import one_line
from teamflow.web.page.patches import Passage, passages_of, words_of
from teamflow.web.page.renames import with_renames
from teamflow.web.page.task_view import clipped, labelled_patches

_LONGEST_TEXT = 100_000


@dataclass
class ShownPatch:
    """A patch with its heading and, if it is a candidate, the answer that picks it."""

    label: str
    passages: list[Passage]
    choice: str | None = None

    @property
    def files(self) -> list[PatchedFile]:
        return with_renames([file for passage in self.passages for file in passage.files])


class QuestionsView:
    """A run's waiting questions as data for the page. Each one's patches are read only once."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._known: dict[tuple[str, str | None, str | None], dict[str, Any]] = {}

    def read(self) -> list[dict[str, Any]]:
        """Each question, with any answer that its run has yet to take."""
        known = {}
        for task in waiting_questions(self._run):
            key = (task.id, task.fingerprint, task.question)
            known[key] = self._known.get(key) or _question_fields(self._run, task)
        self._known = known
        answers = {task: asdict(answer) for task, answer in given_answers(self._run).items()}
        return [each | {"answer": answers.get(each["task"])} for each in known.values()]


def patches_asked_about(run: StoredRun, task: TaskResult) -> list[ShownPatch]:
    """The candidates to choose from, or the patches in the question, or else those of its needs."""
    if task.kind is not TaskKind.APPROVAL:  # An agent's needs are not what it asks about.
        return _quoted_patches(task)
    needs = [run.tasks[need] for need in task.needs if need in run.tasks]
    return _candidates(task, needs) or _quoted_patches(task) or _patches_of_needs(needs)


def _question_fields(run: StoredRun, task: TaskResult) -> dict[str, Any]:
    patches = patches_asked_about(run, task)
    words = clipped(words_of(task.question or ""), _LONGEST_TEXT)
    background, ask = _split_at_question(words) if patches else ("", words)
    background, *notes = _split_at_candidates(background, patches)
    return {
        "task": task.id,
        "fingerprint": task.fingerprint,
        "expects": task.expects,
        "default": task.default,
        "ask": ask,
        "background": background,
        "notes": notes,
        "patches": len(patches),
    }


def _split_at_question(words: str) -> tuple[str, str]:
    """What comes before the last paragraph with a question mark, and the rest."""
    start = max(words.rfind("\n\n", 0, max(words.rfind("?"), 0)), 0)
    return words[:start].strip(), words[start:].strip()


def _split_at_candidates(words: str, patches: list[ShownPatch]) -> list[str]:
    """What is said of all candidates, and then of each, if a line such as "NAME:" heads each."""
    labels = [patch.label for patch in patches if patch.choice]
    if not labels:
        return [words]
    heading = re.compile(f"^({'|'.join(map(re.escape, labels))}):$", re.MULTILINE)
    parts = heading.split(words)
    if parts[1::2] != labels:  # An agent may have written such a line too.
        return [words]
    return [part.strip() for part in parts[::2]]


def _candidates(task: TaskResult, needs: list[TaskResult]) -> list[ShownPatch]:
    """The patches that the choices name: a panel's by their members, a `for_each`'s by number."""
    if not isinstance(task.expects, list):
        return []
    for need in needs:
        patches = _by_choice(need.patch, task.question or "")
        candidates = []
        for choice in task.expects:
            if isinstance(patch := patches.get(choice), str):
                label = f"Candidate {choice}" if choice.isdecimal() else choice
                candidates.append(ShownPatch(label, passages_of(patch), choice))
        if len(candidates) > 1:
            return candidates
    return []


def _by_choice(patches: Any, question: str) -> dict[str, Any]:
    if isinstance(patches, dict):
        return patches
    # Numbers may be choices of anything, so they name patches only if the question quotes those.
    if isinstance(patches, list) and all(str(patch).strip() in question for patch in patches):
        return {str(number): patch for number, patch in enumerate(patches, 1)}
    return {}


def _quoted_patches(task: TaskResult) -> list[ShownPatch]:
    """If there are several, each is headed by the line that comes before it."""
    passages = [passage for passage in passages_of(task.question or "") if passage.files]
    patches = []
    for number, passage in enumerate(passages, 1):
        last_line = one_line(passage.words.strip().rpartition("\n")[2], 80)
        label = (last_line or f"Patch {number}") if len(passages) > 1 else ""
        patches.append(ShownPatch(label, [Passage(files=passage.files)]))
    return patches


def _patches_of_needs(needs: list[TaskResult]) -> list[ShownPatch]:
    labels = {}  # Tasks that share a worktree often have the same patch.
    for need in needs:
        for label, text in labelled_patches(need):
            labels[text] = f"The patch of {need.id}{label}"
    return [ShownPatch(label, passages_of(text)) for text, label in labels.items()]
