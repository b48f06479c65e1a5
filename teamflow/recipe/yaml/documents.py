"""A YAML file that a user wrote: its data, checked by a schema, and the line of each value."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.gc_pause import collector_paused
from teamflow.recipe.problems import Problem, RecipeError
from teamflow.recipe.schema.refs import Schema, linked
from teamflow.recipe.schema.violations import Violation, find_violations
from teamflow.recipe.templates.template import is_template
from teamflow.recipe.values import KeyPath
from teamflow.recipe.yaml.parser import JoinedText, YamlFile, YamlNode, parse_yaml
from teamflow.recipe.yaml.scalars import to_data
from teamflow.recipe.yaml.syntax_errors import YamlError

MAX_BYTES = 16 * 2**20
MAX_PROBLEMS = 100


def read_document(path: Path, schema: Schema) -> Any:
    """The data of a YAML or JSON file, or a `RecipeError` with all that is wrong with it.

    A scalar stays text where the schema admits a string but not the type that it looks like, or
    has `"x-text": true`.
    """
    with collector_paused():
        document = Document.read(path)
        data = document.validate((), linked(schema))
    document.raise_problems()
    return data


def read_bytes(path: Path) -> bytes:
    """Read a user's file, if it is within the limit on size."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise TeamflowError(f"Can't read {path}: {reason}.") from None
    if len(content) > MAX_BYTES:
        raise TeamflowError(f"{path} is larger than the limit of 16 MB.")
    return content


