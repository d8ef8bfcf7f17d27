"""What both autopilots do alike: turn a demand into what the control loops are asked, and notice the ground."""

import math
from typing import NamedTuple

from hacasdm_sitl.autopilot.estimator import Estimator, Vector

NAN = math.nan
STILL = (0.0, 0.0, 0.0)
FREE = (NAN, NAN, NAN)

_APPROACH_MPS2 = 0.6  # how hard it slows toward a position
_POSITION_GAIN, _HEIGHT_GAIN, _HEADING_GAIN = 0.7, 2.0, 2.0  # 1/s
_STOPPING_S = 0.5  # it holds the point this far ahead of where it was told to stop
_LANDING_DETECTION_S = 1.7


class Demand(NamedTuple):
    """What to fly, in the site's frame. A position or yaw of NaN is not controlled."""

    position: Vector = FREE
    velocity: Vector = STILL
    accel: Vector = STILL
    yaw: float = NAN
    yaw_rate: float = 0.0


class Speeds(NamedTuple):
    """Limits in m/s."""

    level: float
    up: float
    down: float


class Navigator:
    """Flies one airframe. `cruise` limits the way to a position, and `clip` every velocity."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self.demand = Demand()
        self.age_s = 0.0  # of the demand
        self.landed = True
        self.cruise = self.clip = Speeds(math.inf, math.inf, math.inf)
        self._craft = craft = estimator.craft
        self._asked_velocity, self._asked_accel = craft["asked_velocity"], craft["asked_accel"]
        self._pressing_down_s = 0.0

    def follow(self, demand: Demand) -> None:
        """Fly `demand` from now on."""
        self.demand, self.age_s = demand, 0.0

    def hold(self) -> None:
        """Stop, and stay there."""
        if self._craft["shaped"]:  # its loops hold the position at which the reference comes to rest
            self.follow(Demand())
        else:
            (north, east, down), (speed_north, speed_east, _) = self.estimator.position, self.estimator.velocity
            self.follow(Demand((north + _STOPPING_S * speed_north, east + _STOPPING_S * speed_east, down)))

    def descend(self, speed_mps: float) -> None:
        """Go down over the place that it holds."""
        self.demand = Demand((*self.demand.position[:2], NAN), (0.0, 0.0, speed_mps))

    def shift(self, offset: Vector) -> None:
        """Move the demanded position along with a reset of the estimate, so that the vehicle stays put."""
        north, east, down = self.demand.position
        self.demand = self.demand._replace(position=(north + offset[0], east + offset[1], down + offset[2]))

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
            velocity = self._velocity()
            self._asked_velocity[:] = velocity
            self._asked_accel[:] = demand.accel
            turn = 0.0 if math.isnan(demand.yaw) else math.remainder(demand.yaw - self.estimator.yaw, math.tau)
            self._craft["asked_yaw_rate"] = demand.yaw_rate + _HEADING_GAIN * turn
            pressing = velocity[2] > 0.25 and abs(self.estimator.velocity[2]) < 0.05
            self._pressing_down_s = self._pressing_down_s + dt if pressing else 0.0
            if self._pressing_down_s >= _LANDING_DETECTION_S:
                self.cut_power()
        self.age_s += dt

    def _errors(self) -> list[float]:
        pairs = zip(self.demand.position, self.estimator.position, strict=True)
        return [0.0 if math.isnan(wanted) else wanted - at for wanted, at in pairs]

    def _velocity(self) -> Vector:
        north, east, down = self.demand.velocity
        if self._craft["shaped"]:  # ArduCopter lets the velocity run on between setpoints
            accel, age = self.demand.accel, self.age_s
            north, east, down = north + accel[0] * age, east + accel[1] * age, down + accel[2] * age
        if self.demand.position is not FREE:
            to_north, to_east, to_down = self._errors()
            level = _approach_gain(math.hypot(to_north, to_east), _POSITION_GAIN)
            steep = _approach_gain(abs(to_down), _HEIGHT_GAIN)
            way = _limited((level * to_north, level * to_east, steep * to_down), self.cruise)
            north, east, down = north + way[0], east + way[1], down + way[2]
        return _limited((north, east, down), self.clip)


def turned(vector: Vector, yaw: float) -> Vector:
    """A forward-right-down vector as north-east-down, at the heading `yaw`."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return vector[0] * cos - vector[1] * sin, vector[0] * sin + vector[1] * cos, vector[2]


def added(first: Vector, second: Vector) -> Vector:
    """The sum of two vectors."""
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


def _approach_gain(distance: float, gain: float) -> float:
    return min(gain, math.sqrt(2 * _APPROACH_MPS2 / (distance + 1e-9)))


def _limited(velocity: Vector, speeds: Speeds) -> Vector:
    north, east, down = velocity
    share = min(1.0, speeds.level / (math.hypot(north, east) + 1e-9))
    return north * share, east * share, min(max(down, -speeds.up), speeds.down)
