"""A server on loopback that takes OTLP over HTTP, and decodes it with the official classes."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict
    resource: dict
    links: list[str]
    is_error: bool


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = 200  # None: never answer
        self.closing = threading.Event()
        self.requests = []  # each its path and its headers
        self.received = b""
        self.spans = []

    def named(self, start):
        return [span for span in self.spans if span.name.startswith(start)]

    def ancestors(self, span):
        """The names of the spans above this one, nearest first."""
        parent = next((each for each in self.spans if each.id == span.parent), None)
        return [parent.name, *self.ancestors(parent)] if parent else []

    def total(self, attribute):
        return sum(span.attributes.get(attribute, 0) for span in self.spans)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.status is None:
            self.server.closing.wait()
            return
        self.server.requests.append((self.path, self.headers))
        self.server.received += body
        self.server.spans += _spans_in(ExportTraceServiceRequest.FromString(body))
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()


def _spans_in(request):
    return [
        Span(
            name=span.name,
            trace=span.trace_id.hex(),
            id=span.span_id.hex(),
            parent=span.parent_span_id.hex(),
            attributes=_values(span.attributes),
            resource=_values(of_resource.resource.attributes),
            links=[link.span_id.hex() for link in span.links],
            is_error=span.status.code == span.status.STATUS_CODE_ERROR,
        )
        for of_resource in request.resource_spans
        for of_scope in of_resource.scope_spans
        for span in of_scope.spans
    ]


def _values(pairs):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


@pytest.fixture
def collector(monkeypatch):
    """A collector that every run of the test sends its trace to."""
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        yield server
        server.closing.set()
        server.shutdown()
