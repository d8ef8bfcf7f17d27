"""The map that rolls with a drone. Each voxel is free, occupied or unknown.

A column of voxels is one word, with bit 0 at the top. Cells are numbered from the site's origin, so maps and patches
of one cell size share a lattice, and only whole cells ever separate them.
"""

import math
from typing import cast

import numpy as np

from hacasdm_runtime.jit import Array, Record, inlined, kernel, record

SIDE = 128
"""Columns along each side of the window."""
LAYERS = 32
LAYERS_ABOVE = 9
"""Of the drone. The rest are below it, where it must see to land."""
LAYER_ASPECT = 1.5
"""A voxel's height over its width."""

_ROLL_CELLS, _ROLL_LAYERS = 8, 2  # how far the drone may be from its place in the window before that moves

u32 = cast(type[int], np.uint32)
ALL_LAYERS = u32(2**LAYERS - 1)

VOXEL_MAP = record(
    ("cell", "f8"),  # m
    ("row", "i8"),  # the window's first cell to the north, to the east and down
    ("column", "i8"),
    ("layer", "i8"),
    ("free", "u4", (SIDE, SIDE)),
    ("occupied", "u4", (SIDE, SIDE)),
    ("own", "u4", (SIDE, SIDE)),  # occupied by the drone's own sight, which no peer's image may clear
)


@inlined
def cell_of(metres: float, cell: float) -> int:
    return math.floor(metres / cell)


@inlined
def shifted(word: int, layers: int) -> int:
    """A column, as a window `layers` higher holds it."""
    up, down = min(max(-layers, 0), LAYERS - 1), min(max(layers, 0), LAYERS - 1)
    return u32(u32(word >> u32(up)) << u32(down)) if abs(layers) < LAYERS else u32(0)


@inlined
def layers_between(voxels: Record, top: float, bottom: float) -> int:
    """A bit for each layer that reaches between two depths."""
    height = LAYER_ASPECT * voxels.cell
    first, last = cell_of(top, height) - voxels.layer, cell_of(bottom, height) - voxels.layer
    return u32(shifted(ALL_LAYERS, max(first, 0)) & shifted(ALL_LAYERS, min(last + 1 - LAYERS, 0)))


@inlined
def holds_depths(voxels: Record, top: float, bottom: float) -> bool:
    """Whether the window reaches both depths."""
    height = LAYER_ASPECT * voxels.cell
    return cell_of(top, height) >= voxels.layer and cell_of(bottom, height) < voxels.layer + LAYERS


@kernel
def forget(voxels: Record) -> None:
    for row in range(SIDE):
        for column in range(SIDE):
            voxels.free[row, column] = voxels.occupied[row, column] = voxels.own[row, column] = 0


@kernel
def roll(voxels: Record, place: complex, down: float) -> None:
    """Keep the window about a drone. What leaves it is forgotten."""
    rows = cell_of(place.real, voxels.cell) - SIDE // 2 - voxels.row
    columns = cell_of(place.imag, voxels.cell) - SIDE // 2 - voxels.column
    layers = cell_of(down, LAYER_ASPECT * voxels.cell) - LAYERS_ABOVE - voxels.layer
    layers = layers if abs(layers) >= _ROLL_LAYERS else 0
    if layers or max(abs(rows), abs(columns)) >= _ROLL_CELLS:
        _move(voxels.free, rows, columns, layers)
        _move(voxels.occupied, rows, columns, layers)
        _move(voxels.own, rows, columns, layers)
        voxels.row, voxels.column, voxels.layer = voxels.row + rows, voxels.column + columns, voxels.layer + layers


@kernel
def translate(voxels: Record, shift: complex, sink: float) -> None:
    """Move all that is mapped, by whole cells."""
    voxels.row += round(shift.real / voxels.cell)
    voxels.column += round(shift.imag / voxels.cell)
    voxels.layer += round(sink / (LAYER_ASPECT * voxels.cell))


@kernel
def _move(words: Array, rows: int, columns: int, layers: int) -> None:
    rows = rows if abs(columns) < SIDE else SIDE
    kept = max(SIDE - abs(columns), 0)
    for step in range(SIDE):
        row = step if rows >= 0 else SIDE - 1 - step
        target, first, count = words[row], max(-columns, 0), kept if 0 <= row + rows < SIDE else 0
        if count:
            source, moved = words[row + rows, max(columns, 0) :], target[first:]
            if rows == 0 and columns < 0:  # the two overlap
                for column in range(count - 1, -1, -1):
                    moved[column] = shifted(source[column], -layers)
            else:
                for column in range(count):
                    moved[column] = shifted(source[column], -layers)
        for column in range(SIDE):
            target[column] = target[column] if first <= column < first + count else u32(0)


@kernel
def assume_free(voxels: Record, place: complex, radius: float, top: float, bottom: float) -> None:
    """Take an upright cylinder as free without seeing it, where nothing has been seen in it."""
    layers, cell = layers_between(voxels, top, bottom), voxels.cell
    north, east, reach = place.real / cell - voxels.row - 0.5, place.imag / cell - voxels.column - 0.5, radius / cell
    for row in range(max(math.ceil(north - reach), 0), min(math.floor(north + reach) + 1, SIDE)):
        half = math.sqrt(max(reach * reach - (row - north) ** 2, 0.0))
        for column in range(max(math.ceil(east - half), 0), min(math.floor(east + half) + 1, SIDE)):
            voxels.free[row, column] |= layers & ~voxels.occupied[row, column]


@inlined
def is_known(voxels: Record, place: complex, layers: int) -> bool:
    """Whether any of these layers of a column is free or occupied."""
    row, column = cell_of(place.real, voxels.cell) - voxels.row, cell_of(place.imag, voxels.cell) - voxels.column
    inside = 0 <= row < SIDE and 0 <= column < SIDE
    return inside and (voxels.free[row, column] | voxels.occupied[row, column]) & layers != 0


def occupied_centres(voxels: np.void) -> np.ndarray:
    """North, east and down of each occupied voxel. A column that a planar scan filled is given at mid height."""
    words = voxels["occupied"]
    words = np.where(words == ALL_LAYERS, u32(1 << LAYERS_ABOVE), words)
    rows, columns = np.nonzero(words)
    which, layers = np.nonzero(words[rows, columns, None] >> np.arange(LAYERS, dtype=u32) & 1)
    cells = np.column_stack([rows[which] + voxels["row"], columns[which] + voxels["column"], layers + voxels["layer"]])
    return ((cells + 0.5) * voxels["cell"] * (1, 1, LAYER_ASPECT)).astype(np.float32)
