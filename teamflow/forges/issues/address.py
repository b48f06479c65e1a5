"""Works out which issue is meant, from its number or URL, the CI job and the git remotes.

Only the job's variables and the remotes say which forge is the project's. A URL may have come from
anywhere, so it never decides where the token goes.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from teamflow.errors import TeamflowError
from teamflow.forges.kinds import GITHUB, GITLAB, KINDS, ForgeKind, host_of
from teamflow.forges.remotes import RemoteAddress

_NUMBER = re.compile(r"#?(?P<number>[1-9][0-9]{0,17})")
_URL = re.compile(
    r"(?P<site>https?://[\w.:-]+)/(?P<repo>[\w./-]+?)(?P<gitlabs_dash>/-)?"
    r"/(?:issues|work_items)/(?P<number>[1-9][0-9]{0,17})/?(?:[?#].*)?",
    re.ASCII,
)


@dataclass(frozen=True)
class IssueAddress:
    """Where to ask for an issue."""

    kind: ForgeKind
    api_url: str
    repo: str
    number: int
    is_projects_forge: bool = True  # Only that one gets the token.


@dataclass(frozen=True)
class IssueUrl:
    """The parts of the address of an issue's page."""

    site: str
    repo: str
    number: int
    is_gitlabs: bool


def parts_of_url(url: str) -> IssueUrl | None:
    found = _URL.fullmatch(url)
    if not found:
        return None
    is_gitlabs = bool(found["gitlabs_dash"])
    return IssueUrl(found["site"].lower(), found["repo"], int(found["number"]), is_gitlabs)


def locate_issue(
    written: str, env: Mapping[str, str], remote: RemoteAddress | None
) -> IssueAddress:
    written = written.strip()
    if found := _NUMBER.fullmatch(written):
        address = _by_number(int(found["number"]), env, remote)
    elif url := parts_of_url(written):
        address = _by_url(url, env, remote)
    else:
        raise TeamflowError(
            "`issue` must be an issue's number, or its URL, such as "
            "https://github.com/OWNER/NAME/issues/12."
        )
    if not address.kind.repo_form.fullmatch(address.repo):
        raise TeamflowError(f"'{address.repo}' is not a repository on {address.kind.name}.")
    return address


def _by_number(number: int, env: Mapping[str, str], remote: RemoteAddress | None) -> IssueAddress:
    kind = _projects_kind(env, remote)
    if kind and (repo := env.get(kind.repo_variable)):
        return IssueAddress(kind, kind.api_in(env), repo, number)
    if remote is None:
        raise TeamflowError(
            f"No git remote says which repository issue {number} is in. Give the issue's URL."
        )
    if kind is None:
        raise TeamflowError(
            f"Can't tell whether {remote.site} is GitHub or GitLab. Give the issue's URL, or set "
            f"{GITHUB.url_variable} or {GITLAB.url_variable}."
        )
    return IssueAddress(kind, kind.api_in(env, remote.site), remote.path, number)


def _by_url(url: IssueUrl, env: Mapping[str, str], remote: RemoteAddress | None) -> IssueAddress:
    site, repo, number = url.site, url.repo, url.number
    kind = GITLAB if url.is_gitlabs else _kind_by_name(site) or GITHUB
    if remote and host_of(remote.site) == host_of(site):
        kind = _projects_kind(env, remote) or kind
        return IssueAddress(kind, kind.api_in(env, remote.site), repo, number)
    if env.get(kind.url_variable) or env.get(kind.repo_variable):
        api_url = kind.api_in(env)
        if host_of(site) in kind.hosts_of(api_url, env):
            return IssueAddress(kind, api_url, repo, number)
    return IssueAddress(kind, kind.api_of(site), repo, number, is_projects_forge=False)


def _projects_kind(env: Mapping[str, str], remote: RemoteAddress | None) -> ForgeKind | None:
    for kind in KINDS:
        if env.get(kind.repo_variable):
            return kind
    if remote and (named := _kind_by_name(remote.site)):
        return named
    return next((kind for kind in KINDS if env.get(kind.url_variable)), None)


def _kind_by_name(site: str) -> ForgeKind | None:
    """The forge that a host such as gitlab.example.com is named after."""
    labels = host_of(site).split(".")
    return next((kind for kind in KINDS if kind.name.lower() in labels), None)
