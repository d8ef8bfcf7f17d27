"""All that `hacasdm fly` runs: one agent after another, each with its log, and the updater beside them."""

import gc
import logging
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from hacasdm_runtime.agent.core import Agent, Options
from hacasdm_runtime.agent.logs import LogFolder
from hacasdm_runtime.agent.onboard import run_agent
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.decision.layout import CONTROL_HZ
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.link.radio import Radio
from hacasdm_runtime.link.tlog import TlogWriter
from hacasdm_runtime.link.transports import Transport
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.updates.shelf import Shelf
from hacasdm_runtime.updates.updater import Updater

PROVEN_TICKS = CONTROL_HZ
"""An agent that has ticked this often has started well on its bundle."""

log = logging.getLogger(__name__)


class Disk(NamedTuple):
    """Where a companion keeps its files."""

    logs: Path
    log_limit_bytes: int
    models: Path | None  # None: it takes no updates, and uploads no logs


def run_companion(
    site: Site,
    drone_id: int,
    installed: Bundle,
    options: Options,
    links: tuple[Transport, Transport | None, Radio],
    disk: Disk,
    stop: threading.Event,
) -> None:
    """Fly on the autopilot's, the camera's and the swarm's `links` until `stop` is set, as `run_agent` does."""

    def make_agent(bundle: Bundle) -> Agent:
        return Agent(site, drone_id, bundle, time.monotonic(), options=options)

    def fly(agent: Agent, handover: "Handover | None" = None) -> None:
        with ExitStack() as stack:
            try:
                folder = stack.enter_context(closing(LogFolder(disk.logs, drone_id, disk.log_limit_bytes)))
                agent.record(TlogWriter(folder, time.time()))
            except OSError as error:
                advice = "there will be no flight log. Choose another folder with --logs"
                log.warning("%s: %s; %s", disk.logs, error.strerror, advice)
            run_agent(agent, *links, stop, handover)

    if disk.models is None:
        installed.check_fleet(site.fleet)
        fly(make_agent(installed))
        return
    shelf = Shelf(disk.models / f"drone{drone_id}", site, drone_id, installed)
    updater = Updater(shelf, disk.logs, options.backend)
    agent = shelf.start(make_agent)
    threading.Thread(target=updater.run, daemon=True).start()
    try:
        while True:
            fly(agent, Handover(agent, updater))
            if stop.is_set():
                return
            agent = shelf.start(make_agent)
            gc.unfreeze()
            gc.collect()  # the last agent
    finally:
        updater.stop()


class Handover:
    """Where updates meet the control loop. While anything flies, it waits for no disk and no network."""

    def __init__(self, agent: Agent, updater: Updater) -> None:
        self._agent, self._updater, self._ticks = agent, updater, 0
        self._confirming = threading.Thread(target=updater.shelf.confirm)

    def __call__(self, now_s: float) -> bool:
        """Call it before each tick. True once the shelf has switched, and the agent must make way for a new one."""
        agent, updater = self._agent, self._updater
        self._ticks += 1
        if self._ticks == PROVEN_TICKS:
            self._confirming.start()
        agent.bar(updater.barred, now_s)
        updater.quiet = not agent.anyone_flies(now_s)
        known_disarmed = updater.quiet and agent.phase in (Phase.WAITING, Phase.LANDED)
        proven = self._ticks > PROVEN_TICKS and not self._confirming.is_alive()
        return known_disarmed and proven and updater.ready and updater.switch()
