"""Whatever a person cancels or retries, and whenever, the run stays whole and can be finished."""

import random
from contextlib import suppress

import pytest

from teamflow.errors import TeamflowError
from teamflow.questions import Answer
from teamflow.scheduler.events import (
    AttemptPaused,
    CancelRequested,
    QuestionAnswered,
    RetryRequested,
)
from teamflow.scheduler.instructions import CancelAttempt
from teamflow.scheduler.jobs import AgentWork
from tests.support.simulation import Simulation

RECIPE = """
    teammates: {ann: {access: write, can: ask}, bob: {can: ask}}
    limits: {parallel: 3}
    tasks:
      first: {run: x}
      items:
        for_each: [1, 2]
        ordered: true
        tasks: {a: {run: x, needs: first}, b: {teammate: bob, prompt: x, needs: a}}
      loop:
        worktree: true
        repeat: {until: round == 2, max: 2, every: 1s}
        tasks:
          edit: {teammate: ann, prompt: x, retries: 0}
          lint: {run: x, optional: true}
          ok: {ask: x, needs: [edit, lint]}
      again: {retries: 1, tasks: {a: {run: x}, b: {run: x, needs: first}}}
      vote: {panel: [ann, bob], min_success: 1, prompt: x, retries: 0}
      write: {teammate: ann, prompt: x, needs: first}
      tidy: {run: x, needs: [items, loop], always: true}
      last: {run: x, needs: [tidy, again, vote, write]}
    """


def step_in(run, chance):
    task = chance.choice(run.scheduler.tasks)
    with suppress(TeamflowError):
        if task.status.ended or chance.random() < 0.5:
            run.scheduler.interventions.check_retry(task.id)
            run.send(RetryRequested(task.id, list(run.results)))
        else:
            run.scheduler.interventions.check_cancel(task.id)
            run.send(CancelRequested(task.id))


def work(run, chance, trouble):
    """End one attempt or answer one question. False if there is none."""
    if run.running:
        task = chance.choice(sorted(run.running))
        stop = CancelAttempt(task)
        if chance.random() < trouble and isinstance(run.running[task].work, AgentWork):
            del run.running[task]
            run.send(AttemptPaused(task, chance.choice([None, "Which?"]), "question"))
        elif chance.random() < trouble or (stop in run.instructions[-3:] and trouble):
            run.fail(task)
        else:
            run.succeed(task)
    elif waiting := run.scheduler.waiting:
        run.send(QuestionAnswered(waiting[0].id, Answer()))
    elif run.scheduler.busy:
        run.wait(100)
    else:
        return False
    return True


def work_to_the_end(run, chance):
    for _ in range(500):
        if not work(run, chance, trouble=0):
            assert all(task.status.ended for task in run.scheduler.tasks), run.statuses
            return run.scheduler.conclude()
    pytest.fail(f"It doesn't end: {run.statuses}")


@pytest.mark.slow
def test_a_run_ends_and_a_resume_finishes_it_without_redoing_a_pass(load):
    recipe = load(RECIPE)
    for seed in range(40):
        chance = random.Random(seed)
        run = Simulation(recipe).begin()
        for _ in range(40):
            step_in(run, chance)
            work(run, chance, trouble=0.2)
        outcome = work_to_the_end(run, chance)
        for task in run.scheduler.tasks:  # as a person might who keeps the run up with --stay
            with suppress(TeamflowError):
                run.scheduler.interventions.check_retry(task.id)
                run.send(RetryRequested(task.id, list(run.results)))
                outcome = work_to_the_end(run, chance)
        resumed = run.resumed().begin()
        assert work_to_the_end(resumed, chance).status == "passed", seed
        if outcome.status == "passed" and not outcome.gaps:
            assert resumed.started == [], seed


def test_a_resume_keeps_the_rounds_that_went_on_without_a_cancelled_task(begin):
    run = begin("""
        tasks:
          loop:
            repeat: {until: round == 2, max: 2}
            tasks: {edit: {run: x}, lint: {run: x, needs: edit, optional: true}}
        """)
    run.send(CancelRequested("loop#1.lint"))
    assert run.finish().status == "passed"
    resumed = run.resumed().begin()
    assert (resumed.started, resumed["loop#1.lint"].status) == ([], "cancelled")
