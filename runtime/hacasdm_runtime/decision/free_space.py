"""Space that a camera has vouched for: a window of one-bit cells that rolls along with the drone."""

import math

import numpy as np

from hacasdm_runtime.decision.scan import FULL_RANGE, SECTORS, UNKNOWN
from hacasdm_runtime.decision.state import GRID_CELLS
from hacasdm_runtime.geometry import rotate
from hacasdm_runtime.jit import Record, inlined, kernel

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
    """Fill `view.free` with the cells whose middles lie in the polygon of the scan's rays, as far as it vouches.

    Each side of the polygon flips the bits to its right in the rows that it crosses, which leaves the inside set.
    """
    scan, grid = view.scan, view.free
    grid.row, grid.column = cell(scan.north), cell(scan.east)
    empty(grid)
    first_column = grid.column - GRID_CELLS // 2
    apex = last = (scan.north / CELL_M - 0.5, scan.east / CELL_M - 0.5 - first_column)
    north, east = math.cos(scan.first_bearing) / CELL_M, math.sin(scan.first_bearing) / CELL_M
    cos, sin = math.cos(scan.step), math.sin(scan.step)
    before, length = -1.0, _vouched_length(view, 0)
    for sector in range(SECTORS):
        after = _vouched_length(view, sector + 1) if sector + 1 < SECTORS else -1.0
        if abs(length - before) + abs(length - after) > CELL_M or sector % 6 == 0:  # a smooth arc needs few corners
            corner = (apex[0] + length * north, apex[1] + length * east)
            _flip(grid, last, corner)
            last = corner
        before, length = length, after
        north, east = rotate(north, east, cos, sin)
    _flip(grid, last, apex)
    for row in range(GRID_CELLS):
        grid.bits[row] = _rolled(grid.bits[row], first_column)


@inlined
def _vouched_length(view: Record, sector: int) -> float:
    code = view.scan.ranges[sector]
    return 0.0 if code == UNKNOWN else min(view.vouches, code * view.scan.reach / FULL_RANGE)


@inlined
def _flip(grid: Record, start: tuple[float, float], end: tuple[float, float]) -> None:
    low, high = (start, end) if start[0] < end[0] else (end, start)
    slope = (high[1] - low[1]) / (high[0] - low[0] + 1e-12)
    for row in range(math.ceil(low[0]), math.ceil(high[0])):
        grid.bits[row & _WRAP] ^= ~_NONE << np.uint64(int(low[1] + (row - low[0]) * slope + 1) & _WRAP)


@inlined
def _rolled(word: np.uint64, places: int) -> np.uint64:
    return (word << np.uint64(places & _WRAP)) | (word >> np.uint64(-places & _WRAP))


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
    return _rolled(~_NONE >> np.uint64(GRID_CELLS - count), max(middle, other) - GRID_CELLS // 2)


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
