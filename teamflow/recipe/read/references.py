"""Checks every name, task, input and field that a recipe's templates mention."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from teamflow.errors import TeamflowError, nearest, suggest
from teamflow.recipe.inputs import schema_of
from teamflow.recipe.model import Input, Shell
from teamflow.recipe.read.context import IN_RUN, ReadContext, TaskPath, TemplateScope, TemplateUse
from teamflow.recipe.read.input_specs import UNKNOWN_TYPE
from teamflow.recipe.read.static_types import (
    INTEGER,
    TEXT,
    OutputTypes,
    follow,
    per_item,
    per_member,
    record,
)
from teamflow.recipe.read.tasks import UNREADABLE, TaskReader
from teamflow.recipe.schema.refs import Schema, type_of, type_words, types_of
from teamflow.recipe.templates.mentions import LookupPath, format_lookup
from teamflow.recipe.templates.template import Template
from teamflow.recipe.values import ESCAPE

_STATUSES = ["completed", "failed", "skipped", "blocked", "cancelled"]
_NUMBERS = {"integer", "number"}
_COMMAND_FIELDS = {"exit_code": INTEGER, "stderr": TEXT}
_FIXED_TYPES: dict[str, Schema] = {
    "env": {"type": "object", "additionalProperties": TEXT},
    "run": record({"id": TEXT, "dir": TEXT, "notes": TEXT}),
    "recipe": record({"dir": TEXT}),
    "round": INTEGER,
    "teammate": TEXT,
}
_WHERE_KNOWN = {
    "item": "in a task with 'for_each'",
    "round": "in the work of a task with 'repeat', and in its 'until'",
    "previous": "in the work of a task with 'repeat', and in its 'until'",
    "outer": "in a loop that is inside another loop",
    "teammate": "in an agent task's prompt, cwd, env and cache",
    "output": "in 'until', 'give_up_when' and 'reason'. Elsewhere write tasks.NAME.output",
    "tasks": "in tasks and in the recipe's 'output'",
    "run": "in tasks, 'defaults' and the recipe's 'output'",
}
_WHO_HAS_FIELD = {
    **dict.fromkeys(_COMMAND_FIELDS, "a shell task without 'for_each'"),
    "patch": "a task with `worktree: true`, or inside one,",
}


class ReferenceChecker:
    """Follows each mention through the types that are known, and reports dead ends."""

    def __init__(self, context: ReadContext, reader: TaskReader, inputs: Mapping[str, Input]):
        self._context = context
        self._reader = reader
        self._inputs = inputs
        self._output_types = OutputTypes(context.catalog)
        self._item_types: dict[TaskPath, Schema] = {}

    def check(self) -> None:
        for use in self._context.uses:
            for mention in use.template.mentions:
                try:
                    self._type_of_lookup(mention.chain, use.scope)
                except TeamflowError as error:
                    self._context.report_mention(use, mention, str(error))
            if use.types:
                self._check_gives(use, use.types)

    def recipe_output_type(self, output: Template | None) -> Schema:
        """The type of the recipe's `output`. Without one, it gives what its last tasks give."""
        if output:
            return self._type_of_template(output, IN_RUN)
        needed = {need for needs in self._reader.needs.values() for need in needs}
        last_tasks = {
            task.name: self._output_types.of_task(task)
            for path, task in self._reader.tasks.items()
            if len(path) == 1 and path not in needed
        }
        if len(last_tasks) == 1:
            return next(iter(last_tasks.values()))
        return record(last_tasks)

    def _check_gives(self, use: TemplateUse, wanted: frozenset[str]) -> None:
        """Report a template that can't give any of the types that its key takes."""
        found = types_of(self._type_of_template(use.template, use.scope))
        if not found or found & wanted:
            return
        if found & _NUMBERS and wanted & _NUMBERS:
            return
        key = use.origin.where[-1]
        chain = use.template.chain
        subject = format_lookup(chain) if chain else "this"
        message = f"'{key}' takes {type_words(wanted)}, but {subject} is {type_words(found)}."
        if hint := _hint_for_type(chain, wanted):
            message += f" {hint}"
        self._context.report(use.origin, message)

    def _type_of_template(self, template: Template, scope: TemplateScope) -> Schema:
        if template.chain:
            with suppress(TeamflowError):  # It is reported as a mention.
                return self._type_of_lookup(template.chain, scope)
        if template.single:
            return {}
        source = template.source
        if isinstance(source, dict):
            return record({key: self._type_of_template(source[key], scope) for key in source})
        return {"type": type_of(source)}

    def _type_of_lookup(self, chain: LookupPath, scope: TemplateScope) -> Schema:
        """The type of what a mention looks up. Raises if there is no such thing."""
        name = str(chain[0])
        if name not in scope.names:
            raise TeamflowError(self._explain_unknown_name(name, scope))
        if name == "tasks":
            return self._type_in_tasks(chain, scope)
        if name == "inputs":
            return self._type_in_inputs(chain)
        if name in _FIXED_TYPES:
            return follow(_FIXED_TYPES[name], chain, 1)
        owner = scope.names[name]
        if name == "item":
            return follow(self._type_of_item(owner), chain, 1)
        if name == "outer":
            return follow(self._type_of_outer(owner), chain, 1)
        # That leaves `output` and `previous`.
        return follow(self._output_types.of_round(self._reader.tasks[owner]), chain, 1)

    def _type_of_outer(self, loop: TaskPath) -> Schema:
        """The round of the nearest loop around this one, which has its own `outer` in turn."""
        outer: Schema = {}
        for length in range(1, len(loop)):
            task = self._reader.tasks[loop[:length]]
            if task.repeat:
                fields = {"round": INTEGER, "previous": self._output_types.of_round(task)}
                outer = record(fields | {"outer": outer} if outer else fields)
        return outer

    def _explain_unknown_name(self, name: str, scope: TemplateScope) -> str:
        if name in _WHERE_KNOWN:
            return f"'{name}' is only known {_WHERE_KNOWN[name]}."
        if name in self._inputs:
            hint = f"Did you mean inputs.{name}?"
        elif self._reader.names.find(name, scope):
            hint = f"Did you mean tasks.{name}.output?"
        elif nearest(name, scope.names):
            hint = suggest(name, scope.names)
        else:  # The braces may be meant for another tool.
            hint = f"{suggest(name, scope.names)} {ESCAPE}"
        return f"Unknown name '{name}'. {hint}"

    def _type_in_inputs(self, chain: LookupPath) -> Schema:
        if len(chain) == 1 or chain[1] is None:
            return {}
        name = str(chain[1])
        if name not in self._inputs:
            removal = self._context.document.explain_removal("inputs", name)
            raise TeamflowError(removal or f"Unknown input '{name}'. {self._hint_for_input(name)}")
        spec = self._inputs[name]
        if spec.type == UNKNOWN_TYPE:
            return {}
        return follow(schema_of(spec), chain, 2)

    def _hint_for_input(self, name: str) -> str:
        if not self._inputs:
            return "Declare it under 'inputs'."
        if name.partition("-")[0] in self._inputs:
            return "To subtract, put spaces around the minus."
        return suggest(name, self._inputs)

    def _type_in_tasks(self, chain: LookupPath, scope: TemplateScope) -> Schema:
        name = str(chain[1])
        path = self._reader.names.find(name, scope)
        if path is None:
            raise TeamflowError(self._reader.names.explain_unknown(name, scope))
        if self._reader.tasks[path].work is UNREADABLE:
            return {}
        fields = self._fields_of_task(path)
        if len(chain) > 2 and chain[2] is not None and chain[2] not in fields:
            key = str(chain[2])
            hint = _hint_for_task_field(name, key, fields)
            raise TeamflowError(f"tasks.{name} has no '{key}'. {hint}")
        return follow(record(fields), chain, 2)

    def _fields_of_task(self, path: TaskPath) -> dict[str, Schema]:
        task = self._reader.tasks[path]
        fields = {
            "output": self._output_types.of_task(task),
            "status": {"enum": _STATUSES},
            "error": {"type": ["string", "null"]},
        }
        if isinstance(task.work, Shell) and not task.for_each:
            fields |= _COMMAND_FIELDS
        if self._is_in_worktree(path):
            fields["patch"] = per_item(task, per_member(task, TEXT))
        return fields

    def _is_in_worktree(self, path: TaskPath) -> bool:
        """Whether the task has `worktree`, or a group around it has."""
        while path:
            if self._reader.tasks[path].worktree:
                return True
            path = path[:-1]
        return False

    def _type_of_item(self, owner: TaskPath) -> Schema:
        if owner not in self._item_types:
            as_list = {**self._type_of_for_each(owner), "type": "array"}
            self._item_types[owner] = follow(as_list, (None,), 0)
        return self._item_types[owner]

    def _type_of_for_each(self, owner: TaskPath) -> Schema:
        for_each = self._reader.tasks[owner].for_each
        if for_each is None:
            return {}
        if isinstance(for_each.source, list):
            return {"items": _common_type([item.source for item in for_each.source])}
        return self._type_of_template(for_each, self._reader.for_each_scopes[owner])


def _common_type(items: list[Any]) -> Schema:
    """If the items are all mappings, an item may have any field that one of them has."""
    if items and all(isinstance(item, dict) for item in items):
        return record({key: {} for item in items for key in item})
    return {}


def _hint_for_task_field(task: str, key: str, fields: Mapping[str, Schema]) -> str:
    if key in fields["output"].get("properties", ()):
        return f"Did you mean tasks.{task}.output.{key}?"
    if key in _WHO_HAS_FIELD:
        return f"Only {_WHO_HAS_FIELD[key]} has one."
    return suggest(key, fields)


def _hint_for_type(chain: LookupPath | None, wanted: frozenset[str]) -> str | None:
    if not chain:
        return None
    if chain[0] == "inputs" and len(chain) == 2:
        return "Check the input's 'type'."
    if wanted == {"boolean"}:
        return "Compare it with something, as in `... == 'yes'` or `... | length > 0`."
    if wanted == {"array"}:
        return "Text becomes a list with `output: json` or .splitlines(), a mapping with .values()."
    return None
