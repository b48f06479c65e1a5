"""Gives the user the branches and tags that a task makes, and never moves one of their own."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from teamflow.workspace.git import Repository
from teamflow.workspace.histories import UNBORN, ids_among, is_symbolic, objects_between

# For each ref of the user's that came from one worktree: its name in the worktree, and the ids
# that it has been given. Once it holds any other id, the user has made it their own.
Given = dict[str, tuple[str, list[str]]]


def is_ours(given: Given, name: str, target: str | None) -> bool:
    """Whether the user's ref `name` came from the worktree, and they haven't moved it since."""
    if name not in given:
        return False
    _, given_ids = given[name]
    return target in given_ids


async def give_refs(
    task: Repository,
    user: Repository,
    refs: Mapping[str, str],
    given: Given,
    remember: Callable[[Given], None],
) -> dict[str, str]:
    """Put `refs` in the user's repository, and return the name under which each new one went."""
    wanted = {name: target for name, target in refs.items() if _is_for_the_user(name, target)}
    if not wanted:
        return {}
    user_refs = _UserRefs(user, await user.refs(), await checked_out_branches(user), given)
    await copy_objects(task, user, ids_among(user_refs.targets.values()), wanted.values())

    new_names = {}
    for name, target in wanted.items():
        user_name = await user_refs.choose_name(name, target)
        if user_name is None:
            continue
        old_target = user_refs.targets.get(user_name)
        # It is remembered first, or after a kill the ref would be taken for the user's own.
        given[user_name] = (name, [old_target, target] if old_target else [target])
        remember(given)
        await user.git("update-ref", "-m", "teamflow", user_name, target, old_target or "")
        user_refs.targets[user_name] = target
        if not old_target:
            new_names[name] = user_name
    return new_names


def _is_for_the_user(name: str, target: str) -> bool:
    is_branch_or_tag = name.startswith(("refs/heads/", "refs/tags/"))
    return is_branch_or_tag and name != UNBORN and not is_symbolic(target)


async def copy_objects(
    task: Repository, user: Repository, known: Iterable[str], tips: Iterable[str]
) -> None:
    ids = await objects_between(task, known, tips)
    if ids:
        pack = await task.git("pack-objects", "--stdout", "--quiet", stdin=ids)
        await user.git("unpack-objects", "-q", stdin=pack)


@dataclass
class _UserRefs:
    """The refs of the user's repository, and which of them may not be moved."""

    repository: Repository
    targets: dict[str, str]
    checked_out: set[str]
    given: Given

    async def choose_name(self, name: str, target: str) -> str | None:
        """The ref to set to `target`, or None if the user already has that commit under it."""
        for candidate in candidate_names(name, self.targets):
            current = self.targets.get(candidate)
            if current == target:
                return None
            if current is None or self._came_from(name, candidate):
                if candidate not in self.checked_out:
                    return candidate
            elif await self.repository.succeeds("merge-base", "--is-ancestor", target, current):
                return None  # They have built on it.
        return None

    def _came_from(self, name: str, user_name: str) -> bool:
        """Whether `user_name` is the worktree's ref `name`, as it was last given."""
        if not is_ours(self.given, user_name, self.targets[user_name]):
            return False
        name_in_worktree, _ = self.given[user_name]
        return name_in_worktree == name


def candidate_names(name: str, taken: Collection[str]) -> Iterator[str]:
    """The names to try. git can't have both `fix` and `fix/typo`, since one is a folder's name."""
    if any(name.startswith(f"{other}/") for other in taken):
        _, kind, short_name = name.split("/", 2)
        name = f"refs/{kind}/{short_name.replace('/', '-')}"
        first = [f"{name}-teamflow"]
    else:
        first = [name, f"{name}-teamflow"]
    numbered = (f"{name}-teamflow-{number}" for number in itertools.count(2))
    for candidate in itertools.chain(first, numbered):
        if not any(other.startswith(f"{candidate}/") for other in taken):
            yield candidate


async def checked_out_branches(user: Repository) -> set[str]:
    """The branches that any of the user's work trees is on."""
    listed = await user.git("worktree", "list", "--porcelain")
    lines = os.fsdecode(listed).split("\n")
    return {line.removeprefix("branch ") for line in lines if line.startswith("branch ")}
