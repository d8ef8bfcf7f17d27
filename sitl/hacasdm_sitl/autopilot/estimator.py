"""What an autopilot believes about its own state: the truth, with a fixed bias and whatever faults add."""

import math

import numpy as np

from hacasdm_runtime.config.frame import Frame

Vector = tuple[float, float, float]

DRIFT_MPS2 = 0.02  # how fast the velocity estimate goes wrong without satellites


class Estimator:
    """Follows one airframe. `position` is in the site's frame, and `local` about this vehicle's own origin."""

    def __init__(
        self,
        craft: np.void,
        frame: Frame,
        bias: Vector = (0.0, 0.0, 0.0),
        heading_bias_rad: float = 0.0,
        accuracy_m: float = 0.03,
    ) -> None:
        self.craft, self.frame, self.accuracy_m = craft, frame, accuracy_m
        self.resets = 0
        self.unaided_s: float | None = None  # how long it has been without satellites
        self._error, self._heading_bias_rad = np.array(bias), heading_bias_rad
        self._drift = np.zeros(3)
        self._true_position, self._true_velocity = craft["position"], craft["velocity"]
        self._velocity_error = craft["velocity_error"]
        self.update(0.0)
        self.origin = self.position

    def update(self, dt: float) -> None:
        """Take in the airframe's state, `dt` after the last."""
        if self.unaided_s is not None:
            self.unaided_s += dt
            self._velocity_error += self._drift * dt
            self._error += self._velocity_error * dt
        self.position: Vector = (self._true_position + self._error).tolist()
        self.velocity: Vector = (self._true_velocity + self._velocity_error).tolist()
        self.yaw = math.remainder(self.craft["yaw"] + self._heading_bias_rad, math.tau)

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
        forward, right, down = self.craft["axes"][:, 2].tolist()
        return math.atan2(right, down), -math.asin(min(max(forward, -1.0), 1.0))

    def jump(self, offset: Vector) -> None:
        """Reset the estimate to somewhere else."""
        self._error += offset
        self.resets += 1
        self.update(0.0)

    def lose_satellites(self, drift_bearing: float) -> None:
        """Go on by inertia alone, drifting toward `drift_bearing`."""
        self.unaided_s = self.unaided_s or 0.0
        self._drift[:2] = DRIFT_MPS2 * math.cos(drift_bearing), DRIFT_MPS2 * math.sin(drift_bearing)
