"""`teamflow doctor`: its options and what it prints. `cli/diagnosis.py` does the checking."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.options import json_option
from teamflow.cli.terminal.output import echo, echo_json, note
from teamflow.paths import configuration_path

if TYPE_CHECKING:
    from teamflow.backends.contract import Readiness
    from teamflow.cli.setting_origins import SettingOrigin
    from teamflow.recipe.yaml.documents import Document


@click.command("doctor")
@click.argument("recipe", required=False, type=click.Path())
@click.option(
    "--strict", is_flag=True, help="Exit 1 if a backend isn't ready; with RECIPE, one that it uses."
)
@json_option
def doctor_command(recipe: str | None, strict: bool, as_json: bool) -> ExitCode:
    """Show which backends are ready, a RECIPE's own too. Calls no model.

    It also shows which file each backend, limit and `notify` came from.
    """
    import trio

    from teamflow.cli.diagnosis import diagnose
    from teamflow.cli.setting_origins import origins_in
    from teamflow.loading import load_recipe, user_configuration

    loaded = configured = None
    documents: list[Document] = []
    if recipe:
        loaded = load_recipe(recipe, adapters=[documents.append])
    elif configuration := user_configuration():
        configured = configuration.as_recipe
        documents.append(configuration.document)
    origins = list(origins_in(documents[0])) if documents else []
    diagnosis = trio.run(diagnose, loaded, configured, strict)
    if as_json:
        echo_json([_as_data(name, each, origins) for name, each in diagnosis.backends.items()])
    else:
        _print_table(diagnosis.backends)
        _print_origins(origins)
    for objection in diagnosis.objections:
        note(objection)
    if diagnosis.objections:
        return ExitCode.FAILED
    return ExitCode.PASSED


def _as_data(name: str, readiness: Readiness, origins: list[SettingOrigin]) -> dict[str, Any]:
    places = {origin.setting: origin.place for origin in origins}
    return {
        "backend": name,
        "state": readiness.state,
        "detail": readiness.detail,
        "version": readiness.version,
        "from": places.get(f"backends.{name}"),
    }


def _print_table(backends: dict[str, Readiness]) -> None:
    width = max(map(len, backends), default=0)
    for name, readiness in backends.items():
        mark = "✓" if readiness.state == "ready" else "✗"
        detail = readiness.detail
        if readiness.version and readiness.version not in detail:
            detail += f" (version {readiness.version})"
        echo(f"{mark} {name:{width}}  {readiness.state:10}  {detail}")


def _print_origins(origins: list[SettingOrigin]) -> None:
    path = configuration_path()
    echo(f"\nYour configuration: {path}" + ("" if path.exists() else " (there is none)"))
    labels = [f"{each.setting}: {each.value}" if each.value else each.setting for each in origins]
    width = max(map(len, labels), default=0)
    for label, origin in zip(labels, origins, strict=True):
        echo(f"  {label:{width}}  from {origin.place}")
