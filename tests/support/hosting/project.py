"""A whole project on a loopback forge: its git repository over HTTP, its issues, and the pull
requests that are opened on it. `github.py` and `gitlab.py` here put their APIs on it.
"""

import base64
import os
import subprocess
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tests.support.stand_in import AUTHOR, NUMBER, REPO, Refusal, only

FORK = "ann/shop"
PROJECT_IDS = {REPO: 42, FORK: 43}
ANONYMOUS = "anonymous"


@dataclass
class HostedIssue:
    number: int
    url: str
    title: str
    body: str | None
    labels: tuple = ()
    comments: tuple = ()  # of (login, text)
    is_open: bool = True
    author: str = AUTHOR


@dataclass
class HostedPull:
    number: int
    url: str
    source: str  # the repository that has the branch
    branch: str
    base: str
    title: str
    body: str
    is_draft: bool = False
    state: str = "open"  # or closed, or merged
    last_head: str = ""
    quick_actions: list = field(default_factory=list)  # those that GitLab has run


class HostedProject:
    """Goes before a `StandIn` among a class's bases, and becomes the repository's `origin`.

    The first pull request that is opened is the one on which the `StandIn` takes reviews.
    """

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.RequestHandlerClass = type("Handler", (_GitOverHttp, self.RequestHandlerClass), {})
        self.issues, self.pulls = {}, []
        self.is_private = False
        self.tokens_seen = set()
        self.pushes = []  # who made each
        self.root = self.repo.path.with_name(f"{self.repo.path.name}-on-{self.name}")
        for name in PROJECT_IDS:
            self.repo.git("clone", "--quiet", "--bare", ".", self.root / f"{name}.git")
        self.repo.git("config", "remote.origin.url", self.git_url())
        self.repo.git("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")

    def git_url(self, name=REPO):
        return f"{self.url}/{name}.git"

    def git(self, *arguments, name=REPO):
        """Run git in the forge's own copy."""
        return self.repo.git("--git-dir", self.root / f"{name}.git", *arguments)

    def branches(self, name=REPO):
        listed = self.git(
            "for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads", name=name
        )
        return dict(line.split() for line in listed.splitlines())

    def receive(self, revision, branch="main"):
        """Somebody pushes a commit of the test's repository."""
        target = self.root / f"{REPO}.git"
        self.repo.git("push", "--quiet", "--force", target, f"{revision}:refs/heads/{branch}")

    def add_issue(self, number, title, body, **more):
        url = f"{self.url}/{REPO}/{self.ISSUES_PAGE}/{number}"
        self.issues[number] = HostedIssue(number, url, title, body, **more)
        return self.issues[number]

    def add_pull(self, branch, title, body, base="main", source=REPO, **more):
        number = NUMBER + len(self.pulls)
        url = f"{self.url}/{REPO}/{self.PULLS_PAGE}/{number}"
        self.pulls.append(HostedPull(number, url, source, branch, base, title, body, **more))
        if number == NUMBER:
            self.head = self.head_of(self.pulls[0])
        return self.pulls[-1]

    def head_of(self, pull):
        if pull.state == "open":
            pull.last_head = self.branches(pull.source)[pull.branch]
        return pull.last_head

    def _account(self, token):
        self.tokens_seen.add(token)
        if token:
            return super()._account(token)
        if self.is_private:
            raise Refusal(404, "Not Found")
        return ANONYMOUS, False

    def _issue_numbered(self, number):
        return only(issue for issue in self.issues.values() if issue.number == int(number))

    def _pull_numbered(self, number):
        return only(pull for pull in self.pulls if pull.number == int(number))

    def _open(self, source, branch, base, *, duplicate, **fields):
        assert branch in self.branches(source), "the branch hasn't been pushed"
        assert base in self.branches()
        for pull in self.pulls:
            if (pull.source, pull.branch, pull.base, pull.state) == (source, branch, base, "open"):
                raise duplicate
        return self.add_pull(branch, base=base, source=source, **fields)

    def git_account(self, authorization, is_push):
        """Who may do this. A refusal is raised."""
        token = base64.b64decode(authorization.partition(" ")[2]).decode().partition(":")[2]
        if not token and (is_push or self.is_private):
            raise Refusal(401)
        login, may_write = self._account(token)
        if is_push and (self.read_only or not may_write):
            raise Refusal(403)
        return login


class _GitOverHttp:
    """Hands git's requests to `git http-backend`."""

    def do_GET(self):
        if ".git/" in self.path:
            self._serve_git()
        else:
            self._serve()

    do_POST = do_GET

    def _serve_git(self):
        url = urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_push = "git-receive-pack" in self.path
        try:
            login = self.server.git_account(self.headers.get("Authorization", ""), is_push)
        except Refusal as refusal:
            self._answer(refusal.status, ['WWW-Authenticate: Basic realm="forge"'], b"")
            return
        variables = {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "REMOTE_USER": login,
        }
        command = ["git", "http-backend"]
        done = subprocess.run(command, input=data, env=os.environ | variables, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = head.decode().split("\r\n")
        if is_push and self.command == "POST":
            self.server.pushes.append(login)
            self.server.after_write()
        status = next((int(line.split()[1]) for line in headers if line.startswith("Status:")), 200)
        self._answer(status, headers, body)

    def _answer(self, status, headers, body):
        self.send_response(status)
        for line in (*headers, f"Content-Length: {len(body)}"):
            self.send_header(*line.split(": ", 1))
        self.end_headers()
        self.wfile.write(body)
