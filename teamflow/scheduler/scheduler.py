"""The scheduler as the runner sees it, and the wiring between its parts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, assert_never

from teamflow.recipe import structure
from teamflow.recipe.model import Agent
from teamflow.recipe.unknown import Unknown
from teamflow.results import Outcome, RunStatus, Status, TaskKind, TaskResult
from teamflow.scheduler import expansion, loops, parent_endings, plan_approval, unused_patches
from teamflow.scheduler.approvals import PendingApprovals
from teamflow.scheduler.attempts import Attempts
from teamflow.scheduler.bound_recipes import bind_recipe
from teamflow.scheduler.budget import Budget
from teamflow.scheduler.delegation import Delegation
from teamflow.scheduler.events import (
    AddedTask,
    AttemptFailed,
    AttemptPaused,
    AttemptStalled,
    AttemptSucceeded,
    CancelRequested,
    ExecutionStarted,
    MailArrived,
    QuestionAnswered,
    RetryRequested,
    SchedulerEvent,
    StopRequested,
    TimePassed,
    UsageReported,
)
from teamflow.scheduler.fallback import Fallback
from teamflow.scheduler.first_release import keeps_first_shape
from teamflow.scheduler.instructions import Instruction
from teamflow.scheduler.interventions import Interventions
from teamflow.scheduler.nodes import Scope, TaskContext, TaskEnding, TaskNode
from teamflow.scheduler.outcome import OutcomeBuilder
from teamflow.scheduler.output_uses import OutputUse, output_use
from teamflow.scheduler.prestart import Prestarter
from teamflow.scheduler.ready_queue import ReadyQueue
from teamflow.scheduler.run_spec import RunSpec
from teamflow.scheduler.tree import Expander, TaskTree
from teamflow.scheduler.wakeups import Wakeups
from teamflow.text import duration

_EXPANDERS: dict[TaskKind, Expander] = {
    TaskKind.FOR_EACH: expansion.expand_for_each,
    TaskKind.REPEAT: loops.expand_repeat,
    TaskKind.PANEL: expansion.expand_panel,
    TaskKind.PLAN: plan_approval.expand_plan,
    TaskKind.GROUP: expansion.expand_group,
}


class Scheduler:
    """The decisions of one execution.

    Pass each event to `handle`, and carry out the instructions that it returns. Send `TimePassed`
    at `next_due`. Once it is no longer `busy`, `conclude` says how the run ended.
    """

    def __init__(self, spec: RunSpec) -> None:
        """Raises `TeamflowError` if the run can't start."""
        tree = TaskTree(spec, listener=self, expanders=_EXPANDERS)
        fallback = Fallback(tree)
        self._spec = spec
        self._tree = tree
        self._budget = Budget(spec.recipe.limits, spec.spent or tree.earlier.usage)
        self._queue = ReadyQueue(spec, fallback, self._budget)
        self._delegation = Delegation(tree)
        self._wakeups = Wakeups(tree, self._queue, self._delegation)
        self._attempts = Attempts(tree, self._queue, self._wakeups, fallback, self._budget)
        self._approvals = PendingApprovals(tree)
        self.interventions = Interventions(tree, self._attempts, self._delegation)
        self._prestarter = Prestarter(tree, most=self._queue.parallel)

        self._bound_recipe = bind_recipe(spec, spec.recipe, spec.inputs)
        tree.register_team(self._bound_recipe)
        self._chosen = structure.chosen(spec.recipe.tasks, spec.only)
        self._scope = Scope()
        self._has_started = False
        self._has_named_unused_patches = False

    # What the runner tells the scheduler

    def handle(self, event: SchedulerEvent, now: float) -> list[Instruction]:
        """Take in an event that happened at `now`, and return what is to be done, in order."""
        self._tree.timers.set_time(now)
        self._dispatch(event)
        if self._has_started:
            self._do_all_that_can_be_done()
        return self._tree.take_instructions()

    def add(self, addition: AddedTask, now: float) -> tuple[str, list[Instruction]]:
        """Add a task and say what it is called, or refuse it with a `TeamflowError`."""
        self._tree.timers.set_time(now)
        node = self._delegation.add(addition)
        return node.id, self.handle(TimePassed(), now)

    def _dispatch(self, event: SchedulerEvent) -> None:
        match event:
            case AttemptSucceeded():
                self._attempts.on_succeeded(event)
            case AttemptFailed():
                self._attempts.on_failed(event)
            case AttemptPaused():
                self._attempts.on_paused(event)
            case CancelRequested(task):
                self.interventions.cancel(task)
            case RetryRequested(task, stored):
                self.interventions.retry(task, stored)
            case UsageReported():
                self._attempts.on_usage(event)
            case AttemptStalled():
                self._attempts.on_stalled(event)
            case QuestionAnswered(task) if self._tree.nodes[task] in self._attempts.asking:
                self._attempts.on_answered(self._tree.nodes[task])
            case QuestionAnswered():
                self._approvals.on_answered(event)
            case MailArrived():
                self._wakeups.on_mail(event)
            case StopRequested():
                self._stop(event)
            case ExecutionStarted():
                self._start()
            case TimePassed():
                pass
            case _:
                assert_never(event)

    def _start(self) -> None:
        tree = self._tree
        recipe = self._bound_recipe.recipe
        self._has_started = True
        context = TaskContext(self._bound_recipe, self._scope)
        nodes = tree.declarations.nodes_for(recipe.tasks, context)
        tree.add(nodes)
        for node in nodes:
            if node.id not in self._chosen:
                tree.end(node, TaskEnding.skipped("left out by --only"))
        self._delegation.restore()
        timeout = recipe.limits.timeout
        if timeout is not None:
            too_late = StopRequested(f"The run reached `limits.timeout`, {duration(timeout)}.")
            tree.timers.after(timeout, lambda: self._stop(too_late))

    def _do_all_that_can_be_done(self) -> None:
        self._tree.timers.fire_due()
        self._tree.advance()
        while self._attempts.start_next() or self._wakeups.wake():
            self._tree.advance()
        self._attempts.note_waits()
        self._name_unused_patches()
        self._prestarter.start_agents()

    def _stop(self, request: StopRequested) -> None:
        tree = self._tree
        if tree.stop_request and tree.stop_request.status is RunStatus.CANCELLED:
            return  # nothing overrules a cancellation
        tree.stop_run(request)
        for node in [*self._attempts.unended, *self._approvals.waiting]:
            reason = tree.stop_reason_for(node)
            if reason and not node.status.ended:
                self.interrupt(node, reason, force=request.force)

    def _name_unused_patches(self) -> None:
        """This is a notice and not a gap, since a recipe may leave its patch for the user."""
        if self._has_named_unused_patches or self.busy or self.waiting:
            return
        self._has_named_unused_patches = True
        for node in unused_patches.never_read(self._tree.roots):
            self._tree.tell(f"Nothing used the patch of {node.id}. {self._where_patches_are()}")

    def _where_patches_are(self) -> str:
        run = self._spec.run.get("id", "RUN")
        return f"`teamflow patch TASK --run {run}` prints it."

    # What the runner asks the scheduler

    @property
    def next_due(self) -> float:
        """When the scheduler next wants a `TimePassed`."""
        return self._tree.timers.next_due

    @property
    def busy(self) -> bool:
        """Whether anything is under way that needs no person."""
        return self._attempts.busy or bool(self._tree.held)

    @property
    def parallel(self) -> int:
        return self._queue.parallel

    @property
    def halted(self) -> bool:
        """Whether the run has been told to stop."""
        return self._tree.stop_request is not None

    @property
    def waiting(self) -> list[TaskResult]:
        """The tasks that wait for a person's answer."""
        return [node.result for node in [*self._approvals.waiting, *self._attempts.asking]]

    @property
    def out_of_budget(self) -> str | None:
        """Why no new turn may start, if none may."""
        return self._budget.exhausted

    @property
    def tasks(self) -> list[TaskResult]:
        return [node.result for node in self._tree.nodes.values()]

    def task(self, task_id: str) -> TaskResult | None:
        node = self._tree.nodes.get(task_id)
        return node.result if node else None

    def node(self, task_id: str) -> TaskNode:
        """A task with its recipe, and all that its templates can see. It is only to be read."""
        return self._tree.nodes[task_id]

    def awaits_delegates(self, task: str) -> bool:
        """Whether the task's turn will be followed by another, about the tasks that it added."""
        return self._wakeups.awaits_delegates(self._tree.nodes[task])

    def output_use(self, task: str) -> OutputUse:
        return output_use(self._tree.nodes[task])

    def keeps_first_shape(self, task: str) -> bool:
        return keeps_first_shape(self._tree, self._tree.nodes[task])

    def findings_by_reporter(self) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        """The findings of each agent and command, with the name of its teammate or its task."""
        for node in self._tasks_with_findings():
            if node.kind in (TaskKind.AGENT, TaskKind.SHELL):
                yield node.result.teammate or node.task.name, node.result.output

    def linter_findings(self) -> Iterator[dict[str, Any]]:
        """The findings of the tasks that are linters."""
        for node in self._tasks_with_findings():
            if node.result.details.get("linter"):
                yield from node.result.output

    def _tasks_with_findings(self) -> Iterator[TaskNode]:
        for node in self._tree.nodes.values():
            is_known = node.status is Status.COMPLETED and not isinstance(
                node.result.output, Unknown
            )
            if node.task.output.kind == "findings" and is_known:
                yield node

    def conclude(self) -> Outcome:
        """How the run ended."""
        left_out = [name for name in self._spec.recipe.tasks if name not in self._chosen]
        outcome = OutcomeBuilder(self._tree, self.waiting, left_out)
        for node in self._delegation.unapplied():
            outcome.add_gap(f"Nobody applied the patch of {node.id}. {self._where_patches_are()}")
        for reason in self._limits_reached():
            outcome.add_undone(reason)
        for addition in self._delegation.unrestored:
            outcome.add_undone(
                f"{addition.name} was added to this run, but its teammate or a need is gone"
            )
        return outcome.build(self._recipe_output)

    def _limits_reached(self) -> list[str]:
        wakeups = self._wakeups.limits_reached
        reasons = [*wakeups, self._delegation.limit_reached, self._budget.unpriced]
        return [reason for reason in reasons if reason]

    def _recipe_output(self) -> Any:
        return expansion.recipe_output(self._bound_recipe, self._scope, self._chosen)

    # What the tree tells the scheduler, which is its `TreeListener`

    def on_added(self, node: TaskNode) -> None:
        self._wakeups.on_added(node)
        self._prestarter.on_added(node)

    def on_ready(self, node: TaskNode) -> None:
        if node.kind is TaskKind.APPROVAL:
            self._approvals.on_ready(node)
            return
        if isinstance(node.task.work, Agent):
            self._wakeups.on_ready(node)
        self._attempts.on_ready(node)

    def on_ended(self, node: TaskNode) -> None:
        self._attempts.on_ended(node)
        self._wakeups.on_ended(node)
        if self._spec.fail_fast and not self.halted and parent_endings.is_final_failure(node):
            self._stop(StopRequested(f"--fail-fast: {node.id} failed.", spares_always=True))

    def interrupt(self, node: TaskNode, reason: str, *, force: bool = True) -> None:
        if node in self._approvals.waiting:
            self._approvals.end(node, TaskEnding.cancelled(reason))
        else:
            self._attempts.interrupt(node, reason, force=force)
