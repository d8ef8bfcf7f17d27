"""A range camera as its own MAVLink component: neither autopilot supplies ranges."""

import math

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from hacasdm_runtime.agent.depth import image_messages, scan_message
from hacasdm_runtime.config.fleet import Camera
from hacasdm_runtime.geometry import Vector
from hacasdm_runtime.jit import Array, kernel
from hacasdm_runtime.link.mavlink import Encoder, mav
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS, SECTORS
from hacasdm_sitl.world.camera import cast_image, draw_drone

COMPONENT = mav.MAV_COMP_ID_OBSTACLE_AVOIDANCE
UNKNOWN_SHARE = 0.05
"""Of a range image's bins, drawn anew for each image."""
NO_DRONES = np.zeros((0, 4))


class RangeCamera:
    """Images about the nose, out to `range_m`, with errors whose deviation is `noise` times the range.

    One with a vertical view tilts with its airframe. One without gives levelled planar scans.
    """

    def __init__(
        self, system_id: int, camera: Camera, range_m: float, noise: float, random: np.random.Generator
    ) -> None:
        self._camera, self._noise, self._random = replace(camera, range_m=range_m), noise, random
        view, vertical_view, thinnest = map(
            math.radians, (camera.view_deg, camera.vertical_view_deg, camera.thinnest_deg)
        )
        self._lens = view, vertical_view, float(range_m), thinnest
        self._encoder = Encoder(system_id, COMPONENT)
        self._ranges = np.empty(ROWS * COLUMNS if vertical_view else SECTORS, np.float32)
        self._due_s = 0.0

    def is_due(self, now_s: float) -> bool:
        """Whether it is time for the next image."""
        return now_s >= self._due_s - 1e-6

    def capture(
        self, now_s: float, scene: NDArray, position: Vector, attitude: Vector, drones: NDArray = NO_DRONES
    ) -> bytes:
        """The frames of an image taken at this true pose."""
        self._due_s = max(self._due_s + 1 / self._camera.rate_hz, now_s)
        return self.encode(self.measure(scene, position, attitude, drones), now_s)

    def measure(self, scene: NDArray, position: Vector, attitude: Vector, drones: NDArray = NO_DRONES) -> NDArray:
        """The ranges at this true pose. `drones` [N, 4] are centres and radii; its own, about it, is not seen."""
        _cast(scene, drones, position, attitude, self._lens, self._ranges)
        ranges = self._ranges * (1 + self._noise * self._random.standard_normal(len(self._ranges), np.float32))
        if not self._camera.vertical_view_deg:
            return ranges
        ranges[self._random.random(len(ranges), np.float32) < UNKNOWN_SHARE] = math.nan
        return ranges.reshape(ROWS, COLUMNS)

    def encode(self, ranges_m: NDArray, time_s: float) -> bytes:
        """The frames of such ranges."""
        if not self._camera.vertical_view_deg:
            return self._encoder.encode(scan_message(ranges_m, self._camera, time_s))
        return b"".join(map(self._encoder.encode, image_messages(ranges_m, self._camera, time_s)))


@kernel
def _cast(
    scene: Array, drones: Array, position: Vector, attitude: Vector, lens: tuple[float, float, float, float], out: Array
) -> None:
    cast_image(scene, position, attitude, lens[0], lens[1], lens[2], lens[3], out)
    for index in range(len(drones)):
        centre, radius = (drones[index, 0], drones[index, 1], drones[index, 2]), drones[index, 3]
        if (centre[0] - position[0]) ** 2 + (centre[1] - position[1]) ** 2 + (centre[2] - position[2]) ** 2 > radius**2:
            draw_drone(centre, radius, position, attitude, lens[0], lens[1], lens[2], lens[3], out)
