"""Rendering a question, with the choices and the default that it may have."""

from collections.abc import Mapping
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.questions import ANY_TEXT, name_choices
from teamflow.recipe.model import Approval
from teamflow.recipe.values import as_text, described
from teamflow.scheduler.jobs import ApprovalWork


def render_question(approval: Approval, variables: Mapping[str, Any]) -> ApprovalWork:
    text = approval.question.text(variables)
    if approval.answer is None:
        return ApprovalWork(text)
    default = _render_default(approval, variables)
    answer = approval.answer.render(variables)
    if answer == ANY_TEXT:
        return ApprovalWork(text, ANY_TEXT, default)
    choices = _by_name(answer)
    if default is not None and default not in choices:
        names = name_choices(list(choices))
        raise TeamflowError(f"Its default, '{default}', is not one of its choices: {names}.")
    return ApprovalWork(text, choices, default)


def _render_default(approval: Approval, variables: Mapping[str, Any]) -> str | None:
    """A template that gives null, such as an optional input, leaves the question without one."""
    if approval.default is None:
        return None
    default = approval.default.render(variables)
    if default is None:
        return None
    return as_text(default).strip()


def _by_name(choices: Any) -> dict[str, Any]:
    """Each choice under the text that a person types for it."""
    if not isinstance(choices, list):
        raise TeamflowError(f"`answer` must give a list of choices, not {described(choices)}.")
    named: dict[str, Any] = {}
    for choice in choices:
        if not isinstance(choice, str | int | float):
            raise TeamflowError(
                f"A choice must be text or a number, and `answer` gives {described(choice)}. "
                "To take one field of each item, use `| map(attribute='NAME') | list`."
            )
        if name := as_text(choice).strip():
            named.setdefault(name, choice)
    if not named:
        raise TeamflowError("There is nothing to choose from: `answer` gives no choice.")
    return named
