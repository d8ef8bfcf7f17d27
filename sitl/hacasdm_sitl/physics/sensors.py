"""What an airframe's IMU, GNSS receiver and battery monitor read."""

import math
from collections.abc import Iterator

import numpy as np

from hacasdm_runtime.config.frame import Frame

QUIET_MPS2 = 0.2
"""The vibration of a well-damped IMU: the RMS of each accelerometer while the rotors turn."""
ENDURANCE_S = 2400.0
CELLS = 3

_GYRO_SHARE = 0.05  # rad/s of vibration for each m/s², as in PX4's own simulator
AT_REST_MPS2 = 0.02  # a sensor's own noise; firmware takes one that reads too steadily as stuck
_DRIFT_MPS = 0.05  # of a position that has lost its RTK fix
_DRAWS = 1024  # taken from the generator at a time


class Gnss:
    """A receiver whose position is off by `error`, north-east-down, and which reports `accuracy_m`."""

    def __init__(self, accuracy_m: float, random: np.random.Generator) -> None:
        self.accuracy_m, self.has_fix = accuracy_m, True
        self.error = random.normal(0.0, accuracy_m, 3)
        self._drift, self._drifting_s = np.zeros(3), 0.0

    def lose_rtk(self, accuracy_m: float, bearing: float) -> None:
        """Report this accuracy from now on, and drift toward `bearing` until the position is that far off."""
        self.accuracy_m, self._drifting_s = accuracy_m, accuracy_m / _DRIFT_MPS
        self._drift[:2] = _DRIFT_MPS * math.cos(bearing), _DRIFT_MPS * math.sin(bearing)

    def advance(self, dt: float) -> None:
        if self._drifting_s > 0:
            self._drifting_s -= dt
            self.error += self._drift * dt


class Sensors:
    """One airframe's sensors. `frame` says where on Earth it flies."""

    def __init__(
        self,
        craft: np.void,
        frame: Frame,
        random: np.random.Generator,
        accuracy_m: float = 0.03,
        heading_bias_rad: float = 0.0,
        vibration_mps2: float = QUIET_MPS2,
    ) -> None:
        self.craft, self.frame, self.vibration_mps2 = craft, frame, vibration_mps2
        self.gnss = Gnss(accuracy_m, random)
        self.heading_error_rad = random.normal(0.0, heading_bias_rad)
        self.random = random
        self._force, self._rates, self._throttles = craft["specific_force"], craft["rates"], craft["throttles"]
        self._noise = self._draw()

    def imu(self) -> list[float]:
        """Specific force in m/s², then rates in rad/s, along the body's axes."""
        accel = max(self.vibration_mps2, AT_REST_MPS2) if self._throttles[0] else AT_REST_MPS2
        gyro, noise = _GYRO_SHARE * accel, next(self._noise)
        (x, y, z), (roll, pitch, yaw) = self._force.tolist(), self._rates.tolist()
        return [
            x + accel * noise[0], y + accel * noise[1], z + accel * noise[2],
            roll + gyro * noise[3], pitch + gyro * noise[4], yaw + gyro * noise[5],
        ]  # fmt: skip

    def place(self) -> tuple[float, float, float]:
        """The receiver's latitude, longitude and altitude."""
        return self.frame.to_global(*(self.craft["position"] + self.gnss.error).tolist())

    def _draw(self) -> Iterator[list[float]]:
        while True:
            yield from self.random.standard_normal((_DRAWS, 6)).tolist()
