"""Carries out `--dry-run`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import trio

from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.terminal.forecast_text import forecast_text
from teamflow.cli.terminal.output import echo, echo_json
from teamflow.errors import TeamflowError
from teamflow.recipe.model import Recipe
from teamflow.runner.dry_run import driver
from teamflow.runner.options import RunOptions
from teamflow.store.runs.layout import Store


def dry_run(
    recipe: Recipe,
    inputs: Mapping[str, Any],
    store: Store,
    options: RunOptions,
    *,
    cluster: str | None,
    as_json: bool,
) -> ExitCode:
    if cluster:
        raise TeamflowError(
            "A dry run starts nothing on a cluster, so it can't check the workers' backends. "
            "Leave out --cluster."
        )
    forecast = trio.run(driver.dry_run, recipe, inputs, store, options)
    if as_json:
        echo_json(asdict(forecast))
    else:
        echo(forecast_text(forecast))
    return ExitCode.INCOMPLETE if forecast.reasons else ExitCode.PASSED
