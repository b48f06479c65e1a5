"""Lays a task's files out in a folder for a person, as one of git's own linked worktrees."""

from pathlib import Path

from teamflow.errors import TeamflowError
from teamflow.workspace.bases import Base
from teamflow.workspace.git import PATHS_FROM_STDIN, Repository
from teamflow.workspace.patches import patched_tree


async def check_out(repository: Repository, base: Base, patch: str, folder: Path) -> None:
    """Put the base in the folder's index and the patch in its files, so `git diff` shows that."""
    if not base.head:
        raise TeamflowError("The repository had no commit yet. `teamflow patch` prints the patch.")
    if not await repository.resolve(base.head):
        raise TeamflowError(
            f"The work was done on commit {base.head[:12]}, which isn't in {repository.root}. "
            "`teamflow patch` prints the patch."
        )
    before = await base.tree(repository)
    after = await patched_tree(repository, before, patch)
    # `--force` takes a path that git still lists, although its folder was deleted.
    add = ("worktree", "add", "--quiet", "--force", "--detach", "--no-checkout")
    await repository.git(*add, str(folder), base.head)
    linked = await Repository.find(folder)
    await linked.git("read-tree", "--reset", "-u", after)
    await linked.git("read-tree", "--reset", before)
    if added := await linked.diff(before, after, "--diff-filter=A", "--name-only", "-z"):
        mark = ("--literal-pathspecs", "add", "--intent-to-add", "--force", *PATHS_FROM_STDIN)
        await linked.git(*mark, stdin=added)
