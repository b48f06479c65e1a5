"""The page in a real browser, with the test in the runner's place."""

import re
import shutil
import time
from pathlib import Path

from playwright.sync_api import expect

from teamflow.questions import Answer
from teamflow.results import Outcome, RunStatus, Status, TaskResult, Usage
from teamflow.store.runs.events import NoticeGiven
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.requests import given_answers, team_of
from teamflow.store.runs.usage import Spend
from teamflow.store.teams.team_folder import Member
from tests.support import runs
from tests.support.browsing import PAGES, asking, done, new_file, press, tab, team_with, under_way
from tests.support.github_change import DIVISION, INJECTION, change, verdict

__all__ = ["change"]

MARKUP = "</script><!--<img src=x onerror=alert(1)>\"'><b>{{ script }}"
HOSTILE = f"{MARKUP}\x1b]0;title\x07\u202e\udc80"


def finding(**fields):
    excerpt = {"line": 6, "text": "before\nflawed\nafter"}
    known = {"path": "a.py", "line": 7, "severity": "high", "title": "Wrong", "body": "Why"}
    return known | {"excerpt": excerpt, "reporters": ["ann"]} | fields


def test_hostile_text_stays_text_and_nothing_is_fetched(page, views, start_run):
    run = start_run(HOSTILE, description=HOSTILE, inputs={HOSTILE: HOSTILE})
    team = team_of(StoredRun(run.folder))
    team.add_members([Member("ann", "claude", ".")])
    team.inbox("ann").send(MARKUP, HOSTILE)
    text = dict.fromkeys(["teammate", "error", "output", "patch", "description"], HOSTILE)
    run.add(under_way(MARKUP, teammate=HOSTILE))
    run.record(done(MARKUP, usage=Usage(1, 1), **text))
    patch = new_file(f"{MARKUP}.html", HOSTILE) + 'diff --git "a/\\x" "b/\\x"\nold mode 100644\n'
    run.add(asking("gate", f"{patch}\n{HOSTILE}", expects=[HOSTILE]))
    run.event(NoticeGiven(HOSTILE))
    run.event(NoticeGiven("damaged", time=float("nan")))
    log = run.log(MARKUP, 1)
    log.note("prompt", HOSTILE)
    log.close()
    found = finding(**dict.fromkeys(["path", "title", "body", "suggestion"], HOSTILE))
    run.finish(Outcome(RunStatus.FAILED, HOSTILE, [HOSTILE], [HOSTILE], [found]))
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))

    for _ in views(run.folder.path):
        for title in [*PAGES, "Changes"]:
            tab(page, title)
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("#app :is(img, b, script)").count() == 0
        tab(page, "Graph")
        page.locator(".box").first.click()
        for title in ["Transcript", "Prompt", "Output", "Patch"]:
            tab(page, title)
            expect(page.locator(".part")).to_contain_text(rf"{MARKUP}\u001b]0;title\u0007\u202e")
        assert all(url.startswith(("http://127.0.0.1:", "file:", "data:")) for url in fetched)


def test_findings_cost_and_timeline(page, views, start_run):
    run = start_run(mocked=True)
    for name in "ab":
        run.add(under_way(name, teammate="ann"))
    time.sleep(0.01)
    run.record(done("a", teammate="ann", backend="claude", usage=Usage(1000, 10, 0.25)))
    run.add(under_way("c", teammate="bob", needs=["a"]))
    run.record(done("b", teammate="ann", backend="claude", usage=Usage(2000, 20, 0.5)))
    run.record(done("c", teammate="bob", backend="local", usage=Usage(5, 5), needs=["a"]))
    linted = finding(body="Wrong\n\nRemove it.")
    run.finish(Outcome(RunStatus.PASSED, gaps=["big.bin was omitted"], findings=[linted]))
    for _ in views(run.folder.path):
        expect(page.locator(".heading")).to_contain_text(
            re.compile("passed.*mocked.*3 / 3.*unknown")
        )
        expect(page.locator(".callout")).to_contain_text("big.bin was omitted")
        expect(page.locator(".box.critical strong")).to_have_text(["a", "c"])
        tab(page, "Findings")
        expect(page.locator(".flagged")).to_have_text("7flawed")
        expect(page.locator(".account .text")).to_have_text("Remove it.")
        tab(page, "Cost")
        expect(page.locator(".costs").first.locator("tbody tr")).to_have_text(
            ["ann3,00030$0.75", "bob55unknown", "Total3,00535unknown"]
        )
        tab(page, "Timeline")
        first, second = page.locator(".lane", has_text="ann").locator(".bar").all()
        assert first.bounding_box()["y"] < second.bounding_box()["y"]  # they ran at the same time


