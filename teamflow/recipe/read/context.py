"""One recipe file as it is being read: its templates, and the files that it points to."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from teamflow.errors import TeamflowError
from teamflow.recipe.model import Catalog
from teamflow.recipe.problems import Problem
from teamflow.recipe.read.files import RecipeFiles
from teamflow.recipe.templates.mentions import Mention
from teamflow.recipe.templates.template import Expression, Prompts, Template, is_template
from teamflow.recipe.values import KeyPath, TemplateError
from teamflow.recipe.workspace import NOTES_VARIABLE
from teamflow.recipe.yaml.documents import Document
from teamflow.recipe.yaml.parser import YamlFile
from teamflow.text import shortened

# A task's name after those of the groups around it.
TaskPath = tuple[str, ...]
# The keys of one task, teammate or backend that have passed the schema.
Keys = Mapping[str, Any]


def key_path_of(task: TaskPath) -> KeyPath:
    """Where a task is in the recipe's file."""
    where: KeyPath = ()
    for name in task:
        where += ("tasks", name)
    return where


def _recipe_variable(file: YamlFile) -> dict[str, str]:
    """The value of `recipe` in the templates that `file` holds."""
    return {"dir": str(file.folder.resolve())}


def with_own_recipe_dir(text: str, file: YamlFile) -> str:
    """A prompt whose `recipe.dir` stays that of `file` when another file's template takes it in."""
    if "recipe.dir" not in text:
        return text
    value = json.dumps(_recipe_variable(file), ensure_ascii=False)
    # The `if` keeps `recipe` among the names that the template is known to mention.
    return f"{{% set recipe = {value} if recipe %}}{text}"


@dataclass(frozen=True, slots=True)
class TemplateScope:
    """What a template can see."""

    # Each name, with the task that gives it its value, if one does.
    names: Mapping[str, TaskPath]
    task: TaskPath = ()
    sees_inner_tasks: bool = False  # as a group's `until` does

    def with_names(self, *names: str) -> TemplateScope:
        """This scope with more names, to which its task gives their values."""
        all_names = {**self.names, **dict.fromkeys(names, self.task)}
        return TemplateScope(all_names, self.task, self.sees_inner_tasks)


BEFORE_RUN = TemplateScope({"inputs": (), "env": (), "recipe": ()})
IN_RUN = BEFORE_RUN.with_names("run", "tasks")


class Origin(NamedTuple):
    """Where a text was typed: in the recipe, or in a file that is named there."""

    where: KeyPath
    file: Path | None = None


class TemplateUse(NamedTuple):
    """A template and where it stands, kept to be checked once every task is known."""

    template: Template
    origin: Origin
    scope: TemplateScope
    types: frozenset[str] | None = None  # what it must give


