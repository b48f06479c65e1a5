"""What a recipe says of its worktrees: `workspace`, and a task's `worktree.from` and `.patch`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.recipe.templates.template import Template
from teamflow.recipe.values import TemplateError, as_text, described, listed

NOTES_VARIABLE = "TEAMFLOW_NOTES"


@dataclass(frozen=True, slots=True)
class Workspace:
    """What each worktree gets beside the files that git carries."""

    copy: tuple[str, ...] = ()  # globs
    setup: str | tuple[str, ...] = ""  # a script, or a program and its arguments


@dataclass(frozen=True, eq=False, slots=True)
class WorkspaceSpec:
    """A recipe's `workspace`, as it is written."""

    copy: tuple[Template, ...] = ()
    setup: Template | None = None

    def render(self, variables: Mapping[str, Any]) -> Workspace:
        try:
            globs = [glob for each in self.copy for glob in listed(each.render(variables))]
            setup = self.setup.render(variables) if self.setup else None
        except TemplateError as error:
            raise TeamflowError(f"`workspace`: {error}") from None
        copy = tuple(as_text(glob).strip() for glob in globs if glob and as_text(glob).strip())
        if isinstance(setup, list):
            return Workspace(copy, tuple(map(as_text, setup)))
        return Workspace(copy, as_text(setup or "").strip())


@dataclass(frozen=True, slots=True)
class WorktreeStart:
    """Where a worktree starts, if not simply from the checkout's files."""

    ref: str = ""
    patch: str = ""


@dataclass(frozen=True, eq=False, slots=True)
class WorktreeStartSpec:
    """A task's `worktree.from` and `worktree.patch`, as they are written."""

    ref: Template | None = None
    patch: Template | None = None

    def render(self, variables: Mapping[str, Any]) -> WorktreeStart | None:
        ref = _text_of(self.ref, "from", variables).strip()
        patch = _text_of(self.patch, "patch", variables)
        if not patch.strip():
            return WorktreeStart(ref) if ref else None
        return WorktreeStart(ref, patch)


def _text_of(template: Template | None, key: str, variables: Mapping[str, Any]) -> str:
    value = template.render(variables) if template else None
    if isinstance(value, list | dict):
        raise TeamflowError(f"`worktree.{key}` must give text, but gave {described(value)}.")
    return "" if value is None else as_text(value)