def test_a_review_says_what_it_covered_and_what_it_left_out(page, views, change):
    change.repo.write("README.md", "# The project\n")
    logic = [DIVISION, INJECTION, DIVISION | {"path": "README.md", "quote": "# The project"}]
    folder = change.review("-i", "exclude=README.md", logic=logic, verdicts=[verdict("F1", False)])
    for _ in views(folder):
        tab(page, "Findings")
        expect(page.locator(".finding")).to_contain_text(["Reported by logic · unverified"])
        expect(page.locator(".section")).to_have_text(
            [
                re.compile(r"Reviewed 1 of 3 changed files.*Not reviewed \(binary\): logo.png"),
                re.compile("Rejected by verificationSQL injection .* cart.py:6-7 · I traced it"),
                re.compile("Dropped as outside the change.* README.md:1 · the file is excluded"),
            ]
        )


def test_an_unfinished_review_shows_its_findings_and_never_reads_as_clean(page, views, change):
    for _ in views(change.review(logic=[DIVISION], verdicts=None)):
        tab(page, "Findings")
        expect(page.locator(".finding")).to_contain_text(
            [re.compile("divides by zero.*unverified")]
        )
    for _ in views(change.review("--only", "diff")):
        tab(page, "Findings")
        expect(page.locator(".nothing")).to_contain_text("The review is not complete")


def test_a_transcript_streams_and_says_nothing_twice(page, ui, start_run):
    run = start_run()
    run.add(TaskResult("think", "agent", Status.RUNNING, started=time.time()))
    page.goto(ui(run.header.id))
    page.locator(".box").click()
    log = run.log("think", 1)
    log.note("delta", "It is ")
    expect(page.locator(".entry")).to_have_text(["It is"])
    log.note("delta", "fine.")
    run.spend(Spend("think", 1, "ann", "claude", None, Usage(9, 0, 0.5)))
    expect(page.locator(".entry")).to_have_text(["It is fine."])
    expect(page.locator(".figures")).to_contain_text("$0.50")
    log.note("message", "It is fine.")
    log.note("answer", "It is fine.")
    log.close()
    run.record(done("think", usage=Usage(9, 0, 0.5)))
    expect(page.locator(".entry")).to_have_text(["AnswerIt is fine."])
    expect(page.locator(".figures")).to_contain_text(re.compile(r"1 / 1.*\$0\.50"))


def test_news_never_disturbs_typing(page, ui, start_run):
    run = start_run()
    run.add(TaskResult("first", "approval"))
    run.add(asking("gate"))
    page.goto(ui())
    expect(page.locator(".badge")).to_have_text("needs you")
    page.locator(".run-name").click()
    page.get_by_label("Comment").fill("Not yet")
    run.update(asking("first"))
    expect(page.locator(".questions")).to_contain_text("2 questions")
    expect(page.get_by_label("Question from gate").get_by_label("Comment")).to_be_focused()
    press(page, "Reject")
    expect(page.locator(".toast")).to_have_text("Rejected gate.")
    assert given_answers(StoredRun(run.folder)) == {"gate": Answer(False, "Not yet")}


def test_a_command_reads_as_on_a_terminal_and_its_panel_follows_a_resume(page, ui):
    ran = runs.run(r"""
        tasks:
          build:
            run: |
              if [ -e ok ]; then echo mended; exit; fi
              logged() { until grep -qs $1 .teamflow/runs/*/logs/build/*.$2; do sleep 0.01; done; }
              printf '\e[?25l\e]0;title\a10%%\rone\n'; logged one stdout
              echo two >&2; logged two stderr
              seq 300; false
        """)
    page.goto(f"{ui(ran.header.id)}/graph?task=build")
    entries = page.locator(".entry")
    expect(entries).to_contain_text([re.compile("^stdoutone\n$"), "two", "300"])
    Path("ok").touch()
    runs.resume()
    expect(entries.last).to_have_text("stdoutmended")
    expect(entries.last).to_be_in_viewport()


def test_the_filter_outlasts_a_reload_and_limits_only_its_table(page, ui, start_run):
    run = start_run()
    for name in ("apple", "pear"):
        run.record(done(name))
    page.goto(f"{ui(run.header.id)}/tasks")
    page.get_by_label("Filter tasks").fill("plum")
    expect(page.locator(".nothing")).to_contain_text("No task matches “plum”")
    page.get_by_label("Filter tasks").fill("pear")
    page.reload()
    expect(page.locator("tbody .task-link")).to_have_text(["pear"])
    tab(page, "Graph")
    page.keyboard.press("j")
    expect(page.locator(".task h2")).to_have_text("apple")


