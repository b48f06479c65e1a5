"""Progress as plain lines, for a pipe, a file or a CI log."""

import os
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from teamflow.cli.terminal.event_lines import describe_event
from teamflow.cli.terminal.output import note, note_markup, stderr_backlog
from teamflow.results import Status
from teamflow.store.runs.events import ActivitySeen, RunEvent, TaskChanged
from teamflow.store.runs.verdicts import InnerVerdicts
from teamflow.text import one_line, printable

_MOST_STEPS_FOLDED = 500
_LONGEST_BACKLOG = 16 * 1024 * 1024  # bytes; beyond this, agents' steps are left to their logs
_STARTS_AS_JSON = re.compile(r'\s*(```(json)?\s*)?(\[\s*)?\{\s*"')

# Makes a collapsed section of a CI log from a title and a body.
Fold = Callable[[str, str], str]


class PlainView:
    """Prints a line for each event. In CI, each agent's steps go into a collapsed section."""

    def __init__(self) -> None:
        self._fold = _fold_for_this_ci()
        self._verdicts = InnerVerdicts()
        # Tasks run side by side and a log's sections can't, so steps wait for their task's end.
        self._steps: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_MOST_STEPS_FOLDED))
        self._held: list[RunEvent] | None = None  # None unless the view is paused

    def listen(self, event: RunEvent) -> None:
        if self._held is not None:
            self._held.append(event)
            return
        if isinstance(event, ActivitySeen) and stderr_backlog() > _LONGEST_BACKLOG:
            return
        if _is_a_typed_answer(event):
            return
        line = describe_event(self._verdicts.as_shown(event))
        if line is None:
            return
        if self._fold and isinstance(event, ActivitySeen) and event.kind != "denied":
            self._steps[event.task].append(line)
            return
        note(line)
        if isinstance(event, TaskChanged) and event.task.status is not Status.RUNNING:
            self._print_steps(event.task.id)

    @contextmanager
    def paused(self) -> Iterator[None]:
        held: list[RunEvent] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
            for event in held:
                self.listen(event)

    def close(self) -> None:
        for task in list(self._steps):
            self._print_steps(task)

    def _print_steps(self, task: str) -> None:
        steps = self._steps.pop(task, None)
        if self._fold and steps:
            title = printable(one_line(f"What {task} did"))
            note_markup(self._fold(title, printable("\n".join(steps))))


def _is_a_typed_answer(event: RunEvent) -> bool:
    """JSON is for the recipe. In a review's log, it would show each finding a second time."""
    if not isinstance(event, ActivitySeen) or event.kind != "message":
        return False
    return bool(_STARTS_AS_JSON.match(event.text))


def _fold_for_this_ci() -> Fold | None:
    if os.environ.get("GITHUB_ACTIONS"):
        return _github_group
    if os.environ.get("GITLAB_CI"):
        return _gitlab_section
    return None


def _github_group(title: str, body: str) -> str:
    return f"::group::{title.replace('%', '%25')}\n{body}\n::endgroup::"


def _gitlab_section(title: str, body: str) -> str:
    marker = f"{int(time.time())}:teamflow_{time.monotonic_ns()}"
    return (
        f"\x1b[0Ksection_start:{marker}[collapsed=true]\r\x1b[0K{title}\n"
        f"{body}\n\x1b[0Ksection_end:{marker}\r\x1b[0K"
    )
