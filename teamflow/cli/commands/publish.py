"""`teamflow publish`."""

from collections.abc import Callable
from typing import Any

import click

from teamflow.cli.exit_codes import ExitCode
from teamflow.cli.options import json_option, run_argument, store_option

_LONGEST_URL = 1000
_remote_option = click.option(
    "--remote", metavar="NAME", help="Where to push. Default: remote.pushDefault, else origin."
)


@click.group("publish")
def publish_command() -> None:
    """Post a run's review, or open a pull request for its branch."""


def _checked_url(context: click.Context, parameter: click.Parameter, url: str | None) -> str | None:
    if url and (not url.startswith(("https://", "http://")) or len(url) > _LONGEST_URL):
        raise click.BadParameter(f"it must start with https://, and fit {_LONGEST_URL} characters.")
    return url


def _shared_options(command: Callable[..., ExitCode]) -> Callable[..., ExitCode]:
    options = [
        run_argument,
        click.option(
            "--max-comments",
            type=click.IntRange(0),
            default=50,
            show_default=True,
            metavar="N",
            help="The most inline comments on the whole pull request. The most severe go first.",
        ),
        click.option(
            "--report-url",
            metavar="URL",
            callback=_checked_url,
            help="Where the summary says that the full report is. Default: the CI job's page.",
        ),
        click.option(
            "--draft/--ready",
            default=None,
            help="For a branch. Default: a new one is a draft unless the run passed.",
        ),
        click.option(
            "--base",
            metavar="BRANCH",
            help="For a branch: where to merge it. Default: the one that it started from.",
        ),
        _remote_option,
        click.option(
            "--push",
            is_flag=True,
            help="Publish the run's branch even though a flag or the CI job names a pull request.",
        ),
        click.option("--dry-run", is_flag=True, help="Only print it. This needs no token."),
        json_option,
        store_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@publish_command.command("github", short_help="Post its review or its branch to GitHub.")
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    help="Default: $GITHUB_REPOSITORY or, for a branch, the remote's.",
)
@click.option("--pr", type=click.IntRange(1), metavar="NUMBER", help="Default: the CI job's.")
@click.option(
    "--author",
    metavar="LOGIN",
    help="Who the token posts as. Needed only with a GitHub App's token: 'NAME[bot]'.",
)
@_shared_options
def github_command(repo: str | None, pr: int | None, author: str | None, **flags: Any) -> ExitCode:
    """Post a review's threads and summary, or push a run's branch and open a pull request.

    Unless you name RUN, it is the latest run if that made a branch, and else this branch's latest
    review. It needs $GITHUB_TOKEN, and exits 0 once posted, whatever the verdict.
    """
    from teamflow.cli.publish_to_forge import PublishFlags, publish_to_forge
    from teamflow.forges.kinds import GITHUB

    return publish_to_forge(GITHUB, PublishFlags(repo, pr, author, **flags))


@publish_command.command("gitlab", short_help="Post its review or its branch to GitLab.")
@click.option("--project", metavar="GROUP/NAME", help="Or its number. Default: the CI job's.")
@click.option("--mr", type=click.IntRange(1), metavar="NUMBER", help="Default: the CI job's.")
@click.option("--author", metavar="LOGIN", help="Another account whose comments count as ours.")
@_shared_options
def gitlab_command(
    project: str | None, mr: int | None, author: str | None, **flags: Any
) -> ExitCode:
    """Post a review's threads and summary, or push a run's branch and open a merge request.

    Unless you name RUN, it is the latest run if that made a branch, and else this branch's latest
    review. It needs $GITLAB_TOKEN, and exits 0 once posted, whatever the verdict.
    """
    from teamflow.cli.publish_to_forge import PublishFlags, publish_to_forge
    from teamflow.forges.kinds import GITLAB

    return publish_to_forge(GITLAB, PublishFlags(project, mr, author, **flags))


@publish_command.command("notes", short_help="Record it on its commit, in git notes.")
@run_argument
@_remote_option
@click.option("--local", is_flag=True, help="Record it in this clone, and push nothing.")
@click.option("--dry-run", is_flag=True, help="Only print it.")
@json_option
@store_option
def notes_command(
    run: str | None,
    remote: str | None,
    local: bool,
    dry_run: bool,
    as_json: bool,
    store: str | None,
) -> ExitCode:
    """Record a run's team, tasks, verdict, files and cost on its commit, and push the note.

    In any clone, `teamflow report --commit COMMIT` reads it back.
    """
    from teamflow.cli.run_notes import publish_notes

    if local and remote:
        raise click.UsageError("--local pushes nothing, so it takes no --remote.")
    return publish_notes(store, run, remote, is_local=local, is_dry_run=dry_run, as_json=as_json)
