"""Answering in a real browser, and reading the patch that a question is about."""

from playwright.sync_api import expect

from teamflow.results import Outcome, RunStatus, Status, TaskResult
from tests.support import runs
from tests.support.browsing import asking, done, double_click, new_file, press, tab, team_with


def test_a_double_click_gives_one_answer_to_the_question_shown(page, ui, start_run):
    run = start_run()
    lead = team_with(run).inbox("team-lead")
    run.add(asking("first"))
    run.add(asking("second"))
    page.goto(ui(run.header.id))
    approve = page.get_by_role("button", name="Approve")
    double_click(page, approve)
    expect(page.locator(".toast")).to_have_text("Approved first.")
    expect(page.get_by_label("Question from second")).to_be_visible()

    # Another takes its place as the person clicks: somebody else has answered this one.
    expect(approve).to_be_enabled()
    page.evaluate(
        """new MutationObserver((_, observer) => {
            const next = document.querySelector("[aria-label='Question from third'] .primary");
            if (next) { observer.disconnect(); next.click(); }
        }).observe(document.body, { subtree: true, childList: true })"""
    )
    run.record(TaskResult("second", "approval", Status.COMPLETED))
    run.add(asking("third"))
    expect(page.get_by_label("Question from third").get_by_text("Approve")).to_be_enabled()

    # The question is reworded while the answer is on its way.
    def reword(route):
        run.update(asking("third", "Ship it, though the base has moved?"))
        route.continue_()

    page.route("**/act?*", reword)
    approve.click()
    expect(page.locator(".toast")).to_contain_text("'third' has changed")
    assert [message.protocol["taskId"] for message in lead.unread()] == ["first"]


def test_answers_to_a_stopped_run_are_shown_and_taken_by_its_resume(page, ui):
    ran = runs.run("""
        tasks:
          gate: {ask: Ship it?}
          part: {ask: Which part?, answer: [minor, major]}
          note: {ask: What is new?, answer: text}
        """)
    page.goto(ui(ran.header.id))
    page.get_by_label("Comment").fill("Go ahead")
    press(page, "Approve")
    expect(page.get_by_label("Question from part")).to_be_focused()
    press(page, "major")
    page.get_by_label("Your answer").fill("A cart")
    press(page, "Answer")
    expect(page.locator(".questions")).to_contain_text("3 questions, 3 answered")

    page.reload()
    waits = f"It waits for teamflow resume {ran.header.id}."
    expect(page.locator(".answered")).to_have_text(f"Approved: Go ahead{waits}")
    page.locator(".questions").get_by_role("link", name="part").click()
    expect(page.locator(".answered")).to_have_text(f"Answered: major{waits}")
    resumed = runs.resume()
    assert (resumed["part"].output, resumed["note"].output) == ("major", "A cart")
    expect(page.locator(".question")).to_have_count(0)


def test_every_reason_and_every_question_is_counted_and_linked(page, ui):
    ran = runs.run("""
        tasks:
          test: {for_each: [1, 2, 3, 4], run: "seq 500 >&2; false"}
          gate: {for_each: "{{ range(25) | list }}", ask: "Is {{ item }} good?"}
        """)
    page.goto(ui(ran.header.id))
    expect(page.locator(".callout h2")).to_contain_text("4 reasons")
    for reason in page.locator(".callout li").all():
        expect(reason).to_be_in_viewport(ratio=1)
    page.locator(".callout").get_by_role("link", name="test[3]").click()
    expect(page.locator(".task .why")).to_contain_text("exited with code 1")

    expect(page.locator(".questions strong")).to_have_text("25 questions")
    expect(page.locator(".questions a")).to_have_count(25)
    page.locator(".questions a").last.click()
    expect(page.locator(".question")).to_contain_text("Is 24 good?")
    page.locator(".question").get_by_role("link", name="gate[24]").click()
    expect(page.locator(".task h2")).to_have_text("gate[24]")


def test_a_big_patch_stays_usable_with_its_question_in_sight(page, ui, start_run):
    patch = new_file("long.txt", *(f"line {number}" for number in range(1, 20_001)))
    patch += "".join(new_file(f"more/{number}.txt", *["more"] * 50) for number in range(200))
    run = start_run()
    run.add(asking("confirm", f"{patch}\nI wrote a lot.\n\nApply it?"))
    page.goto(ui(run.header.id))
    expect(page.locator(".file-list > p")).to_have_text("201 files+30,000")
    assert page.locator(".row").count() < 2000
    page.locator("button.more").click()
    expect(page.locator("button.more")).to_have_text("Show more (18,501 lines left)")
    page.locator(".file-list [title='more/199.txt']").click()
    expect(page.locator(".file[aria-label='more/199.txt'] .added").first).to_be_in_viewport()

    for width, height in [(1280, 720), (375, 667)]:
        page.set_viewport_size({"width": width, "height": height})
        page.locator(".file[aria-label='more/100.txt']").scroll_into_view_if_needed()
        expect(page.locator(".question .text")).to_have_text("Apply it?")
        expect(page.locator(".question")).to_be_in_viewport(ratio=1)


def test_a_patch_is_a_diff_in_its_task_and_in_the_question_that_needs_it(page, views, start_run):
    logo = "diff --git a/logo.png b/logo.png\nindex 1..2 100644\nBinary files a/x and b/x differ\n"
    run = start_run()
    run.record(done("write", patch=new_file("a.py", "import os") + logo))
    run.add(asking("confirm", needs=["write"]))
    run.finish(Outcome(RunStatus.WAITING))
    for _ in views(run.folder.path):
        expect(page.locator(".patch h2")).to_have_text("The patch of write")
        tab(page, "Graph")
        page.locator(".box", has_text="write").click()
        expect(page.locator(".file-name")).to_have_text(["a.pynew+1", "logo.pngbinary"])
        expect(page.locator(".row.added")).to_have_text("1+import os")
        expect(page.locator(".row .keyword")).to_have_text("import")
        expect(page.locator(".add-comment")).to_have_count(0)
