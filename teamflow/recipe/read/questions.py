"""Reads a task with `ask`: its question, what answers it, and its default."""

import re

from teamflow.questions import ANY_TEXT, name_choices
from teamflow.recipe.model import Approval
from teamflow.recipe.read.context import Keys, ReadContext, TemplateScope
from teamflow.recipe.templates.template import Template, is_template
from teamflow.recipe.values import KeyPath, as_text

# Words with nothing but commas, slashes or spaces between them, as in `answer: yes/no`.
_PLAIN_WORDS = re.compile(r"[\w\s,/-]+")


def read_question(
    context: ReadContext, keys: Keys, where: KeyPath, scope: TemplateScope
) -> Approval:
    document = context.document
    question = context.prompt(keys.get("ask"), (*where, "ask"), scope)
    written = document.keys(where)
    if "answer" not in written:
        if "default" in written:
            message = (
                "'default' goes with 'answer'. To choose a yes or a no, add `answer: [yes, no]`."
            )
            document.report_key((*where, "default"), message)
        return Approval(question)
    if "output" in written:
        message = "A question's output is its answer, so it takes no 'output'."
        document.report_key((*where, "output"), message)
    default = None
    if keys.get("default") is not None:
        default = context.template(keys["default"], (*where, "default"), scope)
        _check_default(context, keys, where)
    return Approval(question, _read_answer(context, keys, (*where, "answer"), scope), default)


def _read_answer(context: ReadContext, keys: Keys, at: KeyPath, scope: TemplateScope) -> Template:
    answer = keys.get("answer", ANY_TEXT)  # If it is missing, it has been refused.
    if answer == ANY_TEXT:
        return Template(ANY_TEXT)
    if isinstance(answer, list):
        _check_choices(context, [as_text(choice).strip() for choice in answer], at)
        return context.template(answer, at, scope)
    if _PLAIN_WORDS.fullmatch(answer) and answer.split()[:1] not in (["item"], ["previous"]):
        message = f"'answer' takes `text` or a list of choices, such as [yes, no], not '{answer}'."
        context.document.report(at, message)
        return Template(ANY_TEXT)
    return context.expression(answer, at, scope, "array")


def _check_choices(context: ReadContext, choices: list[str], at: KeyPath) -> None:
    for index, choice in enumerate(choices):
        if not choice:
            context.document.report((*at, index), "A choice can't be empty.")
        elif choice in choices[:index]:
            context.document.report((*at, index), f"'{choice}' is in 'answer' twice.")


def _check_default(context: ReadContext, keys: Keys, where: KeyPath) -> None:
    """Where a template has a part in it, only the run can tell."""
    if not isinstance(keys.get("answer"), list):
        return
    choices = [as_text(choice).strip() for choice in keys["answer"]]
    default = as_text(keys["default"]).strip()
    if default in choices or any(map(is_template, [default, *choices])):
        return
    message = f"The default, '{default}', is not one of the choices: {name_choices(choices)}."
    context.document.report((*where, "default"), message)
