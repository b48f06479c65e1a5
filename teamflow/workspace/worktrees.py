"""A task's worktree: a separate repository that borrows the user's objects.

It has a copy of the user's refs and settings, so nothing that a task does with git reaches theirs.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import trio

from teamflow.errors import TeamflowError
from teamflow.workspace import hide_uncommitted, histories, removal
from teamflow.workspace.bases import Base, empty_tree
from teamflow.workspace.git import (
    TASKS_GIT_DIR,
    GitError,
    Repository,
    borrow,
    both,
    private_folder,
    records,
    within,
)
from teamflow.workspace.git_settings import copy_settings
from teamflow.workspace.histories import History, Objects
from teamflow.workspace.omissions import Omissions, find_omissions, ignored_paths
from teamflow.workspace.patches import make_patch, patched_tree
from teamflow.workspace.snapshots import CANARY, copy_out, write_tree
from teamflow.workspace.spares import CHECK_CHANGE_TIMES, CheckedOut, Spare

# The rest of a git directory is the state of its refs, its index and any unfinished command.
_KEPT_BY_A_RESET = ("objects", "config", "info", "hooks", "modules", "git-crypt", "crypt")


@dataclass
class _Start:
    """What a worktree was last reset to. It is also on disk, for the runner that follows a kill."""

    head: str | None = None
    tree: str = ""  # the base's
    new_files: list[str] = field(default_factory=list)  # the user's untracked ones
    borrowed: dict[str, str] = field(default_factory=dict)  # the refs that were copied
    # What `workspace` has put there. These outlast a reset, as the files do.
    copied: list[str] = field(default_factory=list)
    set_up: list[str] = field(default_factory=list)


class Worktree:
    """A task's files and repository. `create` makes one with no files, and `reset` fills it."""

    def __init__(self, origin: Repository, path: Path) -> None:
        self.origin = origin
        self.path = path
        self.private = private_folder(path)
        self.last_patch = ""
        git_dir = self.private / TASKS_GIT_DIR
        self.repository = Repository(path, git_dir, git_dir)
        self.as_task = replace(self.repository, as_task=True)
        self._start = _Start()
        self._has_files = True  # unless `create` has made it
        self._checked_out: CheckedOut | None = None  # None if its files can't serve as a spare

    @classmethod
    async def create(cls, origin: Repository, path: Path) -> Worktree:
        """Make an empty worktree at `path`, in place of whatever is there."""
        worktree = cls(origin, path.resolve())
        removal.refuse_if_inside(origin, worktree.path)
        await worktree.remove()
        git_dir = worktree.repository.git_dir
        borrow(git_dir / "objects", [origin.common_dir / "objects"])
        borrow(worktree.private / "objects", [git_dir / "objects"])
        History.at(None).write(git_dir, {})
        await copy_settings(origin, git_dir)
        hide_uncommitted.configure(worktree.private, git_dir)
        worktree.path.mkdir()
        worktree._has_files = False
        return worktree

    @classmethod
    def adopt(cls, origin: Repository, path: Path) -> Worktree:
        """The worktree that a killed runner left, as it is."""
        worktree = cls(origin, path)
        saved = (worktree.private / "start.json").read_text()
        worktree._start = _Start(**json.loads(saved))
        worktree.unlock()
        return worktree

    @property
    def source(self) -> Repository:
        """The checkout that it is made from. Objects that are made through this land here."""
        return self.origin.apart(self.private / "objects")

    async def reset(
        self,
        base: Base,
        patch: str = "",
        history: History | None = None,
        borrowed: Mapping[str, str] | None = None,
        find_spare: Callable[[], Awaitable[Spare | None]] | None = None,
    ) -> None:
        """Go to `base` with `patch` applied. Ignored files, such as a build's, stay.

        With `find_spare`, the first reset uses a spare if there is one, and it can leave a spare.
        """
        history = history or History.at(base.head)
        base_tree = await base.tree(self.source)
        borrowed = dict(borrowed or {})
        self._start = replace(self._start, head=base.head, tree=base_tree, borrowed=borrowed)
        self._reset_git_dir(history)
        tree = await patched_tree(self.repository, base_tree, patch)
        had_files = self._has_files
        self._has_files = True
        self._checked_out = None
        if find_spare and not had_files and not self.repository.may_be_sparse:
            await self._check_out_over(await find_spare(), tree)
        else:
            await self._check_out(tree)
        if patch and self.repository.may_be_sparse:
            await self._check_out_beyond_sparse_part(tree)
        self.last_patch = patch
        self._link_to_git_dir()
        await self._reset_tasks_index(history, tree)
        await self._hide_uncommitted()
        self._save_start()

    async def _check_out(self, tree: str) -> None:
        await self.repository.git("read-tree", "--reset", "-u", tree)
        await self.repository.git("clean", "-ffdq")

    async def _check_out_over(self, spare: Spare | None, tree: str) -> None:
        """Fill an empty worktree, and write only those files that the spare lacks."""
        if spare:
            try:
                await trio.to_thread.run_sync(spare.move_into, self.path, self.repository.index)
            except (OSError, TeamflowError):  # A task has left something that can't be deleted.
                await self._empty()
        await self.repository.git(*CHECK_CHANGE_TIMES, "read-tree", "--reset", "-u", tree)
        attributes = await self.repository.git("ls-files", "--stage", "--", "*.gitattributes")
        if spare and attributes != spare.checked_out.attributes:
            await self._empty()
            await self.repository.git("read-tree", "--reset", "-u", tree)
        folders = records(await self.repository.git("ls-tree", "-rdz", "--name-only", tree))
        clock = self.private / "checked-out"
        self._checked_out = CheckedOut.just_now(self.path, folders, attributes, clock)

    async def _empty(self) -> None:
        await trio.to_thread.run_sync(removal.delete, self.path)
        self.repository.index.unlink(missing_ok=True)
        self.path.mkdir()

    def leave_spare(self, folder: Path) -> Spare | None:
        """Move its files to a new folder, just before it is removed."""
        if self._checked_out is None or self.path.is_symlink():
            return None
        spare = Spare(folder, self._checked_out)
        try:
            folder.mkdir(parents=True)
            self.repository.index.rename(spare.index)
            self.path.rename(spare.files)
        except OSError:  # A task has deleted its own folder, for one.
            return None
        return spare

    async def _check_out_beyond_sparse_part(self, tree: str) -> None:
        """Write the patched files that git has left out, since the task had them before."""
        added_or_edited = ("--diff-filter=d", "--name-only", "-z")
        patched = records(await self.repository.diff(self._start.tree, tree, *added_or_edited))
        missing = [name for name in patched if not os.path.lexists(self.path / name)]
        await copy_out(self.repository, tree, missing, self.path)

    async def _reset_tasks_index(self, history: History, checked_out: str) -> None:
        # The copy knows which files are unchanged, so the task's git needn't read them all.
        shutil.copy2(self.repository.index, self.as_task.index)
        staged = history.staged or history.commit or await empty_tree(self.repository)
        if staged != checked_out:
            await self.as_task.git("read-tree", "--reset", staged)

    async def _hide_uncommitted(self) -> None:
        start = self._start
        committed = start.head or await empty_tree(self.repository)
        uncommitted = await hide_uncommitted.find(self.repository, committed, start.tree)
        await hide_uncommitted.hide(self.repository, uncommitted, committed, start.tree)
        start.new_files = uncommitted.new

    def keep_out(self, *, copied: Iterable[str] = (), set_up: Iterable[str] = ()) -> None:
        """Note ignored paths that are no task's work. A copied one never enters the patch."""
        self._start.copied = sorted({*self._start.copied, *copied})
        self._start.set_up = sorted({*self._start.set_up, *set_up})
        self._save_start()

    async def patch(self) -> str:
        """Every change since the base, committed or not."""
        patch, _ = await self.survey()
        return patch

    async def survey(self) -> tuple[str, Omissions]:
        """The patch, and what it leaves out."""
        start = self._start
        with self.repository.for_now() as repository:
            if start.new_files and not (self.path / CANARY).exists():
                before = await patched_tree(repository, start.tree, self.last_patch)
                await hide_uncommitted.put_back_swept(repository, start.new_files, before)
            tree, ignored = await both(
                write_tree(repository, nested=True, leave_out=start.copied),
                ignored_paths(repository),
            )
            self.last_patch = await make_patch(repository, start.tree, tree)
            commits = [start.tree]
            if start.head:
                commits.append(start.head)
            is_prepared = within(start.copied + start.set_up)
            omissions = await find_omissions(repository, commits, tree, ignored, is_prepared)
        return self.last_patch, omissions

    async def history(self) -> History | None:
        """The task's commits, branches, stash and staged changes, if it has any."""
        history = await History.read(self.as_task, self._start.borrowed)
        if history == History.at(self._start.head):
            return None
        return history

    async def objects_of(self, history: History, earlier: History | None) -> Objects:
        """What `history` needs that neither `earlier` nor the user's repository has."""
        known = histories.ids_among(self._start.borrowed.values())
        known += History.at(self._start.head).tips
        if earlier:
            known += earlier.tips
        if history.staged and self._start.head:
            # git spares a commit's files only for that commit's children, and a tree is none.
            known.append(f"{self._start.head}^{{tree}}")
        ids = await histories.objects_between(self.as_task, known, history.tips)
        return await histories.read_objects(self.as_task, ids)

    async def borrow_new(self, refs: Mapping[str, str]) -> None:
        """Take in the refs that have appeared since the reset, as other tasks' branches do."""
        new = refs.keys() - self._start.borrowed.keys()
        if new:
            new -= (await self.as_task.refs()).keys()
        for name in sorted(new):
            with suppress(GitError):  # the task has a ref whose name is in the way
                await self.as_task.git("update-ref", name, refs[name], "")
                self._start.borrowed[name] = refs[name]
                self._save_start()

    def unlock(self) -> None:
        """Remove the locks that a git command leaves if it is killed. None may be running."""
        git_dir = self.repository.git_dir
        locks = [*self.private.glob("*.lock"), *git_dir.glob("*.lock")]
        locks += git_dir.glob("refs/**/*.lock")
        for lock in locks:
            lock.unlink(missing_ok=True)

    async def remove(self) -> None:
        await trio.to_thread.run_sync(removal.delete, self.private)
        await removal.remove(self.origin.common_dir, self.path)

    def _reset_git_dir(self, history: History) -> None:
        git_dir = self.repository.git_dir
        for entry in git_dir.iterdir():
            if entry.name not in _KEPT_BY_A_RESET:
                removal.delete(entry)
        self.unlock()
        history.write(git_dir, self._start.borrowed)
        shallow = self.origin.common_dir / "shallow"
        if shallow.exists():
            shutil.copy(shallow, git_dir)

    def _link_to_git_dir(self) -> None:
        removal.delete(self.path / ".git")
        (self.path / ".git").write_bytes(b"gitdir: %s\n" % os.fsencode(self.repository.git_dir))

    def _save_start(self) -> None:
        draft = self.private / "start.draft"
        draft.write_text(json.dumps(asdict(self._start)))
        draft.replace(self.private / "start.json")
