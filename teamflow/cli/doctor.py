"""`teamflow doctor`."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from teamflow.cli.options import json_option
from teamflow.cli.output import echo, echo_json, note
from teamflow.errors import TeamflowError

if TYPE_CHECKING:
    from teamflow.backends.contract import Readiness
    from teamflow.teammates import BackendConfig


@click.command("doctor")
@click.argument("recipe", required=False, type=click.Path(path_type=Path))
@json_option
def doctor_command(recipe: Path | None, as_json: bool) -> None:
    """Show which backends are installed and signed in, a RECIPE's own too. Calls no model."""
    import trio

    found = trio.run(_check, _backends(recipe))
    if as_json:
        rows = [
            {"backend": name, "state": it.state, "detail": it.detail} for name, it in found.items()
        ]
        return echo_json(rows)
    width = max(map(len, found), default=0)
    for name, readiness in found.items():
        mark = "✓" if readiness.state == "ready" else "✗"
        echo(f"{mark} {name:{width}}  {readiness.state:10}  {readiness.detail}")
    return None


def _backends(path: Path | None) -> dict[str, BackendConfig]:
    from teamflow.recipe.loading import load
    from teamflow.recipe.roster import UNDECLARED, bind_backends
    from teamflow.runner.catalog import catalog

    backends = dict(UNDECLARED)
    if path:
        recipe = load(path, catalog())
        inputs = {name: spec.default for name, spec in recipe.inputs.items() if not spec.required}
        context = {"inputs": inputs, "env": dict(os.environ)}
        for name, keys in recipe.backends.items():
            try:
                backends |= bind_backends(replace(recipe, backends={name: keys}), context)
            except TeamflowError as error:  # it rests on an input or a variable that a run will get
                backends.pop(name, None)
                note(f"Not checked. {error}")
    return {name: config for name, config in backends.items() if config.type != "auto"}


async def _check(backends: dict[str, BackendConfig]) -> dict[str, Readiness]:
    from teamflow import processes
    from teamflow.backends.registry import backend_for

    found = {}

    async def check(config: BackendConfig) -> None:
        found[config.name] = await backend_for(config).check(sign_in=True)

    async with processes.supervised(), processes.nursery() as nursery:
        for config in backends.values():
            nursery.start_soon(check, config)
    return {name: found[name] for name in backends}
