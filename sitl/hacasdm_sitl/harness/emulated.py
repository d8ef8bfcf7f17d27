"""A swarm's aircraft, emulated: PyBullet bodies under emulated autopilots, in the course's wind."""

import math
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.link.transports import open_link
from hacasdm_sitl.autopilot.base import Autopilot
from hacasdm_sitl.autopilot.estimator import Estimator
from hacasdm_sitl.autopilot.firmware import make_autopilot
from hacasdm_sitl.harness.faults import JUMP_M, LOW_CHARGE
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.physics.airframe import make_airframes
from hacasdm_sitl.physics.bullet import BulletWorld
from hacasdm_sitl.scoring.flight import Contact
from hacasdm_sitl.world.wind import next_gust

_TREES_ABOVE_CEILING_M = 5.0


class EmulatedAircraft:
    """An `aircraft.Aircraft`. In a mixed swarm, ArduCopter and PX4 take turns down the fleet."""

    def __init__(self, episode: Episode, settings: Settings, random: np.random.Generator) -> None:
        self.episode, self._random = episode, random
        course, route, count = episode.course, episode.course.route, len(episode.fleet.drones)
        self._gcs = open_link(settings.gcs) if settings.gcs else None
        self._airframes = make_airframes([episode.fleet.vehicle(index) for index in range(count)])
        self._airframes["true_accel"] = settings.true_accel_mps2 or 0.0
        height_m = route.above_m - route.waypoints[:, 2].min() + _TREES_ABOVE_CEILING_M
        pads = route.start_slots()[:, :2]
        self._world = BulletWorld(self._airframes, pads, route.start_heading, course.trees, height_m, settings.gui)
        self.position, self.yaw = self._airframes["position"], self._airframes["yaw"]
        self.autopilots = [self._make_autopilot(index, settings) for index in range(count)]
        self._ports = [pilot.open_port() for pilot in self.autopilots]
        self._gcs_ports = [(pilot, pilot.open_port(onboard=False)) for pilot in self.autopilots if self._gcs]
        bearing, speed = random.uniform(0, math.tau), course.conditions.wind_mps
        self._wind = speed * math.cos(bearing), speed * math.sin(bearing)
        self._gust = [0.0, 0.0]
        kinds = Counter(pilot.NAME for pilot in self.autopilots)
        flown = " and ".join(f"{number} {kind}" for kind, number in kinds.items())
        self.description = f"emulated: {flown}, {'stock' if settings.stock else 'tuned'}, in PyBullet"

    def tilt(self) -> NDArray[np.float64]:
        down = self._airframes["axes"][:, 2]
        return np.arctan2(-down[:, :2], down[:, 2:])

    def take(self, index: int) -> bytes:
        return b"".join(self._ports[index].take())

    def give(self, index: int, data: bytes) -> None:
        self.autopilots[index].receive(self._ports[index], data)

    def advance(self, dt: float, nearby: NDArray[np.intp]) -> None:
        if self._gcs:
            heard = self._gcs.read()
            for pilot, port in self._gcs_ports:
                pilot.receive(port, heard)
                self._gcs.send(b"".join(port.take()))
        if gust_mps := self.episode.course.conditions.gust_mps:
            self._gust = [next_gust(gust, gust_mps, dt, self._random.normal()) for gust in self._gust]
        for pilot in self.autopilots:
            pilot.steer(dt)
        self._world.advance(dt, (self._wind[0] + self._gust[0], self._wind[1] + self._gust[1]), nearby)
        for pilot in self.autopilots:
            pilot.step(dt)

    def strike(self, kind: str, index: int) -> None:
        """Inject one of `faults.IN_THE_AUTOPILOT`."""
        pilot, bearing = self.autopilots[index], self._random.uniform(0, math.tau)
        match kind:
            case "gps-jump":
                pilot.jump((JUMP_M * math.cos(bearing), JUMP_M * math.sin(bearing), 0.0))
            case "gps-loss":
                pilot.estimator.lose_satellites(bearing)
            case "battery":
                pilot.charge = min(pilot.charge, LOW_CHARGE)
            case "pilot":
                pilot.hand_to_pilot()
            case "reboot":
                pilot.reboot()

    def contacts(self) -> frozenset[Contact]:
        trees = [Contact(drone, "tree", tree) for drone, tree in self._world.tree_contacts]
        return frozenset(trees + [Contact(drone, "drone", other) for drone, other in self._world.drone_contacts])

    def close(self) -> None:
        self._world.close()
        if self._gcs:
            self._gcs.close()

    def _make_autopilot(self, index: int, settings: Settings) -> Autopilot:
        fleet, conditions = self.episode.fleet, self.episode.course.conditions
        estimator = Estimator(
            self._airframes[index],
            self.episode.frame,
            tuple(self._random.normal(0.0, conditions.position_bias_m, 3)),
            self._random.normal(0.0, conditions.heading_bias_rad),
            accuracy_m=conditions.position_bias_m,
        )
        kind = ("ardupilot", "px4")[index % 2] if settings.autopilot == "mixed" else settings.autopilot
        return make_autopilot(kind, fleet.drones[index].id, estimator, fleet.vehicle(index), settings.stock)
