"""An issue, whichever forge it is on. The fields' names are those of the action's output."""

from dataclasses import dataclass


@dataclass(frozen=True)
class IssueComment:
    """What somebody added to an issue."""

    author: str
    is_member: bool  # of the project, and not a passer-by
    body: str


@dataclass(frozen=True)
class Issue:
    """All its texts are a stranger's."""

    forge: str
    number: int
    url: str
    title: str
    body: str
    author: str
    is_open: bool
    labels: list[str]
    comments: list[IssueComment] | None  # None if the forge keeps them from a reader with no token
