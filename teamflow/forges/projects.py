"""What teamflow needs of a forge in order to open a pull request for a branch."""

from dataclasses import dataclass
from typing import Literal, Protocol


@dataclass(frozen=True)
class PullText:
    """What a pull request says, and where it is to be merged."""

    title: str
    description: str
    base: str
    is_draft: bool


@dataclass(frozen=True)
class BranchPull:
    """A pull request that a branch has, or had."""

    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    head_commit: str
    text: PullText


class Project(Protocol):
    """A repository, and the fork of it that has the branches, if that is another.

    Any method may raise `ForgeError`.
    """

    @property
    def path(self) -> str:
        """OWNER/NAME, as it is called now."""

    @property
    def template(self) -> str:
        """A template for descriptions that is kept in its settings, and not in a file."""

    def pulls_of(self, branch: str) -> list[BranchPull]:
        """The newest first."""

    def open_pull(self, branch: str, text: PullText) -> BranchPull:
        """Open one. If a call that seemed to fail has opened it, that one is returned."""

    def edit_pull(self, pull: BranchPull, text: PullText) -> None:
        """Change whatever differs."""

    def close(self) -> None:
        """Close the connection."""


def open_one(pulls: list[BranchPull]) -> BranchPull | None:
    return next((pull for pull in pulls if pull.state == "open"), None)
