"""What a conversation's unfinished turns have done so far, so that a later attempt can go on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from teamflow.store.files import remove
from teamflow.store.masking import Masker
from teamflow.store.runs.sealed_lines import SealedLines

StepKind = Literal[
    "message",  # the agent's words
    "tool",  # a tool call
    "denied",  # a tool call that was refused
    "refused edit",  # a refused call that would have changed a file
    "correction",  # why the agent's answer couldn't be used
    "session",  # only that the session's id has become known
]


@dataclass(frozen=True)
class TurnStep:
    """One thing that happened in a turn, with all that is needed to go on from there."""

    kind: StepKind
    text: str
    task: str | None
    identity: str  # tells this turn from one of the same task that was asked something else
    asked: str  # a hash of the prompt, which may gain mail while its identity stays the same
    after: int  # how many turns the conversation had finished
    backend: str
    session: str | None
    tuning: str | None = None  # as in `StoredTurn`


class StepFile(SealedLines[TurnStep]):
    """The steps of a conversation, oldest first. It exists only while a turn is unfinished."""

    def __init__(self, turns: Path, masker: Masker) -> None:
        path = turns.parent / ".unfinished" / turns.name
        super().__init__(path, masker, TurnStep, sealed=["text"])

    def rewrite(self, items: list[TurnStep]) -> None:
        if items:
            super().rewrite(items)
        else:
            remove(self._path)
