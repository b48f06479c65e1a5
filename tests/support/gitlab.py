"""One merge request on a loopback GitLab.

`gitlab_openapi.py` checks each request against GitLab's OpenAPI description, given a copy of it.
`BODIES` and the rules for positions and quick actions always hold. They are stricter than the
description, and follow GitLab's documentation.
"""

import hashlib
import re
from functools import partial
from urllib.parse import quote, unquote

import pytest
from jsonschema import Draft202012Validator

from tests.support.gitlab_openapi import check_request
from tests.support.stand_in import (
    AUTHOR,
    DEVELOPER,
    FORMER_REPO,
    MAINTAINER,
    NUMBER,
    REPO,
    Call,
    Refusal,
    StandIn,
    only,
    paged,
)

BOT, PROJECT_ID = "project_42_bot", 42
ACCESS_LEVELS = {MAINTAINER: 40, DEVELOPER: 30, BOT: 30, AUTHOR: 20}
WEB_URL = f"https://gitlab.example/{REPO}/-/merge_requests/{NUMBER}"
PROJECT = "/api/v4/projects/{id}"
REQUEST = PROJECT + "/merge_requests/{iid}"
DISCUSSION = REQUEST + "/discussions/{discussion_id}"
ROUTES = {
    ("GET", "/api/v4/user"): "user",
    ("GET", PROJECT + "/members/all/{user_id}"): "permission",
    ("GET", REQUEST): "pull",
    ("GET", REQUEST + "/commits"): "list_commits",
    ("GET", REQUEST + "/versions"): "versions",
    ("GET", REQUEST + "/diffs"): "files",
    ("GET", REQUEST + "/discussions"): "list_comments",
    ("POST", REQUEST + "/discussions"): "review",
    ("PUT", DISCUSSION): "resolve",
    ("POST", DISCUSSION + "/notes"): "reply",
    ("PUT", DISCUSSION + "/notes/{note_id}"): "edit_thread",
    ("POST", REQUEST + "/notes"): "comment",
    ("PUT", REQUEST + "/notes/{note_id}"): "edit",
}


def _object(required, **optional):
    properties = required | optional
    keys = {"properties": properties, "required": list(required), "additionalProperties": False}
    return {"type": "object", **keys}


TEXT, LINE = {"type": "string", "minLength": 1}, {"type": "integer", "minimum": 1}
NOTE = {"body": TEXT | {"maxLength": 1_000_000}}
RANGE_END = _object(
    {"line_code": TEXT, "type": {"enum": ["new", "old"]}}, old_line=LINE, new_line=LINE
)
POSITION = _object(
    dict.fromkeys(("base_sha", "start_sha", "head_sha", "old_path", "new_path"), TEXT)
    | {"position_type": {"const": "text"}},
    old_line=LINE,
    new_line=LINE,
    line_range=_object({"start": RANGE_END, "end": RANGE_END}),
)
BODIES = {
    **dict.fromkeys(("reply", "edit_thread", "comment", "edit"), _object(NOTE)),
    "review": _object(NOTE | {"position": POSITION}),
    "resolve": _object({"resolved": {"type": "boolean"}}),
}


@pytest.fixture
def gitlab(repo):
    with GitLab(repo) as server:
        yield server


