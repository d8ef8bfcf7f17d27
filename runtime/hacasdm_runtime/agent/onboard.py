"""The thin loop that puts an agent on real links and the real clock."""

import contextlib
import gc
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator

from hacasdm_runtime.agent.core import Agent
from hacasdm_runtime.agent.flight import STEERED
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.link.packets import describe
from hacasdm_runtime.link.radio import Radio
from hacasdm_runtime.link.transports import Transport, wait

HUNG_S = 0.35
STOPPING_S = 6.0

log = logging.getLogger(__name__)


def run_agent(
    agent: Agent,
    link: Transport,
    camera: Transport | None,
    radio: Radio,
    stop: threading.Event,
    make_way: Callable[[float], bool] | None = None,
) -> None:
    """Run until `stop` is set, and then until the vehicle is left hovering. The agent's clock is `time.monotonic`.

    `make_way(now_s)` is asked before each tick, and ends the run at once by saying so.
    """
    sensors = [link, *([camera] if camera else [])]
    gc.freeze()  # a full collection of all that was imported would take several ticks
    with _Watchdog(agent, link) as watchdog:
        log.info("ready")
        _notify_systemd(b"READY=1")
        tick_s, give_up_s, shown = time.monotonic(), float("inf"), (agent.phase, agent.note)
        while True:
            # Waking costs more than reading. Peers' packets carry their own times, so in flight they wake nobody.
            ready = wait(sensors if agent.setpoint else [*sensors, radio.transport], tick_s - time.monotonic())
            due = time.monotonic() >= tick_s  # a link that is down is tried again at each tick
            if (due or link in ready) and (data := link.read()):
                agent.receive_autopilot(data, time.monotonic())
            if camera and (due or camera in ready) and (data := camera.read()):
                agent.receive_camera(data, time.monotonic())
            radio.serve(agent.receive_radio)
            if not due:
                continue
            now_s = time.monotonic()
            if stop.is_set() and give_up_s == float("inf"):
                give_up_s = now_s + STOPPING_S
                agent.stop(now_s)
            if make_way and make_way(now_s):
                return
            output = agent.tick(now_s)
            link.send(output.autopilot)
            radio.send(output.peers + output.edge)
            watchdog.ticked_s = now_s
            if (agent.phase, agent.note) != shown:
                shown = agent.phase, agent.note
                log.info("%s", describe(*shown))
            if now_s > give_up_s or (give_up_s < float("inf") and not agent.in_control):
                return
            tick_s = max(tick_s + TICK_S, now_s + TICK_S / 2)


@contextlib.contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """An event that SIGTERM, SIGINT and SIGHUP set, instead of ending the process with the vehicle under way."""
    stop = threading.Event()
    numbers = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    before = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


class _Watchdog:
    """Stops the vehicle when the loop hangs or fails, sooner than the autopilot's time-out would."""

    def __init__(self, agent: Agent, link: Transport) -> None:
        self.ticked_s = time.monotonic()
        self._agent, self._link = agent, link
        self._still = agent.autopilot.setpoint_frame(0.0)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "_Watchdog":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._brake()

    def _watch(self) -> None:
        while not self._done.wait(max(self.ticked_s + HUNG_S - time.monotonic(), TICK_S)):
            if time.monotonic() - self.ticked_s < HUNG_S:
                _notify_systemd(b"WATCHDOG=1")
            else:
                self._brake()

    def _brake(self) -> None:
        if self._agent.in_control and (self._agent.phase in STEERED or self._agent.setpoint):
            self._link.send(self._still)


def _notify_systemd(state: bytes) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
            notices.sendto(state, socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
