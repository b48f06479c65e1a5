"""Everything that teamflow does with git: snapshots, worktrees, patches and content hashes.

Nothing here changes the user's index or stash. Only a patch that is applied changes their files,
and only the branches and tags that a task or a `commit` makes are added to their refs.

Read `git.py` first, which runs git, and then `worktrees.py`. The rest, by subject:

- What a worktree starts from: `snapshots.py`, `bases.py`, `secret_files.py`, `bundles.py`;
  `conflicts.py` for a patch that it starts with.
- What a task finds there: `git_settings.py`; `hide_uncommitted.py` and its filter;
  `task_variables.py`, with `virtualenvs.py` and `import_hook.py`; `copied_files.py` and
  `set_up_files.py`.
- What comes back: `patches.py`, with `merging.py` and `renames.py`; `histories.py`, `branches.py`
  and `omissions.py`. Then `removal.py` deletes the worktree, or `spares.py` keeps its files for
  the next one.
- What the `commit` action does: `result_branches.py`.
- What the cache depends on: `digests.py` and `patterns.py`.
"""

from teamflow.workspace.bundles import bundle, unbundle
from teamflow.workspace.digests import NO_FILES, files_digest
from teamflow.workspace.git import Repository, head, repository_root
from teamflow.workspace.patches import apply_patch
from teamflow.workspace.removal import remove_worktrees
from teamflow.workspace.worktrees import Worktree

__all__ = [
    "NO_FILES",
    "Repository",
    "Worktree",
    "apply_patch",
    "bundle",
    "files_digest",
    "head",
    "remove_worktrees",
    "repository_root",
    "unbundle",
]
