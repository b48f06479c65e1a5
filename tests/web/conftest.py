import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pytest
import trio
from playwright.sync_api import expect, sync_playwright

from teamflow.store.masking import Masker
from teamflow.store.runs.header import RunHeader
from teamflow.store.runs.layout import RunFolder, Store
from teamflow.store.runs.reader import StoredRun
from teamflow.store.runs.writer import RunWriter, lock_run
from teamflow.web.app import Dashboard
from teamflow.web.connections import serve_until
from teamflow.web.page.document import render
from teamflow.web.server import address_to_open

expect.set_options(timeout=30_000)


# Not for the session: Playwright keeps an asyncio loop running in this thread while it is open.
@pytest.fixture(scope="module")
def browser():
    """One window, since each costs a second. Every test has a port, and so storage, of its own."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        window = launched.new_context(reduced_motion="reduce")
        window.new_page()  # It keeps the window open.
        yield window


@pytest.fixture
def page(browser):
    """A script's error, or anything that the page's policy had to refuse, fails the test."""
    complaints = []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            complaints.append(message.text)

    page = browser.new_page()
    page.on("pageerror", complaints.append)
    page.on("console", on_console)
    yield page
    for tab in browser.pages[1:]:
        tab.close()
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
def ui(store):
    """Serves the dashboard from a thread, which saves a start of Python, and gives its address."""
    with ExitStack() as stack:

        def start(run=None):
            folder = run and RunFolder(run if isinstance(run, Path) else store.path / "runs" / run)
            listener = socket.create_server(("127.0.0.1", 0))
            address = address_to_open(listener, "token", folder)
            ended = threading.Event()
            stopped = partial(trio.to_thread.run_sync, ended.wait, abandon_on_cancel=True)
            dashboard = Dashboard(store, "token", folder)
            thread = stack.enter_context(ThreadPoolExecutor(1))
            stack.callback(
                thread.submit(trio.run, serve_until, stopped, dashboard, listener).result
            )
            stack.callback(ended.set)
            return address

        yield start


@pytest.fixture
def ui_command(teamflow, store):
    """Starts `teamflow ui`, and gives its address. It must end cleanly at Ctrl-C."""
    started = []

    def start(*arguments):
        started.append(teamflow.start("ui", *arguments))
        return started[-1].stdout.readline().strip()

    yield start
    for process in started:
        process.send_signal(signal.SIGINT)
        assert teamflow.finish(process).code == 0


@pytest.fixture
def views(page, ui, tmp_path):
    """`for _ in views(folder)` opens a run in the dashboard, and then in its HTML report."""

    def views(folder):
        page.goto(ui(folder))
        yield "dashboard"
        report = tmp_path / "report.html"
        report.write_text(render(StoredRun(RunFolder(folder))))
        page.goto(report.as_uri())
        yield "report"

    return views
