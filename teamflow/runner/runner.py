"""The runner's loop: events go to the scheduler, and its instructions are carried out."""

from __future__ import annotations

import signal
import time
from collections import deque
from dataclasses import asdict, replace
from typing import assert_never

import trio

from teamflow import processes
from teamflow.results import Outcome, RunStatus
from teamflow.runner.attempt import AttemptRunner
from teamflow.runner.context import RunContext
from teamflow.runner.conversations import ConversationPool
from teamflow.runner.daemons import end_daemons
from teamflow.runner.mail import MailRouter
from teamflow.runner.options import RunOptions
from teamflow.runner.questions import QuestionAsker
from teamflow.runner.tracing.tracer import Tracer
from teamflow.runner.worktrees.manager import WorktreeManager
from teamflow.scheduler.events import (
    AddedTask,
    ExecutionStarted,
    SchedulerEvent,
    StopRequested,
    TimePassed,
)
from teamflow.scheduler.instructions import (
    AnnounceTask,
    AskQuestion,
    CancelAttempt,
    CloseConversation,
    Instruction,
    MarkRead,
    NoteJudgement,
    PrestartAgent,
    RegisterTeammates,
    RemoveWorktree,
    ShowNotice,
    StartAttempt,
    StoreAddedTask,
    StoreResult,
    UpdateTask,
)
from teamflow.scheduler.scheduler import Scheduler
from teamflow.store.runs.events import RunStopping
from teamflow.store.runs.layout import Store
from teamflow.store.runs.writer import RunWriter


