"""Arithmetic on 3-tuples, for kernels."""

import math

from hacasdm_runtime.geometry import Vector, clip
from hacasdm_runtime.jit import inlined

Axes = tuple[Vector, Vector, Vector]


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def moved(a: Vector, b: Vector, share: float) -> Vector:
    """`a + share * b`."""
    return a[0] + share * b[0], a[1] + share * b[1], a[2] + share * b[2]


@inlined
def in_axes(axes: Axes, a: Vector) -> Vector:
    return dot(axes[0], a), dot(axes[1], a), dot(axes[2], a)


@inlined
def as_floats(a: Vector) -> Vector:
    """In double precision, whatever kinds of number it held."""
    return a[0] + 0.0, a[1] + 0.0, a[2] + 0.0


@inlined
def closest_approach(start: Vector, step: Vector) -> float:
    """How near the origin the segment from `start` to `start + step` comes."""
    return length(moved(start, step, clip(-dot(start, step) / (dot(step, step) + 1e-30), 0.0, 1.0)))
