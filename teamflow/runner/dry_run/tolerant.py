"""A copy of a recipe whose templates go on where they read an `Unknown`.

A template that reads none is rendered exactly as in a real run, so its job has the same
fingerprint, and finds the same entry in the cache.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.recipe.model import Agent, Approval, ChildRecipe, Group, OutputType, Recipe, TaskSpec
from teamflow.recipe.templates.template import Context, Expression, LookupPath, Template
from teamflow.recipe.unknown import Unknown, has_unknown
from teamflow.text import one_line

# What these keys give when they can't be worked out. A task is shown, and a loop has one round.
_GUESSES: dict[str, Any] = {
    "when": True,
    "until": True,
    "give_up_when": False,
    "answer": "text",
    "from_inputs": 1,
}


class TolerantTemplate(Expression):
    """Stands in for a template or an expression."""

    __slots__ = ("_guess", "_original", "has_guessed")

    def __init__(self, original: Template, guess: Any) -> None:
        Template.__init__(self, original)
        self.source = original.source
        self.has_guessed = False
        self._original = original
        self._guess = guess

    def reads_unknown(self, context: Context) -> bool:
        return any(has_unknown(_look_up(each.chain, context)) for each in self.mentions)

    def render(self, context: Context) -> Any:
        if not self.reads_unknown(context):
            return self._original.render(context)
        if self._guess is not None:
            self.has_guessed = True
            return self._guess
        if isinstance(self.source, dict):
            return {key: _render_part(part, context) for key, part in self.source.items()}
        if isinstance(self.source, list | tuple):
            return [_render_part(part, context) for part in self.source]
        if self.chain and None not in self.chain:  # A list may be known although its items aren't.
            return _look_up(self.chain, context)
        if self.single:
            return Unknown.named(one_line(self.source.strip("{} \n"), 60))
        return self.text(context)

    def text(self, context: Context) -> str:
        if not self.reads_unknown(context):
            return self._original.text(context)
        try:
            return Unknown(self._original.text(context))
        except TeamflowError:  # It does more with the value than show it.
            return Unknown(self.source)


class TolerantItems(TolerantTemplate):
    """A `for_each`. A list that isn't known has one item, which stands for them all."""

    __slots__ = ()

    def gives_unknown(self, context: Context) -> bool:
        return self.reads_unknown(context) and isinstance(super().render(context), Unknown)

    def render(self, context: Context) -> Any:
        items = super().render(context)
        return list(items) if isinstance(items, Unknown) else items


def _render_part(part: Any, context: Context) -> Any:
    if not isinstance(part, Template):
        part = Template(part)
    return TolerantTemplate(part, guess=None).render(context)


def _look_up(chain: LookupPath, context: Context) -> Any:
    """The value at the end of a lookup, or the one from which the template picks as it runs."""
    value: Any = context
    for step in chain:
        if step is None:
            break
        is_field = isinstance(value, Mapping) and step in value
        is_item = isinstance(value, list) and step in range(-len(value), len(value))
        if is_field or is_item or isinstance(value, Unknown):
            value = value[step]
        else:
            return None
    return value


def tolerating_unknowns(recipe: Recipe) -> Recipe:
    copy: Recipe = _Copier(recipe).copy(recipe, key="")
    return copy


class _Copier:
    """Copies one recipe. It goes by the dataclasses' fields, so that no new key is missed."""

    def __init__(self, recipe: Recipe) -> None:
        self._teammates = list(recipe.teammates)
        # Tasks that share a template must still do so, since that is how a default is told.
        self._templates: dict[int, Template] = {}

    def copy(self, value: Any, key: str) -> Any:
        """`key` is the name of the field that holds the value."""
        if key in ("output_type", "texts") or isinstance(value, OutputType):
            return value
        if isinstance(value, Template):
            return self._copy_template(value, key)
        if isinstance(value, dict):
            return {name: self.copy(part, key) for name, part in value.items()}
        if type(value) is tuple:
            return tuple(self.copy(part, key) for part in value)
        if is_dataclass(value) and not isinstance(value, type):
            return self._copy_fields(value)
        return value

    def _copy_fields(self, value: Any) -> Any:
        if isinstance(value, ChildRecipe):
            return ChildRecipe(tolerating_unknowns(value.recipe), self.copy(value.arguments, ""))
        copied = {
            each.name: self.copy(getattr(value, each.name), each.name) for each in fields(value)
        }
        if isinstance(value, Agent):
            guess = self._teammates if value.panel else self._teammates[:1]
            copied["teammates"] = tuple(TolerantTemplate(each, guess) for each in value.teammates)
        if isinstance(value, Approval):
            copied["default"] = None  # Its choices may not be known.
        if isinstance(value, TaskSpec) and isinstance(value.work, Group | ChildRecipe | Approval):
            copied["output"] = OutputType()  # The scheduler would check the unknown against it.
        return replace(value, **copied)

    def _copy_template(self, template: Template, key: str) -> Template:
        if not template.mentions:
            return template
        if id(template) not in self._templates:
            kind = TolerantItems if key == "for_each" else TolerantTemplate
            self._templates[id(template)] = kind(template, _GUESSES.get(key))
        return self._templates[id(template)]
