"""Warns of two mistakes that end a loop in its first round."""

from teamflow import graph
from teamflow.recipe.model import Shell
from teamflow.recipe.read.context import ReadContext, TaskPath, TemplateUse, key_path_of
from teamflow.recipe.read.tasks import TaskReader
from teamflow.recipe.templates.mentions import Mention, format_lookup


def warn_of_loop_mistakes(context: ReadContext, reader: TaskReader) -> None:
    """Call this only once every mention is known to lead somewhere."""
    for use in context.uses:
        if "round" in use.scope.names:
            _warn_of_unguarded_previous(context, reader, use)
            _warn_of_missing_ok_codes(context, reader, use)


def _warn_of_unguarded_previous(context: ReadContext, reader: TaskReader, use: TemplateUse) -> None:
    unguarded = [
        mention
        for mention in use.template.mentions
        if _is_about_an_earlier_round(mention) and not mention.is_guarded
    ]
    if not unguarded or _may_sit_out_first_round(reader, use):
        return
    lookup = format_lookup(unguarded[0].chain)
    message = (
        "`previous` is undefined in the first round, so this fails there. "
        f"Write `{lookup} | default('')`, or test `previous is defined` first."
    )
    context.warn_of_mention(use, unguarded[0], message)


def _is_about_an_earlier_round(mention: Mention) -> bool:
    return mention.chain[0] == "previous" or mention.chain[:2] == ("outer", "previous")


def _may_sit_out_first_round(reader: TaskReader, use: TemplateUse) -> bool:
    """Whether a `when` goes by the round: the task's own, a group's around it, or a need's."""
    loop = use.scope.names["previous"]
    if "outer" in use.template.names:  # the inner loop itself may sit out a round of the outer
        loop = ()
    task = use.scope.task
    task_and_groups = [task[:length] for length in range(len(loop) + 1, len(task) + 1)]
    for path in graph.with_needs(reader.needs, task_and_groups):
        when = reader.tasks[path].when
        if when and when is not use.template and when.names & {"round", "previous", "outer"}:
            return True
    return False


def _warn_of_missing_ok_codes(context: ReadContext, reader: TaskReader, use: TemplateUse) -> None:
    """A command that fails ends the loop, so no condition ever sees its exit code."""
    task = reader.tasks[use.scope.task]
    is_until = task.repeat and use.template is task.repeat.until
    is_when = use.template is task.when and not task.always
    if not is_until and not is_when:
        return
    for mention in use.template.mentions:
        command = _command_tested_by(mention, reader, use)
        if command is None or "ok_codes" in context.document.keys(key_path_of(command)):
            continue
        message = (
            f"This tests the exit code of '{command[-1]}', but any code other than 0 fails that "
            f"task and ends the loop. Add `ok_codes: [0, 1]` to '{command[-1]}'."
        )
        context.warn_of_mention(use, mention, message)


def _command_tested_by(mention: Mention, reader: TaskReader, use: TemplateUse) -> TaskPath | None:
    """The shell task whose exit code is mentioned, if its failure would end the loop."""
    chain = mention.chain
    if chain[0] != "tasks" or chain[2:] != ("exit_code",):
        return None
    path = reader.names.find(str(chain[1]), use.scope)
    loop = use.scope.names["round"]
    if path is None or path[: len(loop)] != loop:
        return None
    task = reader.tasks[path]
    if task.optional or not isinstance(task.work, Shell):
        return None
    return path
