"""What a point cloud says of a site: what stands at the route's heights, and over the pads and landing places.

The ground need not be classified, and the cloud's vertical datum does not matter: the ground is found from the lowest
points, and heights count from the ground at the site's origin.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from hacasdm_runtime.config.clearance import PAD_ROOM_M, Clearance
from hacasdm_runtime.config.cloud_ground import STEEPEST_GROUND
from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.config.placing import outline_of, require_on_route, surroundings
from hacasdm_runtime.config.point_cloud import PointCloud
from hacasdm_runtime.config.reading import place
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.console import progress_bar
from hacasdm_runtime.errors import InputError

NEAR_M = 2.5  # how far beyond a hull the ground and obstacles are looked for
GROUND_COVER_M = 0.3  # what is lower than this above the ground is grass, litter or the scanner's noise
FINE_VOXEL_M = 0.05  # near pads and landing places

_OVERVIEW_CELLS = 400  # along the longer side of what is drawn
_LEAST_CELL_M = 0.1
_LAYER_M = 0.2  # of the overview's voxels
_COVERAGE_CELL_M = 0.5  # the least; an airborne scan has only a few points in a square metre
_GROUND_BLOCK_M = 1.0  # the lowest point in each square of this side may be ground
_GROUND_ROUGHNESS_M = 0.15  # how far from a plane such points may lie
_LEAST_GROUND_POINTS = 6
_UNSEEN_RELIEF_M = 1.0  # where no plane is found, points this far above the lowest may still be ground
_KEY_BITS = 20  # for each axis of a voxel, which at the finest reaches 26 km each way


class Cells(NamedTuple):
    """Squares of a grid that has a corner at the site's origin."""

    indices: NDArray[np.int64]  # [M, 2] north and east, in sorted order
    side_m: float

    @property
    def centres(self) -> NDArray[np.float64]:
        """[M, 2] metres north and east."""
        return (self.indices + 0.5) * self.side_m


class Footprint(NamedTuple):
    """Part of a cloud, from above."""

    scanned: Cells
    obstacles: Cells


class CloudSurvey(NamedTuple):
    """A cloud on a site."""

    points: int
    overview: Footprint  # its obstacles are whatever lies between the lowest and the highest of the height band
    close_up: Footprint  # about the places; its obstacles stand between the ground and the top of the band
    places: list[Clearance]
    warnings: list[str]


class _Voxels:
    """The boxes of a grid that hold a point, which is all that is kept of a cloud."""

    def __init__(self, size_m: ArrayLike) -> None:
        self._size_m, self._keys = np.array(size_m), np.empty(0, np.int64)

    def add(self, points: NDArray[np.float64]) -> None:
        self._keys = _distinct(np.concatenate([self._keys, _distinct(_pack(np.floor(points / self._size_m)))]))

    def centres(self) -> NDArray[np.float64]:
        return (_unpack(self._keys, 3) + 0.5) * self._size_m


def survey_cloud(path: Path, options: MapOptions, site: Site, places: list[Clearance]) -> CloudSurvey:
    """Read a cloud once, and judge `places` by it. One that misses the route is refused."""
    with place(path):
        cloud = PointCloud(path, options, site.frame)
        require_on_route(cloud.corners, site)
        low, high = surroundings(site, cloud.corners)
        drawn_m = np.minimum(high, cloud.corners.max(axis=0)) - np.maximum(low, cloud.corners.min(axis=0))
        cell_m = max(float(drawn_m.max()) / _OVERVIEW_CELLS, _LEAST_CELL_M)
        coarse, fine, near = _Voxels([cell_m, cell_m, _LAYER_M]), _Voxels(FINE_VOXEL_M), _blocks_near(places)
        with progress_bar("Reading the cloud", cloud.count) as advance:
            for count, points in cloud.chunks():
                points = points[((points[:, :2] >= low) & (points[:, :2] <= high)).all(axis=1)]
                coarse.add(points)
                fine.add(points[np.isin(_pack(np.floor(points[:, :2] / NEAR_M)), near)])
                advance(count)
        voxels, close = coarse.centres(), fine.centres()
        if not len(voxels):
            raise InputError("has no points about the site, other than noise")
        require_on_route(voxels, site)
    origin_height_m = _origin_height(close, voxels, cloud.warnings)
    voxels[:, 2] -= origin_height_m
    close[:, 2] -= origin_height_m
    heights, route = -site.route.waypoints[:, 2], site.route
    in_band = (voxels[:, 2] >= heights.min() - route.below_m) & (voxels[:, 2] <= heights.max() + route.above_m)
    judged, obstacles = zip(*(_judge(one, close, route.above_m) for one in places), strict=True)
    return CloudSurvey(
        cloud.count,
        Footprint(_cells(voxels, max(cell_m, _COVERAGE_CELL_M)), _cells(voxels[in_band], cell_m)),
        Footprint(_cells(close, _COVERAGE_CELL_M), _obstacle_cells(np.vstack(obstacles), judged)),
        list(judged),
        cloud.warnings,
    )


