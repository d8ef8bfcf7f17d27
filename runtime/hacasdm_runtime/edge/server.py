"""The edge as one process: skills on the swarm's UDP link, and HTTP on the same address and port over TCP."""

import asyncio
import logging
import ssl
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.edge import DEFAULT_LOG_LIMIT_MIB
from hacasdm_runtime.edge.addresses import page_url
from hacasdm_runtime.edge.gate import MAX_CONNECTIONS, STRANGER_S, Gate
from hacasdm_runtime.edge.routes import make_app
from hacasdm_runtime.edge.state import EdgeState
from hacasdm_runtime.edge.store import Store
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import MIB
from hacasdm_runtime.link.packets import EDGE_ID
from hacasdm_runtime.link.radio import Radio
from hacasdm_runtime.link.transports import wait
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.updates.client import PLAIN_HOST

_LISTEN_S = 0.05
_UPKEEP_S = 0.2
_IDLE_S = 30.0
_CLOSING_S = 0.5

log = logging.getLogger(__name__)


class EdgeServer:
    """Serves a store's site at `site.link.edge`. `installed` is the bundle of the drones that hold no release.

    Any address but 127.0.0.1 speaks TLS, with `edge.key` from `keys_dir`; the page is then on 127.0.0.1 as well.
    """

    def __init__(
        self,
        store: Store,
        installed: Bundle,
        keys_dir: Path | None = None,
        radio: str | None = None,
        baud: int = 921600,
        log_limit_mib: int = DEFAULT_LOG_LIMIT_MIB,
    ) -> None:
        self.site = site = store.site
        host, self._port = site.link.edge
        self._hosts = {host: None if host == PLAIN_HOST else _tls(site, keys_dir), PLAIN_HOST: None}
        self._radio_url, self._baud = radio, baud
        self.state = EdgeState(store, installed, log_limit_mib * MIB, time.monotonic(), time.time())

    @property
    def page_url(self) -> str:
        """The live page for a browser on this computer, with the key that only reads."""
        return page_url(self.site, PLAIN_HOST)

    def serve(self, stop: threading.Event, on_ready: Callable[[], object] = lambda: None) -> None:
        """Run until `stop` is set."""
        radio = Radio(self.site.link, EDGE_ID, self._radio_url, self._baud)
        with radio.transport:
            asyncio.run(self._serve(radio, stop, on_ready))

    @contextmanager
    def running(self) -> Iterator["EdgeServer"]:
        """Serve from a thread, for the length of a `with` block."""
        stop, ready = threading.Event(), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            serving = pool.submit(self.serve, stop, ready.set)
            serving.add_done_callback(lambda _: ready.set())
            try:
                if ready.wait() and not serving.done():
                    yield self
            finally:
                stop.set()
                serving.result()

    async def _serve(self, radio: Radio, stop: threading.Event, on_ready: Callable[[], object]) -> None:
        gate, ending = Gate(self.site.keys.secret), threading.Event()
        runner = web.AppRunner(
            make_app(self.state, gate), access_log=None, logger=_quiet_log(), keepalive_timeout=_IDLE_S,
            shutdown_timeout=_CLOSING_S, lingering_time=1.0, auto_decompress=False,
        )  # fmt: skip
        await runner.setup()
        assert runner.server is not None
        skills = asyncio.create_task(asyncio.to_thread(_serve_link, self.state, radio, ending))
        listeners = []
        try:
            for host, tls in self._hosts.items():
                listeners.append(await _listen(runner.server, host, self._port, tls))
            on_ready()
            while not (stop.is_set() or skills.done()):
                gate.sweep(runner.server.connections)
                await asyncio.to_thread(self.state.refresh, time.monotonic())
                await asyncio.sleep(_UPKEEP_S)
        finally:
            ending.set()
            for listener in listeners:
                listener.close()
            await runner.cleanup()
            await skills
            self.state.save_history()


async def _listen(server: web.Server, host: str, port: int, tls: ssl.SSLContext | None) -> asyncio.Server:
    try:
        return await asyncio.get_running_loop().create_server(
            server, host, port, backlog=MAX_CONNECTIONS, ssl=tls, ssl_handshake_timeout=STRANGER_S if tls else None
        )
    except OSError as error:
        raise InputError(f"{host}:{port}: cannot listen there: {error.strerror}") from None


def _serve_link(state: EdgeState, radio: Radio, ending: threading.Event) -> None:
    """On a thread of its own, so that no transfer and no disk delays a skill."""
    while not ending.is_set():
        wait([radio.transport], _LISTEN_S)
        radio.serve(state.receive)
        radio.send(state.tick(time.monotonic()))


def _tls(site: Site, keys_dir: Path | None) -> ssl.SSLContext:
    if keys_dir is None or not (keys_dir / "edge.key").is_file():
        raise InputError(f"{keys_dir}: no edge.key, which TLS at {site.link.edge[0]} needs; --keys names its folder")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    with tempfile.NamedTemporaryFile() as certificate:  # ssl reads only files
        certificate.write(site.keys.edge_certificate)
        certificate.flush()
        try:
            context.load_cert_chain(certificate.name, keys_dir / "edge.key", password="")
        except ssl.SSLError:
            raise InputError(f"{keys_dir / 'edge.key'}: not the key of this site's edge.crt") from None
    return context


def _quiet_log() -> logging.Logger:
    """aiohttp's log, without the traceback that it gives for each request that is not HTTP."""
    requests = log.getChild("requests")
    requests.filters = [lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))]
    return requests
