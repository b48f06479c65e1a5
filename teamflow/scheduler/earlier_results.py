"""What the earlier executions of a run have stored, sorted for the questions that a resume asks."""

from collections.abc import Iterable

from teamflow.results import Status, TaskResult, Usage
from teamflow.scheduler.nodes import CALLED_OFF
from teamflow.task_ids import enclosing_rounds, is_within


class EarlierResults:
    """The latest result of each task that a resume could keep, and a few facts about the rest."""

    def __init__(self, results: Iterable[TaskResult], *, mocked: bool, redo: Iterable[str]) -> None:
        self.usage = Usage()
        self.delivered: set[str] = set()  # the ids of mail that a stored turn has read
        self.masked: set[str] = set()  # the completed tasks whose result has lost a secret
        self.called_off: set[str] = set()  # by a person, and not done since
        self._is_mocked_run = mocked
        self._redo = tuple(redo)
        self._rounds: set[str] = set()
        self._completed: set[str] = set()
        self._latest: dict[str, TaskResult] = {}
        self._taken_up: set[str] = set()  # `--from` has had its effect on these
        for result in results:
            self._note_facts(result)
            self._note_latest(result)

    def take_up(self, results: Iterable[TaskResult], tasks: set[str]) -> None:
        """These tasks of this execution are to begin again, and may keep what they have stored."""
        self._taken_up |= tasks
        for result in results:
            if result.id in tasks:
                self._note_facts(result)
                self._note_latest(result)

    def _note_facts(self, result: TaskResult) -> None:
        self.usage += result.usage
        self.delivered.update(result.memo.mail)
        if result.error == CALLED_OFF:
            self.called_off.add(result.id)
        elif result.status in (Status.COMPLETED, Status.FAILED):
            self.called_off.discard(result.id)
        if result.attempts:
            self._rounds.update(enclosing_rounds(result.id))
        if result.status is Status.COMPLETED:
            self._completed.add(result.id)
            if result.masked:
                self.masked.add(result.id)

    def _note_latest(self, result: TaskResult) -> None:
        if result.masked or (result.mocked and not self._is_mocked_run):
            self._latest.pop(result.id, None)
            return
        # A task that never started, or only failed in a further turn, has not undone its work.
        started_over = result.attempts > 0 and not result.memo.is_follow_up
        if result.status is Status.COMPLETED or started_over:
            self._latest[result.id] = result

    def candidate(self, task: str, *, is_past_round: bool = False) -> TaskResult | None:
        """The result to keep, should its fingerprint still match."""
        result = self._latest.get(task)
        if result is None or self.is_redone(task):
            return None
        if result.status is Status.COMPLETED:
            return result
        if is_past_round and result.status is Status.FAILED:
            return result
        return None

    def patch_of(self, task: str) -> str | None:
        result = self._latest.get(task)
        return result.patch if result else None

    def is_likely_kept(self, task: str) -> bool:
        """Whether a task, perhaps one that expands, has completed and is not to be redone."""
        return task in self._completed and not self.is_redone(task)

    def is_redone(self, task: str) -> bool:
        """Whether `--from` names this task, or one around it."""
        if task in self._taken_up:
            return False
        return any(is_within(task, ancestor) for ancestor in self._redo)

    def reached(self, round_id: str) -> bool:
        """Whether anything was attempted in that round of a loop, or that attempt at a group."""
        return round_id in self._rounds
