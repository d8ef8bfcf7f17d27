"""A course's solids and ground, packed with their spatial index into one flat float32 array that kernels read.

A header says where each part lies. Each kind of solid is a layer: rows sorted by the square cell that their centre is
in, so that a strip of cells is one run of rows. A scan's points are a `point_tree`. Whole numbers are stored as the
bits of an int32.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hacasdm_runtime.config.point_cloud import POINT_M
from hacasdm_runtime.geometry import Vector, clip
from hacasdm_runtime.jit import Array, allocating_kernel, inlined, kernel
from hacasdm_sitl.world.point_tree import PointTree, build_tree, count_leaves

POINT_RADIUS_M = POINT_M / 2
"""Each point of a scan is a ball of this radius."""

TRUNKS, LIMBS, BLOCKS = range(3)
"""The layers. Their rows hold, after north and east of the centre:

- a trunk: radius, index;
- a limb: down, the vector from the centre to one end, radius, reach, index;
- a block: down, three half sizes, cosine and sine of the yaw, reach, index.

A reach is the radius of a ball about the centre that holds the solid. An index is its row in the course's array.
"""
POINTS = 3
"""Stands for the points where a layer is named."""
_CELL_M = (4.0, 4.0, 8.0)  # of each layer: a few solids to a cell, at the densities of a wood
_CELLS_A_SOLID = 16  # sparser layers get larger cells, so that the index is never much larger than the solids

# A grid's header. The ground is a fourth grid, whose rows are its heights and then those of `_raised`.
_NORTH, _EAST, _CELL, _REACH, _ROWS, _COLUMNS, _WIDTH, _STARTS, _FIRST, _GRID = range(10)
_GROUND, _TREE = 3 * _GRID, 4 * _GRID
_HEADER = _TREE + len(PointTree._fields)


class Ground(NamedTuple):
    """A height field, bilinear between its nodes. Beyond its edges it goes on at the height of the nearest edge."""

    north: float
    east: float
    """Where node [0, 0] is."""
    cell_m: float
    down: NDArray[np.floating]
    """[rows to the north, columns to the east], two or more of each."""


class HeightField(NamedTuple):
    """Where a `Ground` lies in a scene."""

    north: float
    east: float
    cells_a_metre: float
    rows: int
    columns: int
    first: int


def pack_scene(
    trees: ArrayLike = (),
    limbs: ArrayLike = (),
    blocks: ArrayLike = (),
    points: ArrayLike = (),
    ground: Ground | None = None,
) -> NDArray[np.float32]:
    """The scene of a `Course` with these fields."""
    points = np.asarray(points, np.float32).reshape(-1, 3)
    trees, limbs, blocks = (np.asarray(a, float).reshape(-1, n) for a, n in ((trees, 3), (limbs, 7), (blocks, 7)))
    layers = _trunk_rows(trees), _limb_rows(limbs), _block_rows(blocks)
    header = np.zeros(_HEADER, np.float32)
    parts, size = [header], _HEADER
    for layer, (rows, reach_m) in enumerate(layers):
        if len(rows):
            grid = header[layer * _GRID :]
            starts, rows = _index(rows, _CELL_M[layer], grid)
            grid[_REACH] = reach_m
            grid.view(np.int32)[_WIDTH:_GRID] = rows.shape[1], size, size + len(starts)
            parts += [starts.view(np.float32), rows.reshape(-1)]
            size += len(starts) + rows.size
    if ground:
        header[_GROUND : _GROUND + _REACH] = ground[:3]
        header.view(np.int32)[_GROUND + _ROWS : _TREE] = *ground.down.shape, 1, 0, size
        down = ground.down.astype(np.float32)
        parts += [down.reshape(-1), _raised(down).reshape(-1)]
        size += 2 * down.size
    if not len(points):
        return np.concatenate(parts)
    leaves = count_leaves(len(points))
    tree = PointTree(len(points), leaves, size, size + 8 * leaves)
    header.view(np.int32)[_TREE:] = tree
    scene = np.empty(tree.first_point + points.size, np.float32)
    scene[:size], scene[tree.first_point :] = np.concatenate(parts), points.reshape(-1)
    build_tree(scene[tree.first_point :].reshape(-1, 3), scene[size : tree.first_point].reshape(-1, 4))
    return scene


def ground_heights(ground: Ground | None, places: NDArray) -> NDArray[np.float64]:
    """The ground's down at each of `places`, whose last axis begins with north and east."""
    heights = np.zeros(places.shape[:-1])
    if ground:
        scene = pack_scene(ground=ground)
        _fill_heights(scene, np.ascontiguousarray(places[..., :2], float).reshape(-1, 2), heights.reshape(-1))
    return heights


