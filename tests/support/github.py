"""One pull request on a loopback GitHub, over a real git repository.

Each request is checked against GitHub's OpenAPI description, and each answer may hold only fields
that the description has. The limits are those in GitHub's documentation.
"""

import json
import re
import threading
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

import pytest
from jsonschema import Draft4Validator

OPENAPI = "@octokit/openapi@24.0.0"
REPO, NUMBER, TOKEN, BOT = "acme/shop", 7, "dummy-github-token", "github-actions[bot]"
LONGEST_BODY, WRITES_A_MINUTE = 65_536, 80
PULL, ISSUE = "/repos/{owner}/{repo}/pulls/{pull_number}", "/repos/{owner}/{repo}/issues"
ROUTES = {
    ("GET", "/user"): "user",
    ("GET", PULL): "pull",
    ("GET", f"{PULL}/files"): "files",
    ("GET", f"{PULL}/comments"): "list_inline",
    ("POST", f"{PULL}/reviews"): "review",
    ("GET", ISSUE + "/{issue_number}/comments"): "list_comments",
    ("POST", ISSUE + "/{issue_number}/comments"): "comment",
    ("PATCH", ISSUE + "/comments/{comment_id}"): "edit",
}


@pytest.fixture
def github(npm, repo):
    with GitHub(_description(npm(OPENAPI)), repo) as server:
        yield server


@cache
def _description(modules):
    return json.loads((modules / "@octokit/openapi/generated/api.github.com.json").read_bytes())


@dataclass
class Refusal(Exception):
    status: int
    message: str = "Refused"
    headers: dict = field(default_factory=dict)
    after_doing_it: bool = False


