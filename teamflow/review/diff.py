"""A change from its merge base, with every file either reviewed or omitted for a reason."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teamflow import shipped
from teamflow.errors import TeamflowError
from teamflow.review.bases import merge_base, pull_request_targets
from teamflow.review.changes import Change, blob_sizes, list_changes, read_patches, without
from teamflow.review.shards import shard
from teamflow.workspace import Repository, snapshot
from teamflow.workspace.patterns import matcher

_ARGUMENTS = shipped.schema("actions/diff")["properties"]["with"]["properties"]
SHARD_SIZE: int = _ARGUMENTS["shard_size"]["default"]
LARGEST_PATCH = 300_000  # bytes for one file: about 80,000 tokens, which every backend takes
_LARGEST_FILE = 20_000_000
_LONG_LINE = 160  # a patch weighs at least a line for this many bytes, so shards fit a prompt
_LOCK_SUFFIXES = (".lock", ".lockb", ".lockfile", ".lock.hcl", ".lock.json")
_LOCK_FILES = (
    "go.sum",
    "go.work.sum",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "Package.resolved",
    "pnpm-lock.yaml",
    "pylock.toml",
)


@dataclass(frozen=True)
class Diff:
    output: dict[str, Any]  # as schemas/actions/diff.schema.json describes it
    base_name: str
    gaps: list[str]


async def take_diff(
    cwd: Path,
    env: Mapping[str, str],
    *,
    base: str | None = None,
    head: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    shard_size: int = SHARD_SIZE,
) -> Diff:
    repository = await Repository.find(cwd)
    commit = await _commit(repository, head)
    base_name, start = await merge_base(repository, base, commit, env)
    end = commit if head else await snapshot(cwd)
    if start == end and not base and not head and pull_request_targets(env):
        raise TeamflowError(
            f"The checkout holds '{base_name}' and none of the pull request's commits. "
            "Check out the pull request's head, or give `diff` a `head`."
        )
    changes = sorted(await list_changes(repository, start, end), key=lambda each: each.name)
    omitted = _omit_by_name(changes, include, exclude)
    patches = await _patches(repository, start, end, changes, omitted)
    reviewed = [each for each in changes if each.name not in omitted]
    output = {
        "base": start,
        "head": end,
        "commit": commit,
        "patch": "".join(patches[each.name] for each in reviewed),
        "files": [_entry(each, omitted.get(each.name)) for each in changes],
        "shards": _shards(reviewed, patches, shard_size),
    }
    too_large = [each.path for each in changes if omitted.get(each.name) == "too large"]
    gaps = [f"{path} was not reviewed: its diff is too large" for path in too_large]
    return Diff(output, base_name, gaps)


async def _commit(repository: Repository, head: str | None) -> str:
    if commit := await repository.resolve(head or "HEAD"):
        return commit
    if head:
        raise TeamflowError(f"The head '{head}' isn't in this repository. Check it, or fetch it.")
    raise TeamflowError("The repository has no commit yet, so there is nothing to compare with.")


def _omit_by_name(
    changes: Sequence[Change], include: Sequence[str], exclude: Sequence[str]
) -> dict[bytes, str]:
    included, excluded = matcher(include), matcher(exclude)
    named = {pattern.rpartition("/")[2] for pattern in include}
    omitted = {}
    for change in changes:
        name = change.path.rpartition("/")[2]
        if (include and not included(change.path)) or excluded(change.path):
            omitted[change.name] = "excluded"
        elif (name in _LOCK_FILES or name.endswith(_LOCK_SUFFIXES)) and name not in named:
            omitted[change.name] = "lock file"
        elif change.binary:
            omitted[change.name] = "binary"
    return omitted


async def _patches(
    repository: Repository, start: str, end: str, changes: list[Change], omitted: dict[bytes, str]
) -> dict[bytes, str]:
    """The patches of the files that aren't in `omitted`, to which those too large are added."""
    remaining = [each for each in changes if each.name not in omitted]
    sizes = await blob_sizes(repository, remaining)
    for change in remaining:
        before, after = (sizes.get(blob, 0) for blob in change.blobs)
        if abs(after - before) > LARGEST_PATCH or (change.added and after > _LARGEST_FILE):
            omitted[change.name] = "too large"
    tree = await without(repository, end, [each for each in changes if each.name in omitted])
    patches = await read_patches(repository, start, tree)
    if any(each.name not in patches for each in remaining if each.name not in omitted):
        # Undoing one change undid another, as where a file has become a directory.
        patches = await read_patches(repository, start, end)
    for name, patch in patches.items():
        if len(patch) > LARGEST_PATCH:
            omitted.setdefault(name, "too large")
    return patches


def _entry(change: Change, omitted: str | None) -> dict[str, Any]:
    return {
        "path": change.path,
        "old_path": change.old_path,
        "change": change.kind,
        "added": change.added,
        "deleted": change.deleted,
        "reviewed": omitted is None,
        "omitted": omitted,
    }


def _shards(changes: list[Change], patches: dict[bytes, str], size: int) -> list[dict[str, Any]]:
    texts = [patches[each.name] for each in changes]
    paths = [each.path for each in changes]
    weights = [
        max(change.added + change.deleted, len(text) // _LONG_LINE, 1)
        for change, text in zip(changes, texts, strict=True)
    ]
    return [
        {"files": [paths[i] for i in members], "patch": "".join(texts[i] for i in members)}
        for members in shard(paths, weights, size)
    ]
