"""The files with which a worktree starts, if its task gives it `from` or `patch`."""

from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.recipe.workspace import WorktreeStart
from teamflow.runner.context import RunContext
from teamflow.runner.worktrees.bases import note_origin, origin_of, restore_bases
from teamflow.runner.worktrees.unfinished import SavedFiles
from teamflow.workspace import Repository
from teamflow.workspace.bases import Base
from teamflow.workspace.conflicts import merged_tree
from teamflow.workspace.patches import make_patch
from teamflow.workspace.result_branches import HEADS, record_name


async def base_at_ref(run: RunContext, checkout: Repository, ref: str) -> Base:
    """The commit that a ref named when this run first looked, whatever it names now."""
    name = f"worktrees/refs/{digest(_place_in_run(run, checkout), ref)}"
    is_own_branch = run.writer.load(record_name(HEADS + ref))  # Only this run moves it.
    if is_own_branch or run.writer.load(name) is None:
        commit, branch = await _look_up(checkout, ref)
        if is_own_branch:  # Work that is added to it has the same goal as the work before.
            branch, _ = origin_of(run, await checkout.resolve(f"{commit}^"))
        if is_own_branch or run.writer.load(name) is None:  # Another task may have been quicker.
            note_origin(run, commit, branch, is_pinned=True)
            run.writer.save(name, commit)
    commit = run.writer.load(name)
    if not await checkout.resolve(commit):
        raise TeamflowError(f"This run took '{ref}' to be commit {commit[:12]}, which is gone.")
    return Base(commit, commit)


def _place_in_run(run: RunContext, checkout: Repository) -> str:
    """Tells a run's repositories apart, even after the project has been moved."""
    cwd = run.cwd.resolve()
    return str(checkout.root.relative_to(cwd)) if checkout.root.is_relative_to(cwd) else "."


async def _look_up(checkout: Repository, ref: str) -> tuple[str, str | None]:
    """A ref's commit, and its name if it is a branch. A clone in CI may have only origin's."""
    for spelling in (ref, f"refs/remotes/origin/{ref}"):
        if commit := await checkout.resolve(spelling):
            return commit, await _branch_named(checkout, spelling)
    raise TeamflowError(
        f"`worktree.from` is '{ref}', which is no branch, tag or commit in {checkout.root}. "
        "If a remote has it, fetch it and resume."
    )


async def _branch_named(checkout: Repository, ref: str) -> str | None:
    full_name = ("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref)
    match (await checkout.line(*full_name)).split("/"):
        case ["refs", "heads", *parts] | ["refs", "remotes", _, *parts]:
            return "/".join(parts)
    return None


async def starting_files(
    run: RunContext, source: Repository, base: Base, start: WorktreeStart
) -> SavedFiles:
    """The base with the patch merged in. A conflict is left in the files."""
    if not start.patch:
        return SavedFiles(base.name, "", "")
    tree = await base.tree(source)
    await restore_bases(run, start.patch, source)
    try:
        merged = await merged_tree(source, tree, start.patch)
    except TeamflowError as error:
        raise TeamflowError(f"`worktree.patch`: {error}") from None
    return SavedFiles(base.name, await make_patch(source, tree, merged), "")
