"""Serves the dashboard with Hypercorn, so that a fault in one connection ends only that one."""

import socket
import sys
from collections.abc import Awaitable, Callable

import hypercorn.trio.run
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer

from teamflow.text import one_line
from teamflow.web.app import Dashboard


class _ContainedConnection(TCPServer):
    """Hypercorn's own lets any error end the server, as at bytes after a refused WebSocket."""

    async def run(self) -> None:
        try:
            await super().run()
        except Exception as error:
            print(f"The dashboard dropped a connection: {one_line(repr(error))}", file=sys.stderr)


async def serve_until(
    stopped: Callable[[], Awaitable[None]], dashboard: Dashboard, listener: socket.socket
) -> None:
    """Once `stopped` returns, each open page is sent the last state."""

    async def close() -> None:
        await stopped()
        dashboard.closing.set()

    # Hypercorn has no setting for this.
    hypercorn.trio.run.TCPServer = _ContainedConnection  # type: ignore[attr-defined]
    config = Config.from_mapping(bind=f"fd://{listener.detach()}", loglevel="ERROR")
    await hypercorn.trio.serve(dashboard.app, config, shutdown_trigger=close)  # type: ignore[arg-type]
