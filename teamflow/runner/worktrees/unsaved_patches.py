"""Finding the patches that would be gone for good if their run were deleted."""

from pathlib import Path

from teamflow import processes
from teamflow.actions.table import traits_of
from teamflow.errors import TeamflowError
from teamflow.results import Status, TaskResult
from teamflow.runner.checkout import checkout_root
from teamflow.store.runs import earlier_results
from teamflow.store.runs.reader import StoredRun


async def tasks_with_only_copies(run: StoredRun) -> list[str]:
    """The tasks with a patch that no action took, and that isn't in the checkout either."""
    unapplied = _tasks_with_unapplied_patches(run)
    if not unapplied:
        return []
    # `run.tasks` has secrets masked, and git needs each patch as it was made.
    exact = run.tasks | {result.id: result for result in earlier_results.results(run.folder)}
    cwd = Path(run.header.cwd)
    return [task for task in unapplied if not await _is_in_checkout(str(exact[task].patch), cwd)]


def _tasks_with_unapplied_patches(run: StoredRun) -> list[str]:
    applied = _applied_tasks(run)
    unapplied = []
    for task in run.tasks.values():
        if not isinstance(task.patch, str) or not task.patch:
            continue
        around = _tasks_around(task, run)
        # A loop or a group has the last patch of its worktree, which outdates those inside it.
        if any(isinstance(outer.patch, str) for outer in around):
            continue
        if not any(each.id in applied for each in (task, *around)):
            unapplied.append(task.id)
    return unapplied


def _tasks_around(task: TaskResult, run: StoredRun) -> list[TaskResult]:
    around = []
    while task.parent in run.tasks:
        task = run.tasks[task.parent]
        around.append(task)
    return around


def _applied_tasks(run: StoredRun) -> set[str]:
    """What the actions that applied or committed a patch rest on, less what the others rest on."""
    applies = [task for task in run.working_tasks if traits_of(task.uses).delivers_patch]
    done = [task for task in applies if task.status is Status.COMPLETED and not task.mocked]
    not_done = [task for task in applies if task.status is not Status.COMPLETED]
    return all_needs(done, run) - all_needs(not_done, run)


def all_needs(tasks: list[TaskResult], run: StoredRun) -> set[str]:
    """What these tasks and those around them need, however indirectly."""
    found: set[str] = set()
    to_visit = list(tasks)
    while to_visit:
        task = to_visit.pop()
        for needing in (task, *_tasks_around(task, run)):
            for need in needing.needs:
                if need in run.tasks and need not in found:
                    found.add(need)
                    to_visit.append(run.tasks[need])
    return found


async def _is_in_checkout(patch: str, cwd: Path) -> bool:
    """Whether the user has applied a patch in some other way."""
    root = checkout_root(cwd)
    if root is None:
        return False
    argv = ["git", "apply", "--reverse", "--check"]
    try:
        finished = await processes.run(argv, cwd=root, stdin=patch.encode(errors="surrogateescape"))
    except TeamflowError:
        return False
    return finished.exit_code == 0
