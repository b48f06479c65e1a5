"""Carries out `teamflow eval`: compare recipes on cases, or print cases from a history."""

import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from teamflow import processes
from teamflow.cli.exit_codes import ExitCode, exit_code_for_signal
from teamflow.cli.inputs import parse_assignments
from teamflow.cli.options import load_recipe
from teamflow.cli.terminal.output import echo, echo_data, echo_json, never_blocking, note
from teamflow.errors import TeamflowError, suggest
from teamflow.evaluation import history
from teamflow.evaluation.case_runs import CaseRuns
from teamflow.evaluation.cases import read_cases
from teamflow.evaluation.contenders import Contender, find_recipe
from teamflow.evaluation.evaluate import Evaluation, evaluate
from teamflow.evaluation.json_report import as_json
from teamflow.evaluation.judge import Judge
from teamflow.evaluation.repositories import Repositories, is_url
from teamflow.evaluation.text_report import as_text
from teamflow.runner.runner import stop_signals
from teamflow.store.runs.layout import Store
from teamflow.text import pluralise

# A colon or a comma is a separator only before `NAME=`, so a path or a value may hold either.
_BEFORE_INPUTS = re.compile(r":(?=[\w-]+=)")
_BETWEEN_INPUTS = re.compile(r",(?=[\w-]+=)")


@dataclass(frozen=True)
class EvalFlags:
    """The arguments and options of `eval`, as `commands/eval.py` declares them."""

    recipes: Sequence[str]
    cases: Path
    judge: str | None
    repeat: int
    jobs: int
    inputs: Sequence[str]
    backend: str | None
    mock: Path | None
    as_json: bool
    store: str | None


def compare(flags: EvalFlags) -> int:
    """Evaluate the recipes, print the report, and return the exit code."""
    contenders = _load_contenders(flags)
    signals: list[int] = []
    with never_blocking(is_hurried=lambda: bool(signals)):
        evaluation = trio.run(_evaluate_until_signal, contenders, flags, signals)
    if evaluation is None:
        name = signal.Signals(signals[0]).name
        note(f"Stopped by {name}. The same command goes on from here, and keeps what is done.")
        return exit_code_for_signal(signals[0])
    if flags.as_json:
        echo_json(as_json(evaluation))
    else:
        echo(as_text(evaluation))
    return ExitCode.INCOMPLETE if evaluation.failed else ExitCode.PASSED


def print_cases(count: int, repo: str | None, store: str | None) -> int:
    """Print a cases file from the last `count` bug fixes of `repo`, or else of this repository."""
    repository = trio.run(Repositories(_evaluation_store(store)).open, repo, Path.cwd())
    cases = trio.run(history.cases_from_history, repository, count)
    if not cases:
        raise TeamflowError(
            "No bug fix could be traced to the commit that caused it. That takes a subject with a "
            "word such as 'fix', a changed line of code, and a clone that isn't shallow."
        )
    if repo and not is_url(repo):
        repo = str(repository.root)  # The file may be saved anywhere.
    echo_data(history.as_cases_file(cases, repo))
    defects = pluralise(sum(len(case.expected) for case in cases), "expected defect")
    note(f"{pluralise(len(cases), 'case')} with {defects}. Read them first: blame can be wrong.")
    return ExitCode.PASSED


def _evaluation_store(store: str | None) -> Store:
    """Evaluations have a folder of their own, so `resume` and `publish` never pick their runs."""
    located = Store.locate(store)
    for older in located.older:
        if (older / "eval").is_dir():  # Its trials have been paid for.
            return Store(older / "eval")
    return Store(located.path / "eval")


def _load_contenders(flags: EvalFlags) -> list[Contender]:
    contenders = []
    for name in flags.recipes:
        if flags.recipes.count(name) > 1:
            raise TeamflowError(f"{name} is named twice. To run it twice, use --repeat 2.")
        contenders.append(_load_contender(name, flags))
    known = {name for contender in contenders for name in contender.recipe.inputs}
    for name in map(_input_name, flags.inputs):
        if name not in known:
            raise TeamflowError(f"-i: no recipe has an input '{name}'. {suggest(name, known)}")
    return [contender.borrowing_from(contenders) for contender in contenders]


def _load_contender(name: str, flags: EvalFlags) -> Contender:
    """Load `RECIPE` or `RECIPE:NAME=VALUE,…`. Its own inputs override those of `-i`."""
    recipe_name, *own_inputs = _BEFORE_INPUTS.split(name, maxsplit=1)
    recipe = load_recipe(find_recipe(recipe_name))
    assignments = [each for each in flags.inputs if _input_name(each) in recipe.inputs]
    if own_inputs:
        assignments += _BETWEEN_INPUTS.split(own_inputs[0])
    return Contender.of(name, recipe, parse_assignments(recipe, assignments), flags.backend)


def _input_name(assignment: str) -> str:
    return assignment.partition("=")[0]


async def _evaluate_until_signal(
    contenders: list[Contender], flags: EvalFlags, signals: list[int]
) -> Evaluation | None:
    """The finished evaluation, or None if a signal stopped it. That is added to `signals`."""
    evaluation = None
    work = trio.CancelScope()
    async with processes.nursery() as nursery:
        await nursery.start(_watch_signals, work, signals)
        with work:
            evaluation = await _evaluate(contenders, flags)
        nursery.cancel_scope.cancel()
    return evaluation


async def _evaluate(contenders: list[Contender], flags: EvalFlags) -> Evaluation:
    store = _evaluation_store(flags.store)
    runs = CaseRuns(store, flags.jobs, flags.mock)
    cases = await read_cases(flags.cases, Repositories(store))
    judge = Judge(flags.judge, contenders) if flags.judge else None
    evaluation = Evaluation(contenders, cases, flags.repeat, judge, mocked=bool(flags.mock))
    await evaluate(evaluation, runs, note)
    return evaluation


async def _watch_signals(
    work: trio.CancelScope, signals: list[int], task_status: trio.TaskStatus[None]
) -> None:
    """The first signal stops the runs in good order. Another ends their processes at once."""
    with trio.open_signal_receiver(*stop_signals()) as received:
        task_status.started()
        async for number in received:
            if signals:
                processes.hurry()
            signals.append(number)
            work.cancel()
