"""What both autopilots do alike: turn a demand into what the control loops are asked, and notice the ground."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.agent.estimates import plus
from hacasdm_sitl.autopilot.estimator import Estimator, Vector

NAN = math.nan
STILL = (0.0, 0.0, 0.0)
FREE = (NAN, NAN, NAN)

_APPROACH_MPS2 = 0.6  # how hard it slows toward a position
_POSITION_GAIN, _HEIGHT_GAIN, _HEADING_GAIN = 0.7, 2.0, 2.0  # 1/s
_ROCKING_M = 0.02
_STOPPING_S = 0.5  # it holds the point this far ahead of where it was told to stop


class Demand(NamedTuple):
    """What to fly, in the site's frame. A position or yaw of NaN is not controlled."""

    position: Vector = FREE
    velocity: Vector = STILL
    accel: Vector = STILL
    yaw: float = NAN
    yaw_rate: float = 0.0
    tracked: bool = False
    """The position moves with the velocity, and the loops follow it. Otherwise it is a place to cruise to."""


class Speeds(NamedTuple):
    """Limits in m/s."""

    level: float
    up: float
    down: float


class Navigator:
    """Flies one airframe. `cruise` limits the way to a position, and `clip` every velocity."""

    def __init__(self, estimator: Estimator, landing_detection_s: float) -> None:
        self.estimator, self._landing_detection_s = estimator, landing_detection_s
        self.demand = Demand()
        self.age_s = 0.0  # of the demand
        self.landed = True
        self.cruise = self.clip = Speeds(math.inf, math.inf, math.inf)
        self._craft = craft = estimator.craft
        self._level, self._vertical = craft["level"], craft["vertical"]
        self._pressing_down_s = self._stopped_down = 0.0

    def follow(self, demand: Demand) -> None:
        """Fly `demand` from now on."""
        self.demand, self.age_s = demand, 0.0

    def hold(self) -> None:
        """Stop, and stay there."""
        if self._level["shaped"]:  # its loops hold the position at which the reference comes to rest
            self.follow(Demand())
        else:
            (north, east, down), (speed_north, speed_east, _) = self.estimator.position, self.estimator.velocity
            self.follow(Demand((north + _STOPPING_S * speed_north, east + _STOPPING_S * speed_east, down)))

    def time_out(self) -> None:
        """Setpoints have ceased. ArduCopter stops, and goes back to any position that the last had run on to."""
        tracked = self.demand.tracked
        self.follow(
            Demand(self._setpoint()[0] if tracked else self.demand.position, yaw=self.demand.yaw, tracked=tracked)
        )

    def descend(self, speed_mps: float) -> None:
        """Go down over the place that it holds."""
        self.demand = Demand((*self.demand.position[:2], NAN), (0.0, 0.0, speed_mps))

    def shift(self, offset: Vector) -> None:
        """Move the demanded position along with a reset of the estimate, so that the vehicle stays put."""
        self._level["target_position"] += complex(*offset[:2])
        self._vertical["target_position"] += offset[2]
        if self.demand.position is not FREE and not (self.demand.tracked and self._level["shaped"]):  # GUIDED's stays
            self.demand = self.demand._replace(position=plus(self.demand.position, offset))

    def reached(self, within_m: float) -> bool:
        """Whether it is this near the demanded position, on the axes that have one."""
        return math.hypot(*self._errors()) < within_m

    def lift_off(self) -> None:
        """Spin the rotors up."""
        self.landed, self._craft["powered"], self._pressing_down_s = False, True, 0.0

    def cut_power(self) -> None:
        """Stop the rotors, wherever it is."""
        self.landed, self._craft["powered"] = True, False

    def step(self, dt: float) -> None:
        """Tell the control loops what to fly for the next `dt`."""
        demand = self.demand
        if not self.landed:
            position, velocity = self._setpoint()
            self._ask(self._level, *(complex(*vector[:2]) for vector in (position, velocity, demand.accel)))
            self._ask(self._vertical, position[2], velocity[2], demand.accel[2])
            turn = 0.0 if math.isnan(demand.yaw) else math.remainder(demand.yaw - self.estimator.yaw, math.tau)
            self._craft["asked_yaw_rate"] = demand.yaw_rate + _HEADING_GAIN * turn
            sinking = velocity[2] + (position[2] - self.estimator.position[2] if math.isfinite(position[2]) else 0.0)
            self._pressing_down_s = self._pressing_down_s + dt if sinking > 0.25 and self._stays_level() else 0.0
            if self._pressing_down_s >= self._landing_detection_s:
                self.cut_power()
        self.age_s += dt

    def _stays_level(self) -> bool:
        """Whether it has stopped sinking. Once it has, only its height counts: its loops rock it on the ground."""
        down = float(self._craft["position"][2])
        if self._pressing_down_s:
            return abs(down - self._stopped_down) < _ROCKING_M
        self._stopped_down = down
        return bool(abs(self._craft["velocity"][2]) < 0.05)

    def _errors(self) -> list[float]:
        pairs = zip(self.demand.position, self.estimator.position, strict=True)
        return [0.0 if math.isnan(wanted) else wanted - at for wanted, at in pairs]

    def _setpoint(self) -> tuple[Vector, Vector]:
        """The position and the velocity that the loops are to follow now."""
        position, velocity, accel, *_, tracked = self.demand
        if (age_s := self.age_s) and self._level["shaped"]:  # ArduCopter lets a setpoint run on until the next
            position = plus(position, plus(velocity, accel, age_s / 2), age_s)
            velocity = plus(velocity, accel, age_s)
        if not tracked and self.demand.position is not FREE:
            to_north, to_east, to_down = self._errors()
            level = _approach_gain(math.hypot(to_north, to_east), _POSITION_GAIN)
            steep = _approach_gain(abs(to_down), _HEIGHT_GAIN)
            velocity = plus(velocity, _limited((level * to_north, level * to_east, steep * to_down), self.cruise))
        return position if tracked else FREE, _limited(velocity, self.clip)

    @staticmethod
    def _ask(loops: np.void, position: complex, velocity: complex, accel: complex) -> None:
        loops["has_position"] = has_position = cmath.isfinite(position)
        loops["asked_position"] = position if has_position else 0.0
        loops["asked_velocity"], loops["asked_accel"] = velocity, accel


def turned(vector: Vector, yaw: float) -> Vector:
    """A forward-right-down vector as north-east-down, at the heading `yaw`."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return vector[0] * cos - vector[1] * sin, vector[0] * sin + vector[1] * cos, vector[2]


def _approach_gain(distance: float, gain: float) -> float:
    return min(gain, math.sqrt(2 * _APPROACH_MPS2 / (distance + 1e-9)))


def _limited(velocity: Vector, speeds: Speeds) -> Vector:
    north, east, down = velocity
    share = min(1.0, speeds.level / (math.hypot(north, east) + 1e-9))
    return north * share, east * share, min(max(down, -speeds.up), speeds.down)
