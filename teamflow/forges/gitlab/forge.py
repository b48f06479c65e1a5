"""A merge request on GitLab. Its paths and their JSON stay in here."""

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
from teamflow.forges.gitlab.line_positions import position_in
from teamflow.forges.gitlab.note_text import as_note

_DEVELOPER = 30  # the lowest access level that may push
_HINTS = {
    401: "Check GITLAB_TOKEN. CI_JOB_TOKEN won't do.",
    403: "The token needs the `api` scope and the Developer role.",
    404: "Check --project and --mr, and that the token may see the project.",
}
GITLAB_API = ForgeApi("GitLab", "CI_API_V4_URL", _HINTS)


def gitlab_headers(token: str) -> dict[str, str]:
    return {"PRIVATE-TOKEN": token} if token else {}


def may_push(client: ForgeClient, project_path: str, user_id: int) -> bool:
    try:
        # Under `all` are those who are members through a group, too.
        member = client.get(f"{project_path}/members/all/{user_id}")
    except ForgeError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return False
    return int(member["access_level"]) >= _DEVELOPER


class GitLabForge:
    """The `Forge` for GitLab. It holds a connection, so close it after use."""

    name = "GitLab"
    style = ForgeStyle(
        name,
        longest_comment=200_000,  # It takes a million characters, but is slow to show them.
        # Drafts could go up together, but that would publish a person's own drafts as well.
        threads_at_once=1,
        how_to_resolve="That takes the Developer role.",
        as_posted=as_note,
    )

    def __init__(
        self, merge_request: PullRequest, tell: Callable[[str], None], api: ForgeApi = GITLAB_API
    ) -> None:
        headers = gitlab_headers(merge_request.token)
        self._merge_request = merge_request
        self._client = ForgeClient(api, merge_request.api_url, headers, tell)
        self._user_ids: dict[str, int] = {}  # of those whose notes have been read
        self._writers: dict[str, bool] = {}

    def close(self) -> None:
        self._client.close()

    # Reading

    def details(self) -> PullRequestDetails:
        return PullRequestDetails(
            number=self._merge_request.number,
            url=self._details["web_url"],
            title=self._details["title"],
            description=self._details["description"] or "",
            author=self._login(self._details),
            base=self._details["target_branch"],
            head_commit=self._details["sha"],
        )

    def comments(self) -> list[Comment]:
        # A reply makes a discussion of a comment, which is still on no line.
        notes = [
            note
            for discussion in self._discussions()
            if not discussion["notes"][0].get("position")
            for note in discussion["notes"]
        ]
        return self._read_notes(sorted(notes, key=lambda note: note["id"]))

    def threads(self) -> list[Thread]:
        on_lines = [each for each in self._discussions() if each["notes"][0].get("position")]
        # Once its comments are deleted, a thread may still hold GitLab's own notes.
        return [thread for thread in map(self._read_thread, on_lines) if thread.comments]

    def can_write(self, login: str) -> bool:
        if login not in self._user_ids:
            return False
        if login not in self._writers:
            self._writers[login] = may_push(self._client, self._project_path, self._user_ids[login])
        return self._writers[login]

    def commit_behind(self, commit: str) -> str:
        return self._merge_request.job_commits.get(commit, commit)

    @cached_property
    def history(self) -> CommitHistory:
        newest_first = [commit["id"] for commit in self._client.get_all(f"{self._path}/commits")]
        heads = [each["head_commit_sha"] for each in self._client.get_all(f"{self._path}/versions")]
        return CommitHistory(
            newest_first[::-1], [*heads, *self._merge_request.job_commits.values()]
        )

    def patches(self) -> Mapping[str, str]:
        return {path: diff["diff"] for path, diff in self._diffs.items()}

    # Writing

    def post_summary(self, body: str) -> Comment:
        path = f"{self._path}/notes"
        created = self._client.create(
            path, {"body": as_note(body)}, lambda: find_ours(self.comments(), body)
        )
        return created if isinstance(created, Comment) else self._read_note(created)

    def edit_summary(self, comment: Comment, body: str) -> None:
        note = as_note(body)
        if comment.body.strip() != note.strip():
            self._client.send("PUT", f"{self._path}/notes/{comment.id}", {"body": note})

    def post_threads(self, heading: str, threads: Sequence[NewThread]) -> None:
        (thread,) = threads

        def find_posted() -> Comment | None:
            return find_ours([each.comments[0] for each in self.threads()], thread.body)

        position = self._commits | position_in(self._diffs[thread.path], thread.lines)
        discussion = {"body": as_note(thread.body, thread.lines), "position": position}
        self._client.create(f"{self._path}/discussions", discussion, find_posted)

    def edit_thread(self, thread: Thread, body: str) -> None:
        path = f"{self._path}/discussions/{thread.id}/notes/{thread.comments[0].id}"
        self._client.send("PUT", path, {"body": as_note(body, thread.lines)})

    def reply(self, thread: Thread, body: str) -> None:
        path = f"{self._path}/discussions/{thread.id}/notes"
        self._client.create(
            path, {"body": as_note(body)}, lambda: has_new_reply(thread, self.threads(), body)
        )

    def close_thread(self, thread: Thread) -> bool:
        return thread.is_resolved or self._set_resolved(thread, True)

    def reopen_thread(self, thread: Thread) -> None:
        if thread.is_resolved:
            self._set_resolved(thread, False)

    def _set_resolved(self, thread: Thread, resolved: bool) -> bool:
        try:
            self._client.send(
                "PUT", f"{self._path}/discussions/{thread.id}", {"resolved": resolved}
            )
        except ForgeError as error:
            if not error.is_forbidden:
                raise
            return False
        return True

    # Details

    @cached_property
    def _details(self) -> dict[str, Any]:
        project = quote(self._merge_request.repo, safe="")
        path = f"/projects/{project}/merge_requests/{self._merge_request.number}"
        return dict(self._client.get(path))

    @property
    def _project_path(self) -> str:
        # By its number, because a project that has moved takes no writes at its old path.
        return f"/projects/{self._details['project_id']}"

    @property
    def _path(self) -> str:
        return f"{self._project_path}/merge_requests/{self._merge_request.number}"

    @property
    def _commits(self) -> dict[str, str]:
        """The three that a position names. A new merge request lacks them for a moment."""
        refs = self._details.get("diff_refs") or {}
        return {name: refs[name] for name in ("base_sha", "start_sha", "head_sha") if name in refs}

    @cached_property
    def _diffs(self) -> dict[str, dict[str, Any]]:
        return {diff["new_path"]: diff for diff in self._client.get_all(f"{self._path}/diffs")}

    @cached_property
    def _our_logins(self) -> set[str]:
        logins = [self._client.get("/user")["username"], self._merge_request.author]
        return {login.lower() for login in logins if login}

    def _discussions(self) -> list[dict[str, Any]]:
        return [each for each in self._client.get_all(f"{self._path}/discussions") if each["notes"]]

    def _login(self, item: dict[str, Any]) -> str:
        """Who wrote it. Their id is kept, since GitLab looks up members by that."""
        author = item["author"]
        if not author:
            return ""
        self._user_ids[author["username"]] = author["id"]
        return str(author["username"])

    def _read_notes(self, notes: list[dict[str, Any]]) -> list[Comment]:
        # GitLab writes a system note in somebody's name, such as "changed this line".
        return [self._read_note(note) for note in notes if not note["system"]]

    def _read_note(self, note: dict[str, Any]) -> Comment:
        author = self._login(note)
        url = f"{self._details['web_url']}#note_{note['id']}"
        return Comment(
            str(note["id"]), note["body"], url, author, author.lower() in self._our_logins
        )

    def _read_thread(self, discussion: dict[str, Any]) -> Thread:
        first = discussion["notes"][0]
        return Thread(
            id=discussion["id"],
            comments=tuple(self._read_notes(discussion["notes"])),
            path=first["position"]["new_path"],
            lines=self._lines_on_head(first["position"]),
            is_resolved=bool(first.get("resolved")),
        )

    def _lines_on_head(self, position: dict[str, Any]) -> range:
        """GitLab moves a position along with each push, until its line is changed."""
        last = position.get("new_line")
        if not last or position["head_sha"] != self.details().head_commit:
            return range(0)
        start = (position.get("line_range") or {}).get("start") or {}
        return range(start.get("new_line") or last, last + 1)
