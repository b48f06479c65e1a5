"""The dashboard's routes: the page, the changes that it follows, and a person's requests."""

import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import trio
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from teamflow.errors import TeamflowError
from teamflow.store.runs.layout import RunFolder, Store
from teamflow.store.runs.reader import StoredRun
from teamflow.web import acts
from teamflow.web.auth import SECURITY_HEADERS, TokenAuth
from teamflow.web.feeds import Feed, RunFeed, RunListFeed
from teamflow.web.page.diff_view import DiffView
from teamflow.web.page.document import build_page, to_json
from teamflow.web.page.run_view import RunView
from teamflow.web.page.task_view import TaskView
from teamflow.web.reviewed_checkout import ReviewedCheckout


class Dashboard:
    """The ASGI app for a store's runs, and for `extra_run`, which may lie outside the store.

    Setting `closing` ends each stream of changes, once it has sent the last state.
    """

    def __init__(self, store: Store, token: str, extra_run: RunFolder | None = None) -> None:
        self._store = store
        self._extra_run = extra_run
        self.closing = trio.Event()
        self.app = Starlette(
            routes=[
                Route("/", self._page),
                Route("/changes", self._changes),
                Route("/act", self._act, methods=["POST"]),
                WebSocketRoute("/socket", self._socket),
            ],
            middleware=[Middleware(TokenAuth, token)],
        )

    async def _page(self, request: Request) -> Response:
        return HTMLResponse(build_page(), headers=SECURITY_HEADERS)

    async def _changes(self, request: Request) -> Response:
        """Server-sent events about a task, a run or the list of runs, as the query asks."""

        async def events() -> AsyncIterator[str]:
            yield "retry: 1000\n\n"
            async for changes in self._follow(request):
                yield f"data: {changes}\n\n"

        return StreamingResponse(events(), 200, SECURITY_HEADERS, "text/event-stream")

    async def _socket(self, socket: WebSocket) -> None:
        """The same changes, for the page. A browser allows all its tabs only six event streams."""
        await socket.accept()
        async with trio.open_nursery() as nursery:

            async def end_when_closed() -> None:
                await socket.receive()  # The page sends nothing else.
                nursery.cancel_scope.cancel()

            nursery.start_soon(end_when_closed)
            with suppress(WebSocketDisconnect):
                async with aclosing(self._follow(socket)) as news:
                    async for changes in news:
                        await socket.send_text(changes)
                await socket.close()
            nursery.cancel_scope.cancel()

    async def _follow(self, connection: HTTPConnection) -> AsyncGenerator[str]:
        # Nothing queues up for a slow browser: its next message holds all that it missed.
        feed = self._feed_for(connection.query_params)
        is_last = False
        while not is_last:
            is_last = self.closing.is_set()
            started = time.monotonic()
            changes = await trio.to_thread.run_sync(feed.read, is_last)
            if changes:
                yield to_json(changes)
            # Resting as long as the read took leaves the run at least half of the processor.
            seconds_spent = time.monotonic() - started
            with trio.move_on_after(max(feed.interval, seconds_spent)):
                await self.closing.wait()

    def _feed_for(self, query: Mapping[str, str]) -> Feed:
        if not query.get("run"):
            return RunListFeed(self._folders)
        find_folder = partial(self._folder, query["run"])
        if query.get("task"):
            return RunFeed(find_folder, partial(TaskView, task=query["task"]), reads_logs=True)
        if query.get("patches"):
            return RunFeed(find_folder, partial(DiffView, task=query["patches"]))
        return RunFeed(find_folder, lambda run: RunView(run, ReviewedCheckout(run)))

    async def _act(self, request: Request) -> Response:
        status = 200
        try:
            asked = json.loads(await request.body())
            reply = await trio.to_thread.run_sync(self._carry_out, asked)
        except (TeamflowError, OSError, ValueError) as error:
            status = 400
            reply = {"error": str(error)}
        return Response(to_json(reply), status, SECURITY_HEADERS, "application/json")

    def _carry_out(self, asked: Any) -> dict[str, str]:
        match asked:
            case {"run": str(run_id)}:
                return acts.carry_out(asked, StoredRun(self._folder(run_id)), self._store)
        raise TeamflowError(acts.NOT_UNDERSTOOD)

    def _folder(self, run_id: str) -> RunFolder:
        # The id comes from the browser, so it is looked up and never made into a path.
        if folder := self._folders().get(run_id):
            return folder
        raise TeamflowError(f"No run '{run_id}' in {self._store.path}.")

    def _folders(self) -> dict[str, RunFolder]:
        folders = {folder.path.name: folder for folder in self._store.runs()}
        if self._extra_run and self._extra_run.path.exists():
            folders[self._extra_run.path.name] = self._extra_run
        return folders
