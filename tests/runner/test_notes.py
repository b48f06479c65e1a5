"""The notes folder: any task may write there, it outlasts a resume, and no patch holds it."""

import re

import pytest

from teamflow.errors import TeamflowError
from tests.support.model import Read, Write
from tests.support.repo import Repo
from tests.support.runs import chat, resume, run


def test_commands_share_notes_across_worktrees_and_a_resume(repo):
    repo.write("plan.sh", 'echo "the plan" > "$TEAMFLOW_NOTES/plan.md"\n')
    run("""
        tasks:
          plan: {worktree: true, run: sh plan.sh}
          pause: {needs: plan, ask: Go on?}
          build: {needs: pause, worktree: true, run: [cat, "{{ run.notes }}/plan.md"]}
        """)
    ran = resume(yes=True)
    assert (ran.output, ran["plan"].patch) == ("the plan", "")
    with pytest.raises(TeamflowError, match="notes folder don't work with --cluster"):
        run(cluster=object())


@pytest.mark.parametrize(("role", "uses_notes"), [("Plan.", False), ("Use $TEAMFLOW_NOTES", True)])
def test_agents_get_the_folder_only_if_the_recipe_names_it(
    api, tmp_path, monkeypatch, role, uses_notes
):
    monkeypatch.chdir(tmp_path)
    api.script = lambda request: "done"
    team = chat(api, "planner").replace(
        "{backend: planner}", f"{{backend: planner, prompt: {role}}}"
    )
    ran = run([team, "tasks: {plan: {prompt: Go.}}"])
    assert (str(ran.folder.notes) in api.requests[0].system) == uses_notes


@pytest.mark.parametrize("vendor", ["claude", "codex", "gemini"])
def test_real_readers_and_writers_pass_notes_on(model, vendor, tmp_path, monkeypatch):
    repo = Repo(tmp_path / "a shop, [v2] (old)")
    repo.commit()
    monkeypatch.chdir(repo.path)

    def script(request):
        name, notes = re.search(r"(\w+)\|(.*?)\|", request.prompt).groups()
        steps = [
            Read(f"{notes}/seed.md"),
            Write(f"{notes}/by-{name}.md", name),
            Write(f"{notes}/../{name}.md", name),
            Write(f"{name}.md", name),
        ]
        if request.step < len(steps):
            return steps[request.step]
        return "read it" if "seeded-text" in request.text else "read nothing"

    model.script = script
    recipe = """
        teammates: {reader: {backend: VENDOR}, writer: {backend: VENDOR, access: write}}
        tasks:
          seed: {run: echo seeded-text > "$TEAMFLOW_NOTES/seed.md"}
          plan: {needs: seed, teammate: reader, prompt: "plan|{{ run.notes }}|"}
          build: {needs: seed, worktree: true, teammate: writer, prompt: "build|{{ run.notes }}|"}
        """
    ran = run(recipe.replace("VENDOR", vendor))
    assert ran.output == {"plan": "read it", "build": "read it"}
    assert sorted(path.read_text().strip() for path in ran.folder.notes.glob("by-*")) == [
        "build",
        "plan",
    ]
    assert not list(ran.folder.path.glob("*.md")) and not (repo / "plan.md").exists()
    assert ran["build"].patch.count("diff --git") == 1
    assert "reader was refused 2 edits" in ran.outcome.gaps[0]
