"""The nominal velocity: the wanted one, turned along the cheapest way past what is mapped and past peers.

A drone that wants to move and does not searches a wider lattice, behind it too: a detour. If the shield still holds it
back, as before space that it cannot see from where it is, it marks the spot as one to avoid, and tries another height.
"""

import math

from hacasdm_runtime.geometry import dot, length, limited, scaled, unit
from hacasdm_runtime.jit import Record, inlined, kernel, record
from hacasdm_runtime.planning import lattice
from hacasdm_runtime.planning.formation import ACROSS_GAIN
from hacasdm_runtime.planning.lattice import HERE_ROW
from hacasdm_runtime.rate import TICK_S

MARKS = 6

_ROW_CELLS, _COLUMN_CELLS, _DETOUR_COLUMN_CELLS = 3.0, 1.25, 2.0  # the map's cells between the lattice's points
_SLOW_MPS, _SLOW_SHARE = 0.4, 0.3  # of the wanted speed: below both, a drone that wants to move does not
_SLOW_TICKS, _LOOKED_TICKS, _STUCK_TICKS = 3, 8, 17  # of that: before a detour, before it has looked, before a mark
_DETOUR_TICKS = 10  # a detour ends once the way has led straight on for this long
_STRAIGHT_ON = 0.6  # a cosine
_BLIND_M = 1.7  # what it has looked at within this distance and still not seen, it cannot see from here
_MARK_S, _MARK_AHEAD_M, _MARK_M = 8.0, 0.6, 0.5
_FIRMNESS_PER_MARK = 0.65
_DODGES_M = (0.0, 0.45, 0.0, -0.45, 0.9, 0.0, -0.9)  # below the route, in turn
_DODGE_S = 4.0

_SPARE_M, _DETOUR_SPARE_M, _SPARE_PER_MARK_M, _PEER_SPARE_M = 0.07, 0.03, 0.04, 0.05  # kept beyond the tube
_MOVING_MPS, _MOVING_PEER_ROOM_M = 0.3, 0.15  # a peer on the move gives way too, so it crowds but never blocks
_STEP_ASIDE_M, _STEP_ASIDE_MPS = 0.8, 0.7
_LEAST_TOLL, _TOLL_PER_SLOWING = 0.025, 1.5  # on unseen space, for how many times slower its own sight would make it
_SIGHT_LOST_M, _LEAST_SIGHT_M, _BRISKNESS = 0.2, 0.15, 1.5

# Pure pursuit of the cheapest way.
_MOMENTUM_S = 0.32  # the way starts where the drone's velocity takes it in this long
_AIM_M, _AIM_S = 0.8, 0.38  # it aims this far along the way, and farther at speed
_PREVIEW_M, _MOST_POINTS = 1.2, 24  # and slows for a bend this much farther on
_CORNER_M = 0.2  # how deep it may aim through a corner, which the shield then rounds
_BEND_SLOWING, _SWERVE_SLOWING, _LEAST_TURNING_MPS = 1.6, 0.5, 1.05
_CATCH_UP = 0.8  # a way that leads aside is flown faster, to keep up
_ARRIVAL_GAIN = 2.5  # 1/s
_OVERSTEER_S_PER_M = 0.28  # the reference lags its command, so at speed the command turns past the aim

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
def note_progress(way: Record, place: complex, velocity: complex, wanted: complex) -> None:
    slow = length(wanted) > _SLOW_MPS and length(velocity) < min(_SLOW_SHARE * length(wanted), _SLOW_MPS)
    way.slow = way.slow + 1 if slow else max(way.slow - 2, 0)
    if way.slow > _SLOW_TICKS:
        way.detour = _DETOUR_TICKS
    for mark in range(MARKS):
        way.mark_life[mark] -= TICK_S
    way.dodge_life -= TICK_S
    if way.dodge_life <= 0:
        way.dodge, way.marks = 0.0, way.marks if way.detour else 0
    if way.slow >= _STUCK_TICKS:
        mark = way.marks % MARKS
        way.mark[mark], way.mark_life[mark] = place + scaled(unit(way.velocity), _MARK_AHEAD_M), _MARK_S
        way.dodge, way.dodge_life = _DODGES_M[way.marks % len(_DODGES_M)], _DODGE_S
        way.marks, way.slow = way.marks + 1, _SLOW_TICKS + 1


@inlined
def planning_radius(way: Record, full: float, creeping: float) -> float:
    """A detour may creep, but trusts narrow gaps less each time that it is stuck."""
    return creeping + _DETOUR_SPARE_M + _SPARE_PER_MARK_M * min(way.marks, 3) if way.detour else full + _SPARE_M


@inlined
def unseen_toll(sight: float, radius: float, speed: float, accel: float) -> float:
    sighted = math.sqrt(2 * accel * max(sight - radius - _SIGHT_LOST_M, _LEAST_SIGHT_M))
    return _LEAST_TOLL + _TOLL_PER_SLOWING * max(_BRISKNESS * speed / sighted - 1, 0.0)


