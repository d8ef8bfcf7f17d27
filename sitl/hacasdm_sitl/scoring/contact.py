"""Gaps between bodies, surface to surface and negative where they overlap. Motion between ticks is a straight line."""

import math

import numpy as np

from hacasdm_runtime.geometry import Vector
from hacasdm_runtime.jit import allocating_kernel, inlined, kernel
from hacasdm_sitl.world.gaps import distance_to_solid, gap_to_ground, gap_to_solids, list_solids
from hacasdm_sitl.world.scene import POINTS, index_of
from hacasdm_sitl.world.vectors import minus, scaled

_MOST_AT_ONCE = 64  # solids that one drone is found to touch in one tick
_BISECTIONS = 30  # of a tick, to time a touch


@inlined
def sphere_gap(n0: float, e0: float, d0: float, n1: float, e1: float, d1: float, radii: float) -> float:
    """The least gap between two spheres while the offset between them moves from (n0, e0, d0) to (n1, e1, d1).

    `radii` is the sum of both radii.
    """
    north, east, down = n1 - n0, e1 - e0, d1 - d0
    share = -(n0 * north + e0 * east + d0 * down) / (north * north + east * east + down * down + 1e-30)
    share = min(max(share, 0.0), 1.0)
    return math.sqrt((n0 + share * north) ** 2 + (e0 + share * east) ** 2 + (d0 + share * down) ** 2) - radii


@allocating_kernel
def drone_gaps(position: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each drone's least gap to another on the way to each tick [T, N], and which pairs a < b touched [N, N]."""
    ticks, drones, _ = position.shape
    gaps = np.full((ticks, drones), np.inf)
    touched = np.zeros((drones, drones), np.bool_)
    for tick in range(ticks):
        was, now = position[max(tick - 1, 0)], position[tick]
        for a in range(drones):
            for b in range(a + 1, drones):
                n0, e0, d0 = was[a, 0] - was[b, 0], was[a, 1] - was[b, 1], was[a, 2] - was[b, 2]
                n1, e1, d1 = now[a, 0] - now[b, 0], now[a, 1] - now[b, 1], now[a, 2] - now[b, 2]
                gap = sphere_gap(n0, e0, d0, n1, e1, d1, radii[a] + radii[b])
                gaps[tick, a], gaps[tick, b] = min(gaps[tick, a], gap), min(gaps[tick, b], gap)
                touched[a, b] |= gap <= 0
    return gaps, touched


@allocating_kernel
def solid_gaps(
    position: np.ndarray, radii: np.ndarray, scene: np.ndarray, reach_m: float
) -> tuple[np.ndarray, list[tuple[float, int, int, int]]]:
    """Each drone's least gap to a solid on the way to each tick [T, N], or infinity if it is `reach_m` or more.

    Also every touch in every tick, in order: when it began, in ticks; the drone; the solid's layer; and its index in
    the course, which is 0 for any point of a scan.
    """
    ticks, drones, _ = position.shape
    gaps, touched = np.full((ticks, drones), np.inf), np.empty((_MOST_AT_ONCE, 2), np.int64)
    touches = [(0.0, 0, 0, 0) for _ in range(0)]
    for tick in range(ticks):
        for drone in range(drones):
            start, end = _step_to(position, tick, drone)
            gap = gap_to_solids(scene, start, end, radii[drone], reach_m)
            gaps[tick, drone] = gap if gap < reach_m else np.inf
            for found in range(list_solids(scene, start, end, radii[drone], touched) if gap <= 0 else 0):
                layer, row = touched[found, 0], touched[found, 1]
                when = max(tick - 1 + _share_before_touch(scene, layer, row, start, end, radii[drone]), 0.0)
                touches.append((when, drone, layer, 0 if layer == POINTS else index_of(scene, layer, row)))
    return gaps, touches


@allocating_kernel
def ground_gaps(position: np.ndarray, radii: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """Each drone's least gap to the ground on the way to each tick [T, N]."""
    ticks, drones, _ = position.shape
    gaps = np.empty((ticks, drones))
    for tick in range(ticks):
        for drone in range(drones):
            start, end = _step_to(position, tick, drone)
            gaps[tick, drone] = gap_to_ground(scene, start, end, radii[drone])
    return gaps


@inlined
def _step_to(position: np.ndarray, tick: int, drone: int) -> tuple[Vector, Vector]:
    was, now = position[max(tick - 1, 0), drone], position[tick, drone]
    return (was[0], was[1], was[2]), (now[0], now[1], now[2])


@kernel
def _share_before_touch(scene: np.ndarray, layer: int, row: int, start: Vector, end: Vector, radius: float) -> float:
    clear, touching = 0.0, 1.0
    for _ in range(_BISECTIONS):
        share = (clear + touching) / 2
        if distance_to_solid(scene, layer, row, start, scaled(minus(end, start), share)) <= radius:
            touching = share
        else:
            clear = share
    return touching