def _blocks_near(places: list[Clearance]) -> NDArray[np.int64]:
    """The keys of the squares of side NEAR_M that reach within NEAR_M of a hull, or of the origin."""
    blocks: list[NDArray] = []
    for north, east, radius_m in [(0.0, 0.0, 0.0), *((one.north, one.east, one.radius_m) for one in places)]:
        (south, west), (top, right) = np.floor(
            np.add((north, east), [[-radius_m - NEAR_M], [radius_m + NEAR_M]]) / NEAR_M
        )
        blocks.append(np.mgrid[south : top + 1, west : right + 1].reshape(2, -1).T)
    return _distinct(_pack(np.vstack(blocks)))


def _origin_height(close: NDArray[np.float64], voxels: NDArray[np.float64], warnings: list[str]) -> float:
    """The cloud's height for the ground at the origin."""
    if (plane := _ground(_about(close, 0.0, 0.0, NEAR_M))) is not None:
        return float(plane[2])
    distances_m = np.hypot(voxels[:, 0], voxels[:, 1])
    warnings.append(
        f"it shows no ground at the origin, so heights count from its lowest point about {distances_m.min():.0f} m away"
    )
    return float(voxels[distances_m <= distances_m.min() + NEAR_M, 2].min())


def _judge(one: Clearance, close: NDArray[np.float64], above_m: float) -> tuple[Clearance, NDArray[np.float64]]:
    """A place with the cloud's evidence, and the points that are obstacles near it."""
    points = _about(close, one.north, one.east, one.radius_m + NEAR_M)
    plane = _ground(points)
    if plane is None:
        ground_m = points[:, 2].min(initial=np.inf) + _UNSEEN_RELIEF_M
    else:
        ground_m = points[:, :2] @ plane[:2] + plane[2]
    obstacles = points[(points[:, 2] > ground_m + GROUND_COVER_M) & (points[:, 2] <= one.height_m + above_m)]
    nearest_m = np.hypot(obstacles[:, 0], obstacles[:, 1]).min(initial=np.inf)
    if plane is not None and plane[2] + GROUND_COVER_M > one.height_m:
        nearest_m = 0.0  # the route ends in the hillside
    judged = one.with_gap(float(nearest_m) - one.radius_m, mapped=plane is not None, telling=plane is not None)
    return judged, obstacles + np.array([one.north, one.east, 0.0])


def _about(points: NDArray[np.float64], north: float, east: float, reach_m: float) -> NDArray[np.float64]:
    """The points within reach of a place, with that as their origin. They are sorted by north."""
    first, last = np.searchsorted(points[:, 0], [north - reach_m, north + reach_m])
    strip = points[first:last] - (north, east, 0.0)
    return strip[np.hypot(strip[:, 0], strip[:, 1]) <= reach_m]


def _ground(points: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The ground's slopes northward and eastward and its height at 0, 0, or None unless it is seen all around there.

    A plane is fitted to the lowest point of each block. The point farthest from it, which is in a crown or is a stray
    return from below, is dropped until the rest agree.
    """
    points = points[np.argsort(points[:, 2])]
    lowest = points[np.unique(_pack(np.floor(points[:, :2] / _GROUND_BLOCK_M)), return_index=True)[1]]
    while len(lowest) >= _LEAST_GROUND_POINTS:
        terms = np.column_stack([lowest[:, :2], np.ones(len(lowest))])
        plane = np.linalg.lstsq(terms, lowest[:, 2], rcond=None)[0]
        misses_m = np.abs(terms @ plane - lowest[:, 2])
        if misses_m.max() <= _GROUND_ROUGHNESS_M:
            surrounds = shapely.intersects_xy(outline_of(lowest), 0.0, 0.0)
            return plane if surrounds and np.hypot(*plane[:2]) <= STEEPEST_GROUND else None
        lowest = np.delete(lowest, misses_m.argmax(), axis=0)
    return None


def _obstacle_cells(obstacles: NDArray[np.float64], places: Sequence[Clearance]) -> Cells:
    """On rough ground a tuft may stand above a neighbour's plane. Within a clear place, its own plane is the judge."""
    cells = _cells(obstacles, FINE_VOXEL_M)
    centres, kept = cells.centres, np.ones(len(cells.indices), bool)
    for one in places:
        if one.clear:
            kept &= np.hypot(*(centres - (one.north, one.east)).T) >= one.radius_m + PAD_ROOM_M
    return cells._replace(indices=cells.indices[kept])


def _cells(points: NDArray[np.float64], side_m: float) -> Cells:
    return Cells(_unpack(_distinct(_pack(np.floor(points[:, :2] / side_m))), 2), side_m)


def _pack(indices: NDArray) -> NDArray[np.int64]:
    """One number for each row of grid indices, which sorts as the rows do."""
    shifted = indices.astype(np.int64) + (1 << _KEY_BITS - 1)
    return np.ravel_multi_index(tuple(shifted.T), (1 << _KEY_BITS,) * indices.shape[1])


def _unpack(keys: NDArray[np.int64], axes: int) -> NDArray[np.int64]:
    return np.column_stack(np.unravel_index(keys, (1 << _KEY_BITS,) * axes)) - (1 << _KEY_BITS - 1)


def _distinct(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """As `np.unique`, which hashes in recent releases and is then several times slower."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) != 0]
