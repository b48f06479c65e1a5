"""What the dashboard's tests do again and again."""

import re
import time

from playwright.sync_api import expect

from teamflow.results import Status, TaskResult
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.requests import team_of
from teamflow.store.teams.team_folder import Member

PAGES = ["Graph", "Tasks", "Timeline", "Findings", "Inboxes", "Cost", "Result"]


def tab(page, title):
    page.locator(".tabs").get_by_role("link", name=title).click()
    expect(page.locator(".tabs a[aria-current]", has_text=title)).to_be_visible()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def type_in_new_box(page, text):
    """A new box takes the focus once it is drawn. Until then keys are shortcuts."""
    expect(page.locator("[data-takes-focus]")).to_be_focused()
    page.keyboard.type(text)


def double_click(page, button):
    """Two clicks on one spot, so far apart that the page has changed between them."""
    expect(button).to_be_enabled()
    box = button.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    # The page makes them, so that a loaded machine can't stretch the time between the two.
    button.evaluate(
        """async (button) => {
            const { x, y, width, height } = button.getBoundingClientRect();
            button.click();
            await new Promise((done) => setTimeout(done, 300));
            document.elementFromPoint(x + width / 2, y + height / 2).click();
        }"""
    )


def address_of(running):
    """That of the dashboard which `teamflow run --ui` has started."""
    return next(found[0] for line in running.stderr if (found := re.search(r"http://\S+", line)))


def done(name, **fields):
    fields = {"started": time.time(), "seconds": 1.0, "status": Status.COMPLETED} | fields
    return TaskResult(name, "agent", **fields)


def under_way(name, kind="agent", **fields):
    return TaskResult(name, kind, Status.RUNNING, attempts=1, started=time.time(), **fields)


def asking(name, question="Ship it?", **fields):
    fields = {"fingerprint": question, "attempts": 1} | fields
    return TaskResult(name, "approval", Status.WAITING, question=question, **fields)


def team_with(run, *names):
    team = team_of(StoredRun(run.folder))
    team.add_members([Member(name, "claude", ".") for name in names])
    return team


def new_file(path, *lines):
    """The patch that adds it."""
    header = f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n"
    return header + f"@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)
