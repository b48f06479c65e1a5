"""Finds the question that an answer is meant for, or says why none is waiting."""

import shlex

from teamflow.errors import TeamflowError, suggest
from teamflow.results import RunStatus, Status, TaskKind, TaskResult
from teamflow.store.runs.reader import StoredRun
from teamflow.task_ids import short_names, without_rounds


def waiting_questions(run: StoredRun) -> list[TaskResult]:
    return [task for task in run.tasks.values() if task.status is Status.WAITING]


def find_question(run: StoredRun, name: str | None) -> TaskResult:
    """The waiting question that has this name, or else the only one inside the task that has it.

    With no name, it is the run's only waiting question.
    """
    waiting = waiting_questions(run)
    if name is None:
        return _the_only_one(waiting, f"Run {run.header.id}")
    if name in run.tasks and run.tasks[name].status is Status.WAITING:
        return run.tasks[name]
    found = _called(name, waiting, run)
    if not found:
        raise TeamflowError(_why_no_question(run, name, [task.id for task in waiting]))
    return _the_only_one(found, f"'{name}'")


def _the_only_one(questions: list[TaskResult], owner: str) -> TaskResult:
    if not questions:
        raise TeamflowError(f"{owner} has no question waiting.")
    if len(questions) > 1:
        ids = ", ".join(task.id for task in questions)
        raise TeamflowError(f"{owner} has {len(questions)} questions waiting. Name one: {ids}.")
    return questions[0]


def _called(name: str, questions: list[TaskResult], run: StoredRun) -> list[TaskResult]:
    """Those that go by this name. A task's whole name is never taken for another's short one."""
    is_whole = name in run.tasks or name in map(without_rounds, run.tasks)
    found = []
    for question in questions:
        ids = _with_ancestors(question, run)
        if is_whole:
            names = ids | set(map(without_rounds, ids))
        else:
            names = set().union(*map(short_names, ids))
        if name in names:
            found.append(question)
    return found


def _with_ancestors(task: TaskResult, run: StoredRun) -> set[str]:
    ids = {task.id}
    while task.parent in run.tasks and task.parent not in ids:
        task = run.tasks[task.parent]
        ids.add(task.id)
    return ids


def _why_no_question(run: StoredRun, name: str, waiting: list[str]) -> str:
    if answered := _answered_question(run, name):
        return already_answered(run, answered, approved=not answered.verdict)
    named = [task for task in run.tasks.values() if name in short_names(task.id)]
    if not named:
        unknown = f"Run {run.header.id} has no task '{name}'."
        if waiting:
            return f"{unknown} {suggest(name, waiting)}"
        return f"{unknown} Nothing is waiting for an answer."
    task = run.tasks.get(name, named[-1])
    not_waiting = f"'{task.id}' is not waiting for an answer: it is {task.status}."
    if waiting:
        return f"{not_waiting} Waiting now: {', '.join(waiting)}."
    return f"{not_waiting} Nothing is waiting for one."


def _answered_question(run: StoredRun, name: str) -> TaskResult | None:
    """The last question that goes by this name, if it has its answer and no other can follow."""
    if name in run.tasks and not run.tasks[name].status.ended:
        return None
    questions = [task for task in run.tasks.values() if task.kind is TaskKind.APPROVAL]
    found = _called(name, questions, run)
    if found and found[-1].status is Status.COMPLETED:
        return found[-1]
    return None


def already_answered(run: StoredRun, asking: TaskResult, *, approved: bool) -> str:
    if approved and asking.expects is None:
        return f"'{asking.id}' has already been approved."
    if asking.kind is not TaskKind.APPROVAL:  # To ask again, an agent would have to start over.
        return f"'{asking.id}' has already been answered."
    resume = f"teamflow resume {run.header.id}"
    steps = f"run `{resume} --from {shlex.quote(asking.id)}`"
    if run.status is RunStatus.RUNNING:
        steps = f"wait for the run to stop, and then {steps}"
    elif asking.status is Status.WAITING:  # The next resume takes the answer, even with `--from`.
        steps = f"let `{resume}` take that answer, and then {steps}"
    verb = "answered" if approved else "rejected"
    return f"'{asking.id}' has already been {verb}. To be asked again, {steps}."
