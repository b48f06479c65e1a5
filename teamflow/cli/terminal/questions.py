"""Puts a question to the person at the terminal."""

import os
import sys
from dataclasses import replace
from functools import partial

import trio

from teamflow.cli.terminal.output import in_ci, is_terminal, note
from teamflow.cli.terminal.progress import ProgressView
from teamflow.errors import TeamflowError
from teamflow.questions import Answer, understand
from teamflow.results import TaskResult
from teamflow.runner.options import Asker
from teamflow.store.masking import Masker
from teamflow.text import one_line


def terminal_asker(view: ProgressView) -> Asker | None:
    """A function that asks the person at the terminal, or None if there is no such person."""
    if in_ci() or not is_terminal(sys.stdin) or not is_terminal(sys.stderr):
        return None
    return partial(_ask, view)


async def _ask(view: ProgressView, task: TaskResult) -> Answer | None:
    """Their answer, or None if they have closed the input."""
    import termios

    masker = Masker(os.environ)
    with view.paused():
        # What was typed while the run went on is no answer to a question not yet seen.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        note(masker.text(f"\n{task.id} asks:\n{task.question or ''}"))
        while True:
            note(masker.text(_how_to_answer(task)))
            line = await _read_line()
            if not line:
                return None
            try:
                return _answer_in(line.strip(), task)
            except TeamflowError as refusal:
                note(masker.text(str(refusal)))


def _how_to_answer(task: TaskResult) -> str:
    if task.expects is None:
        return "Answer y or n, and a comment if you have one:"
    default = ""
    if task.default is not None:
        default = f", or press Enter for '{one_line(task.default)}'"
    if not isinstance(task.expects, list):
        return f"Type your answer{default}:"
    if numbered := _numbered_choices(task):
        lines = [f"  {number}. {choice}" for number, choice in numbered.items()]
        return "\n".join([*lines, f"Type a choice or its number{default}:"])
    lines = [f"  - {choice}" for choice in task.expects]
    return "\n".join([*lines, f"Type a choice{default}:"])


def _numbered_choices(task: TaskResult) -> dict[str, str]:
    """The choices by their numbers. They have none if a number could be a choice itself."""
    if not isinstance(task.expects, list) or any(choice[:1].isdigit() for choice in task.expects):
        return {}
    return {str(number): choice for number, choice in enumerate(task.expects, 1)}


def _answer_in(line: str, task: TaskResult) -> Answer:
    if task.expects is not None:
        return understand(task, _numbered_choices(task).get(line, line))
    word, _, comment = line.partition(" ")
    return replace(understand(task, word.rstrip(",.:")), comment=comment.strip())


async def _read_line() -> str:
    await trio.lowlevel.wait_readable(sys.stdin)
    return os.read(sys.stdin.fileno(), 65536).decode(errors="replace")
