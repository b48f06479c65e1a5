"""Warns of what a recipe adds to its base, if nothing uses it.

Any name is valid under `teammates`, `inputs` and `prompts`. So a change to one that is misspelt, or
that the base has since renamed, makes a new entry, and the run goes on without the change.
"""

from collections.abc import Iterable

from teamflow.errors import suggest
from teamflow.recipe.model import Agent, TaskSpec
from teamflow.recipe.read.context import ReadContext
from teamflow.recipe.values import listed


def warn_of_unused_additions(context: ReadContext, tasks: Iterable[TaskSpec]) -> None:
    document = context.document
    agents = [task.work for task in tasks if isinstance(task.work, Agent)]
    for where, names_in_base in document.added.items():
        match where:
            case ("teammates", str(name)) if not _may_get_work(name, context, agents):
                unused = f"No task is for the teammate '{name}'"
            case ("inputs", str(name)) if not _is_read(name, context):
                unused = f"No template reads the input '{name}'"
            case ("prompts", str(name)) if not _is_included(name, context):
                unused = f"Nothing includes the prompt '{name}'"
            case _:
                continue
        if name in document.keys(where[:1]):  # `--set` may have taken it out again.
            message = f"{unused}, and there was none of that name to change."
            document.warn_of_key(where, f"{message} {suggest(name, names_in_base)}")


def _may_get_work(name: str, context: ReadContext, agents: list[Agent]) -> bool:
    if not agents:  # a standing team
        return True
    for agent in agents:
        # A template may give any name.
        is_named = any(each.source == name or each.mentions for each in agent.teammates)
        if is_named or agent.plan_approval == name:
            return True
    document = context.document
    for teammate in document.keys(("teammates",)):
        can = listed(document.data(("teammates", teammate, "can")))
        if "delegate" in can or "message" in can:
            return True
    return False


def _is_read(name: str, context: ReadContext) -> bool:
    lookups = {mention.chain[:2] for use in context.uses for mention in use.template.mentions}
    # The last two stand for all the inputs, and for one whose name the run works out.
    return not lookups.isdisjoint([("inputs", name), ("inputs",), ("inputs", None)])


def _is_included(name: str, context: ReadContext) -> bool:
    """An `include` always has its prompt's name in quotes."""
    texts = [str(use.template.source) for use in context.uses] + context.prompt_texts
    return any(f'"{name}"' in text or f"'{name}'" in text for text in texts)
