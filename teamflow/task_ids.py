"""The ids of tasks that expand: `review[3][logic]`, `fix.test`, `fix#2.test`, `deploy~2.push`."""

import re

ROUND = re.compile(r"[#~]\d+")  # a loop's round, or a group's further attempt


def without_rounds(task: str) -> str:
    """The id that a task shares with its other rounds."""
    return ROUND.sub("", task)


def is_within(task: str, ancestor: str) -> bool:
    """Whether `ancestor` is the id of this task or of one around it, with or without rounds."""
    return any(
        id == ancestor or (id.startswith(ancestor) and id[len(ancestor)] in ".[#~")
        for id in (task, without_rounds(task))
    )
