"""Who may ask the edge for what, and how much."""

import hmac
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from hacasdm_runtime.edge.pages import build_page
from hacasdm_runtime.updates.client import Role, access_key

MAX_BODY_BYTES = 1 << 20
REQUESTS_PER_S = 500
"""From one address, with twice as many at once."""
MAX_CONNECTIONS = 512
STRANGER_S = 5.0
"""How long a connection may stay open without a request that bears a key."""
REQUEST_S = 60.0
"""How long a request's body may take to arrive."""

_NO_KEY = "This needs the site's key. `hacasdm edge serve` prints the page's address with it."

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Gate:
    """Every request passes `admit`. A viewer may only read."""

    def __init__(self, secret: bytes) -> None:
        self._keys: dict[Role, bytes] = {role: access_key(secret, role).encode() for role in ("drone", "viewer")}
        self._rested_s: dict[str | None, float] = {}  # by address: when its past requests will have been paid for
        self._opened_s: dict[web.RequestHandler, float] = {}  # infinite once a key has been shown

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Refuse a request without a key or over a limit, before any of its body is read."""
        role, now_s = self._role(request), time.monotonic()
        if role is None:
            return _ask_for_key(request)
        self._opened_s[request.protocol] = float("inf")
        if role == "viewer" and request.method not in ("GET", "HEAD"):
            return _refusal(web.HTTPForbidden.status_code, "the viewer's key only reads")
        if (request.content_length or 0) > MAX_BODY_BYTES:
            return _refusal(web.HTTPRequestEntityTooLarge.status_code, f"a body may have {MAX_BODY_BYTES} bytes")
        rested_s = max(self._rested_s.get(request.remote, now_s), now_s) + 1 / REQUESTS_PER_S
        if rested_s > now_s + 2:
            text = f"over {REQUESTS_PER_S} requests a second from one address"
            return _refusal(web.HTTPTooManyRequests.status_code, text, {"Retry-After": "2"})
        self._rested_s[request.remote] = rested_s
        return await handler(request)

    def sweep(self, connections: list[web.RequestHandler]) -> None:
        """Close the connections that have shown no key in time, and past the limit, strangers first. Call it often."""
        now_s = time.monotonic()
        self._opened_s = {connection: self._opened_s.get(connection, now_s) for connection in connections}
        self._rested_s = {address: rested_s for address, rested_s in self._rested_s.items() if rested_s > now_s}
        for place, connection in enumerate(sorted(connections, key=self._opened_s.__getitem__, reverse=True)):
            if place >= MAX_CONNECTIONS or now_s - self._opened_s[connection] > STRANGER_S:
                connection.force_close()

    def _role(self, request: web.Request) -> Role | None:
        """The key is a bearer token, or for the page itself, which a browser must open, in the address."""
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not key and request.path == "/":
            key = request.query.get("key", "").strip()
        shown = key.encode(errors="replace")
        return next((role for role, expected in self._keys.items() if hmac.compare_digest(shown, expected)), None)


def _ask_for_key(request: web.Request) -> web.Response:
    """A person who opened the page gets a form, since a key is easily mistyped on a phone."""
    text, headers = build_page("key.html") if request.path == "/" else (_NO_KEY, {})
    return _refusal(web.HTTPUnauthorized.status_code, text, headers | {"WWW-Authenticate": "Bearer"})


def _refusal(status: int, text: str, headers: dict[str, str] | None = None) -> web.Response:
    response = web.Response(status=status, text=text, headers=headers)
    response.force_close()
    return response
