"""A pull request on GitHub. Its REST paths and their JSON stay in here."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from teamflow.forges.access import PullRequest
from teamflow.forges.client import ForgeApi, ForgeClient
from teamflow.forges.contract import (
    Comment,
    CommitHistory,
    ForgeError,
    ForgeStyle,
    NewThread,
    PullRequestDetails,
    Thread,
    find_ours,
    has_new_reply,
)
from teamflow.forges.github.graphql import FOLD, REOPEN, RESOLVE, UNFOLD, GitHubGraph

_ACTIONS_BOT = "github-actions[bot]"
_HINTS = {
    401: "Check GITHUB_TOKEN.",
    403: "The token needs `pull-requests: write`, which a fork's `pull_request` job never has.",
    404: "Check --repo and --pr, and that the token may see the repository.",
}
GITHUB_API = ForgeApi("GitHub", "GITHUB_API_URL", _HINTS, quick_writes=20)


def github_headers(token: str) -> dict[str, str]:
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    return headers


class GitHubForge:
    """The `Forge` for GitHub. It holds a connection, so close it after use."""

    name = "GitHub"
    style = ForgeStyle(
        name,
        longest_comment=65_000,
        threads_at_once=30,  # A larger review often times out, or meets a rate limit.
        how_to_resolve="That takes `contents: write`. Without it, such comments are folded.",
    )

    def __init__(
        self, pull_request: PullRequest, tell: Callable[[str], None], api: ForgeApi = GITHUB_API
    ) -> None:
        headers = github_headers(pull_request.token)
        self._pull_request = pull_request
        self._tell = tell
        self._client = ForgeClient(api, pull_request.api_url, headers, tell)
        self._graph = GitHubGraph(self._client, pull_request.api_url)
        self._repo_path = f"/repos/{pull_request.repo}"
        self._pull_path = f"{self._repo_path}/pulls/{pull_request.number}"
        # GitHub keeps the comments on a pull request as a whole among those of issues.
        self._comments_path = f"{self._repo_path}/issues/{pull_request.number}/comments"
        self._writers: dict[str, bool] = {}
        self._first_comment_nodes: dict[str, str] = {}  # GraphQL's ids, by their thread's

    def close(self) -> None:
        self._client.close()

    # Reading

    def details(self) -> PullRequestDetails:
        return PullRequestDetails(
            number=self._pull_request.number,
            url=self._pull["html_url"],
            title=self._pull["title"],
            description=self._pull["body"] or "",
            author=login_of(self._pull),
            base=self._pull["base"]["ref"],
            head_commit=self._pull["head"]["sha"],
        )

    def comments(self) -> list[Comment]:
        return list(map(self._read_comment, self._client.get_all(self._comments_path)))

    def threads(self) -> list[Thread]:
        # The comments come from REST: it lists them without nested pages, and with whole logins.
        by_first_id = defaultdict(list)
        for comment in self._client.get_all(f"{self._pull_path}/comments"):
            by_first_id[str(comment.get("in_reply_to_id") or comment["id"])].append(comment)
        if not by_first_id:
            return []
        threads = []
        for state in self._graph.threads(self._pull["node_id"]):
            for first in state["comments"]["nodes"]:
                if comments := by_first_id.get(str(first["fullDatabaseId"])):
                    self._first_comment_nodes[state["id"]] = first["id"]
                    threads.append(self._read_thread(state, first, comments))
        return threads

    def can_write(self, login: str) -> bool:
        if login not in self._writers:
            self._writers[login] = bool(login) and self._permission(login) in ("admin", "write")
        return self._writers[login]

    def commit_behind(self, commit: str) -> str:
        if commit == self._pull.get("merge_commit_sha"):
            return self.details().head_commit
        return self._pull_request.job_commits.get(commit, commit)

    @cached_property
    def history(self) -> CommitHistory:
        commits = [commit["sha"] for commit in self._client.get_all(f"{self._pull_path}/commits")]
        pushed_away = self._graph.heads_pushed_away(self._pull["node_id"])
        return CommitHistory(commits, [*pushed_away, *self._pull_request.job_commits.values()])

    def patches(self) -> Mapping[str, str]:
        files = self._client.get_all(f"{self._pull_path}/files")
        return {file["filename"]: file.get("patch", "") for file in files}

    # Writing

    def post_summary(self, body: str) -> Comment:
        def find_posted() -> Comment | None:
            return next((each for each in self.comments() if each.starts_like(body)), None)

        created = self._client.create(self._comments_path, {"body": body}, find_posted)
        comment = created if isinstance(created, Comment) else self._read_comment(created)
        if not comment.is_ours:
            login = comment.author
            self._tell(f"Pass --author '{login}', or the next push will post all of this again.")
            self._our_logins.add(login.lower())
        return comment

    def edit_summary(self, comment: Comment, body: str) -> None:
        if comment.body.strip() != body.strip():
            path = f"{self._repo_path}/issues/comments/{comment.id}"
            self._client.send("PATCH", path, {"body": body})

    def post_threads(self, heading: str, threads: Sequence[NewThread]) -> None:
        def find_posted() -> Comment | None:
            return find_ours([thread.comments[0] for thread in self.threads()], threads[0].body)

        review = {
            "commit_id": self.details().head_commit,
            "event": "COMMENT",
            "body": heading,
            "comments": [_comment_json(thread) for thread in threads],
        }
        self._client.create(f"{self._pull_path}/reviews", review, find_posted)

    def edit_thread(self, thread: Thread, body: str) -> None:
        path = f"{self._repo_path}/pulls/comments/{thread.comments[0].id}"
        self._client.send("PATCH", path, {"body": body})

    def reply(self, thread: Thread, body: str) -> None:
        path = f"{self._pull_path}/comments/{thread.comments[0].id}/replies"
        self._client.create(
            path, {"body": body}, lambda: has_new_reply(thread, self.threads(), body)
        )

    def close_thread(self, thread: Thread) -> bool:
        # Resolving takes `contents: write`, which a careful workflow doesn't give.
        if thread.is_resolved or self._graph.change(RESOLVE, thread.id):
            return True
        if not thread.is_folded:
            self._graph.change(FOLD, self._first_comment_nodes[thread.id])
        return False

    def reopen_thread(self, thread: Thread) -> None:
        if thread.is_folded:
            self._graph.change(UNFOLD, self._first_comment_nodes[thread.id])
        if thread.is_resolved:
            self._graph.change(REOPEN, thread.id)

    # Details

    @cached_property
    def _pull(self) -> dict[str, Any]:
        return dict(self._client.get(self._pull_path))

    @cached_property
    def _our_logins(self) -> set[str]:
        logins = {_ACTIONS_BOT}
        if self._pull_request.author:
            return logins | {self._pull_request.author.lower()}
        try:
            logins.add(self._client.get("/user")["login"].lower())
        except ForgeError as error:
            if not error.is_forbidden:  # An app's token may not ask who it is.
                raise
        return logins

    def _permission(self, login: str) -> str | None:
        try:
            answer = self._client.get(f"{self._repo_path}/collaborators/{quote(login)}/permission")
        except ForgeError as error:
            if error.is_forbidden:
                self._tell(f"The token may not ask whether {login} can write, so it assumes not.")
            elif error.status != HTTPStatus.NOT_FOUND:
                raise
            return None
        return str(answer["permission"])

    def _read_comment(self, comment: dict[str, Any]) -> Comment:
        author = login_of(comment)
        is_ours = author.lower() in self._our_logins
        body = comment.get("body") or ""
        return Comment(str(comment["id"]), body, comment["html_url"], author, is_ours)

    def _read_thread(
        self, state: dict[str, Any], first: dict[str, Any], comments: list[dict[str, Any]]
    ) -> Thread:
        lines = range(0)
        if last := comments[0].get("line"):
            lines = range(comments[0].get("start_line") or last, last + 1)
        return Thread(
            id=state["id"],
            comments=tuple(map(self._read_comment, comments)),
            path=comments[0]["path"],
            lines=lines,
            is_resolved=state["isResolved"],
            is_folded=first["isMinimized"],
        )


def login_of(item: dict[str, Any]) -> str:
    author = item["user"] or {}  # A deleted account leaves none.
    return str(author.get("login", ""))


def _comment_json(thread: NewThread) -> dict[str, Any]:
    fields = {"path": thread.path, "line": thread.lines[-1], "side": "RIGHT"}
    if len(thread.lines) > 1:
        fields |= {"start_line": thread.lines[0], "start_side": "RIGHT"}
    return fields | {"body": thread.body}
