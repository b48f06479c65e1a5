"""`teamflow run` and `teamflow resume`: their options. `cli/execute.py` does the rest."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from teamflow.cli.options import FilePath, json_option, run_argument, set_option, store_option
from teamflow.cli.recipe_help import RecipeCommand

_FILE = FilePath(resolve=True)
_RUN_OPTIONS = [
    click.option(
        "-i",
        "--input",
        "inputs",
        multiple=True,
        metavar="NAME=VALUE",
        help="Set an input. NAME=@FILE reads a file, and @@ stands for a leading @.",
    ),
    set_option,
    click.option("--parallel", type=click.IntRange(1), metavar="N", help="Most tasks at once."),
    click.option("--fail-fast", is_flag=True, help="Stop everything at the first failure."),
    click.option("--strict", is_flag=True, help="Exit 3 if the run has any gap."),
    click.option("--only", multiple=True, metavar="TASK", help="Run this and what it needs."),
    click.option("--backend", metavar="NAME", help="Use this backend for every teammate."),
    click.option("--mock", type=_FILE, help="Play scripted answers, and call no model."),
    click.option("--record", type=_FILE, help="Save the agents' answers as a mock file."),
    click.option("--no-cache", is_flag=True, help="Neither read nor write the cache."),
    click.option("-y", "--yes", is_flag=True, help="Say yes to approvals, and take defaults."),
    click.option("--stay", is_flag=True, help="Keep the team up until `teamflow stop`."),
    click.option(
        "--detach", is_flag=True, help="Return once the run has begun, and leave it going."
    ),
    click.option("--ui", is_flag=True, help="Serve the dashboard while the run lasts."),
    click.option(
        "--cluster",
        metavar="ADDRESS",
        help="Run agents on this Dask cluster. `local` starts one.",
    ),
    click.option(
        "--report",
        "reports",
        multiple=True,
        metavar="FORMAT=PATH",
        help="Write a report: markdown, html, json, junit, sarif or gitlab.",
    ),
    json_option,
    store_option,
    click.option(
        "--max-cost",
        type=click.FloatRange(0, min_open=True),
        metavar="USD",
        help="Start no new turn once the run has cost this much.",
    ),
    click.option(
        "--max-tokens",
        type=click.IntRange(1),
        metavar="N",
        help="Start no new turn once the run has used this many tokens.",
    ),
]


def run_options(command: Callable[..., int]) -> Callable[..., int]:
    """Give a command the options of `teamflow run`."""

    @wraps(command)
    def here_or_detached(*, detach: bool, **flags: Any) -> int:
        from teamflow.processes.detached import Starter

        starter = Starter.find()
        if detach and starter is None and not flags.get("dry_run"):
            from teamflow.cli.detach import start_in_background

            return start_in_background(as_json=flags["as_json"])
        return command(**flags, starter=starter)

    with_options: Callable[..., int] = here_or_detached
    for option in reversed(_RUN_OPTIONS):
        with_options = option(with_options)
    return with_options


dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show what would be done. Run no command and call no model."
)


@click.command("run", cls=RecipeCommand)
@click.argument("recipe", type=click.Path())
@dry_run_option
@run_options
def run_command(recipe: str, **flags: Any) -> int:
    """Run a recipe: a file, or git+URL@REF#PATH.

    With RECIPE before it, --help lists its inputs too.

    \b
    Exit codes: 0 passed; 1 a verdict said no; 2 bad recipe or usage;
    3 incomplete; 4 waiting for an answer; 130 or 143 interrupted.
    """
    from teamflow.cli import execute

    return execute.run(recipe, execute.Flags(**flags))


@click.command("resume")
@run_argument
@click.option("--from", "redo", multiple=True, metavar="TASK", help="Redo this and what follows.")
@run_options
def resume_command(run: str | None, **flags: Any) -> int:
    """Go on with a run, keeping the results that still hold."""
    from teamflow.cli import execute

    return execute.resume(run, execute.Flags(**flags))
