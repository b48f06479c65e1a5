"""Whether a resume keeps a task's earlier result, or runs the task again.

Each result has a stamp, which is new whenever its task really runs. A stored fingerprint covers
the task as rendered and the stamps of all that it needs. So one comparison says both that the
task is unchanged and that it rests on the very same results, however many resumes lie between.
"""

from collections.abc import Sequence
from dataclasses import replace

from teamflow.fingerprints import digest
from teamflow.results import TaskResult
from teamflow.scheduler import job_builder
from teamflow.scheduler.bound_recipes import RoutedTeammate
from teamflow.scheduler.nodes import TaskNode
from teamflow.scheduler.output_uses import OutputUse, output_use
from teamflow.scheduler.tree import TaskTree


def new_stamp(node: TaskNode, execution: int) -> str:
    """The stamp of a task whose attempt has just succeeded."""
    result = node.result
    if node.traits.always_computed:
        # It runs in every execution, so its dependants are redone only if it says something new.
        return digest(result.id, (result.output, result.verdict))
    return digest(result.id, (execution, result.attempts))


def keep_earlier_result(
    tree: TaskTree, node: TaskNode, teammates: Sequence[RoutedTeammate] = ()
) -> TaskResult | None:
    """Give a task its earlier result, if that still holds, and return the result as it was stored.

    The task's status stays as it is, for the caller to change.
    """
    earlier = tree.earlier.candidate(node.id, is_past_round=node.context.is_past_round)
    if earlier is None:
        if node.id in tree.earlier.masked:
            tree.tell("It runs again, since a secret was masked in its stored result.", node)
        return None
    if not _still_holds(earlier, node, teammates):
        return None
    worktree = node.context.worktree
    if worktree and not worktree.restore_from(earlier):
        return None
    current = node.result
    node.result = replace(
        earlier,
        kept=True,
        status=current.status,
        usage=current.usage,
        needs=current.needs,
        description=current.description,
        item=current.item,
    )
    return earlier


def _still_holds(earlier: TaskResult, node: TaskNode, teammates: Sequence[RoutedTeammate]) -> bool:
    if node.traits.always_computed:
        return False
    author = next((each for each in teammates if each.name == earlier.teammate), None)
    if teammates and author is None:
        return False
    if earlier.fingerprint != job_builder.build_job(node, author).identity:
        return False
    if earlier.details.get("output_cut"):
        # The output was too large to store whole, which matters if the recipe now reads it.
        return output_use(node) is not OutputUse.READ
    return True
