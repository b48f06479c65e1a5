"""A project on GitLab, on which merge requests are opened."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import quote

from teamflow.forges.client import ForgeClient
from teamflow.forges.gitlab.forge import GITLAB_API, gitlab_headers
from teamflow.forges.projects import BranchPull, PullText, open_one

_NOT_FOUND = "Check --project, and that the token may see the project."
_DRAFT_PREFIX = re.compile(r"^(?:(?:\[draft\]|\(draft\)|draft:)\s*)+", re.IGNORECASE)


class GitLabProject:
    """The `Project` for GitLab. It holds a connection, so close it after use."""

    def __init__(
        self, api_url: str, token: str, repo: str, fork: str, tell: Callable[[str], None]
    ) -> None:
        api = replace(GITLAB_API, hints={**GITLAB_API.hints, 404: _NOT_FOUND})
        self._client = ForgeClient(api, api_url, gitlab_headers(token), tell)
        self._repo = repo
        self._fork = fork

    def close(self) -> None:
        self._client.close()

    @property
    def path(self) -> str:
        return str(self._project["path_with_namespace"])

    @property
    def template(self) -> str:
        return self._project.get("merge_requests_template") or ""

    def pulls_of(self, branch: str) -> list[BranchPull]:
        pulls = self._client.get_all(self._pulls_path, source_branch=branch)
        return [_read_pull(pull) for pull in pulls if pull["source_project_id"] == self._fork_id]

    def open_pull(self, branch: str, text: PullText) -> BranchPull:
        body = {
            "source_branch": branch,
            "target_project_id": self._project["id"],
            "target_branch": text.base,
            "title": _title(text),
            "description": text.description,
        }
        path = f"/projects/{self._fork_id}/merge_requests"
        created = self._client.create(path, body, lambda: open_one(self.pulls_of(branch)))
        return created if isinstance(created, BranchPull) else _read_pull(created)

    def edit_pull(self, pull: BranchPull, text: PullText) -> None:
        changes = {}
        if text.description != pull.text.description:
            changes["description"] = text.description
        if text.base != pull.text.base:
            changes["target_branch"] = text.base
        if text.is_draft != pull.text.is_draft:
            changes["title"] = _title(text)
        if changes:
            self._client.send("PUT", f"{self._pulls_path}/{pull.number}", changes)

    @property
    def _pulls_path(self) -> str:
        # By its number, because a project that has moved takes no writes at its old path.
        return f"/projects/{self._project['id']}/merge_requests"

    @cached_property
    def _project(self) -> dict[str, Any]:
        return self._look_up(self._repo)

    @cached_property
    def _fork_id(self) -> int:
        project = self._project if self._fork == self._repo else self._look_up(self._fork)
        return int(project["id"])

    def _look_up(self, repo: str) -> dict[str, Any]:
        return dict(self._client.get(f"/projects/{quote(repo, safe='')}"))


def _title(text: PullText) -> str:
    """It is the title that makes a draft."""
    title = _DRAFT_PREFIX.sub("", text.title)
    return f"Draft: {title}" if text.is_draft else title


def _read_pull(pull: dict[str, Any]) -> BranchPull:
    description = pull["description"] or ""
    return BranchPull(
        number=pull["iid"],
        url=pull["web_url"],
        state=pull["state"] if pull["state"] in ("closed", "merged") else "open",
        head_commit=pull["sha"],
        text=PullText(pull["title"], description, pull["target_branch"], pull["draft"]),
    )
