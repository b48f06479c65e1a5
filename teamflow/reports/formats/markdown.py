"""The report for people, as a file, a job's summary or a pull request's comment."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from teamflow.reports.critical_path import CriticalPath, critical_path_of
from teamflow.reports.escaping import block, code, fits_a_block, phrase, plain, prose
from teamflow.reports.findings import code_listing, location, why_closed
from teamflow.reports.reporters import ReporterSummary
from teamflow.reports.review import Review
from teamflow.reports.summary import MOCKED_WARNING, Summary, describe_cost, summarise
from teamflow.results import Status, TaskResult
from teamflow.review.findings import Finding
from teamflow.review.life.record import FollowedFinding
from teamflow.store.runs.reader import StoredRun
from teamflow.text import duration

_NO_LIMIT = 10**9
_SHRINKING_LIMITS = (_NO_LIMIT, 400, 200, 100, 50, 25, 12, 6, 3, 1, 0)
_LONGEST_TEXT = 6000  # of one body or suggestion, where room is short
_MOST_LISTING_LINES = 40


def render(run: StoredRun) -> str:
    path = critical_path_of(run)
    return MarkdownPage(summarise(run), output=run.outcome.output, critical_path=path).text()


@dataclass(frozen=True)
class MarkdownPage:
    """A run's report, which can shrink to fit a forge's limit on size."""

    summary: Summary
    output: object = None  # It is shown only for a run that is no review.
    warnings: Sequence[str] = ()  # These are Markdown already, as are the extra sections' items.
    extra_sections: Mapping[str, Sequence[str]] = field(default_factory=dict)
    comment_urls: Mapping[str, str] = field(default_factory=dict)  # by finding's fingerprint
    critical_path: CriticalPath | None = None
    most_items: int = _NO_LIMIT  # of any one list

    def text(self) -> str:
        return "\n\n".join(filter(None, self._blocks())) + "\n"

    def within(self, size: int) -> str:
        """The text in `size` bytes. Every section stays, and the least severe findings give way."""
        for limit in _SHRINKING_LIMITS:
            text = replace(self, most_items=limit).text()
            if len(text.encode()) <= size:
                break
        return text

    @property
    def _is_cut(self) -> bool:
        return self.most_items < _NO_LIMIT

    def _blocks(self) -> Iterator[str]:
        """The page from top to bottom. A block that has nothing to say is empty."""
        review = self.summary.review
        yield from self._heading()
        if review:
            yield from self._findings(review)
        else:
            yield from self._output()
        for title, items in self.extra_sections.items():
            yield self._section(title, items)
        if review:
            yield from self._left_out(review)
        yield self._team()
        yield self._backends()
        yield self._tasks()
        yield self._critical_path()
        if self._is_cut:
            yield "This was cut to fit. `teamflow report` prints all of it."
        yield self._footer()

    def _heading(self) -> Iterator[str]:
        summary = self.summary
        yield f"## {plain(summary.name, 80)} {summary.headline}"
        if summary.mocked:
            yield f"> **{MOCKED_WARNING}**"
        for warning in self.warnings:
            yield f"> {warning}"
        yield summary.coverage
        yield _bullets([phrase(reason) for reason in summary.reasons], self.most_items)
        yield self._section("Gaps", [phrase(gap) for gap in summary.gaps])

    def _findings(self, review: Review) -> Iterator[str]:
        """Each finding in full, or in one line if it has a comment or there is no room."""
        uncommented = [
            each for each in review.findings if each.fingerprint not in self.comment_urls
        ]
        in_full = set(uncommented[: self.most_items])
        # The order is kept, so that no mild finding in full pushes a blocker down the page.
        stretches = groupby(review.findings, lambda finding: finding in in_full)
        for index, (is_in_full, findings) in enumerate(stretches):
            if is_in_full:
                for finding in findings:
                    yield from self._in_full(finding, review)
            else:
                yield "### More findings" if index else "### Findings"
                yield _bullets(list(map(self._mention, findings)), self.most_items * 4)

    def _in_full(self, finding: Finding, review: Review) -> Iterator[str]:
        yield f"### {plain(finding.id)} · {finding.severity} · {phrase(finding.title)}"
        yield code(location(finding))
        if listing := code_listing(finding):
            yield block("\n".join(listing[:_MOST_LISTING_LINES]))
        yield explain_finding(finding, review, short=self._is_cut)

    def _mention(self, finding: Finding) -> str:
        place = code(location(finding))
        if url := self.comment_urls.get(finding.fingerprint):
            place += f" ([comment]({url}))"
        title = f"**{finding.severity}** · {phrase(finding.title)}"
        return f"{plain(finding.id)} · {title} · {place} · {code(finding.stable_id)}"

    def _left_out(self, review: Review) -> Iterator[str]:
        omitted = [f"{code(path)}: {plain(why, 40)}" for path, why in review.omitted.items()]
        rejected = [f"**{each.severity}** · {_with_reason(each)}" for each in review.rejected]
        dropped = [_with_reason(finding) for finding in review.dropped]
        doubtful = [f"**{each.severity}** · {_with_reason(each)}" for each in review.doubtful]
        yield self._section("Dismissed", list(map(_closed, review.dismissed)))
        yield self._section("Fixed", list(map(_closed, review.fixed)))
        yield self._section("Less certain", doubtful)
        yield self._section("Not reviewed", omitted)
        yield self._folded("Files given to the reviewers", [code(path) for path in review.files])
        unproved = [f"{phrase(title)} · {phrase(why, 400)}" for title, why in review.unproved]
        yield self._folded("Not proved by a test", unproved)
        yield self._folded("Rejected by verification", rejected)
        yield self._folded("Dropped as outside the change", dropped)

    def _output(self) -> Iterator[str]:
        if self.output is None or self.output == "":
            return
        if isinstance(self.output, str):
            text = self.output
        else:
            text = json.dumps(self.output, indent=2, ensure_ascii=False)
        yield "### Output"
        yield block(_clipped(text, self._is_cut))

    def _team(self) -> str:
        if not self.summary.team:
            return ""
        columns = ["Teammate", "Backend", "Tasks", "Tokens", "Cost"]
        if review := self.summary.review:
            alone = "By it alone"
            if review.has_verification:
                alone += ", and confirmed"
            columns += ["Reported", "Kept", alone]
        rows = [_teammate_row(teammate)[: len(columns)] for teammate in self.summary.team]
        return f"### Team\n\n{self._table(columns, rows)}"

    def _backends(self) -> str:
        """The team's table says as much, unless there are several."""
        if len(self.summary.backends) < 2:
            return ""
        rows = [
            [plain(row.name or "(other)", 60), f"{row.usage.tokens:,}", describe_cost(row.usage)]
            for row in self.summary.backends
        ]
        return self._table(["Backend", "Tokens", "Cost"], rows)

    def _critical_path(self) -> str:
        path = self.critical_path
        if path is None or len(path.steps) < 2:
            return ""
        steps = " → ".join(plain(step) for step in path.in_words())
        return f"Critical path ({duration(path.seconds)}): {steps}"

    def _tasks(self) -> str:
        # The tasks that need attention come first.
        tasks = sorted(self.summary.tasks, key=lambda task: task.shown_status is Status.COMPLETED)
        rows = [_task_row(task, self.summary.shown_statuses[task.id]) for task in tasks]
        table = self._table(["Task", "Status", "Time", "Why"], rows)
        if self.summary.review:
            return _details(f"Tasks ({len(tasks):,})", table)
        if not tasks:
            return ""
        return f"### Tasks\n\n{table}"

    def _footer(self) -> str:
        usage = self.summary.usage
        parts = [f"teamflow run {plain(self.summary.id, 40)}", duration(self.summary.seconds)]
        if self.summary.seconds_paused:
            parts.append(f"paused for {duration(self.summary.seconds_paused)}")
        if usage.tokens or usage.cost_usd:
            parts += [f"{usage.tokens:,} tokens", f"cost {describe_cost(usage)}"]
        return f"<sub>{' · '.join(parts)}</sub>"

    def _table(self, columns: list[str], rows: list[list[str]]) -> str:
        shown = rows[: self.most_items * 2]
        rule = ["---"] * len(columns)
        table = "\n".join(f"| {' | '.join(row)} |" for row in (columns, rule, *shown))
        if len(shown) < len(rows):
            table += f"\n\n…and {len(rows) - len(shown):,} more."
        return table

    def _section(self, title: str, items: Sequence[str]) -> str:
        if not items:
            return ""
        return f"### {title}\n\n{_bullets(items, self.most_items)}"

    def _folded(self, title: str, items: Sequence[str]) -> str:
        if not items:
            return ""
        return _details(f"{title} ({len(items):,})", _bullets(items, self.most_items))


