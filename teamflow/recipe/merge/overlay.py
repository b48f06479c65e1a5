"""The rules by which one recipe's nodes are laid over another's."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

from teamflow import shipped
from teamflow.errors import TeamflowError, nearest, suggest
from teamflow.recipe.read.context import with_own_recipe_dir
from teamflow.recipe.read.files import RecipeFiles
from teamflow.recipe.schema.refs import Schema, linked, types_of
from teamflow.recipe.yaml.documents import Document
from teamflow.recipe.yaml.parser import Entries, JoinedText, YamlFile, YamlNode
from teamflow.recipe.yaml.scalars import parse_scalar

_Where = tuple[str, ...]


@cache
def recipe_schema() -> Schema:
    return linked(shipped.schema("recipe"))


def entries_of(node: YamlNode | None) -> Entries:
    """The entries of a mapping. Any other node has none."""
    if node is not None and isinstance(node.value, dict):
        return node.value
    return {}


def child_of(node: YamlNode | None, key: str) -> YamlNode | None:
    entry = entries_of(node).get(key)
    return entry[1] if entry else None


def is_null(node: YamlNode) -> bool:
    """Whether it is `null`, `~` or nothing at all."""
    return isinstance(node.value, str) and not node.style and parse_scalar(node.value) is None


class Overlay:
    """Merges mappings, replaces all else, removes by `null`, and adds to prompts by `append`.

    No node is changed, since an alias may stand for it elsewhere. Problems go to `document`.
    """

    def __init__(self, document: Document, files: RecipeFiles):
        self._document = document
        self._files = files

    def merged(self, base: YamlNode, over: YamlNode) -> YamlNode:
        return self._merged(base, over, (), recipe_schema())

    def _merged(self, base: YamlNode, over: YamlNode, where: _Where, schema: Schema) -> YamlNode:
        if list(entries_of(over)) == ["append"] and "append" in schema.get("properties", ()):
            return self._joined(base, over.value["append"][1])
        if not isinstance(base.value, dict) or not isinstance(over.value, dict):
            return over
        if _is_task_output(where) and ["file"] in (list(base.value), list(over.value)):
            return over  # A schema's file and its keywords are alternatives.
        entries = dict(base.value)
        for name, (key, value) in over.value.items():
            at = (*where, name)
            inner_schema = _schema_of_entry(schema, name)
            if is_null(value) and not null_is_a_value(value, at):
                self._take_null(entries, key, value, at, inner_schema)
            elif name in entries:
                entries[name] = (key, self._merged(entries[name][1], value, at, inner_schema))
            else:
                entries[name] = (key, value)
                self._document.added[at] = list(base.value)
        return replace(over, value=entries)

    def _take_null(
        self, entries: Entries, key: YamlNode, null: YamlNode, where: _Where, schema: Schema
    ) -> None:
        name = where[-1]
        is_spelt_out = null.value != ""
        if name in entries and is_spelt_out:
            del entries[name]
            self._document.removed[where] = self._document.place_of(key)
        elif name in entries:
            # A section whose lines are all commented out must not take the base's with it.
            if len(where) > 1 and not is_null(entries[name][1]):
                message = f"'{name}' has no value. Write null to remove it, or else leave it out."
                self._document.report_node(key, message)
        elif not is_spelt_out or (_takes_null(schema) and not nearest(name, entries)):
            entries[name] = (key, null)  # as in `teammates: {ann: null}`, which declares one
        else:
            message = f"There is no '{name}' to remove. {suggest(name, entries)}"
            if "object" in (types_of(schema) or ()) and _takes_null(schema):
                message += " To add one with no keys, write {}."
            self._document.report_node(key, message)

    def _joined(self, base: YamlNode, addition: YamlNode) -> YamlNode:
        """The base's prompt, an empty line, and the addition."""
        parts = [*self._parts_of(base), *self._parts_of(addition)]
        if not parts:
            return base
        text = "\n\n".join(part.value.rstrip("\n") for part in parts) + "\n"
        return JoinedText(
            text, addition.line, addition.column, "|", file=addition.file, parts=parts
        )

    def _parts_of(self, prompt: YamlNode) -> list[YamlNode]:
        """A prompt as nodes of text. There are none if it has been reported."""
        if isinstance(prompt, JoinedText):
            return prompt.parts
        name = child_of(prompt, "file")
        if name and isinstance(name.value, str) and len(prompt.value) == 1:
            part = self._read_file(name)
        elif isinstance(prompt.value, str) and prompt.value.strip() and not is_null(prompt):
            part = prompt
        else:
            self._document.report_node(prompt, "Give some text here, or {file: PATH}.")
            return []
        if part is None:
            return []
        written_in = self._document.file_of_node(prompt)
        return [replace(part, value=with_own_recipe_dir(part.value, written_in))]

    def _read_file(self, name: YamlNode) -> YamlNode | None:
        """A file's text, as if it were a block that starts above the file's first line."""
        try:
            path = self._files.beside(name.value, self._document.file_of_node(name))
            text = self._files.read_prompt(path)
        except TeamflowError as error:
            self._document.report_node(name, str(error))
            return None
        self._document.other_files.append(path)
        end = (text.count("\n") + 1, 1)
        return YamlNode(text, 0, 1, "|", end, YamlFile(path, text.encode(), path.parent))


def _schema_of_entry(schema: Schema, name: str) -> Schema:
    found: Any = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
    return found if isinstance(found, dict) else {}


def _is_task_output(where: _Where) -> bool:
    return len(where) > 2 and where[-3] == "tasks" and where[-1] == "output"


def null_is_a_value(null: YamlNode, where: _Where) -> bool:
    """`default: null` makes an input optional, and `cwd: ~` is the home folder."""
    if len(where) == 3 and where[0] == "inputs" and where[2] == "default":
        return True
    return where[-1] == "cwd" and null.value == "~"


def _takes_null(schema: Schema) -> bool:
    """Whether a recipe that extends nothing could say null here, and not mean the word."""
    types = types_of(schema)
    return (not types or "null" in types) and not schema.get("x-text")
