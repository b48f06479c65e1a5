"""A repository on GitHub, on which pull requests are opened."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from teamflow.forges.client import ForgeClient
from teamflow.forges.contract import ForgeError
from teamflow.forges.github.forge import GITHUB_API, github_headers
from teamflow.forges.github.graphql import TO_DRAFT, TO_READY, GitHubGraph
from teamflow.forges.projects import BranchPull, PullText, open_one

_HINTS = {
    401: "Check GITHUB_TOKEN.",
    403: "The token needs `pull-requests: write`. A workflow's own token also needs the setting "
    '"Allow GitHub Actions to create and approve pull requests".',
    404: "Check --repo, and that the token may see the repository.",
}


class GitHubProject:
    """The `Project` for GitHub. It holds a connection, so close it after use."""

    template = ""

    def __init__(
        self, api_url: str, token: str, repo: str, fork: str, tell: Callable[[str], None]
    ) -> None:
        api = replace(GITHUB_API, hints=_HINTS)
        self._client = ForgeClient(api, api_url, github_headers(token), tell)
        self._graph = GitHubGraph(self._client, api_url)
        self._repo = repo
        self._fork = fork
        self._nodes: dict[int, str] = {}  # GraphQL's ids, by their pull request's number

    def close(self) -> None:
        self._client.close()

    @cached_property
    def path(self) -> str:
        return str(self._client.get(f"/repos/{self._repo}")["full_name"])

    def pulls_of(self, branch: str) -> list[BranchPull]:
        pulls = self._client.get_all(self._pulls_path, head=self._head(branch), state="all")
        return list(map(self._read_pull, pulls))

    def open_pull(self, branch: str, text: PullText) -> BranchPull:
        body = {
            "head": self._head(branch),
            "base": text.base,
            "title": text.title,
            "body": text.description,
            "draft": text.is_draft,
        }
        try:
            created = self._client.create(
                self._pulls_path, body, lambda: open_one(self.pulls_of(branch))
            )
        except ForgeError as error:
            if "Draft pull requests are not supported" not in str(error):
                raise
            raise ForgeError(f"{error} To open an ordinary one, pass --ready.") from error
        return created if isinstance(created, BranchPull) else self._read_pull(created)

    def edit_pull(self, pull: BranchPull, text: PullText) -> None:
        changes = {}
        if text.description != pull.text.description:
            changes["body"] = text.description
        if text.base != pull.text.base:
            changes["base"] = text.base
        if changes:
            self._client.send("PATCH", f"{self._pulls_path}/{pull.number}", changes)
        if text.is_draft != pull.text.is_draft:
            mutation = TO_DRAFT if text.is_draft else TO_READY
            if not self._graph.change(mutation, self._nodes[pull.number]):
                raise ForgeError(f"The token may not change whether {pull.url} is a draft.")

    @property
    def _pulls_path(self) -> str:
        return f"/repos/{self.path}/pulls"

    def _head(self, branch: str) -> str:
        return f"{self._fork_owner}:{branch}"

    @cached_property
    def _fork_owner(self) -> str:
        """As it is called now. A remote's address goes on working after a transfer."""
        path = self.path
        if self._fork != self._repo:
            path = self._client.get(f"/repos/{self._fork}")["full_name"]
        return path.partition("/")[0]

    def _read_pull(self, pull: dict[str, Any]) -> BranchPull:
        self._nodes[pull["number"]] = pull["node_id"]
        is_draft = bool(pull.get("draft"))
        return BranchPull(
            number=pull["number"],
            url=pull["html_url"],
            state="merged" if pull["merged_at"] else pull["state"],
            head_commit=pull["head"]["sha"],
            text=PullText(pull["title"], pull["body"] or "", pull["base"]["ref"], is_draft),
        )
