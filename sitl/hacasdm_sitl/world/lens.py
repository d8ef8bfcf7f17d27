"""A camera's bins, and which of them a solid may cover. Vectors here are from the camera, in its own axes."""

import math
from typing import NamedTuple

from hacasdm_runtime.geometry import Vector, bearing, body_axes, norm, wrap
from hacasdm_runtime.jit import inlined
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS
from hacasdm_sitl.world.vectors import Axes, as_floats, closest_approach, dot, in_axes, minus

BEARING_ERROR_RAD = 0.0007
"""Of `geometry.bearing`. Solids are widened by it, so that none is drawn too small."""


class Lens(NamedTuple):
    """A camera at one moment."""

    position: Vector
    axes: Axes
    view_rad: float
    vertical_view_rad: float
    range_m: float
    sight_radii: float
    """A solid looks wide enough to be seen while its surface is within this many of its radii."""
    side: tuple[float, float]
    """Cosine and sine of half the view."""
    top: tuple[float, float]
    """And of half the vertical view."""


@inlined
def make_lens(
    position: Vector, attitude: Vector, view_rad: float, vertical_view_rad: float, range_m: float, thinnest_rad: float
) -> Lens:
    roll, pitch, yaw = as_floats(attitude)
    side, top = 0.5 * view_rad, 0.5 * vertical_view_rad
    return Lens(
        as_floats(position),
        body_axes(roll, pitch, yaw),
        2 * side,
        2 * top,
        range_m + 0.0,
        1 / max(math.sin(0.5 * thinnest_rad), 1e-9) - 1,
        (math.cos(side), math.sin(side)),
        (math.cos(top), math.sin(top)),
    )


@inlined
def seen_from(lens: Lens, place: Vector) -> Vector:
    """A north-east-down place, in the camera's axes."""
    return in_axes(lens.axes, minus(place, lens.position))


@inlined
def sight_of(lens: Lens, radius: float) -> float:
    """The farthest that the surface of a solid of this radius is seen."""
    return min(lens.range_m, radius * lens.sight_radii)


@inlined
def in_view(lens: Lens, centre: Vector, radius: float, sight_m: float) -> bool:
    """False only if no part of a ball is in view within `sight_m`."""
    x, y, z = centre
    if dot(centre, centre) > (sight_m + radius) ** 2 or abs(y) * lens.side[0] - x * lens.side[1] > radius:
        return False
    return abs(z) * lens.top[0] - norm(x, y) * lens.top[1] <= radius


@inlined
def half_width(distance: float, radius: float) -> float:
    """Half the angle that a disc fills, rounded up: all the way round, from inside it."""
    if distance <= radius:
        return math.pi
    return bearing(math.sqrt(distance * distance - radius * radius), radius) + 2 * BEARING_ERROR_RAD


@inlined
def azimuths(start: Vector, end: Vector, radius: float) -> tuple[float, float]:
    """The middle of the azimuths that a capsule fills, and half their spread."""
    first = bearing(start[0], start[1])
    half = 0.5 * wrap(bearing(end[0], end[1]) - first)
    nearest = closest_approach((start[0], start[1], 0.0), (end[0] - start[0], end[1] - start[1], 0.0))
    return wrap(first + half), abs(half) + half_width(nearest, radius)


@inlined
def bins_over(middle: float, half: float, view_rad: float, bins: int) -> range:
    """The bins of a view that the angles `middle ± half` meet."""
    scale, centre = bins / view_rad, middle + 0.5 * view_rad
    return range(max(math.floor((centre - half) * scale), 0), min(math.floor((centre + half) * scale) + 1, bins))


@inlined
def laps(azimuth: float) -> tuple[float, float]:
    """An azimuth, and the same a turn away: what lies across the seam of a wide view shows at both its edges."""
    return azimuth, azimuth - math.copysign(math.tau, azimuth)


@inlined
def bin_size(lens: Lens) -> tuple[float, float]:
    """A bin's width and height, in radians."""
    return lens.view_rad / COLUMNS, lens.vertical_view_rad / ROWS
