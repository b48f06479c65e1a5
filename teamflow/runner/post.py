"""Mail, and people's requests, on their way from the inboxes to the scheduler."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from teamflow.errors import TeamflowError
from teamflow.scheduler.messages import Addition, Halted, MailArrived
from teamflow.store.files import StoreError
from teamflow.store.inbox import Message
from teamflow.teammates import LEAD, USER
from teamflow.text import count, one_line

if TYPE_CHECKING:
    from teamflow.runner.approvals import Approvals
    from teamflow.runner.run import Run


class Post:
    def __init__(self, run: Run, approvals: Approvals) -> None:
        self._run, self._approvals = run, approvals
        self._watcher = run.team.watcher()
        self._teammates: set[str] = set()
        self._changed: dict[str, None] = {}
        self._unread: dict[str, Message] = {}  # the scheduler knows of these
        self._seen: set[str] = set()
        self._damage: dict[str, str] = {}
        self._closed = False

    def expect(self, teammates: Iterable[str]) -> None:
        self._teammates.update(teammates)

    async def watch(self) -> None:
        while not self._closed:
            self.collect()
            await self._watcher.wait()

    def collect(self) -> None:
        self.collect_mail()
        if LEAD in self._changed:
            del self._changed[LEAD]
            for request in self._new_in(LEAD):
                self._apply(request)

    def collect_mail(self) -> None:
        self._changed |= dict.fromkeys(self._watcher.changed())
        for name in [name for name in self._changed if name in self._teammates]:
            del self._changed[name]
            self._arrived(name, self._new_in(name))

    def deliver(self, sender: str, to: str, text: str) -> None:
        """Mail from inside the run, which needn't wait to be noticed."""
        try:
            message = self._run.team.inbox(to).send(sender, text)
        except StoreError as error:
            self._damaged(to, error)
            raise TeamflowError(f"The message to {to} was not sent: {error}") from error
        self._seen.add(message.id)
        self._arrived(to, [message])

    def messages(self, ids: Iterable[str]) -> list[Message]:
        return sorted(map(self._unread.__getitem__, ids), key=lambda message: not message.urgent)

    def mark_read(self, teammate: str, ids: Iterable[str]) -> None:
        self._run.writer.sync()  # the turn that read them must be stored first
        try:
            self._run.team.inbox(teammate).mark_read(ids)
        except StoreError as error:
            return self._damaged(teammate, error)
        for id in ids:
            self._unread.pop(id, None)
            self._seen.discard(id)
        return None

    def close(self) -> list[str]:
        """Say what nobody has read, and return the gaps."""
        self._closed = True
        for name in sorted({*self._teammates, USER}):
            if left := len(self._unread_in(name)):
                whose = "you" if name == USER else name
                self._run.tell(
                    f"{count(left, 'unread message')} for {whose}: teamflow inbox {name}"
                )
        return list(self._damage.values())

    def _arrived(self, to: str, messages: list[Message]) -> None:
        run = self._run
        for message in messages:
            text = one_line(run.writer.masker.text(message.text))
            run.writer.event("mail", **{"from": message.sender, "to": to, "text": text})
        if to != USER and messages:
            self._unread |= {message.id: message for message in messages}
            from_user = any(message.sender == USER for message in messages)
            run.send(MailArrived(to, tuple(message.id for message in messages), from_user))

    def _new_in(self, name: str) -> list[Message]:
        new = [message for message in self._unread_in(name) if message.id not in self._seen]
        self._seen.update(message.id for message in new)
        return new

    def _unread_in(self, name: str) -> list[Message]:
        try:
            messages = self._run.team.inbox(name).unread()
        except StoreError as error:
            self._damaged(name, error)
            return []
        self._damage.pop(name, None)
        return messages

    def _damaged(self, name: str, error: StoreError) -> None:
        if name not in self._damage:
            self._damage[name] = str(error)
            self._run.tell(str(error))

    def _apply(self, message: Message) -> None:
        request = (message.protocol if message.sender == USER else None) or {}
        if request.get("type") == "plan_approval_response":
            return self._approvals.offer(request, lambda: self._settle(message))
        try:
            task = self._obey(message.id, request)
        except StoreError:
            raise
        except TeamflowError as error:
            return self._settle(message, error=str(error))
        return self._settle(message, task=task)

    def _obey(self, id: str, request: dict[str, Any]) -> str | None:
        run = self._run
        match request:
            case {"type": "add_task", "teammate": str(teammate), "prompt": str(prompt)}:
                name, needs = request.get("name"), tuple(map(str, request.get("needs") or ()))
                return run.add(Addition(teammate, prompt, name and str(name), needs, request=id))
            case {"type": "shutdown_request"}:
                if request.get("sitting", run.writer.header.sitting) != run.writer.header.sitting:
                    raise TeamflowError("It was meant for a runner that has since stopped.")
                run.send(
                    Halted("The run was stopped on request.", force=bool(request.get("force")))
                )
                return None
        raise TeamflowError(f"{LEAD} takes requests, not mail.")

    def _settle(self, message: Message, error: str | None = None, task: str | None = None) -> None:
        self.mark_read(LEAD, [message.id])
        self._run.writer.event("request", id=message.id, error=error, task=task)
