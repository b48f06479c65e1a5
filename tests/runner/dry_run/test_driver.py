"""`--dry-run`: what it foresees is what the run then does, and it does none of that itself."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import pytest
import trio

from teamflow import shipped
from teamflow.catalog import catalog
from teamflow.recipe.read.loader import load
from teamflow.runner.dry_run.driver import dry_run
from teamflow.runner.mocks import Mocks
from teamflow.runner.options import RunOptions
from teamflow.store.runs.layout import Store
from tests.support.reviewing import APP, INJECTION
from tests.support.runs import RECIPE, chat, noted, run, write

pytestmark = pytest.mark.usefixtures("repo")


def foresee(text=None, inputs=None, path=RECIPE, **options):
    if text:
        write(text)
    recipe = load(path, catalog())
    return trio.run(dry_run, recipe, inputs or {}, Store.locate(), RunOptions(**options))


def statuses(forecast):
    return {name: str(task.status) for name, task in forecast.tasks.items()}


def test_it_shows_prompts_as_far_as_they_are_known_and_does_nothing(api, repo, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "a-very-secret-value")
    tasks = """
        inputs: {topic: {}}
        notify: echo notified >> ~/notes
        tasks:
          log: {run: echo ran >> ~/notes, output: json}
          plan: {teammate: ann, prompt: "Plan {{ inputs.topic }} with {{ env.DEPLOY_TOKEN }}."}
          each:
            for_each: tasks.log.output.commits
            teammate: bob
            prompt: "Check {{ item.subject }} against {{ tasks.plan.output | truncate(99) }}."
          sum: {teammate: ann, prompt: "{{ tasks.log.output.n // 2 }} is half"}
          never: {when: inputs.topic == "other", teammate: bob, prompt: Never}
          go: {ask: "Ship {{ tasks.plan.output }}?"}
          ship: {needs: go, run: [touch, shipped]}
        """
    forecast = foresee([chat(api, "ann", "bob"), tasks], {"topic": "tax"})
    prompts = {name: task.prompt for name, task in forecast.tasks.items() if task.prompt}
    assert prompts == {
        "plan": "Plan tax with ***.",
        "each[0]": "Check ‹log.output.commits[…].subject› against ‹plan.output›.",
        "sum": "{{ tasks.log.output.n // 2 }} is half",
        "go": "Ship ‹plan.output›?",
    }
    assert [name for name in prompts if forecast.tasks[name].whole] == ["plan"]
    not_sure = {name: status for name, status in statuses(forecast).items() if status != "run"}
    assert not_sure == {"each[0]": "maybe", "never": "skipped", "ship": "maybe"}
    assert forecast.tasks["ship"].reason == "if go is approved"
    assert (forecast.conversations, forecast.certain_conversations) == (2, 1)
    assert "each has an item for each of" in forecast.unknown[0]
    assert forecast.teammates["bob"].backend == "bob"
    assert (api.requests, noted()) == ([], [])
    assert repo.git("status", "--porcelain", "--ignored") == "?? recipe.yaml"


def test_loops_panels_plans_and_children_go_on_with_what_is_unknown(api):
    child = "inputs: {n: {type: integer}}\ntasks: {say: {prompt: 'Say {{ inputs.n }}'}}"
    write([chat(api, "cy"), child], "child.yaml")
    tasks = """
        tasks:
          pick: {teammate: ann, prompt: Pick, output: {type: object}}
          twice: {run: "true", repeat: {until: round == 2, max: 5, every: 1h}}
          polish: {teammate: ann, prompt: Polish, repeat: {until: output == "ok", max: 4}}
          vote: {panel: "{{ tasks.pick.output.who }}", prompt: Vote}
          planned: {teammate: bob, prompt: Build, plan_approval: human}
          which: {ask: Which?, answer: "{{ tasks.pick.output.ways }}"}
          child: {recipe: child.yaml, with: {n: "{{ tasks.which.output }}"}}
          branch: {when: tasks.which.output == "a", run: "true"}
        """
    forecast = foresee([chat(api, "ann", "bob"), tasks])
    sure = "pick twice#1 twice#2 polish#1 vote[ann] vote[bob] planned.plan#1 planned.approval#1"
    maybe = {"planned.work": "maybe", "branch": "maybe"}
    assert statuses(forecast) == dict.fromkeys([*sure.split(), "which", "child.say"], "run") | maybe
    assert forecast.tasks["child.say"].prompt == "Say ‹which.output›"
    assert "polish may go on for up to 4 rounds." in forecast.unknown
    assert "An earlier task chooses the teammates of vote." in forecast.unknown


def test_an_action_is_worked_out_only_if_it_just_reads_files_that_nothing_will_change(repo):
    repo.write("README.md", "Changed\n")
    patch = json.dumps(repo.git("diff") + "\n")
    repo.git("checkout", "README.md")
    forecast = foresee(f"""
        tasks:
          now: {{uses: diff, with: {{base: nowhere}}}}
          put: {{uses: apply, with: {{patch: {patch}}}}}
          later: {{needs: put, uses: diff, with: {{base: nowhere}}}}
        """)
    assert statuses(forecast) == {"now": "fails", "put": "run", "later": "run"}
    assert "nowhere" in forecast.reasons[0]
    assert repo.read("README.md") == "# A project\n"


@pytest.mark.parametrize("head", ["", "HEAD"])
def test_a_reviews_count_and_prompts_are_the_real_ones_and_so_is_what_is_cached(api, repo, head):
    def answer(request):
        if claims := re.findall(r'<claim id="(\w+)"', request.prompt):
            verdicts = [{"id": id, "reason": "Read.", "confirmed": True} for id in claims]
            return json.dumps({"verdicts": verdicts})
        return json.dumps({"findings": [INJECTION]})

    api.script = answer
    backend = f"backends: {{any: {{type: openai, base_url: '{api.base_url}', model: any}}}}\n"
    write([backend, (shipped.WORKFLOWS / "review.yaml").read_text()])
    repo.commit()
    repo.git("switch", "--quiet", "--create", "topic")
    repo.write("src/app.py", APP)
    repo.commit()
    options = {"inputs": {"head": head}, "backend": "any"}

    before = foresee(**options)
    assert (before.conversations, before.certain_conversations) == (3, 2)
    assert not Path(".teamflow").exists()
    run(**options)
    assert len(api.requests) == 3
    assert before.tasks["review[0].read"].prompt.strip() in api.requests[0].prompt

    after = foresee(**options)
    assert after.conversations == 0
    assert list(statuses(after).values()).count("cached") == 3
    assert foresee(**options, cache=False).conversations == 3
    assert len(Store.locate().runs()) == 1


@pytest.mark.parametrize("name", sorted(set(shipped.recipes()) - {"review"}))
def test_every_shipped_recipe_is_foreseen_to_its_end(name):
    path = shipped.recipes()[name]
    required = [spec for spec in load(path, catalog()).inputs.values() if spec.required]
    finding = {"id": "F1", "path": "a", "line": 1, "severity": "low", "title": "t", "body": "b"}
    inputs = {spec.name: [finding] if spec.type == "list" else "1" for spec in required}
    mocks = Mocks({"read": {"reply": {}}} if name == "issue-to-pr" else {})
    forecast = foresee(inputs=inputs, path=path, mocks=mocks)
    assert "fails" not in statuses(forecast).values(), asdict(forecast)
    assert forecast.conversations > 0 or name == "quickstart"


def test_a_command_with_a_long_path_is_shown_by_its_end(teamflow):
    write(f"tasks: {{lint: {{run: [/{'deep/' * 20}scripts/lint.sh, --all]}}}}")
    assert "$ …/scripts/lint.sh --all" in teamflow("run", RECIPE, "--dry-run").out


def test_the_command_prints_text_or_json_and_says_when_the_run_would_fail(teamflow, api):
    write([chat(api, "ann"), "tasks: {a: {prompt: 'Hi {{ env.WHO }}'}}"])
    shown = teamflow("run", RECIPE, "--dry-run", env={"WHO": "\x1b[2Jyou"})
    assert "Prompt of a\n  │ Hi \\x1b[2Jyou\n" in shown.out
    assert shown.out.endswith("Dry run of recipe: 1 conversation. Nothing was started.\n")
    done = teamflow("run", RECIPE, "--dry-run", "--json")
    assert (done.code, done.json["conversations"]) == (3, 0)
    assert "WHO is not set" in done.json["reasons"][0]
    assert "--cluster" in teamflow("run", RECIPE, "--dry-run", "--cluster", "local").err
