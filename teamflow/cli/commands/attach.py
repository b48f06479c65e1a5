"""`teamflow attach`."""

import click

from teamflow.cli.options import json_option, open_run, run_argument, store_option


@click.command("attach")
@run_argument
@json_option
@store_option
def attach_command(run: str | None, as_json: bool, store: str | None) -> int:
    """Watch a live run, answer its questions, and exit with its code. Ctrl-C leaves it going."""
    from teamflow.cli.attach import attach

    return attach(open_run(store, run), as_json=as_json)