@inlined
def whole(scene: Array, place: int) -> int:
    """The whole number that is stored at `place`."""
    return np.int64(np.float32(scene[place]).view(np.int32))  # type: ignore[return-value]


@inlined
def cells_near(scene: Array, layer: int, north: float, east: float, reach_m: float) -> tuple[range, range]:
    """The strips, and the cells of each, that hold every solid of a layer within `reach_m` of a place."""
    grid = layer * _GRID
    strips, cells = whole(scene, grid + _ROWS), whole(scene, grid + _COLUMNS)
    if strips == 0 or not math.isfinite(north + east):
        return range(0), range(0)
    scale, reach_m = 1 / scene[grid + _CELL], reach_m + scene[grid + _REACH]
    north, east = north - scene[grid + _NORTH], east - scene[grid + _EAST]
    return (
        range(int(clip((north - reach_m) * scale, 0, strips)), int(clip((north + reach_m) * scale + 1, 0, strips))),
        range(int(clip((east - reach_m) * scale, 0, cells)), int(clip((east + reach_m) * scale + 1, 0, cells))),
    )


@inlined
def rows_in(scene: Array, layer: int, strip: int, first_cell: int, end_cell: int) -> range:
    """Where in the scene each row of some neighbouring cells begins."""
    grid = layer * _GRID
    starts = whole(scene, grid + _STARTS) + strip * whole(scene, grid + _COLUMNS)
    first, width = whole(scene, grid + _FIRST), whole(scene, grid + _WIDTH)
    return range(
        first + width * whole(scene, starts + first_cell), first + width * whole(scene, starts + end_cell), width
    )


@inlined
def index_of(scene: Array, layer: int, row: int) -> int:
    """Which of the course's trunks, limbs or blocks the row at `row` is."""
    return whole(scene, row + whole(scene, layer * _GRID + _WIDTH) - 1)


@inlined
def point_tree(scene: Array) -> PointTree:
    size, leaves = whole(scene, _TREE), whole(scene, _TREE + 1)
    return PointTree(size, leaves, whole(scene, _TREE + 2), whole(scene, _TREE + 3))


@inlined
def vector_at(scene: Array, place: int) -> Vector:
    return scene[place] + 0.0, scene[place + 1] + 0.0, scene[place + 2] + 0.0


@inlined
def ground_cell_m(scene: Array) -> float:
    """The spacing of the height field, or 0 if the ground is flat."""
    return scene[_GROUND + _CELL]


@inlined
def height_field(scene: Array, raised: bool) -> HeightField:
    """The uneven ground. The `raised` one is higher at each crest by what a chord one cell long could cut off."""
    rows, columns = whole(scene, _GROUND + _ROWS), whole(scene, _GROUND + _COLUMNS)
    first, scale = whole(scene, _GROUND + _FIRST) + raised * rows * columns, 1 / ground_cell_m(scene)
    return HeightField(scene[_GROUND + _NORTH] + 0.0, scene[_GROUND + _EAST] + 0.0, scale, rows, columns, first)


@inlined
def field_plane(scene: Array, field: HeightField, north: float, east: float) -> Vector:
    """A field's down at a place, and how much that grows with each metre north and each metre east."""
    x, y = (north - field.north) * field.cells_a_metre, (east - field.east) * field.cells_a_metre
    row, column = int(min(x, field.rows - 2.0) if x > 0 else 0.0), int(min(y, field.columns - 2.0) if y > 0 else 0.0)
    u, v = clip(x - row, 0.0, 1.0), clip(y - column, 0.0, 1.0)
    node = field.first + row * field.columns + column
    corner = scene[node]
    northward, eastward = scene[node + field.columns] - corner, scene[node + 1] - corner
    twist = scene[node + field.columns + 1] - corner - northward - eastward
    return (
        corner + u * northward + v * (eastward + u * twist),
        (northward + v * twist) * field.cells_a_metre if u == x - row else 0.0,
        (eastward + u * twist) * field.cells_a_metre if v == y - column else 0.0,
    )


