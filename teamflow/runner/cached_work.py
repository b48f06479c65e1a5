"""A task's `cache` key: reusing an earlier run's output for the same task over the same files."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from teamflow.actions.table import ACTIONS
from teamflow.fingerprints import digest
from teamflow.runner.context import AttemptContext
from teamflow.scheduler.jobs import ActionWork, CachePolicy, Job
from teamflow.store.cache import Cache
from teamflow.text import one_line

if TYPE_CHECKING:
    from teamflow.workspace.digests import Hashed

# The fields of an `AttemptResult` that a cache entry holds. Stored entries depend on these names.
_STORED = ("output", "exit_code", "stderr", "verdict", "gaps", "details")


async def through_cache(
    attempt: AttemptContext,
    policy: CachePolicy,
    work: Callable[[AttemptContext], Awaitable[None]],
) -> None:
    """Fill in the attempt's result from the cache, or else do the work and cache what it gives."""
    job = attempt.job
    files = await _files_to_key_on(attempt, policy)
    if files is None:
        await work(attempt)
        return

    cache = Cache(attempt.run.store.cache_for(attempt.run.cwd), attempt.run.writer.masker)
    key = digest(job.fingerprint, files, policy.sample, *policy.rests_on, *_set_up_by(job))
    if policy.reuse:
        entry = cache.get(key) or await _old_verdict(attempt, policy, cache, files)
        if entry and all(name in entry for name in _STORED):
            _reuse(attempt, entry)
            return

    worktree_before = await _hash_worktree(attempt)
    await work(attempt)
    attempt.run.file_hashes.outdate()
    files_after = await _hash_files(attempt, policy.files)
    if files_after.digest != files:  # There is no telling which version the output is about.
        return
    if await _hash_worktree(attempt) != worktree_before:  # An entry can't hold a patch.
        return
    if attempt.result.details.get("output_cut"):
        return
    stored = {name: getattr(attempt.result, name) for name in _STORED}
    cache.put(key, {"run": attempt.run.writer.header.id, **stored})


async def _files_to_key_on(attempt: AttemptContext, policy: CachePolicy) -> str | None:
    """The digest of the files that the output depends on, or None if it must not be cached."""
    from teamflow.workspace import NO_FILES

    job = attempt.job
    if isinstance(job.work, ActionWork) and ACTIONS[job.work.uses].always_computed:
        return None
    files = await _hash_files(attempt, policy.files)
    if policy.typed and files.digest == NO_FILES:  # No change could ever outdate its output.
        attempt.run.tell("It isn't cached, since `cache.files` matches no file.", job.task)
        return None
    if policy.typed and files.unmatched:
        _warn_of_unmatched(attempt, files.unmatched)
    return files.digest


def _set_up_by(job: Job) -> list[object]:
    """What was installed in a worktree bears on an output as its files do."""
    if job.worktree and job.worktree.workspace.setup:
        return [{"setup": job.worktree.workspace.setup}]
    return []


def _reuse(attempt: AttemptContext, entry: dict[str, Any]) -> None:
    for name in _STORED:
        setattr(attempt.result, name, entry[name])
    attempt.result.cached = True


async def _old_verdict(
    attempt: AttemptContext, policy: CachePolicy, cache: Cache, files: str
) -> dict[str, Any] | None:
    """The entry under the key that leaves out `rests_on`, if it is known to be of the same code."""
    if not policy.rests_on:
        return None
    from teamflow.runner.old_verdicts import still_holds

    entry = cache.get(digest(attempt.job.fingerprint, files, policy.sample))
    if entry and await still_holds(entry, attempt, policy.rests_on):
        return entry
    return None


async def _hash_files(attempt: AttemptContext, patterns: tuple[str, ...] | None) -> Hashed:
    """Hash the files that the patterns match, or with None the whole work tree."""
    from teamflow.workspace.digests import hash_files

    # A report that the last run wrote is no reason to pay again.
    leave_out = attempt.run.own_files() if patterns is None else ()
    hash_now = partial(hash_files, attempt.cwd, patterns, leave_out)
    if attempt.job.worktree:  # The runner itself may have changed its files.
        return await hash_now()
    return await attempt.run.file_hashes.get((attempt.cwd, patterns), hash_now)


async def _hash_worktree(attempt: AttemptContext) -> Hashed | None:
    if attempt.job.worktree is None:
        return None
    return await _hash_files(attempt, None)


def _warn_of_unmatched(attempt: AttemptContext, unmatched: list[str]) -> None:
    patterns = one_line(", ".join(f"'{pattern}'" for pattern in unmatched))
    attempt.run.tell(
        f"In `cache.files`, no file matches {patterns}. If that is a slip, the cached output is "
        "reused although the files that were meant have changed.",
        attempt.job.task,
    )
