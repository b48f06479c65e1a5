"""Works out which merge request on GitLab is meant, from flags and the job's environment."""

from collections.abc import Mapping

from teamflow.errors import TeamflowError
from teamflow.forges.access import (
    AUTHOR_VARIABLE,
    MissingSetting,
    PullRequest,
    checked_token,
)
from teamflow.forges.kinds import GITLAB


def find_merge_request(
    env: Mapping[str, str], project: str | None, number: int | None, author: str | None
) -> PullRequest:
    """The merge request that the flags name, with the CI job's own for whatever they leave out."""
    advice = "Set GITLAB_TOKEN to an access token with the `api` scope. CI_JOB_TOKEN can't post."
    if env.get("GITLAB_CI"):
        advice += " A protected variable doesn't reach a merge request's pipeline."
    token = checked_token(env.get("GITLAB_TOKEN", ""), advice)

    project = project or env.get("CI_MERGE_REQUEST_PROJECT_ID") or env.get("CI_PROJECT_ID")
    if not project:
        raise MissingSetting("Name the project with --project GROUP/NAME.")
    if not GITLAB.repo_form.fullmatch(project):
        raise TeamflowError(f"Name the project with --project GROUP/NAME, not '{project}'.")

    number = number or number_of_pipeline(env)
    if not number:
        message = "Name the merge request with --mr NUMBER."
        if env.get("GITLAB_CI"):
            message = f"This pipeline is not for a merge request. {message}"
        raise MissingSetting(message)

    return PullRequest(
        api_url=GITLAB.api_in(env),
        repo=project,
        number=number,
        token=token,
        author=author or env.get(AUTHOR_VARIABLE),
        job_commits=_job_commits(env, number),
        job_url=env.get("CI_JOB_URL"),
    )


def number_of_pipeline(env: Mapping[str, str]) -> int | None:
    """The number of the merge request that this pipeline is for, if it is for one."""
    number = env.get("CI_MERGE_REQUEST_IID", "")
    return int(number) if number.isdecimal() else None


def _job_commits(env: Mapping[str, str], number: int) -> dict[str, str]:
    checked_out = env.get("CI_COMMIT_SHA")
    if not checked_out or number_of_pipeline(env) != number:
        return {}
    # Only a pipeline that checks out a test merge has this variable.
    head = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or checked_out
    return {head: head, checked_out: head}