def test_every_page_fits_a_phone(page, ui, start_run):
    name = "a-name-that-goes-on-" * 5
    run = start_run(name)
    team_with(run, name).inbox("user").send(name, name)
    run.add(under_way(name, teammate=name))
    run.spend(Spend(name, 1, name, "claude", None, Usage(1_000_000, 10_000, 12.5)))
    run.record(done(name, teammate=name, output="Done."))
    run.finish(Outcome(RunStatus.INCOMPLETE, findings=[finding(title=name)]))
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(ui(run.header.id))
    cut_off = """[...document.querySelectorAll("body, .run, main, main *")]
        .filter((each) => each.clientWidth && each.scrollWidth > each.clientWidth + 1)
        .filter((each) => getComputedStyle(each).textOverflow !== "ellipsis")
        .filter((each) => !each.matches(".inboxes nav, .tracks, .lane"))
        .map((each) => `${each.tagName}.${each.className}`)"""
    for title in PAGES:
        tab(page, title)
        assert (title, page.evaluate(cut_off)) == (title, [])
    tab(page, "Graph")
    page.locator(".box").click()
    expect(page.locator(".part")).to_have_text("Done.")
    assert page.locator(".box").evaluate(
        """(box) => {
            const { x, y } = box.getBoundingClientRect();
            return document.elementFromPoint(x + 9, y + 9).closest(".task") !== null;
        }"""
    )


def test_the_keyboard_is_enough(page, ui, start_run):
    run = start_run()
    for name in ("apple", "pear"):
        run.record(done(name, output=f"an output of {name}"))
    page.goto(ui())
    expect(page.locator(".run-name")).to_be_visible()
    for key in ["Tab"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".box")).to_have_count(2)
    for name in ("apple", "pear"):
        page.keyboard.press("j")
        expect(page.locator(".part")).to_have_text(f"an output of {name}")
    page.keyboard.press("Escape")
    expect(page.locator(".box", has_text="pear")).to_be_focused()
    page.keyboard.press("/")
    expect(page.get_by_label("Filter tasks")).to_be_focused()
    page.keyboard.type("app")
    expect(page.locator("tbody .task-link")).to_have_text(["apple"])
    page.keyboard.press("Escape")
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_a_damaged_run_shows_what_it_can_and_names_the_rest(page, ui, start_run):
    run = start_run()
    run.record(done("whole", output="still here"))
    run.record(done("knot", needs=["knot", "loop"]))
    run.record(done("loop", needs=["knot"]))
    team = team_of(StoredRun(run.folder))
    team.add_members([Member("ann", "claude", ".")])
    team.inbox("ann").send("user", "Hello")
    run.finish(Outcome(RunStatus.PASSED))
    team.inbox("ann").path.write_text('[{"from": ')
    run.folder.header.write_text('{"format": 1, "id"')
    with run.folder.results.open("a") as results:
        results.write('garbage\n{"id": "odd", "kind": "shell", "needs": 5}\n{"id": "half')

    page.goto(ui())
    expect(page.locator("tbody tr")).to_contain_text("damaged")
    page.get_by_role("link", name="review").click()
    for named in ["run.json is damaged", "results.jsonl, line 4", "'odd'", "ann.json is damaged"]:
        expect(page.locator(".callout")).to_contain_text(named)
    page.locator(".box", has_text="whole").click()
    expect(page.locator(".part")).to_have_text("still here")


def test_a_downloaded_run_opens_from_its_folder(page, ui_command, start_run, tmp_path):
    run = start_run()
    run.add(TaskResult("slow", "shell", Status.RUNNING))
    folder = shutil.copytree(run.folder.path, tmp_path / "my artifact #1 é+")
    page.goto(address := ui_command(folder))
    expect(page.locator(".heading .badge")).to_have_text("interrupted")
    page.goto(address.split("#")[0] + "#/ghost")
    expect(page.locator(".nothing")).to_contain_text("No run 'ghost'")


def test_every_task_of_a_big_run_can_be_reached_and_linked_to(page, ui):
    ran = runs.run("""
        tasks:
          shard: {for_each: "{{ range(1000, 2000) | list }}", when: item < 0, run: ls}
        """)
    page.goto(f"{ui(ran.header.id)}/graph?task=shard[873]")
    expect(page.locator(".box[aria-current]")).to_be_in_viewport(ratio=1)
    expect(page.locator(".box[aria-current]")).to_contain_text("1873")
    expect(page.locator(".task .about")).to_contain_text("Item1873")
    page.locator(".box[aria-current]").hover()
    page.mouse.wheel(0, 100_000)
    expect(page.locator(".box", has_text="shard[999]")).to_be_in_viewport()
    tab(page, "Tasks")
    expect(page.locator("tr[aria-current]")).to_be_in_viewport(ratio=1)
    expect(page.locator("tr[aria-current] .item")).to_have_text("1873")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("tbody tr").last).to_contain_text("shard[999]")