def explain_finding(
    finding: Finding, review: Review, *, short: bool, offer_suggestion: bool = False
) -> str:
    """What a finding says below its title.

    `short` clips long texts. `offer_suggestion` is for a comment on exactly the finding's lines.
    """
    parts = [prose(_clipped(finding.body, short))]
    fix = (finding.suggestion or "").replace("\r\n", "\n").removesuffix("\n")
    if fix:
        # One click commits a suggestion, so it is offered only whole and unaltered.
        is_intact = _clipped(fix, short) == fix and fits_a_block(fix)
        if offer_suggestion and is_intact:
            parts.append(block(fix, "suggestion"))
        else:
            parts += ["Suggested fix:", block(_clipped(fix, short))]
    if finding.reason:
        parts.append(f"Verification: {phrase(finding.reason, 1000)}")
    if proof := finding.proof:
        parts.append(f"Proof: this test, {code(proof.path)}, fails on the change.")
        parts.append(block(_clipped(proof.test.rstrip(), short)))
        parts.append(block(_clipped(f"$ {proof.command}\n{proof.output}", short)))
    if credit := review.credit(finding):
        parts.append(f"<sub>{plain(credit)}</sub>")
    return "\n\n".join(filter(None, parts))


def _with_reason(finding: Finding) -> str:
    return f"{phrase(finding.title)} · {code(location(finding))} · {phrase(finding.reason or '')}"


