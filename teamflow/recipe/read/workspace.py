"""Reads `workspace` and a task's `worktree`, and finds whether a recipe uses the notes folder."""

import re
from collections.abc import Iterable, Mapping

from teamflow.recipe.model import ChildRecipe, Shell, TaskSpec
from teamflow.recipe.read.context import BEFORE_RUN, Keys, ReadContext, TemplateScope
from teamflow.recipe.templates.template import Template
from teamflow.recipe.values import KeyPath, listed
from teamflow.recipe.workspace import NOTES_VARIABLE, WorkspaceSpec, WorktreeStartSpec

_ONE_EXPRESSION = re.compile(r"\{\{(?:(?!\}\}).)*\}\}", re.DOTALL)
_INPUT_IN_SCRIPT = re.compile(r"(?<!\$)\{\{ *(?:inputs|env)\.[^{}\n]*\}\}")
_TEXT = frozenset({"string", "null"})


def read_workspace(context: ReadContext, keys: Keys | None) -> WorkspaceSpec | None:
    if keys is None:
        return None
    copy = context.templates(listed(keys.get("copy")), ("workspace", "copy"), BEFORE_RUN)
    return WorkspaceSpec(copy, _read_setup(context, keys.get("setup")))


def _read_setup(context: ReadContext, command: str | list[str] | None) -> Template | None:
    """As with `run`, no value is put into a script. But a value may be the whole script."""
    where = ("workspace", "setup")
    if not command:
        return None
    if isinstance(command, list):
        return context.template(command, where, BEFORE_RUN)
    if _ONE_EXPRESSION.fullmatch(command.strip()):
        return context.template(command.strip(), where, BEFORE_RUN)
    context.warn_of_comment(where)
    if found := _INPUT_IN_SCRIPT.search(command):
        context.document.warn(
            where,
            f"A script is never a template, so {found[0]} reaches the shell as typed. "
            "Write the command as a list, whose items are templates.",
        )
    return Template.literal(command)


def has_worktree(keys: Keys) -> bool:
    return keys.get("worktree") is True or isinstance(keys.get("worktree"), Mapping)


def read_worktree_start(
    context: ReadContext, keys: Keys, where: KeyPath, scope: TemplateScope
) -> WorktreeStartSpec | None:
    given = keys.get("worktree")
    if not isinstance(given, Mapping):
        return None
    templates = {
        key: context.template(value, (*where, "worktree", key), scope, _TEXT)
        for key, value in given.items()
    }
    return WorktreeStartSpec(templates.get("from"), templates.get("patch"))


def uses_notes(context: ReadContext, tasks: Iterable[TaskSpec]) -> bool:
    """Whether the recipe, or one that it calls, names the notes folder."""
    mentions = (mention for use in context.uses for mention in use.template.mentions)
    if any(mention.chain[:2] == ("run", "notes") for mention in mentions):
        return True
    return context.names_notes_variable or any(map(_script_or_child_uses_notes, tasks))


def _script_or_child_uses_notes(task: TaskSpec) -> bool:
    match task.work:
        case Shell(str(script)):
            return NOTES_VARIABLE in script
        case ChildRecipe(recipe):
            return recipe.uses_notes
    return False
