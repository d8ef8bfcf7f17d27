"""A swarm's airframes in PyBullet, in the course's wind: what emulated autopilots and real firmware both fly."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.fleet import AutopilotKind
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.physics.airframe import make_airframes
from hacasdm_sitl.physics.bullet import BulletWorld
from hacasdm_sitl.physics.sensors import QUIET_MPS2, Sensors
from hacasdm_sitl.scoring.flight import SOLID_KINDS, Contact
from hacasdm_sitl.world.wind import next_gust

_TREES_ABOVE_CEILING_M = 5.0


class Bodies:
    """The part of an `aircraft.Aircraft` that is physics. One seed gives every kind the same wind and sensor errors."""

    def __init__(self, episode: Episode, settings: Settings, random: np.random.Generator, step_s: float) -> None:
        self.episode, self._random = episode, random.spawn(1)[0]
        course, route, count = episode.course, episode.course.route, len(episode.fleet.drones)
        self._airframes = make_airframes([episode.fleet.vehicle(index) for index in range(count)])
        self._airframes["true_accel"] = settings.true_accel_mps2 or 0.0
        relief_m = np.abs(course.ground.down).max() if course.ground else 0.0
        height_m = relief_m + route.above_m - route.waypoints[:, 2].min() + _TREES_ABOVE_CEILING_M
        pads, heading = route.start_slots()[:, :2], route.start_heading
        self._world = BulletWorld(self._airframes, pads, heading, course.scene, height_m, settings.gui, step_s)
        self.position, self.yaw = self._airframes["position"], self._airframes["yaw"]
        vibration_mps2 = QUIET_MPS2 if settings.vibration_mps2 is None else settings.vibration_mps2
        errors = course.conditions.position_bias_m, course.conditions.heading_bias_rad, vibration_mps2
        self.sensors = [Sensors(craft, episode.frame, random.spawn(1)[0], *errors) for craft in self._airframes]
        bearing, speed = self._random.uniform(0, math.tau), course.conditions.wind_mps
        self._wind = speed * math.cos(bearing), speed * math.sin(bearing)
        self._gust = [0.0, 0.0]

    def tilt(self) -> NDArray[np.float64]:
        down = self._airframes["axes"][:, 2]
        return np.arctan2(-down[:, :2], down[:, 2:])

    def contacts(self) -> frozenset[Contact]:
        solids = [Contact(drone, SOLID_KINDS[layer], index) for drone, layer, index in self._world.solid_contacts]
        return frozenset(solids + [Contact(drone, "drone", other) for drone, other in self._world.drone_contacts])

    def _blow(self, dt: float) -> tuple[float, float]:
        """The wind of the next `dt`."""
        if gust_mps := self.episode.course.conditions.gust_mps:
            self._gust = [next_gust(gust, gust_mps, dt, self._random.normal()) for gust in self._gust]
        return self._wind[0] + self._gust[0], self._wind[1] + self._gust[1]

    def _kinds(self, offered: Sequence[AutopilotKind]) -> list[AutopilotKind]:
        """Each drone's autopilot: the one that its fleet names, or else the next in turn."""
        drones = self.episode.fleet.drones
        return [drone.autopilot or offered[k % len(offered)] for k, drone in enumerate(drones)]

    @staticmethod
    def _describe(names: Sequence[str], stock: bool) -> str:
        flown = " and ".join(f"{number} {name}" for name, number in Counter(names).items())
        return f"{flown}, {'stock' if stock else 'tuned'}, in PyBullet"
