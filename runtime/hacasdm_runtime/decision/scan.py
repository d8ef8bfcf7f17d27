"""A levelled range scan, in the one-byte ranges that travel between drones."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hacasdm_runtime.jit import inlined, kernel

SECTORS = 72
FULL_RANGE = 250
"""The code of a return at the camera's reach. Lower codes are proportionally nearer."""
CLEAR = 254
UNKNOWN = 255


class Scan(NamedTuple):
    """Ranges, with the time and pose of their capture."""

    time_s: float
    north: float
    east: float
    first_bearing: float
    """The middle of sector 0, in radians clockwise from north."""
    step: float
    """Radians from one sector to the next."""
    reach_m: float
    ranges: NDArray[np.uint8]


def quantise(ranges_m: ArrayLike, reach_m: float) -> NDArray[np.uint8]:
    """Code 72 ranges. Infinity and anything past the reach is clear; NaN and negative ranges are unknown."""
    codes = np.empty(SECTORS, np.uint8)
    _quantise(np.asarray(ranges_m, np.float32).reshape(SECTORS), float(reach_m), codes)
    return codes


@inlined
def range_code(range_m: float, reach_m: float) -> int:
    if math.isnan(range_m) or range_m < 0:
        return UNKNOWN
    return CLEAR if range_m > reach_m else int(range_m * FULL_RANGE / reach_m + 0.5)


@kernel
def _quantise(ranges_m: NDArray[np.float32], reach_m: float, codes: NDArray[np.uint8]) -> None:
    for sector in range(SECTORS):
        codes[sector] = range_code(ranges_m[sector], reach_m)
