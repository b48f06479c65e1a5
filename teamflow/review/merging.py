"""From several reviewers' findings to one ranked list."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teamflow.collector import collector_paused
from teamflow.review import sources
from teamflow.review.anchors import Source, squash
from teamflow.review.duplicates import group
from teamflow.review.findings import SEVERITIES, Finding, checked, rank, span
from teamflow.review.hunks import Hunks, patches_by_path

_ANCHORS = ("quote", "line", "none")  # the surest first


@dataclass(frozen=True)
class Merged:
    findings: list[Finding]
    dropped: list[dict[str, Any]]
    duplicates: dict[str, list[dict[str, Any]]]  # by id, the wordings that were merged away


async def merge(
    findings: Sequence[Finding], cwd: Path, diff: Mapping[str, Any] | None = None
) -> Merged:
    """Merge findings that have `reporters`. Their order makes no difference."""
    if diff is not None:
        sources.check_diff(diff)
    if not findings:
        return Merged([], [], {})
    paths, contents = await sources.load(cwd, {each["path"] for each in findings}, diff)
    by_path, dropped = _sort_out(findings, paths, diff)
    patches = patches_by_path(diff["patch"]) if diff else {}
    merged = []
    with collector_paused():
        for path, theirs in by_path.items():
            source = Source(contents.get(path, b""), Hunks(patches.get(path, "")))
            merged += _merge_file(theirs, source, len(findings))
    merged.sort(key=lambda pair: rank(pair[0]))
    return Merged(
        [{"id": f"F{n}", **finding} for n, (finding, _) in enumerate(merged, 1)],
        sorted(dropped, key=repr),
        {f"F{n}": others for n, (_, others) in enumerate(merged, 1) if others},
    )


def _sort_out(
    findings: Sequence[Finding], paths: Mapping[str, str], diff: Mapping[str, Any] | None
) -> tuple[dict[str, list[Finding]], list[dict[str, Any]]]:
    omitted = {each["path"]: each.get("omitted") for each in diff["files"]} if diff else {}
    by_path, dropped = defaultdict(list), []
    for given in findings:
        path = paths.get(given["path"]) or sources.tidy(given["path"])
        finding = checked(given) if "id" in given else dict(given)
        finding.update(path=path, reporters=given["reporters"])
        if diff is None or omitted.get(path, "excluded") != "excluded":
            by_path[path].append(finding)
            continue
        if path in omitted:
            reason = "the file is excluded"
        else:
            reason = "the file isn't changed" if given["path"] in paths else "there is no such file"
        dropped.append({**_only(finding, "path", "line", "severity", "title"), "reason": reason})
    return by_path, dropped


def _merge_file(
    findings: list[Finding], source: Source, total: int
) -> list[tuple[Finding, list[Finding]]]:
    anchored = sorted(map(source.anchor, findings), key=_position)
    merged = []
    seen: Counter[str] = Counter()
    for members in group(anchored, source.lines, total):
        best, *others = sorted(members, key=_merit)
        finding = {**best, "reporters": sorted({n for each in members for n in each["reporters"]})}
        finding["severity"] = min((each["severity"] for each in members), key=SEVERITIES.index)
        lines = span(best)
        placed = best["anchor"] != "none"
        identity = source.identity(*lines) if placed else squash(best.get("quote") or best["title"])
        seen[identity] += 1  # different defects on one line
        finding["fingerprint"] = _fingerprint(best["path"], identity, str(seen[identity]))
        finding["excerpt"] = source.excerpt(*lines) if placed else None
        merged.append((finding, [_only(each, "line", "title", "body") for each in others]))
    return merged


def _position(finding: Finding) -> tuple[Any, ...]:
    """A total order, on which all that follows depends in place of the order of arrival."""
    return (
        finding["line"],
        *(finding[name] for name in ("title", "body", "reporters", "severity", "anchor")),
        finding.get("end_line", 0),
        *(finding.get(name, "") for name in ("quote", "category", "suggestion")),
    )


def _merit(finding: Finding) -> tuple[Any, ...]:
    """Whose words stand for the rest."""
    return (
        not finding["inline"],
        _ANCHORS.index(finding["anchor"]),
        SEVERITIES.index(finding["severity"]),
        "suggestion" not in finding,
        -len(finding["body"]),
    )


def _only(finding: Finding, *names: str) -> dict[str, Any]:
    return {name: finding[name] for name in (*names, "reporters")}


def _fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]
