"""How far a conversation's turns have got, kept so that an interrupted one can go on."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace

from teamflow.backends.contract import Activity
from teamflow.store.runs.unfinished_turns import StepFile, StepKind, TurnStep


@dataclass
class Assignment:
    """What one turn is to do. Its repairs, and attempts that go on with it, are the same turn."""

    prompt: str
    task: str | None = None
    identity: str = ""  # changes when the task does, which makes it another turn
    form: str = ""  # how to write the answer, which follows every prompt of the turn
    files_kept: bool = True  # false if its files are as they were before its first attempt
    tuning: str | None = None  # names the model and effort that it asks for
    progressed: bool = False  # whether the model has replied since this attempt began
    prompt_hash: str = field(init=False)

    def __post_init__(self) -> None:
        self.prompt_hash = text_hash(self.prompt)

    def owns(self, step: TurnStep) -> bool:
        """Whether the step was taken in this turn, by this attempt or an earlier one."""
        return step.task == self.task and step.identity == self.identity


class TurnProgress:
    """The steps of a conversation's unfinished turns, oldest first, stored as they happen.

    A turn has none until the model replies. Before that there is no telling whether the session
    has the prompt, and nothing is lost by sending it again.
    """

    def __init__(self, file: StepFile) -> None:
        self._file = file
        self.steps = file.read()

    def steps_of(self, assignment: Assignment) -> list[TurnStep]:
        return [step for step in self.steps if assignment.owns(step)]

    def latest(self, finished_turns: int) -> TurnStep | None:
        """The last step, unless a turn has been finished since it was taken."""
        if self.steps and self.steps[-1].after == finished_turns:
            return self.steps[-1]
        return None

    def add(self, step: TurnStep) -> None:
        self.steps.append(step)
        self._file.append(step)

    def discard(self, task: str | None) -> None:
        self._replace_steps([step for step in self.steps if step.task != task])

    def forget_sessions(self) -> None:
        self._replace_steps(_without_sessions(self.steps))

    def keep_only_tool_calls(self, assignment: Assignment) -> None:
        """Drop a turn's session and its rejected answers. What its tools did can't be undone."""
        of_other_turns = [step for step in self.steps if not assignment.owns(step)]
        tool_calls = [step for step in self.steps_of(assignment) if step.kind == "tool"]
        self._replace_steps(of_other_turns + _without_sessions(tool_calls))

    def _replace_steps(self, steps: list[TurnStep]) -> None:
        if steps != self.steps:
            self.steps = steps
            self._file.rewrite(steps)


def kind_of_step(event: Activity) -> StepKind | None:
    """The kind of step that an event is, or None if it is not a reply of the model's."""
    if not event.text.strip():
        return None
    match event.kind:
        case "denied" if event.edit:
            return "refused edit"
        case "message" | "tool" | "denied":
            return event.kind
    return None


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _without_sessions(steps: list[TurnStep]) -> list[TurnStep]:
    return [replace(step, session=None) for step in steps]
