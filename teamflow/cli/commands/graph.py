"""`teamflow graph`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from teamflow.cli.options import json_option, load_recipe, open_run, run_option, store_option
from teamflow.cli.terminal.output import echo_data, echo_json

if TYPE_CHECKING:
    from teamflow.reports.graph.drawing import Drawing


@click.command("graph")
@click.argument("source", metavar="[RECIPE|RUN]", required=False, type=click.Path())
@click.option(
    "--format", type=click.Choice(["text", "mermaid", "dot", "svg"]), help="Default: text."
)
@run_option
@json_option
@store_option
def graph_command(
    source: str | None, format: str | None, run: str | None, as_json: bool, store: str | None
) -> None:
    """Draw the tasks of a recipe or a run, with the critical path."""
    if as_json and format:
        raise click.UsageError("Give --json or --format, not both.")
    if source and run:
        raise click.UsageError(f"Give '{source}' or --run, not both.")
    drawing = _drawing_of(source or run, store)
    if as_json:
        echo_json(drawing.data())
        return
    draw = {
        "text": drawing.text,
        "mermaid": drawing.mermaid,
        "dot": drawing.dot,
        "svg": drawing.svg,
    }[format or "text"]
    echo_data(draw())


def _drawing_of(source: str | None, store: str | None) -> Drawing:
    from teamflow.reports.critical_path import critical_path_of
    from teamflow.reports.graph.drawing import Drawing
    from teamflow.reports.graph.model import nodes_of_run

    if source and _is_recipe(source):
        from teamflow.cli.recipe_graph import nodes_of_recipe

        recipe = load_recipe(source)
        return Drawing(recipe.name, nodes_of_recipe(recipe))
    run = open_run(store, source)
    return Drawing(run.header.name, nodes_of_run(run), critical_path_of(run))


def _is_recipe(source: str) -> bool:
    return Path(source).is_file() or source.endswith((".yaml", ".yml"))
