"""What only GitHub's GraphQL API can do: the state of threads, drafts, and heads pushed away.

A pull request is named by its node's id, which stays the same when its repository is renamed.
"""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from teamflow.forges.client import ForgeClient
from teamflow.forges.contract import ForgeError
from teamflow.text import one_line

_THREADS = """
query threads($id: ID!, $after: String) {
  node(id: $id) { ... on PullRequest {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved comments(first: 1) { nodes { id fullDatabaseId isMinimized } } }
    }
  } }
}"""
_FORCED_PUSHES = """
query forced_pushes($id: ID!) {
  node(id: $id) { ... on PullRequest {
    timelineItems(last: 100, itemTypes: [HEAD_REF_FORCE_PUSHED_EVENT]) {
      nodes { ... on HeadRefForcePushedEvent { beforeCommit { oid } } }
    }
  } }
}"""
RESOLVE = """
mutation resolve($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"""
REOPEN = """
mutation reopen($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { clientMutationId } }"""
FOLD = """
mutation fold($id: ID!) {
  minimizeComment(input: {subjectId: $id, classifier: RESOLVED}) { clientMutationId }
}"""
UNFOLD = """
mutation unfold($id: ID!) { unminimizeComment(input: {subjectId: $id}) { clientMutationId } }"""
TO_DRAFT = """
mutation to_draft($id: ID!) {
  convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId }
}"""
TO_READY = """
mutation to_ready($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId }
}"""

# GraphQL gives its errors under a 200. These are the statuses that REST would give.
_STATUSES = {
    "FORBIDDEN": HTTPStatus.FORBIDDEN,
    "INSUFFICIENT_SCOPES": HTTPStatus.FORBIDDEN,
    "NOT_FOUND": HTTPStatus.NOT_FOUND,
    "RATE_LIMITED": HTTPStatus.TOO_MANY_REQUESTS,
}


class GitHubGraph:
    """The GraphQL API, over the REST API's connection."""

    def __init__(self, client: ForgeClient, rest_url: str) -> None:
        self._client = client
        # Enterprise Server has REST at /api/v3, and GraphQL beside it at /api/graphql.
        self._url = f"{rest_url.removesuffix('/v3')}/graphql"
        self._forbidden: set[str] = set()

    def threads(self, pull_request_id: str) -> Iterator[dict[str, Any]]:
        after = None
        while True:
            page = self._call(_THREADS, id=pull_request_id, after=after)["node"]["reviewThreads"]
            yield from filter(None, page["nodes"])
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]

    def heads_pushed_away(self, pull_request_id: str) -> list[str]:
        try:
            pushes = self._call(_FORCED_PUSHES, id=pull_request_id)["node"]["timelineItems"]
        except ForgeError as error:
            if not error.is_forbidden:  # A job that only posts may lack `contents: read`.
                raise
            return []
        return [push["beforeCommit"]["oid"] for push in pushes["nodes"] if push["beforeCommit"]]

    def change(self, mutation: str, node_id: str) -> bool:
        """Whether the token may do it. What it was refused once isn't asked for again."""
        if mutation in self._forbidden:
            return False
        try:
            self._call(mutation, id=node_id)
        except ForgeError as error:
            if not error.is_forbidden:
                raise
            self._forbidden.add(mutation)
            return False
        return True

    def _call(self, query: str, **variables: str | None) -> Any:
        answer = self._client.send("POST", self._url, {"query": query, "variables": variables})
        if errors := answer.get("errors"):
            reason = one_line(str(errors[0].get("message")), 400).rstrip(".")
            status = _STATUSES.get(errors[0].get("type"), HTTPStatus.UNPROCESSABLE_ENTITY)
            raise ForgeError(f"GitHub's GraphQL API answered: {reason}.", status)
        return answer["data"]
