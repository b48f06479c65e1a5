import shutil
import signal
import time
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from teamflow.store.masking import Masker
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import Store
from teamflow.store.runs.writer import RunWriter, lock_run

expect.set_options(timeout=30_000)


# Not for the session: Playwright keeps an asyncio loop running in this thread while it is open.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A script's error, or anything that the page's policy had to refuse, fails the test."""
    complaints = []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            complaints.append(message.text)

    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on("console", on_console)
        yield page
    assert complaints == []


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Store.locate()


@pytest.fixture
def start_run(store):
    """Gives the writer of a live run, for the test to play the runner."""
    with ExitStack() as stack:

        def start(name="review", **header):
            folder = store.new_run()
            stack.enter_context(lock_run(folder))
            header = RunHeader(folder.path.name, name, "r.yaml", ".", time.time(), **header)
            return stack.enter_context(closing(RunWriter(folder, header, Masker())))

        yield start


@pytest.fixture
def ui(teamflow, store):
    """Starts `teamflow ui`, and gives its address. It must end cleanly at Ctrl-C."""
    started = []

    def start(*arguments):
        started.append(teamflow.start("ui", *arguments))
        return started[-1].stdout.readline().strip()

    yield start
    for process in started:
        process.send_signal(signal.SIGINT)
        assert teamflow.finish(process).code == 0


@pytest.fixture(params=["dashboard", "report"])
def show(request, page, ui, teamflow, tmp_path):
    """Opens a run in the dashboard, and then in its HTML report."""

    def show(run):
        if request.param == "dashboard":
            return page.goto(ui(run.folder.path))
        report = teamflow("report", run.folder.path, "--format", "html")
        (tmp_path / "report.html").write_text(report.out)
        return page.goto((tmp_path / "report.html").as_uri())

    return show
