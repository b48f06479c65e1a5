"""A recipe's or a run's tasks as a graph to draw."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import networkx as nx

from teamflow import graph
from teamflow.results import Status, TaskKind

if TYPE_CHECKING:
    from teamflow.store.runs.reader import StoredRun

_KINDS_WITH_ROUNDS = (TaskKind.REPEAT, TaskKind.PLAN)
_LEAST_WEIGHT = 1e-6  # With this, a task that took no time still lengthens a path.


@dataclass(frozen=True, slots=True)
class GraphNode:
    """A task as it is drawn. `graph --json` prints these fields by name, so they must stay."""

    id: str
    kind: str
    needs: tuple[str, ...] = ()
    parent: str | None = None
    detail: str = ""  # Who does it, or what it does.
    status: Status | None = None  # A recipe's tasks have none.
    seconds: float | None = None
    shown_status: str | None = None  # A check that said no has completed, and reads as failed.


Nodes = Mapping[str, GraphNode]  # By id, and each before those inside it.


class _Step(NamedTuple):
    """A point on a path: the end of a task, or the opening of one that holds others."""

    task: str
    is_opening: bool = False


def nodes_of_run(run: StoredRun) -> Nodes:
    nodes: dict[str, GraphNode] = {}
    latest_child: dict[str | None, str] = {}
    for task in run.tasks.values():
        parent = task.parent if task.parent in nodes else None
        needs = [need for need in task.needs if need in run.tasks]
        # Rounds follow one another without saying so.
        if parent and nodes[parent].kind in _KINDS_WITH_ROUNDS and parent in latest_child:
            needs.append(latest_child[parent])
        latest_child[parent] = task.id
        nodes[task.id] = GraphNode(
            id=task.id,
            kind=task.kind,
            needs=tuple(dict.fromkeys(needs)),
            parent=parent,
            detail=task.teammate or task.uses or task.kind.replace("_", " "),
            status=task.status,
            seconds=task.seconds,
            shown_status=run.shown_status(task),
        )
    return nodes


def children_by_parent(nodes: Nodes) -> dict[str | None, list[str]]:
    """The tasks directly inside each task that has any, and under None the top-level ones."""
    children: dict[str | None, list[str]] = {None: []}
    for node in nodes.values():
        children.setdefault(node.parent, []).append(node.id)
    return children


def lineage(nodes: Nodes, task: str) -> list[str]:
    """The ids from a task's top-level ancestor down to the task itself."""
    line = [task]
    while parent := nodes[line[0]].parent:
        line.insert(0, parent)
    return line


def critical_path(nodes: Nodes) -> list[str]:
    """The longest chain of working tasks: by their times where any has one, else by number.

    It is for a recipe, or a run that has lost its events: `reports/critical_path.py` knows better.
    """
    children = children_by_parent(nodes)
    is_timed = any(node.seconds for node in nodes.values())

    def start_of(task: str) -> _Step:
        return _Step(task, is_opening=task in children)

    needs: dict[_Step, list[_Step]] = {}
    weights: dict[_Step, float] = defaultdict(float)
    for task, node in nodes.items():
        before_start = [_Step(need) for need in node.needs]
        if node.parent:
            before_start.append(start_of(node.parent))
        needs[start_of(task)] = before_start
        if task in children:
            needs[_Step(task)] = [_Step(child) for child in children[task]]
        elif is_timed:
            weights[_Step(task)] = (node.seconds or 0) + _LEAST_WEIGHT
        else:
            weights[_Step(task)] = 1
    try:
        steps = graph.critical_path(needs, weights)
    except nx.NetworkXUnfeasible:  # Only a damaged run has a cycle.
        return []
    return [step.task for step in steps if step.task not in children]
