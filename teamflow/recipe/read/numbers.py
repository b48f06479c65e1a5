"""Reads the keys that take a number or a time, which a template over the inputs may stand for."""

from collections.abc import Iterable

from teamflow.recipe.read.context import BEFORE_RUN, Keys, ReadContext, TemplateScope
from teamflow.recipe.templates.template import Template, is_template
from teamflow.recipe.values import KeyPath

_TYPES = frozenset({"number", "string"})


def take_templates(
    context: ReadContext,
    keys: Keys,
    where: KeyPath,
    names: Iterable[str],
    scope: TemplateScope = BEFORE_RUN,
) -> tuple[Keys, dict[str, Template]]:
    """Split off those of the named keys that are templates, for `recipe/numbers.py` to fill in."""
    templates = {}
    for name in names:
        if not is_template(keys.get(name)):
            continue
        templates[name] = context.template(keys[name], (*where, name), scope, _TYPES)
        if templates[name].names & (scope.names.keys() - BEFORE_RUN.names.keys()):
            message = f"'{name}' is worked out before the run, so it can use only inputs and env."
            context.document.report((*where, name), message)
    if not templates:
        return keys, templates
    return {name: value for name, value in keys.items() if name not in templates}, templates
