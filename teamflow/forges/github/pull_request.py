"""Works out which pull request on GitHub is meant, from flags and the job's environment."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from teamflow.errors import TeamflowError
from teamflow.forges.access import (
    AUTHOR_VARIABLE,
    MissingSetting,
    PullRequest,
    checked_token,
)
from teamflow.forges.kinds import GITHUB


def find_pull_request(
    env: Mapping[str, str], repo: str | None, number: int | None, author: str | None
) -> PullRequest:
    """The pull request that the flags name, with the CI job's own for whatever they leave out."""
    advice = "Set GITHUB_TOKEN to a token that may write to pull requests."
    token = checked_token(env.get("GITHUB_TOKEN", ""), advice)

    repo = repo or env.get("GITHUB_REPOSITORY")
    if not repo:
        raise MissingSetting("Name the repository with --repo OWNER/NAME.")
    if not GITHUB.repo_form.fullmatch(repo):
        raise TeamflowError(f"Name the repository with --repo OWNER/NAME, not '{repo}'.")

    event = _read_event(env)
    number = number or _number_in_event(event)
    if not number:
        message = "Name the pull request with --pr NUMBER."
        if event:
            message = f"This job is not for a pull request. {message}"
        raise MissingSetting(message)

    return PullRequest(
        api_url=GITHUB.api_in(env),
        repo=repo,
        number=number,
        token=token,
        author=author or env.get(AUTHOR_VARIABLE),
        job_commits=_job_commits(env, event, number),
        job_url=_job_url(env),
    )


def number_of_job(env: Mapping[str, str]) -> int | None:
    """The number of the pull request that this CI job is for, if it is for one."""
    return _number_in_event(_read_event(env))


def _read_event(env: Mapping[str, str]) -> dict[str, Any]:
    """The event that started the CI job. It is empty outside GitHub Actions."""
    path = env.get("GITHUB_EVENT_PATH")
    if not path:
        return {}
    try:
        return dict(json.loads(Path(path).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise TeamflowError(f"Can't read the job's event from {path}: {error}.") from error


def _number_in_event(event: Mapping[str, Any]) -> int | None:
    """The number of the event's pull request, if it is about exactly one."""
    pull_requests = []
    if "pull_request" in event:
        pull_requests.append(event["pull_request"])
    if "pull_request" in event.get("issue", ()):  # The event is a comment on one.
        pull_requests.append(event["issue"])
    pull_requests += event.get("workflow_run", {}).get("pull_requests", ())
    if len(pull_requests) != 1:
        return None
    return int(pull_requests[0]["number"])


def _job_commits(env: Mapping[str, str], event: Mapping[str, Any], number: int) -> dict[str, str]:
    head = event.get("pull_request", {}).get("head", {}).get("sha")
    if not head or _number_in_event(event) != number:
        return {}
    if env.get("GITHUB_REF") != f"refs/pull/{number}/merge":
        return {head: head}
    return {head: head, env.get("GITHUB_SHA", ""): head}


def _job_url(env: Mapping[str, str]) -> str | None:
    try:
        return "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(
            env
        )
    except KeyError:
        return None
