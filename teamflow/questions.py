"""What counts as an answer to a question, whether it comes from a command, a page or a terminal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from teamflow.errors import TeamflowError
from teamflow.results import TaskResult
from teamflow.text import one_line

ANY_TEXT = "text"  # what a question expects if it has no choices, and is not an approval
_YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}
_MOST_CHOICES_NAMED = 20


@dataclass(frozen=True, slots=True)
class Answer:
    """What a person said. A choice or a text counts as a yes, since the run goes on with it."""

    approved: bool = True
    comment: str = ""
    value: str | None = None  # the choice or the text, if the question expects one

    def to_json(self) -> dict[str, Any]:
        """Its fields in a message, which has the names that Claude Code gives them."""
        fields: dict[str, Any] = {"approved": self.approved, "feedback": self.comment}
        if self.value is not None:
            fields["answer"] = self.value
        return fields

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        value = str(fields["answer"]) if "answer" in fields else None
        return cls(fields.get("approved") is True, str(fields.get("feedback") or ""), value)


def understand(question: TaskResult, typed: str) -> Answer:
    """The answer that `typed` gives. Raises `TeamflowError` if the question doesn't take it."""
    text = typed.strip()
    if question.expects is None:
        if text.lower() not in _YES_OR_NO:
            raise TeamflowError(f"'{question.id}' takes yes or no, not '{one_line(text)}'.")
        return Answer(_YES_OR_NO[text.lower()])
    if not text:
        if question.default is None:
            raise TeamflowError(f"The answer is empty, and '{question.id}' has no default.")
        return Answer(value=question.default)
    if isinstance(question.expects, list):
        return Answer(value=_choice_meant(question.id, question.expects, text))
    return Answer(value=text)


def _choice_meant(task: str, choices: list[str], text: str) -> str:
    """Case matters only where two choices differ in nothing else."""
    if text in choices:
        return text
    alike = [choice for choice in choices if choice.casefold() == text.casefold()]
    if len(alike) == 1:
        return alike[0]
    raise TeamflowError(
        f"'{one_line(text)}' is not a choice of '{task}'. Choose from: {name_choices(choices)}."
    )


def name_choices(choices: list[str]) -> str:
    named = [one_line(choice) for choice in choices[:_MOST_CHOICES_NAMED]]
    if len(choices) > len(named):
        named.append("…")
    separator = " | " if any("," in choice for choice in named) else ", "
    return separator.join(named)


def describe_answer(answer: Answer) -> str:
    """An answer that its run has yet to take, in words that follow the task's id."""
    if answer.value is not None:
        return f"was answered, which the run has yet to take: {answer.value}"
    verb = "approved" if answer.approved else "rejected"
    return f"was {verb}, which the run has yet to take"


def worded(question: TaskResult) -> str:
    """The question with its choices and its default, for a view that takes no answer itself."""
    text = question.question or ""
    notes = []
    if isinstance(question.expects, list):
        notes.append(f"choices: {name_choices(question.expects)}")
    if question.default:
        notes.append(f"default: {one_line(question.default)}")
    if not notes:
        return text
    separator = "\n" if "\n" in text.strip() else " "
    return f"{text.rstrip()}{separator}({'; '.join(notes)})"
