"""What an execution leaves for its user: reports, the run's output, a summary and an exit code."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from teamflow.cli import report_formats
from teamflow.cli.exit_codes import ExitCode, exit_code_for_signal
from teamflow.cli.terminal.json_result import echo_result
from teamflow.cli.terminal.output import (
    echo_data,
    echo_markup,
    has_a_reader,
    is_terminal,
    note,
    note_markup,
    stdout_is_stderr,
    write_file,
)
from teamflow.cli.terminal.run_summary import summary
from teamflow.errors import TeamflowError, suggest
from teamflow.paths import expand_home
from teamflow.results import RunStatus
from teamflow.store import own_files
from teamflow.store.runs.layout import Store
from teamflow.store.runs.reader import StoredRun

# Any other status gives `ExitCode.INCOMPLETE`.
_EXIT_CODES = {
    RunStatus.PASSED: ExitCode.PASSED,
    RunStatus.FAILED: ExitCode.FAILED,
    RunStatus.WAITING: ExitCode.WAITING,
}


@dataclass(frozen=True)
class RequestedFile:
    """A file that `--report` or `--record` asks for, and the function that gives its text."""

    path: Path
    render: Callable[[StoredRun], str]


def requested_files(reports: Sequence[str], record: Path | None) -> list[RequestedFile]:
    """This is called before the run, so that a mistyped flag is found before anything is spent."""
    files = []
    if record:
        files.append(RequestedFile(record, _render_recording))
    files += map(_parse_report_flag, reports)
    return files


def _parse_report_flag(value: str) -> RequestedFile:
    format, _, typed_path = value.partition("=")
    if not typed_path:
        raise TeamflowError(f"--report takes FORMAT=PATH, as in sarif=out.sarif, not '{value}'.")
    if format not in report_formats.FORMATS:
        hint = suggest(format, report_formats.FORMATS)
        raise TeamflowError(f"--report: unknown format '{format}'. {hint}")
    path = expand_home(typed_path).absolute()
    if path.is_dir():
        raise TeamflowError(f"--report: {typed_path} is a folder. Name a file.")
    return RequestedFile(path, partial(report_formats.render, format=format))


def _render_recording(run: StoredRun) -> str:
    from teamflow.runner.recording import recording

    return recording(run)


def report(
    run: StoredRun,
    store: Store,
    signal: int | None,
    files: list[RequestedFile],
    *,
    as_json: bool,
    findings_as_text: bool,
) -> int:
    """Write the files, print how the run went, and return the exit code."""
    has_written_all = _write_files(run, store, files)
    if os.environ.get("GITHUB_ACTIONS"):
        _announce_to_github(run)
    exit_code = show(run, as_json=as_json, findings_as_text=findings_as_text)
    if signal and run.status is RunStatus.CANCELLED:
        return exit_code_for_signal(signal)
    if not has_written_all:
        return ExitCode.INCOMPLETE
    return exit_code


def show(run: StoredRun, *, as_json: bool, findings_as_text: bool) -> int:
    """Print how a run that has stopped went, and return the exit code for its status."""
    if as_json:
        _note_findings(run)
        echo_result(run)
    else:
        _print_findings_and_output(run, findings_as_text)
    note(summary(run))
    return _EXIT_CODES.get(run.status, ExitCode.INCOMPLETE)


def _write_files(run: StoredRun, store: Store, files: list[RequestedFile]) -> bool:
    """Return whether all were written. One that can't be doesn't stop the others."""
    has_written_all = True
    for file in files:
        text = file.render(run)
        try:
            write_file(file.path, text)
        except TeamflowError as error:
            note(str(error))
            has_written_all = False
        else:
            own_files.remember(store, file.path)
    return has_written_all


def _announce_to_github(run: StoredRun) -> None:
    from teamflow.reports.formats.github_actions import announce

    for line in announce(run, os.environ):
        note_markup(line)


def _print_findings_and_output(run: StoredRun, findings_as_text: bool) -> None:
    """Where the output is the findings, nobody is shown them both as text and as JSON."""
    output = run.outcome.output
    is_the_findings = output == run.outcome.findings
    is_for_a_person = findings_as_text or is_terminal(sys.stdout) or stdout_is_stderr()
    if is_the_findings and is_for_a_person:
        if text := _findings_text(run, sys.stdout):
            echo_markup(text)
            return
    elif is_the_findings and has_a_reader(sys.stdout):
        _note_work(run)
    else:
        _note_findings(run)
    if output is None or output == "":
        return
    if not isinstance(output, str):
        output = json.dumps(output, indent=2, ensure_ascii=False)
    echo_data(output)


def _note_findings(run: StoredRun) -> None:
    if text := _findings_text(run, sys.stderr):
        note_markup(text)


def _note_work(run: StoredRun) -> None:
    """What a review did and didn't cover, which its JSON doesn't say."""
    if not _is_a_review(run):
        return
    from teamflow.reports.summary import summarise

    for line in summarise(run).describe_work():
        note(line)


def _is_a_review(run: StoredRun) -> bool:
    return any(task.uses in ("diff", "report-findings") for task in run.tasks.values())


def _findings_text(run: StoredRun, stream: TextIO | None) -> str | None:
    """A review's findings, in colour if `stream` can show it. Other runs have none."""
    if not _is_a_review(run):
        return None
    from teamflow.reports.formats.terminal import findings_text

    colour = is_terminal(stream) and not os.environ.get("NO_COLOR")
    return findings_text(run, colour)
