"""A teammate of a `Team`: it takes a turn for each input that it is given, and when mail comes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import trio

from teamflow.backends.contract import Activity, Brief, Spent
from teamflow.errors import AgentError, Fault, TeamflowError
from teamflow.store.files import StoreError
from teamflow.store.teams.message import Message
from teamflow.store.teams.team_folder import TeamFolder
from teamflow.team.conversation import Conversation
from teamflow.team.library.events import Event, EventKind, EventStream
from teamflow.team.prompts import with_mail
from teamflow.team.status import TeammateStatus
from teamflow.team.timeouts import Timeout
from teamflow.team.turn_progress import Assignment, text_hash
from teamflow.teammates import LEAD, USER, BackendConfig
from teamflow.text import duration
from teamflow.wakeup_limit import WakeupLimit


@dataclass
class QueuedTurn:
    """An input that waits for its turn, and then holds the answer or the error."""

    text: str
    outcome: str | TeamflowError = ""
    done: trio.Event = field(default_factory=trio.Event)
    cancel_scope: trio.CancelScope = field(default_factory=trio.CancelScope)

    def finish(self, outcome: str | TeamflowError) -> None:
        self.outcome = outcome
        self.done.set()


class SpawnedTeammate:
    """A running teammate, which takes its turns one at a time until it is stopped."""

    def __init__(
        self,
        name: str,
        backend: BackendConfig,
        current_brief: Callable[[], Brief],
        team: TeamFolder,
        nursery: trio.Nursery,
        wakeups: WakeupLimit,
        timeout: float,
    ) -> None:
        """`current_brief` is asked at each turn, since the brief names the other teammates."""
        self.name = name
        self.events = EventStream()
        self.is_stopping = False
        self.stopped = trio.Event()
        self._backend = backend
        self._current_brief = current_brief
        self._team = team
        self._wakeups = wakeups
        self._timeout = timeout
        self._inbox = team.inbox(name)
        self._conversation = Conversation(nursery, self._on_event, team.turns(name))
        self._status = TeammateStatus(team, name)
        self._status.restore_usage()
        self._queue: deque[QueuedTurn] = deque()  # A turn stays at its head until it has ended.
        self._failed_mail: set[str] = set()  # Waking for this mail again would only fail again.
        self._nudged = trio.Event()
        self._kill_scope = trio.CancelScope()

    def queue_turn(self, text: str) -> QueuedTurn:
        turn = QueuedTurn(text)
        self._queue.append(turn)
        self.nudge()
        return turn

    def nudge(self) -> None:
        """Have an idle teammate look for input and mail."""
        self._nudged.set()

    def stop(self, *, kill: bool) -> None:
        if not self.is_stopping:
            self._status.shutdown_requested(force=kill)
        self.is_stopping = True
        self.nudge()
        if kill:
            self._kill_scope.cancel()

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        """Start the agent, and take turns until the teammate is stopped."""
        try:
            with self._team.lock_teammate(self.name):
                await self._run_agent(task_status)
            self._status.shutdown_approved()
        finally:
            self.is_stopping = True
            for turn in self._queue:
                turn.finish(AgentError(f"{self.name} was stopped before it had answered."))
            self.events.end()
            self.stopped.set()

    async def _run_agent(self, task_status: trio.TaskStatus[None]) -> None:
        try:
            await self._conversation.start(self._backend, self._current_brief())
            self._status.write_state("idle", self._conversation.session_id)
            task_status.started()
            with self._kill_scope:
                await self._take_turns_until_stopped()
                await self._conversation.close()
        finally:
            with trio.CancelScope(shield=True):
                await self._conversation.close(kill=True)
            self._status.write_state("stopped", self._conversation.session_id)

    async def _take_turns_until_stopped(self) -> None:
        while True:
            self._nudged = trio.Event()
            await self._take_waiting_turns()
            if self.is_stopping:
                return
            await self._nudged.wait()

    async def _take_waiting_turns(self) -> None:
        """Take turns for as long as there is input, or mail that calls for one."""
        has_worked = False
        while self._queue or not self.is_stopping:
            mail = self._unread_mail()
            if not self._queue:
                if not self._wakes_for(mail):
                    break
                self._queue.append(QueuedTurn(""))
            has_worked = True
            self._status.write_state("busy", self._conversation.session_id)
            outcome = await self._take_turn(self._queue[0], mail)
            self._queue.popleft().finish(outcome)
        if has_worked:
            self._status.fell_idle(self._conversation.session_id)
            self._publish("idle")

    async def _take_turn(self, turn: QueuedTurn, mail: list[Message]) -> str | TeamflowError:
        # With this identity, the same input given again goes on with a turn that was interrupted.
        assignment = Assignment(with_mail(turn.text, mail), identity=text_hash(turn.text))
        mail_ids = {message.id for message in mail}
        try:
            with self._conversation.taking_turn(assignment):
                answer = await self._answer_in_time(turn.cancel_scope)
                self._conversation.finish_turn(answer)
            if _is_any_from_user(mail):
                self._team.inbox(USER).send(self.name, answer)
            self._inbox.mark_read(mail_ids)
        except TeamflowError as error:
            self._failed_mail = mail_ids
            self._publish("error", str(error))
            return error
        self._publish("turn_complete", answer)
        return answer

    async def _answer_in_time(self, cancel_scope: trio.CancelScope) -> str:
        with cancel_scope, Timeout(self._timeout).running():
            await trio.lowlevel.checkpoint()  # The turn may have been cancelled in the queue.
            return await self._conversation.answer(self._backend, self._current_brief())
        if cancel_scope.cancel_called:
            raise AgentError("The turn was cancelled.")
        raise AgentError(f"{self.name} gave no answer in {duration(self._timeout)}.", Fault.PASSING)

    def _unread_mail(self) -> list[Message]:
        try:
            return self._inbox.unread(exact=True)
        except StoreError as error:
            self._publish("error", str(error))
            return []

    def _wakes_for(self, mail: list[Message]) -> bool:
        """Whether this mail calls for a turn. If it does, that uses up a wake-up."""
        news = [message for message in mail if self._is_news(message)]
        if not news:
            return False
        if _is_any_from_user(news):
            self._wakeups.reset()
        if self._wakeups.take(self.name):
            return True
        if self._wakeups.is_first_refusal(self.name):
            self._publish(
                "error",
                f"{self.name} has been woken {self._wakeups.limit} times, which is the limit "
                "(`wakeups`). Its mail waits until you give it input or mail.",
            )
        return False

    def _is_news(self, message: Message) -> bool:
        if message.sender == LEAD and message.protocol:  # An assignment waits for the next turn.
            return False
        return message.id not in self._failed_mail

    def _on_event(self, event: Activity | Spent) -> None:
        if isinstance(event, Spent):
            self._status.add_usage(event.usage)
            return
        match event.kind:
            case "delta" | "message" | "tool" | "notice":
                self._publish(event.kind, event.text)
            case "denied":
                self._publish("notice", f"Denied: {event.text}")

    def _publish(self, kind: EventKind, text: str = "") -> None:
        self.events.publish(Event(kind, self.name, text))


def _is_any_from_user(mail: list[Message]) -> bool:
    return any(message.sender == USER for message in mail)
