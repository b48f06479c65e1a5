"""`teamflow report`."""

from pathlib import Path

import click

from teamflow.cli import report_formats
from teamflow.cli.options import FilePath, json_option, open_run, run_argument, store_option
from teamflow.cli.terminal.output import echo_data, write_file
from teamflow.errors import TeamflowError

_FORMAT_BY_SUFFIX = {".html": "html", ".json": "json", ".sarif": "sarif", ".xml": "junit"}


@click.command("report")
@run_argument
@click.option(
    "--format",
    type=click.Choice(report_formats.FORMATS),
    help="Default: by the suffix of --output, else markdown.",
)
@click.option(
    "-o",
    "--output",
    type=FilePath(),
    help="Write it to this file, and not to stdout.",
)
@click.option(
    "--commit",
    metavar="COMMIT",
    help="In place of a run, read those that `publish notes` has recorded on this commit.",
)
@json_option
@store_option
def report_command(
    run: str | None,
    format: str | None,
    output: Path | None,
    commit: str | None,
    as_json: bool,
    store: str | None,
) -> None:
    """Print a run's report: its findings, gaps and costs."""
    from teamflow.store import own_files
    from teamflow.store.runs.layout import Store

    format = _choose_format(format, output, as_json)
    if commit is None:
        text = _report_from_store(store, run, format)
    else:
        text = _report_from_notes(commit, run, format)
    if output is None:
        echo_data(text)
        return
    write_file(output, text)
    own_files.remember(Store.locate(store), output)


def _report_from_store(store: str | None, run: str | None, format: str) -> str:
    from teamflow.store.runs.layout import Store

    try:
        stored = open_run(store, run)
    except TeamflowError as error:
        if Store.locate(store).runs():
            raise
        hint = "For one that another clone has published: teamflow report --commit COMMIT"
        raise TeamflowError(f"{error} {hint}") from None
    return report_formats.render(stored, format)


def _report_from_notes(commit: str, run: str | None, format: str) -> str:
    import trio

    from teamflow.cli.run_notes import report_on_commit

    if run:
        raise click.UsageError("Give a run or --commit, not both.")
    return trio.run(report_on_commit, commit, format)


def _choose_format(format: str | None, output: Path | None, as_json: bool) -> str:
    if as_json and format not in (None, "json"):
        raise click.UsageError(f"--json and --format {format} ask for different reports.")
    if as_json:
        return "json"
    if format:
        return format
    if output:
        return _FORMAT_BY_SUFFIX.get(output.suffix.lower(), "markdown")
    return "markdown"
