"""Decides which findings in one file report the same defect.

A wrong merge hides a defect and a missed one only repeats it, so doubt keeps findings apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from teamflow.review.findings import Finding, span
from teamflow.review.wording import Wording, code_words

# How alike two findings' words must be, from 0 to 1.
_ON_THE_SAME_LINES = 0.22
_NEARBY = 0.42  # and more for each line between them
_FOR_EACH_LINE = 0.03
_FROM_ONE_REPORTER = 0.60  # who rarely says one thing twice
_SHORTFALL = 0.17  # how far below that two may be, and still be joined through a third
_FARTHEST = 5
# Bounds the work where thousands of findings crowd onto a few lines.
_COMPARISONS, _FEWEST_NEIGHBOURS = 40_000, 8


@dataclass(frozen=True, slots=True)
class _Report:
    first: int
    last: int
    anchor: str
    reporters: frozenset[str]
    wording: Wording


def group(findings: Sequence[Finding], lines: Sequence[str], total: int = 1) -> list[list[Finding]]:
    """Partition anchored findings, which come in order of line. All files have `total`."""
    if len(findings) == 1:
        return [list(findings)]
    reports = [_report(finding, lines) for finding in findings]
    margins = dict(_margins(reports, max(_COMPARISONS // total, _FEWEST_NEIGHBOURS)))
    groups = {index: [index] for index in range(len(reports))}
    leader = list(range(len(reports)))
    for _, a, b in sorted((-margin, a, b) for (a, b), margin in margins.items() if margin >= 0):
        ours, theirs = sorted((leader[a], leader[b]))
        if ours != theirs and _compatible(groups[ours], groups[theirs], reports, margins):
            for index in groups[theirs]:
                leader[index] = ours
            groups[ours] += groups.pop(theirs)
    return [[findings[index] for index in sorted(members)] for members in groups.values()]


def _report(finding: Finding, lines: Sequence[str]) -> _Report:
    first, last = span(finding)
    code = code_words(
        "\n".join(lines[first - 1 : min(last, first + 10)]) or finding.get("quote", "")
    )
    wording = Wording(finding["title"], finding["body"], code)
    return _Report(first, last, finding["anchor"], frozenset(finding["reporters"]), wording)


def _margins(
    reports: Sequence[_Report], neighbours: int
) -> Iterator[tuple[tuple[int, int], float]]:
    for index, report in enumerate(reports):
        for later in range(index + 1, min(index + 1 + neighbours, len(reports))):
            if reports[later].first - report.last > _FARTHEST:
                break
            yield (index, later), _margin(report, reports[later])


def _margin(a: _Report, b: _Report) -> float:
    """By how much they are more alike than they need be. `a` starts no later than `b`."""
    gap = b.first - a.last
    if not a.reporters.isdisjoint(b.reporters) or not (a.reporters or b.reporters):
        if gap > 0:
            return -1
        needed = _FROM_ONE_REPORTER if a.reporters else _ON_THE_SAME_LINES
    elif gap <= 0:
        needed = _ON_THE_SAME_LINES
    else:
        # A line number with no quote behind it is often a little out.
        sure = a.anchor == b.anchor == "quote"
        needed = (_NEARBY if sure else _ON_THE_SAME_LINES) + _FOR_EACH_LINE * gap
    margin = a.wording.likeness(b.wording) - needed
    return -1 if margin >= 0 and a.wording.differs_in_subject(b.wording) else margin


def _compatible(
    ours: list[int],
    theirs: list[int],
    reports: Sequence[_Report],
    margins: dict[tuple[int, int], float],
) -> bool:
    """A vague finding mustn't join two that are unlike, or that one reporter told apart."""
    for a in ours[:_FEWEST_NEIGHBOURS]:
        for b in theirs[:_FEWEST_NEIGHBOURS]:
            pair = (a, b) if a < b else (b, a)
            if pair not in margins:
                margins[pair] = _margin(reports[pair[0]], reports[pair[1]])
            shared = not reports[a].reporters.isdisjoint(reports[b].reporters)
            if margins[pair] < (0 if shared else -_SHORTFALL):
                return False
    return True
