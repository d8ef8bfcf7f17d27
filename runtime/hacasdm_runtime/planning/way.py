"""The nominal velocity: the wanted one, turned along the cheapest way past what is mapped and past peers.

A drone that wants to move and does not searches a wider lattice, behind it too. If the shield still holds it back, as
before space that it cannot see from where it is, it marks the spot as one to avoid, and tries another height.
"""

import math

from hacasdm_runtime.geometry import dot, f32, length, limited, scaled, unit
from hacasdm_runtime.jit import Record, kernel, record
from hacasdm_runtime.planning import fan, lattice
from hacasdm_runtime.planning.fan import COMMANDS, FAN_SIZE, STEPS
from hacasdm_runtime.planning.lattice import HERE_ROW, ROW_CELLS, ROWS
from hacasdm_runtime.rate import TICK_S

MARKS = 6
DETOUR_MPS = 1.4

_SLOW_TICKS, _STUCK_TICKS = 4, 14  # of wanting to move and not: before a detour, and before a mark
_DETOUR_TICKS = 10  # a detour ends once the way has led straight on for this long
_MARK_S, _MARK_AHEAD_M, _MARK_M = 8.0, 0.6, 0.5
_DODGES_M = (0.0, 0.45, 0.0, -0.45, 0.9, 0.0, -0.9)  # below the route, in turn
_DODGE_S = 4.0

WAY = record(
    ("velocity", "c16"),  # the nominal one
    ("slow", "i8"),  # ticks for which it has wanted to move, and not
    ("detour", "i8"),  # ticks left of its way out of a dead end
    ("mark", "c16", MARKS),
    ("mark_life", "f8", MARKS),  # s
    ("marks", "i8"),  # made since it last flew freely
    ("dodge", "f8"),  # how far below the route it tries to be, m
    ("dodge_life", "f8"),
)


@kernel
def forget_way(way: Record) -> None:
    way.velocity = way.slow = way.detour = way.marks = 0
    way.dodge = way.dodge_life = 0.0
    for mark in range(MARKS):
        way.mark_life[mark] = 0.0


@kernel
def note_progress(way: Record, place: complex, velocity: complex, wanted: complex, tune: Record) -> None:
    slow = length(wanted) > 0.4 and length(velocity) < min(0.3 * length(wanted), 0.4)
    way.slow = way.slow + 1 if slow else max(way.slow - 2, 0)
    if way.slow >= _SLOW_TICKS * tune[33]:
        way.detour = _DETOUR_TICKS
    for mark in range(MARKS):
        way.mark_life[mark] -= TICK_S
    way.dodge_life -= TICK_S
    if way.dodge_life <= 0:
        way.dodge, way.marks = 0.0, way.marks if way.detour else 0
    if way.slow >= tune[34]:
        mark = way.marks % MARKS
        way.mark[mark], way.mark_life[mark] = place + scaled(unit(way.velocity), _MARK_AHEAD_M), _MARK_S
        way.dodge, way.dodge_life = _DODGES_M[way.marks % len(_DODGES_M)], _DODGE_S
        way.marks, way.slow = way.marks + 1, _SLOW_TICKS


@kernel
def lay_lattice(
    way: Record,
    grid: Record,
    field: Record, unseen: Record, toll: float,
    radius: float,
    place: complex,
    cruise: complex,
    wanted: complex,
    gain: float,
) -> None:
    """`wanted` closes on the slot, which moves at `cruise`, at `gain` a second."""
    follows = cruise != 0
    grid.origin, grid.axis = place, unit(cruise if follows else wanted)
    grid.row_m, grid.column_m = ROW_CELLS * field.cell, (2.0 if way.detour else 1.25) * field.cell
    grid.first, grid.last = 0 if way.detour else HERE_ROW - 2, ROWS - 1
    local = wanted * grid.axis.conjugate()
    ahead = max(local.real, 0.1)
    lattice.lay(grid, field, unseen, radius, local.imag / ahead, ahead / gain, toll, grid.tune[35] if way.slow > 7 else 0.0)
    for mark in range(MARKS):
        if way.mark_life[mark] > 0:
            lattice.add_disc(grid, way.mark[mark], 0j, 0.0, _MARK_M, -_MARK_M)


@kernel
def add_peer(grid: Record, place: complex, velocity: complex, radius: float, own_speed: float) -> None:
    """Where a peer will be as this drone passes each row. One that is on the move gives way too."""
    speed = max(own_speed, 1.0)
    lattice.add_disc(
        grid,
        place,
        scaled(velocity, 1 / speed),
        grid.tune[7] * speed,
        radius,
        -radius if length(velocity) < 0.3 else grid.tune[8],
    )


@kernel
def find_way(
    way: Record,
    grid: Record,
    tried: Record,
    wanted: complex,
    velocity: complex,
    to_goal: float,
    accel: float,
    top: float,
) -> None:
    """Set `way.velocity`: of a fan of commands, the one whose next second and the way on from there cost least."""
    tune = grid.tune
    horizon = (grid.last - HERE_ROW) * grid.row_m
    lattice.solve(grid, min(to_goal, horizon), to_goal < horizon, 3 if way.detour else 1)
    _pursue(way, grid, wanted, velocity, top)


@kernel
def _pursue(way: Record, grid: Record, wanted: complex, velocity: complex, top: float) -> None:
    tune = grid.tune
    row, column, onward, aside = lattice.locate(grid, scaled(velocity * grid.axis.conjugate(), tune[40]))
    row, column = row + (onward > 0.5), column + (aside > 0.5)
    reach = tune[41] + tune[42] * length(velocity)
    aim = far = lattice.point(grid, row, column) - grid.origin
    in_sight, least_room = True, min(lattice.room_at(grid, 0j), 0.0) + tune[50]
    for _ in range(24):
        row, column = lattice.next_point(grid, row, column)
        far = lattice.point(grid, row, column) - grid.origin
        if in_sight and length(aim) < reach:
            for share in (0.35, 0.7):
                in_sight &= length(aim) < 0.25 or lattice.room_at(grid, scaled(far, share) * grid.axis.conjugate()) > least_room
            aim = far if in_sight else aim
        if length(far) > reach + 1.2:
            break
    heading = unit(aim)
    bend = 1 - dot(heading, unit(far - aim)) if far != aim else 0.0
    swerve = 1 - dot(heading, unit(velocity)) if length(velocity) > 0.5 else 0.0
    off = 1 - dot(heading, unit(wanted))
    speed = min(length(wanted) * (1 + tune[45] * min(off, 0.5)) + min(off, 0.5), top, 2.5 * length(far))
    speed = min(speed, max(speed / (1 + tune[43] * bend + tune[44] * swerve), tune[30] * 0.7))
    way.velocity = scaled(heading + scaled(heading - unit(velocity), tune[46] * min(length(velocity) / 3, 1.0) * (swerve < 0.5)), speed)
    way.velocity = limited(way.velocity, speed)
    if way.detour:
        way.detour = _DETOUR_TICKS if dot(heading, grid.axis) < 0.6 or dot(unit(far), grid.axis) < 0.6 else way.detour - 1
