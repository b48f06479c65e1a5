"""Commands about past and live runs: `runs`, `status`, `logs` and `clean`."""

import click

from teamflow.cli.options import json_option, open_run, run_argument, store_option
from teamflow.cli.terminal.output import echo, echo_json, note
from teamflow.text import pluralise


@click.command("runs")
@json_option
@store_option
def runs_command(as_json: bool, store: str | None) -> None:
    """List runs, newest first."""
    from teamflow.cli.terminal.run_list import print_runs
    from teamflow.store.runs.layout import Store

    print_runs(Store.locate(store), as_json=as_json)


@click.command("status")
@run_argument
@json_option
@store_option
def status_command(run: str | None, as_json: bool, store: str | None) -> None:
    """Show a run's tasks, and why each is where it is."""
    from teamflow.cli.terminal.json_result import echo_result
    from teamflow.cli.terminal.run_summary import summary
    from teamflow.cli.terminal.status_table import cost_lines, long_questions, status_table

    stored = open_run(store, run)
    if as_json:
        for damage in stored.damage:
            note(f"Damaged: {damage}")
        echo_result(stored)
        return
    if stored.tasks:
        echo(status_table(stored) + "\n")
    if spent := cost_lines(stored):
        echo(spent + "\n")
    for question in long_questions(stored):
        echo(question + "\n")
    echo(summary(stored))


@click.command("logs")
@run_argument
@click.option("--task", metavar="TASK", help="Only this task, and those inside it.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run stops.")
@click.option("--patch", is_flag=True, help="Print only TASK's patch, unmasked, for `git apply`.")
@json_option
@store_option
def logs_command(
    run: str | None, task: str | None, follow: bool, patch: bool, as_json: bool, store: str | None
) -> None:
    """Print tasks' prompts, transcripts, stdout and stderr."""
    from teamflow.cli.terminal.logs import print_logs, print_patch

    if not patch:
        print_logs(open_run(store, run), task, follow=follow, as_json=as_json)
        return
    if not task or follow or as_json:
        raise click.UsageError("--patch needs --task, and goes with neither --follow nor --json.")
    print_patch(open_run(store, run), task)


@click.command("clean")
@click.argument("runs", nargs=-1)
@click.option("--run", "more_runs", multiple=True, metavar="RUN", help="Another way to name one.")
@click.option("--keep", type=click.IntRange(0), default=0, metavar="N", help="Spare the newest N.")
@click.option("--all", "everything", is_flag=True, help="Also runs with work to resume or apply.")
@click.option("--cache", is_flag=True, help="Also the cache.")
@json_option
@store_option
def clean_command(
    runs: tuple[str, ...],
    more_runs: tuple[str, ...],
    keep: int,
    everything: bool,
    cache: bool,
    as_json: bool,
    store: str | None,
) -> None:
    """Delete the runs named, or else those that are finished. Live runs are always spared."""
    import trio

    from teamflow.runner.clean import clean
    from teamflow.store.runs.layout import Store

    located = Store.locate(store)
    named = list(dict.fromkeys(map(located.find, runs + more_runs)))  # two names may mean one run
    folders = named or located.runs()[keep:]
    removed, spared = trio.run(clean, folders, everything or bool(named))
    if cache:
        located.empty_cache()
    if as_json:
        echo_json({"removed": removed, "spared": spared})
        return
    for name, reason in spared.items():
        echo(f"Kept {name}: {reason}.")
    what = pluralise(len(removed), "run")
    if cache:
        what += " and the cache"
    echo(f"Removed {what}.")
