"""Geometry of flown paths. A path is [T, 3], and is straight between ticks."""

import math

import numpy as np

from hacasdm_runtime.jit import allocating_kernel, inlined, kernel
from hacasdm_runtime.planning.formation import ARRIVAL_M

CURVATURE_STEP_M = 0.5
_SAME_STRETCH_M = 1.0  # a route's corners are rounded over this length, so both legs count there


@inlined
def _distance(a: np.ndarray, b: np.ndarray) -> float:
    return math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)


@kernel
def arrival(path: np.ndarray, goal: np.ndarray, earliest: int) -> tuple[float, float]:
    """When a path first comes within `ARRIVAL_M` of `goal`, in ticks from `earliest` on, and its length to the goal.

    The length takes the last stretch as straight. Both are infinite if the path never arrives.
    """
    flown = 0.0
    for tick in range(len(path)):
        following = path[min(tick + 1, len(path) - 1)]
        step, away = _distance(path[tick], following), _distance(path[tick], goal)
        if tick >= earliest and away <= ARRIVAL_M:
            return float(tick), flown + away
        if tick >= earliest and away - step <= ARRIVAL_M:
            along = (step**2 + away**2 - _distance(following, goal) ** 2) / (2 * step)  # to the nearest point
            entry = along - math.sqrt(ARRIVAL_M**2 - away**2 + along**2)  # NaN where the line misses
            if 0 <= entry <= step:
                return tick + entry / step, flown + entry + ARRIVAL_M
        flown += step
    return np.inf, np.inf


@allocating_kernel
def turning(path: np.ndarray) -> tuple[float, int]:
    """Eq. 9 on the path resampled every `CURVATURE_STEP_M`: the sum of curvatures in 1/m, and how many were summed.

    Each is the angle between two successive chords over the step, so a reversal counts as the sharpest turn.
    """
    point, chord, last_chord = path[0].copy(), np.zeros(3), np.zeros(3)
    total, points, to_next = 0.0, 0, CURVATURE_STEP_M
    for tick in range(len(path) - 1):
        step = _distance(path[tick], path[tick + 1])
        while to_next <= step:
            for axis in range(3):
                last_chord[axis] = chord[axis]
                chord[axis] = (
                    path[tick, axis] + (path[tick + 1, axis] - path[tick, axis]) * to_next / step - point[axis]
                )
                point[axis] += chord[axis]
            if points:
                total += _angle(last_chord, chord) / CURVATURE_STEP_M
            points += 1
            to_next += CURVATURE_STEP_M
        to_next -= step
    return total, max(points - 1, 0)


@inlined
def _angle(a: np.ndarray, b: np.ndarray) -> float:
    cross = (a[1] * b[2] - a[2] * b[1]) ** 2 + (a[2] * b[0] - a[0] * b[2]) ** 2 + (a[0] * b[1] - a[1] * b[0]) ** 2
    return math.atan2(math.sqrt(cross), a[0] * b[0] + a[1] * b[1] + a[2] * b[2])


@kernel
def first_crossing(path: np.ndarray, ring: np.ndarray) -> float:
    """When a path, seen from above, first crosses an edge of the closed `ring` [V, 2], in ticks. Infinite if never."""
    first = np.inf
    for corner in range(len(ring)):
        north, east = ring[corner - 1, 0], ring[corner - 1, 1]
        edge_north, edge_east = ring[corner, 0] - north, ring[corner, 1] - east
        side = edge_north * (path[0, 1] - east) - edge_east * (path[0, 0] - north)
        for tick in range(1, len(path)):
            last_side, side = side, edge_north * (path[tick, 1] - east) - edge_east * (path[tick, 0] - north)
            if (side > 0) != (last_side > 0):
                share = last_side / (last_side - side)
                at_north = path[tick - 1, 0] + share * (path[tick, 0] - path[tick - 1, 0]) - north
                at_east = path[tick - 1, 1] + share * (path[tick, 1] - path[tick - 1, 1]) - east
                if 0 <= at_north * edge_north + at_east * edge_east <= edge_north**2 + edge_east**2:
                    first = min(first, tick - 1 + share)
    return first


@kernel
def leaves_band(
    path: np.ndarray, slot: np.ndarray, waypoints: np.ndarray, below_m: float, above_m: float
) -> tuple[float, float]:
    """The first tick at which a path breaches the floor, and the ceiling. Infinite if it never does.

    Where the route climbs, a drone may be within the band about its `slot` [T, 3], or about the route where it is.
    """
    floor = ceiling = np.inf
    for tick in range(len(path)):
        sunk = path[tick, 2] - slot[tick, 2]
        if not -above_m <= sunk <= below_m:
            sunk_here = path[tick, 2] - _route_down(waypoints, path[tick, 0], path[tick, 1])
            if min(sunk, sunk_here) > below_m:
                floor = min(floor, tick)
            if max(sunk, sunk_here) < -above_m:
                ceiling = min(ceiling, tick)
    return floor, ceiling


@kernel
def _route_down(waypoints: np.ndarray, north: float, east: float) -> float:
    nearest, down = np.inf, 0.0
    for leg in range(len(waypoints) - 1):
        away, share = _to_leg(waypoints, leg, north, east)
        if away < nearest:
            nearest, down = away, waypoints[leg, 2] + share * (waypoints[leg + 1, 2] - waypoints[leg, 2])
    return down


@allocating_kernel
def cross_track(centre: np.ndarray, reference: np.ndarray, waypoints: np.ndarray) -> np.ndarray:
    """The horizontal distance [T] of `centre` [T, 2] from the legs that pass by `reference` [T, 2], on the route.

    So a team that strays onto the next lane of a survey is still measured from its own.
    """
    distance = np.full(len(centre), np.inf)
    for tick in range(len(centre)):
        for leg in range(len(waypoints) - 1):
            if _to_leg(waypoints, leg, reference[tick, 0], reference[tick, 1])[0] <= _SAME_STRETCH_M:
                distance[tick] = min(distance[tick], _to_leg(waypoints, leg, centre[tick, 0], centre[tick, 1])[0])
    return distance


@inlined
def _to_leg(waypoints: np.ndarray, leg: int, north: float, east: float) -> tuple[float, float]:
    """The horizontal distance to a leg's nearest point, and the share of the leg that lies before that point."""
    north, east = north - waypoints[leg, 0], east - waypoints[leg, 1]
    leg_north, leg_east = waypoints[leg + 1, 0] - waypoints[leg, 0], waypoints[leg + 1, 1] - waypoints[leg, 1]
    share = (north * leg_north + east * leg_east) / (leg_north**2 + leg_east**2 + 1e-30)
    share = min(max(share, 0.0), 1.0)
    return math.hypot(share * leg_north - north, share * leg_east - east), share


@allocating_kernel
def spread_about_mean(values: np.ndarray) -> np.ndarray:
    """How far each drone's vector [T, N, K] lies from the swarm's mean at that tick: [T, N]."""
    ticks, drones, size = values.shape
    squared = np.zeros((ticks, drones))
    for tick in range(ticks):
        for axis in range(size):
            mean = 0.0
            for drone in range(drones):
                mean += values[tick, drone, axis] / drones
            for drone in range(drones):
                squared[tick, drone] += (values[tick, drone, axis] - mean) ** 2
    return np.sqrt(squared)