@inlined
def make_way(apart: complex, radius: float, velocity: complex, intent: complex) -> complex:
    """The velocity with which an idle drone steps aside for a peer at `apart` that would like to pass, and cannot."""
    held_up = length(velocity) < 0.5 * length(intent) and length(intent) > _STEP_ASIDE_MPS
    if not held_up or length(apart) > radius + _STEP_ASIDE_M or dot(unit(intent), -apart) < 0.3 * length(apart):
        return 0j
    side = -1j if (-apart * intent.conjugate()).imag < 0 else 1j
    return scaled(unit(unit(intent) * side - unit(apart)), _STEP_ASIDE_MPS)


@kernel
def orient(way: Record, grid: Record, cell: float, place: complex, course: complex, wanted: complex) -> None:
    """Lay the lattice along the `course` of the drone's slot or, if that is zero, straight along `wanted`."""
    grid.origin, grid.axis, grid.first = place, course if course else unit(wanted), 0 if way.detour else HERE_ROW - 2
    grid.row_m, grid.column_m = _ROW_CELLS * cell, (_DETOUR_COLUMN_CELLS if way.detour else _COLUMN_CELLS) * cell
    local = wanted * grid.axis.conjugate()
    ahead = max(local.real, 0.1)
    lattice.bend(grid, local.imag / ahead, ahead / ACROSS_GAIN)


@kernel
def add_map(way: Record, grid: Record, occupied: Record, unseen: Record, radius: float, toll: float) -> None:
    lattice.lay(grid, occupied, unseen, radius, toll, _BLIND_M if way.slow >= _LOOKED_TICKS else 0.0)
    for mark in range(MARKS):
        if way.mark_life[mark] > 0:
            lattice.add_disc(grid, way.mark[mark], 0j, _MARK_M, -_MARK_M)


@kernel
def add_peer(grid: Record, place: complex, velocity: complex, radius: float, own_speed: float) -> None:
    """Where a peer will be as this drone passes each row."""
    least = -radius if length(velocity) < _MOVING_MPS else _MOVING_PEER_ROOM_M
    lattice.add_disc(grid, place, scaled(velocity, 1 / max(own_speed, 1.0)), radius + _PEER_SPARE_M, least)


@kernel
def find_way(way: Record, grid: Record, wanted: complex, velocity: complex, to_goal: float, top_speed: float) -> None:
    """Set `way.velocity`."""
    lattice.solve(grid, to_goal, 3 if way.detour else 1, 1 + _FIRMNESS_PER_MARK * way.marks)
    aim, far = _look_along(grid, velocity)
    heading, speed = unit(aim), length(velocity)
    bend = 1 - dot(heading, unit(far - aim)) if far != aim else 0.0
    swerve = 1 - dot(heading, unit(velocity)) if speed > _SLOW_MPS else 0.0
    aside = min(1 - dot(heading, unit(wanted)), 0.5)
    pace = min(length(wanted) * (1 + _CATCH_UP * aside) + aside, top_speed, _ARRIVAL_GAIN * length(far))
    pace = min(pace, max(pace / (1 + _BEND_SLOWING * bend + _SWERVE_SLOWING * swerve), _LEAST_TURNING_MPS))
    oversteer = scaled(heading - unit(velocity), min(_OVERSTEER_S_PER_M * speed, 1.0)) if swerve < 0.5 else 0j
    way.velocity = limited(scaled(heading + oversteer, pace), pace)
    if way.detour:
        straight = min(dot(heading, grid.axis), dot(unit(far), grid.axis)) > _STRAIGHT_ON
        way.detour = way.detour - 1 if straight else _DETOUR_TICKS


@kernel
def _look_along(grid: Record, velocity: complex) -> tuple[complex, complex]:
    """From the drone to the point of the cheapest way to aim at, and to one beyond it."""
    row, column = lattice.nearest(grid, grid.origin + scaled(velocity, _MOMENTUM_S))
    reach, least_room = _AIM_M + _AIM_S * length(velocity), min(lattice.room_at(grid, grid.origin), 0.0) - _CORNER_M
    aim = far = lattice.point(grid, row, column) - grid.origin
    in_sight = True
    for _ in range(_MOST_POINTS):
        row, column = lattice.next_point(grid, row, column)
        far = lattice.point(grid, row, column) - grid.origin
        if in_sight and length(aim) < reach:
            for share in (0.35, 0.7):
                in_sight &= (
                    length(aim) < grid.row_m or lattice.room_at(grid, grid.origin + scaled(far, share)) > least_room
                )
            aim = far if in_sight else aim
        if length(far) > reach + _PREVIEW_M:
            break
    return aim, far
