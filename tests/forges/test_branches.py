"""`publish`, for a run that made a branch."""

import re
import signal
from pathlib import Path

import pytest

from tests.support.github_change import HOSTILE
from tests.support.hosting.fixtures import only_on, project
from tests.support.hosting.project import FORK
from tests.support.runs import resume, run
from tests.support.stand_in import READ_ONLY_TOKEN, REPO, TOKEN, Refusal

__all__ = ["project"]

RECIPE = """
name: mend
inputs:
  text: {default: mended}
  message: {default: "Mend the cart\\n\\nIt was broken."}
  code: {default: "0"}
tasks:
  read: {uses: issue, with: {issue: 12}}
  build:
    worktree: {from: HEAD}
    env: {TEXT: "{{ inputs.text }}", CODE: "{{ inputs.code }}"}
    tasks:
      write: {run: echo "$TEXT" | tee cart.txt; echo not for the public}
      test: {needs: write, run: echo "3 tests on $TEXT"; exit $CODE, ok_codes: [0, 1]}
  save:
    uses: commit
    with: {patch: "{{ tasks.build.patch }}", branch: fix/cart, message: "{{ inputs.message }}"}
  gate: {uses: check, with: {that: inputs.code == "0", message: The tests fail.}}
"""
REVIEW = """\
  diff: {uses: diff, with: {base: main, head: "{{ tasks.save.output.commit }}"}}
  found: {uses: merge-findings, with: {findings: [], diff: "{{ tasks.diff.output }}"}}
  verdict: {uses: report-findings, with: {findings: "{{ tasks.found.output }}"}}
"""
TEMPLATES = {
    "github": ".github/PULL_REQUEST_TEMPLATE.md",
    "gitlab": ".gitlab/merge_request_templates/Default.md",
}


@pytest.fixture
def publish(project, teamflow, monkeypatch):
    """The command as on a laptop, with only the API's address and a token."""
    monkeypatch.setenv(project.URL_VARIABLE, project.job_env[project.URL_VARIABLE])
    project.add_issue(12, "The cart is broken", "")
    project.repo.write(".git/info/exclude", "recipe.yaml\n")

    def publish(*arguments, code=0, token=TOKEN, env=None):
        variables = {project.TOKEN_VARIABLE: token} | (env or {})
        done = teamflow("publish", project.name, *arguments, env=variables)
        assert done.code == code, done.err
        assert TOKEN not in done.out + done.err
        return done

    return publish


def commit_on(repo, start, name="theirs.txt"):
    repo.git("switch", "--quiet", "--detach", start)
    repo.write(name, "More\n")
    commit = repo.commit()
    repo.git("switch", "--quiet", "main")
    return commit


def test_a_pull_request_is_opened_and_then_kept_up_to_date(project, publish, repo):
    repo.write(TEMPLATES[project.name], "\ufeff- [ ] Docs\r\n\r\n/label ~agent\r\n")
    project.receive(repo.commit())
    project.receive(commit_on(repo, "main"))
    repo.git("config", "credential.helper", "store")
    first = run(RECIPE)["save"].output["commit"]

    planned = publish("--dry-run", token=None).out
    assert "Would push" in planned
    assert "==== Mend the cart" in planned
    assert (project.writes, project.pushes) == ([], [])

    assert publish().out.endswith(f"into main.\n{project.pulls[0].url}\n")
    (pull,) = project.pulls
    assert (pull.title, pull.base, pull.is_draft) == ("Mend the cart", "main", False)
    assert project.branches()["fix/cart"] == first
    for text in ("It was broken.", "\nCloses #12\n", "`build.test` passed", "3 tests on mended"):
        assert text in pull.body
    assert "Cost: none" in pull.body
    assert "-->\n\n- [ ] Docs" in pull.body
    assert "not for the public" not in pull.body
    assert not (Path.home() / ".git-credentials").exists()

    pull.title = "A better title"
    pull.body = f"From Mia.\n{pull.body}".replace("[ ]", "[x]").replace("\n", "\r\n")
    assert publish("--json").json["pull_requests"][0]["action"] == "unchanged"
    assert (project.writes, len(project.pushes)) == (["open_pull"], 1)

    second = resume(inputs={"text": "better"})["save"].output["commit"]
    assert "Updated a draft" in publish("--draft").out
    assert project.branches()["fix/cart"] == second != first
    assert (pull.title, pull.is_draft) == ("A better title", True)
    assert re.fullmatch(r"From Mia.*3 tests on better.*\[x\] Docs.*", pull.body, re.DOTALL)
    assert "on mended" not in pull.body
    assert pull.quick_actions == (["/label ~agent"] if project.name == "gitlab" else [])
    publish("--ready")
    assert (pull.title, pull.is_draft) == ("A better title", False)

    pull.state = "merged"
    project.git("branch", "-D", "fix/cart")
    assert "has been merged" in publish().out
    assert (len(project.pulls), list(project.branches())) == (1, ["main"])


