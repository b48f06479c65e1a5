"""Finds the commit from which a change is measured."""

from collections.abc import Mapping

from teamflow.errors import TeamflowError
from teamflow.workspace import Repository
from teamflow.workspace.git import GitError

_FETCH = (
    "Fetch the whole history: `fetch-depth: 0` for actions/checkout, `GIT_DEPTH: 0` on GitLab, "
    "or `git fetch --unshallow`."
)
_USUAL_BRANCHES = ("main", "master", "trunk", "develop")


async def merge_base(
    repository: Repository, base: str | None, commit: str, env: Mapping[str, str]
) -> tuple[str, str]:
    """The base's name, and its merge base with `commit`."""
    shallow = (repository.common_dir / "shallow").exists()
    wanted = [base, f"origin/{base}"] if base else pull_request_targets(env)
    for name in wanted or _default_branches(env):
        if tip := await repository.resolve(name):
            break
    else:
        if not wanted:
            fix = f" {_FETCH}" if shallow else ""
            raise TeamflowError(f"No default branch was found, so give `diff` a `base`.{fix}")
        fix = _FETCH if shallow else "Check the name, or run `git fetch`."
        raise TeamflowError(f"The base '{wanted[0]}' isn't in this repository. {fix}")
    try:
        return name, await repository.line("merge-base", tip, commit)
    except GitError:
        why = f"this clone is shallow. {_FETCH}" if shallow else "their histories are unrelated."
        raise TeamflowError(f"The change has no merge base with '{name}': {why}") from None


def pull_request_targets(env: Mapping[str, str]) -> list[str]:
    """Names for what this CI job's pull request merges into, the best first."""
    if branch := env.get("GITHUB_BASE_REF"):
        return [f"origin/{branch}", branch]
    # The first is set only if GitLab has merged the target in, and then the second is too old.
    commit = env.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or env.get(
        "CI_MERGE_REQUEST_DIFF_BASE_SHA"
    )
    branch = env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
    return [name for name in (commit, branch and f"origin/{branch}", branch) if name]


def _default_branches(env: Mapping[str, str]) -> list[str]:
    if branch := env.get("CI_DEFAULT_BRANCH"):
        return [f"origin/{branch}", branch]
    return [
        "origin/HEAD",
        *(name for each in _USUAL_BRANCHES for name in (f"origin/{each}", each)),
    ]
