"""The commands that a summary offers, given where its run stands."""

import shlex

from teamflow.reports.run_address import address_of
from teamflow.results import RunStatus, Status, TaskResult
from teamflow.store.runs.reader import StoredRun

_MOST_OFFERED = 3  # of questions, of patches, of failures and of loops
_MOST_ROUNDS = 100_000  # that `max` takes
# A plain resume has something to do for a task that is in one of these states.
_RESUMABLE = {Status.PENDING, Status.WAITING, Status.FAILED, Status.CANCELLED}

_Command = list[str]


def next_commands(run: StoredRun, tasks: list[TaskResult]) -> list[str]:
    """`tasks` are those that do the work, and that still count."""
    address = address_of(run)
    waiting = [task for task in tasks if task.status is Status.WAITING]
    commands = _commands_to_answer(run, waiting[:_MOST_OFFERED], address)
    if run.status is RunStatus.RUNNING:
        commands.append(["attach", *address])
        commands.append(["logs", *address, "--follow"])
    elif run.status in (RunStatus.PASSED, RunStatus.FAILED):
        commands.append(["report", *address])
    else:
        commands += _commands_to_go_on(run, tasks, address)
    return [shlex.join(["teamflow", *command]) for command in commands]


def questions_left_out(tasks: list[TaskResult]) -> int:
    """How many of the waiting questions `next_commands` has no room for."""
    waiting = sum(task.status is Status.WAITING for task in tasks)
    return max(waiting - _MOST_OFFERED, 0)


def loops_out_of_rounds(run: StoredRun) -> list[TaskResult]:
    """The first few loops that left the run incomplete by reaching their `max`."""
    if run.status is not RunStatus.INCOMPLETE:
        return []
    loops = []
    for task in run.tasks.values():
        if task.details.get("out_of_rounds") and _has_failed_all_around(task, run):
            loops.append(task)
    return loops[:_MOST_OFFERED]


def _has_failed_all_around(task: TaskResult, run: StoredRun) -> bool:
    while task.status is Status.FAILED and task.parent in run.tasks:
        task = run.tasks[task.parent]
    return task.status is Status.FAILED


def _commands_to_answer(
    run: StoredRun, questions: list[TaskResult], address: list[str]
) -> list[_Command]:
    commands = []
    for task in _with_a_patch_needed_by(questions, run):
        commands.append(_naming_a_task("patch", [task], address))
    for question in questions:
        if question.expects is None:
            commands.append(_naming_a_task("approve", [question.id], address))
            commands.append(_naming_a_task("reject", [question.id], address))
        else:
            placeholder = "CHOICE" if isinstance(question.expects, list) else "TEXT"
            commands.append(_naming_a_task("answer", [question.id, placeholder], address))
    return commands


def _with_a_patch_needed_by(questions: list[TaskResult], run: StoredRun) -> list[str]:
    """One task for each different patch that these questions rest on."""
    by_patch = {}
    for question in questions:
        for need in question.needs:
            patch = run.tasks[need].patch if need in run.tasks else None
            if patch and isinstance(patch, str):
                by_patch[patch] = need
    return list(by_patch.values())[:_MOST_OFFERED]


def _naming_a_task(verb: str, arguments: list[str], address: list[str]) -> _Command:
    if arguments[0].startswith("-"):  # it would be taken for an option
        return [verb, "--run", *address, "--", *arguments]
    return [verb, *arguments, "--run", *address]


def _commands_to_go_on(
    run: StoredRun, tasks: list[TaskResult], address: list[str]
) -> list[_Command]:
    """A plain resume keeps every round of a loop, so one that ran out would only fail again."""
    loops = loops_out_of_rounds(run)
    failed = [task for task in tasks if task.status is Status.FAILED] + loops
    commands = [["logs", *address, "--task", task.id] for task in failed[:_MOST_OFFERED]]
    commands += [_naming_a_task("patch", [loop.id], address) for loop in loops if loop.patch]
    if more_rounds := _flags_for_more_rounds(loops):
        commands.append(["resume", *address, *more_rounds])
    elif not loops or any(task.status in _RESUMABLE for task in tasks):
        commands.append(["resume", *address])
    if loops:
        flags = [word for loop in loops for word in ("--from", loop.id)]
        commands.append(["resume", *address, *flags])
    return commands


def _flags_for_more_rounds(loops: list[TaskResult]) -> list[str]:
    """Double each loop's `max`. No flag reaches that of a loop in a child recipe."""
    flags = {}
    for loop in loops:
        doubled = min(2 * loop.details.get("max", 0), _MOST_ROUNDS)
        if name := loop.details.get("max_input"):
            flags[f"{name}={doubled}"] = "-i"
        elif key := loop.details.get("max_key"):
            flags[f"{key}={doubled}"] = "--set"
    return [word for value, flag in flags.items() for word in (flag, value)]
