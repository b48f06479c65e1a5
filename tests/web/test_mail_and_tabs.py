"""Mail in a real browser, and the page's line to its server."""

import re
import signal
from urllib.parse import urlsplit

from playwright.sync_api import expect

from teamflow.results import Outcome, RunStatus
from teamflow.store.runs.events import RunStopping
from tests.support.browsing import address_of, double_click, press, tab, team_with, under_way
from tests.support.model import Refuse
from tests.support.runs import chat, write
from tests.support.waiting import eventually


def test_mail_is_a_conversation_that_keeps_drafts_and_sends_once(page, ui, start_run):
    run = start_run()
    team = team_with(run, "ann", "bob")
    for number in range(30):
        team.inbox("user").send("ann", f"Report {number}")
    page.goto(ui(run.header.id))
    tab(page, "Inboxes")
    expect(page.get_by_text("Report 29")).to_be_in_viewport()
    eventually(lambda: not page.wait_for_timeout(20) and not team.inbox("user").unread())

    page.get_by_label("Message ann").fill("Look at a.py")
    page.get_by_label("Urgent").check()
    page.get_by_role("link", name="bob").click()
    expect(page.get_by_label("Message bob")).to_have_value("")
    page.reload()
    page.get_by_role("link", name="ann").click()
    expect(page.get_by_label("Message ann")).to_have_value("Look at a.py")

    held = []  # The server is slow, so the text is still there at the second click.
    page.route("**/act?*", lambda route: held.append(route))
    double_click(page, page.get_by_role("button", name="Send"))
    eventually(lambda: not page.wait_for_timeout(20) and held)
    for route in held:
        route.continue_()
    page.unroute("**/act?*")
    expect(page.locator(".letter.own")).to_be_in_viewport()
    expect(page.get_by_label("Message ann")).to_have_value("")
    assert [(m.text, m.urgent) for m in team.inbox("ann").unread()] == [("Look at a.py", True)]

    press(page, "Stop…")
    press(page, "Let turns finish")
    expect(page.locator(".toast")).to_contain_text("Stopping")
    run.event(RunStopping())
    expect(page.locator(".heading .badge")).to_have_text("stopping")
    [stop] = team.inbox("team-lead").unread()
    assert (stop.protocol["type"], stop.protocol["force"]) == ("shutdown_request", False)

    run.finish(Outcome(RunStatus.CANCELLED))
    page.get_by_label("Message ann").fill("And at b.py")
    press(page, "Send")
    waits = f"It waits for teamflow resume {run.header.id}."
    expect(page.locator(".toast")).to_have_text(f"Sent to ann. {waits}")
    expect(page.locator(".letter", has_text="And at b.py")).to_contain_text(waits)


def test_mail_that_a_model_fails_on_shows_the_error(page, teamflow, store, api):
    api.script = lambda request: Refuse(400, "No such model") if "Why" in request.text else "Hi"
    recipe = write([chat(api, "ann"), "tasks: {greet: {prompt: Greet}}"])
    page.goto(address_of(teamflow.start("run", recipe, "--ui", "--stay")))
    expect(page.locator(".box")).to_have_attribute("data-status", "completed")
    tab(page, "Inboxes")
    page.get_by_label("Message ann").fill("Why?")
    press(page, "Send")
    expect(page.locator(".letter.own .why")).to_contain_text("No such model")
    expect(page.get_by_label("Inboxes").get_by_title("ann")).to_contain_text("failed")


def test_any_number_of_tabs_follow_a_task_and_can_act(page, ui, start_run):
    run = start_run()
    run.add(under_way("think"))
    log = run.log("think", 1)
    address = f"{ui(run.header.id)}/graph?task=think"
    tabs = [page, *(page.context.new_page() for _ in range(6))]
    for each in tabs:
        each.goto(address)
    log.note("message", "Still here")
    log.close()
    for each in tabs:
        expect(each.locator(".entry")).to_have_text("Still here")
    press(tabs[-1], "Stop…")
    press(tabs[-1], "Stop now")
    expect(tabs[-1].locator(".toast")).to_have_text("Stopping now.")


def test_a_restarted_dashboard_and_a_removed_run_say_so(page, teamflow, ui_command, start_run):
    run = start_run()
    run.add(under_way("think"))
    first = teamflow.start("ui", run.header.id)
    address = first.stdout.readline().strip()
    page.goto(address)
    expect(page.locator(".heading .badge")).to_have_text("running")
    first.send_signal(signal.SIGINT)
    assert teamflow.finish(first).code == 0
    expect(page.locator(".offline")).to_contain_text("has ended")
    expect(page.locator(".heading .badge")).to_have_text("unknown")
    expect(page.locator("[data-status=running].mark")).to_have_count(0)

    address = ui_command(run.header.id, "--port", urlsplit(address).port)
    expect(page.locator(".offline")).to_contain_text("Open the new address")
    page.goto(address)
    run.finish(Outcome(RunStatus.PASSED))
    expect(page.locator(".heading .badge")).to_have_text("passed")
    run.folder.delete()
    expect(page.locator(".body")).to_have_text(re.compile("^This run was removed"))
