"""Tracing an execution if the `OTEL_*` variables ask for it. A trace never fails a run."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

import trio

from teamflow.runner.tracing.tracer import Tracer
from teamflow.store.files import StoreError
from teamflow.store.runs.events import NoticeGiven
from teamflow.store.runs.writer import RunWriter
from teamflow.text import one_line

if TYPE_CHECKING:
    from teamflow.runner.tracing.export import TraceExport

_SWITCHES = (
    "OTEL_TRACES_EXPORTER",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
)
_TO_SILENCE = "To run without a trace, set OTEL_TRACES_EXPORTER=none."


@asynccontextmanager
async def traced(writer: RunWriter) -> AsyncIterator[Tracer]:
    """Give the execution's tracer. The block must store the run's outcome before it ends."""
    export = _export_if_asked(writer)
    if export is None:
        yield Tracer()
        return
    from teamflow.runner.tracing.spans import SpanTracer

    tracer = SpanTracer(export.tracer, writer)
    try:
        yield tracer
    finally:
        tracer.end()
        with trio.CancelScope(shield=True):
            trouble = await trio.to_thread.run_sync(export.finish)
    if trouble:
        _warn(writer, f"The run's trace may be incomplete: {trouble}")


def _export_if_asked(writer: RunWriter) -> TraceExport | None:
    switch = _variable_that_asks()
    if switch is None:
        return None
    try:
        from teamflow.runner.tracing.export import TraceExport

        return TraceExport()
    except Exception as error:  # The SDK has no class of its own for a bad setting.
        _warn(writer, f"{switch} is set, but no trace is sent: {_cause(error)} {_TO_SILENCE}")
        return None


def _variable_that_asks() -> str | None:
    if _setting("OTEL_SDK_DISABLED") == "true" or _setting("OTEL_TRACES_EXPORTER") == "none":
        return None
    return next(filter(_setting, _SWITCHES), None)


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _cause(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return "it needs the SDK. In your clone of teamflow, run: pip install '.[otel]'."
    return f"{str(error).rstrip('.')}."


def _warn(writer: RunWriter, text: str) -> None:
    # It is masked before it is shortened, since half a secret would no longer be found.
    notice = NoticeGiven(one_line(writer.masker.text(text), 600))
    with suppress(StoreError):
        writer.event(notice)
