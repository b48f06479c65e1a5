"""How `teamflow runs` lists a store's runs."""

from datetime import datetime
from typing import Any

from teamflow.cli.terminal.output import echo, echo_json, note
from teamflow.results import RunStatus
from teamflow.store.files import StoreError
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import RunFolder, Store
from teamflow.store.runs.reader import StoredRun
from teamflow.text import duration, one_line


def print_runs(store: Store, *, as_json: bool) -> None:
    rows = [_row(folder) for folder in store.runs()]
    if as_json:
        echo_json(rows)
        return
    if not rows:
        note(f"No runs in {store.path}.")
        return
    table = list(map(_cells, rows))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        padded = [cell.ljust(width) for cell, width in zip(cells, widths, strict=True) if width]
        echo("  ".join(padded).rstrip())


def _row(folder: RunFolder) -> dict[str, Any]:
    """What `--json` prints for one run. A damaged run gets a row too."""
    address = {"run": folder.path.name, "short_id": folder.short_id, "dir": str(folder.path)}
    try:
        header = RunHeader.read(folder)
        status, seconds = _status_and_seconds(folder, header)
    except StoreError as error:
        return {**address, "name": "?", "status": "unreadable", "error": str(error)}
    return {
        **address,
        "name": header.name,
        "title": header.title,
        "branch": header.branch,
        "status": str(status),
        "mocked": header.mocked,
        "started": header.started,
        "seconds": round(seconds, 3),
    }


def _status_and_seconds(folder: RunFolder, header: RunHeader) -> tuple[RunStatus, float]:
    if header.outcome and header.ended and header.sitting == 1:  # then the header says it all
        return header.outcome.status, header.ended - header.started
    run = StoredRun(folder)
    return run.status, run.seconds


def _cells(row: dict[str, Any]) -> list[str]:
    if "error" in row:
        return [row["short_id"], "", row["name"], row["status"], "", "", row["error"]]
    started = f"{datetime.fromtimestamp(row['started']):%Y-%m-%d %H:%M}"
    status = row["status"]
    if row["mocked"]:
        status += ", mocked"
    name = one_line(row["name"], 40)
    branch = one_line(row["branch"] or "", 40)
    return [row["short_id"], started, name, status, duration(row["seconds"]), branch, row["title"]]
