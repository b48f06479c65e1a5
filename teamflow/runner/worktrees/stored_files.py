"""A task's files as a stored run has them, for a person who wants its patch or a look at them."""

import os
from dataclasses import dataclass

from teamflow.errors import TeamflowError
from teamflow.results import Status, TaskKind, TaskResult
from teamflow.runner.worktrees import copied_secrets, unfinished
from teamflow.runner.worktrees.bases import stored_base
from teamflow.runner.worktrees.unsaved_patches import all_needs
from teamflow.store.masking import Masker
from teamflow.store.runs.earlier_results import StoredResults
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.saved_values import SavedValues
from teamflow.store.runs.shared_texts import SharedTexts
from teamflow.store.runs.task_lookup import find_task
from teamflow.task_ids import is_inside, without_rounds
from teamflow.workspace.bases import Base

_MOST_NAMED = 10
_SEVERAL = (TaskKind.FOR_EACH, TaskKind.PANEL)


@dataclass(frozen=True)
class FilesOfTask:
    """A task's patch as it was written, and so with any secret that is in it."""

    task: str
    patch: str
    base: str | None  # None if no worktree was ever made for it, as in a mocked run


class StoredFiles:
    """Finds the files of a run's tasks, whether those completed, failed or were cut off."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._masker = Masker(os.environ)
        copied_secrets.recall(self._masker, run.folder)
        self._stored = StoredResults(run.folder, self._masker)
        self._saved = SavedValues(run.folder, self._masker, SharedTexts(run.folder.large_values))
        # The latest result of each task that was in a worktree, in the order of their storing.
        self._results: dict[str, TaskResult] = {}
        for result in self._stored.results:
            if result.patch is not None:
                self._results.pop(result.id, None)
                self._results[result.id] = result

    def named(self, name: str | None) -> FilesOfTask:
        """The files of the task with this name. Without one, those that the run ends with."""
        if name is None:
            return self._checked(self._final())
        in_worktrees = [task for task in self._run.tasks.values() if task.id in self._results]
        known = self._results | self._run.tasks  # A resume may not have reached it again.
        task = known.get(name) or find_task(self._run, name, in_worktrees)
        files = self._of(task)
        if files is None:
            inner = [each for each in self._outermost() if is_inside(each.task, task.id)]
            others = _names(inner or self._outermost()) or "none"
            raise TeamflowError(
                f"'{task.id}' has no patch of its own. Tasks that have one: {others}."
            )
        return self._checked(files)

    def base_of(self, files: FilesOfTask) -> Base:
        if files.base is None:
            raise TeamflowError(f"No worktree was made for '{files.task}', so it has no files.")
        return stored_base(self._saved.load, files.base) or Base(files.base, files.base)

    def _of(self, task: TaskResult) -> FilesOfTask | None:
        result = self._results.get(task.id)
        if result and not isinstance(result.patch, str):
            return None  # It has a list or a mapping of its instances' patches.
        if task.status is not Status.COMPLETED and (cut_off := self._unfinished_in(task)):
            return cut_off
        if so_far := self._so_far_in(task):  # Any result of its own is from before a resume.
            return so_far
        if result is None:
            return None
        return FilesOfTask(task.id, result.patch, result.memo.base or self._base_for(result))

    def _unfinished_in(self, task: TaskResult) -> FilesOfTask | None:
        """What an agent had done when it was stopped, which no result holds."""
        for each in [task, *self._sharing_with(task)]:
            is_cut_off = each.kind is TaskKind.AGENT and each.status is not Status.COMPLETED
            if is_cut_off and (saved := unfinished.stored_work(self._saved.load, each.id)):
                return FilesOfTask(task.id, saved.state.patch, saved.state.base)
        return None

    def _so_far_in(self, task: TaskResult) -> FilesOfTask | None:
        """A group or a loop that hasn't ended has the files that its latest task left."""
        if task.status.ended:
            return None
        inner = {each.id for each in self._sharing_with(task)}
        for result in reversed(self._results.values()):
            if result.id in inner and result.memo.base:
                return FilesOfTask(task.id, result.patch, result.memo.base)
        return None

    def _sharing_with(self, task: TaskResult) -> list[TaskResult]:
        """The tasks inside this one, but for items and members, which may have own worktrees."""
        sharing = {} if task.kind in _SEVERAL else {task.id: task}
        for each in self._run.tasks.values():  # Each comes after the task around it.
            if each.parent in sharing and each.kind not in _SEVERAL:
                sharing[each.id] = each
        return [each for each in sharing.values() if each.id != task.id]

    def _base_for(self, result: TaskResult) -> str | None:
        """A group or a question has the base of the task that made its patch."""
        makers = [each for each in reversed(self._results.values()) if each.memo.base]
        makers.sort(key=lambda each: not is_inside(each.id, result.id))
        return next((each.memo.base for each in makers if each.patch == result.patch), None)

    def _outermost(self) -> list[FilesOfTask]:
        """The files of each task that has changed any, and is inside no other such task."""
        found: list[FilesOfTask] = []
        covered: set[str] = set()
        for task in self._run.tasks.values():
            if task.parent in covered:
                covered.add(task.id)
            elif (files := self._of(task)) and files.patch:
                covered.add(task.id)
                found.append(files)
        return found

    def _final(self) -> FilesOfTask:
        candidates = self._outermost()
        tasks = self._run.tasks
        built_on = all_needs([tasks[each.task] for each in candidates], self._run)
        latest_rounds = {without_rounds(each.task): each for each in candidates}
        final = [each for each in latest_rounds.values() if each.task not in built_on]
        if not final:
            raise TeamflowError(f"Run {self._run.header.id} has made no patch.")
        if len({each.patch for each in final}) > 1:
            raise TeamflowError(f"The run has several patches. Name a task: {_names(final)}.")
        return final[-1]

    def _checked(self, files: FilesOfTask) -> FilesOfTask:
        for loss in self._stored.losses:
            is_its_own = loss.task == files.task or is_inside(loss.task or "", files.task)
            if is_its_own and loss.is_work and "***" in files.patch:
                missing = self._masker.missing(loss.marker)
                raise TeamflowError(f"The work of '{files.task}' held a secret, and {missing}.")
        return files


def _names(all_files: list[FilesOfTask]) -> str:
    return ", ".join(files.task for files in all_files[-_MOST_NAMED:])
