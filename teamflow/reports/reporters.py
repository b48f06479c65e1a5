"""What each teammate did, spent and found in a run: the rows of a report's team table."""

from collections import Counter
from dataclasses import dataclass, field

from teamflow.reports.review import Review, completed_actions
from teamflow.results import Status, TaskKind, TaskResult, Usage
from teamflow.store.runs.reader import StoredRun


@dataclass
class ReporterSummary:
    """A teammate, or a task that reported findings.

    The JSON and SARIF reports print these fields by name, so the names must not change.
    """

    name: str
    backends: list[str] = field(default_factory=list)
    tasks: int = 0
    undone: int = 0  # Its tasks that didn't complete.
    cached: int = 0
    usage: Usage = field(default_factory=Usage)
    reported: int | None = None  # Its findings before merging, or None if it is no reviewer.
    kept: int = 0
    alone: list[str] = field(default_factory=list)  # The ids of findings that only it made.

    @property
    def is_reviewer(self) -> bool:
        return self.reported is not None

    @property
    def work(self) -> str:
        """Such as "2 of 3 done, 1 cached"."""
        if not self.tasks:
            return ""
        text = f"{self.tasks - self.undone} of {self.tasks} done"
        if self.cached:
            text += f", {self.cached} cached"
        return text

    def add_task(self, task: TaskResult) -> None:
        self.tasks += 1
        if task.status is not Status.COMPLETED:
            self.undone += 1
        if task.cached:
            self.cached += 1
        self.add_backend(task.backend)

    def add_backend(self, backend: str | None) -> None:
        if backend and backend not in self.backends:
            self.backends.append(backend)


class _Rows(dict[str, ReporterSummary]):
    """The summaries by name. Asking for a new name adds its row."""

    def __missing__(self, name: str) -> ReporterSummary:
        self[name] = ReporterSummary(str(name))
        return self[name]


def summarise_team(run: StoredRun, review: Review | None) -> list[ReporterSummary]:
    rows = _Rows()
    for task in run.working_tasks:
        if task.teammate and task.status is not Status.SKIPPED:
            rows[task.teammate].add_task(task)
    for spend in run.spending.spends():
        row = rows[spend.teammate or "(other)"]
        row.usage += spend.usage
        row.add_backend(spend.backend)
    for name, count in _findings_by_reviewer(run).items():
        rows[name].reported = count
    if review:
        _credit_findings(rows, review)
    return list(rows.values())


def _findings_by_reviewer(run: StoredRun) -> Counter[str]:
    """How many findings came from each reviewer, before they were merged."""
    counts: Counter[str] = Counter()
    for merge in completed_actions(run, "merge-findings"):
        for name, count in merge.details.get("reporters", {}).items():
            counts[name] += int(count)

    # A reviewer who failed reported nothing, and is known only by the panel that it was on.
    tasks = run.working_tasks
    parents = {task.parent for task in tasks if task.parent and task.teammate in counts}
    groups = {task.id for task in run.tasks.values() if task.kind is TaskKind.GROUP}
    panels = parents - groups
    for task in tasks:
        if task.teammate and task.parent in panels:
            counts.setdefault(task.teammate, 0)
    return counts


def _credit_findings(rows: _Rows, review: Review) -> None:
    for finding in review.findings:
        if finding.stable_id in review.carried:  # It is no work of this run's.
            continue
        stands = finding.verified or finding.proof or not review.has_verification
        for name in finding.reporters:
            row = rows[name]
            row.kept += 1
            row.reported = max(row.reported or 0, row.kept)
            if stands and len(finding.reporters) == 1:
                row.alone.append(finding.id)
