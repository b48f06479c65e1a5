"""`teamflow open`."""

import click

from teamflow.cli.options import run_option, store_option


@click.command("open")
@click.argument("task")
@run_option
@store_option
def open_command(task: str, run: str | None, store: str | None) -> int:
    """Take over TASK's conversation in its agent's own CLI. A resume keeps what you edit."""
    from teamflow.cli.opening import open_task

    return open_task(task, run, store)
