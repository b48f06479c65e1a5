"""What earlier sittings and earlier runs have to tell a new one."""

from collections import defaultdict
from contextlib import suppress
from typing import TypeVar

from teamflow.results import Status, TaskResult
from teamflow.store.checking import build
from teamflow.store.files import LineReader, StoreError
from teamflow.store.layout import RunFolder, Store
from teamflow.store.records import from_record

_RECENT_RUNS = 20
_T = TypeVar("_T")


def results(folder: RunFolder) -> list[TaskResult]:
    """Every readable result of every sitting, oldest first. A damaged one's task runs again."""
    found = []
    for record in LineReader(folder.results).read_new():
        with suppress(StoreError):
            found.append(from_record(record, folder))
    return found


def additions(folder: RunFolder, cls: type[_T]) -> list[_T]:
    lines, found = LineReader(folder.added), []
    for record in lines.read_new():
        try:
            found.append(build(cls, record | {"needs": tuple(record.get("needs", ()))}))
        except TypeError as error:
            lines.damage.append(f"A line of {folder.added.name} is damaged ({error})")
    if lines.damage:  # going on would pass for a run in which that task was done
        raise StoreError(f"{lines.damage[0]}, in {folder.path}. Mend the line or delete it.")
    return found


def latencies(store: Store) -> dict[str, float]:
    """The median seconds that an agent's task took on each backend, in recent runs."""
    from statistics import median

    times = defaultdict(list)
    for folder in store.runs()[:_RECENT_RUNS]:
        for task in results(folder):
            really_ran = task.attempts == 1 and not (task.cached or task.mocked or task.kept)
            if task.kind == "agent" and task.status is Status.COMPLETED and really_ran:
                times[str(task.backend)].append(task.seconds or 0)
    return {backend: median(seconds) for backend, seconds in times.items()}
