"""A project on a loopback GitHub, checked against GitHub's own descriptions like its base."""

from functools import partial

from graphql import graphql_sync
from jsonschema import Draft4Validator

from tests.support import github
from tests.support.github import ISSUES, LONGEST_BODY, NOT_ACCESSIBLE, PERMISSIONS, PULL, REPOSITORY
from tests.support.hosting.project import PROJECT_IDS, HostedProject
from tests.support.stand_in import NUMBER, REPO, Call, Refusal, only, paged

ROUTES = {
    ("GET", REPOSITORY): "project",
    ("GET", ISSUES + "/{issue_number}"): "issue",
    ("GET", ISSUES + "/{issue_number}/comments"): "issue_comments",
    ("GET", REPOSITORY + "/pulls"): "list_pulls",
    ("POST", REPOSITORY + "/pulls"): "open_pull",
    ("PATCH", PULL): "edit_pull",
}
DRAFT_MUTATIONS = {"convertPullRequestToDraft": True, "markPullRequestReadyForReview": False}


class GitHubProject(HostedProject, github.GitHub):
    ROUTES = github.ROUTES | ROUTES
    ISSUES_PAGE, PULLS_PAGE = "issues", "pull"
    has_drafts = True

    def _serve(self, method, path, query, body, login, may_write):
        if path == "/graphql" and any(name in body["query"] for name in DRAFT_MUTATIONS):
            return 200, self._set_draft(body), {}
        if path == "/graphql" or path.startswith(f"/repos/{REPO}/issues/{NUMBER}/"):
            return super()._serve(method, path, query, body, login, may_write)
        template, values = self._route(method, path)
        name = ROUTES.get((method, template))
        if name is None:
            return super()._serve(method, path, query, body, login, may_write)

        operation = self._openapi["paths"][template][method.lower()]
        self._check_call(operation, query, body)
        values["name"] = f"{values['owner']}/{values['repo']}"
        if values["name"] not in (PROJECT_IDS if name == "project" else [REPO]):
            raise Refusal(404, "Not Found")
        if method != "GET" and not may_write:
            raise Refusal(403, NOT_ACCESSIBLE)
        action = partial(getattr(self, f"_{name}"), Call(login, values | query, body))
        answer = self._perform(name, action, is_write=method != "GET")
        status = min(code for code in operation["responses"] if code.startswith("2"))
        self._check_fields(answer, operation["responses"][status]["content"]["application/json"])
        return int(status), *paged(answer, query, 30)

    def _check_call(self, operation, query, body):
        if body is None:
            self._check_request(operation, query, body)
            return
        content = operation["requestBody"]["content"]["application/json"]
        Draft4Validator(content["schema"]).validate(body)
        self._check_fields(body, content)
        assert len(body.get("body", "")) <= LONGEST_BODY
        assert len(body.get("title", "")) <= 256

    def _project(self, call):
        name = call.values["name"]
        return {"id": PROJECT_IDS[name], "full_name": name, "default_branch": "main"}

    def _issue(self, call):
        for pull in self.pulls:
            if pull.number == int(call.values["issue_number"]):
                return {"html_url": pull.url, "pull_request": {"html_url": pull.url}}
        issue = self._issue_numbered(call.values["issue_number"])
        return {
            "number": issue.number,
            "html_url": issue.url,
            "title": issue.title,
            "body": issue.body,
            "user": {"login": issue.author},
            "state": "open" if issue.is_open else "closed",
            "labels": list(issue.labels),
        }

    def _issue_comments(self, call):
        return [
            {
                "user": {"login": login},
                "author_association": "COLLABORATOR" if login in PERMISSIONS else "NONE",
                "body": body,
            }
            for login, body in self._issue_numbered(call.values["issue_number"]).comments
        ]

    def _list_pulls(self, call):
        assert call.values["state"] == "all"
        owner, branch = call.values["head"].split(":")  # With no owner, GitHub ignores the filter.
        return [
            self._pull_json(pull)
            for pull in reversed(self.pulls)
            if (pull.source.split("/")[0], pull.branch) == (owner, branch)
        ]

    def _open_pull(self, call):
        body = call.body
        if body["draft"] and not self.has_drafts:
            raise Refusal(422, "Draft pull requests are not supported in this repository.")
        owner, branch = body["head"].split(":")
        pull = self._open(
            only(name for name in PROJECT_IDS if name.startswith(f"{owner}/")),
            branch,
            body["base"],
            duplicate=Refusal(422, f"A pull request already exists for {body['head']}."),
            title=body["title"],
            body=body["body"],
            is_draft=body["draft"],
        )
        return self._pull_json(pull)

    def _edit_pull(self, call):
        pull = self._pull_numbered(call.values["pull_number"])
        vars(pull).update(call.body)
        return self._pull_json(pull)

    def _set_draft(self, request):
        def mutate(is_draft, info, input):
            pull = self._pull_numbered(input["pullRequestId"].removeprefix("PR_"))
            self._perform("set_draft", lambda: setattr(pull, "is_draft", is_draft), is_write=True)
            return {}

        root = {name: partial(mutate, is_draft) for name, is_draft in DRAFT_MUTATIONS.items()}
        result = graphql_sync(
            self._graphql_schema, request["query"], root, variable_values=request["variables"]
        )
        assert not result.errors, result.errors
        return {"data": result.data}

    def _pull_json(self, pull):
        return {
            "number": pull.number,
            "node_id": f"PR_{pull.number}",
            "html_url": pull.url,
            "state": "open" if pull.state == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if pull.state == "merged" else None,
            "draft": pull.is_draft,
            "title": pull.title,
            "body": pull.body or None,
            "base": {"ref": pull.base},
            "head": {"sha": self.head_of(pull), "repo": {"id": PROJECT_IDS[pull.source]}},
        }
