"""Lets in only the person who was given the address: no other user, and no other site's page."""

import re
import secrets

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # The page carries the rest itself.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Any port passes, so that a forwarded one works. Another name is a site aimed at loopback.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")


class TokenAuth:
    """ASGI middleware that refuses a request with the wrong host, origin or token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            reason = self._reason_to_refuse(HTTPConnection(scope))
            if reason:
                # Hypercorn takes no further request after a refused WebSocket.
                headers = SECURITY_HEADERS | {"Connection": "close"}
                refusal = PlainTextResponse(reason, 403, headers)
                await refusal(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _reason_to_refuse(self, request: HTTPConnection) -> str | None:
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return "The dashboard answers only at 127.0.0.1 or localhost."
        origin = request.headers.get("origin")
        if origin is not None and origin != f"http://{host}":
            return "The dashboard answers only its own page."
        # The token is never a cookie, which a browser would send to this machine's other ports.
        token = request.query_params.get("token", "")
        if not secrets.compare_digest(token.encode(), self._token):
            return "Open the whole address that teamflow printed, with its token."
        return None
