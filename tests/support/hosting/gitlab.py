"""A project on a loopback GitLab, checked as its base is."""

import re
from functools import partial
from urllib.parse import unquote

from tests.support import gitlab
from tests.support.gitlab import PROJECT, REQUEST
from tests.support.gitlab_openapi import check_request
from tests.support.hosting.project import ANONYMOUS, PROJECT_IDS, HostedProject
from tests.support.stand_in import REPO, Call, Refusal, only, paged

ROUTES = {
    ("GET", PROJECT): "project",
    ("GET", PROJECT + "/issues/{iid}"): "issue",
    ("GET", PROJECT + "/issues/{iid}/notes"): "issue_comments",
    ("GET", PROJECT + "/merge_requests"): "list_pulls",
    ("POST", PROJECT + "/merge_requests"): "open_pull",
    ("PUT", REQUEST): "edit_pull",
}
QUICK_ACTION = re.compile(r"(?m)^/\w.*\n?")
DRAFT = re.compile(r"(?i)(\[draft\]|\(draft\)|draft:)")


class GitLabProject(HostedProject, gitlab.GitLab):
    ROUTES = gitlab.ROUTES | ROUTES
    ISSUES_PAGE, PULLS_PAGE = "-/issues", "-/merge_requests"
    template = None  # the one in the project's settings

    def _serve(self, method, path, query, body, login, may_write):
        template, values = self._route(method, path)
        name = ROUTES.get((method, template))
        if name is None:
            return super()._serve(method, path, query, body, login, may_write)
        check_request(method, template, query, body)
        values["name"] = only(
            repo for repo, id in PROJECT_IDS.items() if unquote(values["id"]) in (repo, str(id))
        )
        assert values["name"] == REPO or name in ("project", "open_pull")
        if method != "GET" and not may_write:
            raise Refusal(403, "insufficient_scope")
        action = partial(getattr(self, f"_{name}"), Call(login, values | query, body))
        answer = self._perform(name, action, is_write=method != "GET")
        return 201 if method == "POST" else 200, *paged(answer, query, 20)

    def _project(self, call):
        name = call.values["name"]
        return {
            "id": PROJECT_IDS[name],
            "path_with_namespace": name,
            "default_branch": "main",
            "merge_requests_template": self.template,
        }

    def _issue(self, call):
        issue = self._issue_numbered(call.values["iid"])
        return {
            "iid": issue.number,
            "project_id": PROJECT_IDS[REPO],
            "web_url": issue.url,
            "title": issue.title,
            "description": issue.body,
            "author": self._user_json(issue.author),
            "state": "opened" if issue.is_open else "closed",
            "labels": list(issue.labels),
        }

    def _issue_comments(self, call):
        if call.login == ANONYMOUS:
            raise Refusal(401, "401 Unauthorized")
        issue = self._issue_numbered(call.values["iid"])
        staff = {"author": self._user_json("mia"), "system": False}
        notes = [
            staff | {"body": "added ~bug label", "system": True},
            staff | {"body": "For our eyes only.", "internal": True},
            *(
                {"author": self._user_json(login), "body": body, "system": False}
                for login, body in issue.comments
            ),
        ]
        return notes if call.values.get("sort") == "asc" else notes[::-1]

    def _list_pulls(self, call):
        branch = call.values["source_branch"]
        return [self._pull_json(pull) for pull in reversed(self.pulls) if pull.branch == branch]

    def _open_pull(self, call):
        body = call.body
        assert body["target_project_id"] == PROJECT_IDS[REPO]
        pull = self._open(
            call.values["name"],
            body["source_branch"],
            body["target_branch"],
            duplicate=Refusal(409, "Another open merge request already exists for this branch"),
            title="",
            body="",
        )
        return self._take_texts(pull, body)

    def _edit_pull(self, call):
        pull = self._pull_numbered(call.values["iid"])
        pull.base = call.body.get("target_branch", pull.base)
        return self._take_texts(pull, call.body)

    def _take_texts(self, pull, body):
        if "title" in body:
            assert len(body["title"]) <= 255
            pull.is_draft = bool(DRAFT.match(body["title"]))
            pull.title = DRAFT.sub("", body["title"], 1).strip()
        if "description" in body:
            description = body["description"].replace("\r", "")
            pull.quick_actions += map(str.strip, QUICK_ACTION.findall(description))
            pull.body = QUICK_ACTION.sub("", description).rstrip()
        return self._pull_json(pull)

    def _pull_json(self, pull):
        return {
            "iid": pull.number,
            "web_url": pull.url,
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": pull.is_draft,
            "title": f"Draft: {pull.title}" if pull.is_draft else pull.title,
            "description": pull.body or None,
            "target_branch": pull.base,
            "source_project_id": PROJECT_IDS[pull.source],
            "sha": self.head_of(pull),
        }
