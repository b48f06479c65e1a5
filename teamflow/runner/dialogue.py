"""What passes between a person and an agent during one turn: questions, answers and steering.

Either side may break the turn off. That is an interruption like any other, so the attempt ends, and
the next one goes on in the same conversation with the same files. No tool call stays open while a
person thinks, and so no slot is held and no timeout runs.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import trio

from teamflow.errors import AgentError, Fault
from teamflow.fingerprints import digest
from teamflow.scheduler.jobs import AgentWork, Job
from teamflow.store.runs.writer import RunWriter

_ANSWERED = """\
You asked the user:

<question>
{question}
</question>

They answered:

<answer>
{reply}
</answer>"""
_STEERED = """\
The user has interrupted your work to say this. Where it differs from the above, follow it:

<from-user>
{reply}
</from-user>"""


class TurnPaused(AgentError):
    """The turn is broken off, to wait for a person's answer or to take in what they said."""

    def __init__(self) -> None:
        super().__init__("The turn was paused.", Fault.PASSING)


@dataclass
class _Remark:
    """The fields' names are the stored keys."""

    question: str | None  # None if the person spoke unasked
    reply: str | None  # None until they have answered


class Dialogue:
    """The remarks of one task's turn. Each is on disk at once, and until the turn is finished."""

    def __init__(self, writer: RunWriter, job: Job, work: AgentWork) -> None:
        self._writer = writer
        self._name = f"dialogues/{digest(job.task)}"
        self._turn = digest(job.identity, work.follows_up, writer.header.mocked)
        self._scope: trio.CancelScope | None = trio.CancelScope()  # None once the work has ended
        self._remarks: list[_Remark] = []
        saved = writer.load(self._name)
        if saved and saved["turn"] == self._turn and not job.afresh:
            self._remarks = [_Remark(**remark) for remark in saved["remarks"]]
        elif saved:
            writer.forget(self._name)

    @property
    def is_empty(self) -> bool:
        return not self._remarks

    @property
    def open_question(self) -> str | None:
        remark = self._unanswered
        return remark.question if remark else None

    @property
    def fingerprint(self) -> str:
        """Tells the open question from every other, even from the same words asked again."""
        answered = sum(bool(remark.question and remark.reply) for remark in self._remarks)
        return digest(self._turn, answered, self.open_question)

    def ask(self, question: str) -> None:
        """Several questions in one turn are put to the person as one."""
        if remark := self._unanswered:
            remark.question = f"{remark.question}\n\n{question.strip()}"
        else:
            self._remarks.append(_Remark(question.strip(), None))
        self._save()

    def has_answer_to(self, question: str) -> bool:
        return any(remark.question == question.strip() and remark.reply for remark in self._remarks)

    def answer(self, reply: str) -> None:
        if remark := self._unanswered:
            remark.reply = reply
            self._save()

    def steer(self, text: str) -> bool:
        """Stop the turn, and have it go on with this text. False if it is too late for that."""
        if self._scope is None:
            return False
        self._remarks.append(_Remark(None, text))
        self._save()
        self._scope.cancel()
        return True

    def added_to(self, prompt: str) -> str:
        """The turn's prompt, and after it all that the person has said."""
        paragraphs = [prompt] if prompt else []
        for remark in self._remarks:
            if remark.reply is not None:
                form = _ANSWERED if remark.question else _STEERED
                paragraphs.append(form.format(question=remark.question, reply=remark.reply))
        return "\n\n".join(paragraphs)

    def pause_if_asked(self) -> None:
        if self.open_question is not None:
            raise TurnPaused

    @contextmanager
    def during_work(self) -> Iterator[None]:
        """Let `steer` break the block off. If the block runs to its end, the turn is finished."""
        scope = self._scope
        assert scope is not None
        try:
            with scope:
                yield
        finally:
            self._scope = None
        if scope.cancel_called:
            raise TurnPaused
        if self._remarks:
            self._writer.forget(self._name)

    @property
    def _unanswered(self) -> _Remark | None:
        return next((remark for remark in self._remarks if remark.reply is None), None)

    def _save(self) -> None:
        remarks = [asdict(remark) for remark in self._remarks]
        self._writer.save(self._name, {"turn": self._turn, "remarks": remarks})
