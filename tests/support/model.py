"""One scripted model behind every vendor's API, on loopback, for the real agent CLIs to talk to.

Outside pytest, before any thread has started:

    with isolated_model() as model:
        model.script = lambda request: "an answer"
        subprocess.run(["teamflow", "run", "recipe.yaml"])
"""

import json
import os
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.dialects import ROUTES, Reply
from tests.support.isolation import clean_environment, leave_network
from tests.support.npm import Installer
from tests.support.steps import Call, Hang, Read, Refuse, Say, Shell, Tool, Write, steps

__all__ = [
    "Call",
    "Hang",
    "Model",
    "Read",
    "Refuse",
    "Say",
    "Shell",
    "Tool",
    "Write",
    "isolated_model",
    "steps",
]

CODEX_CONFIG = """\
openai_base_url = "{url}/v1"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


class Model(ThreadingHTTPServer):
    """Serves for the length of a `with` block. `script` may be replaced at any time."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.base_url = f"{self.url}/v1"  # for an OpenAI-compatible client
        self.script = lambda request: "ok"
        self.requests = []
        self.closing = threading.Event()
        self.script_errors = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()
        if self.script_errors:
            raise self.script_errors[0]

    def connect_clis(self, folder):
        """Put the pinned CLIs on PATH and point them here. For a clean environment only."""
        os.environ.update(
            PATH=f"{folder}{os.pathsep}{os.environ['PATH']}",
            ANTHROPIC_API_KEY="dummy-anthropic-key",
            ANTHROPIC_BASE_URL=self.url,
            OPENAI_API_KEY="dummy-openai-key",
            OPENAI_BASE_URL=self.base_url,
            GEMINI_API_KEY="dummy-gemini-key",
            GOOGLE_GEMINI_BASE_URL=self.url,
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            DISABLE_TELEMETRY="1",
            DISABLE_ERROR_REPORTING="1",
            DISABLE_AUTOUPDATER="1",
        )
        _write_at_home(".codex/config.toml", CODEX_CONFIG.format(url=self.url))
        _write_at_home(".gemini/settings.json", json.dumps(GEMINI_SETTINGS))

    def connect_opencode(self, folder):
        os.environ.update(
            PATH=f"{folder}{os.pathsep}{os.environ['PATH']}",
            OPENCODE_DISABLE_AUTOUPDATE="1",
            OPENCODE_DISABLE_MODELS_FETCH="1",
            OPENCODE_DISABLE_DEFAULT_PLUGINS="1",
            OPENCODE_DISABLE_LSP_DOWNLOAD="1",
        )
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/opencode/v1", "apiKey": "dummy-opencode-key"},
            "models": {"small": {}, "large": {}},
        }
        config = {
            "$schema": "https://opencode.ai/config.json",
            "provider": {"scripted": provider},
            "enabled_providers": ["scripted"],
            "model": "scripted/small",
        }
        _write_at_home(".config/opencode/opencode.json", json.dumps(config))

    def decide(self, request):
        if request.aside:
            return json.dumps(_example(request.schema)) if request.schema else "An aside"
        self.requests.append(request)
        try:
            return self.script(request)
        except Exception as error:
            self.script_errors.append(error)
            return Refuse(400, f"The script raised {error!r}")


@contextmanager
def isolated_model():
    """A `Model` and the pinned CLIs. This process loses its network for good."""
    with closing(Installer()) as installer:
        folder = installer.agent_clis()
    leave_network()
    with clean_environment(), Model() as model:
        model.connect_clis(folder)
        yield model


def _write_at_home(name, text):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _example(schema):
    if "enum" in schema:
        return schema["enum"][0]
    kind = str(schema.get("type")).lower()
    if kind == "object":
        return {name: _example(field) for name, field in schema.get("properties", {}).items()}
    return {"integer": 1, "number": 0, "boolean": False, "array": []}.get(kind, "text")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):  # the client was interrupted or killed
            super().handle()

    def do_GET(self):
        if self.path.endswith("/models"):
            self._send(200, {"object": "list", "data": [{"id": "scripted", "object": "model"}]})
        else:  # 426 makes Codex give up its WebSocket at once
            self._send(426 if "Upgrade" in self.headers else 404, {"error": {"message": "no"}})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path = self.path.partition("?")[0]
        dialect = next((ROUTES[end] for end in ROUTES if path.endswith(end)), None)
        if dialect is None:
            self._send(404, {"error": {"message": f"no route {path}"}})
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = dialect.read(path, headers, body)
        match self.server.decide(request):
            case Hang():
                self.server.closing.wait()
                self.close_connection = True
            case Refuse() as refusal:
                self._send(refusal.status, dialect.error(refusal), refusal.headers)
            case step:
                self._answer(dialect, request, step if isinstance(step, tuple) else (step,))

    def _answer(self, dialect, request, parts):
        parts = [Say(part) if isinstance(part, str) else part for part in parts]
        said = next((part for part in parts if isinstance(part, Say)), Say(None))
        reply = Reply(said.text, [part for part in parts if part is not said], said.truncated)
        self.server.closing.wait(said.delay)
        if request.body.get("stream") or ":stream" in self.path:
            self._stream(list(dialect.events(request, reply)), said.cut)
        elif said.cut:
            self.close_connection = True
        else:
            self._send(200, dialect.whole(request, reply))

    def _stream(self, events, cut):
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in events[: len(events) // 2] if cut else events:
            if isinstance(event, str):
                text = f"data: {event}\n\n"
            else:
                text = f"event: {event['type']}\n" if "type" in event else ""
                text += f"data: {json.dumps(event)}\n\n"
            self.wfile.write(b"%x\r\n%s\r\n" % (len(text), text.encode()))
        if cut:
            self.server.closing.wait(0.05)  # for the client to read the first half
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _send(self, status, body, headers=None):
        data = json.dumps(body).encode()
        about = {"Content-Type": "application/json", "Content-Length": len(data)}
        self._begin(status, about | (headers or {}))
        self.wfile.write(data)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
