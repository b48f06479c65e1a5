"""What the terminal and the reports say of a run's time, cost, critical path and failures."""

import json
import time
from pathlib import Path

import pytest

from teamflow.cli import report_formats
from teamflow.cli.terminal.event_lines import describe_event
from teamflow.cli.terminal.run_list import print_runs
from teamflow.cli.terminal.run_summary import summary
from teamflow.cli.terminal.status_table import cost_lines, long_questions, status_table
from teamflow.questions import Answer
from teamflow.reports import costs
from teamflow.reports.critical_path import critical_path_of
from teamflow.reports.graph.drawing import Drawing
from teamflow.reports.graph.model import nodes_of_run
from teamflow.reports.reasons import reasons_of
from teamflow.results import Usage
from teamflow.store.runs.layout import RunFolder, Store
from teamflow.store.runs.reader import StoredRun
from tests.support.model import Refuse
from tests.support.runs import chat, latest, resume, run, write
from tests.support.steps import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.waiting import eventually

CALL = INPUT_TOKENS + OUTPUT_TOKENS
HOUR = 3600
RELEASED = Path(__file__).parents[1] / "releases" / "0.1.0" / "store" / "runs"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drawing(ran):
    return Drawing("run", nodes_of_run(ran), critical_path_of(ran))


def waits(ran):
    return [(span.task, span.waited_for) for span in ran.timeline.chain()]


def tokens(rows):
    return {row.name: row.usage.tokens for row in rows}


def words(ran, task):
    [row] = [line.split() for line in status_table(ran).splitlines() if line.split()[1] == task]
    return row


@pytest.mark.slow
def test_the_critical_path_goes_through_the_task_that_freed_a_slot():
    ran = run(
        """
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
        """,
        parallel=2,
    )
    assert waits(ran) == [("shorter", None), ("a", "slot"), ("b", None), ("c", None)]
    wait = critical_path_of(ran).steps[1].wait
    assert wait.endswith("s for a slot")
    drawn = drawing(ran)
    assert drawn.data()["critical_path"] == ["shorter", "a", "b", "c"]
    assert f"shorter → a ({wait}) → b → c" in drawn.text()
    assert f't0 -. "{wait}" .-> t2' in drawn.mermaid()
    assert f'"shorter" -> "a" [label="{wait}", style=dashed' in drawn.dot()
    assert wait in drawn.svg()
    assert wait in report_formats.render(ran, format="markdown")

    # Format 1 doesn't say what a task lacked.
    events = ran.folder.events
    events.write_text(events.read_text().replace("waited_for", "unknown"))
    assert waits(latest())[:2] == [("shorter", None), ("a", "turn")]
    events.unlink()
    assert drawing(latest()).data()["critical_path"]


def test_the_critical_path_goes_through_teammates_retries_rounds_and_skipped_tasks():
    ok = {"reply": "ok"}
    script = {"first": ok, "second": [{"error": "down"}, ok], "loop": ok, "last": ok}
    ran = run(
        """
        teammates: {ann: {backend: claude}}
        tasks:
          first: {prompt: One, priority: 1}
          second: {prompt: Two, retries: 1}
          loop: {prompt: Three, needs: second, repeat: {until: round == 2, max: 2}}
          skipped: {run: "true", needs: loop, when: "false"}
          last: {prompt: Four, needs: skipped, always: true}
        """,
        mocks=script,
    )
    assert waits(ran) == [
        ("first", None),
        ("second", "teammate"),
        ("second", "retry"),
        ("loop#1", None),
        ("loop#2", None),
        ("last", None),
    ]


def test_an_agents_question_is_a_step_of_its_own():
    mocks = {"think": [{"ask": "Which one?"}, {"reply": "That one."}]}

    async def asker(task):
        return Answer(value="The first.")

    recipe = "teammates: {ann: {backend: claude, can: ask}}\ntasks: {think: {prompt: Think}}"
    ran = run(recipe, mocks=mocks, asker=asker)
    assert [(span.attempt, span.status) for span in ran.timeline.chain()] == [
        (1, "completed"),
        (1, "completed"),
        (2, "completed"),
    ]


