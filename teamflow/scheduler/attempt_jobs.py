"""The parts of a job that depend on the run so far, and not on its task alone."""

from collections import Counter
from dataclasses import replace

from teamflow.scheduler import job_builder
from teamflow.scheduler.bound_recipes import RoutedTeammate
from teamflow.scheduler.jobs import Job
from teamflow.scheduler.nodes import TaskNode
from teamflow.scheduler.retries import RetryState

_SHORTEST_TIMEOUT = 1.0  # for an attempt that continues an interrupted one


def job_for(node: TaskNode, teammate: RoutedTeammate | None) -> Job:
    """Build the task's job, and give its result the fingerprint that a resume will compare."""
    job = job_builder.build_job(node, teammate)
    node.result.fingerprint = job.identity
    return job


class AttemptJobs:
    """Fits a task's job to the attempt that is about to start."""

    def __init__(self) -> None:
        self._fingerprint_counts: Counter[str] = Counter()  # of the tasks with `cache`
        self._cache_indexes: dict[TaskNode, int] = {}

    def assign_cache_index(self, node: TaskNode, teammate: RoutedTeammate | None) -> None:
        """Number the tasks that share a fingerprint, so that each gets its own cache entry.

        A recipe that asks the same thing twice wants two answers, not one answer twice.
        """
        fingerprint = job_builder.build_job(node, teammate).fingerprint
        self._cache_indexes[node] = self._fingerprint_counts[fingerprint]
        self._fingerprint_counts[fingerprint] += 1

    def for_attempt(self, job: Job, node: TaskNode, state: RetryState) -> Job:
        """The job, with the parts filled in that its fingerprint doesn't cover."""
        cache = job.cache
        if cache:
            cache = replace(
                cache,
                reuse=not node.redone,
                sample=self._cache_indexes[node],
                rests_on=tuple(sorted(node.rests_on)),
            )
        timeout = job.timeout
        if timeout and state.seconds_worked:
            timeout = max(timeout - state.seconds_worked, _SHORTEST_TIMEOUT)
        attempt = node.result.attempts
        afresh = node.redone and attempt == 1
        return replace(job, attempt=attempt, afresh=afresh, cache=cache, timeout=timeout)
