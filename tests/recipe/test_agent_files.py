"""A teammate's `from`, `skills` and `can: [web]`, as a recipe is read."""

import pytest

from teamflow.fingerprints import digest, teammate_definition
from teamflow.recipe.binding import bind_teammates

AGENT = """\
---
name: auditor
description: Use it when: the change touches money. <example>user: "check it"</example>
model: inherit
---

You audit sums. Never trust {{ totals }}.

---
Say so plainly.
"""
ROLE = "You audit sums. Never trust {{ totals }}.\n\n---\nSay so plainly."
SKILL = "---\nname: rounding\ndescription: {}\nlicense: MIT\n---\nRound half to even.\n"


def recipe(keys):
    return f"teammates:\n  one: {{{keys}}}\ntasks:\n  go: {{prompt: Go.}}\n"


@pytest.fixture
def teammate(load, catalog):
    def teammate(keys):
        return bind_teammates(load(recipe(keys)), {"inputs": {}, "env": {}}, {}, catalog)["one"]

    return teammate


@pytest.mark.parametrize(
    "content",
    [AGENT, "\n" + AGENT, ROLE, b"\xef\xbb\xbf" + AGENT.replace("\n", "\r\n").encode()],
    ids=["plain", "blank first line", "no front matter", "Windows"],
)
def test_an_agent_file_is_the_role_and_a_prompt_adds_to_it(write, teammate, content):
    write("auditor.md", content if isinstance(content, bytes) else content.encode())
    assert teammate("from: auditor.md").role == ROLE
    assert teammate("from: auditor.md, prompt: Be brief.").role == f"{ROLE}\n\nBe brief."


def test_an_agent_files_settings_are_not_dropped_in_silence(write, load):
    write("a.md", "---\nmodel: opus\ntools:\n  - Edit\n---\nYou edit.\n")
    model, tools = map(str, load(recipe("from: a.md")).warnings)
    assert "its own `model`" in model
    assert "its own `access`" in tools
    assert not load(recipe("from: a.md, model: large, access: write")).warnings
    write("a.md", "---\ndisallowedTools: Bash\npermissionMode: plan\n---\nYou plan.\n")
    assert len(load(recipe("from: a.md")).warnings) == 2


@pytest.mark.parametrize(
    "description",
    [
        "Use when: sums are rounded",
        '"Use when: sums are rounded"',
        ">-\n  Use when: sums\n\n  are rounded",
        "|\n  Use when: sums\n  are rounded\n# a comment",
    ],
)
def test_a_skills_description_may_be_typed_in_any_way(write, teammate, description):
    write("rounding/SKILL.md", SKILL.format(description))
    (skill,) = teammate("skills: rounding").skills
    assert (skill.name, skill.description) == ("rounding", "Use when: sums are rounded")


def test_a_folder_of_skills_gives_each_once_and_their_files_count_in_fingerprints(write, teammate):
    write("skills/README.md", "Ours.")
    write("skills/rounding/SKILL.md", SKILL.format("Sums"))
    write("skills/dates/SKILL.md", SKILL.format("Dates"))
    write("skills/dates/table.bin", b"\xff\x00")
    before = teammate("skills: [skills, skills/dates/SKILL.md]")
    assert [skill.name for skill in before.skills] == ["dates", "rounding"]

    write("skills/dates/table.bin", b"\xff\x01")
    after = teammate("skills: skills")
    assert digest(teammate_definition(before)) != digest(teammate_definition(after))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("from: gone.md", "Can't read"),
        ("from: bare.md", "no instructions after its front matter"),
        ("from: agent.toml", "takes an agent's Markdown file"),
        ("skills: gone", "There is no folder"),
        ("skills: empty", "nor any folder in it has a SKILL.md"),
        ("skills: lower", "one/skill.md to SKILL.md."),
        ("skills: [vague]", "needs front matter with a `description`"),
    ],
)
def test_a_bad_file_is_reported_at_its_key(write, problem, keys, said):
    write("bare.md", "---\nname: bare\n---\n")
    write("agent.toml", 'developer_instructions = "Audit."')
    write("empty/notes.txt", "Nothing.")
    write("lower/README.md", "Ours.")
    write("lower/one/skill.md", SKILL.format("Sums"))
    write("lower/two/SKILL.md", SKILL.format("Dates"))
    write("vague/SKILL.md", "Do it well.")
    found = problem(recipe(keys))
    assert found.startswith("2:")
    assert said in found


@pytest.mark.parametrize("keys", ["skills: rounding", "can: [web]"])
def test_a_backend_that_cannot_honour_it_is_refused(write, problem, keys):
    write("rounding/SKILL.md", SKILL.format("Sums"))
    backends = "backends:\n  local: {type: openai, model: small}\n"
    assert "'local' can't honour" in problem(backends + recipe(f"backend: local, {keys}"))


def test_the_web_is_no_team_tool(teammate, load):
    found = teammate("can: web")
    assert (found.web, found.can) == (True, frozenset())
    assert load(recipe("can: [web]").replace("Go.", "Go., cache: true")).tasks["go"].cache
