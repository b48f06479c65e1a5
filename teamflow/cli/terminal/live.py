"""The live view: a table of tasks that is drawn again and again in a terminal."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from teamflow.cli.terminal.event_lines import describe_event
from teamflow.cli.terminal.live_frame import frame
from teamflow.cli.terminal.live_state import LiveState
from teamflow.cli.terminal.output import note_markup, stderr_backlog
from teamflow.results import Status
from teamflow.store.runs.events import (
    ActivitySeen,
    MailSeen,
    NoticeGiven,
    RunEvent,
    RunStarted,
    TaskChanged,
)
from teamflow.store.runs.usage import Spending
from teamflow.store.runs.verdicts import InnerVerdicts
from teamflow.text import printable

_FRAME_SECONDS = 0.125
_CURSOR_UP = "\x1b[{}F"
_WIPE_REST_OF_LINE = "\x1b[K"
_WIPE_REST_OF_SCREEN = "\x1b[J"


class LiveView:
    """Draws a run's progress from a thread, so that a slow terminal never holds the run up.

    Unlike rich's own `Live`, it never hides the cursor, which would stay hidden after a SIGKILL.
    """

    def __init__(self, spending: Spending, seconds: float = 0) -> None:
        self._console = Console(stderr=True, force_terminal=True, highlight=False)
        self._events: deque[RunEvent] = deque()
        self._state = LiveState(spending, seconds)
        self._verdicts = InnerVerdicts()
        self._height = 0  # of the frame on the screen
        self._pauses = 0
        self._drawing = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_drawing, daemon=True)
        self._thread.start()

    def listen(self, event: RunEvent) -> None:
        self._events.append(event)

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._drawing:
            self._pauses += 1
            if self._pauses == 1:
                # The empty line makes sure that something is printed, which wipes the frame.
                self._show([*self._catch_up(), Text()], [])
        try:
            yield
        finally:
            with self._drawing:
                self._pauses -= 1

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._draw()
        if self._height:
            note_markup("")

    def _keep_drawing(self) -> None:
        while not self._closed.wait(_FRAME_SECONDS):
            if not stderr_backlog():  # frames would pile up behind a terminal that is paused
                self._draw()

    def _draw(self) -> None:
        with self._drawing:
            if self._pauses:
                return
            lasting = self._catch_up()
            lines = []
            if self._state.name:  # the run has started
                width, height = self._console.size
                # A character in the last column would be wiped with the rest of its line.
                lines = frame(self._state, width - 1, height)
            self._show(lasting, lines)

    def _catch_up(self) -> list[Text]:
        """Take in the new events, and return the lines that stay above the frame."""
        lasting = []
        for _ in range(len(self._events)):
            event = self._verdicts.as_shown(self._events.popleft())
            self._state.take(event)
            style = _lasting_style(event)
            if style:
                lasting.append(Text(printable(describe_event(event) or ""), style))
        return lasting

    def _show(self, lasting: list[Text], lines: list[Text]) -> None:
        """Overwrite the last frame in one write, so that nothing flickers."""
        if not lasting and not lines:
            return
        with self._console.capture() as capture:
            self._console.print(Text("\n").join(lasting + lines), soft_wrap=True, end="")
        markup = ""
        if self._height:
            markup += _CURSOR_UP.format(self._height)
        if lasting:
            markup += _WIPE_REST_OF_SCREEN
        markup += capture.get().replace("\n", f"{_WIPE_REST_OF_LINE}\n")
        note_markup(markup + _WIPE_REST_OF_SCREEN)
        self._height = len(lines)


def _lasting_style(event: RunEvent) -> str | None:
    """The style of an event that stays on the screen, or None for one that doesn't."""
    match event:
        case RunStarted():
            return "dim"
        case NoticeGiven(is_success=True):
            return "green"
        case NoticeGiven() | ActivitySeen(kind="denied"):
            return "yellow"
        case MailSeen():
            return "blue"
        case TaskChanged(task) if task.shown_status is Status.FAILED:
            return "red"
    return None
