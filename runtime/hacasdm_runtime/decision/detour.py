"""The way out of a dead end.

A drone that wants to move and does not searches its surroundings for the shortest way on, and its formation velocity
follows that way until the straight one is open again. The search is a wavefront over a grid of bits, a word a row.
"""

import math

import numpy as np

from hacasdm_runtime.decision.state import GRID_CELLS, WAVES
from hacasdm_runtime.geometry import clip, from_route, norm, to_route
from hacasdm_runtime.jit import Array, Record, inlined, kernel

CELL_M = 0.15
STUCK_TICKS = 6
DETOUR_TICKS = 8
"""A detour ends once the way has led straight on for this long."""
DETOUR_MPS = 1.4

_ONWARD_M = 3.0  # the search ends this far along the wanted direction
_ROOMS_M = (0.06, -0.04)  # beyond the keep-outs: enough to fly the way easily, or else less what the grid rounds off
_MIDDLE = GRID_CELLS // 2
_ONE, _NONE = np.uint64(1), np.uint64(0)


@kernel
def find_detour(mind: Record, work: Record) -> None:
    """Turn `mind.nominal` along the way out, if the drone is stuck or still on its way out."""
    wanted = norm(mind.nominal[0], mind.nominal[1])
    soon = norm(mind.velocity[0] + 0.5 * mind.acceleration[0], mind.velocity[1] + 0.5 * mind.acceleration[1])
    slow = soon < 0.3 * wanted
    holding_up = mind.stalled > 2.0 and norm(mind.slot_error[0], mind.slot_error[1]) > 0.7 * mind.straggle + 0.3
    mind.stuck = mind.stuck + 1 if (slow or holding_up) and wanted > 0.4 and not mind.arrived else 0
    if mind.stuck >= STUCK_TICKS and mind.detour == 0:
        # The line to get past stays put, or a drone that backed off would find that the dead end had opened again.
        mind.detour, mind.stuck = DETOUR_TICKS, 0
        mind.beyond[0], mind.beyond[1] = mind.nominal[0] / wanted, mind.nominal[1] / wanted
        mind.beyond[2] = mind.ahead[0] * mind.beyond[0] + mind.ahead[1] * mind.beyond[1] + _ONWARD_M
    if mind.detour == 0:
        return
    onward = mind.beyond[2] - mind.ahead[0] * mind.beyond[0] - mind.ahead[1] * mind.beyond[1]
    x, y = to_route(mind, mind.beyond[0], mind.beyond[1])
    for room in _ROOMS_M:
        _draw(mind.around, work.passable, room)
        way_x, way_y = _search(work, x, y, min(onward, (_MIDDLE - 2) * CELL_M))
        if way_x or way_y:
            break
    if onward < 0.5 or wanted < 0.3 or (way_x == 0 and way_y == 0):
        mind.detour = 0
        return
    mind.detour = DETOUR_TICKS if way_x * x + way_y * y < 0.8 else mind.detour - 1
    speed = min(DETOUR_MPS, mind.top_speed, 0.5 + wanted)
    mind.nominal[0], mind.nominal[1] = from_route(mind, speed * way_x, speed * way_y)


@inlined
def _span(low_m: float, high_m: float) -> np.uint64:
    """A row's bits for the cells whose middles lie between two offsets."""
    low = math.ceil(clip(low_m / CELL_M + _MIDDLE, 0.0, GRID_CELLS))
    high = math.floor(clip(high_m / CELL_M + _MIDDLE, -1.0, GRID_CELLS - 1))
    return _NONE if high < low else (~_NONE >> np.uint64(GRID_CELLS - 1 - high + low)) << np.uint64(low)


@kernel
def _block(passable: Array, x: float, y: float, radius: float) -> None:
    first, last = math.ceil((x - radius) / CELL_M) + _MIDDLE, math.floor((x + radius) / CELL_M) + _MIDDLE
    for row in range(max(first, 0), min(last + 1, GRID_CELLS)):
        half = math.sqrt(max(radius * radius - ((row - _MIDDLE) * CELL_M - x) ** 2, 0.0))
        passable[row] &= ~_span(y - half, y + half)


@kernel
def _draw(around: Record, passable: Array, room: float) -> None:
    for row in range(GRID_CELLS):
        passable[row] = ~_NONE
    for row in range(around.discs):
        x, y, radius = float(around.disc[row, 0]), float(around.disc[row, 1]), around.disc[row, 2] + room
        if (
            row < around.still or norm(around.disc[row, 3], around.disc[row, 4]) < 0.4
        ):  # a peer on the move will have gone
            _block(passable, x, y, radius)
    for row in range(around.edges):
        x, y, run_x, run_y = around.edge[row, 0], around.edge[row, 1], around.edge[row, 2], around.edge[row, 3]
        length = norm(run_x, run_y)
        nearest = -(x * run_x + y * run_y) / length
        along, end = max(nearest - GRID_CELLS * CELL_M, 0.0), min(nearest + GRID_CELLS * CELL_M, length)
        while along < end + 2 * CELL_M:
            share = min(along, end) / length
            _block(passable, x + share * run_x, y + share * run_y, around.edge[row, 4] + room)
            along += 2 * CELL_M
    for row in range(_MIDDLE - 1, _MIDDLE + 2):  # wherever the drone is, it can leave
        passable[row] |= _span(-1.5 * CELL_M, 1.5 * CELL_M)


@kernel
def _search(work: Record, x: float, y: float, onward: float) -> tuple[float, float]:
    """The unit direction in which the shortest way to `onward` metres along (x, y) sets off; zeros if none does."""
    passable, waves = work.passable, work.waves
    for row in range(GRID_CELLS):
        short = onward - (row - _MIDDLE) * CELL_M * x
        edge = short / (y if abs(y) > 1e-6 else 1e-6)
        waves[0, row + 1] = passable[row] & (_span(edge, math.inf) if y > -1e-6 else _span(-math.inf, edge))
    for step in range(1, 4 * GRID_CELLS):
        before, wave = waves[(step - 1) % WAVES], waves[step % WAVES]
        diagonal, grown = ~_NONE if step % 2 else _NONE, _NONE  # every other step, which makes distances near round
        for row in range(GRID_CELLS):
            column = before[row] | before[row + 1] | before[row + 2]
            beside = before[row + 1] | (column & diagonal)
            reached = (column | (beside << _ONE) | (beside >> _ONE)) & passable[row]
            grown |= reached ^ before[row + 1]
            wave[row + 1] = reached
        if (wave[_MIDDLE + 1] >> np.uint64(_MIDDLE)) & _ONE:
            return _toward(waves[(step + 1) % WAVES], x, y)
        if grown == _NONE:
            break
    return 0.0, 0.0


@kernel
def _toward(wave: Array, x: float, y: float) -> tuple[float, float]:
    """The direction to a wave's nearest cell; of two as near, the one more along (x, y)."""
    best, least = (0.0, 0.0), math.inf
    for row in range(-WAVES, WAVES + 1):
        for column in range(-WAVES, WAVES + 1):
            if (row or column) and (wave[_MIDDLE + 1 + row] >> np.uint64(_MIDDLE + column)) & _ONE:
                distance = norm(row, column)
                cost = distance - 0.1 * (row * x + column * y)
                if cost < least:
                    best, least = (row / distance, column / distance), cost
    return best