@only_on("github")
def test_no_commit_of_anybody_elses_is_lost(project, publish, repo):
    run(RECIPE)
    publish()
    theirs = commit_on(repo, "fix/cart")
    project.receive(theirs, "fix/cart")
    assert not publish("--json").json["pull_requests"][0]["pushed"]
    assert "The branch has changed since the run" in project.pulls[0].body

    resume(inputs={"text": "better"})
    assert "1 commit that this run didn't make" in publish(code=3).err
    assert project.branches()["fix/cart"] == theirs
    assert "on better" not in project.pulls[0].body

    repo.git("switch", "--quiet", "fix/cart")
    repo.git("merge", "--quiet", "--strategy=ours", "--message=Join", theirs)
    publish()
    assert project.branches()["fix/cart"] == repo.git("rev-parse", "HEAD")


@only_on("github")
def test_unpushed_commits_go_along_only_when_asked(project, publish, repo):
    repo.commit("Private")
    run(RECIPE)
    assert "1 commit that origin/main doesn't have" in publish(code=2).err
    assert "has no branch mian" in publish("--base", "mian", code=2).err
    assert project.pushes == []

    repo.git("switch", "--quiet", "fix/cart")
    repo.git("commit", "--quiet", "--amend", "--message", "In my own words")
    publish("--base", "main")
    assert project.pulls[0].title == "In my own words"


def test_a_models_text_does_nothing_and_a_failed_run_is_a_draft(project, publish):
    text = "\n/merge\n@mia fixes #3\n<!-- teamflow:end -->"
    message = f"Draft: Close #4, @mia\n\n{text}\n`closes acme/shop#5`\n{HOSTILE}".replace("\0", "")
    run(RECIPE, {"text": f"\x1b[32m{text}", "message": message, "code": "1"})
    publish()
    (pull,) = project.pulls
    assert pull.is_draft
    assert "The run didn't pass" in pull.body
    assert "**failed** with exit code 1" in pull.body
    assert "[32m" not in pull.body
    assert pull.quick_actions == []
    assert pull.body.count("<!-- teamflow:") == 2
    outside_code = re.sub(r"(?ms)^ ?(`{3,}).*?^ ?\1$", "", f"{pull.title}\n{pull.body}")
    assert not re.search(r"@\w|(?<!\\)<img", outside_code)
    assert re.findall(r"(?i)(?:closes?|fixes) \S*#\d+", pull.title + pull.body) == ["Closes #12"]


def test_after_any_refusal_the_same_command_finishes_the_work(project, publish):
    run(RECIPE)
    assert project.TOKEN_VARIABLE in publish(token="wrong", code=3).err
    assert "git push origin" in publish(token=READ_ONLY_TOKEN, code=3).err
    project.refusals["open_pull"] = [
        Refusal(403),
        Refusal(422),
        Refusal(429, headers={"Retry-After": 600}),
        Refusal(429, headers={"Retry-After": 1}),
        Refusal(502, after_doing_it=True),
    ]
    for reason in ("The token needs", "422", "rate limit"):
        assert reason in publish(code=3).err
    publish()
    assert (len(project.pulls), len(project.pushes)) == (1, 1)


