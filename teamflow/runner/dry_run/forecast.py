"""What a dry run finds. The fields' names are the keys of `--dry-run --json`."""

from dataclasses import dataclass, field
from enum import StrEnum


class Expectation(StrEnum):
    """What the real run would do with a task."""

    RUN = "run"
    MAYBE = "maybe"  # it depends on what only the run will know
    CACHED = "cached"
    SKIPPED = "skipped"
    FAILS = "fails"


@dataclass
class TaskForecast:
    """A task that does work, or one that is skipped or fails before it expands."""

    kind: str
    status: Expectation
    reason: str | None = None  # why it has that status
    needs: list[str] = field(default_factory=list)
    teammate: str | None = None
    backend: str | None = None
    model: str | None = None
    conversation: str | None = None
    prompt: str | None = None  # or the question for a person
    command: str | list[str] | None = None
    uses: str | None = None
    whole: bool = True  # False: its prompt or command has parts that only the run will know


@dataclass(frozen=True)
class TeammateForecast:
    """The backend that a teammate would begin on, and those that it could fall back on."""

    backend: str | None
    model: str | None
    fallbacks: list[str]


@dataclass
class Forecast:
    """What a run would do, if no task failed and every approval were given."""

    name: str
    conversations: int = 0  # those of tasks that are not cached, with those that may not happen
    certain_conversations: int = 0
    teammates: dict[str, TeammateForecast] = field(default_factory=dict)
    tasks: dict[str, TaskForecast] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)  # what can't be known before the run
    notices: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # why the run is sure not to pass

    def count_conversations(self) -> None:
        self.conversations = self._conversations_of(Expectation.RUN, Expectation.MAYBE)
        self.certain_conversations = self._conversations_of(Expectation.RUN)

    def _conversations_of(self, *statuses: Expectation) -> int:
        tasks = (task for task in self.tasks.values() if task.status in statuses)
        return len({task.conversation for task in tasks if task.conversation})
