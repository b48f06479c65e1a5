"""Calls a forge's API, with paging, redirects, waits for rate limits, and no repeated writes."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from itertools import count
from typing import Any

import httpx

from teamflow import __version__
from teamflow.errors import TeamflowError, describe_error
from teamflow.forges.contract import ForgeError
from teamflow.text import one_line

_MOST_TRIES = 3
_MOST_REDIRECTS = 5
_MOST_SECONDS_WAITED = 180  # for rate limits, in all
_USUAL_RATE_LIMIT_SECONDS = 60
_PROXY_VARIABLES = "HTTPS_PROXY, HTTP_PROXY and ALL_PROXY"


@dataclass(frozen=True)
class ForgeApi:
    """What differs between the forges' APIs, for a client."""

    name: str
    url_variable: str  # The environment variable that holds its address.
    hints: Mapping[int, str]  # What the user can do about each HTTP status.
    quick_writes: float = math.inf  # After this many, writes go a second apart.


class ForgeClient:
    """A connection to the API. A call that fails for a temporary reason is tried again."""

    def __init__(
        self, api: ForgeApi, url: str, headers: Mapping[str, str], tell: Callable[[str], None]
    ) -> None:
        self._api = api
        self._tell = tell
        self._seconds_waited = 0.0
        self._writes = 0
        headers = {**headers, "User-Agent": f"teamflow/{__version__}"}
        try:
            self._http = httpx.Client(base_url=url, headers=headers, timeout=60)
        except (httpx.InvalidURL, ValueError) as error:
            raise TeamflowError(
                f"An address can't be used: {error}. Check {api.url_variable}, and "
                f"{_PROXY_VARIABLES}, which take http://, https://, socks5:// or socks5h://."
            ) from error
        except OSError as error:
            path = os.environ.get("SSL_CERT_FILE", "")
            raise TeamflowError(
                f"SSL_CERT_FILE must name a file of PEM certificates, but is '{path}'. "
                f"{describe_error(error)}"
            ) from error

    def close(self) -> None:
        self._http.close()

    def get(self, path: str) -> Any:
        return self._read_json(self._send_with_retries("GET", path))

    def get_all(self, path: str, **query: str) -> Iterator[dict[str, Any]]:
        """The items of a list, from all its pages."""
        # Pages are counted, and their links not followed, so the token goes to one address only.
        for page in count(1):
            params = {**query, "per_page": 100, "page": page}
            response = self._send_with_retries("GET", path, params=params)
            yield from self._read_json(response)
            if "next" not in response.links:
                return

    def send(self, method: str, path: str, body: dict[str, Any]) -> Any:
        """Make a call that does no harm if it is made twice, and return the answer."""
        return self._read_json(self._send_with_retries(method, path, json=body))

    def create(self, path: str, body: dict[str, Any], find_created: Callable[[], Any]) -> Any:
        """POST, and return the answer.

        A call that failed may still have worked, so `find_created` looks before any other try.
        If it finds something, that is returned instead.
        """
        tries = 0
        while True:
            tries += 1
            try:
                return self._read_json(self._send("POST", path, json=body))
            except ForgeError as error:
                is_conflict = error.status == HTTPStatus.CONFLICT
                may_have_worked = error.is_temporary or error.is_about_content or is_conflict
                if may_have_worked and (created := find_created()):
                    return created
                _pause_or_raise(error, tries)

    def _send_with_retries(self, method: str, path: str, **options: Any) -> httpx.Response:
        tries = 0
        while True:
            tries += 1
            try:
                return self._send(method, path, **options)
            except ForgeError as error:
                _pause_or_raise(error, tries)

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Make one call, waiting out any rate limit that refuses it."""
        if method != "GET":
            self._writes += 1
            if self._writes > self._api.quick_writes:
                time.sleep(1)
        while True:
            response = self._follow_redirects(self._http.build_request(method, path, **options))
            seconds = _rate_limit_seconds(response)
            if seconds is not None:
                self._wait_for_rate_limit(seconds)
            elif response.is_success:
                return response
            else:
                raise self._refusal(method, path, response)

    def _follow_redirects(self, request: httpx.Request) -> httpx.Response:
        """A renamed repository redirects. httpx would turn a POST into a GET on the way."""
        for _ in range(_MOST_REDIRECTS):
            response = self._exchange(request)
            if response.next_request is None:
                break
            url = response.next_request.url
            if (url.scheme, url.netloc) != (request.url.scheme, request.url.netloc):
                raise ForgeError(
                    f"{self._api.name} redirects to {url.scheme}://{url.netloc.decode()}, where "
                    f"the token is not sent. If that is right, put it in {self._api.url_variable}.",
                    response.status_code,
                )
            request.url = url
        return response

    def _exchange(self, request: httpx.Request) -> httpx.Response:
        try:
            return self._http.send(request)
        except httpx.HTTPError as error:
            message = f"Can't reach {self._http.base_url}: {error!r}."
            if "CERTIFICATE_VERIFY_FAILED" in message:
                message += " Set SSL_CERT_FILE to a file with your certificate authority."
            raise ForgeError(message) from error

    def _wait_for_rate_limit(self, seconds: float) -> None:
        name = self._api.name
        if self._seconds_waited + seconds > _MOST_SECONDS_WAITED:
            message = f"{name}'s rate limit holds for another {seconds:.0f}s. Try again then."
            raise ForgeError(message, HTTPStatus.TOO_MANY_REQUESTS)
        self._tell(f"Waiting {seconds:.0f}s for {name}'s rate limit.")
        self._seconds_waited += seconds
        time.sleep(seconds)

    def _read_json(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            message = f"{response.url} did not answer with JSON. Check {self._api.url_variable}."
            raise ForgeError(message, response.status_code) from None

    def _refusal(self, method: str, path: str, response: httpx.Response) -> ForgeError:
        status = response.status_code
        message = f"{self._api.name} answered {method} {path} with {status}: {_reason(response)}."
        if status in self._api.hints:
            message += f" {self._api.hints[status]}"
        return ForgeError(message, status)


def _pause_or_raise(error: ForgeError, tries: int) -> None:
    if not error.is_temporary or tries == _MOST_TRIES:
        raise error
    time.sleep(tries)


def _rate_limit_seconds(response: httpx.Response) -> float | None:
    """How long to wait, if a rate limit is why the call was refused."""
    status = response.status_code
    is_spent = response.headers.get("x-ratelimit-remaining") == "0"
    # GitHub's GraphQL refuses under a 200. In anybody's text, these quotes would be escaped.
    is_refused_query = is_spent and '"errors":' in response.text
    if status not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS) and not is_refused_query:
        return None
    retry_after = response.headers.get("retry-after", "")
    if retry_after.isdecimal():
        return max(int(retry_after), 1)
    reset_time = response.headers.get("x-ratelimit-reset", "")
    if is_spent and reset_time.isdecimal():
        return max(int(reset_time) - time.time(), 1)
    if status == HTTPStatus.TOO_MANY_REQUESTS or "rate limit" in response.text.lower():
        return _USUAL_RATE_LIMIT_SECONDS
    return None


def _reason(response: httpx.Response) -> str:
    try:
        answer = response.json()
        parts = [answer.get("message") or answer["error"], *answer.get("errors", ())]
    except (AttributeError, KeyError, TypeError, ValueError):
        return response.reason_phrase
    return one_line("; ".join(map(str, parts)), 400).rstrip(".")
