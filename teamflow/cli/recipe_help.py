"""`teamflow run RECIPE --help`, which lists that recipe's inputs."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from teamflow.cli.options import load_recipe
from teamflow.errors import TeamflowError
from teamflow.paths import without_credentials
from teamflow.text import one_line, printable

if TYPE_CHECKING:
    from teamflow.recipe.model import Input

_ARGUMENTS = "teamflow.arguments"


class RecipeCommand(click.Command):
    """A command whose argument `recipe` adds to its help."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ARGUMENTS] = list(args)  # click prints the help before it takes in any argument
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        given = self._recipe_named(ctx)
        if given is None:
            return
        name = without_credentials(given)
        try:
            recipe = load_recipe(given)
        except TeamflowError as error:
            with formatter.section(printable(f"Can't list the inputs of {name}")):
                formatter.write_text(printable(str(error)))
            return
        with formatter.section(printable(f"Inputs of {name}")):
            if recipe.description:
                formatter.write_text(printable(recipe.description))
                formatter.write_paragraph()
            if recipe.inputs:
                formatter.write_dl([_row(spec) for spec in recipe.inputs.values()])
            else:
                formatter.write_text("It has none.")

    def _recipe_named(self, ctx: click.Context) -> str | None:
        with suppress(click.UsageError):
            values, _, _ = self.make_parser(ctx).parse_args(list(ctx.meta.get(_ARGUMENTS, ())))
            if isinstance(name := values.get("recipe"), str):
                return name
        return None


def _row(spec: Input) -> tuple[str, str]:
    facts = ["required" if spec.required else f"default: {_shown(spec.default)}"]
    if spec.choices:
        facts.append(f"one of: {', '.join(map(_shown, spec.choices))}")
    help = f"{spec.description or ''} [{'; '.join(facts)}]"
    kind = "command" if spec.is_command else spec.type
    return f"-i {spec.name}={kind.upper()}", printable(help.strip())


def _shown(value: object) -> str:
    if value and isinstance(value, str):
        return one_line(value, 60)
    return one_line(json.dumps(value, ensure_ascii=False), 60)
