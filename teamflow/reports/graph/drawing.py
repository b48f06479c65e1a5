"""Writes a graph as text, Mermaid, DOT, SVG or data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from html import escape
from itertools import pairwise, product
from typing import Any

from teamflow.reports.critical_path import CriticalPath
from teamflow.reports.graph.layout import Box, lay_out
from teamflow.reports.graph.model import (
    GraphNode,
    Nodes,
    children_by_parent,
    critical_path,
    lineage,
)
from teamflow.results import Status
from teamflow.store.runs.timeline import INTERRUPTED
from teamflow.text import duration, one_line, pluralise, printable

_TEXT_COLOUR = "#1c2128"
_CAPTION_COLOUR = "#636c76"
_LINE_COLOUR = "#c4cad1"
_CRITICAL_COLOUR = "#5b55d6"
_PARENT_FILL = "#f8f9fa"
_FILLS: dict[str | None, str] = {
    Status.COMPLETED: "#e6f6ec",
    Status.RUNNING: "#e5f0ff",
    Status.WAITING: "#fff3d6",
    Status.FAILED: "#fdeaea",
    Status.BLOCKED: "#fdf0e3",
    Status.CANCELLED: "#fdf0e3",
    INTERRUPTED: "#fdf0e3",
    Status.SKIPPED: "#f1f2f4",
}
_DOT_CRITICAL = f'color="{_CRITICAL_COLOUR}", penwidth=2'
_WIDEST_COLUMN = 48
_SVG_MARGIN = 16


class Drawing:
    """A named graph, with a method for each format. Every format marks the critical path."""

    def __init__(self, name: str, nodes: Nodes, path: CriticalPath | None = None) -> None:
        """`path` is that of a run. Without one, the longest chain of needs is marked."""
        self._name = name
        self._nodes = nodes
        self._children = children_by_parent(nodes)
        self._path = path or CriticalPath([], 0)
        self._critical_path = [task for task in self._path.tasks if task in nodes]
        if not self._path.steps:
            self._critical_path = critical_path(nodes)
        self._waits = {step.task: step.wait for step in self._path.steps if step.wait}
        self._critical_tasks = set(self._critical_path)
        # A step of the path may be drawn as an arrow between the two tasks' ancestors.
        self._critical_arrows: set[tuple[str, str]] = set()
        for need, task in pairwise(self._critical_path):
            self._critical_arrows.update(product(lineage(nodes, need), lineage(nodes, task)))

    def data(self) -> dict[str, Any]:
        tasks = {task: asdict(node) for task, node in self._nodes.items()}
        return {
            "name": self._name,
            "tasks": tasks,
            "critical_path": self._critical_path,
            "critical_steps": [asdict(step) for step in self._path.steps],
        }

    # Text

    def text(self) -> str:
        rows = [self._text_row(node) for node in self._nodes.values()]
        columns = zip(*rows, strict=True)
        widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in columns]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        heading = f"{_clean(self._name)}: {pluralise(len(rows), 'task')}"
        return "\n".join([heading, "", *lines, "", self._describe_critical_path()]).rstrip()

    def _text_row(self, node: GraphNode) -> tuple[str, str, str]:
        mark = "*" if node.id in self._critical_tasks else " "
        indent = "  " * (len(lineage(self._nodes, node.id)) - 1)
        needs = ""
        if node.needs:
            needs = f"needs {_clean(', '.join(node.needs))}"
        return f"{mark} {indent}{_clean(node.id)}", _caption(node), needs

    # Mermaid

    def mermaid(self) -> str:
        # Tasks go by number, because Mermaid takes `end`, `graph` and the like for keywords.
        keys = {task: f"t{number}" for number, task in enumerate(self._nodes)}

        def box(node: GraphNode) -> str:
            return f'{keys[node.id]}["{_mermaid_label(node, "<br>")}"]'

        def subgraph(node: GraphNode) -> str:
            return f'subgraph {keys[node.id]}["{_mermaid_label(node, " · ")}"]'

        lines = ["flowchart TD", *self._nested_lines(box, subgraph, "end")]
        for need, task in self._arrows():
            arrow = "==>" if (need, task) in self._critical_arrows else "-->"
            lines.append(f"  {keys[need]} {arrow} {keys[task]}")
        for holder, task in self._waits_to_draw():
            lines.append(
                f'  {keys[holder]} -. "{_mermaid_text(self._wait_of(task))}" .-> {keys[task]}'
            )
        for task, node in self._nodes.items():
            if node.shown_status in _FILLS and task not in self._children:
                lines.append(f"  style {keys[task]} fill:{_fill(node)},color:{_TEXT_COLOUR}")
        if self._critical_path:
            critical_keys = ",".join(keys[task] for task in self._critical_path)
            lines.append(f"  classDef critical stroke:{_CRITICAL_COLOUR},stroke-width:2px")
            lines.append(f"  class {critical_keys} critical")
        return "\n".join(lines)

    # DOT

    def dot(self) -> str:
        lines = [
            f"digraph {_dot_string(self._name)} {{",
            '  graph [compound=true, fontname="Helvetica"];',
            '  node [shape=box, style="rounded,filled", fontname="Helvetica"];',
            *self._nested_lines(self._dot_box, _dot_cluster, "}"),
            *(self._dot_arrow(need, task) for need, task in self._arrows()),
            *(self._dot_wait(holder, task) for holder, task in self._waits_to_draw()),
            "}",
        ]
        return "\n".join(lines)

    def _dot_box(self, node: GraphNode) -> str:
        label = _dot_string(f"{_clean(node.id)}\n{_caption(node)}")
        attributes = [f"label={label}", f'fillcolor="{_fill(node)}"']
        if node.id in self._critical_tasks:
            attributes.append(_DOT_CRITICAL)
        return f"{_dot_string(node.id)} [{', '.join(attributes)}];"

    def _dot_arrow(self, need: str, task: str) -> str:
        # Graphviz joins only nodes, so an arrow to a cluster aims inside it, and is clipped.
        tail = need
        while tail in self._children:
            tail = self._children[tail][-1]
        head = task
        while head in self._children:
            head = self._children[head][0]

        attributes = []
        if tail != need:
            attributes.append(f"ltail={_dot_cluster_name(need)}")
        if head != task:
            attributes.append(f"lhead={_dot_cluster_name(task)}")
        if (need, task) in self._critical_arrows:
            attributes.append(_DOT_CRITICAL)
        arrow = f"{_dot_string(tail)} -> {_dot_string(head)}"
        if attributes:
            arrow += f" [{', '.join(attributes)}]"
        return f"  {arrow};"

    def _dot_wait(self, holder: str, task: str) -> str:
        label = _dot_string(self._wait_of(task))
        attributes = f"label={label}, style=dashed, constraint=false, {_DOT_CRITICAL}"
        return f"  {_dot_string(holder)} -> {_dot_string(task)} [{attributes}];"

    # SVG

    def svg(self) -> str:
        layout = lay_out(self._nodes, self._critical_path)
        width = layout.width + 2 * _SVG_MARGIN
        height = layout.height + 2 * _SVG_MARGIN
        size = f'width="{width}" height="{height}"'
        corner = -_SVG_MARGIN
        description = _xml_text(self._describe_critical_path())
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} '
            f'viewBox="{corner} {corner} {width} {height}" '
            'font-family="system-ui, sans-serif" role="img">',
            f"<title>{_xml_text(self._name)}</title><desc>{description}</desc>",
            f'<rect x="{corner}" y="{corner}" {size} rx="8" fill="#fff"/>',
        ]
        for task, node in self._nodes.items():
            parts.append(self._svg_box(node, layout.boxes[task]))
        # The critical arrows come last, so that they lie on top.
        for arrow in sorted(layout.arrows, key=lambda arrow: arrow.critical):
            colour = _stroke(arrow.critical)
            parts.append(
                f'<path d="{arrow.path}" fill="none" stroke="{colour}" stroke-width="1.5"/>'
            )
        parts.append("</svg>")
        return "\n".join(parts)

    def _svg_box(self, node: GraphNode, box: Box) -> str:
        text_x = box.x + 12
        caption_room = box.width // 7  # characters
        if node.id in self._children:  # The caption goes beside the name, above the children.
            fill = _PARENT_FILL
            caption_room -= len(node.id)
            caption_position = 'dx="8"'
        else:
            fill = _fill(node)
            caption_position = f'x="{text_x}" dy="17"'
        name = _xml_text(one_line(node.id, box.width // 8))
        caption = ""
        if caption_room > 3:
            caption = _xml_text(one_line(_caption(node), caption_room))
        title = " ".join(filter(None, [node.id, self._waits.get(node.id)]))
        return (
            f"<g><title>{_xml_text(title)}</title>"
            f'<rect x="{box.x}" y="{box.y}" width="{box.width}" height="{box.height}" rx="8" '
            f'fill="{fill}" stroke="{_stroke(node.id in self._critical_tasks)}"/>'
            f'<text x="{text_x}" y="{box.y + 22}" font-size="13" font-weight="600" '
            f'fill="{_TEXT_COLOUR}">{name}'
            f'<tspan {caption_position} font-size="11" font-weight="400" '
            f'fill="{_CAPTION_COLOUR}">{caption}</tspan>'
            "</text></g>"
        )

    # What the formats share

    def _describe_critical_path(self) -> str:
        if self._path.steps:
            steps = " → ".join(map(_clean, self._path.in_words()))
            return f"Critical path ({duration(self._path.seconds)}): {steps}"
        path = self._critical_path
        if not path:
            return ""
        length = pluralise(len(path), "task")
        if seconds := sum(self._nodes[task].seconds or 0 for task in path):
            length = duration(seconds)
        return f"Critical path ({length}): {' → '.join(map(_clean, path))}"

    def _waits_to_draw(self) -> list[tuple[str, str]]:
        """Each task on the path that had to wait, after the task whose end let it begin."""
        pairs = [
            (before.task, step.task)
            for before, step in pairwise(self._path.steps)
            if step.wait and before.task != step.task
        ]
        return [pair for pair in dict.fromkeys(pairs) if set(pair) <= self._critical_tasks]

    def _wait_of(self, task: str) -> str:
        return _clean(self._waits[task])

    def _nested_lines(
        self,
        leaf: Callable[[GraphNode], str],
        opening: Callable[[GraphNode], str],
        closing: str,
        parent: str | None = None,
    ) -> list[str]:
        """A line for each task, with those inside another indented between two lines for it."""
        lines = []
        for task in self._children[parent]:
            node = self._nodes[task]
            if task in self._children:
                inner = self._nested_lines(leaf, opening, closing, task)
                lines += [opening(node), *inner, closing]
            else:
                lines.append(leaf(node))
        return [f"  {line}" for line in lines]

    def _arrows(self) -> Iterator[tuple[str, str]]:
        for task, node in self._nodes.items():
            for need in node.needs:
                yield need, task


def _caption(node: GraphNode) -> str:
    parts = [node.detail, node.shown_status]
    if node.seconds is not None:
        parts.append(duration(node.seconds))
    return _clean(" · ".join(filter(None, parts)))


def _fill(node: GraphNode) -> str:
    return _FILLS.get(node.shown_status, "#ffffff")


def _stroke(is_critical: bool) -> str:
    return _CRITICAL_COLOUR if is_critical else _LINE_COLOUR


def _clean(text: str) -> str:
    return printable(" ".join(text.split()))


def _mermaid_label(node: GraphNode, separator: str) -> str:
    return _mermaid_text(_clean(node.id)) + separator + _mermaid_text(_caption(node))


def _mermaid_text(text: str) -> str:
    return re.sub(r'["#&<>`%$\\*]', lambda found: f"#{ord(found[0])};", text)


def _dot_cluster(node: GraphNode) -> str:
    label = _dot_string(f"{_clean(node.id)} · {_caption(node)}")
    return f"subgraph {_dot_cluster_name(node.id)} {{ label={label}; style=rounded;"


def _dot_cluster_name(task: str) -> str:
    return _dot_string(f"cluster_{task}")


def _dot_string(text: str) -> str:
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def _xml_text(text: str) -> str:
    return escape(re.sub("[\ufffe\uffff]", "\ufffd", _clean(text)))
