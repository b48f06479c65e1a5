"""The fixture `project`, which runs a test once on each forge, with `repo` as its clone."""

from contextlib import contextmanager

import pytest

from tests.support.github import GRAPHQL, OPENAPI, _graphql_schema, _openapi
from tests.support.hosting.github import GitHubProject
from tests.support.hosting.gitlab import GitLabProject


@contextmanager
def hosted(name, repo, npm):
    if name == "github":
        server = GitHubProject(_openapi(npm(OPENAPI)), _graphql_schema(npm(GRAPHQL)), repo)
    else:
        server = GitLabProject(repo)
    with server:
        yield server


@pytest.fixture(params=["github", "gitlab"])
def project(request, repo, npm):
    with hosted(request.param, repo, npm) as server:
        yield server


def only_on(name):
    return pytest.mark.parametrize("project", [name], indirect=True)
