"""Fences as rings of [north, east]: one boundary, then the exclusion zones."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.mission import MAX_RANGE_M, locate
from hacasdm_runtime.config.mission_file import GlobalZone
from hacasdm_runtime.config.reading import place
from hacasdm_runtime.errors import InputError

MAX_CORNERS = 2000
CIRCLE_CORNERS = 32


class Zone(NamedTuple):
    """One polygon of a fence."""

    name: str
    keep_in: bool
    ring: NDArray[np.float64]  # [corners, 2]; the first corner is not repeated


def inside(fence: Sequence[NDArray[np.float64]], north: float, east: float) -> bool:
    """Whether a point is within the boundary and outside every exclusion zone."""
    within = [bool(shapely.contains_xy(shapely.Polygon(ring), north, east)) for ring in fence]
    return within[0] and not any(within[1:])


def make_zone(name: str, keep_in: bool, corners: ArrayLike) -> Zone:
    """A checked zone. Repeated corners, such as a last one that closes the ring, are dropped."""
    ring = np.array(corners, dtype=np.float64).reshape(-1, 2)
    ring = ring[(ring != np.roll(ring, -1, axis=0)).any(axis=1)]
    if not 3 <= len(ring) <= MAX_CORNERS:
        raise InputError(f"{name}: a polygon has 3 to {MAX_CORNERS:,} different corners, and this has {len(ring)}")
    if not shapely.Polygon(ring).is_valid:
        raise InputError(f"{name}: the polygon crosses itself; list its corners in order around it")
    return Zone(name, keep_in, ring)


def local_zone(zone: GlobalZone, frame: Frame) -> Zone:
    """A mission file's zone in the site's frame. A circle's polygon errs, by 0.5%, on the side of less room to fly."""
    with place(zone.name):
        corners = np.array([locate(frame, *point) for point in zone.points])
        if zone.radius_m is not None:
            if not 0 < zone.radius_m <= MAX_RANGE_M:
                raise InputError(f"a circle's radius is above 0 and up to {MAX_RANGE_M:g} m, not {zone.radius_m:g}")
            radius_m = zone.radius_m / (1 if zone.keep_in else math.cos(math.pi / CIRCLE_CORNERS))
            bearings = np.linspace(0, math.tau, CIRCLE_CORNERS, endpoint=False)
            corners = corners + radius_m * np.column_stack([np.cos(bearings), np.sin(bearings)])
    return make_zone(zone.name, zone.keep_in, corners)


def join_zones(zones: Sequence[Zone], points: NDArray[np.float64], room_m: float, warnings: list[str]) -> list[Zone]:
    """One boundary, then the exclusion zones.

    Of several boundaries, what they share around the first of `points` counts. With none, the boundary is a box that
    lies `room_m` beyond the points and the exclusion zones.
    """
    if (corners := sum(len(zone.ring) for zone in zones)) > MAX_CORNERS:
        raise InputError(
            f"the fence has {corners:,} corners ({CIRCLE_CORNERS} for each circle), and the limit is {MAX_CORNERS:,}"
        )
    boundaries = [zone for zone in zones if zone.keep_in]
    exclusions = [zone for zone in zones if not zone.keep_in]
    if not boundaries:
        everything = np.vstack([points, *(zone.ring for zone in exclusions)])
        (south, west), (north, east) = everything.min(axis=0) - room_m, everything.max(axis=0) + room_m
        warnings.append(f"no fence boundary is given: the swarm is kept in a box {room_m:.0f} m beyond its route")
        boundaries = [make_zone("the box", True, [(south, west), (north, west), (north, east), (south, east)])]
    elif len(boundaries) > 1:
        names = " and ".join(zone.name for zone in boundaries)
        shared = shapely.intersection_all([shapely.Polygon(zone.ring) for zone in boundaries])
        parts = [part for part in shapely.get_parts(shared) if part.area > 0]
        if not parts:
            raise InputError(f"a drone must be inside every boundary, and {names} share no area")
        nearest = min(parts, key=shapely.Point(points[0]).distance)
        warnings.append(f"{names} are all boundaries: only the area that they share is flown")
        boundaries = [make_zone(names, True, nearest.normalize().exterior.coords)]
    return boundaries + exclusions
