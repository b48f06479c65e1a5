"""`cache`: an earlier run's output for the same task over the same files."""

from collections.abc import Awaitable, Callable

from teamflow.runner.effort import Effort
from teamflow.scheduler.jobs import Call
from teamflow.scheduler.keeping import ALWAYS_COMPUTED, digest
from teamflow.store.cache import Cache

_STORED = ("output", "exit_code", "stderr", "verdict", "gaps", "details")


async def through_cache(effort: Effort, work: Callable[[Effort], Awaitable[None]]) -> None:
    from teamflow.workspace import NO_FILES, files_digest

    job, product, writer = effort.job, effort.product, effort.run.writer
    assert job.cache is not None
    if isinstance(job.work, Call) and job.work.uses in ALWAYS_COMPUTED:
        return await work(effort)
    cache = Cache(effort.run.store.cache, writer.masker)
    files = await files_digest(effort.cwd, job.cache.files)
    if files == NO_FILES and job.cache.typed:  # no change could ever outdate its output
        effort.run.tell("It isn't cached, since `cache.files` matches no file.", job.task)
        return await work(effort)
    key = digest(job.fingerprint, files, job.cache.sample)
    entry = cache.get(key) if job.cache.reuse else None
    # An entry of this run's own is a result that a resume has seen fit not to keep.
    if entry and entry.keys() >= set(_STORED) and entry.get("run") != writer.header.id:
        for name in _STORED:
            setattr(product, name, entry[name])
        product.cached = True
        return None
    worktree = job.checkout and await files_digest(effort.cwd, None)
    await work(effort)
    # If the files changed meanwhile, there is no telling which version the output is about.
    outdated = await files_digest(effort.cwd, job.cache.files) != files
    adds_to_patch = worktree and await files_digest(effort.cwd, None) != worktree
    if not outdated and not adds_to_patch:
        cache.put(key, {"run": writer.header.id} | {n: getattr(product, n) for n in _STORED})
    return None
