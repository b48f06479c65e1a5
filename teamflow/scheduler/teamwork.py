"""What wakes a teammate: mail, and the end of a task that it added.

A task that delegates stays open. It takes a further turn at each such wake-up, and ends, with its
last answer as its output, once it has heard of all that it added.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from teamflow.results import Status, Usage
from teamflow.scheduler import rendering
from teamflow.scheduler.attempts import Attempts
from teamflow.scheduler.delegation import Delegation, report
from teamflow.scheduler.jobs import Job, Turn
from teamflow.scheduler.messages import Addition, MailArrived, MarkRead
from teamflow.scheduler.nodes import COMPLETED, Ending, Node, Seat, Signal
from teamflow.scheduler.tree import Tree


@dataclass(slots=True)
class _Delivery:
    """What a turn under way has been handed."""

    teammate: str
    mail: list[str] = field(default_factory=list)
    reports: list[Node] = field(default_factory=list)


class Teamwork:
    def __init__(self, tree: Tree, attempts: Attempts) -> None:
        self._tree, self._attempts = tree, attempts
        self.delegation = Delegation(tree)
        self.resting: dict[Node, Seat] = {}  # open tasks, between their turns
        self.limits_reached: dict[str, None] = {}
        self._unread: dict[str, list[str]] = {}
        self._deliveries: dict[Node, _Delivery] = {}
        self._following_up: set[Node] = set()
        self._on_its_way: dict[str, Node] = {}  # the wake-up that will take a teammate's mail
        self._wakeups: Counter[str] = Counter()

    def mail_arrived(self, event: MailArrived) -> None:
        delivered = self._tree.earlier.delivered
        if read := tuple(message for message in event.messages if message in delivered):
            self._tree.instructions.append(MarkRead(event.teammate, read))
        if new := [message for message in event.messages if message not in delivered]:
            self._unread.setdefault(event.teammate, []).extend(new)
        if event.from_user:
            self._wakeups.clear()
            self.delegation.added = 0

    def on_ready(self, node: Node) -> None:
        seats = rendering.seats_for(node)
        if node.kind == "wakeup":
            self._on_its_way[seats[0].teammate.name] = node
        if delegator := next((seat for seat in seats if "delegate" in seat.teammate.can), None):
            self.delegation.admit(node, delegator)

    def awaits_delegates(self, node: Node) -> bool:
        """Whether the turn under way will not be the task's last."""
        delivery = self._deliveries.get(node)
        return any(not delivery or each not in delivery.reports for each in self._unheard(node))

    def prepare(self, node: Node, job: Job) -> Job | None:
        """Add what the teammate has yet to hear. None if that leaves no reason for a turn."""
        turn = job.work
        assert isinstance(turn, Turn)
        name, follows_up = turn.speaker.teammate.name, node in self._following_up
        delivery = self._deliveries.setdefault(node, _Delivery(name))
        if turn.speaker.main:
            delivery.mail += self._unread.pop(name, ())
        if self._on_its_way.get(name) is node:
            del self._on_its_way[name]
        prompt = turn.prompt
        if follows_up:
            delivery.reports = [each for each in self._unheard(node) if each.status.ended]
            prompt = self._news(node, delivery.reports)
        if not prompt and not delivery.mail and (follows_up or node.kind == "wakeup"):
            self._nothing_to_say(node, follows_up)
            return None
        work = replace(turn, prompt=prompt, mail=tuple(delivery.mail), follows_up=follows_up)
        return replace(job, work=work)

    def on_success(self, node: Node) -> None:
        result = node.result
        result.memo = {name: value for name, value in result.memo.items() if name != "open"}
        delivery = self._deliveries.pop(node, None)
        if delivery and (delivery.mail or delivery.reports):
            heard = result.memo.get("heard", []) + [each.result.stamp for each in delivery.reports]
            result.memo = result.memo | {"heard": heard, "mail": delivery.mail}
        if self._unheard(node):
            memo = result.memo
            result.status, result.error, result.memo = Status.COMPLETED, None, memo | {"open": True}
            self._tree.record(node)
            result.status, result.usage = Status.RUNNING, Usage()
            result.memo = memo | {"follow_up": True}  # no later end undoes this turn
            if result.kept:
                self._tree.show(node, Status.RUNNING)
            self.resting[node] = self._tree.seats[str(result.teammate)]
        else:
            self._tree.end(node, COMPLETED)
        if delivery and delivery.mail:
            self._tree.instructions.append(MarkRead(delivery.teammate, tuple(delivery.mail)))

    def on_ended(self, node: Node) -> None:
        self.resting.pop(node, None)
        self._following_up.discard(node)
        delivery = self._deliveries.pop(node, None)
        name = node.result.teammate or ""
        if self._on_its_way.get(name) is node:
            del self._on_its_way[name]
            if node.status is not Status.COMPLETED:
                self._unread.pop(name, None)  # waking it again would fail again
        if delivery and delivery.mail and node.kind != "wakeup":
            self._unread[name] = delivery.mail + self._unread.get(name, [])

    def wake(self) -> bool:
        """Give a turn to those that have something to hear. False if nobody has."""
        followed = [self._follow_up(node, seat) for node, seat in list(self.resting.items())]
        woken = [self._wake_for_mail(name) for name in list(self._unread)]
        return any(followed + woken)

    def _follow_up(self, node: Node, seat: Seat) -> bool:
        name, unheard = seat.teammate.name, self._unheard(node)
        if not unheard:  # after a resume, all that it added proved to be kept
            self._tree.end(node, COMPLETED)
            return True
        if reason := self._tree.halt_of(node):
            self._tree.end(node, Ending.cancelled(reason))
            return True
        has_mail = not rendering.is_fresh(node) and self._has_mail(seat)
        ended = [each.status.ended for each in unheard]
        # Its last wake-up is saved for when there is nothing more to wait for.
        on_its_last = self._wakeups[name] + 1 >= self._tree.setting.recipe.limits.wakeups
        if not (all(ended) if on_its_last else has_mail or any(ended)):
            return False
        if reason := self._count_wakeup(name):
            self._tree.end(node, Ending.failed(reason))
            return True
        del self.resting[node]
        self._following_up.add(node)
        node.after = self._tree.recorded
        if not rendering.is_fresh(node):
            self._on_its_way[name] = node
        self._attempts.enqueue(node, [seat])
        return True

    def _wake_for_mail(self, name: str) -> bool:
        seat = self._tree.seats.get(name)
        if self._tree.halted or seat is None or not self._has_mail(seat):
            return False
        if any(
            each is seat and not rendering.is_fresh(node) for node, each in self.resting.items()
        ):
            return False
        if self._count_wakeup(name):
            return False
        self._on_its_way[name] = self.delegation.add(Addition(name, "", wakeup=True))
        return True

    def _has_mail(self, seat: Seat) -> bool:
        """Mail that no turn is about to take, for a teammate that is free to read it."""
        name = seat.teammate.name
        free = name not in self._on_its_way and not self._attempts.slots.is_talking(seat)
        retrying = any(each.teammate == name and each.mail for each in self._deliveries.values())
        return name in self._unread and free and not retrying

    def _count_wakeup(self, name: str) -> str | None:
        """The reason, if there is none left."""
        limit = self._tree.setting.recipe.limits.wakeups
        if self._wakeups[name] < limit:
            self._wakeups[name] += 1
            return None
        reason = f"{name} has been woken {limit} times, which is `limits.wakeups`."
        if reason not in self.limits_reached:
            self.limits_reached[reason] = None
            self._tree.tell(reason)
        return reason

    def _unheard(self, node: Node) -> list[Node]:
        heard = node.result.memo.get("heard", ())
        delegates = self.delegation.delegates.get(node, ())
        return [
            each for each in delegates if not each.status.ended or each.result.stamp not in heard
        ]

    def _news(self, node: Node, ended: list[Node]) -> str:
        if not ended:
            return ""
        working = [each.id for each in self._unheard(node) if each not in ended]
        next_step = (
            f"Still under way: {', '.join(working)}. You will be woken when they end."
            if working
            else "That is all that you added. Unless you add more, give your final answer now."
        )
        return "\n\n".join(["Tasks that you added have ended.", *map(report, ended), next_step])

    def _nothing_to_say(self, node: Node, follows_up: bool) -> None:
        del self._deliveries[node]
        if follows_up:
            self.resting[node] = self._tree.seats[str(node.result.teammate)]
        else:
            self._tree.end(node, Ending(Status.SKIPPED, Signal.SKIPPED, "its mail had been read"))
