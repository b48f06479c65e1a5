"""Finds a pull request from a clone's git remotes, where no CI job says which repository it is in.

Both forges keep each pull request's commits under refs of their own, and those tell them apart.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from teamflow.errors import TeamflowError
from teamflow.forges.kinds import GITHUB, GITLAB
from teamflow.workspace import Repository

_GITHUB_REFS = "refs/pull"
_GITLAB_REFS = "refs/merge-requests"
_REPOSITORY_VARIABLES = ("GITHUB_REPOSITORY", "CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID")
_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_PATH = r"(?P<path>.+?)(?:\.git)?/*"
_WEB_ADDRESS = re.compile(rf"(?P<scheme>https?)://(?:[^/]*@)?(?P<host>[^/]+)/{_PATH}")
_SSH_ADDRESS = re.compile(rf"(?:ssh|git)://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/{_PATH}")
_SCP_ADDRESS = re.compile(rf"(?:[^/]*@)?(?P<host>[^/:]+):(?!//)/?{_PATH}")


@dataclass(frozen=True)
class RemoteAddress:
    """Where a remote's URL says that its repository is. It leaves out any user and password."""

    site: str  # such as https://github.com, even if git reaches it over SSH
    path: str  # OWNER/NAME

    @staticmethod
    def read(url: str) -> "RemoteAddress | None":
        """It is None for a folder."""
        for form in (_WEB_ADDRESS, _SSH_ADDRESS, _SCP_ADDRESS):
            if found := form.fullmatch(url):
                scheme = found.groupdict().get("scheme", "https")
                host = found["host"].lower()
                return RemoteAddress(f"{scheme}://{_SSH_HOSTS.get(host, host)}", found["path"])
        return None


@dataclass(frozen=True)
class RemotePullRequest:
    """A pull request, as a git remote shows it."""

    repository: Repository
    remote: str
    forge_refs: str  # where its forge keeps pull requests
    number: int
    has_test_merge: bool

    async def fetch_head(self) -> str:
        return await self.fetch(f"{self.forge_refs}/{self.number}/head")

    async def fetch_target(self) -> str | None:
        """The commit of its target branch that the forge last tried to merge it into, if any."""
        if not self.has_test_merge:
            return None
        merge = await self.fetch(f"{self.forge_refs}/{self.number}/merge")
        return await self.repository.resolve(f"{merge}^1")

    async def fetch(self, ref: str) -> str:
        """Bring one of the remote's refs here, on no branch, and return its commit."""
        await self.repository.git("fetch", "--no-tags", "--refmap=", "--", self.remote, ref)
        return await self.repository.line("rev-parse", "FETCH_HEAD")

    async def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env`, with the variables that a CI job of this repository would have."""
        if names_a_repository(env):
            return dict(env)
        address = await address_of(self.repository, self.remote)
        if address is None:  # The URL isn't shown, since it may hold a token.
            raise TeamflowError(
                f"The address of the remote '{self.remote}' names no forge. Set GITHUB_REPOSITORY "
                "to OWNER/NAME, or CI_PROJECT_ID to GROUP/NAME."
            )
        kind = GITLAB if self.forge_refs == _GITLAB_REFS else GITHUB
        api_url = kind.api_of(address.site)
        return {kind.url_variable: api_url, **env, kind.repo_variable: address.path}


def names_a_repository(env: Mapping[str, str]) -> bool:
    return any(env.get(name) for name in _REPOSITORY_VARIABLES)


async def find_on_remote(repository: Repository, number: int) -> RemotePullRequest:
    """The pull request with this number."""
    remote = await main_remote(repository)
    if not remote:
        raise TeamflowError(f"This repository has no remote to fetch pull request {number} from.")
    patterns = [f"{refs}/{number}/*" for refs in (_GITHUB_REFS, _GITLAB_REFS)]
    listed = (await repository.line("ls-remote", "--", remote, *patterns)).split()
    for refs in (_GITHUB_REFS, _GITLAB_REFS):
        if f"{refs}/{number}/head" in listed:
            has_test_merge = f"{refs}/{number}/merge" in listed
            return RemotePullRequest(repository, remote, refs, number, has_test_merge)
    raise TeamflowError(f"The remote '{remote}' has no pull request or merge request {number}.")


async def main_remote(repository: Repository) -> str | None:
    """The remote that has the issues and pull requests. In a fork's clone, that is `upstream`."""
    remotes = (await repository.line("remote")).split()
    return next((name for name in ("upstream", "origin", *remotes) if name in remotes), None)


async def address_of(repository: Repository, remote: str) -> RemoteAddress | None:
    return RemoteAddress.read(await repository.line("config", f"remote.{remote}.url"))
