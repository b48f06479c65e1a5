"""Asks GitHub or GitLab for an issue and its comments."""

import logging
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from http import HTTPStatus
from urllib.parse import quote

from teamflow.errors import TeamflowError
from teamflow.forges.client import ForgeClient
from teamflow.forges.contract import ForgeError
from teamflow.forges.github.forge import GITHUB_API, github_headers, login_of
from teamflow.forges.gitlab.forge import GITLAB_API, gitlab_headers, may_push
from teamflow.forges.issues.address import IssueAddress
from teamflow.forges.issues.model import Issue, IssueComment
from teamflow.forges.kinds import GITHUB
from teamflow.processes import FORGE_TOKEN

_MEMBERS_ON_GITHUB = ("OWNER", "MEMBER", "COLLABORATOR")
_tell = logging.getLogger(__name__).warning


def read_issue(address: IssueAddress, token: str) -> Issue:
    """With no token, it reads what anybody may."""
    if not address.is_projects_forge:
        token = ""
    if address.kind is GITHUB:
        api, headers, read = GITHUB_API, github_headers(token), _from_github
    else:
        api, headers, read = GITLAB_API, gitlab_headers(token), _from_gitlab
    api = replace(api, hints=_hints(address, token))
    with closing(ForgeClient(api, address.api_url, headers, _tell)) as client:
        try:
            return read(client, address)
        except (AttributeError, KeyError, TypeError) as error:
            message = f"{address.api_url} doesn't answer as {api.name} does: {error!r}."
            raise TeamflowError(message) from error


def _hints(address: IssueAddress, token: str) -> dict[int, str]:
    permission = "`issues: read`" if address.kind is GITHUB else "the `read_api` scope"
    if not address.is_projects_forge:
        advice = "This is not the forge of the project's remote, so it was sent no token."
    elif not token:
        advice = f"For a private repository, set {FORGE_TOKEN} to a token with {permission}."
    else:
        advice = f"{FORGE_TOKEN} must be a token with {permission} on {address.repo}."
    return {401: advice, 403: advice, 404: f"Check the issue's number. {advice}"}


def _from_github(client: ForgeClient, address: IssueAddress) -> Issue:
    path = f"/repos/{address.repo}/issues/{address.number}"
    issue = client.get(path)
    if "pull_request" in issue:  # They share one series of numbers.
        raise TeamflowError(f"{issue['html_url']} is a pull request, not an issue.")
    comments = [
        IssueComment(
            author=login_of(comment),
            is_member=comment.get("author_association") in _MEMBERS_ON_GITHUB,
            body=comment.get("body") or "",
        )
        for comment in client.get_all(f"{path}/comments")
    ]
    return Issue(
        forge=address.kind.name,
        number=issue["number"],
        url=issue["html_url"],
        title=issue["title"],
        body=issue.get("body") or "",
        author=login_of(issue),
        is_open=issue["state"] == "open",
        labels=[label if isinstance(label, str) else label["name"] for label in issue["labels"]],
        comments=comments,
    )


def _from_gitlab(client: ForgeClient, address: IssueAddress) -> Issue:
    issue = client.get(f"/projects/{quote(address.repo, safe='')}/issues/{address.number}")
    try:
        comments = _gitlab_comments(client, f"/projects/{issue['project_id']}", address.number)
    except ForgeError as error:
        if error.status != HTTPStatus.UNAUTHORIZED:  # Even a public issue's notes need a token.
            raise
        comments = None
    return Issue(
        forge=address.kind.name,
        number=issue["iid"],
        url=issue["web_url"],
        title=issue["title"],
        body=issue["description"] or "",
        author=issue["author"]["username"],
        is_open=issue["state"] == "opened",
        labels=issue["labels"],
        comments=comments,
    )


def _gitlab_comments(client: ForgeClient, project_path: str, number: int) -> list[IssueComment]:
    is_member = cache(partial(may_push, client, project_path))
    return [
        IssueComment(note["author"]["username"], is_member(note["author"]["id"]), note["body"])
        for note in client.get_all(f"{project_path}/issues/{number}/notes", sort="asc")
        # What an agent reads can end up in public, which an internal note must not.
        if not (note["system"] or note.get("internal") or note.get("confidential"))
    ]