@inlined
def ground_plane(scene: Array, north: float, east: float) -> Vector:
    """As `field_plane`, for the ground."""
    if ground_cell_m(scene) == 0:
        return 0.0, 0.0, 0.0
    return field_plane(scene, height_field(scene, False), north, east)


@kernel
def ground_down(scene: Array, north: float, east: float) -> float:
    """Where the ground is, under or over a place."""
    return ground_plane(scene, north, east)[0]


@kernel
def _fill_heights(scene: Array, places: Array, heights: Array) -> None:
    for index in range(len(heights)):
        heights[index] = ground_down(scene, places[index, 0], places[index, 1])


def _raised(down: NDArray[np.float32]) -> NDArray[np.float32]:
    """A chord across a crease cuts off at most a quarter of its length, times the change of slope."""
    wide = np.pad(down, 2, mode="edge")
    northward, eastward = np.diff(wide[:, 1:-1], 2, axis=0), np.diff(wide[1:-1], 2, axis=1)
    twist = np.abs(wide[2:, 2:] - wide[2:, :-2] - wide[:-2, 2:] + wide[:-2, :-2]) / 4
    cut = (np.maximum(northward, 0) + np.maximum(eastward, 0) + twist) / 4
    cut = np.maximum(np.maximum(cut[:-2], cut[2:]), cut[1:-1])
    return down - np.maximum(np.maximum(cut[:, :-2], cut[:, 2:]), cut[:, 1:-1])


def _trunk_rows(trees: NDArray) -> tuple[NDArray, float]:
    return _numbered(trees), trees[:, 2].max(initial=0.0)


def _limb_rows(limbs: NDArray) -> tuple[NDArray, float]:
    half = (limbs[:, 3:6] - limbs[:, :3]) / 2
    reach_m = np.linalg.norm(half, axis=1) + limbs[:, 6]
    return _numbered(np.column_stack([limbs[:, :3] + half, half, limbs[:, 6], reach_m])), reach_m.max(initial=0.0)


def _block_rows(blocks: NDArray) -> tuple[NDArray, float]:
    reach_m, yaw = np.linalg.norm(blocks[:, 3:6], axis=1), blocks[:, 6]
    return _numbered(np.column_stack([blocks[:, :6], np.cos(yaw), np.sin(yaw), reach_m])), reach_m.max(initial=0.0)


def _numbered(rows: NDArray) -> NDArray[np.float32]:
    numbered = np.empty((len(rows), rows.shape[1] + 1), np.float32)
    numbered[:, :-1], numbered.view(np.int32)[:, -1] = rows, np.arange(len(rows))
    return numbered


@allocating_kernel
def _index(rows: Array, cell_m: float, grid: Array) -> tuple[Array, Array]:
    """Sort rows by cell, and fill in the header. Also gives each cell's first row."""
    south, west = rows[:, 0].min(), rows[:, 1].min()
    length_m, width_m, most = rows[:, 0].max() - south, rows[:, 1].max() - west, _CELLS_A_SOLID * len(rows)
    cell_m = np.float32(max(cell_m, math.sqrt(length_m * width_m / most), max(length_m, width_m) / most))  # type: ignore[assignment]
    strips, columns = int(length_m / cell_m) + 1, int(width_m / cell_m) + 1
    grid[_NORTH], grid[_EAST], grid[_CELL] = south, west, cell_m
    grid.view(np.int32)[_ROWS], grid.view(np.int32)[_COLUMNS] = strips, columns
    cells, starts = np.empty(len(rows), np.int32), np.zeros(strips * columns + 2, np.int32)
    for row in range(len(rows)):
        cells[row] = int((rows[row, 0] - south) / cell_m) * columns + int((rows[row, 1] - west) / cell_m)
        starts[cells[row] + 2] += 1
    for cell in range(2, len(starts)):
        starts[cell] += starts[cell - 1]
    ordered = np.empty_like(rows)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            ordered[starts[cells[row] + 1], column] = rows[row, column]
        starts[cells[row] + 1] += 1
    return starts[:-1], ordered
