"""A range camera as its own MAVLink component: neither autopilot supplies OBSTACLE_DISTANCE."""

import math

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.fleet import Camera
from hacasdm_runtime.decision.scan import SECTORS
from hacasdm_runtime.jit import kernel
from hacasdm_runtime.link.mavlink import Encoder, mav
from hacasdm_runtime.link.messages import ObstacleDistance
from hacasdm_sitl.world.camera import cast_scan

COMPONENT = mav.MAV_COMP_ID_OBSTACLE_AVOIDANCE


class RangeCamera:
    """Levelled scans about the nose, out to `range_m`, with errors whose deviation is `noise` times the range."""

    def __init__(
        self, system_id: int, camera: Camera, range_m: float, noise: float, random: np.random.Generator
    ) -> None:
        self._camera, self._range_m, self._noise, self._random = camera, range_m, noise, random
        self._encoder = Encoder(system_id, COMPONENT)
        self._ranges, self._centimetres = np.empty(SECTORS, np.float32), np.empty(SECTORS, "<u2")
        self._due_s = 0.0

    def is_due(self, now_s: float) -> bool:
        """Whether it is time for the next scan."""
        return now_s >= self._due_s - 1e-6

    def scan(self, now_s: float, trees: NDArray[np.float64], north: float, east: float, yaw: float) -> bytes:
        """The frame of a scan taken at this true pose."""
        camera, farthest_cm = self._camera, min(round(100 * self._range_m), 65533)
        self._due_s = max(self._due_s + 1 / camera.rate_hz, now_s)
        view, thinnest = math.radians(camera.view_deg), math.radians(camera.thinnest_deg)
        cast_scan(trees, north, east, yaw, view, self._range_m, thinnest, self._ranges)
        _measure(self._ranges, self._random.normal(1.0, self._noise, SECTORS), farthest_cm, self._centimetres)
        step_deg = camera.view_deg / SECTORS
        message = ObstacleDistance(
            time_usec=round(1e6 * now_s) + 1,
            distances=self._centimetres.tobytes(),
            max_distance=farthest_cm,
            increment_f=step_deg,
            angle_offset=(step_deg - camera.view_deg) / 2,
            frame=mav.MAV_FRAME_BODY_FRD,
        )
        return self._encoder.encode(message)


@kernel
def _measure(ranges: np.ndarray, factors: np.ndarray, farthest_cm: int, out: np.ndarray) -> None:
    for sector in range(SECTORS):
        measured = min(max(100.0 * ranges[sector] * factors[sector] + 0.5, 0.0), farthest_cm)
        out[sector] = int(measured) if math.isfinite(ranges[sector]) else farthest_cm + 1
