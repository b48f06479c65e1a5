"""What wakes a teammate: mail, and the end of a task that it added.

A task that delegates stays open. It takes a further turn, a follow-up, at each such wake-up. It
ends once it has heard of all that it added, and its last answer is its output. A task in a worktree
stays open in the same way until it has read its teammate's mail. Mail for a teammate that has no
open task gets a task of its own, of the kind `wakeup`.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from teamflow.results import Status, TaskKind, Usage
from teamflow.scheduler import job_builder, wakeup_prompts
from teamflow.scheduler.bound_recipes import RoutedTeammate
from teamflow.scheduler.delegation import Delegation
from teamflow.scheduler.events import AddedTask, MailArrived
from teamflow.scheduler.instructions import MarkRead
from teamflow.scheduler.jobs import AgentWork, Job
from teamflow.scheduler.nodes import COMPLETED, TaskEnding, TaskNode
from teamflow.scheduler.ready_queue import ReadyQueue
from teamflow.scheduler.teammate_worktrees import TeammateWorktrees
from teamflow.scheduler.tree import TaskTree
from teamflow.wakeup_limit import WakeupLimit


@dataclass(slots=True)
class _Delivery:
    """What a turn under way has been handed. It counts as read only once the turn succeeds."""

    teammate: str
    mail: list[str] = field(default_factory=list)  # the messages' ids
    reports: list[TaskNode] = field(default_factory=list)  # the added tasks that have ended


class Wakeups:
    """Tracks what each teammate has yet to hear, and sees that some turn tells it."""

    def __init__(self, tree: TaskTree, queue: ReadyQueue, delegation: Delegation) -> None:
        self._tree = tree
        self._queue = queue
        self._delegation = delegation
        self._worktrees = TeammateWorktrees()
        self._limit = WakeupLimit(tree.spec.recipe.limits.wakeups)
        self.limits_reached: list[str] = []  # a message for each teammate that ran out of wake-ups
        # By teammate.
        self._unread: dict[str, list[str]] = {}  # the messages' ids
        self._senders: dict[str, list[str]] = {}  # of the unread mail
        self._next_reader: dict[str, TaskNode] = {}  # the queued task that will take that mail
        # By task.
        self._deliveries: dict[TaskNode, _Delivery] = {}
        self._between_turns: dict[TaskNode, RoutedTeammate] = {}  # open tasks with no turn queued
        self._following_up: set[TaskNode] = set()  # tasks that are past their first turn

    # What happens to mail and to tasks

    def on_mail(self, event: MailArrived) -> None:
        # A crash may have come after a turn was stored, and before its mail was marked as read.
        delivered = self._tree.earlier.delivered
        already_read = tuple(message for message in event.messages if message in delivered)
        if already_read:
            self._tree.instruct(MarkRead(event.teammate, already_read))
        new = [message for message in event.messages if message not in delivered]
        if new:
            self._unread.setdefault(event.teammate, []).extend(new)
            self._senders.setdefault(event.teammate, []).extend(event.senders)
        if event.from_user:
            self._limit.reset()
            self._delegation.reset_limit()

    def on_added(self, node: TaskNode) -> None:
        self._worktrees.on_added(node)

    def on_ready(self, node: TaskNode) -> None:
        """An agent task may now run."""
        teammates = job_builder.teammates_for(node)
        self._worktrees.on_ready(node, teammates)
        if node.kind is TaskKind.WAKEUP:
            self._next_reader[teammates[0].name] = node
        delegator = next((teammate for teammate in teammates if teammate.can_delegate), None)
        if delegator:
            self._delegation.on_creator_ready(node, delegator)

    def on_ended(self, node: TaskNode) -> None:
        self._between_turns.pop(node, None)
        self._following_up.discard(node)
        name = node.result.teammate or ""
        if self._next_reader.get(name) is node:
            del self._next_reader[name]
            if node.status is not Status.COMPLETED:
                self._unread.pop(name, None)  # waking it again would fail again
        delivery = self._deliveries.pop(node, None)
        if delivery and delivery.mail and node.kind is not TaskKind.WAKEUP:
            # Its turn didn't succeed, so the mail is still unread.
            self._unread[name] = delivery.mail + self._unread.get(name, [])

    # Before a turn

    def prepare_turn(self, node: TaskNode, job: Job) -> Job | None:
        """Add to a job what its teammate has yet to hear. None if there is no reason for a turn."""
        turn = job.work
        assert isinstance(turn, AgentWork)
        delivery = self._hand_over(node, turn.conversation.teammate.name)
        follows_up = node in self._following_up
        has_news = bool(delivery.mail or delivery.reports)
        if follows_up and not has_news:
            del self._deliveries[node]
            self._wait_for_news(node)
            return None
        if node.kind is TaskKind.WAKEUP and not has_news and not turn.prompt:
            self._tree.end(node, TaskEnding.skipped("its mail had been read"))
            return None
        prompt = self._prompt_for(node, turn.prompt)
        work = replace(turn, prompt=prompt, mail=tuple(delivery.mail), follows_up=follows_up)
        if has_news:  # which a cache key knows nothing of
            return replace(job, work=work, cache=None)
        return replace(job, work=work)

    def _hand_over(self, node: TaskNode, name: str) -> _Delivery:
        """Gather the news for a turn. A retry gets the mail of the earlier attempts again."""
        delivery = self._deliveries.setdefault(node, _Delivery(name))
        self._worktrees.on_turn(node, name)
        if _reads_mail(node):
            delivery.mail += self._unread.pop(name, ())
            self._senders.pop(name, None)
        if self._next_reader.get(name) is node:
            del self._next_reader[name]
        if node in self._following_up:
            delivery.reports = [each for each in self._unheard_of(node) if each.status.ended]
        return delivery

    def _prompt_for(self, node: TaskNode, task_prompt: str) -> str:
        follows_up = node in self._following_up
        unheard = self._unheard_of(node)
        if follows_up and node.result.cached:  # no conversation has heard of the task yet
            return task_prompt
        if follows_up and not unheard:
            return wakeup_prompts.ANSWER_AGAIN
        if node.kind is TaskKind.WAKEUP and node.context.read_only:
            return wakeup_prompts.ONLY_READ
        if follows_up:
            return wakeup_prompts.news_of(unheard)
        return task_prompt

    def awaits_delegates(self, node: TaskNode) -> bool:
        """Whether the turn under way will not be the task's last."""
        delivery = self._deliveries.get(node)
        reported = delivery.reports if delivery else []
        return any(each not in reported for each in self._unheard_of(node))

    # After a turn

    def complete_or_keep_open(self, node: TaskNode) -> None:
        """A task's attempt has succeeded, or its result is kept. End it unless more is to come."""
        result = node.result
        if result.teammate:
            self._worktrees.on_turn(node, result.teammate)
        had_ended_before = result.kept and not result.is_open
        delivery = self._deliveries.pop(node, None)
        _note_in_memo(node, delivery)
        if self._unheard_of(node) or (self._must_read_mail(node) and not had_ended_before):
            self._keep_open(node)
        else:
            self._tree.end(node, COMPLETED)
        # This comes after the result is stored, so that a crash between the two loses no mail.
        if delivery and delivery.mail:
            self._tree.instruct(MarkRead(delivery.teammate, tuple(delivery.mail)))

    def _keep_open(self, node: TaskNode) -> None:
        self._tree.store_turn(node)
        result = node.result
        result.usage = Usage()  # it is stored with that turn, and must not be counted twice
        result.memo = replace(result.memo, is_follow_up=True)
        if result.kept:
            # Its clock goes on from the time that it had taken, and so leaves out the pause.
            result.started = self._tree.timers.now - (result.seconds or 0)
            self._tree.update(node, Status.RUNNING)
        self._wait_for_news(node)

    def _wait_for_news(self, node: TaskNode) -> None:
        teammate = self._tree.teammates[str(node.result.teammate)]
        self._between_turns[node] = job_builder.as_in_task(node, teammate)

    # Waking

    def wake(self) -> bool:
        """Queue a turn for each teammate that has something to hear. False if nothing changed."""
        changed = False
        for node, teammate in list(self._between_turns.items()):
            changed |= self._move_open_task_on(node, teammate)
        for name in list(self._unread):
            changed |= self._wake_for_mail(name)
        return changed

    def _move_open_task_on(self, node: TaskNode, teammate: RoutedTeammate) -> bool:
        """End an open task, or queue its follow-up. False if it goes on waiting."""
        if not self._unheard_of(node) and not self._must_read_mail(node):
            # Another turn took its mail or, after a resume, all that it added proved to be kept.
            self._tree.end(node, COMPLETED)
        elif reason := self._tree.stop_reason_for(node):
            self._tree.end(node, TaskEnding.cancelled(reason))
        elif not self._should_follow_up(node, teammate):
            return False
        elif self._limit.take(teammate.name):
            self._queue_follow_up(node, teammate)
        else:
            self._tree.end(node, TaskEnding.failed(self._report_limit(teammate.name)))
        return True

    def _should_follow_up(self, node: TaskNode, teammate: RoutedTeammate) -> bool:
        ended = [each.status.ended for each in self._unheard_of(node)]
        if self._limit.left(teammate.name) <= 1:
            # Save the last wake-up until all have ended, or a later result could never be told.
            return all(ended)
        if any(ended) or self._must_read_mail(node):
            return True
        return _reads_mail(node) and self._is_free_for_mail(teammate)

    def _queue_follow_up(self, node: TaskNode, teammate: RoutedTeammate) -> None:
        del self._between_turns[node]
        self._following_up.add(node)
        node.results_to_sync = self._tree.results_stored
        if _reads_mail(node):
            self._next_reader.setdefault(teammate.name, node)
        self._queue.enqueue(node, [teammate])

    def _wake_for_mail(self, name: str) -> bool:
        """Add a wake-up task for a teammate's mail, unless another task will read it."""
        teammate = self._tree.teammates.get(name)
        if self._tree.stop_request or teammate is None or not self._is_free_for_mail(teammate):
            return False
        if self._has_open_reader(teammate) or self._worktrees.is_expected_in_a_worktree(name):
            return False
        if not self._limit.take(name):
            self._report_limit(name)
            return False
        self._next_reader[name] = self._delegation.add(self._wakeup_task(name))
        return True

    def _wakeup_task(self, name: str) -> AddedTask:
        """Mail about work in a worktree must never lead to an edit of the checkout.

        So the wake-up takes place in that worktree or, if that is too late, may only read.
        """
        wakeup = AddedTask(name, "", wakeup=True)
        worktree = self._worktrees.worktree_of([*self._senders.get(name, ()), name])
        if worktree is None:
            return wakeup
        if creator := self._delegation.open_creator_in(worktree):
            return replace(wakeup, creator=creator.id)
        return replace(wakeup, read_only=True)

    def _report_limit(self, name: str) -> str:
        reason = f"{name} has been woken {self._limit.limit} times, which is `limits.wakeups`."
        if reason not in self.limits_reached:
            self.limits_reached.append(reason)
            self._tree.tell(reason)
        return reason

    # Who has what to hear

    def _unheard_of(self, node: TaskNode) -> list[TaskNode]:
        """The tasks that `node` added, and of whose end no finished turn has been told."""
        heard = node.result.memo.heard
        return [
            added
            for added in self._delegation.added_by(node)
            if not added.status.ended or added.result.stamp not in heard
        ]

    def _must_read_mail(self, node: TaskNode) -> bool:
        """Whether a task in a worktree has mail, which no other turn is about to take."""
        name = node.result.teammate
        if name is None or node.context.worktree is None:
            return False
        return self._has_unclaimed_mail(name) and self._limit.left(name) > 0

    def _has_unclaimed_mail(self, name: str) -> bool:
        return name in self._unread and name not in self._next_reader

    def _is_free_for_mail(self, teammate: RoutedTeammate) -> bool:
        """Whether a teammate has unclaimed mail, and no turn that has to finish first."""
        name = teammate.name
        if not self._has_unclaimed_mail(name) or self._queue.is_talking(teammate):
            return False
        return not any(each.teammate == name and each.mail for each in self._deliveries.values())

    def _has_open_reader(self, teammate: RoutedTeammate) -> bool:
        """Whether one of the teammate's open tasks will read its mail in a follow-up."""
        open_tasks = self._between_turns.items()
        return any(owner.name == teammate.name and _reads_mail(node) for node, owner in open_tasks)


def _reads_mail(node: TaskNode) -> bool:
    """Mail goes to a teammate's main conversation, or to the one that works in a worktree."""
    return not node.is_fresh or node.context.worktree is not None


def _note_in_memo(node: TaskNode, delivery: _Delivery | None) -> None:
    """Note what a turn was told, so that a resume doesn't tell it again."""
    memo = node.result.memo
    if memo.is_open:  # it was kept so, and `store_turn` marks it again if that still holds
        memo = replace(memo, is_open=False)
    if delivery and (delivery.mail or delivery.reports):
        stamps = tuple(each.result.stamp for each in delivery.reports)
        memo = replace(memo, heard=memo.heard + stamps, mail=tuple(delivery.mail))
    node.result.memo = memo