class Runner:
    """Drives a scheduler through one execution.

    Attempts, mail and questions send their events as they happen. The loop itself only sleeps until
    the scheduler's next timer is due, or until the execution may be over.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        writer: RunWriter,
        store: Store,
        options: RunOptions,
        nursery: trio.Nursery,
        tracer: Tracer,
    ) -> None:
        run = RunContext(
            options=options,
            store=store,
            writer=writer,
            nursery=nursery,
            scheduler=scheduler,
            send=self._send,
            add=self._add,
            tracer=tracer,
        )
        self._run = run
        self._scheduler = scheduler
        self._questions = QuestionAsker(run, self._wake_loop)
        self._mail = MailRouter(run, self._questions)
        self._conversations = ConversationPool(run, self._mail)
        self.worktrees = WorktreeManager(run)
        self._attempts = AttemptRunner(run, self._conversations, self._mail, self.worktrees)
        self._events: deque[SchedulerEvent] = deque()
        self._is_carrying_out = False
        self._sleep = trio.CancelScope()
        # The scheduler counts in seconds since the epoch, and trio's clock starts anywhere.
        self._clock_offset = time.time() - trio.current_time()
        self._is_stopping = False
        self.signal: int | None = None  # the one that stopped the run

    async def run(self) -> Outcome:
        await self._start()
        while not self._is_over():
            self._sleep = trio.CancelScope(deadline=self._next_deadline())
            with self._sleep:
                await trio.sleep_forever()
            self._send(TimePassed())
        outcome = self._scheduler.conclude()
        gaps = self._mail.close()
        await self._conversations.shut_down()
        await end_daemons(self._run)
        return replace(outcome, gaps=outcome.gaps + gaps)

    async def _start(self) -> None:
        run = self._run
        run.nursery.start_soon(run.results.flush_forever)
        run.nursery.start_soon(run.results.beat_forever)
        if run.options.handle_signals:
            await run.nursery.start(self._watch_signals)
        # This registers the teammates, so that mail which waits for them is in their first turns.
        self._send(TimePassed())
        self._mail.collect_mail()
        self._mail.collect_answers()  # Otherwise `--yes` would answer before a person's stored no.
        self._send(ExecutionStarted())
        run.nursery.start_soon(self._mail.watch)

    def _is_over(self) -> bool:
        if self._scheduler.busy:
            return False
        self._mail.collect()  # A last look, so that nothing that was sent in time is left behind.
        if self._scheduler.busy:
            return False
        if self._scheduler.waiting and self._questions.may_be_answered:
            return False
        return self._scheduler.halted or not self._run.options.stay

    def _wake_loop(self) -> None:
        """Make the loop check again whether the execution is over."""
        self._sleep.cancel()

    def _now(self) -> float:
        return self._clock_offset + trio.current_time()

    def _next_deadline(self) -> float:
        return self._scheduler.next_due - self._clock_offset

    def _send(self, event: SchedulerEvent) -> None:
        self._run.file_hashes.note(event)
        self._events.append(event)
        self._carry_out([])

    def _add(self, addition: AddedTask) -> str:
        task, instructions = self._scheduler.add(addition, self._now())
        self._carry_out(instructions)
        return task

    def _carry_out(self, instructions: list[Instruction]) -> None:
        """Carry out these instructions, and then those that the queued events lead to.

        An instruction may itself cause an event. That event stays in the queue until the
        instructions before it are done, so the scheduler is never entered twice.
        """
        if self._is_carrying_out:
            return
        self._is_carrying_out = True
        was_busy = self._scheduler.busy
        try:
            self._obey_all(instructions)
            while self._events:
                event = self._events.popleft()
                if not isinstance(event, TimePassed):
                    was_busy = True
                self._obey_all(self._scheduler.handle(event, self._now()))
        finally:
            self._is_carrying_out = False
        if self._scheduler.halted and not self._is_stopping:
            self._is_stopping = True
            self._run.writer.event(RunStopping())
        if was_busy and not self._scheduler.busy:
            self._wake_loop()
        self._sleep.deadline = self._next_deadline()

    def _obey_all(self, instructions: list[Instruction]) -> None:
        for instruction in instructions:
            self._obey(instruction)

    def _obey(self, instruction: Instruction) -> None:
        run = self._run
        match instruction:
            case AnnounceTask(task):
                run.results.add(task)
            case UpdateTask(task):
                run.tracer.task_changed(task)
                if not self._questions.is_answered(task):
                    run.results.update(task)
            case StoreResult(task):
                run.results.record(task)
                run.tracer.task_changed(task)
                self._questions.task_ended(task)
            case StartAttempt(job, results_to_sync):
                self._attempts.start(job, results_to_sync)
            case CancelAttempt(task):
                self._attempts.cancel(task)
            case AskQuestion(task):
                self._questions.ask(task)
            case NoteJudgement(plan, judgement):
                self._questions.note_judgement(plan, judgement)
            case RegisterTeammates(teammates):
                self._conversations.register(teammates)
            case PrestartAgent():
                self._conversations.prestart(instruction)
            case CloseConversation(conversation):
                self._conversations.close_conversation(conversation)
            case RemoveWorktree(key):
                run.nursery.start_soon(self.worktrees.remove, key, run.results.written)
            case StoreAddedTask(addition):
                run.writer.keep_added(asdict(addition))
            case MarkRead(teammate, messages):
                self._mail.mark_read(teammate, messages)
            case ShowNotice(text, task):
                run.tell(text, task)
            case _:
                assert_never(instruction)

    async def _watch_signals(self, task_status: trio.TaskStatus[None]) -> None:
        """The first signal stops the run in good order. Another ends its processes at once."""
        with trio.open_signal_receiver(*stop_signals()) as signals:
            task_status.started()
            async for number in signals:
                if self.signal:
                    processes.hurry()
                else:
                    self._stop_for(number)

    def _stop_for(self, number: int) -> None:
        self.signal = number
        if self._scheduler.busy:
            self._run.tell("Stopping. Interrupt again to end everything at once.")
        reason = f"The run was stopped by {signal.Signals(number).name}."
        self._send(StopRequested(reason, RunStatus.CANCELLED))


def stop_signals() -> list[signal.Signals]:
    """The signals that ask teamflow to stop."""
    signals = [signal.SIGINT]
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # `nohup`, for one, means it to be ignored.
            signals.append(number)
    return signals
