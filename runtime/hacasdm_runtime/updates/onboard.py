"""Where updates meet the control loop: what bars a start, and when the drone may switch bundles."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hacasdm_runtime.agent.core import Agent
from hacasdm_runtime.decision.layout import CONTROL_HZ
from hacasdm_runtime.updates.updater import Updater

PROVEN_TICKS = CONTROL_HZ
"""An agent that has ticked this often has started well."""


class Handover:
    """Called before each of one agent's ticks. It waits for no disk and no network."""

    def __init__(self, agent: Agent, updater: Updater) -> None:
        self._agent, self._updater, self._ticks = agent, updater, 0
        self._confirming = threading.Thread(target=updater.shelf.confirm)
        agent.barred = updater.barred

    def __call__(self, now_s: float) -> bool:
        """Whether the agent should now make way for one on the assigned bundle."""
        agent, updater = self._agent, self._updater
        self._ticks += 1
        if self._ticks == PROVEN_TICKS:
            self._confirming.start()
        agent.barred = updater.barred
        peers_fly = any(state.airborne for state in agent.team.present(now_s).values())
        updater.quiet = not (agent.in_control or agent.telemetry.armed or peers_fly)
        proven = self._ticks > PROVEN_TICKS and not self._confirming.is_alive()
        return updater.ready and proven and agent.is_disarmed(now_s)


@contextmanager
def in_background(updater: Updater) -> Iterator[None]:
    """Run the updater on its own thread."""
    threading.Thread(target=updater.run, daemon=True).start()
    try:
        yield
    finally:
        updater.stop()
