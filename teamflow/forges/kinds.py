"""The kinds of forge: what each calls its settings, and where a site keeps its API."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from teamflow.forges.access import url_from


@dataclass(frozen=True)
class ForgeKind:
    """GitHub or GitLab, wherever it is hosted. A site is an address such as https://github.com."""

    name: str
    pull_noun: str
    public_site: str
    public_api: str
    api_path: str  # on a site of one's own
    token_variable: str  # the one that `publish` reads
    url_variable: str
    site_variable: str  # A CI job has this one, and the next.
    repo_variable: str
    repo_form: re.Pattern[str]

    def api_of(self, site: str) -> str:
        if host_of(site) == host_of(self.public_site):
            return self.public_api
        return site + self.api_path

    def api_in(self, env: Mapping[str, str], default_site: str | None = None) -> str:
        """The API that the variables name, or else the site's, or else the public one."""
        return url_from(env, self.url_variable, self.api_of(default_site or self.public_site))

    def hosts_of(self, api_url: str, env: Mapping[str, str]) -> set[str]:
        """The hosts whose repositories this API serves."""
        hosts = {host_of(api_url).removeprefix("api."), host_of(env.get(self.site_variable, ""))}
        return hosts - {""}

    def sites_for_token(self, env: Mapping[str, str]) -> frozenset[str]:
        """Where git may send the token: over plain HTTP, only if the API is reached so too."""
        api_url = self.api_in(env)
        schemes = ("https", urlsplit(api_url).scheme)
        hosts = self.hosts_of(api_url, env)
        return frozenset(f"{scheme}://{host}" for scheme in schemes for host in hosts)


def host_of(url: str) -> str:
    """With any port, since two forges can share a machine."""
    return urlsplit(url).netloc.rpartition("@")[2].lower().removeprefix("www.")


GITHUB = ForgeKind(
    "GitHub",
    pull_noun="pull request",
    public_site="https://github.com",
    public_api="https://api.github.com",
    api_path="/api/v3",
    token_variable="GITHUB_TOKEN",
    url_variable="GITHUB_API_URL",
    site_variable="GITHUB_SERVER_URL",
    repo_variable="GITHUB_REPOSITORY",
    repo_form=re.compile(r"[\w-]+/(?!\.\.?$)[\w.-]+", re.ASCII),
)
GITLAB = ForgeKind(
    "GitLab",
    pull_noun="merge request",
    public_site="https://gitlab.com",
    public_api="https://gitlab.com/api/v4",
    api_path="/api/v4",
    token_variable="GITLAB_TOKEN",
    url_variable="CI_API_V4_URL",
    site_variable="CI_SERVER_URL",
    repo_variable="CI_PROJECT_ID",
    repo_form=re.compile(r"\d+|\w[\w.-]*(/\w[\w.-]*)+", re.ASCII),
)
KINDS = (GITHUB, GITLAB)