@dataclass
class ReadContext:
    """What the readers of one recipe share.

    They make every template through it, so that a bad one is reported at its line and a good one is
    added to `uses`.
    """

    document: Document
    catalog: Catalog
    recipe_files: RecipeFiles
    uses: list[TemplateUse] = field(default_factory=list)
    inherited_warnings: dict[str, None] = field(default_factory=dict)  # from child recipes
    files: list[Path] = field(default_factory=list)  # those that it names, and its children name
    names_notes_variable: bool = False  # in a prompt, a role or any other template
    _prompts: Prompts | None = None
    _prompt_origins: dict[str, Origin] = field(default_factory=dict)

    def entries(self, where: KeyPath, data: Any) -> Iterator[tuple[str, KeyPath, Any]]:
        """Yield the name, the path and the keys of each entry that was typed in a mapping.

        An entry that was refused comes with no keys, so that its name is still known.
        """
        accepted = data or {}
        for name in self.document.keys(where):
            yield name, (*where, name), accepted.get(name) or {}

    def read_prompts(self, declared: Any) -> None:
        """Read `prompts`. This comes before any template that may include one."""
        texts = {}
        for name, where, value in self.entries(("prompts",), declared):
            texts[name], self._prompt_origins[name] = self._prompt_text(value, where)
            if self.document.other_files:
                texts[name] = with_own_recipe_dir(texts[name], self.document.file_at(where))
        self._prompts = Prompts(texts)
        for name, text in texts.items():
            if not self._parse(text, self._prompt_origins[name]):
                texts[name] = ""  # It has been reported once, which is enough.

    @property
    def prompt_texts(self) -> list[str]:
        """The texts under `prompts`."""
        return list(self._prompts.texts.values()) if self._prompts else []

    def prompt(self, value: Any, where: KeyPath, scope: TemplateScope) -> Template:
        """Make a template of text, or of the file in `{file: PATH}`."""
        text, origin = self._prompt_text(value, where)
        return self._use(text, origin, scope)

    def template(
        self, value: Any, where: KeyPath, scope: TemplateScope, types: frozenset[str] | None = None
    ) -> Template:
        """Make a template of any data. `types` are the JSON types that it must give."""
        if isinstance(value, dict):
            parts = {key: self.template(value[key], (*where, key), scope) for key in value}
            return Template(parts)
        if isinstance(value, list):
            return Template(self.templates(value, where, scope))
        return self._use(value, Origin(where), scope, types)

    def templates(
        self, values: list[Any], where: KeyPath, scope: TemplateScope
    ) -> tuple[Template, ...]:
        return tuple(self.template(item, (*where, i), scope) for i, item in enumerate(values))

    def expression(
        self, source: str, where: KeyPath, scope: TemplateScope, gives: str
    ) -> Expression:
        try:
            expression = Expression(source)
        except TemplateError as error:
            self.report(Origin(where), str(error), error.line)
            return Expression("inputs")  # Any will do, since this recipe won't run.
        self._give_recipe_dir(expression, where)
        self.uses.append(TemplateUse(expression, Origin(where), scope, frozenset({gives})))
        return expression

    def path_at(self, where: KeyPath, name: str) -> Path:
        """Where the path `name` leads from the file in which it was typed, at `where`.

        Raises if a shared recipe names something outside its repository.
        """
        path = self.recipe_files.beside(name, self.document.file_at(where))
        self.document.named_paths[where] = path
        return path

    def recipe_at(self, where: KeyPath, name: str) -> Path:
        """Like `path_at`, but `name` may also be the address of a shared recipe."""
        path = self.recipe_files.recipe_named(name, self.document.file_at(where))
        self.document.named_paths[where] = path
        return path

    def read_file(self, path: Path) -> bytes:
        self.files.append(path)
        return self.recipe_files.read_named(path)

    def warn_of_comment(self, where: KeyPath) -> None:
        if comment := self.document.trailing_comment(where):
            self.document.warn(
                where,
                f"YAML takes `{shortened(comment, 30)}` for a comment, so it is not part of "
                f"'{where[-1]}'. Quote the value, with the # inside if it is text.",
            )

    def report(self, origin: Origin, message: str, line: int = 1) -> None:
        if origin.file:
            self.document.add(Problem(origin.file, line, 1, message))
        else:
            self.document.report(origin.where, message, line=line)

    def report_mention(self, use: TemplateUse, mention: Mention, message: str) -> None:
        self.report(use.origin, _naming_its_prompt(mention, message), mention.line)

    def warn_of_mention(self, use: TemplateUse, mention: Mention, message: str) -> None:
        message = _naming_its_prompt(mention, message)
        if use.origin.file:
            self.document.warnings.append(Problem(use.origin.file, mention.line, 1, message))
        else:
            self.document.warn(use.origin.where, message, line=mention.line)

    def _use(
        self, value: Any, origin: Origin, scope: TemplateScope, types: frozenset[str] | None = None
    ) -> Template:
        template = self._parse(value, origin)
        if template is None:
            return Template.literal(value)
        if is_template(value):
            self._give_recipe_dir(template, origin.where)
            self.uses.append(TemplateUse(template, origin, scope, types))
        return template

    def _give_recipe_dir(self, template: Template, where: KeyPath) -> None:
        if "recipe" in template.names:
            template.fix_names({"recipe": _recipe_variable(self.document.file_at(where))})

    def _parse(self, value: Any, origin: Origin) -> Template | None:
        if isinstance(value, str) and NOTES_VARIABLE in value:
            self.names_notes_variable = True
        try:
            return Template(value, self._prompts)
        except TemplateError as error:
            self.report(origin, str(error), error.line)
            return None

    def _prompt_text(self, value: Any, where: KeyPath) -> tuple[str, Origin]:
        if isinstance(value, str):
            self.warn_of_comment(where)
            if not value.strip():
                self.document.report(where, f"'{where[-1]}' is empty.")
            return value, Origin(where)
        if value and "append" in value:  # One that had a prompt to add to has been merged.
            message = "'append' stands alone, and adds to a prompt that the extended recipe has."
            self.document.report_key((*where, "append"), f"{message} Write the text directly.")
        if not value or "file" not in value:
            return "", Origin(where)
        try:
            path = self.path_at((*where, "file"), value["file"])
            text = self.recipe_files.read_prompt(path)
        except TeamflowError as error:
            self.document.report((*where, "file"), str(error))
            return "", Origin(where)
        self.files.append(path)
        return text, Origin(where, path)


def _naming_its_prompt(mention: Mention, message: str) -> str:
    if mention.prompt:
        return f"In prompt '{mention.prompt}': {message}"
    return message
