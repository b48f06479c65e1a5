"""How the team tools reach a run. `team/tools/handlers.py` has the tools themselves."""

from __future__ import annotations

from collections.abc import Callable

from teamflow.errors import TeamflowError
from teamflow.results import Status, TaskKind, TaskResult
from teamflow.runner.context import RunContext
from teamflow.runner.mail import MailRouter
from teamflow.scheduler.events import AddedTask
from teamflow.scheduler.jobs import ConversationSpec
from teamflow.store.teams.team_folder import check_member
from teamflow.team.tools.handlers import ListedTask
from teamflow.teammates import USER


class RunAccess:
    """The `TeamAccess` of one conversation in a run.

    A teammate knows the others by the names in its own recipe. In a child recipe, the run's names
    for them have a prefix as well.
    """

    def __init__(
        self,
        run: RunContext,
        mail: MailRouter,
        conversation: ConversationSpec,
        current_task: Callable[[], str | None],
    ) -> None:
        self._run = run
        self._mail = mail
        self._me = conversation.teammate.name
        self._team = conversation.team
        self._current_task = current_task

    def other_teammates(self) -> list[str]:
        return [name for name, teammate in self._team.items() if teammate.name != self._me]

    def deliver(self, to: str, text: str) -> None:
        recipient = USER if to == USER else self._name_in_run(to)
        self._mail.deliver(self._me, recipient, text)

    def tasks(self) -> list[ListedTask]:
        tasks = self._run.scheduler.tasks
        return [_as_listed(task) for task in tasks if task.kind != TaskKind.WAKEUP]

    def add_task(
        self, teammate: str, prompt: str, name: str | None, needs: list[str], worktree: bool
    ) -> str:
        creator = self._current_task()
        if creator is None:
            raise TeamflowError("Tasks can be added only during a turn.")
        owner = self._name_in_run(teammate)
        return self._run.add(AddedTask(owner, prompt, name, tuple(needs), worktree, creator))

    def add_patch_task(self, task: str) -> str:
        creator = self._current_task()
        if creator is None:
            raise TeamflowError("A patch can be applied only during a turn.")
        return self._run.add(AddedTask(self._me, "", creator=creator, applies=task))

    def ask_user(self, question: str) -> None:
        dialogue = self._run.dialogues.get(self._current_task() or "")
        if dialogue is None:
            raise TeamflowError("The user can be asked only during a turn.")
        dialogue.ask(question)

    def _name_in_run(self, local_name: str) -> str:
        check_member(local_name, self._team)
        return self._team[local_name].name


def _as_listed(task: TaskResult) -> ListedTask:
    return ListedTask(
        id=task.id,
        status=task.status,
        owner=task.teammate,
        needs=task.needs,
        about=task.error or task.description,
        is_running=task.status is Status.RUNNING,
        has_ended=task.status.ended,
    )