@pytest.mark.slow
def test_the_time_of_a_resumed_run_is_that_of_its_work(monkeypatch, capfd):
    first = run("""
        tasks:
          kept: {tasks: {slow: {run: sleep 0.2}}}
          mended: {needs: kept, tasks: {slow: {run: sleep 0.2}, flaky: {run: ls ok, needs: slow}}}
        """)
    Path("ok").touch()
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + HOUR)
    ran = resume()

    assert first.seconds < ran.seconds < HOUR < ran.seconds_paused
    assert ran["kept"].seconds == first["kept"].seconds
    assert ran["mended.slow"].seconds < ran["mended"].seconds < HOUR
    assert [(span.task, span.execution, span.status) for span in ran.timeline.spans] == [
        ("kept.slow", 1, "completed"),
        ("mended.slow", 1, "completed"),
        ("mended.flaky", 1, "failed"),
        ("mended.flaky", 2, "completed"),
    ]
    assert critical_path_of(ran).seconds <= ran.seconds
    assert "mended.flaky → (paused 1h00m) → mended.flaky" in drawing(ran).text()
    for text in (summary(ran), report_formats.render(ran, format="markdown")):
        assert "paused for 1h00m" in text
    print_runs(Store.locate(), as_json=True)
    assert json.loads(capfd.readouterr().out)[0]["seconds"] == ran.result()["seconds"]


def test_a_killed_run_has_its_time_its_cut_task_and_its_command(teamflow):
    recipe = (
        "tasks: {a: {run: 'true'}, cut: {run: test -e ok || sleep 300}, z: {run: ls, needs: cut}}"
    )
    runner = teamflow.start("run", write(recipe))
    eventually(lambda: list(Path().glob(".teamflow/runs/*/logs/.alive/1.json")))
    runner.kill()
    runner.wait()
    eventually(lambda: latest().status == "interrupted")

    killed = latest()
    assert killed.seconds >= 1
    assert 0 < killed["cut"].seconds <= killed.seconds
    assert words(killed, "cut")[:3] == ["!", "cut", "interrupted"]
    assert "1 interrupted, 1 pending, 1 completed" in summary(killed)
    assert killed.result()["tasks"]["cut"]["status"] == "pending"
    assert [reason.task for reason in reasons_of(killed)] == ["cut"]
    assert f"teamflow resume {killed.header.id}" in summary(killed)
    for format in ("markdown", "json", "junit", "sarif", "gitlab"):
        assert f"teamflow resume {killed.header.id}" in report_formats.render(killed, format=format)

    Path("ok").touch()
    ran = resume()
    assert ran.executions[0] == killed.executions[0]
    statuses = [span.status for span in ran.timeline.spans if span.task == "cut"]
    assert statuses == ["interrupted", "completed"]


def test_a_failed_check_reads_as_failed_and_keeps_its_released_values():
    lines = []
    ran = run(
        """
        tasks:
          gate: {tasks: {tidy: {uses: check, with: {that: false, message: untidy}}}}
          loop:
            repeat: {until: round == 2, max: 2}
            tasks: {good: {uses: check, with: {that: "{{ round == 2 }}"}}}
        """,
        listener=lambda event: lines.append(describe_event(event) or ""),
    )
    assert [words(ran, task)[2] for task in ("gate", "gate.tidy", "loop#1", "loop")] == [
        *["failed"] * 3,
        "completed",
    ]
    assert any(line.startswith("✗ gate.tidy failed") for line in lines)
    assert " · 1 completed, 1 failed" in summary(ran)
    assert "| gate.tidy | failed |" in report_formats.render(ran, format="markdown")
    assert "check · failed" in drawing(ran).text()
    assert drawing(ran).data()["tasks"]["gate.tidy"]["status"] == "completed"
    task = ran.result()["tasks"]["gate.tidy"]
    assert (ran.status, task["status"], task["verdict"]) == ("failed", "completed", "untidy")


