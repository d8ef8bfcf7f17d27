"""A flight's world, and what a drone had mapped of it, thinned and packed for the map and the 3-D view."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hacasdm_sitl.report.packing import Cells, occupied_cells, pack_cells, rounded
from hacasdm_sitl.scoring.flight import Flight, Mapped
from hacasdm_sitl.world.courses import Course
from hacasdm_sitl.world.scene import POINT_RADIUS_M, ground_heights

MAX_SHAPES = 5000
"""Of trunks, of limbs and of blocks. Those nearest the flight are kept."""
MAX_NEAR_POINTS = 150_000
MAX_FAR_POINTS = 100_000
MAX_MAP_POINTS = 20_000
"""The map from above draws each of them at every frame."""
NEAR_M = 3.0
"""A scan is shown in most detail within about this distance of a drone's path."""
SHOWN_ABOVE_M = 3.5
"""Trunks, which have no top, and scans, whose canopy would hide the flight, end this far above the highest drone."""
MAX_SNAPSHOTS = 120
MAX_SNAPSHOT_BYTES = 400_000
"""For all of one episode's snapshots, as the page holds them."""

_MOST_SORTED = 2_000_000  # points; of more, an even sample is taken, since sorting them is slow
_USUAL_VOXEL_M = (0.1, 0.1, 0.15)
_VOXEL_RANGE_M = (0.04, 0.6)
_GROUND_SAMPLES = 64  # on each side
_GROUND_BEYOND_M = 4.0  # past the fence and the flight
_SLICE_BEYOND_M = 0.5  # above and below the hulls
_GROUND_LAYER_M = 0.5  # a scan's points this low are its ground, and would fill the map from above


def describe_scene(flight: Flight) -> dict[str, Any]:
    """Everything is north-east-down, in the rows that `Course` has."""
    course, flown_m = flight.course, _heights_m(flight.course, flight.position)
    return {
        "trees": rounded(_nearest(course.trees, flight)),
        "limbs": rounded(_nearest(course.limbs, flight)),
        "blocks": rounded(_nearest(course.blocks, flight)),
        "ground": _ground(flight),
        "shownHeight": round(flown_m.max() + SHOWN_ABOVE_M, 2),
        **_cloud(flight, flown_m),
        "mapped": _snapshots(flight.mapped),
    }


def _nearest(shapes: NDArray, flight: Flight) -> NDArray:
    if len(shapes) <= MAX_SHAPES:
        return shapes
    away = np.full(len(shapes), np.inf)
    for north, east, _ in flight.position[:: math.ceil(len(flight.position) / 200)].mean(axis=1):
        np.minimum(away, (shapes[:, 0] - north) ** 2 + (shapes[:, 1] - east) ** 2, out=away)
    return shapes[np.argpartition(away, MAX_SHAPES)[:MAX_SHAPES]]


def _ground(flight: Flight) -> dict[str, Any]:
    """Its height at [north][east], evenly spaced from the corner `low` to `high`. Level ground needs only those."""
    course = flight.course
    places = np.vstack([*course.fence, course.route.waypoints[:, :2], flight.whole.position[..., :2].reshape(-1, 2)])
    low, high = np.nanmin(places, axis=0) - _GROUND_BEYOND_M, np.nanmax(places, axis=0) + _GROUND_BEYOND_M
    samples = 2 if course.ground is None else _GROUND_SAMPLES
    grid = np.stack(np.meshgrid(*np.linspace(low, high, samples).T, indexing="ij"), axis=-1)
    heights = -ground_heights(course.ground, grid)
    return {"low": rounded(low), "high": rounded(high), "heights": rounded(heights, 2) + 0.0}


