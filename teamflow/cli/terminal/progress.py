"""Chooses how a run shows its progress on stderr: a live view in a terminal, else plain lines."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Protocol

from teamflow.cli.terminal.output import in_ci, is_terminal
from teamflow.cli.terminal.plain import PlainView
from teamflow.store.runs.events import RunEvent
from teamflow.store.runs.layout import RunFolder
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.usage import Spending


class ProgressView(Protocol):
    """Shows a run's events as they happen."""

    def listen(self, event: RunEvent) -> None:
        """Take one of the run's events. This is quick enough for the event loop."""

    def paused(self) -> AbstractContextManager[None]:
        """Leave the terminal alone for a while, and catch up afterwards."""

    def close(self) -> None:
        """Show whatever is still to be shown."""


@contextmanager
def progress(
    resumed: RunFolder | None = None, *, seconds: float = 0, interactive: bool | None = None
) -> Iterator[ProgressView]:
    """Show progress while the block lasts. A resumed run's cost and time go on from before.

    `seconds` is where the clock starts for a view that is shown all of a run's spending again.
    """
    if interactive is None:
        interactive = _can_redraw()
    view = _live_view(resumed, seconds) if interactive else PlainView()
    with closing(view):
        yield view


def _live_view(resumed: RunFolder | None, seconds: float) -> ProgressView:
    from teamflow.cli.terminal.live import LiveView  # rich is slow to import

    if resumed is None:
        return LiveView(Spending(), seconds)
    earlier = StoredRun(resumed)
    return LiveView(earlier.spending, earlier.seconds)


def _can_redraw() -> bool:
    if os.environ.get("TERM") in ("dumb", "unknown"):
        return False
    # Some CI systems give a job a terminal, and then keep every frame in its log.
    return is_terminal(sys.stderr) and not in_ci()
