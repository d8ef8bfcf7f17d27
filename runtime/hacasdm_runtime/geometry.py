"""Small plane geometry for the kernels."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.jit import Record, inlined

Vector = tuple[float, float, float]
Fence = Sequence[NDArray[np.float64]]
"""Closed rings of north and east corners. No edge of any is crossed."""

GRAVITY = 9.80665  # m/s²

f32 = cast(type[float], np.float32)
"""Single precision, in which a vector register holds twice as many values."""


@inlined
def norm(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@inlined
def clip(value: float, low: float, high: float) -> float:
    return low if value < low else (high if value > high else value)


@inlined
def shorten(x: float, y: float, longest: float) -> tuple[float, float]:
    length = norm(x, y)
    return (x * longest / length, y * longest / length) if length > longest else (x, y)


@inlined
def wrap(angle: float) -> float:
    """The same angle, between -pi and pi."""
    return angle - math.tau * math.floor(angle / math.tau + 0.5)


@inlined
def rotate(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    """Turn clockwise seen from above, which takes north toward east."""
    return x * cos - y * sin, x * sin + y * cos


@inlined
def bearing(north: float, east: float) -> float:
    """`atan2(east, north)` to 0.0007 rad, several times faster."""
    small, large = min(abs(north), abs(east)), max(abs(north), abs(east), 1e-12)
    ratio = small / large
    angle = ratio * (0.995354 + ratio * ratio * (-0.288679 + ratio * ratio * 0.079331))
    angle = math.pi / 2 - angle if abs(east) > abs(north) else angle
    return math.copysign(math.pi - angle if north < 0 else angle, east)


@inlined
def to_route(mind: Record, north: float, east: float) -> tuple[float, float]:
    return rotate(north, east, mind.along[0], -mind.along[1])


@inlined
def from_route(mind: Record, x: float, y: float) -> tuple[float, float]:
    return rotate(x, y, mind.along[0], mind.along[1])


@inlined
def clear_ranking(mind: Record) -> None:
    for place in range(len(mind.ranked)):
        mind.ranked[place], mind.ranks[place] = -1, math.inf


@inlined
def rank(mind: Record, item: int, cost: float) -> None:
    """Keep in `mind.ranked` the few cheapest items offered since `clear_ranking`, the cheapest first."""
    place = len(mind.ranked) - 1
    if cost < mind.ranks[place]:
        while place > 0 and cost < mind.ranks[place - 1]:
            mind.ranked[place], mind.ranks[place] = mind.ranked[place - 1], mind.ranks[place - 1]
            place -= 1
        mind.ranked[place], mind.ranks[place] = item, cost


@inlined
def body_axes(roll: float, pitch: float, yaw: float) -> tuple[Vector, Vector, Vector]:
    """Where a body's forward, right and down axes point, north-east-down."""
    cr, sr, cp, sp = math.cos(roll), math.sin(roll), math.cos(pitch), math.sin(pitch)
    cy, sy = math.cos(yaw), math.sin(yaw)
    return (
        (cp * cy, cp * sy, -sp),
        (sr * sp * cy - cr * sy, sr * sp * sy + cr * cy, sr * cp),
        (cr * sp * cy + sr * sy, cr * sp * sy - sr * cy, cr * cp),
    )