def _cloud(flight: Flight, flown_m: NDArray) -> dict[str, Any]:
    """A scan as a fine layer by the flight and a coarse one beyond, and its `slice` about the heights `flown_m`."""
    course, points = flight.course, flight.course.points
    if not len(points):
        return {"cloud": [], "slice": None}

    def between(chosen: NDArray, lowest_m: float, highest_m: float) -> NDArray:
        sample = chosen[:: math.ceil(len(chosen) / _MOST_SORTED) or 1]
        heights_m = _heights_m(course, sample)
        return sample[(lowest_m < heights_m) & (heights_m < highest_m)]

    near, top_m = _near_paths(points, flight.whole.position.reshape(-1, 3)), flown_m.max() + SHOWN_ABOVE_M
    layers = (points[near], MAX_NEAR_POINTS), (points[~near], MAX_FAR_POINTS)
    reach_m = flight.radii_m.max() + _SLICE_BEYOND_M
    level = between(points, max(flown_m.min() - reach_m, _GROUND_LAYER_M), flown_m.max() + reach_m)
    return {
        "cloud": [pack_cells(_thinned(between(layer, -np.inf, top_m), most)) for layer, most in layers],
        "slice": pack_cells(_thinned(level * (1, 1, 0), MAX_MAP_POINTS)),
    }


def _heights_m(course: Course, places: NDArray) -> NDArray[np.float64]:
    return ground_heights(course.ground, places) - places[..., 2]


def _near_paths(points: NDArray, flown: NDArray) -> NDArray[np.bool_]:
    """Which points lie in a cube of `NEAR_M` that a drone passed through, or in one that touches it."""
    low = flown.min(axis=0) - 2 * NEAR_M
    passed = np.unique(((flown - low) // NEAR_M).astype(int), axis=0)
    marked = np.zeros(passed.max(axis=0) + 3, bool)  # its outer cubes stay unmarked, and stand for all beyond
    for step in np.ndindex(3, 3, 3):
        marked[tuple((passed + step - 1).T)] = True
    cubes = (((points[:, axis] - low[axis]) / NEAR_M).astype(np.int32) for axis in range(3))
    return marked.ravel()[np.ravel_multi_index(tuple(cubes), marked.shape, mode="clip")]


def _thinned(points: NDArray, most: int) -> Cells:
    """A voxel grid filter, whose cells grow until at most `most` are occupied."""
    size_m = 2 * POINT_RADIUS_M
    while len((cells := occupied_cells(points, size_m)).numbers) > most:
        size_m *= max(math.sqrt(len(cells.numbers) / most), 1.2)  # on a surface, their number falls with the square
    return cells


def _snapshots(mapped: Sequence[Mapped]) -> list[dict[str, Any]]:
    """In order of time. Where there are too many, each drone keeps every second one, or third, and its last."""
    by_drone: dict[int, list[Mapped]] = {}
    for snapshot in sorted(mapped, key=lambda snapshot: snapshot.time_s):
        by_drone.setdefault(snapshot.drone, []).append(snapshot)
    sizes_m = {drone: _voxel_size_m(own) for drone, own in by_drone.items()}
    stride = math.ceil(len(mapped) / MAX_SNAPSHOTS) or 1
    while True:
        kept: list[dict[str, Any]] = [
            {"time": round(time_s, 3), "drone": drone} | pack_cells(occupied_cells(voxels, sizes_m[drone]))
            for own in by_drone.values()
            for time_s, drone, voxels in own[::-stride]
        ]
        excess = sum(len(one["steps"]) for one in kept) / MAX_SNAPSHOT_BYTES
        if excess <= 1 or len(kept) == len(by_drone):
            return sorted(kept, key=lambda one: one["time"])
        stride = math.ceil(stride * excess)


def _voxel_size_m(snapshots: Sequence[Mapped]) -> list[float]:
    """On each axis, the least step between the centres in the fullest snapshot, if that could be a cell's size."""
    fullest = max((snapshot.voxels for snapshot in snapshots), key=len).astype(float)
    least_m, most_m = _VOXEL_RANGE_M
    sizes_m = []
    for centres, usual_m in zip(fullest.T, _USUAL_VOXEL_M, strict=True):
        steps = np.diff(np.unique(centres))
        step_m = steps.min(initial=np.inf)
        single = steps[steps < 1.5 * step_m]  # their mean evens out the rounding of float32
        sizes_m.append(float(single.mean()) if least_m <= step_m <= most_m else usual_m)
    return sizes_m
