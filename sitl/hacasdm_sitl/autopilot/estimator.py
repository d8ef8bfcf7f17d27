"""What an autopilot believes about its own state: the truth, its receiver's error, and the wander of a real filter."""

import math

import numpy as np

from hacasdm_runtime.jit import Array, kernel
from hacasdm_sitl.physics.airframe import roll_and_pitch
from hacasdm_sitl.physics.sensors import Sensors
from hacasdm_sitl.physics.wander import next_wander

Vector = tuple[float, float, float]

DRIFT_MPS2 = 0.04  # how fast the velocity estimate goes wrong without satellites
SLIDE_S = 0.5

_DRAWS = 256  # steps' worth, taken from the generator at a time


class Estimator:
    """Follows one airframe. `position` is in the site's frame, and `local` about this vehicle's own origin."""

    def __init__(self, sensors: Sensors, wander_mps: float = 0.0) -> None:
        self.wander_mps = wander_mps  # the RMS error of its velocity, on each axis
        self.sensors, self.craft, self.frame, self.gnss = sensors, sensors.craft, sensors.frame, sensors.gnss
        self.resets = 0
        self._still_to_slide: np.ndarray | None = None
        self.unaided_s: float | None = None  # how long it has been without satellites
        self._wander, self._drift, self._coasting = np.zeros((2, 3)), np.zeros(3), np.zeros(3)
        self._draws, self._drawn = np.zeros((0, 3)), 0
        self._true_position, self._true_velocity = self.craft["position"], self.craft["velocity"]
        self._position_error, self._velocity_error = self.craft["position_error"], self.craft["velocity_error"]
        self.update(0.0)
        self.origin = self.position

    def update(self, dt: float, turning: bool = False) -> None:
        """Take in the airframe's state, `dt` after the last. It wanders while the rotors are `turning`."""
        if self._drawn == len(self._draws):
            self._draws, self._drawn = self.sensors.random.standard_normal((_DRAWS, 3)), 0
        self.gnss.advance(dt)
        if self._still_to_slide is not None:
            self.gnss.error += (step := self._still_to_slide * (1 - math.exp(-dt / SLIDE_S)))
            self._still_to_slide -= step
        if self.unaided_s is not None:
            self.unaided_s += dt
            self._coasting += self._drift * dt
            self.gnss.error += self._coasting * dt
        errors = self._position_error, self._velocity_error
        wander_mps = self.wander_mps if turning else 0.0
        _err(self._wander, wander_mps, dt, self._draws, self._drawn, self.gnss.error, self._coasting, *errors)
        self._drawn += 1
        self.position: Vector = (self._true_position + self._position_error).tolist()
        self.velocity: Vector = (self._true_velocity + self._velocity_error).tolist()
        self.yaw = math.remainder(self.craft["yaw"] + self.sensors.heading_error_rad, math.tau)

    @property
    def local(self) -> Vector:
        """The position about the vehicle's origin."""
        return self.to_local(self.position)

    def to_local(self, position: Vector) -> Vector:
        """A site position about the vehicle's origin."""
        return position[0] - self.origin[0], position[1] - self.origin[1], position[2] - self.origin[2]

    def to_wire(self, position: Vector) -> tuple[int, int, int]:
        """A site position as MAVLink sends it: 1e-7 degrees, and millimetres above mean sea level."""
        latitude, longitude, altitude = self.frame.to_global(*position)
        return round(latitude * 1e7), round(longitude * 1e7), round(altitude * 1e3)

    def roll_and_pitch(self) -> tuple[float, float]:
        """In radians."""
        return roll_and_pitch(self.craft)

    def jump(self, offset: Vector) -> None:
        """Reset the estimate to somewhere else."""
        self.gnss.error += offset
        self.resets += 1
        self.update(0.0)

    def slide(self, offset: Vector) -> None:
        """Move the estimate there over about a second, with no reset to tell the control loops."""
        self._still_to_slide = np.array(offset, float)

    def lose_satellites(self, drift_bearing: float) -> None:
        """Go on by inertia alone, drifting toward `drift_bearing`."""
        self.unaided_s = self.unaided_s or 0.0
        self._drift[:2] = DRIFT_MPS2 * math.cos(drift_bearing), DRIFT_MPS2 * math.sin(drift_bearing)


@kernel
def _err(
    wander: Array,
    wander_mps: float,
    dt: float,
    draws: Array,
    row: int,
    offset: Array,
    coasting: Array,
    position_error: Array,
    velocity_error: Array,
) -> None:
    for axis in range(3):
        wander[0, axis], wander[1, axis] = next_wander(
            wander[0, axis], wander[1, axis], wander_mps, dt, draws[row, axis]
        )
        position_error[axis], velocity_error[axis] = offset[axis] + wander[0, axis], coasting[axis] + wander[1, axis]
