"""Templates and expressions, as the rest of teamflow sees them.

Every string that holds a tag is parsed and rendered by Jinja. Other values are left as they are.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from teamflow.recipe.templates.mentions import LookupPath, Mention
from teamflow.recipe.values import TemplateError, as_text, described
from teamflow.text import shortened

if TYPE_CHECKING:
    from teamflow.recipe.templates.sandbox import CompiledTemplate

__all__ = ["Expression", "LookupPath", "Prompts", "Template", "TemplateError", "is_template"]

Context = Mapping[str, Any]


class Prompts:
    """The texts that `{% include %}` can name.

    Unlike a dict it can be hashed, by identity, so it can key the cache of compiled templates.
    """

    def __init__(self, texts: Mapping[str, str]):
        self.texts = texts


def is_template(value: Any) -> bool:
    """Whether `value` is a string that holds a tag."""
    return isinstance(value, str) and ("{{" in value or "{%" in value)


class Template:
    """Text, or any nesting of lists and mappings whose strings are templates."""

    __slots__ = ("_tree", "mentions", "source")

    def __init__(self, source: Any, prompts: Prompts | None = None):
        mentions: list[Mention] = []
        self.source = source
        self._tree = _compile_tree(source, prompts, mentions)
        self.mentions = tuple(mentions)

    @classmethod
    def literal(cls, value: Any) -> Template:
        """A template that gives `value` as it is, even if that has braces in it."""
        template = Template(None)
        template.source = value
        template._tree = _Literal(value)
        return template

    def fix_names(self, names: Context) -> None:
        """Give some names their values for good, whatever context this text is rendered in."""
        assert isinstance(self._tree, _Tagged)
        self._tree = _Tagged(self._tree.compiled, names)

    @property
    def names(self) -> frozenset[str]:
        """The names that it takes from its context, such as `inputs` and `item`."""
        return frozenset(str(mention.chain[0]) for mention in self.mentions)

    @property
    def tasks(self) -> frozenset[str]:
        """The names of the tasks that it mentions."""
        chains = (mention.chain for mention in self.mentions)
        return frozenset(str(chain[1]) for chain in chains if chain[0] == "tasks")

    @property
    def single(self) -> bool:
        """Whether it is exactly one `{{ }}`, and so may give any type."""
        return isinstance(self._tree, _Tagged) and self._tree.compiled.single

    @property
    def chain(self) -> LookupPath | None:
        """What it looks up, if it does nothing else."""
        if isinstance(self._tree, _Tagged):
            return self._tree.compiled.chain
        return None

    def render(self, context: Context) -> Any:
        """Render it to plain data. A string that is one `{{ }}` keeps its value's type."""
        return _render_tree(self._tree, context)

    def text(self, context: Context) -> str:
        """Render it to text, with JSON for whatever isn't text already."""
        if isinstance(self._tree, _Tagged):
            return self._tree.compiled.text(self._tree.seeing(context))
        return as_text(self.render(context))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r})"


class Expression(Template):
    """One expression, with or without `{{ }}` around it."""

    __slots__ = ()

    def __init__(self, source: str):
        text = source.strip()
        if text.startswith("{{"):
            super().__init__(text)
        elif "}}" in text.partition("{{")[2]:
            raise _not_one_expression(text)
        else:
            super().__init__("{{ " + text + " }}")
        if not self.single:
            raise _not_one_expression(text)
        self.source = text

    def holds(self, context: Context) -> bool:
        """Judge it as a condition. Only a boolean will do, since the text "false" is truthy."""
        value = self.render(context)
        if not isinstance(value, bool):
            raise TemplateError(
                f"`{shortened(self.source)}` must give true or false, but gave {described(value)}. "
                "Compare it with something, as in `... == 'yes'` or `... | length > 0`."
            )
        return value


def _not_one_expression(text: str) -> TemplateError:
    words = text.replace("{{", " ").replace("}}", " ").split()
    return TemplateError(
        "This must be one expression, not text with {{ }} in it. "
        f"Leave the braces out: {shortened(' '.join(words))}"
    )


class _Literal(NamedTuple):
    """A value that rendering doesn't look inside."""

    value: Any


class _Tagged(NamedTuple):
    """A string that holds a tag, as Jinja compiled it."""

    compiled: CompiledTemplate
    fixed_names: Context | None = None

    def seeing(self, context: Context) -> Context:
        if self.fixed_names:
            return {**context, **self.fixed_names}
        return context


def _compile_tree(value: Any, prompts: Prompts | None, mentions: list[Mention]) -> Any:
    """Copy `value` with each template in it compiled, and add what they mention to `mentions`."""
    if is_template(value):
        if "include" not in value:
            prompts = None  # Then every recipe can share one compiled template.
        compiled = _compile(value, prompts)
        mentions.extend(compiled.mentions)
        return _Tagged(compiled)
    if isinstance(value, Template):
        mentions.extend(value.mentions)
        return value._tree
    if isinstance(value, dict):
        return {key: _compile_tree(item, prompts, mentions) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_compile_tree(item, prompts, mentions) for item in value]
    return value


@lru_cache(maxsize=4096)
def _compile(text: str, prompts: Prompts | None) -> CompiledTemplate:
    from teamflow.recipe.templates.sandbox import CompiledTemplate  # Jinja is slow to import.

    compiled = CompiledTemplate(text, prompts.texts if prompts else {})
    for mention in compiled.mentions:
        _require_task_name(mention)
    return compiled


def _require_task_name(mention: Mention) -> None:
    if mention.chain == ("tasks",) or mention.chain[:2] == ("tasks", None):
        raise TemplateError(
            "Name the task, as in tasks.NAME.output: what a task needs must be known "
            "before the run. To choose one, write {'a': tasks.a, 'b': tasks.b}[choice].",
            mention.line,
        )


def _render_tree(tree: Any, context: Context) -> Any:
    if isinstance(tree, _Tagged):
        return tree.compiled.value(tree.seeing(context))
    if isinstance(tree, _Literal):
        return tree.value
    if isinstance(tree, dict):
        return {key: _render_tree(item, context) for key, item in tree.items()}
    if isinstance(tree, list):
        return [_render_tree(item, context) for item in tree]
    return tree
