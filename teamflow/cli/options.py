"""Arguments and options that several commands take, and the functions that open what they name.

Those functions import what they need when they are called, so that `--help` stays quick.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from teamflow.paths import expand_home

if TYPE_CHECKING:
    from teamflow.recipe.model import Recipe
    from teamflow.store.runs.reader import StoredRun

_Command = TypeVar("_Command", bound=Callable[..., Any])
_RUN_FROM_FLAG = "teamflow.run"


def _complete_run(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    """The ids that a shell offers when Tab is pressed after `start`."""
    from teamflow.store.runs.layout import Store

    runs = Store.locate(context.params.get("store")).runs()
    ids = [run.path.name for run in runs if run.path.name.startswith(start)]
    return ids or [run.short_id for run in runs if run.short_id.startswith(start)]


class FilePath(click.Path):
    """A file's path with `~` expanded, which a shell doesn't do in `--mock=~/answers.yaml`."""

    def __init__(self, *, resolve: bool = False) -> None:
        super().__init__(dir_okay=False, resolve_path=resolve, path_type=Path)

    def convert(
        self, value: str | PathLike[str], param: click.Parameter | None, ctx: click.Context | None
    ) -> str | bytes | PathLike[str]:
        return super().convert(expand_home(value), param, ctx)


store_option = click.option(
    "--store",
    type=click.Path(file_okay=False),
    help="Where runs are kept. Default: $TEAMFLOW_STORE, else .teamflow at the checkout's root.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
run_option = click.option(
    "--run", metavar="RUN", shell_complete=_complete_run, help="Default: the latest run."
)


def run_argument(command: _Command) -> _Command:
    """The argument `[RUN]`. It may be given as `--run RUN` too, as other commands take it."""
    flag = click.option(
        "--run",
        "run_flag",
        metavar="RUN",
        is_eager=True,
        expose_value=False,
        callback=_remember_run,
        shell_complete=_complete_run,
        help="Another way to give RUN.",
    )
    argument = click.argument(
        "run", required=False, callback=_either_run, shell_complete=_complete_run
    )
    return argument(flag(command))


def _remember_run(context: click.Context, _: click.Parameter, run: str | None) -> None:
    context.meta[_RUN_FROM_FLAG] = run


def _either_run(context: click.Context, _: click.Parameter, run: str | None) -> str | None:
    from_flag: str | None = context.meta.get(_RUN_FROM_FLAG)
    if run and from_flag and run != from_flag:
        raise click.UsageError(f"'{run}' and --run {from_flag} name two runs. Give one.", context)
    return run or from_flag


def _parse_settings(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for assignment in given:
        path, equals, value = assignment.partition("=")
        if not equals:
            raise click.BadParameter("Write PATH=VALUE, as in teammates.reader.model=large.")
        settings.pop(path, None)  # The last is applied last.
        settings[path] = value
    return settings


set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="PATH=VALUE",
    callback=_parse_settings,
    help="Change one value of the recipe, as in teammates.reader.model=large.",
)


def load_recipe(name: str | Path, settings: Mapping[str, str] | None = None) -> Recipe:
    """Keep an address as text: a `Path` would drop one of the slashes in its URL."""
    from teamflow import loading

    return loading.load_recipe(name, settings=settings or {})


def open_run(store: str | None, run: str | None) -> StoredRun:
    from teamflow.cli.find_run import find_run
    from teamflow.store.runs.layout import Store
    from teamflow.store.runs.reader import StoredRun

    folder = find_run(Store.locate(store), run)
    return StoredRun(folder)
