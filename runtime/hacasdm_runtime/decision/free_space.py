"""Space that a camera has vouched for: a window of one-bit cells that rolls along with the drone."""

import math

import numpy as np

from hacasdm_runtime.decision.geometry import rotate
from hacasdm_runtime.decision.scan import CLEAR, FULL_RANGE, SECTORS, UNKNOWN
from hacasdm_runtime.decision.state import GRID_CELLS, Record
from hacasdm_runtime.jit import inlined, kernel

CELL_M = 0.25
FARTHEST_M = 6.0
"""No scan vouches farther, so that it fits the window."""
PERIOD_S = 1.5
"""A cell stays vouched for between one and two of these."""

_WRAP = GRID_CELLS - 1
_ONE = np.uint64(1)
_NONE = np.uint64(0)


@inlined
def cell(metres: float) -> int:
    return math.floor(metres / CELL_M)


@kernel
def mark_scan(view: Record) -> None:
    """Fill `view.free` with the cells that the scan's rays pass through, as far as it vouches."""
    scan, grid = view.scan, view.free
    grid.row, grid.column = cell(scan.north), cell(scan.east)
    empty(grid)
    # Cells are counted in 16.16 fixed point, so that a step along a ray is two additions.
    row0, column0 = math.floor(scan.north / CELL_M * 65536), math.floor(scan.east / CELL_M * 65536)
    north, east = math.cos(scan.first_bearing) * 65536, math.sin(scan.first_bearing) * 65536
    cos, sin = math.cos(scan.step), math.sin(scan.step)
    cells_to_part = 0.8 / max(abs(scan.step), 1e-3)  # from here on, neighbouring rays could skip a cell between them
    for sector in range(SECTORS):
        code = scan.ranges[sector]
        if code != UNKNOWN:
            length = view.vouches if code == CLEAR else min(view.vouches, code * scan.reach / FULL_RANGE)
            stride = min(sector & -sector, 16) if 0 < sector < SECTORS - 1 else GRID_CELLS
            row_step, column_step = int(north), int(east)
            for step in range(int(cells_to_part / (2 * stride)), int(length / CELL_M) + 1):
                row, column = (row0 + step * row_step) >> 16, (column0 + step * column_step) >> 16
                grid.bits[row & _WRAP] |= _ONE << np.uint64(column & _WRAP)
        north, east = rotate(north, east, cos, sin)


@inlined
def empty(grid: Record) -> None:
    for row in range(GRID_CELLS):
        grid.bits[row] = _NONE


@inlined
def _shared(middle: int, other: int) -> np.uint64:
    """A bit for each row (or column) that the windows about two middles have in common."""
    count = GRID_CELLS - abs(middle - other)
    if count <= 0:
        return _NONE
    run = ~_NONE >> np.uint64(GRID_CELLS - count)
    first = (max(middle, other) - GRID_CELLS // 2) & _WRAP
    return (run << np.uint64(first)) | (run >> np.uint64(-first & _WRAP))


@kernel
def merge(grid: Record, other: Record) -> None:
    rows, columns = _shared(grid.row, other.row), _shared(grid.column, other.column)
    for row in range(GRID_CELLS):
        grid.bits[row] |= other.bits[row] & (columns if (rows >> np.uint64(row)) & _ONE else _NONE)


@inlined
def _move(grid: Record, row: int, column: int) -> None:
    rows, columns = _shared(grid.row, row), _shared(grid.column, column)
    grid.row, grid.column = row, column
    for place in range(GRID_CELLS):
        grid.bits[place] &= columns if (rows >> np.uint64(place)) & _ONE else _NONE


@kernel
def roll(chart: Record, north: float, east: float, now: float) -> None:
    """Centre a map's windows on the drone, and let old cells lapse."""
    _move(chart.free, cell(north), cell(east))
    _move(chart.free_before, cell(north), cell(east))
    if now - chart.free_since >= PERIOD_S:
        empty(chart.free_before)
        if now - chart.free_since < 2 * PERIOD_S:
            merge(chart.free_before, chart.free)
        empty(chart.free)
        chart.free_since = now


@inlined
def is_vouched(chart: Record, north: float, east: float) -> bool:
    row, column = cell(north), cell(east)
    if max(abs(row - chart.free.row), abs(column - chart.free.column)) >= GRID_CELLS // 2:
        return False
    word = chart.free.bits[row & _WRAP] | chart.free_before.bits[row & _WRAP]
    return (word >> np.uint64(column & _WRAP)) & _ONE == _ONE
