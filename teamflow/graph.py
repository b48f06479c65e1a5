"""Cycles, readiness and the critical path, on networkx. An edge runs from a need to its task."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, TypeVar

import networkx as nx

Node = TypeVar("Node", bound=Hashable)


def _graph(needs: Mapping[Node, Iterable[Node]]) -> nx.DiGraph[Node]:
    graph: nx.DiGraph[Node] = nx.DiGraph()
    graph.add_nodes_from(needs)
    graph.add_edges_from((need, task) for task in needs for need in needs[task] if need in needs)
    return graph


def cycles(needs: Mapping[Node, Iterable[Node]]) -> list[list[Node]]:
    """One cycle from each knot, as `[a, b, a]` where each needs the next."""
    graph = _graph(needs)
    if nx.is_directed_acyclic_graph(graph):
        return []
    # `nx.find_cycle` is quadratic on a long chain, so only the knots are searched.
    position = {task: index for index, task in enumerate(needs)}
    found = []
    for knot in nx.strongly_connected_components(graph):
        first = min(knot, key=position.__getitem__)
        if closing := [need for need in graph.predecessors(first) if need in knot]:
            found.append([first, *reversed(nx.shortest_path(graph, first, closing[0]))])
    return sorted(found, key=lambda cycle: position[cycle[0]])


def remaining_lengths(
    needs: Mapping[Node, Iterable[Node]], weights: Mapping[Node, float] | None = None
) -> dict[Node, float]:
    """For each task, the length of the longest path that starts with it."""
    graph = _graph(needs)
    lengths: dict[Node, float] = {}
    for task in reversed(list(nx.topological_sort(graph))):
        after = max((lengths[dependant] for dependant in graph.successors(task)), default=0)
        lengths[task] = after + (weights[task] if weights else 1)
    return lengths


def critical_path(
    needs: Mapping[Node, Iterable[Node]], weights: Mapping[Node, float] | None = None
) -> list[Node]:
    """The longest chain of tasks, first to last."""
    graph, lengths = _graph(needs), remaining_lengths(needs, weights)
    path: list[Node] = []
    candidates = [task for task in graph if not graph.in_degree(task)]
    while candidates:
        path.append(max(candidates, key=lengths.__getitem__))
        candidates = list(graph.successors(path[-1]))
    return path


def with_needs(needs: Mapping[Node, Iterable[Node]], tasks: Iterable[Node]) -> set[Node]:
    """These tasks, and all that they need."""
    graph = _graph(needs)
    return {found for task in tasks for found in (task, *nx.ancestors(graph, task))}


class Frontier(Generic[Node]):
    """The tasks that have not ended, and what each still waits for."""

    def __init__(self) -> None:
        self._graph: nx.DiGraph[Node] = nx.DiGraph()

    def add(self, task: Node) -> None:
        self._graph.add_node(task)

    def wait(self, task: Node, needs: Iterable[Node]) -> bool:
        """Hold `task` back until `needs` have ended. True if it has to wait for anything."""
        self._graph.add_edges_from([(need, task) for need in needs if need in self._graph])
        return bool(self._graph.pred[task])

    def waits_for(self, task: Node, need: Node) -> list[Node]:
        """The chain by which `task` waits for `need`, each needing the next; or nothing."""
        try:
            return nx.shortest_path(self._graph, need, task)[::-1]
        except (nx.NetworkXNoPath, nx.NodeNotFound):
            return []

    def end(self, task: Node) -> list[Node]:
        """Remove `task`, and return those that now wait for nothing."""
        dependants = list(self._graph.successors(task))
        self._graph.remove_node(task)
        return [dependant for dependant in dependants if not self._graph.pred[dependant]]
