"""What the page says of real runs' time, cost and failures."""

import re
import time
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browsing import tab
from tests.support.model import Refuse
from tests.support.runs import chat, latest, resume, run, write
from tests.support.steps import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.waiting import eventually


def seconds_in(locator):
    return float(re.search(r"([\d.]+)s", locator.inner_text())[1])


def test_cost_stays_with_who_spent_it_through_a_fallback_and_a_resume(page, ui, api):
    def recipe(writer, rounds):
        return f"""
            {chat(api, "first", "second").splitlines()[0]}
            teammates: {{ann: {{backend: [first, second]}}, bob: {{backend: second}}}}
            tasks:
              loop:
                teammate: {writer}
                prompt: Go
                output: json
                repeat: {{until: round == {rounds}, max: 2}}
            """

    replies = iter(["not JSON", Refuse(401)])
    api.script = lambda request: next(replies, "{}")
    run(recipe("ann", 2))
    page.goto(ui(resume(recipe("bob", 1), redo=["loop"]).header.id))
    tab(page, "Cost")

    def row(name, calls):
        return f"{name}{calls * INPUT_TOKENS}{calls * OUTPUT_TOKENS}unknown"

    expect(page.locator(".costs tbody tr")).to_have_text(
        [
            *[row("ann", 3), row("bob", 1), row("Total", 4)],
            *[row("second", 3), row("first", 1), row("Total", 4)],
            *[row("loop#1", 3), row("loop#2 · before the resume", 1), row("Total", 4)],
        ]
    )


def test_the_critical_path_is_the_chain_that_ended_the_run(page, ui):
    recipe = """
        tasks:
          shorter: {run: sleep 0.2, priority: 1}
          longest: {run: "until [ -e begun ]; do sleep 0.02; done", priority: 1}
          a: {run: "true"}
          b: {run: "true", needs: a}
          c:
            needs: b
            run: |
              touch begun
              until grep -q longest .teamflow/runs/*/results.jsonl; do sleep 0.02; done
        """
    page.goto(ui(run(recipe, parallel=2).header.id))
    expect(page.locator(".box.critical strong")).to_have_text(["shorter", "a", "b", "c"])
    wait = re.compile(r"waited [\d.]+s for a slot")
    expect(page.locator(".legend li")).to_have_text(["shorter", wait, "a", "b", "c"])
    tab(page, "Timeline")
    expect(page.locator(".bar.critical")).to_have_text(["shorter", "a", "b", "c"])
    expect(page.locator(".wait")).to_have_text(wait)


def test_a_resumed_run_has_the_time_of_its_work_and_its_pause_marked(page, ui, monkeypatch):
    run("""
        tasks:
          kept: {tasks: {slow: {run: sleep 0.3}}}
          flaky: {run: ls ok, needs: kept}
        """)
    Path("ok").touch()
    now = time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() + 3600)
        ran = resume()
    page.goto(ui(ran.header.id))
    expect(page.locator(".figures .paused")).to_have_text("paused 1h00m")
    assert abs(seconds_in(page.locator(".figures")) - ran.seconds) < 0.1
    assert seconds_in(page.locator(".group .faint")) >= 0.3
    expect(page.locator(".box strong")).to_have_text(["slow", "flaky"])
    tab(page, "Timeline")
    expect(page.locator(".bar")).to_have_text(["kept.slow", "flaky", "flaky"])
    expect(page.locator(".bar[data-status=failed]")).to_have_count(1)
    expect(page.locator(".pause")).to_have_text("paused 1h00m")


def test_a_killed_run_has_its_time_its_cut_task_and_its_command(page, ui, teamflow):
    runner = teamflow.start("run", write("tasks: {cut: {run: sleep 300}}"))
    eventually(lambda: list(Path().glob(".teamflow/runs/*/logs/.alive/1.json")))
    page.goto(ui(latest().header.id))
    expect(page.locator(".heading .badge")).to_have_text("running")
    runner.kill()
    expect(page.locator(".heading .badge")).to_have_text("interrupted")
    assert 1 <= seconds_in(page.locator(".figures")) <= latest().seconds + 0.1
    expect(page.locator(".box")).to_have_attribute("data-status", "interrupted")
    expect(page.locator(".resume code")).to_have_text(f"teamflow resume {latest().header.id}")


def test_a_failed_check_reads_as_failed(page, ui):
    run("tasks: {a: {run: ls}, tidy: {uses: check, with: {that: false, message: untidy}}}")
    page.goto(ui())
    expect(page.locator(".progress")).to_have_attribute("title", "1 completed, 1 failed")
    page.locator(".run-name").click()
    expect(page.locator(".heading .progress")).to_have_attribute("title", "1 completed, 1 failed")
    tab(page, "Tasks")
    page.get_by_label("Filter tasks").fill("failed")
    expect(page.locator("tbody .task-link")).to_have_text(["tidy"])
    page.locator("tbody .task-link").click()
    expect(page.locator(".task .badge")).to_have_text("failed")
