"""`teamflow review`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from teamflow import shipped
from teamflow.cli.commands.run import dry_run_option, run_options
from teamflow.cli.options import load_recipe
from teamflow.cli.terminal.output import note
from teamflow.errors import TeamflowError

if TYPE_CHECKING:
    from teamflow.recipe.model import Recipe

_RECIPE = "review.yaml"


@click.command("review", short_help="Review a change, with no set-up.")
@click.option("--staged", is_flag=True, help="Review exactly what the next commit would hold.")
@click.option("--base", metavar="REF", help="What the change will merge into.")
@click.option(
    "--pr",
    type=click.IntRange(1),
    metavar="NUMBER",
    help="Fetch this pull request or merge request, and review it.",
)
@dry_run_option
@run_options
def review_command(staged: bool, base: str | None, pr: int | None, **flags: Any) -> int:
    """Review this branch, uncommitted work included.

    It runs ./review.yaml if there is one, and otherwise the review that ships with teamflow.
    With -i fail_on=high, a finding that is high or worse gives exit code 1.
    """
    from teamflow.cli import execute

    if staged and pr:
        raise click.UsageError("--staged and --pr name two different changes. Give one of them.")
    recipe = load_recipe(_find_recipe(), flags["settings"])
    if base:
        _check_can_set(recipe, "--base", ["base"], flags["inputs"])
    if staged or pr:
        _check_can_set(recipe, "--pr" if pr else "--staged", ["base", "head"], flags["inputs"])
    inputs: dict[str, Any] = _what_to_compare(staged, base, pr)
    if pr and "pull_request" in recipe.inputs:  # A recipe that follows no findings has none.
        inputs["pull_request"] = pr
    return execute.start(recipe, execute.Flags(**flags, findings_as_text=True), inputs)


def _find_recipe() -> Path:
    """The root's own recipe isn't used from below, since its commands are written for the root."""
    from teamflow.store.runs.location import project_root

    if Path(_RECIPE).exists():
        return Path(_RECIPE)
    if Path("review.yml").exists():
        note(f"This is the shipped review. To use review.yml, rename it to {_RECIPE}.")
    root = project_root(Path.cwd())
    if (root / _RECIPE).exists():
        note(f"This is the shipped review. For the project's own, run it in {root}.")
    return shipped.WORKFLOWS / _RECIPE


def _check_can_set(recipe: Recipe, flag: str, names: list[str], assignments: list[str]) -> None:
    for name in names:
        if name not in recipe.inputs:
            raise TeamflowError(
                f"{flag} sets the input '{name}', which {recipe.path} doesn't have. "
                f"Add it, and give it to the `diff` task as `{name}`."
            )
        if any(assignment.startswith(f"{name}=") for assignment in assignments):
            raise click.UsageError(f"{flag} sets the input '{name}', so leave out -i {name}=….")


def _what_to_compare(staged: bool, base: str | None, pr: int | None) -> dict[str, str]:
    if not staged and not pr:
        return {"base": base} if base else {}
    import trio

    from teamflow.cli import review_subject

    if pr:
        return trio.run(review_subject.pull_request_inputs, pr, base)
    return trio.run(review_subject.staged_inputs, base)
