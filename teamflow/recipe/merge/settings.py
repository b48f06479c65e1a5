"""`--set PATH=VALUE`: one value that is laid over the recipe."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from teamflow.errors import suggest
from teamflow.recipe.binding import UNDECLARED
from teamflow.recipe.merge.overlay import Overlay, child_of, entries_of, is_null, null_is_a_value
from teamflow.recipe.problems import Problem, RecipeError
from teamflow.recipe.read.files import RecipeFiles
from teamflow.recipe.yaml.documents import Document
from teamflow.recipe.yaml.parser import YamlFile, YamlNode

# The sections whose keys are names, and what each name stands for. The schema takes any name, so
# a misspelt one would quietly make a new entry.
_NAMED = {
    "tasks": "task",
    "teammates": "teammate",
    "backends": "backend",
    "inputs": "input",
    "prompts": "prompt",
}
_REACH_CHILDREN = ("teammates", "backends")
# A list, a mapping that is no template, or quoted text. All else is taken as it was typed.
_YAML_VALUE = re.compile(r"""\[.*\]|\{(?![{%]).*\}|".*"|'.*'""", re.DOTALL)


class Settings:
    """All the `--set` flags of a command."""

    def __init__(
        self, given: Mapping[str, str], kept: Mapping[str, str], folder: Path, files: RecipeFiles
    ):
        """A path in a value starts from `folder`.

        `kept` are those of a resumed run. One whose target has since left the recipe does nothing,
        since no flag could take it back.
        """
        self._given = [_Setting.parse(path, text, folder) for path, text in given.items()]
        self._kept = [_Setting.parse(path, text, folder) for path, text in kept.items()]
        self._files = files
        self._is_outermost = True

    def lay_over(self, document: Document) -> None:
        """Apply them to the recipe, and then to each of its children as it is loaded."""
        is_outermost, self._is_outermost = self._is_outermost, False
        if not isinstance(document.root.value, dict):
            return
        for setting in self._kept:
            if not setting.removes_nothing_from(document.root):
                self._apply(setting, document, is_outermost)
        for setting in self._given:
            # A key that one recipe's teammate has, its namesake in another may lack.
            is_shared = setting.steps[0] in _REACH_CHILDREN and len(setting.steps) > 2
            if is_shared and setting.removes_nothing_from(document.root):
                setting.note_absence(document.root)
            else:
                self._apply(setting, document, is_outermost)

    def _apply(self, setting: _Setting, document: Document, is_outermost: bool) -> None:
        if setting.applies_to(document.root, is_outermost):
            setting.is_used = True
            overlay = Overlay(document, self._files)
            document.root = overlay.merged(document.root, setting.as_recipe())

    def check_all_used(self) -> None:
        problems = [setting.why_unused() for setting in self._given if not setting.is_used]
        if problems:
            raise RecipeError(problems)


@dataclass
class _Setting:
    steps: list[str]
    value: YamlNode
    file: YamlFile  # what a message names in place of a file
    is_used: bool = False
    # Where its path was lost: the section, the name, and the names that are there.
    _lost_at: tuple[str, str] = ("", "")
    _known: set[str] = field(default_factory=set)
    _is_in_a_child: bool = False

    @classmethod
    def parse(cls, path: str, text: str, folder: Path) -> _Setting:
        file = YamlFile(Path(f"--set {path}"), b"", folder, has_lines=False)
        steps = path.split(".")
        try:
            value = _parse_value(text, file)
        except RecipeError as error:
            reason = error.problems[0].message
            raise RecipeError([file.problem(0, 0, f"The value is not YAML: {reason}")]) from None
        if mistake := _mistake_in(steps, value):
            raise RecipeError([file.problem(0, 0, mistake)])
        return cls(steps, value, file)

    def as_recipe(self) -> YamlNode:
        node = self.value
        for step in reversed(self.steps):
            key = YamlNode(step, 0, 0, file=self.file)
            node = YamlNode({step: (key, node)}, 0, 0, file=self.file)
        return node

    def applies_to(self, root: YamlNode, is_outermost: bool) -> bool:
        """Whether this recipe has each thing that the path names."""
        if not is_outermost and (self.steps[0] not in _REACH_CHILDREN or len(self.steps) == 1):
            return False
        node: YamlNode | None = root
        for index in range(0, len(self.steps) - 1, 2):
            section, name = self.steps[index : index + 2]
            if section not in _NAMED or (index and section != "tasks"):
                break
            known = _names_in(node, section)
            if name not in known:
                self._lost_at = (section, name)
                self._known |= known
                self._is_in_a_child = section == "tasks" and "recipe" in entries_of(node)
                is_new_entry = index + 2 == len(self.steps) and isinstance(self.value.value, dict)
                return is_new_entry and (is_outermost or section == "backends")
            node = child_of(child_of(node, section), name)
        return True

    def removes_nothing_from(self, root: YamlNode) -> bool:
        if not is_null(self.value) or null_is_a_value(self.value, tuple(self.steps)):
            return False
        node: YamlNode | None = root
        for step in self.steps:
            node = child_of(node, step)
        return node is None

    def note_absence(self, root: YamlNode) -> None:
        section, name = self.steps[:2]
        self._lost_at = (section, name)
        self._known |= _names_in(root, section)

    def why_unused(self) -> Problem:
        section, name = self._lost_at
        message = f"Unknown {_NAMED[section]} '{name}'. {suggest(name, self._known)}"
        if name in self._known:
            message = f"There is no '{self.steps[-1]}' to remove."
        elif self._is_in_a_child:
            message = "A child recipe's tasks are out of reach. Give the child an input for this."
        return self.file.problem(0, 0, message)


def _parse_value(text: str, file: YamlFile) -> YamlNode:
    if not _YAML_VALUE.fullmatch(text):
        return YamlNode(text, 0, 0, style="" if text else "'", file=file)
    document = Document(file.path, text.encode(errors="replace"))
    document.raise_problems()
    document.file = file
    return document.lent_root()


def _mistake_in(steps: list[str], value: YamlNode) -> str | None:
    if "" in steps:
        return "Write the keys with one dot between them, as in teammates.reader.model."
    if steps[0] in ("extends", "min_teamflow") or steps[0].startswith("x-"):
        return f"'{steps[0]}' takes effect before --set does. Change it in the recipe."
    is_scalar = isinstance(value.value, str) and not is_null(value)
    if steps[0] == "inputs" and len(steps) == 2 and is_scalar:
        return f"To give an input its value, write -i {steps[1]}=VALUE."
    return None


def _names_in(node: YamlNode | None, section: str) -> set[str]:
    """Those that are declared, and those that are there without it."""
    declared = set(entries_of(child_of(node, section)))
    if section == "backends":
        return declared | set(UNDECLARED)
    if section == "teammates":
        return declared or {"agent"}
    return declared
