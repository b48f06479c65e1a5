"""Works out where branches go: the remote to push to, and the project that gets the pull request.

Like a review's, it comes from flags, variables and git's settings, and never from a run's folder.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from teamflow.errors import TeamflowError
from teamflow.forges.github.project import GitHubProject
from teamflow.forges.gitlab.project import GitLabProject
from teamflow.forges.kinds import GITHUB, ForgeKind, host_of
from teamflow.forges.projects import Project
from teamflow.forges.remotes import RemoteAddress, address_of, main_remote
from teamflow.publishing.git_remote import GitRemote, choose_remote
from teamflow.workspace import Repository


@dataclass(frozen=True)
class Destination:
    """In a fork's clone, the two remotes differ."""

    kind: ForgeKind
    api_url: str
    hosts: frozenset[str]  # those that the forge goes by
    repo: str
    fork: str  # the repository of `pushed_to`
    pushed_to: GitRemote
    merged_into: GitRemote

    def connect(self, token: str, tell: Callable[[str], None]) -> Project:
        if self.kind is GITHUB:
            return GitHubProject(self.api_url, token, self.repo, self.fork, tell)
        return GitLabProject(self.api_url, token, self.repo, self.fork, tell)


async def find_destination(
    repository: Repository,
    kind: ForgeKind,
    env: Mapping[str, str],
    *,
    token: str,
    repo: str | None,
    remote: str | None,
) -> Destination:
    pushed_to = await choose_remote(repository, remote)
    repo = repo or env.get(kind.repo_variable)
    merged_into = await _remote_of(repository, repo) or await main_remote(repository) or pushed_to
    if not repo:
        repo = _repo_at(await address_of(repository, merged_into), merged_into, kind, env)
    fork = repo
    if address := await address_of(repository, pushed_to):
        fork = address.path
    for name in (repo, fork):
        if not kind.repo_form.fullmatch(name):
            raise TeamflowError(f"'{name}' is not a repository on {kind.name}.")

    api_url = kind.api_in(env)
    hosts = frozenset(kind.hosts_of(api_url, env))
    sites = kind.sites_for_token(env)
    return Destination(
        kind,
        api_url,
        hosts,
        repo,
        fork,
        pushed_to=GitRemote(repository, pushed_to, token, sites),
        merged_into=GitRemote(repository, merged_into, token, sites),
    )


async def _remote_of(repository: Repository, repo: str | None) -> str | None:
    for remote in (await repository.line("remote")).split():
        address = await address_of(repository, remote)
        if repo and address and address.path.lower() == repo.lower():
            return remote
    return None


def _repo_at(
    address: RemoteAddress | None, remote: str, kind: ForgeKind, env: Mapping[str, str]
) -> str:
    """The token is for the public forge unless a variable says otherwise, whatever a remote is."""
    flag = "--repo OWNER/NAME" if kind is GITHUB else "--project GROUP/NAME"
    if address is None:
        raise TeamflowError(f"The remote '{remote}' is on no forge. Name the repository: {flag}.")
    if not env.get(kind.url_variable) and host_of(address.site) != host_of(kind.public_site):
        raise TeamflowError(
            f"The remote '{remote}' is on {host_of(address.site)}. If that is a {kind.name} of "
            f"your own, set {kind.url_variable} to {kind.api_of(address.site)}. If it is another "
            f"name for {host_of(kind.public_site)}, pass {flag}."
        )
    return address.path