def test_every_reason_and_every_question_is_counted():
    ran = run(
        """
        tasks:
          test: {for_each: [1, 2, 3, 4], run: "false"}
          gate: {for_each: "{{ range(25) | list }}", ask: "Is this good?\\n{{ item }}"}
          tidy: {uses: check, with: {that: false, message: untidy}}
        """
    )
    reasons = reasons_of(ran)
    assert len({reason.task for reason in reasons} & set(ran.tasks)) == len(reasons) == 30
    assert reasons[-1].text == "tidy: untidy"
    assert words(ran, "gate")[:3] == ["?", "gate", "waiting"]
    told = summary(ran)
    assert "25 waiting, 5 failed" in told
    assert "  … and 22 more\n" in told
    assert "likewise for 22 more questions" in told
    assert "22 more long questions" in long_questions(ran)[-1]
    for format in ("markdown", "json", "junit", "sarif"):
        assert report_formats.render(ran, format=format).count("waits for an answer") >= 25


def test_cost_stays_with_who_spent_it(api):
    def recipe(writer, rounds, more=""):
        loop = f"{{teammate: {writer}, prompt: Go, repeat: {{until: round == {rounds}, max: 3}}}}"
        return [chat(api, "ann", "bob"), f"tasks: {{loop: {loop}, {more}}}"]

    run(recipe("ann", 3, "dropped: {teammate: ann, prompt: Once}"))
    ran = resume(recipe("bob", 1), redo=["loop"])

    assert ran.usage.tokens == len(api.requests) * CALL == 5 * CALL
    for table in (costs.by_teammate, costs.by_backend):
        assert tokens(table(ran)) == {"ann": 4 * CALL, "bob": CALL}
    assert sum(tokens(costs.by_task(ran)).values()) == 5 * CALL
    assert (ran["loop"].usage.tokens, costs.outside_tasks(ran).tokens) == (4 * CALL, CALL)
    assert status_table(ran).splitlines()[-1].split()[:2] == ["(other)", str(CALL)]
    assert cost_lines(ran).startswith("By teammate: ann 480 tokens · bob 120 tokens\n")
    assert "| ann | ann |  | 480 |" in report_formats.render(ran, format="markdown")


def test_a_fallback_in_format_1_is_split_by_its_events(api):
    replies = iter(["not JSON", Refuse(401), "{}"])
    api.script = lambda request: next(replies)
    backends, _ = chat(api, "first", "second").splitlines()
    ran = run(f"""
        {backends}
        teammates: {{ann: {{backend: [first, second]}}}}
        tasks: {{think: {{prompt: Think, output: json}}}}
        """)
    assert tokens(costs.by_backend(ran)) == {"first": CALL, "second": CALL}

    ran.folder.usage.unlink()
    events = list(map(json.loads, ran.folder.events.read_text().splitlines()))
    for event in events:
        if event["type"] == "spent":
            del event["attempt"], event["backend"], event["model"]
    ran.folder.events.write_text("".join(f"{json.dumps(event)}\n" for event in events))
    assert costs.by_backend(latest()) == costs.by_backend(ran)


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("2*")), ids=lambda folder: folder.name)
def test_the_tables_of_a_released_run_add_up(folder):
    stored = StoredRun(RunFolder(folder))
    results = map(json.loads, stored.folder.results.read_text().splitlines())
    total = sum((Usage(**result.get("usage", {})) for result in results), Usage())
    for table in (costs.by_teammate, costs.by_backend, costs.by_task):
        assert all(row.name for row in table(stored))
        assert sum((row.usage for row in table(stored)), Usage()) == total == stored.usage
    assert 0 < critical_path_of(stored).seconds <= stored.seconds