class GitLab(StandIn):
    name = "gitlab"
    laptop_flags = ("--project", REPO, "--mr", NUMBER)
    ROUTES, TOKEN_VARIABLE, URL_VARIABLE = ROUTES, "GITLAB_TOKEN", "CI_API_V4_URL"

    def __init__(self, repo):
        super().__init__(repo, BOT)
        self._user_ids = {}
        self.job_env = {
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_MERGE_REQUEST_PROJECT_ID": str(PROJECT_ID),
            "CI_MERGE_REQUEST_IID": str(NUMBER),
        }

    def _token_in(self, headers):
        return headers.get("PRIVATE-TOKEN", "")

    def _note_url(self, number):
        return f"{WEB_URL}#note_{number}"

    def _serve(self, method, path, query, body, login, may_write):
        template, values = self._route(method, path)
        name = ROUTES[method, template]
        check_request(method, template, query, body)
        assert query.keys() <= {"page", "per_page"}
        assert (body is not None) == (name in BODIES)
        if body is not None:
            Draft202012Validator(BODIES[name]).validate(body)
            # GitLab's versions differ on where a block of code ends, so none is a shelter here.
            note = body.get("body", "").replace("\r", "")
            assert not re.search(r"(?m)^/\w", note), f"it could run a quick action: {note}"
        if values:
            self._check_project(method, path, values)
        if method != "GET" and not may_write:
            raise Refusal(403, "insufficient_scope")

        action = partial(getattr(self, f"_{name}"), Call(login, values, body))
        if name == "resolve" and not body["resolved"]:
            name = "reopen"
        answer = self._perform(name, action, is_write=method != "GET")
        return 201 if method == "POST" else 200, *paged(answer, query, 20)

    def _check_project(self, method, path, values):
        project = unquote(values["id"])
        if project == FORMER_REPO and method == "GET":
            moved = path.replace(quote(FORMER_REPO, safe=""), str(PROJECT_ID))
            raise Refusal(301, "This resource has been moved", {"Location": self.url + moved})
        if project == FORMER_REPO:
            raise Refusal(405, "Non GET methods are not allowed for moved projects")
        if project not in (REPO, str(PROJECT_ID)) or int(values.get("iid", NUMBER)) != NUMBER:
            raise Refusal(404, "404 Not found")

    # Reading

    def _user(self, call):
        return self._user_json(call.login)

    def _permission(self, call):
        members = [name for name in self._user_ids if name in ACCESS_LEVELS]
        login = only(
            name for name in members if self._user_ids[name] == int(call.values["user_id"])
        )
        return self._user_json(login) | {"access_level": ACCESS_LEVELS[login]}

    def _pull(self, call):
        return {
            "project_id": PROJECT_ID,
            "web_url": WEB_URL,
            "title": self.title,
            "description": self.description or None,
            "author": self._user_json(AUTHOR),
            "target_branch": "main",
            "sha": self.heads[-1],
            "diff_refs": self._diff_refs(),
        }

    def _list_commits(self, call):
        return [{"id": commit} for commit in reversed(self.commits())]

    def _versions(self, call):
        return [{"head_commit_sha": commit} for commit in reversed(self.heads)]

    def _files(self, call):
        return [
            {"old_path": old, "new_path": new, "diff": patch}
            for old, new, patch in self.changed_files()
        ]

    def _list_comments(self, call):
        alone = [{"id": _hash(note.id), "notes": [self._note_json(note)]} for note in self.comments]
        discussions = alone + list(map(self._thread_json, self._discussions))
        return sorted(discussions, key=lambda discussion: discussion["notes"][0]["id"])

    # Writing

    def _review(self, call):
        position = call.body["position"]
        lines = self._checked_lines(position)
        for fence in re.findall(r"(?m)^ ?`{3,}suggestion(.*)", call.body["body"]):
            assert fence == f":-{len(lines) - 1}+0", "a suggestion would replace other lines"
        if position["new_path"] in self.refused_paths:
            raise Refusal(400, '400 Bad request - Note {:line_code=>["must be a valid line code"]}')
        thread = self.start_thread(
            call.login, call.body["body"].rstrip(), position["new_path"], lines
        )
        return self._thread_json(thread)

    def _resolve(self, call):
        if not self.may_resolve:
            raise Refusal(403, "403 Forbidden")
        thread = self._thread_of(call)
        thread.is_resolved = call.body["resolved"]
        return self._thread_json(thread)

    def _reply(self, call):
        return self._note_json(self.reply(self._thread_of(call), call.login, call.body["body"]))

    def _edit_thread(self, call):
        return self._edited(self._thread_of(call).notes, call)

    def _comment(self, call):
        return self._note_json(self.say(call.login, call.body["body"].rstrip()))

    def _edit(self, call):
        return self._edited(self.comments, call)

    def _edited(self, notes, call):
        note = only(note for note in notes if note.id == int(call.values["note_id"]))
        assert note.body.startswith("<!-- teamflow:"), "it edited a note that is not teamflow's"
        if call.login not in (note.author, MAINTAINER):
            raise Refusal(403, "403 Forbidden")
        note.body = call.body["body"].rstrip()
        return self._note_json(note)

    def _thread_of(self, call):
        wanted = call.values["discussion_id"]
        return only(thread for thread in self._discussions if _hash(thread.notes[0].id) == wanted)

    # Positions

    def _diff_refs(self):
        return {
            "base_sha": self.repo.git("merge-base", "main", self.heads[-1]),
            "start_sha": self.repo.git("rev-parse", "main"),
            "head_sha": self.heads[-1],
        }

    def _checked_lines(self, position):
        assert self._diff_refs().items() <= position.items()
        paths = position["old_path"], position["new_path"]
        (patch,) = [patch for old, new, patch in self.changed_files() if (old, new) == paths]
        shown = _shown_lines(patch)
        ends = position.get("line_range", {})
        for place in (position, *ends.values()):
            old, is_added = shown[place["new_line"]]
            assert place.get("old_line") == (None if is_added else old)
            if place is not position:
                assert place["line_code"] == f"{_hash(paths[1])}_{old}_{place['new_line']}"
                assert place["type"] == ("new" if is_added else "old")
        assert ends.get("end", position)["new_line"] == position["new_line"]
        return range(ends.get("start", position)["new_line"], position["new_line"] + 1)

    # JSON

    def _user_json(self, login):
        return {"id": self._user_ids.setdefault(login, len(self._user_ids) + 1), "username": login}

    def _note_json(self, note):
        author = self._user_json(note.author or "ghost")
        return {"id": note.id, "body": note.body, "author": author, "system": False}

    def _thread_json(self, thread):
        position = {
            "head_sha": thread.commit,
            "new_path": thread.path,
            "new_line": thread.lines[-1],
        }
        position["line_range"] = None
        if len(thread.lines) > 1:
            position["line_range"] = {"start": {"new_line": thread.lines[0]}}
        shared = {"position": position, "resolved": thread.is_resolved}
        notes = [self._note_json(note) | shared for note in thread.notes]
        if thread.is_outdated:
            changed = {"body": "changed this line in version 2 of the diff", "system": True}
            notes.append(notes[0] | changed | {"id": 10**6, "author": self._user_json(AUTHOR)})
        return {"id": _hash(thread.notes[0].id), "notes": notes}


def _hash(value):
    return hashlib.sha1(str(value).encode()).hexdigest()


def _shown_lines(patch):
    """By each new line's number: the old file's counter at it, and whether it was added."""
    shown = {}
    for old, new, body in re.findall(r"(?m)^@@ -(\d+)\S* \+(\d+).*((?:\n[-+ \\].*)*)", patch):
        marks = [line[0] for line in body.split("\n")[1:]]
        for index, mark in enumerate(marks):
            before = marks[:index]
            if mark in "+ ":
                number = int(new) + before.count(" ") + before.count("+")
                shown[number] = (int(old) + before.count(" ") + before.count("-"), mark == "+")
    return shown
