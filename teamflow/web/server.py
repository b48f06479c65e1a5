"""Runs the dashboard's server, from taking its port to the signal that ends it."""

import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable
from urllib.parse import quote

import trio

from teamflow.errors import TeamflowError
from teamflow.store.runs.layout import RunFolder, Store

_SECONDS_TO_CLOSE = 2.5


def listen(
    store: Store, port: int, announce: Callable[[str], None], run: RunFolder | None = None
) -> None:
    """Serve the store's runs, and `run` wherever it is, until SIGINT or SIGTERM.

    `announce` is given the address to open, as soon as a browser can connect to it.
    """
    trio.run(_serve, _take_port(port), store, announce, run)


def _take_port(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise TeamflowError(
            f"The dashboard can't use port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another, or leave the port out."
        ) from error


async def _serve(
    listener: socket.socket, store: Store, announce: Callable[[str], None], run: RunFolder | None
) -> None:
    token = secrets.token_urlsafe(24)
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        # The kernel already queues connections, so the address needn't wait for the slow imports.
        announce(address_to_open(listener, token, run))
        from teamflow.web.app import Dashboard
        from teamflow.web.connections import serve_until

        async def signalled() -> None:
            await anext(signals)
            _exit_soon()

        await serve_until(signalled, Dashboard(store, token, run), listener)


def address_to_open(listener: socket.socket, token: str, run: RunFolder | None) -> str:
    _, port = listener.getsockname()
    address = f"http://127.0.0.1:{port}/?token={token}"
    if run:
        address += f"#/{quote(run.path.name, safe='')}"
    return address


def _exit_soon() -> None:
    # Hypercorn never gives up a write, so a frozen browser could keep the process for ever.
    timer = threading.Timer(_SECONDS_TO_CLOSE, os._exit, [0])
    timer.daemon = True
    timer.start()
