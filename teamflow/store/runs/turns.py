"""A conversation's finished turns, from which it can be continued or rebuilt."""

from dataclasses import dataclass
from pathlib import Path

from teamflow.store.masking import Masker
from teamflow.store.runs.sealed_lines import SealedLines
from teamflow.store.runs.unfinished_turns import StepFile


@dataclass(frozen=True)
class StoredTurn:
    """A prompt and its answer. The fields' names are the stored keys."""

    prompt: str
    answer: str
    task: str | None = None
    backend: str | None = None
    session: str | None = None  # the backend's own id for the conversation that ends with this turn
    tuning: str | None = None  # names the model and effort that were asked for, if that is known


class TurnFile(SealedLines[StoredTurn]):
    """A conversation's file, with a line for each finished turn. `unfinished` has the others."""

    def __init__(self, path: Path, masker: Masker) -> None:
        super().__init__(path, masker, StoredTurn, sealed=["prompt", "answer"])
        self.unfinished = StepFile(path, masker)
