"""Talking to the edge over HTTP, with the standard library alone."""

import hmac
import http.client
import selectors
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec

from hacasdm_runtime.config.keys import EDGE_NAME
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.updates.assignment import MAX_ASSIGNMENT_BYTES, SignedAssignment
from hacasdm_runtime.updates.stored import read_json

PLAIN_HOST = "127.0.0.1"
"""The one address at which the edge speaks without TLS."""
PIECE_BYTES = 256 << 10
"""How much of a file one request carries."""

NOTE_CHARACTERS = 300

Role = Literal["drone", "viewer"]


class EdgeError(OSError):
    """The edge is out of reach, or has refused."""


def access_key(secret: bytes, role: Role) -> str:
    """What a request must bear. A viewer's only reads, and neither gives the swarm's secret away."""
    return hmac.digest(secret, f"hacasdm edge 1 {role}".encode(), "sha256")[:16].hex()


class EdgeClient:
    """One connection to a site's edge, made again whenever it breaks. Use it from one thread."""

    def __init__(self, site: Site, role: Role, timeout_s: float = 10.0) -> None:
        host, port = site.link.edge
        self._name = f"the edge at {host}:{port}"
        self._headers = {"Authorization": f"Bearer {access_key(site.keys.secret, role)}"}
        self._connection = _Connection(host, port, timeout_s, site.keys.edge_certificate)

    def close(self) -> None:
        """Hang up."""
        self._connection.close()

    def assignment(self) -> SignedAssignment | None:
        """The newest assignment, unchecked. None if nothing was ever published."""
        return self._assignment(self.request("GET", "/v1/assignment", MAX_ASSIGNMENT_BYTES))

    def check_in(self, drone_id: int, note: str) -> SignedAssignment | None:
        """`assignment` for a drone, which says how its update stands."""
        body = msgspec.json.encode({"note": note[:NOTE_CHARACTERS]})
        return self._assignment(self.request("POST", f"/v1/drones/{drone_id}", MAX_ASSIGNMENT_BYTES, body))

    def piece(self, path: str, start: int, size: int) -> bytes:
        """Up to `size` bytes of a file, and at least one. If the line is cut, what came before that."""
        with self._exchange("GET", path, None, {"Range": f"bytes={start}-{start + size - 1}"}) as response:
            if response.status != http.client.PARTIAL_CONTENT or not (content := response.read(size)):
                raise EdgeError("it sent no part of the file")
            return content

    def request(self, method: str, path: str, most_bytes: int, body: bytes | None = None) -> bytes:
        """The body of the reply."""
        with self._exchange(method, path, body, {}) as response:
            content = response.read(most_bytes + 1)
            if len(content) > most_bytes or response.length:
                raise EdgeError("its reply is too long, or cut short")
            return content

    def _assignment(self, content: bytes) -> SignedAssignment | None:
        return read_json(content, SignedAssignment | None, self._name)  # type: ignore[arg-type]

    @contextmanager
    def _exchange(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str]
    ) -> Iterator[http.client.HTTPResponse]:
        try:
            self._connection.drop_if_ended()
            self._connection.request(method, path, body, self._headers | headers)
            with self._connection.getresponse() as response:
                if response.status >= http.client.MULTIPLE_CHOICES:
                    reason = "".join(filter(str.isprintable, response.read(200).decode(errors="ignore")))
                    raise EdgeError(f"refused with {response.status}: {reason}")
                yield response
                if not response.isclosed():
                    self.close()
        except (OSError, http.client.HTTPException) as error:
            self.close()
            raise EdgeError(f"{self._name}: {getattr(error, 'strerror', None) or error}") from None


class _Connection(http.client.HTTPConnection):
    """Trusts no certificate but the site's own."""

    def __init__(self, host: str, port: int, timeout_s: float, certificate: bytes) -> None:
        super().__init__(host, port, timeout_s)
        self._certificate = certificate

    def drop_if_ended(self) -> None:
        """The edge hangs up on an idle connection. Between requests, nothing else makes one readable."""
        if self.sock:
            with selectors.DefaultSelector() as selector:
                selector.register(self.sock, selectors.EVENT_READ)
                ended = selector.select(0)
            if ended:
                self.close()

    def connect(self) -> None:
        super().connect()
        if self.host != PLAIN_HOST:
            pinned = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            pinned.minimum_version = ssl.TLSVersion.TLSv1_3
            pinned.load_verify_locations(cadata=self._certificate.decode())
            self.sock = pinned.wrap_socket(self.sock, server_hostname=EDGE_NAME)
