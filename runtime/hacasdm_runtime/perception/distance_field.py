"""The horizontal distance from each column of a map to the nearest that is blocked within a slab of heights."""

import math

import numpy as np

from hacasdm_runtime.geometry import f32, length, scaled
from hacasdm_runtime.jit import Array, Record, inlined, kernel, record
from hacasdm_runtime.perception.voxel_map import SIDE, holds_depths, layers_between

REACH_CELLS = 13
"""Distances are exact up to this, and read as this beyond it."""

u8 = np.uint8
_ROOTS = np.minimum(np.sqrt(np.arange(256)), REACH_CELLS).astype(np.float32)
_PADDING = 16

DISTANCE_FIELD = record(
    ("corner", "c16"),  # the middle of the first column
    ("cell", "f8"),
    ("outside", "f8"),  # the distance that is given beyond the window, m
    ("squared", "u1", (SIDE + 1, SIDE)),  # cells²
    ("along", "u1", (SIDE, SIDE)),  # cells to the nearest blocked column due north or south; 0 marks one
    ("line", "u1", SIDE + 2 * _PADDING),
)


@kernel
def mark_unseen(field: Record, voxels: Record, top: float, bottom: float) -> None:
    """Block every column that is not known to be free all the way between two depths."""
    layers, within = layers_between(voxels, top, bottom), holds_depths(voxels, top, bottom)
    _place(field, voxels, 0.0)
    for row in range(SIDE):
        free = u8(REACH_CELLS if within and 0 < row < SIDE - 1 else 0)
        for column in range(SIDE):
            field.along[row, column] = free if np.uint32(voxels.free[row, column] & layers) == layers else u8(0)
        field.along[row, 0] = field.along[row, SIDE - 1] = 0


@kernel
def mark_occupied(field: Record, voxels: Record, top: float, bottom: float) -> None:
    """Block every column in which something has been seen between two depths. Unknown space counts as open."""
    layers = layers_between(voxels, top, bottom)
    _place(field, voxels, REACH_CELLS * voxels.cell)
    for row in range(SIDE):
        for column in range(SIDE):
            field.along[row, column] = u8(0) if np.uint32(voxels.occupied[row, column] & layers) else u8(REACH_CELLS)


@kernel
def mark_line(field: Record, start: complex, end: complex) -> None:
    """Block the columns along a line segment as well."""
    start, run = scaled(start - field.corner, 1 / field.cell), scaled(end - start, 1 / field.cell)
    cells = length(run)
    direction, to_middle = scaled(run, 1 / cells), complex(SIDE / 2, SIDE / 2) - start
    nearest = (to_middle * direction.conjugate()).real
    for step in range(max(int(nearest) - SIDE, 0), min(int(nearest) + SIDE, int(cells)) + 1, 2):
        point = start + scaled(direction, step)
        row, column = math.floor(point.real + 0.5), math.floor(point.imag + 0.5)
        if 0 <= row < SIDE and 0 <= column < SIDE:
            field.along[row, column] = 0


@inlined
def _place(field: Record, voxels: Record, outside: float) -> None:
    field.corner = complex((voxels.row + 0.5) * voxels.cell, (voxels.column + 0.5) * voxels.cell)
    field.cell, field.outside = voxels.cell, outside


@kernel
def transform(field: Record) -> None:
    """Turn the marks into distances: Meijster's two passes, with the second cut off at the reach."""
    for step in range(2 * SIDE - 2):
        row, back = (step + 1, -1) if step < SIDE - 1 else (2 * SIDE - 3 - step, 1)
        this, before = field.along[row], field.along[row + back]
        for column in range(SIDE):
            farther = u8(before[column] + u8(1))
            this[column] = farther if farther < this[column] else this[column]
    line = field.line
    for place in range(len(line)):
        line[place] = REACH_CELLS**2
    for row in range(SIDE):
        along, squared = field.along[row], field.squared[row]
        for column in range(SIDE):
            line[_PADDING + column] = u8(along[column] * along[column])
        for column in range(SIDE):
            least = line[_PADDING + column]
            for aside in range(1, REACH_CELLS):
                west, east = line[_PADDING + column - aside], line[_PADDING + column + aside]
                nearer, most = west if west < east else east, u8(255 - aside * aside)
                total = u8((nearer if nearer < most else most) + u8(aside * aside))
                least = total if total < least else least
            squared[column] = least


@inlined
def distance_at(field: Record, place: complex) -> float:
    """Metres to the middle of the nearest blocked column, interpolated."""
    cells = scaled(place - field.corner, 1 / field.cell)
    if not ((cells.real >= 0) & (cells.real < SIDE - 1) & (cells.imag >= 0) & (cells.imag < SIDE - 1)):
        return field.outside
    row, column, one = np.uint64(np.int64(cells.real)), np.uint64(np.int64(cells.imag)), np.uint64(1)
    north, east = f32(cells.real - np.int64(row)), f32(cells.imag - np.int64(column))
    a, b = _ROOTS[field.squared[row, column]], _ROOTS[field.squared[row, column + one]]
    c, d = _ROOTS[field.squared[row + one, column]], _ROOTS[field.squared[row + one, column + one]]
    near, far = a + east * (b - a), c + east * (d - c)
    return (near + north * (far - near)) * field.cell


@kernel
def sample_line(field: Record, first: complex, step: complex, cells: Array, out: Array) -> None:
    """The distances at evenly spaced points, each from its nearest column. `cells` is scratch of the same size."""
    first, step = scaled(first - field.corner, 1 / field.cell) + (0.5 + 0.5j), scaled(step, 1 / field.cell)
    for place in range(len(out)):
        row = np.floor(f32(first.real) + f32(np.int32(place)) * f32(step.real))
        column = np.floor(f32(first.imag) + f32(np.int32(place)) * f32(step.imag))
        inside = (row >= 0) & (row < f32(SIDE)) & (column >= 0) & (column < f32(SIDE))
        cells[place] = np.int32(row * f32(SIDE) + column if inside else f32(SIDE * SIDE))
    for place in range(len(out)):
        out[place] = field.squared[cells[place] // SIDE, cells[place] & (SIDE - 1)]
    for place in range(len(out)):
        distance = math.sqrt(out[place]) * f32(field.cell)
        out[place] = distance if cells[place] < SIDE * SIDE else f32(field.outside)
