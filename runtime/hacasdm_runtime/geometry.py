"""Small geometry for the kernels. A horizontal vector is a complex number: north + i east."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.jit import Array, inlined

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
def wrap(angle: float) -> float:
    """The same angle, between -pi and pi."""
    return angle - math.tau * math.floor(angle / math.tau + 0.5)


@inlined
def rotate(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    """Turn clockwise seen from above, which takes north toward east."""
    return x * cos - y * sin, x * sin + y * cos


@inlined
def bearing(north: float, east: float) -> float:
    """`atan2(east, north)` to 0.0007 rad. It keeps single precision single, and loops over it can be vectorised."""
    across, along = abs(east), abs(north)
    ratio = (along if across > along else across) / ((across if across > along else along) + f32(1e-12))
    angle = ratio * (f32(0.995354) + ratio * ratio * (f32(-0.288679) + ratio * ratio * f32(0.079331)))
    angle = f32(math.pi / 2) - angle if across > along else angle
    angle = f32(math.pi) - angle if north < 0 else angle
    return -angle if east < 0 else angle


@inlined
def length(vector: complex) -> float:
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag)


@inlined
def dot(first: complex, second: complex) -> float:
    return first.real * second.real + first.imag * second.imag


@inlined
def scaled(vector: complex, factor: float) -> complex:
    """`factor * vector`, without the complex product that numba would make of it."""
    return complex(vector.real * factor, vector.imag * factor)


@inlined
def unit(vector: complex) -> complex:
    """The direction of a vector; north if it has none."""
    size = length(vector)
    return scaled(vector, 1 / size) if size > 1e-9 else 1 + 0j


@inlined
def limited(vector: complex, longest: float) -> complex:
    squared = dot(vector, vector)
    return vector if squared <= longest * longest else scaled(vector, longest / math.sqrt(squared))


@inlined
def level(vector: Array) -> complex:
    """The horizontal part of a north-east-down vector."""
    return complex(vector[0], vector[1])


@inlined
def to_segment(point: complex, start: complex, end: complex) -> complex:
    """From a point to the nearest point of a line segment."""
    run = end - start
    return start - point + scaled(run, clip(dot(point - start, run) / (dot(run, run) + 1e-12), 0.0, 1.0))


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