def _closed(finding: FollowedFinding) -> str:
    parts = [
        f"**{finding.severity}**",
        phrase(finding.title),
        code(f"{finding.path}:{finding.line}"),
        code(finding.id),
        phrase(why_closed(finding), 700),
    ]
    return " · ".join(filter(None, parts))


def _teammate_row(teammate: ReporterSummary) -> list[str]:
    row = [
        plain(teammate.name, 60),
        plain(", ".join(teammate.backends), 60),
        teammate.work,
        f"{teammate.usage.tokens:,}",
        describe_cost(teammate.usage),
    ]
    if not teammate.is_reviewer:
        return [*row, "", "", ""]
    alone = str(len(teammate.alone))
    if teammate.alone:
        alone += f": {plain(', '.join(teammate.alone), 60)}"
    return [*row, f"{teammate.reported:,}", f"{teammate.kept:,}", alone]


def _task_row(task: TaskResult, status: str) -> list[str]:
    if task.cached:
        status += ", cached"
    if task.mocked:
        status += ", mocked"
    time = ""
    if isinstance(task.seconds, int | float):
        time = duration(task.seconds)
    why = task.error or task.verdict or ""
    if task.status is Status.WAITING:
        why = task.question or ""
    return [plain(task.id, 80), status, time, plain(str(why))]


def _bullets(items: Sequence[str], most: int) -> str:
    shown = list(items[:most])
    if len(items) > most:
        shown.append(f"…and {len(items) - most:,} more.")
    return "\n".join(f"- {item}" for item in shown)


def _details(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _clipped(text: str, short: bool) -> str:
    if short and len(text) > _LONGEST_TEXT:
        return f"{text[:_LONGEST_TEXT]}…"
    return text
