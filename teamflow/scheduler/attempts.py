"""The life of a task that does work: it is kept or queued, started, and tried again or ended."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from teamflow.errors import TeamflowError
from teamflow.questions import ANY_TEXT
from teamflow.results import Status, TaskKind, TaskResult
from teamflow.scheduler import job_builder
from teamflow.scheduler.attempt_jobs import AttemptJobs, job_for
from teamflow.scheduler.backend_waits import BackendWaits
from teamflow.scheduler.bound_recipes import RoutedTeammate
from teamflow.scheduler.budget import Budget
from teamflow.scheduler.events import (
    AttemptFailed,
    AttemptPaused,
    AttemptStalled,
    AttemptSucceeded,
    UsageReported,
)
from teamflow.scheduler.fallback import Fallback
from teamflow.scheduler.instructions import AskQuestion, CancelAttempt, StartAttempt
from teamflow.scheduler.jobs import AttemptResult, Job
from teamflow.scheduler.nodes import TaskEnding, TaskNode
from teamflow.scheduler.ready_queue import ReadyQueue, ResourceClaim
from teamflow.scheduler.resume import keep_earlier_result, new_stamp
from teamflow.scheduler.retries import NextAttempt, RetryPolicy, RetryState
from teamflow.scheduler.timers import Timer
from teamflow.scheduler.tree import TaskTree
from teamflow.scheduler.wakeups import Wakeups
from teamflow.text import duration


class Attempts:
    """Starts the attempts of agent, shell and action tasks, and deals with how each one ends."""

    def __init__(
        self,
        tree: TaskTree,
        queue: ReadyQueue,
        wakeups: Wakeups,
        fallback: Fallback,
        budget: Budget,
    ) -> None:
        self._tree = tree
        self._queue = queue
        self._wakeups = wakeups
        self._fallback = fallback
        self._budget = budget
        self._retry_policy = RetryPolicy(tree, fallback)
        self._backend_waits = BackendWaits(tree)
        self._jobs = AttemptJobs()
        self._retry_states: dict[TaskNode, RetryState] = {}
        self._backing_off: dict[TaskNode, Timer] = {}
        self._held_up: set[TaskNode] = set()  # they wait for a backend, another run or a person
        self._half_done: set[TaskNode] = set()  # an agent made progress, and was then interrupted
        self.asking: list[TaskNode] = []  # their agents wait for a person's answer
        self._restarting: set[TaskNode] = set()  # a person has had their attempts stopped
        self._attempts_before: dict[str, int] = {}  # of the tasks that a retry has taken back
        self._route_notes_shown: set[str] = set()

    @property
    def unended(self) -> list[TaskNode]:
        return [*self._queue.queued, *self._backing_off, *self.asking, *self._queue.running]

    @property
    def busy(self) -> bool:
        if self._queue.running or self._backing_off:
            return True
        if self.asking:
            # The rest of the queue waits for a conversation or a directory that they hold.
            return any(self._queue.waiting_for_backends())
        return bool(self._queue.queued)

    # Before an attempt

    def on_ready(self, node: TaskNode) -> None:
        """Keep the task's earlier result, or else queue the task."""
        teammates = []
        if node.kind in (TaskKind.AGENT, TaskKind.WAKEUP):
            teammates = job_builder.teammates_for(node)
        if node.task.cache or node.context.cache:
            self._jobs.assign_cache_index(node, next(iter(teammates), None))
        kept = keep_earlier_result(self._tree, node, teammates)
        if kept is None:
            # If nobody in a pool has a backend, the first to be tried fails the task and says why.
            usable = [teammate for teammate in teammates if teammate.backend]
            self._enqueue(node, usable or teammates)
        elif kept.status is Status.COMPLETED:
            self._wakeups.complete_or_keep_open(node)
        else:
            self._tree.end(node, TaskEnding.failed(kept.error or ""))

    def _enqueue(self, node: TaskNode, teammates: list[RoutedTeammate]) -> None:
        state = self._retry_states.get(node)
        failed_trials = state.failed_trials if state else 0
        self._queue.enqueue(node, teammates, failed_trials)

    def start_next(self) -> bool:
        """Start the best task in the queue, or end it if it never can. False if all must wait."""
        choice = self._queue.pop_best()
        if choice is None:
            return False
        node, claim = choice
        try:
            if claim.teammate:
                self._start_turn(node, claim, claim.teammate)
            else:
                self._start(node, claim, job_for(node, None))
        except TeamflowError as error:
            self._tree.end(node, TaskEnding.failed(str(error)))
        return True

    def _start_turn(self, node: TaskNode, claim: ResourceClaim, teammate: RoutedTeammate) -> None:
        node.result.teammate = teammate.name
        if reason := self._budget.exhausted:
            self._tree.end(node, TaskEnding.cancelled(reason))
            return
        position = teammate.position
        if reason := self._fallback.choose_backend(node, teammate):
            self._tree.end(node, TaskEnding.failed(reason))
            return
        if teammate.position != position:  # it must wait its turn on the other backend
            self._enqueue(node, [teammate])
            return
        job = self._wakeups.prepare_turn(node, job_for(node, teammate))
        if job is not None:
            self._start(node, claim, job)

    def _start(self, node: TaskNode, claim: ResourceClaim, job: Job) -> None:
        self._queue.occupy(node, claim)
        if node.context.worktree:
            node.context.worktree.users += 1
        state = self._retry_state_for(node, claim.teammate)
        self._retry_policy.on_started(node, state)
        if claim.teammate:
            self._note_backend(node, claim.teammate)
        node.result.attempts = self._attempts_before.pop(node.id, node.result.attempts) + 1
        self._tree.update(node, Status.RUNNING)
        self._tree.instruct(
            StartAttempt(self._jobs.for_attempt(job, node, state), node.results_to_sync)
        )

    def _retry_state_for(self, node: TaskNode, teammate: RoutedTeammate | None) -> RetryState:
        position = teammate.position if teammate else 0
        state = self._retry_states.get(node) or RetryState(teammate, position)
        if state.position != position:  # `retries` are counted anew on each backend
            state = RetryState(teammate, position, interruptions=state.interruptions)
        self._retry_states[node] = state
        return state

    def _note_backend(self, node: TaskNode, teammate: RoutedTeammate) -> None:
        """Put the backend in the task's result, and tell the user once why it was chosen."""
        if teammate.backend is None:
            return
        node.result.backend = teammate.backend.name
        note = teammate.route.note
        if note and note not in self._route_notes_shown:
            self._route_notes_shown.add(note)
            self._tree.tell(note)

    def note_waits(self) -> None:
        """Say which backends the run waits for, and pause the timeouts of what waits."""
        waiting: list[Iterable[TaskNode]] = [self._held_up]
        if not self._fallback.all_take_turns():
            for teammates, nodes in self._queue.waiting_for_backends():
                waiting.append(nodes)
                for teammate in teammates:
                    self._backend_waits.announce(self._fallback.health(teammate, teammate.position))
        self._backend_waits.pause_timeouts_around(chain.from_iterable(waiting))

    # During an attempt

    def on_usage(self, event: UsageReported) -> None:
        self._budget.spend(event.usage, event.model)
        if event.task is None:
            return
        node = self._tree.nodes[event.task]
        node.result.usage += event.usage
        if event.usage.output_tokens and node in self._queue.running:
            self._retry_policy.on_answered(self._retry_states[node])

    def on_stalled(self, event: AttemptStalled) -> None:
        node = self._tree.nodes[event.task]
        state = self._retry_states[node]
        if event.stalled:
            self._held_up.add(node)
            self._retry_policy.end_trial(node, state)  # or every other turn would wait for it
        else:
            self._held_up.discard(node)
            state.started = self._tree.timers.now

    def interrupt(self, node: TaskNode, reason: str, *, force: bool = True) -> None:
        """Cancel a task. Without `force`, an attempt that is under way may finish."""
        if node not in self._queue.running:
            self._queue.withdraw(node)
            self._tree.timers.cancel(self._backing_off.pop(node, None))
            self._tree.end(node, TaskEnding.cancelled(reason))
        elif force and not node.stop_reason:
            node.stop_reason = reason
            self._tree.instruct(CancelAttempt(node.id))

    # When a person steps in

    def on_paused(self, event: AttemptPaused) -> None:
        """The task gives up its slot, but keeps its conversation and its directory."""
        tree = self._tree
        node = tree.nodes[event.task]
        self._free_slot(node)
        self._restarting.discard(node)
        if reason := tree.stop_reason_for(node):
            tree.end(node, TaskEnding.cancelled(reason))
            return
        state = self._retry_states[node]
        state.seconds_worked += tree.timers.now - state.started
        if event.question is None:
            self._go_on(node)
            return
        self.asking.append(node)
        self._held_up.add(node)
        node.result.question = event.question
        node.result.expects = ANY_TEXT
        node.result.fingerprint = event.fingerprint  # Its next attempt puts its own back.
        tree.update(node, Status.WAITING)
        tree.instruct(AskQuestion(node.result.snapshot()))

    def on_answered(self, node: TaskNode) -> None:
        self.asking.remove(node)
        node.result.question = None
        node.result.expects = None
        self._go_on(node)

    def can_restart(self, node: TaskNode) -> bool:
        is_under_way = node in self._queue.running and not node.stop_reason
        return is_under_way or node in self._backing_off

    def restart(self, node: TaskNode) -> None:
        """Stop the attempt, or the wait after one, and give the next attempt its full time."""
        self._retry_states[node].seconds_worked = 0
        if node in self._backing_off:
            self._tree.timers.cancel(self._backing_off[node])
            self._requeue(node)
        elif node not in self._restarting:
            self._restarting.add(node)
            self._tree.instruct(CancelAttempt(node.id))

    def count_on_from(self, nodes: Iterable[TaskNode]) -> None:
        """These tasks will begin anew. Their attempts' numbers go on, since they name the logs."""
        self._attempts_before |= {node.id: node.result.attempts for node in nodes}

    def _go_on(self, node: TaskNode) -> None:
        self._half_done.add(node)
        self._tree.update(node, Status.PENDING)
        self._requeue(node)

    # After an attempt

    def on_succeeded(self, event: AttemptSucceeded) -> None:
        node = self._tree.nodes[event.task]
        self._free_slot(node)
        if not event.result.cached:
            self._retry_policy.on_answered(self._retry_states[node])
        self._free_claim(node)
        self._accept(node, event.result)
        node.result.stamp = new_stamp(node, self._tree.spec.execution)
        self._wakeups.complete_or_keep_open(node)

    def on_failed(self, event: AttemptFailed) -> None:
        tree = self._tree
        node = tree.nodes[event.task]
        self._free_slot(node)
        if node.stop_reason:
            node.result.stderr = event.result.stderr
            tree.end(node, TaskEnding.cancelled(node.stop_reason))
            return
        if node in self._restarting and not tree.stop_reason_for(node):
            self._restarting.remove(node)
            self._go_on(node)
            return
        state = self._retry_states[node]
        if event.timed_out and state.seconds_worked:  # the runner knew only the time that was left
            event = replace(event, error=f"It timed out after {duration(node.task.timeout or 0)}.")
        next_attempt = None
        if not tree.stop_reason_for(node):
            next_attempt = self._retry_policy.decide(node, state, event)
        if next_attempt:
            self._back_off(node, event, next_attempt)
        else:
            self._accept(node, event.result)
            tree.end(node, TaskEnding.failed(event.error))

    def on_ended(self, node: TaskNode) -> None:
        self._retry_states.pop(node, None)
        self._restarting.discard(node)
        if node in self.asking:
            self.asking.remove(node)
        self._held_up.discard(node)
        self._free_claim(node)

    def _back_off(self, node: TaskNode, failure: AttemptFailed, next_attempt: NextAttempt) -> None:
        if failure.progressed:
            self._half_done.add(node)
        if node not in self._half_done:
            self._free_claim(node)
        if next_attempt.is_wait:
            self._held_up.add(node)
        self._tree.update(node, Status.PENDING, failure.error)
        timer = self._tree.timers.after(next_attempt.delay, lambda: self._requeue(node))
        self._backing_off[node] = timer

    def _requeue(self, node: TaskNode) -> None:
        self._backing_off.pop(node, None)
        self._held_up.discard(node)
        teammate = self._retry_states[node].teammate
        self._enqueue(node, [teammate] if teammate else [])

    def _free_slot(self, node: TaskNode) -> None:
        self._queue.free_slot(node)
        self._retry_policy.end_trial(node, self._retry_states[node])
        if node.context.worktree:
            node.context.worktree.users -= 1

    def _free_claim(self, node: TaskNode) -> None:
        self._half_done.discard(node)
        self._queue.free_claim(node)

    def _accept(self, node: TaskNode, attempt: AttemptResult) -> None:
        """Make what an attempt left behind the task's result, since no retry will follow."""
        del self._retry_states[node]
        _copy_into(node.result, attempt)
        if worktree := node.context.worktree:
            worktree.update(attempt, self._tree.earlier.patch_of(node.id))
            worktree.save_in(node.result)


def _copy_into(result: TaskResult, attempt: AttemptResult) -> None:
    result.output = attempt.output
    result.exit_code = attempt.exit_code
    result.stderr = attempt.stderr
    result.patch = attempt.patch
    result.session = attempt.session
    result.verdict = attempt.verdict
    result.details = attempt.details
    result.cached = attempt.cached
    result.mocked = attempt.mocked
    result.kept = False
    gaps = attempt.gaps
    if result.memo.is_follow_up:  # the gaps of its earlier turns still stand
        gaps = result.gaps + gaps
    result.gaps = list(dict.fromkeys(gaps))
