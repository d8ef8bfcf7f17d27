"""Non-blocking UDP, TCP and serial links, named as pymavlink names them. Each one reconnects by itself."""

import contextlib
import errno
import os
import select
import socket
import time
from collections.abc import Iterable, Iterator
from typing import Any

from hacasdm_runtime.config.address import Address
from hacasdm_runtime.errors import InputError

RECONNECT_S = 1.0
_MOST_CLIENTS = 8
_READ_SIZE = 65536  # about the most that one call takes in, so that a flood cannot hold up the control loop
_DATAGRAM_COST = 64  # what each datagram counts against that, beyond its length


class Transport:
    """A byte pipe that never blocks and never raises once open. What cannot be sent now is dropped."""

    def receive(self) -> Iterator[tuple[bytes, Address | None]]:
        """What has arrived, each piece with its sender where the link has several."""
        raise NotImplementedError

    def send(self, data: bytes, address: Address | None = None) -> None:
        """Send to `address`, or else to whoever is at the other end."""
        raise NotImplementedError

    def fileno(self) -> int:
        """The descriptor to wait on, or -1 while the link is down."""
        raise NotImplementedError

    def close(self) -> None:
        """Release the port or device."""
        raise NotImplementedError

    def read(self) -> bytes:
        """All that has arrived."""
        return b"".join(data for data, _ in self.receive())

    def __enter__(self) -> "Transport":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Udp(Transport):
    """Listens on `local`. Sends to `remotes`, or without any to the last few addresses that it has heard."""

    def __init__(self, local: Address | None, remotes: Iterable[Address] = ()) -> None:
        self._remotes = dict.fromkeys(_resolve(remote) for remote in remotes)
        self._learns = not self._remotes
        if local is None:
            local = ("127.0.0.1" if all(host.startswith("127.") for host, _ in self._remotes) else "", 0)
        self._socket = _bound_socket(socket.SOCK_DGRAM, local)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)

    @property
    def address(self) -> Address:
        """Where it listens."""
        return self._socket.getsockname()

    def receive(self) -> Iterator[tuple[bytes, Address | None]]:
        budget = _READ_SIZE
        while budget > 0:
            try:
                data, sender = self._socket.recvfrom(_READ_SIZE)
            except OSError:
                return
            budget -= len(data) + _DATAGRAM_COST
            if self._learns:
                self._remotes.pop(sender, None)
                self._remotes[sender] = None
                if len(self._remotes) > _MOST_CLIENTS:
                    del self._remotes[next(iter(self._remotes))]
            yield data, sender

    def send(self, data: bytes, address: Address | None = None) -> None:
        if data:
            for remote in [address] if address else self._remotes:
                with contextlib.suppress(OSError):
                    self._socket.sendto(data, remote)

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()


class _Stream(Transport):
    """A connection that may break, and is then opened again."""

    def __init__(self) -> None:
        self._connection: Any = None
        self._retry_at = 0.0

    def _connect(self) -> Any:
        raise NotImplementedError

    def _is_open(self) -> bool:
        if self._connection is None and time.monotonic() >= self._retry_at:
            self._retry_at = time.monotonic() + RECONNECT_S
            with contextlib.suppress(OSError):
                self._connection = self._connect()
        return self._connection is not None

    def _drop(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def receive(self) -> Iterator[tuple[bytes, Address | None]]:
        if self._is_open() and select.select([self], [], [], 0)[0]:
            try:
                data = os.read(self.fileno(), _READ_SIZE)
            except OSError:
                data = b""
            if data:
                yield data, None
            else:
                self._drop()

    def send(self, data: bytes, address: Address | None = None) -> None:
        if data and self._is_open():
            try:
                os.write(self.fileno(), data)
            except BlockingIOError:
                pass
            except OSError:
                self._drop()

    def fileno(self) -> int:
        return -1 if self._connection is None else self._connection.fileno()

    def close(self) -> None:
        self._drop()


class TcpClient(_Stream):
    """Connects to a server, which need not be up yet."""

    def __init__(self, remote: Address) -> None:
        super().__init__()
        self._remote = _resolve(remote)

    def _connect(self) -> socket.socket:
        connection = _prompt(socket.socket())
        if (error := connection.connect_ex(self._remote)) not in (0, errno.EINPROGRESS):
            connection.close()
            raise OSError(error, os.strerror(error))
        return connection


class TcpServer(_Stream):
    """Serves one client at a time."""

    def __init__(self, local: Address) -> None:
        super().__init__()
        self._listener = _bound_socket(socket.SOCK_STREAM, local)
        self._listener.listen(1)

    def _connect(self) -> socket.socket:
        self._retry_at = 0.0
        return _prompt(self._listener.accept()[0])

    def close(self) -> None:
        super().close()
        self._listener.close()


class Serial(_Stream):
    """A serial device. It must be there at the start, and may be unplugged later."""

    def __init__(self, device: str, baud: int) -> None:
        super().__init__()
        self._device, self._baud = device, baud
        try:
            self._connection = self._connect()
        except (OSError, ValueError, OverflowError) as error:
            raise InputError(f"{device}: cannot open the serial device at {baud} baud: {error}") from error

    def _connect(self) -> Any:
        import serial

        return serial.Serial(self._device, self._baud, timeout=0, write_timeout=0, exclusive=True)


def open_link(url: str, baud: int = 921600) -> Transport:
    """Open `udpin:HOST:PORT` (or `udp:`), `udpout:HOST:PORT`, `tcp:HOST:PORT`, `tcpin:HOST:PORT` or a serial device."""
    scheme, _, place = url.partition(":")
    match scheme.lower():
        case "udpin" | "udp":
            return Udp(parse_address(place, url))
        case "udpout" | "udpbcast":
            return Udp(None, [parse_address(place, url)])
        case "tcp" | "tcpout":
            return TcpClient(parse_address(place, url))
        case "tcpin":
            return TcpServer(parse_address(place, url))
    if url.startswith(("/", ".")):
        return Serial(url, baud)
    raise InputError(f"{url}: not a link. Use udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or /dev/DEVICE")


def parse_address(text: str, source: str) -> Address:
    """Split `HOST:PORT`. `source` names it in the error."""
    host, _, port = text.removeprefix("//").rpartition(":")
    if not (host and port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
        raise InputError(f"{source}: expected HOST:PORT, with a port from 1 to 65535")
    return host, int(port)


def wait(transports: Iterable[Transport], timeout_s: float) -> list[Transport]:
    """Sleep for `timeout_s`, or until some of the links have something to read, and return those."""
    return select.select([link for link in transports if link.fileno() >= 0], [], [], max(timeout_s, 0.0))[0]


def _resolve(address: Address) -> Address:
    """Look the name up now: a look-up in flight could block."""
    try:
        return socket.gethostbyname(address[0]), address[1]
    except (OSError, UnicodeError) as error:
        raise InputError(f"{address[0]}: cannot find this host: {error}") from error


def _bound_socket(kind: int, local: Address) -> socket.socket:
    listener = socket.socket(socket.AF_INET, kind)
    listener.setblocking(False)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
    try:
        listener.bind(local)
    except OSError as error:
        listener.close()
        raise InputError(f"{local[0]}:{local[1]}: cannot listen there: {error.strerror}") from error
    return listener


def _prompt(connection: socket.socket) -> socket.socket:
    connection.setblocking(False)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