class GitHub(ThreadingHTTPServer):
    """The pull request merges the repository's HEAD into `main`."""

    def __init__(self, description, repo):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.description, self.repo = description, repo
        self.login = BOT
        self.head = "HEAD"
        self.comments, self.inline, self.reviews = [], [], []
        self.calls = []  # the names in ROUTES
        self.refusals = {}  # such a name, to the `Refusal`s for its next calls
        self.read_only = False
        self.violations = []
        self._ids = count(1)
        self.event = repo.path.parent / "event.json"
        self.event.write_text(json.dumps({"pull_request": {"number": NUMBER}}))
        self.env = {
            "GITHUB_API_URL": f"http://127.0.0.1:{self.server_port}",
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_REPOSITORY": REPO,
            "GITHUB_EVENT_PATH": str(self.event),
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
        assert not self.violations

    @property
    def writes(self):
        return [call for call in self.calls if call in ("review", "comment", "edit")]

    @property
    def summary(self):
        (comment,) = [c for c in self.comments if c["user"]["login"] == self.login]
        return comment["body"]

    def say(self, login, body, into=None, **fields):
        number = next(self._ids)
        address = f"https://github.example/{REPO}/pull/{NUMBER}#c{number}"
        comment = {"id": number, "user": {"login": login}, "body": body, "html_url": address}
        (self.comments if into is None else into).append(comment | fields)
        return comment | fields

    def serve(self, method, url, headers, body):
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        template, values = _route(method, path)
        operation, name = (
            self.description["paths"][template][method.lower()],
            ROUTES[method, template],
        )
        self._check_request(operation, query, body)
        self.calls.append(name)
        self._admit(method, headers, values)
        refusal = (self.refusals.get(name) or [None]).pop(0)
        if refusal and not refusal.after_doing_it:
            raise refusal
        answer = getattr(self, f"_{name}")(values, body)
        if refusal:
            raise refusal
        status = min(code for code in operation["responses"] if code.startswith("2"))
        self._check_fields(answer, operation["responses"][status]["content"]["application/json"])
        return int(status), *(_page(answer, query) if isinstance(answer, list) else (answer, {}))

    def _admit(self, method, headers, values):
        if headers["Authorization"] != f"Bearer {TOKEN}":
            raise Refusal(401, "Bad credentials")
        number = values.get("pull_number") or values.get("issue_number") or NUMBER
        if values and (f"{values['owner']}/{values['repo']}", int(number)) != (REPO, NUMBER):
            raise Refusal(404, "Not Found")
        if method != "GET" and self.read_only:
            raise Refusal(403, "Resource not accessible by integration")
        assert len(self.writes) <= WRITES_A_MINUTE

    def _resolved(self, node):
        while "$ref" in node:
            *_, kind, name = node["$ref"].split("/")
            node = self.description["components"][kind][name]
        return node

    def _check_request(self, operation, query, body):
        allowed = [self._resolved(parameter) for parameter in operation.get("parameters", ())]
        assert query.keys() <= {p["name"] for p in allowed if p["in"] == "query"}
        assert (body is not None) == ("requestBody" in operation)
        if body is not None:
            content = operation["requestBody"]["content"]["application/json"]
            Draft4Validator(content["schema"]).validate(body)
            self._check_fields(body, content)

    def _check_fields(self, value, content):
        schema = self._resolved(content["schema"])
        schema = self._resolved(schema.get("oneOf", [schema])[0])
        if isinstance(value, list):
            for item in value:
                self._check_fields(item, {"schema": schema["items"]})
        elif isinstance(value, dict):
            for name, item in value.items():
                self._check_fields(item, {"schema": schema["properties"][name]})

    def _user(self, values, body):
        if self.login.endswith("[bot]"):
            raise Refusal(403, "Resource not accessible by integration")
        return {"login": self.login}

    def _pull(self, values, body):
        return {"head": {"sha": self.repo.git("rev-parse", self.head)}, "merge_commit_sha": None}

    def _files(self, values, body):
        files = []
        span = ("-M", f"main...{self.head}")
        names = iter(self.repo.git("diff", "--name-status", "-z", *span).split("\0")[:-1])
        for status in names:
            paths = [next(names) for _ in range(1 + status.startswith("R"))]
            _, start, rest = self.repo.git("diff", *span, "--", *paths).partition("\n@@")
            files.append({"filename": paths[-1]} | ({"patch": "@@" + rest} if start else {}))
        return files

    def _list_inline(self, values, body):
        return self.inline

    def _list_comments(self, values, body):
        return self.comments

    def _review(self, values, body):
        assert body["commit_id"] == self.repo.git("rev-parse", self.head)
        assert body["event"] == "COMMENT"
        patches = {file["filename"]: file.get("patch", "") for file in self._files(values, body)}
        _check_length(body)
        for comment in body["comments"]:
            _check_length(comment)
            _check_lines(comment, patches.get(comment["path"], ""))
        for comment in body["comments"]:
            self.say(self.login, into=self.inline, **comment)
        return self.say(self.login, body["body"], into=self.reviews)

    def _comment(self, values, body):
        _check_length(body)
        return self.say(self.login, body["body"])

    def _edit(self, values, body):
        _check_length(body)
        (comment,) = [c for c in self.comments if c["id"] == int(values["comment_id"])]
        assert comment["user"]["login"] == self.login, "it edited somebody else's comment"
        comment["body"] = body["body"]
        return comment


def _route(method, path):
    for verb, template in ROUTES:
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template)
        if verb == method and (found := re.fullmatch(pattern, path)):
            return template, found.groupdict()
    raise AssertionError(f"no route for {method} {path}")


def _page(items, query):
    size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    more = {"Link": f'<?page={page + 1}>; rel="next"'} if items[page * size :] else {}
    return items[(page - 1) * size : page * size], more


def _check_length(comment):
    assert 0 < len(comment["body"]) <= LONGEST_BODY


def _check_lines(comment, patch):
    last = comment["line"]
    first = comment.get("start_line", last)
    assert "start_line" not in comment or first < last
    spans = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", patch, re.MULTILINE)
    assert any(int(at) <= first and last < int(at) + int(size or 1) for at, size in spans), (
        f"{comment['path']}:{first}-{last} is not in one hunk"
    )


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def _serve(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, answer, headers = self.server.serve(
                self.command, self.path, self.headers, json.loads(data) if data else None
            )
        except Refusal as refusal:
            status, answer, headers = refusal.status, {"message": refusal.message}, refusal.headers
        except Exception as error:
            self.server.violations.append(error)
            status, answer, headers = 422, {"message": "Validation Failed"}, {}
        data = json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = _serve
