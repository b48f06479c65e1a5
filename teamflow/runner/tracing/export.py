"""Sending spans with the OpenTelemetry SDK, without ever waiting long for a collector."""

import logging
import os
import sys
import threading
import time
from collections.abc import Sequence
from importlib.metadata import entry_points

from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import (
    BatchSpanProcessor,
    ConsoleSpanExporter,
    SpanExporter,
    SpanExportResult,
)

from teamflow import __version__
from teamflow.errors import TeamflowError, suggest

_PATIENCE_SECONDS = 1.0  # for the collector to take a batch, once the run has ended
_POLL_SECONDS = 0.01
_MOST_SPANS_QUEUED = 100_000  # The SDK's 2,048 are too few for a fan-out of quick tasks.
# By protocol: the name of the SDK's exporter. Its package has that name too.
_OTLP_EXPORTERS = {
    "http/protobuf": "otlp_proto_http",
    "grpc": "otlp_proto_grpc",
    "http/json": "otlp_json_http",
}

_sdk_logger = logging.getLogger("opentelemetry")
# Without a handler, Python would print the SDK's warnings, unmasked, in the midst of the live view.
_sdk_logger.addHandler(logging.NullHandler())


class _Complaints(logging.Handler):
    """The SDK's warnings. It tells of a failed export in no other way."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.first: str | None = None
        self.count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.first = self.first or record.getMessage()
        self.count += 1


class _WatchedExporter(SpanExporter):
    """An exporter that notes how its batches fare."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter
        self.succeeded_at = 0.0
        self.has_lost_spans = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = SpanExportResult.FAILURE
        try:
            result = self._exporter.export(spans)
        finally:
            if result is SpanExportResult.SUCCESS:
                self.succeeded_at = time.monotonic()
            else:
                self.has_lost_spans = True
        return result

    def shutdown(self) -> None:
        self._exporter.shutdown()


class TraceExport:
    """One execution's way to the collector. It leaves the process's global provider alone."""

    def __init__(self) -> None:
        self._exporters = [_WatchedExporter(_exporter(name)) for name in _exporter_names()]
        self._provider = TracerProvider(resource=_resource(), shutdown_on_exit=False)
        queue_size = None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else _MOST_SPANS_QUEUED
        for exporter in self._exporters:
            self._provider.add_span_processor(BatchSpanProcessor(exporter, queue_size))
        self.tracer = self._provider.get_tracer("teamflow", __version__)
        self._complaints = _Complaints()
        _sdk_logger.addHandler(self._complaints)

    def finish(self) -> str | None:
        """Send what is left, and say what went wrong if any of the trace may have been lost."""
        # The SDK would try again and again, so it gets a thread that the process won't wait for.
        sending = threading.Thread(target=self._provider.shutdown, daemon=True)
        began = time.monotonic()
        complaints_before = self._complaints.count
        sending.start()
        while sending.is_alive() and self._complaints.count == complaints_before:
            last_progress = max(began, *(each.succeeded_at for each in self._exporters))
            if time.monotonic() > last_progress + _PATIENCE_SECONDS:
                break
            sending.join(_POLL_SECONDS)
        _sdk_logger.removeHandler(self._complaints)
        if sending.is_alive() or any(each.has_lost_spans for each in self._exporters):
            return self._complaints.first or "the collector didn't answer in time."
        return None


def _exporter_names() -> list[str]:
    names = os.environ.get("OTEL_TRACES_EXPORTER", "").lower().replace(",", " ").split()
    return names or ["otlp"]


def _exporter(name: str) -> SpanExporter:
    """Any exporter that is installed may be named, as the SDK's own launcher allows."""
    if name == "console":
        return ConsoleSpanExporter(out=sys.stderr)  # stdout is for the run's output
    installed = entry_points(group="opentelemetry_traces_exporter")
    if name == "otlp":
        name = _otlp_exporter_name()
    if name in installed.names:
        exporter: SpanExporter = installed[name].load()()
        return exporter
    if name in _OTLP_EXPORTERS.values():
        package = f"opentelemetry-exporter-{name.replace('_', '-')}"
        raise TeamflowError(f"its protocol needs another package: pip install {package}.")
    hint = suggest(name, {"otlp", "none", *installed.names})
    raise TeamflowError(f"no exporter named '{name}' is installed. {hint}")


def _otlp_exporter_name() -> str:
    variables = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    for variable in variables:
        protocol = os.environ.get(variable, "").strip().lower()
        if protocol in _OTLP_EXPORTERS:
            return _OTLP_EXPORTERS[protocol]
        if protocol:
            raise TeamflowError(f"{variable} is '{protocol}'. {suggest(protocol, _OTLP_EXPORTERS)}")
    return _OTLP_EXPORTERS["http/protobuf"]


def _resource() -> Resource:
    resource = Resource.create()
    if not str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        return resource
    return resource.merge(Resource({SERVICE_NAME: "teamflow", "service.version": __version__}))