class Document:
    """A parsed file, and the problems that have been found in it so far.

    Problems are collected rather than raised, so that the user sees them all at once. Nodes of
    other files may be merged into `root`, and a problem with one of those names its own file.
    """

    def __init__(self, path: Path, source: bytes, *, may_be_empty: bool = False):
        self.path = path
        self.file = YamlFile(path, source, path.parent)
        self.other_files: list[Path] = []  # those that have been merged into it
        self.named_paths: dict[KeyPath, Path] = {}  # where each value that is a path leads
        # What `extends` and `--set` have changed: each new key with those that were there before
        # it, and each key that is gone with the place of its `null`.
        self.added: dict[KeyPath, list[str]] = {}
        self.removed: dict[KeyPath, str] = {}
        self.problems: set[Problem] = set()
        self.warnings: list[Problem] = []
        self._with_refusals: set[KeyPath] = set()
        try:
            root = parse_yaml(source, self.report_node)
        except YamlError as error:
            problem = Problem(path, error.line, error.column, str(error))
            raise RecipeError([*self.problems, problem]) from None
        if root is None and not may_be_empty:
            raise RecipeError([Problem(path, 1, 1, "The file is empty.")])
        self.root = root or YamlNode({}, 1, 1)

    @classmethod
    def read(cls, path: Path, *, may_be_empty: bool = False) -> Document:
        try:
            source = read_bytes(path)
        except TeamflowError as error:
            raise RecipeError([Problem(path, 1, 1, str(error))]) from None
        return cls(path, source, may_be_empty=may_be_empty)

    def lent_root(self) -> YamlNode:
        """Its root, for another document to take in. Every node under it then knows its file."""
        to_mark = [self.root]
        while to_mark:
            node = to_mark.pop()
            node.file = node.file or self.file
            if isinstance(node, JoinedText):
                to_mark += node.parts
            elif isinstance(node.value, dict):
                to_mark += [each for entry in node.value.values() for each in entry]
            elif isinstance(node.value, list):
                to_mark += node.value
        return self.root

    def file_at(self, where: KeyPath) -> YamlFile:
        """The file in which the value there was typed."""
        key, node = self._find(where)
        return self.file_of_node(node or key)

    def file_of_node(self, node: YamlNode) -> YamlFile:
        return node.file or self.file

    def keys(self, where: KeyPath) -> list[str]:
        """The keys that were typed there, valid or not."""
        node = self._node_at(where)
        if node is None or not isinstance(node.value, dict):
            return []
        return list(node.value)

    def data(self, where: KeyPath, schema: Schema | None = None) -> Any:
        """The data there, unchecked. The schema only says which scalars are text."""
        node = self._node_at(where)
        if node is None:
            return None
        return to_data(node, schema)

    def validate(
        self,
        where: KeyPath,
        schema: Schema,
        *,
        label: str = "The file",
        templates: bool = False,
        prepare: Callable[[Any], Any] = lambda data: data,
    ) -> Any:
        """Report all that the schema has against the data there, and return the rest of the data.

        What is returned has the schema's types, so it can be read without further care. With
        `templates`, a template may stand for any value.
        """
        data = prepare(self.data(where, schema))
        refused = []
        for violation in find_violations(data, schema, label):
            if templates and is_template(violation.value):
                continue
            self._report_violation(violation, (*where, *violation.where))
            if not violation.lacks_key:  # A mapping that only lacks a key is worth reading on.
                refused.append(violation.where)
        if () in refused:
            return None
        for path in refused:
            _remove(data, path)
        return data

    def _report_violation(self, violation: Violation, where: KeyPath) -> None:
        if violation.about_key:
            self.report_key(where, violation.message)
        else:
            self.report(where, violation.message)
        for length in range(len(where) + 1):
            self._with_refusals.add(where[:length])

    def has_refusal(self, where: KeyPath) -> bool:
        """Whether something at or under `where` was refused, so that more errors would mislead."""
        return where in self._with_refusals

    def report(self, where: KeyPath, message: str, *, line: int = 1) -> None:
        """Add a problem with the value there. `line` counts within the value, if that is text."""
        self.add(self.problem_at(where, message, line))

    def report_key(self, where: KeyPath, message: str) -> None:
        """Add a problem with the key itself."""
        key, _ = self._find(where)
        self.report_node(key, message)

    def report_node(self, node: YamlNode, message: str) -> None:
        self.add(self._problem_with_node(node, message))

    def warn(self, where: KeyPath, message: str, *, line: int = 1) -> None:
        self.warnings.append(self.problem_at(where, message, line))

    def warn_of_key(self, where: KeyPath, message: str) -> None:
        key, _ = self._find(where)
        self.warnings.append(self._problem_with_node(key, message))

    def place_of(self, node: YamlNode) -> str:
        return self._problem_with_node(node, "").place

    def explain_removal(self, section: str, name: str) -> str | None:
        """What to say of an unknown name, if a `null` has taken it out of such a section."""
        for where, place in self.removed.items():
            if where[-2:] == (section, name):
                return (
                    f"'{name}' is used here, but {place} removes it. Keep it, or change this too."
                )
        return None

    def add(self, problem: Problem) -> None:
        """Add a problem, which may be in another file. Too many end the reading."""
        self.problems.add(problem)
        if len(self.problems) >= MAX_PROBLEMS:
            last = max(self.problems)
            notice = f"Stopped after {MAX_PROBLEMS} problems. There may be more."
            notice_at = Problem(last.file, last.line, last.column + 1, notice)
            raise RecipeError([*self.problems, notice_at])

    def raise_problems(self) -> None:
        if self.problems:
            raise RecipeError(self.problems)

    def trailing_comment(self, where: KeyPath) -> str | None:
        """The comment that ends an unquoted scalar, which its author may have meant as text."""
        if not self.file.may_have_comments and not self.other_files:
            return None
        node = self._node_at(where)
        if node is None or not isinstance(node.value, str) or node.style:
            return None
        line, column = node.end
        rest = self.file_of_node(node).line(line)[column - 1 :].strip()
        if rest.startswith("#"):
            return rest
        return None

    def _node_at(self, where: KeyPath) -> YamlNode | None:
        _, node = self._find(where)
        return node

    def _find(self, where: KeyPath) -> tuple[YamlNode, YamlNode | None]:
        """The nearest key on the way to `where`, and the node there if there is one."""
        key = node = self.root
        for step in where:
            if isinstance(node.value, dict) and step in node.value:
                key, node = node.value[step]
            elif isinstance(step, int) and isinstance(node.value, list):
                key = node = node.value[step]
            elif step != 0:  # A single value is the first item of the list that it stands for.
                return key, None
        return key, node

    def problem_at(self, where: KeyPath, message: str, line: int = 1) -> Problem:
        """A problem with the value there, which is not added."""
        key, node = self._find(where)
        if node is None or not node.value or not isinstance(node.value, str):
            return self._problem_with_node(key, message)
        if isinstance(node, JoinedText):
            node, line = node.part_at(line)
        if node.style != "|":
            return self._problem_with_node(node, message)
        # A block scalar keeps its lines, so the problem can point into it.
        file = self.file_of_node(node)
        last_line, _ = node.end
        number = min(node.line + line, last_line)
        return file.problem(number, _column_of_interest(file.line(number)), message)

    def _problem_with_node(self, node: YamlNode, message: str) -> Problem:
        return self.file_of_node(node).problem(node.line, node.column, message)


def _column_of_interest(line: str) -> int:
    """The column of a line's first tag, or else of its first word."""
    found = re.search(r"\{[{%]", line) or re.search(r"\S", line)
    if found is None:
        return 1
    return found.start() + 1


def _remove(data: Any, where: KeyPath) -> None:
    """Remove a key from the data. For anything within a list, remove the whole list."""
    for index, step in enumerate(where):
        if not isinstance(data, dict):
            return
        if index + 1 == len(where) or isinstance(where[index + 1], int):
            data.pop(step, None)
            return
        data = data.get(step)
