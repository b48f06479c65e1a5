"""How `--dry-run` shows what a run would do."""

import re
import shlex
from collections.abc import Iterator
from textwrap import indent

from teamflow.runner.dry_run.forecast import Expectation, Forecast, TaskForecast, TeammateForecast
from teamflow.text import one_line, pluralise

# All of a long path but its last two names. A shared script's would otherwise fill the line.
_LONG_PATH = re.compile(r"(?<!\S)/\S{40,}(?=/[^/\s]+/[^/\s]+)")
_WORDS = {
    Expectation.RUN: "runs",
    Expectation.MAYBE: "may run",
    Expectation.CACHED: "cached",
    Expectation.SKIPPED: "skipped",
    Expectation.FAILS: "fails",
}


def forecast_text(forecast: Forecast) -> str:
    """The prompts come first, since they are long, and the end is what stays on the screen."""
    teammates = [[name, _route(each)] for name, each in forecast.teammates.items()]
    tasks = [[name, _WORDS[each.status], _detail(each)] for name, each in forecast.tasks.items()]
    sections = [
        *_prompts(forecast),
        _section("Teammates", _table(teammates)),
        _section("Tasks", _table(tasks)),
        _section("Notes", forecast.notices),
        _section("Not known before the run", _unknowns(forecast)),
        _section("The run can't pass", forecast.reasons),
        _totals(forecast),
    ]
    return "\n\n".join(filter(None, sections))


def _prompts(forecast: Forecast) -> Iterator[str]:
    for name, task in forecast.tasks.items():
        if task.prompt is not None and task.status is not Expectation.CACHED:
            heading = f"Prompt of {name}" if task.teammate else f"Question of {name}"
            if not task.whole:
                heading += ", as far as it is known"
            # The bar keeps a user's text from passing for a line of teamflow's.
            yield f"{heading}\n" + indent(task.prompt.rstrip(), "  │ ", lambda line: True)


def _route(teammate: TeammateForecast) -> str:
    route = teammate.backend or "no backend"
    if teammate.model:
        route += f" ({teammate.model})"
    if teammate.fallbacks:
        route += f", or else {', '.join(teammate.fallbacks)}"
    return route


def _detail(task: TaskForecast) -> str:
    work = task.uses
    if task.teammate:
        work = f"{task.teammate} on {task.backend}"
    elif task.command:
        command = task.command if isinstance(task.command, str) else shlex.join(task.command)
        work = f"$ {one_line(_LONG_PATH.sub('…', command), 60)}"
    elif task.prompt is not None:
        work = "asks you"
    return " · ".join(filter(None, [work, one_line(task.reason or "")]))


def _unknowns(forecast: Forecast) -> list[str]:
    if all(task.whole or task.prompt is None for task in forecast.tasks.values()):
        return forecast.unknown
    return [*forecast.unknown, "‹…› stands for what an earlier task will give."]


def _totals(forecast: Forecast) -> str:
    count = pluralise(forecast.conversations, "conversation")
    if forecast.certain_conversations < forecast.conversations:
        count += f", of which {forecast.certain_conversations:,} for certain"
    line = f"Dry run of {forecast.name}: {count}."
    if cached := sum(task.status is Expectation.CACHED for task in forecast.tasks.values()):
        line += f" The cache spares {pluralise(cached, 'task')}."
    return f"{line} Nothing was started."


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _section(heading: str, lines: list[str]) -> str:
    if not lines:
        return ""
    return "\n".join([heading, *(indent(line, "  ") for line in lines)])
