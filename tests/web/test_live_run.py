"""Real runs, followed and steered in a real browser."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

from teamflow.shipped import WORKFLOWS
from teamflow.store.runs.header import RunHeader, StoredOptions
from teamflow.store.runs.layout import RunFolder
from tests.support.browsing import address_of, new_file, press, tab, type_in_new_box
from tests.support.github_change import DIVISION, INJECTION, change, verdict
from tests.support.runs import latest

__all__ = ["change"]

RECIPE = """
teammates:
  writer: {backend: claude}
tasks:
  draft:
    prompt: Draft the release notes.
  gate:
    ask: "Publish this? {{ tasks.draft.output }}"
  publish:
    run: [echo, "{{ tasks.gate.output.comment }}"]
"""


def test_watch_a_run_open_a_transcript_approve_and_see_it_finish(page, teamflow, store):
    Path("notes.yaml").write_text(RECIPE)
    Path("mock.yaml").write_text("draft: {reply: Faster and smaller., delay: 1}")
    running = teamflow.start("run", "notes.yaml", "--mock", "mock.yaml", "--ui")
    address = address_of(running)

    page.goto(address)
    expect(page.locator(".heading .badge")).to_have_text("running")
    page.locator(".box", has_text="draft").click()
    expect(page.get_by_role("region", name="Transcript")).to_contain_text(
        re.compile("Draft the release notes.*Faster and smaller")
    )
    expect(page.locator(".question")).to_contain_text("Publish this? Faster and smaller.")
    page.get_by_label("Comment").fill("Go ahead")
    page.get_by_role("button", name="Approve").click()

    expect(page.locator(".heading .badge")).to_have_text("passed")
    finished = teamflow.finish(running)
    assert (finished.code, finished.out) == (0, "Go ahead\n")
    page.get_by_role("link", name="Result").click()
    expect(page.locator("main")).to_contain_text("Go ahead")


def start_mocked(page, teamflow, tmp_path, recipe, mock, *flags):
    (tmp_path / "mock.json").write_text(json.dumps(mock))
    running = teamflow.start("run", recipe, "--mock", tmp_path / "mock.json", "--ui", *flags)
    page.goto(address_of(running))
    return running


def test_comments_on_a_patch_reach_the_next_round_of_implement(page, teamflow, repo, tmp_path):
    others = "".join(new_file(name, "text") for name in ("b.txt", "c.txt", "d.txt"))
    rounds = [new_file("a.py", "import os", f"{name} = 1") + others for name in ("x", "size")]
    mock = {
        "build.build.write": [{"reply": "I wrote it.", "patch": patch} for patch in rounds],
        "build.build.review": {"reply": {"problems": [], "approved": True}},
    }
    inputs = ["-i", "task=Add a.py", "-i", "test=true"]
    running = start_mocked(page, teamflow, tmp_path, WORKFLOWS / "implement.yaml", mock, *inputs)

    expect(page.locator(".file-list .name")).to_have_text(["a.py", "b.txt", "c.txt", "d.txt"])
    expect(page.locator(".question")).to_contain_text("Apply this change to your files?")
    page.get_by_label("Comment on a.py:2").click()
    type_in_new_box(page, "Call it size.")
    page.get_by_label("Comment", exact=True).fill("Nearly.")
    page.reload()
    press(page, "Reject with 1 comment")

    expect(page.locator(".row.added").nth(1)).to_have_text("2+size = 1")
    expect(page.locator(".line-comment")).to_have_count(0)
    press(page, "Approve")
    assert teamflow.finish(running).code == 0
    assert repo.read("a.py") == "import os\nsize = 1\n"
    told = teamflow("logs", "--task", "build#2.build#1.write").out
    assert "Nearly.\n\na.py:2\n> x = 1\nCall it size." in told


def test_the_candidates_of_best_of_are_compared_and_one_is_picked(page, teamflow, repo, tmp_path):
    mock = {"solve[0].write": {"error": "Down"}, "judge": {"reply": {"winner": 1, "reason": "Ok"}}}
    for number, word in [(1, "left"), (2, "right")]:
        mock[f"solve[{number}].write"] = {"reply": "Done.", "patch": new_file("a.txt", word)}
    recipe = WORKFLOWS / "best-of.yaml"
    running = start_mocked(page, teamflow, tmp_path, recipe, mock, "-i", "task=Add a.txt")

    expect(page.locator(".patch .added")).to_have_text(["1+left", "1+right"])
    left, right = (each.bounding_box() for each in page.locator(".patch").all())
    assert left["y"] == right["y"]
    notes = [re.compile("^Done.*judge-3 chose it: Ok$", re.DOTALL), "Done. No tests were run."]
    expect(page.locator(".patch .background")).to_have_text(notes)
    expect(page.locator(".question .text")).to_contain_text("The judges chose candidate 1. Which")
    press(page.get_by_role("region", name="Candidate 2"), "Pick this")
    assert teamflow.finish(running).code == 0
    assert repo.read("a.txt") == "right\n"


def test_a_person_steers_answers_cancels_and_retries(page, teamflow, store, tmp_path):
    Path("steps.yaml").write_text("""
        teammates: {ann: {backend: claude, can: [ask]}}
        tasks:
          think: {prompt: Think.}
          slow: {run: test -e ok || sleep 300}
        """)
    mock = {"think": [{"reply": "No", "delay": 300}, {"ask": "Which cache?"}, {"reply": "Done."}]}
    running = start_mocked(page, teamflow, tmp_path, "steps.yaml", mock)

    page.locator(".box", has_text="slow").click()
    press(page, "Cancel…")
    press(page, "Cancel the task")
    expect(page.locator(".task .badge")).to_have_text("cancelled")
    Path("ok").touch()
    press(page, "Retry")
    expect(page.locator(".task .badge")).to_have_text("completed")

    page.locator(".box", has_text="think").click()
    page.get_by_label("Steer ann").fill("Add a cache.")
    press(page, "Interrupt")
    expect(page.locator(".question")).to_contain_text("Which cache?")
    page.get_by_label("Your answer").fill("Redis")
    press(page, "Answer")
    assert teamflow.finish(running).code == 0
    told = teamflow("logs", "--task", "think").out
    assert "Add a cache." in told
    assert "Redis" in told


def test_a_finding_is_dismissed_and_another_is_fixed(page, ui, change):
    folder = change.review(logic=[DIVISION, INJECTION], verdicts=[verdict("F1"), verdict("F2")])
    header = RunHeader.read(RunFolder(folder))
    header.options = StoredOptions(backend="codex")
    header.write(RunFolder(folder), sync=False)
    own_recipe = "inputs: {findings: {type: list}}\ntasks: {ok: {ask: '{{ inputs.findings }}'}}"
    change.repo.write("fix.yaml", own_recipe)
    page.goto(ui(folder))
    tab(page, "Findings")
    division = page.locator(".finding", has_text="divides by zero")
    press(division, "Dismiss…")
    type_in_new_box(page, "No cart is empty")
    press(division, "Dismiss")
    expect(division.locator(".dismissed")).to_have_text("Dismissed: No cart is empty")
    assert "reason: No cart is empty" in change.repo.read(".teamflow-dismissed.yaml")

    press(page, "Fix…")
    press(page, "Start the fix")
    expect(page.locator(".question")).to_contain_text("SQL injection")
    expect(page.locator(".question")).not_to_contain_text("divides by zero")
    press(page, "Approve")
    expect(page.locator(".heading")).to_contain_text(re.compile("fix.*passed"))
    assert latest().header.options.backend == "codex"
