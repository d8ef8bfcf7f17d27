"""A swarm's aircraft, emulated: PyBullet bodies under emulated autopilots."""

import math

import numpy as np

from hacasdm_runtime.agent.firmware import KINDS
from hacasdm_runtime.link.transports import open_link
from hacasdm_sitl.autopilot.firmware import make_autopilot, parameters_for
from hacasdm_sitl.harness.bodies import Bodies
from hacasdm_sitl.harness.faults import JUMP_M, LOW_CHARGE, WITHOUT_RTK_M
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.physics.bullet import STEP_S


class EmulatedAircraft(Bodies):
    """An `aircraft.Aircraft`."""

    def __init__(self, episode: Episode, settings: Settings, random: np.random.Generator) -> None:
        self._gcs = open_link(settings.gcs) if settings.gcs else None
        super().__init__(episode, settings, random, STEP_S)
        fleet, kinds = (
            episode.fleet,
            self._kinds(list(KINDS) if settings.autopilot == "mixed" else [settings.autopilot]),
        )
        self.autopilots = [
            make_autopilot(kind, drone.id, sensors, parameters_for(kind, fleet.vehicle(index), settings.stock))
            for index, (kind, drone, sensors) in enumerate(zip(kinds, fleet.drones, self.sensors, strict=True))
        ]
        self._ports = [pilot.open_port() for pilot in self.autopilots]
        self._gcs_ports = [(pilot, pilot.open_port(onboard=False)) for pilot in self.autopilots if self._gcs]
        self.description = f"emulated: {self._describe([pilot.NAME for pilot in self.autopilots], settings.stock)}"

    def take(self, index: int) -> bytes:
        return b"".join(self._ports[index].take())

    def give(self, index: int, data: bytes) -> None:
        self.autopilots[index].receive(self._ports[index], data)

    def advance(self, dt: float) -> None:
        if self._gcs:
            heard = self._gcs.read()
            for pilot, port in self._gcs_ports:
                pilot.receive(port, heard)
                self._gcs.send(b"".join(port.take()))
        for pilot in self.autopilots:
            pilot.steer(dt)
        self._world.advance(dt, self._blow(dt))
        for pilot in self.autopilots:
            pilot.step(dt)

    def strike(self, kind: str, index: int) -> None:
        """Inject one of `faults.IN_THE_AUTOPILOT`."""
        pilot, bearing = self.autopilots[index], self._random.uniform(0, math.tau)
        match kind:
            case "gps-jump":
                pilot.follow_receiver((JUMP_M * math.cos(bearing), JUMP_M * math.sin(bearing), 0.0))
            case "gps-loss":
                pilot.estimator.lose_satellites(bearing)
            case "accuracy":
                pilot.estimator.gnss.lose_rtk(WITHOUT_RTK_M, bearing)
            case "battery":
                pilot.drain_battery(LOW_CHARGE)
            case "pilot":
                pilot.hand_to_pilot()
            case "reboot":
                pilot.reboot()

    def close(self) -> None:
        self._world.close()
        if self._gcs:
            self._gcs.close()
