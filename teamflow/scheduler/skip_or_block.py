"""Whether a task is skipped or blocked, given what became of its needs, and its `when`."""

from teamflow.recipe import structure
from teamflow.results import Status, TaskKind
from teamflow.scheduler.nodes import EffectOnDependants, TaskEnding, TaskNode


def ending_from_needs(node: TaskNode) -> TaskEnding | None:
    """How a task ends without running, now that its needs have ended. None if it may run."""
    needs = [need for need in node.needs if need not in node.context.ignored_needs]
    if not needs:
        return None
    worst = max(needs, key=lambda need: need.effect)
    if node.is_item and _lets_the_next_item_run(worst):
        return None
    if worst.effect is EffectOnDependants.BROKEN:
        return TaskEnding(Status.BLOCKED, worst.effect, _blame(worst))
    if worst.effect is EffectOnDependants.REFUSED:
        return TaskEnding(Status.SKIPPED, worst.effect, _blame(worst))
    if any(need.effect is EffectOnDependants.DONE for need in needs):
        return None
    reason = _blame(worst)
    if len(needs) > 1:
        reason += ", and its other needs did not run either"
    return TaskEnding(Status.SKIPPED, worst.effect, reason)


def _lets_the_next_item_run(item: TaskNode) -> bool:
    """In an ordered `for_each`, only a refusal or a failure that counts stops the rest."""
    if item.status is Status.FAILED and structure.least_items(item.task):
        return True
    return item.effect < EffectOnDependants.REFUSED


def _blame(need: TaskNode) -> str:
    return f"needs {need.id}, which {_what_became_of(need)}"


def _what_became_of(need: TaskNode) -> str:
    if need.status is Status.FAILED:
        return "failed"
    if need.status is not Status.COMPLETED:
        return f"was {need.status}"
    if need.effect is EffectOnDependants.BROKEN:
        return "ran after a failure"
    if need.effect is not EffectOnDependants.REFUSED:
        return "ran though it was not needed"
    if need.result.verdict:
        return "gave up" if need.kind is TaskKind.REPEAT else "was refused"
    return "follows a refusal"


def ending_from_when(node: TaskNode) -> TaskEnding | None:
    """How a task ends if its `when` is false. None if it may run."""
    when = node.task.when
    if when is None:
        return None
    # A `when` that mentions `item` is judged for each item, and any other once for the whole task.
    is_about_items = node.task.for_each is not None and "item" in when.names
    is_judged_here = node.is_item if is_about_items else node.declared
    if not is_judged_here or when.holds(node.template_variables()):
        return None
    reason = f"`when` is false: {when.source}"
    mentioned = (node.context.scope.find(name, node.task) for name in when.tasks)
    if any(need.effect is EffectOnDependants.LOST for need in mentioned):
        return TaskEnding(Status.SKIPPED, EffectOnDependants.LOST, reason)
    return TaskEnding.skipped(reason)
