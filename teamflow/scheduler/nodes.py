"""A task in a running scheduler, and what it inherits from the tasks around it."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from teamflow.recipe.model import Action, ActionTraits, TaskSpec
from teamflow.results import Status, TaskKind, TaskResult
from teamflow.scheduler.bound_recipes import BoundRecipe
from teamflow.scheduler.instructions import Instruction
from teamflow.scheduler.jobs import CachePolicy
from teamflow.scheduler.timers import Timer
from teamflow.scheduler.worktree_state import WorktreeState
from teamflow.task_ids import without_rounds

_NO_TRAITS = ActionTraits()


class EffectOnDependants(IntEnum):
    """What an ended task means for the tasks that need it. Of two effects, the greater holds."""

    DONE = 0
    SKIPPED = 1
    LOST = 2  # it gave no result, through a failure that was tolerated
    REFUSED = 3  # an approval said no
    BROKEN = 4  # it failed, was cancelled or was blocked


@dataclass(frozen=True, slots=True)
class TaskEnding:
    """How a task ends."""

    status: Status
    effect: EffectOnDependants
    error: str | None = None
    error_names_task: bool = False  # the error starts with the id of the task where it arose

    @classmethod
    def failed(cls, error: str) -> TaskEnding:
        return cls(Status.FAILED, EffectOnDependants.BROKEN, error)

    @classmethod
    def cancelled(cls, reason: str) -> TaskEnding:
        return cls(Status.CANCELLED, EffectOnDependants.BROKEN, reason)

    @classmethod
    def skipped(cls, reason: str) -> TaskEnding:
        return cls(Status.SKIPPED, EffectOnDependants.SKIPPED, reason)


# The error of a task that a person has cancelled. A resume knows such a task by these words.
CALLED_OFF = "A person stopped it."
COMPLETED = TaskEnding(Status.COMPLETED, EffectOnDependants.DONE)

# An expansion yields new tasks and is resumed once they have all ended. It returns the ending of
# the task that it expands.
Expansion = Generator[list["TaskNode"], None, TaskEnding]


@dataclass(eq=False, slots=True)
class Scope:
    """The tasks that a name can mean: siblings first, then the tasks of the groups around them."""

    nodes: dict[str, TaskNode] = field(default_factory=dict)
    outer: Scope | None = None

    def find(self, name: str, asker: TaskSpec | None = None) -> TaskNode:
        """The nearest task of that name, other than the one that asks."""
        node = self.nodes.get(name)
        if node and node.task is not asker:
            return node
        if self.outer is None:
            raise KeyError(name)
        return self.outer.find(name, asker)


@dataclass(frozen=True, slots=True)
class TaskContext:
    """What a task inherits from its recipe, and from the groups and loops around it."""

    bound_recipe: BoundRecipe
    scope: Scope
    variables: Mapping[str, Any] = field(default_factory=dict)  # such as `item` and `round`
    cwd: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    default_env: frozenset[str] = frozenset()  # the names in `env` that only `defaults` sets
    fresh: bool = False
    cache: CachePolicy | None = None
    worktree: WorktreeState | None = None
    conversation: str | None = None  # the one that the steps of a plan share
    read_only: bool = False
    loop: TaskNode | None = None  # the outermost loop around the task
    fresh_round: str = ""  # the id of the innermost round around it that has `repeat.fresh`
    # An earlier execution got past this round, so even the round's failures are kept.
    is_past_round: bool = False
    ignored_needs: frozenset[TaskNode] = frozenset()  # those that an `always` group has overridden


@dataclass(eq=False, slots=True)
class TaskNode:
    """A task in a running scheduler.

    One `TaskSpec` may give many nodes: a `for_each` has one for the whole and one for each item.
    """

    result: TaskResult
    task: TaskSpec
    context: TaskContext
    layers: tuple[TaskKind, ...]  # this node's kind, then the kinds of what it expands into

    # Its place in the tree.
    parent: TaskNode | None = None
    declared: bool = False  # it is the task as written, not an item or a round of it
    needs: list[TaskNode] = field(default_factory=list)
    children: list[TaskNode] = field(default_factory=list)  # the latest that it expanded into
    inner_scope: Scope | None = None  # of a group's latest attempt
    wrap_prompt: Callable[[str], str] | None = None  # turns the task's prompt into this node's

    # Its rank in the ready queue.
    priority: int = 0
    lane: tuple[float, ...] = ()  # ranks the tasks that share a worktree together
    path_length: float = 0  # of the longest path from here to the end of the run

    # What it takes from its needs.
    needs_digest: str = ""  # stands for all the results that this one rests on
    results_to_sync: int = 0  # how many results had been stored when it became ready
    redone: bool = False  # `--from` names it, or something that it rests on
    commits: frozenset[str] = frozenset()  # those under review in the results that it rests on
    rests_on: frozenset[str] = frozenset()  # names the code that those results are about
    overridden_effect: EffectOnDependants = EffectOnDependants.DONE  # what `always` let it ignore

    # How far it has got.
    has_begun: bool = False
    began_with: tuple[TaskContext, str] | None = None  # its context and `needs_digest` then
    is_called_off: bool = False  # a person has cancelled it
    past_statuses: list[Status] = field(default_factory=list)
    expansion: Expansion | None = None  # set while it is expanding
    timeout_timer: Timer | None = None
    stop_reason: str | None = None  # why it, and all that is inside it, is being stopped
    cleanup: list[Instruction] = field(default_factory=list)  # to be given when it ends

    # How it ended.
    effect: EffectOnDependants = EffectOnDependants.DONE
    tolerated: bool = False  # it failed, but `optional` or `min_success` lets that pass
    error_names_task: bool = False  # see `TaskEnding`

    @property
    def id(self) -> str:
        return self.result.id

    @property
    def kind(self) -> TaskKind:
        return self.layers[0]

    @property
    def status(self) -> Status:
        return self.result.status

    @property
    def has_failed(self) -> bool:
        """What a person cancels is let pass wherever a failure would be, as by `optional`."""
        if self.status is Status.CANCELLED:
            return any(each.is_called_off for each in self.family())
        return self.status is Status.FAILED

    @property
    def traits(self) -> ActionTraits:
        """The traits of the action that this very task runs. Any other task has none of them."""
        if self.result.uses and isinstance(self.task.work, Action):
            return self.task.work.traits
        return _NO_TRAITS

    @property
    def is_item(self) -> bool:
        """Whether it is one item of a `for_each`."""
        return self.parent is not None and self.parent.kind is TaskKind.FOR_EACH

    @property
    def is_fresh(self) -> bool:
        """Whether its turns have a conversation of their own, and not their teammate's main one."""
        return self.task.fresh or self.context.fresh

    @property
    def conversation_name(self) -> str:
        """Names the conversation of a fresh task, which its rounds share unless each is fresh."""
        fresh_round = self.context.fresh_round
        return fresh_round + without_rounds(self.id.removeprefix(fresh_round))

    @property
    def cleanup_owner(self) -> TaskNode:
        """The task at whose end this one's worktree and conversations can go.

        Inside a loop that is the outermost loop, because a later round may use them again.
        """
        return self.context.loop or self

    def lineage(self) -> Iterator[TaskNode]:
        """This node, and then each one around it."""
        node: TaskNode | None = self
        while node:
            yield node
            node = node.parent

    def family(self) -> Iterator[TaskNode]:
        """This node, and all that is now inside it."""
        yield self
        for child in self.children:
            yield from child.family()

    def enclosing_timeouts(self) -> list[Timer]:
        """The timers of this task and of the groups around it."""
        return [each.timeout_timer for each in self.lineage() if each.timeout_timer]

    def template_variables(self, scope: Scope | None = None, **more: Any) -> dict[str, Any]:
        """All that this task's templates can see. `scope` replaces the task's own."""
        context = self.context
        tasks = TaskValues(scope or context.scope, self.task)
        return {**context.bound_recipe.variables, "tasks": tasks, **context.variables, **more}

    def rest_on(self, others: Iterable[TaskNode]) -> None:
        """Take on what passes from a task to all that follow it, however indirectly."""
        for other in others:
            self.redone |= other.redone
            self.commits |= other.commits
            self.rests_on |= other.rests_on


class TaskValues(Mapping[str, dict[str, Any]]):
    """What templates see as `tasks`. A task's values are gathered only when a template asks."""

    def __init__(self, scope: Scope, asker: TaskSpec | None = None) -> None:
        self._scope = scope
        self._asker = asker

    def __getitem__(self, name: str) -> dict[str, Any]:
        result = self._scope.find(name, self._asker).result
        values: dict[str, Any] = {"status": str(result.status), "error": result.error}
        optional = {"exit_code": result.exit_code, "stderr": result.stderr, "patch": result.patch}
        values |= {key: value for key, value in optional.items() if value is not None}
        # A command that failed has still printed something, which a later task may act on.
        if result.status is Status.COMPLETED or result.output is not None:
            values["output"] = result.output
        return values

    def __iter__(self) -> Iterator[str]:
        return iter(self._scope.nodes)

    def __len__(self) -> int:
        return len(self._scope.nodes)