@only_on("gitlab")
def test_a_kill_after_each_write_leaves_one_merge_request(project, publish, teamflow):
    run(RECIPE)
    for _ in ("the push", "the merge request"):
        process = teamflow.start("publish", "gitlab", env={"GITLAB_TOKEN": TOKEN})
        project.after_write = process.kill
        assert teamflow.finish(process).code == -signal.SIGKILL
    assert "up to date" in publish().out
    assert (len(project.pulls), len(project.pushes)) == (1, 1)


def test_a_fork_gets_the_branch_and_its_upstream_the_pull_request(project, publish, repo):
    repo.git("remote", "rename", "origin", "upstream")
    # As in a GitLab job, the address holds a sign-in that can't push.
    address = project.git_url(FORK).replace("//", f"//job:{READ_ONLY_TOKEN}@")
    repo.git("remote", "add", "origin", address)
    hook = repo.write(".git/hooks/pre-push", "#!/bin/sh\nps -Aww -o args > ~/commands\n")
    hook.chmod(0o755)
    project.add_pull("main", "Somebody else's", "")
    run(RECIPE)
    publish()
    assert (project.pulls[1].source, project.pulls[1].branch) == (FORK, "fix/cart")
    assert "fix/cart" not in project.branches(REPO)
    commands = (Path.home() / "commands").read_text()
    assert " push " in commands
    assert TOKEN not in commands
    assert "up to date" in publish().out


def test_a_run_with_a_review_too(project, publish):
    run(RECIPE + REVIEW)
    result = publish("--json").json
    assert result["pull_requests"][0]["action"] == "opened"
    assert result["summary"] == project.comments[0].url

    # A pull request's own job pushes nothing unasked: the run's folder may come from a fork.
    resume(inputs={"message": "Mend it"})
    project.head = "fix/cart"
    assert "add --push" in publish(env=project.job_env).err
    assert len(project.pushes) == 1
    assert "add --push" in publish("--draft", env=project.job_env, code=2).err
    publish("--push", env=project.job_env)
    assert (len(project.pushes), len(project.summaries)) == (2, 1)


@only_on("github")
def test_what_cannot_be_published_says_why(project, publish, repo):
    run(RECIPE, mocks={"build.write": {"error": "No."}})
    assert "has made no branch" in publish(code=2).err
    run(RECIPE, mocks={"save": {"reply": {"commit": "abc", "branch": "main"}}})
    assert "only mocked its commit" in publish(code=2).err

    repo.write(".env", "MAIL_PASSWORD=made-up-77c1e0b4\n")
    run(RECIPE.replace('echo "$TEXT"', "cat .env") + "workspace: {copy: .env}")
    assert "value of MAIL_PASSWORD from" in publish(code=2).err
    repo.git("branch", "-D", "fix/cart")
    run(RECIPE, {"text": "made-up-5f3a9c21"})
    leak = publish(env={"SHOP_API_KEY": "made-up-5f3a9c21"}, code=2).err
    assert ("value of SHOP_API_KEY" in leak, project.pushes) == (True, [])
    assert "to merge into" in publish("--base", "fix/cart", code=2).err
    assert "Set GITHUB_TOKEN" in publish(token=None, code=2).err
    assert "Did you mean 'origin'" in publish("--remote", "orign", code=2).err
    assert "set GITHUB_API_URL" in publish(env={"GITHUB_API_URL": None}, code=2).err
    project.has_drafts = False
    assert "pass --ready" in publish("--draft", code=3).err
    repo.git("branch", "-D", "fix/cart")
    repo.git("branch", "fix/cart")
    assert "no longer the one that the run made" in publish(code=2).err
