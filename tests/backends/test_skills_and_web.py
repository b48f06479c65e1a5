"""What `from`, `skills` and `can: [web]` give each real CLI."""

import json
import re

import pytest

from tests.support.model import Read, Tool

RECIPE = """\
backends:
  codex: {model: gpt-5}  # With this model, each request says how it may search.
teammates:
  plain: {backend: BACKEND}
  expert: {backend: BACKEND, from: team/auditor.md, skills: team/skills, can: [web]}
tasks:
  first: {teammate: plain, prompt: Say hello.}
  second: {teammate: expert, prompt: Round it., worktree: true}
"""
SEARCHES = {
    "claude": Tool("WebSearch", query="half to even"),
    "gemini": Tool("google_web_search", query="half to even"),
}


def may_use_the_web(request):
    if request.vendor == "codex":  # OpenAI's servers do its searching.
        return '"external_web_access": true' in json.dumps(request.body)
    fetches = {"claude": "WebFetch", "gemini": "web_fetch"}[request.vendor]
    return {SEARCHES[request.vendor].name, fetches} <= set(request.tools)


@pytest.mark.parametrize("backend", ["claude", "codex", "gemini"])
def test_a_reader_has_its_role_its_skills_and_the_web(backend, model, repo, teamflow, tmp_path):
    folder = tmp_path / "outside"  # so that the agent can't reach the skill by way of its checkout
    (folder / "team/skills/rounding").mkdir(parents=True)
    (folder / "team/auditor.md").write_text("---\nname: auditor\n---\nYou audit for walruses.\n")
    (folder / "team/skills/rounding/SKILL.md").write_text(
        "---\ndescription: For sums\n---\nSee it."
    )
    (folder / "team/skills/rounding/rule.txt").write_text("Round half to marzipan.")
    (folder / "r.yaml").write_text(RECIPE.replace("BACKEND", backend))

    def script(request):
        skill = re.search(r"- (\S+)/SKILL.md: For sums", request.text)
        if skill and request.step == 0:
            return Read(f"{skill[1]}/rule.txt")
        if skill and request.step == 1 and backend in SEARCHES:
            return SEARCHES[backend]
        return "Done."

    model.script = script
    run = teamflow("run", folder / "r.yaml")
    assert run.code == 0, run.err

    plain = next(request for request in model.requests if "Say hello." in request.text)
    assert not may_use_the_web(plain)
    assert "For sums" not in plain.text
    expert = [request for request in model.requests if "Round it." in request.text][-1]
    assert may_use_the_web(expert)
    assert "You audit for walruses." in expert.text
    assert "Round half to marzipan." in expert.tool_results[0]
    if backend in SEARCHES:
        assert "Web search results for" in expert.tool_results[1]
