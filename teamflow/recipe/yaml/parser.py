"""Parses YAML into a tree of nodes that know their lines, within the limits on input.

The tree is built from PyYAML's events. Its own composer recurses without a bound, and nothing there
would stop a few aliases from standing for billions of nodes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from teamflow.recipe.problems import Problem
from teamflow.recipe.values import MAX_TEXT
from teamflow.recipe.yaml.syntax_errors import (
    MAX_DEPTH,
    QUOTE_IT,
    QUOTE_THE_TEMPLATE,
    YamlError,
    explain,
)

MAX_NODES = 2_000_000

_NODE_LIMIT = f"{MAX_NODES:,} YAML nodes, aliases written out"
_FastParser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STRING_TAG = "tag:yaml.org,2002:str"


class YamlFile:
    """Where some nodes were typed. The paths that they hold start from `folder`."""

    def __init__(self, path: Path, source: bytes, folder: Path, *, has_lines: bool = True):
        self.path = path
        self.folder = folder
        self.may_have_comments = b"#" in source
        self._source = source
        self._has_lines = has_lines  # A flag's value has none.

    def problem(self, line: int, column: int, message: str) -> Problem:
        if not self._has_lines:
            return Problem(self.path, 0, 0, message)
        return Problem(self.path, line, column, message)

    def line(self, number: int) -> str:
        if number > len(self._lines):
            return ""
        return self._lines[number - 1]

    @cached_property
    def _lines(self) -> list[str]:
        return lines_of(self._source)


@dataclass(slots=True)
class YamlNode:
    """A scalar, a list or a mapping, and where it starts. Every scalar is still text."""

    # Text, a list of nodes, or `Entries`.
    value: Any
    line: int
    column: int
    style: str = ""  # of a scalar: empty if plain, else its quote or block sign
    end: tuple[int, int] = (0, 0)  # of a scalar: the line and column after it
    file: YamlFile | None = None  # set once it is lent to another file's document


@dataclass(slots=True)
class JoinedText(YamlNode):
    """A scalar made of several, with an empty line between each and the next."""

    parts: list[YamlNode] = field(default_factory=list)

    def part_at(self, line: int) -> tuple[YamlNode, int]:
        """The part that holds this line of the text, and which of its own lines that is."""
        for part in self.parts[:-1]:
            length = part.value.rstrip("\n").count("\n") + 2
            if line <= length:
                return part, line
            line -= length
        return self.parts[-1], line


# A mapping: by each key's text, the key's node and the value's.
Entries = dict[str, tuple[YamlNode, YamlNode]]
Report = Callable[[YamlNode, str], None]


def lines_of(source: bytes) -> list[str]:
    """Split a file into lines as YAML counts them."""
    return re.split("\r\n|[\n\r\x85\u2028\u2029]", source.decode("utf-8-sig", "replace"))


def parse_yaml(source: bytes, report: Report) -> YamlNode | None:
    """Build a file's tree, or give None if it is empty.

    A mistake that can be read past goes to `report`. Any other raises `YamlError`.
    """
    _refuse_if_too_many_nodes(source)
    try:
        return _build_tree(source, report)
    except yaml.MarkedYAMLError as error:
        raise explain(error, lines_of(source)) from None
    except yaml.reader.ReaderError as error:
        before = lines_of(source[: error.position])
        message = "This is not printable UTF-8 text. Save the file as UTF-8, without control codes."
        raise YamlError(len(before), len(before[-1]) + 1, message) from None


def _refuse_if_too_many_nodes(source: bytes) -> None:
    """Refuse a huge file early: counting nodes takes a fraction of the time of building them."""
    if len(source) <= MAX_NODES:
        return
    events = iter(_FastParser(source).get_event, None)
    nodes: Iterator[Any] = (event for event in events if isinstance(event, yaml.NodeEvent))
    try:
        one_too_many = next(islice(nodes, MAX_NODES, None), None)
    except yaml.YAMLError:
        return  # It comes up again when the tree is built, and is explained then.
    if one_too_many is not None:
        raise _past_limit(_empty_node(one_too_many), _NODE_LIMIT)


def _build_tree(source: bytes, report: Report) -> YamlNode | None:
    try:
        return _TreeBuilder(_FastParser(source).get_event, report).build()
    except yaml.MarkedYAMLError as error:
        if "invalid Unicode character escape" not in str(error.problem):
            raise
    # JSON spells an emoji as two escapes, which only the slower parser will read.
    next_event = partial(_next_event_with_escapes_joined, yaml.BaseLoader(source))
    return _TreeBuilder(next_event, report).build()


def _next_event_with_escapes_joined(parser: Any) -> Any:
    try:
        event = parser.get_event()
        if isinstance(event, yaml.ScalarEvent):
            event.value = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
    except (ValueError, OverflowError):
        mark = parser.get_mark()
        raise YamlError(mark.line + 1, 1, "A \\u escape near here is no character.") from None
    return event


class _AnchoredNode(NamedTuple):
    """A node with `&name`, and what each alias of it adds to the file's size."""

    node: YamlNode
    nodes: int
    characters: int
    levels: int


