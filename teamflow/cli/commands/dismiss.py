"""`teamflow dismiss`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from teamflow.cli.options import store_option
from teamflow.cli.terminal.output import echo
from teamflow.errors import TeamflowError
from teamflow.text import one_line

if TYPE_CHECKING:
    from teamflow.review.life.record import FollowedFinding
    from teamflow.store.runs.layout import Store


@click.command("dismiss", short_help="Rule out a finding, so that reviews stop counting it.")
@click.argument("finding")
@click.option("--reason", required=True, metavar="TEXT", help="Why it doesn't count.")
@click.option("--run", metavar="RUN", help="The review that has it. Default: the latest.")
@store_option
def dismiss_command(finding: str, reason: str, run: str | None, store: str | None) -> None:
    """Add FINDING to .teamflow-dismissed.yaml, so that reviews stop counting it.

    FINDING is a number in the latest review, such as F1, or the id that a report shows.
    """
    import trio

    from teamflow.review.life.dismissing import dismiss
    from teamflow.store.runs.layout import Store

    if not reason.strip():
        raise click.UsageError("--reason must say why the finding doesn't count.")
    found = _find(finding.strip(), Store.locate(store), run)
    echo(trio.run(dismiss, found, reason, Path.cwd()))


def _find(name: str, store: Store, run: str | None) -> FollowedFinding:
    """A number means a finding of the latest review only, and an id one of any review."""
    from teamflow.reports.summary import summarise
    from teamflow.store.runs.reader import StoredRun

    is_number = bool(re.fullmatch(r"[Ff]\d+", name))
    for folder in [store.find(run)] if run else store.runs():
        try:
            review = summarise(StoredRun(folder)).review
        except TeamflowError:
            if run or is_number:  # To pass over it could dismiss another review's F1.
                raise
            continue
        if review is None:
            continue
        shown = review.find(name)
        stable_id = shown.stable_id if shown else name.lower()
        for finding in review.followed:
            if finding.id == stable_id:
                return finding
        if is_number:
            listed = ", ".join(each.id for each in review.findings[:20]) or "none"
            raise TeamflowError(f"Run {folder.path.name} has no {name}. Its findings: {listed}.")
    raise TeamflowError(
        f"No review in {store.path} has a finding '{one_line(name, 40)}'. "
        "Give a number such as F1, or an id from a report. "
        "For one that CI found, reply `/teamflow dismiss REASON` to it."
    )
