"""What each team tool does, and what it tells the model, in a run and in a `Team` alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from teamflow.errors import TeamflowError
from teamflow.text import one_line

_MOST_LISTED = 200


@dataclass(frozen=True)
class ListedTask:
    """A task as `list_tasks` shows it."""

    id: str
    status: str
    owner: str | None
    needs: Sequence[str]
    about: str | None
    is_running: bool
    has_ended: bool


class TeamAccess(Protocol):
    """One teammate's way into its run or its `Team`. Names are those that the teammate knows.

    A method raises `TeamflowError` to refuse, and the model is told why.
    """

    def other_teammates(self) -> list[str]: ...

    def deliver(self, to: str, text: str) -> None: ...

    def tasks(self) -> list[ListedTask]: ...

    def add_task(
        self, teammate: str, prompt: str, name: str | None, needs: list[str], worktree: bool
    ) -> str:
        """Add a task, and return its id."""

    def add_patch_task(self, task: str) -> str:
        """Add a task that applies this one's patch, and return its id."""

    def ask_user(self, question: str) -> None:
        """Have the question put to a person once the turn has ended."""


class TeamTools:
    """The tools of one teammate. Each method is a tool, and returns what the model is told."""

    def __init__(self, team: TeamAccess) -> None:
        self._team = team

    def send_message(self, to: str, text: str) -> str:
        self._team.deliver(to, text)
        return f"Sent to {to}."

    def broadcast(self, text: str) -> str:
        others = self._team.other_teammates()
        if not others:
            raise TeamflowError("There is nobody else in the team.")
        for name in others:
            self._team.deliver(name, text)
        return f"Sent to {', '.join(others)}."

    def list_tasks(self) -> str:
        tasks = self._team.tasks()
        if not tasks:
            return "There are no tasks."
        left_out = len(tasks) - _MOST_LISTED
        if left_out <= 0:
            return "\n".join(map(_describe, tasks))
        # Not all fit, so running tasks come first, and those that have ended last.
        tasks.sort(key=lambda task: (not task.is_running, task.has_ended))
        lines = [_describe(task) for task in tasks[:_MOST_LISTED]]
        lines.append(f"… and {left_out} more")
        return "\n".join(lines)

    def add_task(
        self, teammate: str, prompt: str, name: str | None, needs: list[str], worktree: bool
    ) -> str:
        added = self._team.add_task(teammate, prompt, name, needs, worktree)
        return f"Added task {added} for {teammate}. You will be woken when it ends."

    def apply_task_patch(self, task: str) -> str:
        added = self._team.add_patch_task(task)
        return f"Added task {added}, which applies that patch. You will be woken when it ends."

    def ask_user(self, question: str) -> str:
        self._team.ask_user(question)
        return (
            "The user gets your question when your turn ends. End it now, with a few words and no "
            "further tool call. Don't guess the answer: it will be in the next message."
        )


def _describe(task: ListedTask) -> str:
    line = f"{task.id}: {task.status}"
    if task.owner:
        line += f", owner {task.owner}"
    if task.needs:
        line += f", needs {one_line(', '.join(task.needs))}"
    if task.about:
        line += f" ({one_line(task.about)})"
    return line
