"""What a request must pass before the server spends anything on it."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from fastapi import Request
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from hekla._protocol import ProtocolError

MOST_BODY_BYTES = 2 << 20


def error_response(error: ProtocolError) -> JSONResponse:
    return JSONResponse(error.body, error.status)


def names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def check_size(size: int) -> None:
    if size > MOST_BODY_BYTES:
        raise ProtocolError(413, f"a request may have at most {MOST_BODY_BYTES} bytes", "request_too_large")


async def read_body(request: Request) -> bytes:
    """Also limits one that does not say its size."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check_size(len(body))
    return bytes(body)


class Gate:
    """ASGI middleware. It counts a request until its answer's last byte."""

    def __init__(self, app: ASGIApp, *, on_loopback: bool, api_key: str | None, most_requests: int) -> None:
        self._app, self._on_loopback, self._api_key, self._most_requests = app, on_loopback, api_key, most_requests
        self._requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        counts = request.method == "POST"
        try:
            self._check_sender(request)
            check_size(int(request.headers.get("content-length", 0)))
            if counts and self._requests >= self._most_requests:
                raise ProtocolError(429, f"the server has its limit of {self._most_requests} requests", "queue_full")
        except ProtocolError as error:
            return await error_response(error)(scope, receive, send)
        self._requests += counts
        try:
            return await self._app(scope, receive, send)
        finally:
            self._requests -= counts

    def _check_sender(self, request: Request) -> None:
        # Any web page can have a browser post to loopback, directly or under a name that it has made resolve there.
        host = request.headers.get("host", "")
        if self._on_loopback and not names_loopback(host):
            raise ProtocolError(403, "this server answers only to localhost and to loopback addresses", "invalid_host")
        if self._on_loopback and request.headers.get("origin", f"http://{host}") != f"http://{host}":
            raise ProtocolError(403, "this server answers no other web origin", "invalid_origin")
        given = request.headers.get("authorization", "").encode("latin-1")
        if self._api_key is not None and not secrets.compare_digest(given, f"Bearer {self._api_key}".encode()):
            raise ProtocolError(401, "the API key is missing or wrong", "invalid_api_key")
