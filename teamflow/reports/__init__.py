"""A run's folder, written out for people and for other programs."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from teamflow.errors import TeamflowError, suggest

if TYPE_CHECKING:
    from teamflow.store.reader import StoredRun

# Each is a module here with a function `render(run)`.
FORMATS = ("markdown", "html", "json", "junit", "sarif", "gitlab")


def render(run: StoredRun, format: str) -> str:
    if format not in FORMATS:
        raise TeamflowError(f"Unknown report format '{format}'. {suggest(format, FORMATS)}")
    text: str = import_module(f"teamflow.reports.{format}").render(run)
    return text
