"""`workspace`: a worktree gets what git doesn't carry, and none of it reaches the patch."""

from pathlib import Path

import pytest

from teamflow.errors import TeamflowError
from tests.support.runs import chat, noted, resume, run

SECRET = "made-up-5f3a9c21"


@pytest.fixture
def project(repo):
    repo.write(".gitignore", ".env\nlocal/\nrecipe.yaml\n*.hidden\n")
    repo.write("config/shared.ini", "shared\n")
    repo.write("app.lock", "locked\n")
    repo.commit()
    repo.write(".env", f'\ufeff# keys\r\nexport SHOP_TOKEN="{SECRET}" # mine\r\nPORT=80\r\n')
    repo.write("local/cert", "cert\n")
    repo.write("config/mine.ini", "untracked, and not ignored\n")
    return repo


def files_in(patch):
    return [line.split(" b/")[1] for line in patch.splitlines() if line.startswith("diff --git")]


def stored_bytes(ran):
    return b"".join(path.read_bytes() for path in ran.folder.path.rglob("*") if path.is_file())


def test_copied_files_reach_no_patch_no_commit_and_no_log(project):
    ran = run("""
        workspace: {copy: [.env, local/, "config/*", missing.txt]}
        tasks:
          outside: {run: cat .env}
          edit:
            worktree: true
            run: |
              cat .env local/cert config/mine.ini; git status --short
              echo more | tee -a .env local/cert config/mine.ini config/shared.ini
              echo > .gitignore; git add -A; git commit -qm first; git branch work
              for name in .env local config/mine.ini; do git add -f $name || echo refused; done
              echo '!.env' > .gitignore
        """)
    output = ran["edit"].output
    assert 'SHOP_TOKEN="***"' in output and "cert\nuntracked, and not ignored\nmore" in output
    assert output.count("refused") == 3 and "must stay out of commits" in ran["edit"].stderr
    assert files_in(ran["edit"].patch) == [".gitignore", "config/shared.ini"]
    committed = project.git("diff", "--name-only", "main", "work").split()
    assert committed == [".gitignore", "config/shared.ini"]
    assert not ran.outcome.gaps
    assert ran.told.count("finds nothing") == 1 and "nothing for 'missing.txt'." in ran.told
    assert SECRET.encode() not in stored_bytes(ran)
    assert project.read("local/cert") == "cert\n"


def test_what_setup_makes_is_no_part_of_the_patch_and_is_made_again_for_a_resume(project):
    ran = run("""
        workspace:
          copy: .env
          setup: |
            test -s .env; echo "setup:$(cat new.txt 2> /dev/null)" >> ~/notes
            mkdir -p node_modules/a generated; touch node_modules/a/index.js generated/api.py
            touch stamp tool.hidden; echo relocked > app.lock
        tasks:
          build:
            worktree: true
            tasks:
              edit:
                run: |
                  git status --short; echo new > new.txt
                  touch node_modules/b.js generated/mine.py mine.hidden
              pause: {needs: edit, ask: Go on?}
              test: {needs: pause, run: ls node_modules/a stamp .env}
        """)
    assert ran["build.edit"].output == ""
    assert "`workspace.setup` changed app.lock, which was put back." in ran.told
    assert ran.outcome.gaps == ["mine.hidden is not in the patch: git ignores it"]
    ran = resume(yes=True)
    assert ran.status == "passed"
    assert files_in(ran["build"].patch) == ["generated/mine.py", "new.txt"]
    assert noted() == ["setup:", "setup:new"]


def test_a_failed_setup_costs_no_turn_and_shows_its_output(project, api):
    api.script = lambda request: "done"
    recipe = """
        inputs: {setup: {}}
        workspace: {setup: "{{ inputs.setup }}"}
        tasks: {edit: {worktree: {}, prompt: Edit., timeout: TIME}}
        """
    failing = {"setup": "touch junk; echo no such package; exit 7"}
    ran = run([chat(api, "coder"), recipe.replace("TIME", "1m")], failing)
    assert ran["edit"].error == (
        "`workspace.setup` exited with code 7, so the task didn't start. Its output ends:\n"
        "no such package"
    )
    assert "no such package\n" in [entry.text for entry in ran.logs("edit").read_new()]
    ran = resume([chat(api, "coder"), recipe.replace("TIME", "0.2")], {"setup": "sleep 60"})
    assert "`workspace.setup` timed out after 0.2s" in ran["edit"].error
    assert not api.requests
    assert (
        resume([chat(api, "coder"), recipe.replace("TIME", "1m")], {"setup": ""}).output == "done"
    )


def test_work_that_breaks_the_setup_can_be_resumed_but_is_no_start_for_another_task(project):
    run("""
        workspace: {setup: test ! -e broken; mkdir -p deps; touch deps/a}
        tasks:
          build:
            worktree: true
            tasks:
              edit: {run: touch broken}
              pause: {needs: edit, ask: Go on?}
              look: {needs: pause, run: ls broken deps/a}
          verify: {worktree: {patch: "{{ tasks.build.patch }}"}, run: "true"}
        """)
    ran = resume(yes=True)
    assert ran["build.look"].output == "broken\ndeps/a"
    assert files_in(ran["build"].patch) == ["broken"]
    assert "fails with the patch, so it ran without it" in ran.told
    assert "`workspace.setup` exited with code 1" in ran["verify"].error


def test_a_child_recipe_has_its_callers_workspace_unless_it_has_one(project, monkeypatch):
    project.write("api/.env", f"API_TOKEN={SECRET}-api\n")
    monkeypatch.chdir(project / "api")
    task = "tasks: {look: {worktree: true, run: 'cat .env made ../local/cert || true'}}\n"
    Path("plain.yaml").write_text(task)
    Path("own.yaml").write_text(task + "workspace: {copy: [.env, /local]}")
    run("""
        workspace: {setup: [sh, -c, "echo {{ 1 + 1 }} > made"]}
        tasks:
          plain: {recipe: plain.yaml}
          own: {recipe: own.yaml}
          pause: {needs: [plain, own], ask: Go on?}
        """)
    ran = resume(yes=True)
    assert (ran["plain"].output, ran["own"].output) == ("2", "API_TOKEN=***\ncert")
    assert {"plain", "own"} <= ran.kept


@pytest.mark.parametrize("pattern", ["../outside", "~/.npmrc", "."])
def test_a_path_outside_the_repository_is_refused_before_the_run(project, pattern):
    with pytest.raises(TeamflowError, match="takes paths inside the repository"):
        run(f"workspace: {{copy: ['{pattern}']}}\ntasks: {{a: {{run: 'true'}}}}")


def test_a_mock_needs_no_setup_and_a_cluster_is_refused(project):
    recipe = "workspace: {setup: exit 1}\ntasks: {edit: {worktree: true, prompt: Edit.}}"
    assert run(recipe, mocks={"edit": {"reply": "done"}}).output == "done"
    with pytest.raises(TeamflowError, match="workers get only the files that git carries"):
        run(recipe, cluster=object())
