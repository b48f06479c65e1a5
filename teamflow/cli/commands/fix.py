"""`teamflow fix`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from teamflow import shipped
from teamflow.cli.commands.run import run_options
from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.options import load_recipe
from teamflow.cli.terminal.output import note

_RECIPE = "fix.yaml"


@click.command("fix", short_help="Mend a review's findings, and ask before applying the patch.")
@click.argument("names", metavar="[FINDING]...", nargs=-1)
@click.option("--run", metavar="RUN", help="The review that has them. Default: the latest.")
@run_options
def fix_command(names: tuple[str, ...], run: str | None, **flags: Any) -> int:
    """Mend findings in a worktree, check that each is gone, show the patch and ask.

    A FINDING is a number such as F1, or the id that a report shows. With none, all the open ones
    are meant. With -i test=COMMAND, the patch must pass the project's tests too.
    """
    import trio

    from teamflow.cli import execute
    from teamflow.cli.findings_to_fix import findings_to_fix
    from teamflow.store.runs.layout import Store

    findings = trio.run(findings_to_fix, names, Store.locate(flags["store"]), run)
    if not findings:
        note("The review has no open findings.")
        return ExitCode.PASSED
    recipe = load_recipe(_find_recipe(), flags["settings"])
    return execute.start(recipe, execute.Flags(**flags), {"findings": findings})


def _find_recipe() -> Path:
    """The user's copy, unless a recipe for some other job happens to have that name."""
    if Path(_RECIPE).exists() and "findings" in load_recipe(_RECIPE).inputs:
        return Path(_RECIPE)
    return shipped.WORKFLOWS / _RECIPE
