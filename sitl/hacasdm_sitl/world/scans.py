"""A laser scan as a world: its ground as a height field, and each point above that as a ball."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.cloud_ground import ground_from_lowest, lowest_in_cells, smoothed
from hacasdm_runtime.config.cloud_survey import GROUND_COVER_M
from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.config.placing import require_on_route, surroundings
from hacasdm_runtime.config.point_cloud import POINT_M, PointCloud
from hacasdm_runtime.config.reading import place
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.console import progress_bar
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.planning.route import Route
from hacasdm_sitl.world.courses import BAND_M, MAP_LIMIT_S_PER_M, NO_TREES, Course, crossing, reach_m
from hacasdm_sitl.world.scene import Ground, ground_heights

MOST_FLOWN_POINTS = 60_000_000
HEIGHT_M = 2.5
"""Of a crossing, above the ground."""

_FLOOR_M = 1.0  # above the ground, as on the other courses
_WAYPOINT_M = 2.0  # apart, so that the route follows the ground and not each stone
_CELL_M = 1.0  # of the ground, unless the scan is so large that there would be more than
_MOST_CELLS = 1000  # along one side


class Scan(NamedTuple):
    """A cloud, north-east-down."""

    points: NDArray[np.float32]
    """[P, 3] those that stand above the ground and its cover."""
    ground: Ground
    size_m: NDArray[np.float64]
    """Northward and eastward."""
    warnings: list[str]

    def lowered(self, down_m: float) -> "Scan":
        """With everything this much farther down. The points are changed in place, for they may fill the memory."""
        self.points[:, 2] += down_m
        return self._replace(ground=self.ground._replace(down=self.ground.down + down_m))


def read_scan(path: Path, options: MapOptions) -> Scan:
    """A cloud about its own centre."""
    with place(path):
        cloud = PointCloud(path, options, None, MOST_FLOWN_POINTS)
        if cloud.in_degrees and not options.crs:
            raise InputError("is in degrees; project it to metres, or give its coordinate system with --crs")
        return _scan(_read(cloud, cloud.corners.mean(axis=0)), cloud.warnings, centred=True)


def place_scan(path: Path, options: MapOptions, site: Site) -> Scan:
    """What a cloud holds about a site, with its ground at the origin at a down of 0."""
    with place(path):
        cloud = PointCloud(path, options, site.frame, MOST_FLOWN_POINTS)
        require_on_route(cloud.corners, site)
        scan = _scan(_read(cloud, np.zeros(2), surroundings(site, cloud.corners)), cloud.warnings, centred=False)
    return scan.lowered(-float(ground_heights(scan.ground, np.zeros(2))))


def scan_courses(scan: Scan, fleet: Fleet) -> Callable[[int], Course]:
    """For each seed, a crossing of a scan from `read_scan`, which it takes over. All of them share one scene.

    The route follows the ground. Beyond each end of the scan, the ground levels out for the pads.
    """
    room_m = reach_m(fleet)[0] + scan.ground.cell_m

    def level_course(seed: int) -> Course:
        return crossing("cloud", NO_TREES, scan.size_m, room_m, seed, fleet)

    start = level_course(0).route.waypoints[0]
    axis = int(scan.size_m[1] > scan.size_m[0])
    ground = _with_aprons(scan.ground, axis, -start[axis] - scan.size_m[axis] / 2 - reach_m(fleet)[0])
    scan = scan._replace(ground=ground).lowered(-float(ground.down[0, 0]))

    def course(seed: int) -> Course:
        level = level_course(seed)
        start, goal = level.route.waypoints
        waypoints = np.linspace(start, goal, math.ceil(level.route.length_m / _WAYPOINT_M) + 1)
        waypoints[:, 2] = ground_heights(scan.ground, waypoints) - HEIGHT_M
        route = Route(waypoints, fleet.slots(), HEIGHT_M - _FLOOR_M, BAND_M)
        limit_s = MAP_LIMIT_S_PER_M * route.length_m
        return replace(
            level, route=route, time_limit_s=limit_s, thinnest_m=POINT_M, points=scan.points, ground=scan.ground
        )

    return course


def _read(cloud: PointCloud, origin: NDArray, bounds: tuple[NDArray, NDArray] | None = None) -> list[NDArray]:
    """Chunks of north, east and height, in single precision, which is enough once they are about `origin`."""
    chunks = []
    with progress_bar("Reading the cloud", cloud.count) as advance:
        for count, points in cloud.chunks():
            if bounds:
                points = points[((points[:, :2] >= bounds[0]) & (points[:, :2] <= bounds[1])).all(axis=1)]
            if len(points):
                chunks.append((points - (*origin, 0)).astype(np.float32))
            advance(count)
    if not chunks:
        raise InputError(f"has no points{' about the site' * bool(bounds)}, other than noise")
    return chunks


def _scan(chunks: list[NDArray], warnings: list[str], centred: bool) -> Scan:
    low = np.min([[points[:, axis].min() for axis in (0, 1)] for points in chunks], axis=0).astype(float)
    high = np.max([[points[:, axis].max() for axis in (0, 1)] for points in chunks], axis=0).astype(float)
    shift = (low + high) / 2 * centred
    cell_m = max(_CELL_M, float((high - low).max()) / _MOST_CELLS)
    rows, columns = np.maximum(np.rint((high - low) / cell_m), 2).astype(int)
    ground = Ground(low[0] + cell_m / 2, low[1] + cell_m / 2, cell_m, np.zeros((rows, columns)))

    def above_ground(points: NDArray) -> NDArray:
        return np.column_stack([points[:, :2], points[:, 2] + ground_heights(ground, points)])

    for _ in range(2):  # on a slope, a cell's lowest point is below its middle: the second pass makes that good
        lowest = lowest_in_cells(map(above_ground, chunks), low, cell_m, (rows, columns))
        ground = ground._replace(down=ground.down - smoothed(ground_from_lowest(lowest, cell_m)))
    for index, points in enumerate(chunks):
        standing = points[above_ground(points)[:, 2] > GROUND_COVER_M]
        chunks[index] = ((standing - (*shift, 0)) * (1, 1, -1)).astype(np.float32)
    ground = ground._replace(north=ground.north - shift[0], east=ground.east - shift[1])
    return Scan(np.concatenate(chunks), ground, high - low, warnings)


def _with_aprons(ground: Ground, axis: int, ramp_m: float) -> Ground:
    """Go on from both ends of an axis, and level out within `ramp_m` at the mean height of that end's middle third."""
    down, cells = np.moveaxis(ground.down, axis, 0), max(int(ramp_m / ground.cell_m), 1)
    third = down.shape[1] // 3
    first, last = (np.full(len(edge), edge[third : len(edge) - third].mean()) for edge in (down[0], down[-1]))
    down = np.vstack([np.linspace(first, down[0], cells + 1)[:-1], down, np.linspace(down[-1], last, cells + 1)[1:]])
    north, east = np.subtract(ground[:2], np.eye(2)[axis] * cells * ground.cell_m)
    return Ground(north, east, ground.cell_m, np.moveaxis(down, 0, axis))
