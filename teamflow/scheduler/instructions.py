"""Instructions: what the scheduler tells the runner. Each is named for what to do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from teamflow.results import TaskResult
from teamflow.scheduler.events import AddedTask
from teamflow.scheduler.jobs import ConversationSpec, Job
from teamflow.teammates import Teammate


@dataclass(frozen=True, eq=False, slots=True)
class AnnounceTask:
    """Tell those who watch the run that it has a new task."""

    task: TaskResult


@dataclass(frozen=True, eq=False, slots=True)
class UpdateTask:
    """Tell those who watch the run that a task has changed, though it has not ended."""

    task: TaskResult


@dataclass(frozen=True, eq=False, slots=True)
class StoreResult:
    """Write a result to the store, where a resume will find it."""

    task: TaskResult


@dataclass(frozen=True, eq=False, slots=True)
class StartAttempt:
    """Do a job, and answer with `AttemptSucceeded` or `AttemptFailed`."""

    job: Job
    results_to_sync: int  # this many `StoreResult`s must be safe on disk first


@dataclass(frozen=True, slots=True)
class CancelAttempt:
    """Stop an attempt. It holds its slot until the runner reports that it has ended."""

    task: str


@dataclass(frozen=True, eq=False, slots=True)
class AskQuestion:
    """Put an approval to a person, and answer with `QuestionAnswered`."""

    task: TaskResult


@dataclass(frozen=True, eq=False, slots=True)
class NoteJudgement:
    """Note that a teammate has judged a plan, with the messages that a person's answer leaves."""

    plan: TaskResult
    judgement: TaskResult


@dataclass(frozen=True, eq=False, slots=True)
class RegisterTeammates:
    """Give these teammates their inboxes and their entries in the team's files."""

    teammates: tuple[Teammate, ...]


@dataclass(frozen=True, eq=False, slots=True)
class PrestartAgent:
    """Start an agent now, so that its first task need not wait for it."""

    conversation: ConversationSpec
    cwd: str
    env: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class CloseConversation:
    """End the session of a conversation that no task will continue."""

    conversation: str  # its key


@dataclass(frozen=True, slots=True)
class RemoveWorktree:
    """Delete a worktree that no task will use again."""

    key: str


@dataclass(frozen=True, eq=False, slots=True)
class StoreAddedTask:
    """Write an added task to the store, so that a resume has it too."""

    addition: AddedTask


@dataclass(frozen=True, slots=True)
class MarkRead:
    """Mark these messages in a teammate's inbox as read."""

    teammate: str
    messages: tuple[str, ...]  # their ids


@dataclass(frozen=True, slots=True)
class ShowNotice:
    """Tell the user something about the run, or about one of its tasks."""

    text: str
    task: str | None = None


Instruction = (
    AnnounceTask
    | UpdateTask
    | StoreResult
    | StartAttempt
    | CancelAttempt
    | AskQuestion
    | NoteJudgement
    | RegisterTeammates
    | PrestartAgent
    | CloseConversation
    | RemoveWorktree
    | StoreAddedTask
    | MarkRead
    | ShowNotice
)
