"""The `commit` action: a patch becomes one commit on a branch, and the checkout stays as it is."""

from collections.abc import Mapping
from typing import Any

from teamflow.actions.contract import ActionContext, ActionResult, CommitContext
from teamflow.conflict_markers import SET_ASIDE, files_in_conflict
from teamflow.errors import TeamflowError
from teamflow.fingerprints import digest
from teamflow.task_ids import without_rounds
from teamflow.workspace import Repository
from teamflow.workspace.bases import Base, empty_tree
from teamflow.workspace.conflicts import merged_tree
from teamflow.workspace.git import GitError
from teamflow.workspace.patches import make_patch
from teamflow.workspace.result_branches import (
    HEADS,
    WantedCommit,
    branch_ref,
    choose_branch,
    identity,
    make_commit,
    record_name,
)


async def run(arguments: Mapping[str, Any], context: ActionContext) -> ActionResult:
    committing = context.committing
    assert committing is not None
    user = await Repository.find(committing.folder)
    wanted_ref = await branch_ref(user, arguments["branch"])
    message = arguments["message"].strip()
    if not message:
        raise TeamflowError("The commit's message is empty.")
    with user.for_now() as scratch:
        base, base_branch = await committing.find_base(scratch)
        output: dict[str, Any] = {"committed": False, "branch": None, "commit": None}
        output |= {"base": base.head, "base_branch": base_branch}
        tree = await _tree_to_commit(scratch, base, arguments["patch"])
        if tree is None:
            gap = f"Nothing was committed to {_short(wanted_ref)}: the patch changes nothing"
            return ActionResult(output, gaps=[gap])
        env, is_known = await identity(user, context.env)
        maker = _BranchMaker(user, scratch, committing, WantedCommit(tree, base.head, message), env)
        ref, commit = await maker.put_on(wanted_ref)
    notice = [f"Committed {commit[:12]} to the branch {_short(ref)}."]
    if ref != wanted_ref:
        notice.append(f"The name {_short(wanted_ref)} is taken.")
    if base.changes or base.withheld:
        notice.append("It leaves out the uncommitted work that the worktree started with.")
    if not is_known:
        notice.append("It is in teamflow's name, since git has no user.name or user.email.")
    output |= {"committed": True, "branch": _short(ref), "commit": commit}
    return ActionResult(output, notice=" ".join(notice))


async def _tree_to_commit(scratch: Repository, base: Base, patch: str) -> str | None:
    """The base's commit with the patch, and none of the user's own work. None if it is the same."""
    if not patch.strip():
        return None
    if names := files_in_conflict(patch):
        raise TeamflowError(f"The patch has an unresolved conflict in {', '.join(names)}.")
    committed = await scratch.resolve(base.head or await empty_tree(scratch), "tree")
    assert committed is not None
    tree = await merged_tree(scratch, committed, patch)
    if names := files_in_conflict(await make_patch(scratch, committed, tree)):
        raise TeamflowError(_explain_conflict(base, names))
    return None if tree == committed else tree


def _explain_conflict(base: Base, names: list[str]) -> str:
    files = ", ".join(name.removesuffix(SET_ASIDE) for name in names)
    if not base.changes and not base.withheld:
        return f"The patch doesn't apply to the commit that is checked out, in {files}."
    return (
        f"The patch builds on uncommitted work in {files}, which a commit must leave out. To keep "
        "both, run `teamflow patch TASK | git apply` at the repository's root. To have a worktree "
        "start without that work, give it `from: HEAD`."
    )


class _BranchMaker:
    """Gets one commit onto a branch, however often its task is cut off and tried again."""

    def __init__(
        self,
        user: Repository,
        scratch: Repository,
        context: CommitContext,
        wanted: WantedCommit,
        env: Mapping[str, str],
    ) -> None:
        self._user = user
        self._scratch = scratch
        self._saved = context.saved
        self._task = without_rounds(context.task)
        self._wanted = wanted
        self._env = env

    async def put_on(self, wanted_ref: str) -> tuple[str, str]:
        """The branch that has the commit, which may have another name, and the commit."""
        commit = None
        while True:
            ref, current = await choose_branch(self._user, wanted_ref, self._is_usable)
            if current and self._is_wanted(ref, current):
                return ref, current
            commit = commit or await make_commit(self._scratch, self._user, self._wanted, self._env)
            if await self._move(ref, current, commit):
                return ref, commit

    def _is_usable(self, ref: str, current: str, is_checked_out: bool) -> bool:
        if self._is_wanted(ref, current):
            return True
        own = self._own_commits(ref)
        if is_checked_out or current not in own:
            return False
        has_committed_here = any(made["task"] == self._task for made in own.values())
        return has_committed_here or current == self._wanted.parent

    def _is_wanted(self, ref: str, current: str) -> bool:
        made = self._own_commits(ref).get(current)
        return made is not None and made["of"] == digest(self._wanted)

    async def _move(self, ref: str, current: str | None, commit: str) -> bool:
        """Set the branch, unless somebody else has just done so."""
        made = {"task": self._task, "of": digest(self._wanted)}
        # It is remembered first, or after a kill the branch would be taken for the user's own.
        self._saved.save(record_name(ref), self._own_commits(ref) | {commit: made})
        # Another run may hold the branch's lock for a moment.
        update = ("-c", "core.filesRefLockTimeout=5000", "update-ref", "-m", "teamflow")
        try:
            await self._user.git(*update, ref, commit, current or "", env=self._env)
        except GitError:
            others = self._own_commits(ref)
            if others.get(commit) == made:
                del others[commit]
            self._saved.save(record_name(ref), others)
            if await self._user.resolve(ref) == current:
                raise
            return False
        return True

    def _own_commits(self, ref: str) -> dict[str, dict[str, str]]:
        """What this run has put on a branch. Any other commit there makes it somebody else's."""
        return self._saved.load(record_name(ref)) or {}


def _short(ref: str) -> str:
    return ref.removeprefix(HEADS)
