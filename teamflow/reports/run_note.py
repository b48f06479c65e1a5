"""What a git note keeps of a run, and how that is shown.

It is one line of JSON, so that git can merge two clones' notes by joining their lines. It holds no
input, prompt, answer or command output. Notes outlive releases, so a key can't be renamed.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from teamflow.reports.escaping import code, phrase, plain
from teamflow.reports.summary import MOCKED_WARNING, Summary, describe_cost
from teamflow.results import Usage
from teamflow.text import duration, one_line

RunNote = dict[str, Any]

_FORMAT = 1
_MOST_LISTED = 1000


def note_of(summary: Summary, ended: float | None, files: list[str]) -> RunNote:
    return {
        "format": _FORMAT,
        "run": summary.id,
        "name": summary.name,
        "status": str(summary.status),
        "verdict": summary.headline,
        "mocked": summary.mocked,
        "ended": ended or 0,
        "seconds": round(summary.seconds, 1),
        "usage": asdict(summary.usage),
        "team": [
            {"name": each.name, "backends": each.backends, "usage": asdict(each.usage)}
            for each in summary.team
        ],
        "tasks": [
            {"id": task.id, "status": str(task.status), "teammate": task.teammate}
            | ({} if task.exit_code is None else {"exit_code": task.exit_code})
            for task in summary.tasks[:_MOST_LISTED]
        ],
        "findings": [
            {"severity": each.severity, "path": each.path, "title": one_line(each.title)}
            for each in summary.findings[:_MOST_LISTED]
        ],
        "files": files[:_MOST_LISTED],
        "left_out": {
            name: len(items) - _MOST_LISTED
            for name, items in (
                ("tasks", summary.tasks),
                ("findings", summary.findings),
                ("files", files),
            )
            if len(items) > _MOST_LISTED
        },
    }


def as_line(note: RunNote) -> str:
    return json.dumps(note, separators=(",", ":"))


def read_lines(text: str) -> tuple[list[RunNote], int]:
    """The latest note of each run, oldest first, and the number of lines that are not notes."""
    notes = []
    unreadable = 0
    for line in set(filter(str.strip, text.splitlines())):
        try:
            note = json.loads(line)
            as_markdown(note)  # Anybody who may push can write a note, so each is tried.
            notes.append((float(note["ended"]), str(note["run"]), note))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            unreadable += 1
    latest = {run: note for _, run, note in sorted(notes, key=lambda each: each[:2])}
    return list(latest.values()), unreadable


def as_markdown(note: RunNote) -> str:
    return "\n\n".join(filter(None, _blocks(note))) + "\n"


def _blocks(note: RunNote) -> Iterator[str]:
    yield f"## {plain(note['name'], 80)} {plain(note['verdict'])}"
    if note["mocked"]:
        yield f"> **{MOCKED_WARNING}**"
    yield _section("Findings", list(map(_describe_finding, note["findings"])))
    yield _section("Files", list(map(code, note["files"])))
    yield _section("Team", list(map(_describe_teammate, note["team"])))
    yield _section("Tasks", list(map(_describe_task, note["tasks"])))
    for name, number in note["left_out"].items():
        yield f"The note leaves out {number:,} more {plain(name)}."
    yield f"Run {code(note['run'])} · {duration(note['seconds'])} · {_describe_usage(note)}"


def _section(title: str, items: list[str]) -> str:
    if not items:
        return ""
    return "\n".join([f"### {title}\n", *(f"- {item}" for item in items)])


def _describe_finding(finding: dict[str, Any]) -> str:
    return f"{plain(finding['severity'])} · {phrase(finding['title'])} · {code(finding['path'])}"


def _describe_teammate(teammate: dict[str, Any]) -> str:
    who = plain(teammate["name"])
    if teammate["backends"]:
        who += f" on {plain(', '.join(teammate['backends']))}"
    return f"{who}: {_describe_usage(teammate)}"


def _describe_task(task: dict[str, Any]) -> str:
    text = f"{code(task['id'])} {plain(task['status'])}"
    if task.get("exit_code"):
        text += f" with exit code {task['exit_code']:d}"
    if task["teammate"]:
        text += f", by {plain(task['teammate'])}"
    return text


def _describe_usage(spender: dict[str, Any]) -> str:
    stored = spender["usage"]
    usage = Usage(stored["input_tokens"], stored["output_tokens"], stored["cost_usd"])
    return f"{usage.tokens:,} tokens, cost {describe_cost(usage)}"
