"""Commands about recipes that build on others: `show` and `update`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.options import json_option, set_option
from teamflow.cli.terminal.output import echo, echo_data, echo_json, note
from teamflow.errors import TeamflowError

if TYPE_CHECKING:
    from teamflow.recipe.yaml.documents import Document
    from teamflow.sharing.update import PinUpdate

_MOST_LINES = 500  # of one pin's diff


@click.command("show")
@click.argument("recipe", type=click.Path())
@set_option
@json_option
def show_command(recipe: str, settings: dict[str, str], as_json: bool) -> None:
    """Print a recipe, merged with those that it extends."""
    from teamflow.loading import load_recipe
    from teamflow.paths import configuration_path
    from teamflow.recipe.merge import printing
    from teamflow.recipe.merge.overlay import recipe_schema
    from teamflow.recipe.yaml.scalars import to_data

    documents: list[Document] = []
    load_recipe(recipe, settings=settings, adapters=[documents.append])
    merged = printing.standing_alone(documents[0], leave_out=configuration_path())
    if as_json:
        echo_json(to_data(merged, recipe_schema()))
    else:
        echo_data(printing.as_yaml(merged))


@click.command("update")
@click.argument("recipes", metavar="[RECIPE]...", nargs=-1, type=click.Path())
@json_option
def update_command(recipes: tuple[str, ...], as_json: bool) -> ExitCode:
    """Move the pins in teamflow.lock, and show what changed.

    Each goes to where its ref now points.
    With a RECIPE, only its pins move, and only if it is valid with the new commits.
    """
    updates, errors = _update_recipes(recipes) if recipes else _update_lock()
    if as_json:
        echo_json([_as_data(update) for update in updates])
    else:
        for update in updates:
            _print(update)
    for error in errors:
        note(error)
    return ExitCode.BAD_USAGE if errors else ExitCode.PASSED


def _update_lock() -> tuple[list[PinUpdate], list[str]]:
    """Move every pin that can be moved, and say why the rest can't."""
    from teamflow.sharing.lock import Lock
    from teamflow.sharing.update import work_out

    lock = Lock.for_folder(Path())
    pins = lock.pins()
    if not pins:
        note(f"Nothing is pinned in {lock.path}. A shared recipe is pinned when it is first used.")
    updates = []
    errors = []
    for source, pinned in pins.items():
        try:
            updates.append(work_out(source, pinned))
        except TeamflowError as error:
            errors.append(
                f"{lock.path}: {error}\nThe pin of {source} stays. "
                "If no recipe uses it any more, delete its line."
            )
    if moved := {each.source: each.after for each in updates if each.after != each.before}:
        lock.record(moved)
    return updates, errors


def _update_recipes(names: tuple[str, ...]) -> tuple[list[PinUpdate], list[str]]:
    """Load every recipe before any pin moves, since they may share one."""
    from teamflow.loading import Loading
    from teamflow.sharing.address import is_commit
    from teamflow.sharing.update import work_out

    latest = {}
    for name in names:
        loading = Loading(name, latest=True)
        try:
            loading.load()
        except TeamflowError as error:
            return [], [str(error), "No pin was moved."]
        if loading.pins is None:
            note(f"{name} uses no shared recipe.")
            continue
        for source, commit in loading.pins.used.items():
            if not is_commit(source.ref):
                latest[loading.pins.lock, source] = commit
    updates = []
    for (lock, source), commit in latest.items():
        updates.append(work_out(source, lock.pins().get(source), commit))
        if commit != updates[-1].before:
            lock.record({source: commit})
    return updates, []


def _as_data(update: PinUpdate) -> dict[str, Any]:
    return {
        "ref": str(update.source),
        "before": update.before,
        "after": update.after,
        "diff": update.diff,
        "later_tag": update.later_tag,
    }


def _print(update: PinUpdate) -> None:
    from teamflow.sharing.copies import copy_path

    source, before, after = update.source, update.before, update.after
    if before == after:
        echo(f"{source} is up to date, at {after[:12]}.")
    elif before is None or update.diff is None:
        echo(f"{source} is now at {after[:12]}. Its files are in {copy_path(source, after)}")
    else:
        echo(f"{source} has moved from {before[:12]} to {after[:12]}.")
        lines = update.diff.splitlines()
        echo("\n".join(lines[:_MOST_LINES]) or "No file's text has changed.")
        if len(lines) > _MOST_LINES:
            folders = f"{copy_path(source, before)} {copy_path(source, after)}"
            echo(f"To see the other {len(lines) - _MOST_LINES:,} lines: diff -ru {folders}")
    if update.later_tag:
        echo(f"There is a later tag. To take it, write @{update.later_tag} for @{source.ref}.")
