"""One frame of the live view: a heading and a table of tasks, in lines that fit the terminal."""

import time
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from teamflow.cli.terminal.live_state import LiveState, TaskRow
from teamflow.cli.terminal.wording import (
    describe_cause,
    describe_reuse,
    describe_usage,
    has_other_exit_code,
    mark_of,
)
from teamflow.results import Status
from teamflow.text import duration, one_line, printable

# In the order of the progress bar, from left to right.
_COLOURS = {
    Status.COMPLETED: "green",
    Status.SKIPPED: "dim",
    Status.FAILED: "red",
    Status.BLOCKED: "yellow",
    Status.CANCELLED: "yellow",
    Status.WAITING: "magenta",
    Status.RUNNING: "cyan",
    Status.PENDING: "dim",
}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MOST_ROWS = 30
_ROWS_OF_A_BIG_RUN = 16


class _RowCells(NamedTuple):
    """The texts of a row that are lined up in columns."""

    name: str
    teammate: str
    elapsed: str
    cost: str


def frame(state: LiveState, width: int, height: int) -> list[Text]:
    now = time.time()
    room = max(min(height - 5, _MOST_ROWS), 1)
    lines = [_heading(state, width, now)]
    if len(state.rows) <= room:
        lines += _table(state, state.tree(), width, now)
    else:
        rows = state.most_telling(min(room, _ROWS_OF_A_BIG_RUN))
        lines += _table(state, [(0, row) for row in rows], width, now)
        lines.append(_counts_line(state))
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return lines


def _heading(state: LiveState, width: int, now: float) -> Text:
    ended = sum(number for status, number in state.counts.items() if status.ended)
    figures = [
        f"{ended:,}/{state.counts.total():,}",
        _whole_seconds(now - state.started),
        describe_usage(state.spending.total()),
    ]
    return Text.assemble(
        (_safe_line(state.name, width // 3), "bold"),
        "  ",
        _progress_bar(state, min(width // 3, 32)),
        "  ",
        " · ".join(filter(None, figures)),
    )


def _progress_bar(state: LiveState, width: int) -> Text:
    bar = Text()
    total = state.counts.total() or 1
    so_far = 0
    for status, colour in _COLOURS.items():
        so_far += state.counts[status]
        cells = round(so_far / total * width) - len(bar)
        stroke = "━" if status.ended else "─"
        bar.append(stroke * cells, colour)
    return bar


def _counts_line(state: LiveState) -> Text:
    counts = [f"{state.counts[status]:,} {status}" for status in _COLOURS if state.counts[status]]
    return Text(f"  In all: {', '.join(counts)}", "dim")


def _table(state: LiveState, rows: list[tuple[int, TaskRow]], width: int, now: float) -> list[Text]:
    """`rows` gives each row with its depth in the tree of tasks."""
    if not rows:
        return []
    all_cells = [_cells(state, row, depth, now) for depth, row in rows]
    name_width, teammate_width, elapsed_width, cost_width = _column_widths(all_cells, width)
    lines = []
    for (_, row), cells in zip(rows, all_cells, strict=True):
        name = _fitted(cells.name, name_width, "")
        if row.status in (Status.PENDING, Status.SKIPPED):
            name.style = "dim"
        columns = [
            name,
            _fitted(cells.teammate, teammate_width, "blue"),
            Text(cells.elapsed.rjust(max(elapsed_width, 4)), "dim"),
            Text(cells.cost.rjust(cost_width), "dim"),
            _remark(row),
        ]
        filled = [column for column in columns if column]
        lines.append(Text.assemble(_mark(row, now), " ", Text("  ").join(filled)))
    return lines


def _cells(state: LiveState, row: TaskRow, depth: int, now: float) -> _RowCells:
    usage = state.spending.of_task(row.task.id)
    return _RowCells(
        name="  " * depth + _safe_line(row.task.id),
        teammate=_safe_line(row.task.teammate or ""),
        elapsed=_elapsed(row, now),
        cost=describe_usage(usage).replace(" tokens", " tok"),
    )


def _column_widths(all_cells: list[_RowCells], width: int) -> list[int]:
    """Each column is as wide as its longest cell, up to a limit that leaves room for remarks."""
    limits = [max(width * 3 // 10, 12), width // 7, 7, 9]
    widths = []
    for column, limit in zip(zip(*all_cells, strict=True), limits, strict=True):
        longest = max(map(cell_len, column))
        widths.append(min(longest, limit))
    return widths


def _mark(row: TaskRow, now: float) -> Text:
    if row.status is Status.RUNNING and not row.is_expanded:
        return Text(_SPINNER[int(now * 8) % len(_SPINNER)], "cyan")
    colour = "yellow" if has_other_exit_code(row.task) else _COLOURS[row.status]
    return Text(mark_of(row.task, row.status), colour)


def _remark(row: TaskRow) -> Text:
    """What the task is doing or waiting for, or why it ended as it did."""
    task = row.task
    if task.status is Status.WAITING:
        return Text(_safe_line(task.question or "waits for an answer"), "magenta")
    if task.status is Status.RUNNING:
        remark = Text()
        if task.attempts > 1:
            remark.append(f"attempt {task.attempts} ", "yellow")
        return remark.append(_safe_line(row.activity or task.description or ""))
    cause = describe_cause(task)
    if not cause:
        return Text(describe_reuse(task), "dim")
    is_held_back = task.status is Status.PENDING and not task.attempts  # by `repeat.every`
    if is_held_back or has_other_exit_code(task):
        return Text(_safe_line(cause), "yellow")
    if task.status is Status.PENDING:
        return Text(f"will retry: {_safe_line(cause)}", "yellow")
    if row.is_troubled:
        return Text(_safe_line(cause), "red")
    return Text(f"{task.status}: {_safe_line(cause)}", _COLOURS[task.status])


def _elapsed(row: TaskRow, now: float) -> str:
    if row.status is Status.RUNNING and row.task.started is not None:
        return _whole_seconds(now - row.task.started)
    if row.task.seconds is None:
        return ""
    return duration(row.task.seconds)


def _whole_seconds(seconds: float) -> str:
    return duration(max(int(seconds), 0))


def _safe_line(text: str, width: int = 200) -> str:
    return printable(one_line(text, max(width, 2)))


def _fitted(text: str, width: int, style: str) -> Text:
    """The text, cut or padded to `width`."""
    # Instances differ at the ends of their ids, so the middle is what goes.
    if cell_len(text) > width > 8:
        start = set_cell_size(text, width // 2)
        reversed_end = set_cell_size(text[::-1], (width - 1) // 2)
        text = f"{start}…{reversed_end[::-1]}"
    fitted = Text(text, style)
    if width:
        fitted.truncate(width, overflow="ellipsis", pad=True)
    return fitted