class _TreeBuilder:
    """Builds nodes from events, and counts the file's size as if its aliases were written out."""

    def __init__(self, next_event: Callable[[], Any], report: Report):
        self._next_event = next_event
        self._report = report
        self._anchors: dict[str, _AnchoredNode] = {}
        self._nodes = 0
        self._characters = 0
        self._deepest = 0

    def build(self) -> YamlNode | None:
        self._next_event()  # the start of the stream
        root = None
        while isinstance(self._next_event(), yaml.DocumentStartEvent):
            node = self._node(self._next_event(), depth=0)
            self._next_event()  # the end of the document
            if node.value == "":  # A stray `---` makes an empty document.
                continue
            if root:
                raise _error_at(node, "A second YAML document starts here. Remove the `---` above.")
            root = node
        return root

    def _node(self, event: Any, depth: int) -> YamlNode:
        """Build the node that starts with `event`."""
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.anchor is not None:
            return self._anchored_node(event, depth)
        return self._new_node(event, depth)

    def _alias(self, event: Any, depth: int) -> YamlNode:
        alias = _empty_node(event)
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            message = f"No anchor &{event.anchor} ends before this alias."
            raise _error_at(alias, f"{message} If the * is text: {QUOTE_IT}")
        self._count(alias, anchor.nodes, anchor.characters, depth + anchor.levels)
        return anchor.node

    def _anchored_node(self, event: Any, depth: int) -> YamlNode:
        nodes_before = self._nodes
        characters_before = self._characters
        deepest_before = self._deepest
        self._deepest = depth
        node = self._new_node(event, depth)
        self._anchors[event.anchor] = _AnchoredNode(
            node,
            nodes=self._nodes - nodes_before,
            characters=self._characters - characters_before,
            levels=self._deepest - depth,
        )
        self._deepest = max(deepest_before, self._deepest)
        return node

    def _new_node(self, event: Any, depth: int) -> YamlNode:
        node = _empty_node(event)
        if event.tag not in (None, _STRING_TAG):
            self._report(node, f"YAML takes a leading ! for a tag, and drops it. {QUOTE_IT}")
        if isinstance(event, yaml.ScalarEvent):
            _fill_scalar(node, event)
            self._count(node, 1, len(node.value), depth)
            return node
        self._count(node, 1, 0, depth + 1)
        if isinstance(event, yaml.MappingStartEvent):
            node.value = self._entries(node, depth + 1)
        else:
            node.value = list(self._nodes_until(yaml.SequenceEndEvent, depth + 1))
        return node

    def _nodes_until(self, end: type[yaml.Event], depth: int) -> Iterator[YamlNode]:
        while not isinstance(event := self._next_event(), end):
            yield self._node(event, depth)

    def _entries(self, mapping: YamlNode, depth: int) -> Entries:
        entries: Entries = {}
        merged: Entries = {}
        for key in self._nodes_until(yaml.MappingEndEvent, depth):
            _require_text_key(key, mapping)
            value = self._node(self._next_event(), depth)
            if key.value == "<<" and not key.style:
                self._merge(value, merged)
            elif key.value in entries:
                first = entries[key.value][0].line
                self._report(key, f"'{key.value}' is already on line {first}. Keep one of them.")
            else:
                entries[key.value] = (key, value)
        return merged | entries

    def _merge(self, value: YamlNode, merged: Entries) -> None:
        """Add the entries of `<<: *a` or `<<: [*a, *b]`. The first to give a key wins."""
        sources = value.value if isinstance(value.value, list) else [value]
        for source in sources:
            if not isinstance(source.value, dict):
                self._report(source, "`<<` merges mappings, as in `<<: *name`.")
                continue
            for name, entry in source.value.items():
                merged.setdefault(name, entry)

    def _count(self, node: YamlNode, nodes: int, characters: int, depth: int) -> None:
        self._nodes += nodes
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise _past_limit(node, f"{MAX_DEPTH} levels of nesting")
        if self._nodes > MAX_NODES:
            raise _past_limit(node, _NODE_LIMIT)
        if self._characters > MAX_TEXT:
            raise _past_limit(node, "64 MB of text, aliases written out")


def _empty_node(event: Any) -> YamlNode:
    return YamlNode(None, event.start_mark.line + 1, event.start_mark.column + 1)


def _fill_scalar(node: YamlNode, event: Any) -> None:
    node.value = event.value
    node.end = (event.end_mark.line + 1, event.end_mark.column + 1)
    if event.style:
        node.style = event.style
    elif event.tag:
        node.style = "'"  # `!!str 1` is as good as quoted.


def _require_text_key(key: YamlNode, mapping: YamlNode) -> None:
    if isinstance(key.value, dict) and key.line == mapping.line:  # as in an unquoted `{{ name }}`
        raise _error_at(mapping, QUOTE_THE_TEMPLATE)
    if not isinstance(key.value, str):
        raise _error_at(key, f"A key must be text. {QUOTE_IT}")


def _past_limit(node: YamlNode, limit: str) -> YamlError:
    return _error_at(node, f"The file passes the limit of {limit}.")


def _error_at(node: YamlNode, message: str) -> YamlError:
    return YamlError(node.line, node.column, message)
