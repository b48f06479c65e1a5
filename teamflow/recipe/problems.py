"""What is wrong with a file, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from teamflow.errors import TeamflowError


@dataclass(frozen=True, order=True, slots=True)
class Problem:
    """One mistake in a user's file. It prints on one line, in the form that editors link to."""

    file: Path
    line: int  # 0 if `file` stands for a flag
    column: int
    message: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else str(self.file)

    def __str__(self) -> str:
        return f"{self.place}: {self.message}".replace("\n", "\\n")


class RecipeError(TeamflowError):
    """Everything that is wrong with a recipe, or with another file that users write."""

    def __init__(self, problems: Iterable[Problem]):
        self.problems = sorted(set(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))
