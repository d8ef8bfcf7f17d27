"""Gaps between bodies, surface to surface and negative where they overlap. Motion between ticks is a straight line."""

import math

import numpy as np

from hacasdm_runtime.jit import allocating_kernel, inlined, kernel

_LONG_WINDOW, _SHORT_WINDOW = 128, 8  # ticks; trees are narrowed to those near the flight, then near each window


@inlined
def sphere_gap(n0: float, e0: float, d0: float, n1: float, e1: float, d1: float, radii: float) -> float:
    """The least gap between two spheres while the offset between them moves from (n0, e0, d0) to (n1, e1, d1).

    `radii` is the sum of both radii.
    """
    north, east, down = n1 - n0, e1 - e0, d1 - d0
    share = -(n0 * north + e0 * east + d0 * down) / (north * north + east * east + down * down + 1e-30)
    share = min(max(share, 0.0), 1.0)
    return math.sqrt((n0 + share * north) ** 2 + (e0 + share * east) ** 2 + (d0 + share * down) ** 2) - radii


@inlined
def trunk_gap(n0: float, e0: float, n1: float, e1: float, tree_north: float, tree_east: float, radii: float) -> float:
    """The least gap to a vertical trunk while a sphere moves from (n0, e0) to (n1, e1). `radii` is the sum of both."""
    return sphere_gap(n0 - tree_north, e0 - tree_east, 0.0, n1 - tree_north, e1 - tree_east, 0.0, radii)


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
def tree_gaps(
    position: np.ndarray, radii: np.ndarray, trees: np.ndarray, reach_m: float
) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Each drone's least gap to a trunk on the way to each tick [T, N], and the (drone, tree) pairs that touched.

    Gaps wider than `reach_m` come back as infinity. A pair may be listed more than once.
    """
    ticks, drones, _ = position.shape
    gaps = np.full((ticks, drones), np.inf)
    touched = [(0, 0) for _ in range(0)]
    margin = reach_m + radii.max()
    on_route = np.arange(len(trees))
    on_route = on_route[: _narrow(trees, on_route, position, margin, on_route)]
    on_stretch, close = np.empty_like(on_route), np.empty_like(on_route)
    for long in range(0, ticks, _LONG_WINDOW):
        stretch = _narrow(trees, on_route, position[max(long - 1, 0) : long + _LONG_WINDOW], margin, on_stretch)
        for short in range(long, min(long + _LONG_WINDOW, ticks), _SHORT_WINDOW):
            for drone in range(drones):
                window = position[max(short - 1, 0) : short + _SHORT_WINDOW, drone : drone + 1]
                for tree in close[: _narrow(trees, on_stretch[:stretch], window, margin, close)]:
                    north, east, both = trees[tree, 0], trees[tree, 1], trees[tree, 2] + radii[drone]
                    least = np.inf
                    for tick in range(short, min(short + _SHORT_WINDOW, ticks)):
                        was, now = position[max(tick - 1, 0), drone], position[tick, drone]
                        gap = trunk_gap(was[0], was[1], now[0], now[1], north, east, both)
                        least = min(least, gap)
                        if gap <= reach_m:
                            gaps[tick, drone] = min(gaps[tick, drone], gap)
                    if least <= 0:
                        touched.append((drone, tree))
    return gaps, touched


@kernel
def _narrow(trees: np.ndarray, among: np.ndarray, position: np.ndarray, margin: float, out: np.ndarray) -> int:
    """List in `out` those of `among` that come within `margin` of the box around `position`, and count them."""
    south = west = np.inf
    north = east = -np.inf
    for tick in range(position.shape[0]):
        for drone in range(position.shape[1]):
            south, north = min(south, position[tick, drone, 0]), max(north, position[tick, drone, 0])
            west, east = min(west, position[tick, drone, 1]), max(east, position[tick, drone, 1])
    count = 0
    for index in range(len(among)):
        tree = among[index]
        outside = max(south - trees[tree, 0], trees[tree, 0] - north, west - trees[tree, 1], trees[tree, 1] - east)
        out[count] = tree
        count += outside <= margin + trees[tree, 2]
    return count
