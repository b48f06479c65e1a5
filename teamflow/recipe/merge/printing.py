"""Writes a merged recipe as one file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import yaml

from teamflow.paths import without_credentials
from teamflow.recipe.values import KeyPath
from teamflow.recipe.yaml.documents import Document
from teamflow.recipe.yaml.parser import YamlNode

_NO_FOLDING = 2**30


def standing_alone(document: Document, leave_out: Path) -> YamlNode:
    """Its nodes, less those from the file `leave_out`, with paths that hold wherever it is."""

    def is_kept(where: KeyPath, node: YamlNode) -> bool:
        is_for_anchors = len(where) == 1 and str(where[0]).startswith("x-")
        return not is_for_anchors and document.file_of_node(node).path != leave_out

    def copy(node: YamlNode, where: KeyPath) -> YamlNode:
        if isinstance(node.value, dict):
            entries = {
                name: (key, copy(value, (*where, name)))
                for name, (key, value) in node.value.items()
                if is_kept((*where, name), value)
            }
            return replace(node, value=entries)
        if isinstance(node.value, list):
            items = [copy(item, (*where, index)) for index, item in enumerate(node.value)]
            return replace(node, value=items)
        # A single value is read as the first item of a list, where the key takes one.
        path = document.named_paths.get(where) or document.named_paths.get((*where, 0))
        if path and document.file_of_node(node) is not document.file:
            return replace(node, value=str(path.resolve()))
        return replace(node, value=without_credentials(node.value))

    return copy(document.root, ())


def as_yaml(root: YamlNode) -> str:
    """Scalars are written as they were typed, so that `3.10` and `no` mean what they did."""
    events = [
        yaml.StreamStartEvent(),
        yaml.DocumentStartEvent(),
        *_events(root),
        yaml.DocumentEndEvent(),
        yaml.StreamEndEvent(),
    ]
    return str(yaml.emit(events, allow_unicode=True, width=_NO_FOLDING))


def _events(node: YamlNode) -> Iterator[yaml.Event]:
    if isinstance(node.value, dict):
        yield yaml.MappingStartEvent(None, None, implicit=True)
        for key, value in node.value.values():
            yield from _events(key)
            yield from _events(value)
        yield yaml.MappingEndEvent()
    elif isinstance(node.value, list):
        is_short = all(isinstance(item.value, str) and len(item.value) < 30 for item in node.value)
        yield yaml.SequenceStartEvent(None, None, implicit=True, flow_style=is_short)
        for item in node.value:
            yield from _events(item)
        yield yaml.SequenceEndEvent()
    else:
        style = "|" if "\n" in node.value else node.style
        yield yaml.ScalarEvent(None, None, (not style, True), node.value, style=style or None)
