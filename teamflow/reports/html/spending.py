"""What tasks have spent that is in no result yet, so that a live run's cost is up to date."""

from collections import defaultdict
from typing import Any

from teamflow.results import Usage
from teamflow.store.reader import StoredRun


class Unsettled:
    def __init__(self) -> None:
        self.damage: list[str] = []
        self._spent: dict[str, Usage] = defaultdict(Usage)

    def take(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "run_started"}:
                self._spent.clear()
            case {"type": "turn_stored", "task": str(task)}:
                self._spent.pop(task, None)
            case {"type": "spent", "task": str(task), "usage": dict(usage)}:
                try:
                    self._spent[task] += Usage(**usage)
                except TypeError:
                    self.damage.append(f"a record of what {task} spent is damaged")

    def by_task(self, run: StoredRun) -> dict[str | None, Usage]:
        """A task's counts for those that hold it too, and under None for the whole run."""
        sums: dict[str | None, Usage] = defaultdict(Usage)
        for name, usage in self._spent.items():
            task = run.tasks.get(name)
            if task and not task.status.ended:
                sums[None] += usage
                while task:
                    sums[task.id] += usage
                    task = run.tasks.get(task.parent or "")
        return sums
