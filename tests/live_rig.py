"""The bench's aircraft and agents on loopback links, in real time."""

import contextlib
import threading
import time
from dataclasses import replace

from rig import NO_TREES, Aircraft, constant_bundle, free_port, straight_site

from hacasdm_runtime.agent.core import Agent
from hacasdm_runtime.agent.onboard import run_agent
from hacasdm_runtime.config.site import Link
from hacasdm_runtime.link.radio import Radio
from hacasdm_runtime.link.transports import Udp


def field_site(drones):
    addresses = {drone: ("127.0.0.1", free_port()) for drone in range(drones + 1)}
    return replace(straight_site(drones, length_m=300, height_m=1.5), link=Link(addresses, addresses.pop(0)))


@contextlib.contextmanager
def in_thread(work):
    stop = threading.Event()
    thread = threading.Thread(target=work, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def powered(aircraft, read, write, write_scan):
    """Run an aircraft in real time."""

    def work(stop):
        step_s = time.monotonic()
        while not stop.wait((step_s := step_s + 0.05) - time.monotonic()):
            aircraft.pilot.receive(aircraft.port, read())
            telemetry, scan = aircraft.step(0.05)
            write(telemetry)
            write_scan(scan)

    return in_thread(work)


@contextlib.contextmanager
def flying_in_process(site, index, bundle=None, trees=NO_TREES):
    aircraft = Aircraft(site, index, "px4", site.route.start_slots()[index] * (1, 1, 0), trees)
    agent, radio = Agent(site, index + 1, bundle or constant_bundle(), time.monotonic()), Radio(site.link, index + 1)
    with (
        radio.transport,
        Udp(("127.0.0.1", 0)) as link,
        Udp(None, [link.address]) as far_end,
        powered(aircraft, far_end.read, far_end.send, far_end.send),
        in_thread(lambda stop: run_agent(agent, link, None, radio, stop)),
    ):
        yield aircraft, agent
