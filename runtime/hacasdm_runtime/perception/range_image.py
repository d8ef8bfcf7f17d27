"""The one sensor type: bins of azimuth by elevation, each the nearest range in it, clear or unknown."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hacasdm_runtime.geometry import Vector
from hacasdm_runtime.jit import Array, inlined, kernel, record

ROWS, COLUMNS = 24, 64
"""The bins of a camera that has a vertical view."""
SECTORS = 72
"""The bins of a planar scan, as OBSTACLE_DISTANCE has them."""

FULL_RANGE = 250
"""The code of a return at the camera's reach. Lower codes are proportionally nearer."""
CLEAR = 254
UNKNOWN = 255


class RangeImage(NamedTuple):
    """Ranges, with the time and pose of their capture. Bins are equal in angle, and centred on the sensor's axis."""

    time_s: float
    position: Vector
    """North, east and down, in the site's frame."""
    attitude: Vector
    """Roll, pitch and yaw of the sensor's axis, in radians, as ATTITUDE has them. A planar scan has yaw alone."""
    view_rad: float
    """From the left edge of the first column to the right edge of the last."""
    vertical_view_rad: float
    """From the top of the first row to the bottom of the last. 0 for a planar scan, which stands for every height."""
    reach_m: float
    codes: NDArray[np.uint8]
    """[ROWS, COLUMNS] distances from the sensor, or [1, SECTORS] for a planar scan, as `quantise` gives them."""


IMAGE = record(
    ("time", "f8"),
    ("position", "f8", 3),
    ("attitude", "f8", 3),
    ("horizontal_view", "f8"),
    ("vertical_view", "f8"),
    ("reach", "f8"),
    ("codes", "u1", ROWS * COLUMNS),  # row by row; a planar scan uses the first SECTORS
)
"""A `RangeImage`, as a record."""


def quantise(ranges_m: ArrayLike, reach_m: float) -> NDArray[np.uint8]:
    """Code ranges of any shape. Infinity and anything past the reach is clear; NaN and negative ranges are unknown."""
    ranges = np.ascontiguousarray(ranges_m, np.float32)
    codes = np.empty(ranges.shape, np.uint8)
    _quantise(ranges.reshape(-1), float(reach_m), codes.reshape(-1))
    return codes


@inlined
def range_code(range_m: float, reach_m: float) -> int:
    if math.isnan(range_m) or range_m < 0:
        return UNKNOWN
    return CLEAR if range_m > reach_m else int(range_m * (FULL_RANGE / reach_m) + 0.5)


def sight_m(range_m: float, thinnest_rad: float, thinnest_m: float) -> float:
    """How far a camera is sure to see an obstacle `thinnest_m` across, and so how far it can show space to be free."""
    return min(range_m, 0.5 * thinnest_m * (1 / math.sin(0.5 * thinnest_rad) - 1))


@kernel
def _quantise(ranges_m: Array, reach_m: float, codes: Array) -> None:
    for place in range(len(codes)):
        codes[place] = range_code(ranges_m[place], reach_m)
