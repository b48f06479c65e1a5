"""The ids of expanded tasks. No other module takes an id apart.

An id says how its task came to be:

- `fix.test` is the task `test` inside the group `fix`.
- `review[3]` is an item of a `for_each`, and `review[logic]` a member of a panel.
- `fix#2` is the second round of a loop.
- `deploy~2.push` is `push` in the second attempt at the group `deploy`.
"""

import re

_ROUND = re.compile(r"[#~]\d+")  # a loop's round, or a group's further attempt
_ITEM = re.compile(r"\[[^]]*\]")
_ITEM_OR_ROUND = re.compile(r"\[[^]]*\]|#\d+")
_SEPARATORS = (".", "[", "#", "~")


def without_rounds(task: str) -> str:
    """The id that a task shares with its other rounds: `fix.test` for `fix#2.test`."""
    return _ROUND.sub("", task)


def without_items(task: str) -> str:
    """The id that a task shares with its other items: `review.read` for `review[3].read`."""
    return _ITEM.sub("", task)


def first_of_its_kind(task: str) -> str:
    """The id of the first item, round, attempt or wake-up: `a[0].b#1` for `a[3]~2.b#4`.

    A mock's key may be passed too, in which a `*` may stand for the end of a number.
    """
    task = re.sub(r"\[\d+(?=[]*])", "[0", task)
    task = re.sub(r"([#@])\d+", r"\g<1>1", task)
    return re.sub(r"~\d*", "", task)


def enclosing_rounds(task: str) -> list[str]:
    """The ids of the rounds that a task is in: `a#2` and `a#2.b~3` for `a#2.b~3.c`."""
    return [task[: match.end()] for match in _ROUND.finditer(task)]


def enclosing_ids(task: str) -> list[str]:
    """The ids that a task may be inside, nearest first: `a#2.b`, `a#2` and `a` for `a#2.b[0]`."""
    ends = [index for index, character in enumerate(task) if character in _SEPARATORS]
    return [task[:end] for end in reversed(ends)]


def declared_name(task: str) -> str:
    """The name under which a task is written in its recipe: `test` for `fix#2.test[0]`."""
    return _ITEM_OR_ROUND.sub("", task).rpartition(".")[2]


def short_names(task: str) -> set[str]:
    """All that a person may call a task: `a#2.b`, `a.b` and `b` for `a#2.b`."""
    names: set[str] = set()
    for form in (task, without_rounds(task), without_items(without_rounds(task))):
        parts = form.split(".")
        names.update(".".join(parts[start:]) for start in range(len(parts)))
    return names


def is_within(task: str, ancestor: str) -> bool:
    """Whether `ancestor` is the id of this task or of one around it, with or without rounds."""
    return _starts_with_id(task, ancestor) or _starts_with_id(without_rounds(task), ancestor)


def is_inside(task: str, ancestor: str) -> bool:
    """Whether this task is one of those that `ancestor` expanded into, at any depth."""
    return task != ancestor and _starts_with_id(task, ancestor)


def _starts_with_id(task: str, ancestor: str) -> bool:
    if not task.startswith(ancestor):
        return False
    return task == ancestor or task[len(ancestor)] in _SEPARATORS
