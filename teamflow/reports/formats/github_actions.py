"""What a job on GitHub Actions shows without a token: its summary page and its annotations."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from teamflow.reports.findings import body_with_proof, id_line
from teamflow.reports.formats.markdown import MarkdownPage
from teamflow.reports.summary import Summary, summarise
from teamflow.results import RunStatus
from teamflow.review.findings import Finding
from teamflow.store.runs.reader import StoredRun
from teamflow.text import pluralise, printable

_MOST_SUMMARY_BYTES = 1024 * 1024
_MOST_OF_A_LEVEL = 10  # GitHub drops the rest.
_LONGEST_MESSAGE = 4000
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "notice"}


@dataclass(frozen=True)
class _Annotation:
    """A message that GitHub shows on the job's page, or beside a line of the diff."""

    level: str
    message: str
    properties: dict[str, object] = field(default_factory=dict)

    def as_log_line(self) -> str:
        command = self.level
        if self.properties:
            pairs = [f"{name}={_escape_property(value)}" for name, value in self.properties.items()]
            command += f" {','.join(pairs)}"
        return f"::{command}::{_escape_message(self.message)}"


def announce(run: StoredRun, env: Mapping[str, str]) -> list[str]:
    """Add the report to the step's summary, and return the log lines that make annotations."""
    summary = summarise(run)
    annotations = []
    if path := env.get("GITHUB_STEP_SUMMARY"):
        try:
            _append(Path(path), MarkdownPage(summary, output=run.outcome.output))
        except OSError as error:
            annotations.append(_Annotation("warning", f"Can't write the step's summary: {error}"))
    annotations += _annotations(summary)

    lines = []
    counts: Counter[str] = Counter()
    for annotation in annotations:
        counts[annotation.level] += 1
        if counts[annotation.level] <= _MOST_OF_A_LEVEL:
            lines.append(annotation.as_log_line())
    return lines


def _append(path: Path, page: MarkdownPage) -> None:
    with path.open("ab") as file:
        file.write(b"\n")
        room = _MOST_SUMMARY_BYTES - file.tell()
        file.write(page.within(room).encode())


def _annotations(summary: Summary) -> Iterator[_Annotation]:
    """The run's annotations, with the most important first."""
    title = f"{summary.name} {summary.headline}"
    if summary.status is not RunStatus.PASSED:
        message = "\n".join(summary.reasons) or summary.headline
        if len(message) > _LONGEST_MESSAGE:
            message = f"{pluralise(len(summary.reasons), 'reason')}, cut short:\n{message}"
        yield _Annotation("error", message, {"title": title})
    if summary.caveats:
        yield _Annotation("warning", "\n".join(summary.caveats), {"title": title})
    yield from map(_annotate_finding, summary.findings)


def _annotate_finding(finding: Finding) -> _Annotation:
    properties: dict[str, object] = {"file": finding.path}
    if finding.is_anchored:
        properties["line"] = finding.line
        properties["endLine"] = finding.last_line
    properties["title"] = f"{finding.severity}: {finding.title}"
    message = (body_with_proof(finding) or finding.title) + id_line(finding)
    return _Annotation(_LEVELS[finding.severity], message, properties)


def _escape_property(value: object) -> str:
    return _escape_message(str(value)).replace(":", "%3A").replace(",", "%2C")


def _escape_message(text: str) -> str:
    return printable(text[:_LONGEST_MESSAGE]).replace("%", "%25").replace("\n", "%0A")
