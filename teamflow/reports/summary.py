"""What every report says of a run. It is worked out once, so that all the formats agree."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from teamflow.questions import describe_answer
from teamflow.reports import costs
from teamflow.reports.findings import closed_in_one_line, in_one_line
from teamflow.reports.reasons import reasons_of
from teamflow.reports.reporters import ReporterSummary, summarise_team
from teamflow.reports.review import Review, read_review
from teamflow.reports.run_address import resume_command
from teamflow.results import RunStatus, TaskResult, Usage
from teamflow.review.findings import Finding
from teamflow.store.files import StoreError
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.requests import given_answers
from teamflow.text import dollars, one_line, pluralise

MOCKED_WARNING = "This run was mocked: some answers came from a script, not from a model."
_MOST_NAMES = 8


@dataclass
class Summary:
    """A stored run as the reports see it. Its texts are not escaped yet."""

    id: str
    name: str
    status: RunStatus
    mocked: bool
    reasons: list[str]  # Why it didn't pass.
    gaps: list[str]
    usage: Usage
    seconds: float
    seconds_paused: float
    tasks: list[TaskResult]  # Those that do work, and not those that expand.
    shown_statuses: dict[str, str]  # By the ids of those tasks.
    team: list[ReporterSummary]
    backends: list[costs.CostRow]
    review: Review | None

    @property
    def is_finished(self) -> bool:
        return self.status in (RunStatus.PASSED, RunStatus.FAILED)

    @property
    def is_complete_review(self) -> bool:
        """Whether it is a review that was carried through, so that no finding means no defect."""
        return self.is_finished and self.review is not None and self.review.is_reported

    @property
    def findings(self) -> list[Finding]:
        return self.review.findings if self.review else []

    @property
    def caveats(self) -> list[str]:
        """The reasons not to take the run at face value."""
        if self.mocked:
            return [MOCKED_WARNING, *self.gaps]
        return list(self.gaps)

    @property
    def headline(self) -> str:
        """Such as "failed (1 gap): 1 finding (1 high)". It has only our words, so it is safe."""
        notes = []
        if self.gaps:
            notes.append(pluralise(len(self.gaps), "gap"))
        if self.mocked:
            notes.append("mocked")
        headline = str(self.status)
        if notes:
            headline += f" ({', '.join(notes)})"
        if self.review:
            headline += f": {self._result_of(self.review)}"
        return headline

    @property
    def coverage(self) -> str:
        """A sentence on how much of the change was reviewed. It is empty if there was no `diff`."""
        review = self.review
        if not review or not review.commit or not review.base:
            return ""
        changed = len(review.files) + len(review.omitted)
        if not changed:
            return f"No file has changed since {review.base[:8]}."
        change = _describe_change(review.base, review.commit, review.has_uncommitted_work)
        files = f"{len(review.files):,} of {pluralise(changed, 'changed file')} in {change}"
        if not self.is_complete_review:
            return f"Due for review, but not known to be reviewed: {files}."
        if any(teammate.is_reviewer and teammate.undone for teammate in self.team):
            return f"Reviewed {files}, not all by every reviewer."
        return f"Reviewed {files}."

    def describe_work(self, most_listed: int = 50) -> list[str]:
        """What was and wasn't reviewed, and by whom, with a line for each.

        `most_listed` limits each kind of finding that gets a line: fixed, rejected and so on.
        """
        lines = [self.coverage]
        if self.review:
            lines += _describe_left_out(self.review, most_listed)
        lines += map(_describe_teammate, self.team)
        return [one_line(line, 1000) for line in lines if line]

    def _result_of(self, review: Review) -> str:
        if not self.is_finished:
            if review.findings:
                return f"the review is not complete, {review.tally} so far"
            return "the review is not complete"
        if not review.is_reported:
            return "no review was made"
        if review.commit and not review.files and not review.findings:
            return "nothing to review"
        result = review.tally
        if review.doubtful:
            result += f", and {len(review.doubtful):,} less certain"
        if review.dismissed:
            result += f", and {len(review.dismissed):,} dismissed"
        return result


def summarise(run: StoredRun) -> Summary:
    with reading(run.folder.path):
        review = read_review(run)
        tasks = run.working_tasks
        return Summary(
            id=str(run.header.id),
            name=str(run.header.name),
            status=run.status,
            mocked=bool(run.header.mocked),
            reasons=_reasons(run),
            gaps=[str(gap) for gap in (*_gaps(run), *run.damage)],
            usage=run.usage,
            seconds=run.seconds,
            seconds_paused=run.seconds_paused,
            tasks=tasks,
            shown_statuses={task.id: str(run.shown_status(task)) for task in tasks},
            team=summarise_team(run, review),
            backends=costs.by_backend(run),
            review=review,
        )


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turn the error that a stored value of the wrong shape causes into one about its folder."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise StoreError(f"The run in {folder} is damaged: {error!r}.") from error


def describe_cost(usage: Usage) -> str:
    if usage.cost_usd is not None:
        return dollars(usage.cost_usd)
    return "unknown" if usage.tokens else "none"


def _reasons(run: StoredRun) -> list[str]:
    answered = given_answers(run)
    reasons = [reason.text for reason in reasons_of(run) if reason.task not in answered]
    reasons += [f"{task} {describe_answer(answer)}" for task, answer in answered.items()]
    if run.status is RunStatus.INTERRUPTED:
        reasons.append(f"The run was interrupted. Go on with: {resume_command(run)}")
    return reasons


def _gaps(run: StoredRun) -> list[str]:
    if run.header.outcome:
        return run.outcome.gaps
    return [gap for task in run.tasks.values() for gap in task.gaps]


def _describe_change(base: str, commit: str, has_uncommitted_work: bool) -> str:
    if base == commit:
        return f"uncommitted changes to {base[:8]}"
    commits = f"{base[:8]}..{commit[:8]}"
    if has_uncommitted_work:
        return f"{commits} and uncommitted changes"
    return commits


def _describe_left_out(review: Review, most_listed: int) -> list[str]:
    paths_by_reason = defaultdict(list)
    for path, reason in review.omitted.items():
        paths_by_reason[reason].append(path)
    lines = []
    for reason, paths in paths_by_reason.items():
        lines.append(f"Not reviewed ({reason}): {_first_few(paths)}")
    for label, closed in (("Fixed", review.fixed), ("Dismissed", review.dismissed)):
        for finding in closed[:most_listed]:
            lines.append(f"{label} ({finding.severity}): {closed_in_one_line(finding)}")
        if len(closed) > most_listed:
            lines.append(f"{label}: {pluralise(len(closed), 'finding')} in all.")
    if review.doubtful:
        how_many = pluralise(len(review.doubtful), "finding")
        lines.append(f"Set apart {how_many} below `min_confidence`.")
        lines += _list_findings("Less certain", review.doubtful, most_listed)
    if review.rejected:
        lines.append(f"Verification rejected {pluralise(len(review.rejected), 'finding')}.")
        lines += _list_findings("Rejected", review.rejected, most_listed)
    lines += [f"Not proved: {title} · {reason}" for title, reason in review.unproved]
    if review.dropped:
        lines.append(f"Dropped {pluralise(len(review.dropped), 'finding')} outside the change.")
    return lines


def _list_findings(label: str, findings: list[Finding], most: int) -> list[str]:
    return [f"{label} ({finding.severity}): {in_one_line(finding)}" for finding in findings[:most]]


def _describe_teammate(teammate: ReporterSummary) -> str:
    parts = [teammate.work]
    if teammate.is_reviewer:
        parts.append(f"{teammate.reported:,} reported, {teammate.kept:,} kept")
    if teammate.alone:
        parts.append(f"{len(teammate.alone):,} by it alone ({_first_few(teammate.alone)})")
    if teammate.usage.tokens or teammate.usage.cost_usd:
        parts.append(f"{teammate.usage.tokens:,} tokens, cost {describe_cost(teammate.usage)}")
    who = teammate.name
    if backends := [name for name in teammate.backends if name != teammate.name]:
        who += f" on {_first_few(backends)}"
    return f"{who}: {'; '.join(filter(None, parts))}"


def _first_few(names: list[str]) -> str:
    text = ", ".join(names[:_MOST_NAMES])
    if len(names) > _MOST_NAMES:
        text += f" and {len(names) - _MOST_NAMES:,} more"
    return text
