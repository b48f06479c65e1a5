"""Noticing that a question is about a patch that was made on other files than are checked out.

"The tests pass" was true of the commit that the worktree was made on. Once the user has switched
branches or pulled, an approval that was asked for before no longer says what it did.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from teamflow.actions.table import traits_of
from teamflow.errors import TeamflowError
from teamflow.results import Status, TaskResult
from teamflow.runner.context import RunContext

if TYPE_CHECKING:
    from teamflow.workspace import Repository


@dataclass(frozen=True)
class BaseMove:
    """The commit that a patch was made on, and the one with other files that is checked out now."""

    made_on: str
    checked_out: str

    def describe(self) -> str:
        return (
            f"The base has moved: this change was made on commit {self.made_on[:12]}, and "
            f"{self.checked_out[:12]} is checked out now. No test or review has seen the change on "
            "that commit."
        )


@dataclass
class _WatchedQuestion:
    """A question that rests on patches."""

    original: TaskResult
    bases: list[str]
    fingerprint: str | None = None  # of the wording in which it was last put

    def worded_for(self, move: BaseMove | None) -> TaskResult:
        question = self.original.snapshot()
        if move:
            text = (question.question or "").rstrip()
            question.question = f"{text}\n\n{move.describe()}"
            question.fingerprint = f"{question.fingerprint}@{move.checked_out}"
        return question


class BaseWatch:
    """Looks at the checkout before a question is put, and again before a yes is taken.

    If the base has moved, the question says so and has another fingerprint, so that it needs an
    answer of its own. The scheduler keeps the original, by which a resume knows it for answered.
    """

    def __init__(
        self, run: RunContext, put: Callable[[TaskResult], None], on_looked: Callable[[], None]
    ) -> None:
        self._run = run
        self._put = put
        self._on_looked = on_looked
        self._questions: dict[str, _WatchedQuestion] = {}
        self._looks_under_way = 0

    @property
    def is_looking(self) -> bool:
        return self._looks_under_way > 0

    def ask(self, task: TaskResult) -> None:
        bases = bases_under(self._run, task.id)
        if not bases:
            self._put(task)
            return
        self._questions[task.id] = _WatchedQuestion(task, bases)
        self._start_look(task.id, if_unchanged=lambda: None)

    def approve(self, task: str, accept: Callable[[], None]) -> None:
        """Call `accept`, unless the base has moved since the question was put: then ask again."""
        if task in self._questions:
            self._start_look(task, if_unchanged=accept)
        else:
            accept()

    def forget(self, task: str) -> None:
        self._questions.pop(task, None)

    def _start_look(self, task: str, if_unchanged: Callable[[], None]) -> None:
        self._looks_under_way += 1
        self._run.nursery.start_soon(self._look, self._questions[task], if_unchanged)

    async def _look(self, watched: _WatchedQuestion, if_unchanged: Callable[[], None]) -> None:
        move = await find_move(self._run, _taken_from_checkout(self._run, watched.bases))
        self._looks_under_way -= 1
        self._on_looked()
        if watched.original.id not in self._questions:  # It has ended meanwhile.
            return
        question = watched.worded_for(move)
        if question.fingerprint == watched.fingerprint:
            if_unchanged()
            return
        if move:
            self._run.tell(move.describe(), question.id)
        was_put_before = watched.fingerprint is not None
        if move or was_put_before:
            self._run.results.update(question)
        watched.fingerprint = question.fingerprint
        self._put(question)


def _taken_from_checkout(run: RunContext, bases: list[str]) -> list[str]:
    """A base that `worktree.from` chose was never meant to be what is checked out."""
    from teamflow.runner.worktrees.bases import origin_of

    return [base for base in bases if not origin_of(run, base)[1]]


def is_answer_to(answer: Mapping[str, Any], question: TaskResult) -> bool:
    """Whether a stored answer is to this question. A no stands wherever the base has moved to."""
    answered = str(answer.get("fingerprint"))
    asked = str(question.fingerprint)
    if answer.get("approved") is True:
        return answered == asked
    return _without_move(answered) == _without_move(asked)


def _without_move(fingerprint: str) -> str:
    return fingerprint.partition("@")[0]


def bases_under(run: RunContext, task: str) -> list[str]:
    """The bases of the patches that a task rests on, and that have not been applied yet."""
    results = run.scheduler.tasks
    if not any(_has_patch(result) for result in results):
        return []
    ancestry = _Ancestry(results)
    earlier = ancestry.before([task])
    applies = [result.id for result in earlier if _has_applied_a_patch(result)]
    applied = {result.id for result in ancestry.before(applies)}
    unapplied = [result for result in earlier if _has_patch(result) and result.id not in applied]
    return sorted({str(result.memo.base) for result in unapplied})


async def find_move(run: RunContext, bases: list[str]) -> BaseMove | None:
    """How the checkout has moved away from one of these bases, if it has."""
    if not bases:
        return None
    from teamflow.workspace import Repository

    try:
        repository = await Repository.find(run.cwd)
        return await _find_move_in(repository, run, bases)
    except TeamflowError:  # The worktrees were of a repository further in.
        return None


async def _find_move_in(
    repository: Repository, run: RunContext, bases: list[str]
) -> BaseMove | None:
    from teamflow.runner.worktrees.bases import find_base

    head = await repository.resolve("HEAD")
    if not head:
        return None
    for name in bases:
        base = await find_base(run, repository, name)
        if not base or not base.head or base.head == head:
            continue
        files_then = await repository.resolve(base.head, "tree")
        files_now = await repository.resolve(head, "tree")
        if files_then != files_now:
            return BaseMove(base.head, head)
    return None


def _has_patch(task: TaskResult) -> bool:
    return bool(task.patch and task.memo.base)


def _has_applied_a_patch(task: TaskResult) -> bool:
    return task.status is Status.COMPLETED and traits_of(task.uses).applies_patch


class _Ancestry:
    """Which results a task rests on: its needs, those of its groups, and all inside them."""

    def __init__(self, tasks: list[TaskResult]) -> None:
        self._tasks = {task.id: task for task in tasks}
        self._children: dict[str | None, list[str]] = defaultdict(list)
        for task in tasks:
            self._children[task.parent].append(task.id)

    def before(self, tasks: Iterable[str]) -> list[TaskResult]:
        found: dict[str, TaskResult] = {}
        to_visit = [need for task in tasks for need in self._needs_of(task)]
        while to_visit:
            task = to_visit.pop()
            if task in self._tasks and task not in found:
                found[task] = self._tasks[task]
                to_visit += self._needs_of(task)
                to_visit += self._children[task]
        return list(found.values())

    def _needs_of(self, task: str | None) -> list[str]:
        """The needs of a task and of the tasks around it."""
        needs = []
        while task in self._tasks:
            needs += self._tasks[task].needs
            task = self._tasks[task].parent
        return needs
