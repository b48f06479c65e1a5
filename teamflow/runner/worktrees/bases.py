"""The bases of worktrees: the files that each one started from.

They are kept in the run's folder, so that a resume starts from the same files.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.runner.context import RunContext
from teamflow.store.runs.location import checked_out_branch
from teamflow.workspace import Repository
from teamflow.workspace.bases import Base
from teamflow.workspace.secret_files import looks_secret
from teamflow.workspace.snapshots import snapshot_of


async def take_base(
    run: RunContext, repository: Repository, leave_out: Collection[str] = ()
) -> Base:
    """Snapshot a checkout and keep that. `repository` must be `apart` from the user's objects."""
    snapshot = await snapshot_of(repository, leave_out)
    base = await _keep(run, repository, snapshot)
    if base.head and not run.writer.load(_origin_name(base.head)):
        note_origin(run, base.head, checked_out_branch(repository.root))
    return base


def note_origin(
    run: RunContext, commit: str, branch: str | None, *, is_pinned: bool = False
) -> None:
    """Keep which branch a base's commit was taken from, and whether `worktree.from` chose it."""
    known_branch, _ = origin_of(run, commit)
    run.writer.save(_origin_name(commit), {"branch": branch or known_branch, "pinned": is_pinned})


def origin_of(run: RunContext, commit: str | None) -> tuple[str | None, bool]:
    origin = run.writer.load(_origin_name(commit)) or {}
    return origin.get("branch"), origin.get("pinned", False)


async def find_base(run: RunContext, repository: Repository, name: str) -> Base | None:
    """The base that a result's memo names, unless the commit under it is gone."""
    if base := stored_base(run.writer.load, name):
        if base.head and not await repository.resolve(base.head):
            return None
        return base
    # It is a plain commit, or a snapshot that an earlier release left in the user's repository.
    if not await repository.resolve(name):
        return None
    with repository.for_now() as temporary:
        return await _keep(run, temporary, name)


def stored_base(load: Callable[[str], Any], name: str) -> Base | None:
    """A base that had uncommitted work, from a run's saved values."""
    saved = load(_stored_name(name))
    if not saved:
        return None
    return replace(Base(**saved), withheld=tuple(saved["withheld"]))


async def restore_bases(run: RunContext, patch: str, repository: Repository) -> list[str]:
    """Give git the files that a patch was made on, which may never have been committed."""
    trees = []
    for name in _bases_of_makers(run, patch) or _bases_of_makers(run, None):
        with suppress(TeamflowError):  # The patch may well apply without them.
            if base := await find_base(run, repository, name):
                trees.append(await base.tree(repository))
    return trees


async def base_to_commit_on(
    run: RunContext, likely: Collection[str], patch: str, repository: Repository
) -> tuple[Base, str | None]:
    """A patch's own base, with its objects restored, and the branch that it was taken from.

    If tasks with several bases made the patch, one of the `likely` bases is chosen. A patch that no
    worktree made goes on the commit that is checked out.
    """
    names = _bases_of_makers(run, patch)
    if not names:
        await restore_bases(run, patch, repository)
        head = await repository.resolve("HEAD")
        return Base(head or "", head), checked_out_branch(repository.root)
    name = next((name for name in names if name in likely), names[0])
    base = await find_base(run, repository, name)
    if base is None:
        raise TeamflowError(f"The commit that the patch was made on isn't in {repository.root}.")
    await base.tree(repository)
    branch, _ = origin_of(run, base.head)
    return base, branch


def _bases_of_makers(run: RunContext, patch: str | None) -> list[str]:
    """The bases of the tasks that made this very patch, or with None of every worktree."""
    tasks = [task for task in run.scheduler.tasks if task.memo.base]
    if patch is not None:  # A template may have added or dropped a final line break.
        tasks = [task for task in tasks if str(task.patch).rstrip("\n") == patch.rstrip("\n")]
    return list(dict.fromkeys(str(task.memo.base) for task in tasks))


async def _keep(run: RunContext, repository: Repository, commit: str) -> Base:
    base = await Base.of_commit(repository, commit, partial(looks_secret, repository.root))
    if base.name != base.head:  # A plain commit needs no record, since git has it.
        record = asdict(base) | {"withheld": list(base.withheld)}
        run.writer.save(_stored_name(base.name), record, series="bases")
    return base


def _stored_name(name: str) -> str:
    return f"worktrees/bases/{name}"


def _origin_name(commit: str | None) -> str:
    return f"worktrees/origins/{commit}"
