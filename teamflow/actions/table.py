"""The table of actions, with what the rest of teamflow must know about each."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from teamflow.recipe.model import ActionTraits

if TYPE_CHECKING:
    from teamflow.actions.contract import ActionFunction

ACTIONS = {
    "diff": ActionTraits(
        always_computed=True, only_reads=True, later_fields=("commits", "rules", "others")
    ),
    "pull-request": ActionTraits(always_computed=True, only_reads=True),
    # A resume keeps it. Otherwise a new comment would redo all the work that rests on the issue.
    "issue": ActionTraits(only_reads=True),
    "merge-findings": ActionTraits(only_reads=True),
    "report-findings": ActionTraits(
        always_computed=True,
        gives_verdict=True,
        gives_findings=True,
        only_reads=True,
        later_fields=("confidence", "stable_id"),
    ),
    "prove": ActionTraits(),
    "vote": ActionTraits(only_reads=True),
    "check": ActionTraits(always_computed=True, only_reads=True, gives_verdict=True),
    "apply": ActionTraits(applies_patch=True),
    "commit": ActionTraits(commits_patch=True),
}


def action_named(name: str) -> ActionFunction:
    """The `run` function of the action's module, which is imported only now."""
    module = import_module(f"teamflow.actions.{name.replace('-', '_')}")
    action: ActionFunction = module.run
    return action


def traits_of(uses: str | None) -> ActionTraits:
    """The traits of a task's `uses`. A task that is no action has none of them."""
    return ACTIONS.get(uses or "", ActionTraits())
