"""A range camera as its own MAVLink component: neither autopilot supplies OBSTACLE_DISTANCE."""

import math

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from hacasdm_runtime.agent.depth import scan_message
from hacasdm_runtime.config.fleet import Camera
from hacasdm_runtime.decision.scan import SECTORS
from hacasdm_runtime.link.mavlink import Encoder, mav
from hacasdm_sitl.world.camera import cast_scan

COMPONENT = mav.MAV_COMP_ID_OBSTACLE_AVOIDANCE


class RangeCamera:
    """Levelled scans about the nose, out to `range_m`, with errors whose deviation is `noise` times the range."""

    def __init__(
        self, system_id: int, camera: Camera, range_m: float, noise: float, random: np.random.Generator
    ) -> None:
        self._camera, self._noise, self._random = replace(camera, range_m=range_m), noise, random
        self._encoder = Encoder(system_id, COMPONENT)
        self._ranges = np.empty(SECTORS, np.float32)
        self._due_s = 0.0

    def is_due(self, now_s: float) -> bool:
        """Whether it is time for the next scan."""
        return now_s >= self._due_s - 1e-6

    def scan(self, now_s: float, trees: NDArray[np.float64], north: float, east: float, yaw: float) -> bytes:
        """The frame of a scan taken at this true pose."""
        camera = self._camera
        self._due_s = max(self._due_s + 1 / camera.rate_hz, now_s)
        view, thinnest = math.radians(camera.view_deg), math.radians(camera.thinnest_deg)
        cast_scan(trees, north, east, yaw, view, camera.range_m, thinnest, self._ranges)
        measured = self._ranges * self._random.normal(1.0, self._noise, SECTORS)
        return self._encoder.encode(scan_message(measured, camera, now_s))
