"""Reads the keys of each kind of task: agent, shell, approval, action and child recipe."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from teamflow.errors import TeamflowError, suggest
from teamflow.recipe.inputs import convert_input, schema_of, unknown_input
from teamflow.recipe.model import Action, Agent, Approval, ChildRecipe, Recipe, Shell
from teamflow.recipe.read.arguments import normalised, takes_list
from teamflow.recipe.read.context import Keys, ReadContext, TemplateScope
from teamflow.recipe.read.questions import read_question
from teamflow.recipe.schema.refs import types_of
from teamflow.recipe.templates.template import Template, is_template
from teamflow.recipe.values import KeyPath, listed

# Loads the recipe that is named at a place; None if that has been reported as impossible.
LoadChild = Callable[[str, KeyPath], Recipe | None]

# Narrow enough to pass over the {{.Id}} and ${{ github.sha }} that are meant for other tools.
_TEMPLATE_IN_SCRIPT = re.compile(
    r"(?<!\$)\{\{ *(?:(?:inputs|tasks|env|run|outer|recipe)\.[\w.-]+"
    r"|(?:item|round|previous)\b[\w.-]*)[^{}\n]*\}\}"
)
# A shell gives 126 and 127 for a command that it can't run, which must not pass for an answer.
_ANY_CODE = frozenset(range(256)) - {126, 127}
# An argument that is an expression is text until it is rendered, whatever it then gives.
_EXPRESSION_SOURCE = {"type": "string", "minLength": 1}
# What each type of input can be made from. A list can be made from anything.
_CONVERTIBLE_TO = {
    "string": frozenset({"string", "number", "boolean"}),
    "integer": frozenset({"string", "number"}),
    "number": frozenset({"string", "number"}),
    "boolean": frozenset({"string", "boolean"}),
    "object": frozenset({"object"}),
}


class WorkReader:
    """Reads what a task does. A method that gives None has reported why."""

    def __init__(self, context: ReadContext, teammates: Keys, load_child: LoadChild):
        self._context = context
        self._document = context.document
        self._teammates = teammates
        self._load_child = load_child

    def read_agent(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> Agent:
        is_panel = "panel" in keys
        if is_panel and "teammate" in keys:
            message = "Give 'teammate' (one does it) or 'panel' (they all do), not both."
            self._document.report_key((*where, "panel"), message)
        approver = keys.get("plan_approval")
        if approver not in (None, "human"):
            self._check_teammate(keys["plan_approval"], (*where, "plan_approval"), "human")
        prompt_scope = scope.with_names("teammate")
        prompt = self._context.prompt(keys.get("prompt"), (*where, "prompt"), prompt_scope)
        key = "panel" if is_panel else "teammate"
        names = self._teammate_names(keys, where, key)
        teammates = self._context.templates(names, (*where, key), scope)
        overrides = {
            name: self._context.template(keys[name], (*where, name), prompt_scope)
            for name in ("model", "effort", "access")
            if name in keys
        }
        return Agent(prompt, teammates, is_panel, approver, overrides)

    def _teammate_names(self, keys: Keys, where: KeyPath, key: str) -> list[str]:
        """The names under `key`. A recipe with one teammate needn't name it."""
        names = listed(keys.get(key))
        for index, name in enumerate(names):
            if is_template(name):
                continue
            self._check_teammate(name, (*where, key, index))
            if name in names[:index]:
                self._document.report((*where, key, index), f"'{name}' is in '{key}' twice.")
        if names:
            return names
        if len(self._teammates) > 1 and not self._document.has_refusal(where):
            message = "Say who does this task, with 'teammate' or 'panel'."
            self._document.report_key(where, f"{message} {suggest('', self._teammates)}")
        return list(self._teammates)[:1]

    def _check_teammate(self, name: str, where: KeyPath, *others: str) -> None:
        if name not in self._teammates:
            hint = suggest(name, [*self._teammates, *others])
            removal = self._document.explain_removal("teammates", name)
            self._document.report(where, removal or f"Unknown teammate '{name}'. {hint}")

    def read_shell(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> Shell:
        command = keys.get("run", "")
        at = (*where, "run")
        if isinstance(command, list):
            command = self._context.templates(command, at, scope)
        else:
            self._check_script(command, at)
        stdin = None
        if "stdin" in keys:
            stdin = self._context.template(keys["stdin"], (*where, "stdin"), scope)
        if keys.get("ok_codes") == "any":
            return Shell(command, stdin, _ANY_CODE)
        ok_codes = frozenset(int(code) for code in listed(keys.get("ok_codes", 0)))
        return Shell(command, stdin, ok_codes)

    def _check_script(self, script: str, where: KeyPath) -> None:
        self._context.warn_of_comment(where)
        if "\0" in script:
            self._document.report(where, "A script can't hold a NUL character.")
        if script.isspace():
            self._document.report(where, "'run' is empty.")
        if found := _TEMPLATE_IN_SCRIPT.search(script):
            self._document.warn(
                where,
                f"A script is never a template, so {found[0]} reaches the shell as typed. "
                f'To use its value, add `env: {{VALUE: "{found[0]}"}}` and write "$VALUE".',
            )

    def read_approval(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> Approval:
        return read_question(self._context, keys, where, scope)

    def read_action(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> Action | None:
        catalog = self._context.catalog
        name = keys.get("uses")
        if name is None or self._document.has_refusal((*where, "with")):
            return None
        if name not in catalog.actions:
            hint = suggest(name, catalog.actions)
            self._document.report((*where, "uses"), f"Unknown action '{name}'. {hint}")
            return None
        arguments = self._read_arguments(name, (*where, "with"), scope)
        return Action(name, arguments, catalog.action_traits[name])

    def _read_arguments(self, action: str, where: KeyPath, scope: TemplateScope) -> Template:
        schema = self._context.catalog.actions[action]["properties"]["with"]
        parameters = schema.get("properties", {})
        expressions = {key for key in parameters if parameters[key].get("x-expression")}
        as_written = parameters | dict.fromkeys(expressions, _EXPRESSION_SOURCE)
        schema = {**schema, "properties": as_written}
        given = self._document.validate(
            where,
            schema,
            label=f"The 'with' of {action}",
            templates=True,
            prepare=partial(normalised, schema=schema, templates=True),
        )
        arguments: dict[str, Template] = {}
        for key, value in given.items():
            at = (*where, key)
            parameter = parameters.get(key)
            if key in expressions:
                arguments[key] = self._context.expression(value, at, scope, "boolean")
            elif takes_list(parameter):  # Any single value will do for a list.
                arguments[key] = self._context.template(value, at, scope)
            else:
                arguments[key] = self._context.template(value, at, scope, types_of(parameter))
        return Template(arguments)

    def read_child(self, keys: Keys, where: KeyPath, scope: TemplateScope) -> ChildRecipe | None:
        at = (*where, "with")
        recipe = None
        if "recipe" in keys:
            recipe = self._load_child(keys["recipe"], (*where, "recipe"))
        if recipe is None:
            self._context.template(keys.get("with"), at, scope)  # Its mentions are still checked.
            return None
        given = {}
        for name in self._document.keys(at):
            given[name] = self._read_child_input(recipe, name, at, scope)
        if not self._document.has_refusal(at):
            self._check_required_inputs(recipe, given, (*where, "recipe"))
        return ChildRecipe(recipe, Template(given))

    def _check_required_inputs(
        self, recipe: Recipe, given: Mapping[str, Template], where: KeyPath
    ) -> None:
        for name, spec in recipe.inputs.items():
            is_given = name in given and given[name].source is not None
            if spec.required and not is_given:
                message = f"The recipe '{recipe.name}' needs the input '{name}'. Add it to 'with'."
                self._document.report(where, message)

    def _read_child_input(
        self, recipe: Recipe, name: str, where: KeyPath, scope: TemplateScope
    ) -> Template:
        at = (*where, name)
        if name not in recipe.inputs:
            self._document.report_key(at, unknown_input(name, recipe))
            return Template(None)
        spec = recipe.inputs[name]
        value = self._document.data(at, schema_of(spec))
        template = self._context.template(value, at, scope, _CONVERTIBLE_TO.get(spec.type))
        is_constant = not template.mentions and not is_template(value)
        if is_constant and value is not None:
            try:
                convert_input(spec, value)
            except TeamflowError as error:
                self._document.report(at, str(error))
        return template
