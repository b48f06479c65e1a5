"""What a dry run can't be sure of about each task, given what it guessed on the way there."""

from dataclasses import dataclass, replace

from teamflow.recipe.model import Agent
from teamflow.recipe.templates.template import Template
from teamflow.results import Status, TaskKind
from teamflow.runner.dry_run.tolerant import TolerantItems, TolerantTemplate
from teamflow.scheduler.nodes import TaskNode
from teamflow.text import one_line, pluralise


@dataclass(frozen=True)
class Doubts:
    """Each field but the first holds the id of a task that comes before this one."""

    condition: str | None = None  # what it takes for the task to run, if it may not
    approval: str | None = None  # one that could be refused
    writer: str | None = None  # one that wasn't run, and may change the user's files


class DoubtTracker:
    """Passes doubts on from each task to those that follow it, and to those inside it."""

    def __init__(self) -> None:
        self._before: dict[TaskNode, Doubts] = {}
        self._after: dict[TaskNode, Doubts] = {}

    def of(self, node: TaskNode) -> Doubts:
        """Those of a task whose needs have all ended."""
        if node not in self._before:
            self._before[node] = self._work_out(node)
        return self._before[node]

    def task_ended(self, node: TaskNode, *, may_write: bool) -> None:
        doubts = _joined(self.of(node), [self._left_by(child) for child in node.children])
        is_yes_or_no = node.kind is TaskKind.APPROVAL and node.result.expects is None
        if is_yes_or_no and node.status is Status.COMPLETED:
            doubts = replace(doubts, approval=node.id)
        if may_write:
            doubts = replace(doubts, writer=node.id)
        self._after[node] = doubts

    def _left_by(self, node: TaskNode) -> Doubts:
        return self._after.get(node, Doubts())

    def _work_out(self, node: TaskNode) -> Doubts:
        earlier = [self._left_by(need) for need in node.needs]
        around = self.of(node.parent) if node.parent else Doubts()
        if node.parent and node.parent.kind in (TaskKind.REPEAT, TaskKind.PLAN):
            earlier += self._left_by_steps_before(node.parent)
        doubts = _joined(around, earlier)
        condition = _own_condition(node) or around.condition or self._condition_of_needs(node)
        if not condition and doubts.approval and not node.task.always:
            condition = f"if {doubts.approval} is approved"
        return replace(doubts, condition=condition)

    def _left_by_steps_before(self, parent: TaskNode) -> list[Doubts]:
        """A loop's rounds and a plan's steps follow one another, with no need to say so."""
        return [doubts for node, doubts in self._after.items() if node.parent is parent]

    def _condition_of_needs(self, node: TaskNode) -> str | None:
        """A task is skipped if all of its needs are."""
        done = [need for need in node.needs if need.status is not Status.SKIPPED]
        if done and not node.task.always and all(self._left_by(need).condition for need in done):
            return f"if {' or '.join(need.id for need in done)} runs"
        return None


def _joined(own: Doubts, others: list[Doubts]) -> Doubts:
    approval = next((each.approval for each in (own, *others) if each.approval), None)
    writer = next((each.writer for each in (own, *others) if each.writer), None)
    return replace(own, approval=approval, writer=writer)


def _own_condition(node: TaskNode) -> str | None:
    if node.is_item and node.parent and has_unknown_items(node.parent):
        return "once for each item"
    when = node.task.when
    if isinstance(when, TolerantTemplate) and when.reads_unknown(node.template_variables()):
        return f"if `{one_line(when.source, 80)}`"
    return None


def has_unknown_items(node: TaskNode) -> bool:
    items = node.task.for_each
    if node.kind is not TaskKind.FOR_EACH or not isinstance(items, TolerantItems):
        return False
    return items.gives_unknown(node.template_variables())


def open_question(node: TaskNode) -> str | None:
    """How this task may make the real run longer than the dry one, if it may."""
    task = node.task
    if node.status is not Status.COMPLETED:
        return None
    if task.for_each and has_unknown_items(node):
        source = one_line(str(task.for_each.source), 80)
        return f"{node.id} has an item for each of `{source}`. One is shown."
    if node.kind is TaskKind.REPEAT and task.repeat and _has_guessed(task.repeat.until):
        return f"{node.id} may go on for up to {pluralise(task.repeat.max, 'round')}."
    if node.kind is TaskKind.PLAN:
        return f"{node.id} plans again if its plan is refused."
    is_turn = node.kind in (TaskKind.AGENT, TaskKind.PANEL)
    if is_turn and isinstance(task.work, Agent) and any(map(_has_guessed, task.work.teammates)):
        return f"An earlier task chooses the teammates of {node.id}."
    return None


def _has_guessed(template: Template) -> bool:
    return isinstance(template, TolerantTemplate) and template.has_guessed
