"""The cost of going on from each point of a lattice about a drone, with unknown space taken as open.

The lattice is laid along the wanted direction, and bent to the curve that the drone would fly if nothing were in the
way. So its middle column costs nothing in the open. Value iteration sweeps its rows, each at once. Costs are in metres
of open flight. The weights come from a random search for the least time and formation error on the benchmark's courses.
"""

import math

from hacasdm_runtime.geometry import clip, f32, scaled
from hacasdm_runtime.jit import Record, inlined, kernel, record
from hacasdm_runtime.perception.distance_field import sample_line

ROWS, COLUMNS = 40, 64
HERE_ROW, HERE_COLUMN = 19, 32

_COMFORT_M, _CROWDING_COST = 0.33, 2.0  # less room than this beyond the tube costs up to that, for each metre flown
_BLOCKED_COST, _DEPTH_COST = 4.0, 55.0  # for each metre flown with no room at all, and more for each that is lacking
_ASTRAY_COST, _FARTHEST_ASTRAY_M = 0.17, 2.0  # for each metre flown a metre from the middle column
_ENDING_ASTRAY_COST = 0.42
_SWERVE_COST = 0.4  # times a move's slope, squared
_GIVE_UP_COST = 19.0  # for each metre that a way ends short
_TOLL_EDGE_M, _TOLL_AT_EDGE = 1.0, 0.3  # the toll on unseen space fades in over this, as the tube reaches into it
_SIDESTEPS = 4  # columns that a move may shift in one row
_WIDTH = COLUMNS + 2 * _SIDESTEPS
_FAR = 1e6

LATTICE = record(
    ("origin", "c16"),
    ("axis", "c16"),
    ("row_m", "f8"),
    ("column_m", "f8"),
    ("first", "i8"),  # the first row in use
    ("bend", "f8", ROWS),  # of the middle column from the axis, m
    ("room", "f4", (ROWS, COLUMNS)),  # beyond the tube, m
    ("toll", "f4", (ROWS, COLUMNS)),  # of a metre flown there, for space that has yet to be seen
    ("cost", "f4", (ROWS, COLUMNS)),  # of a metre flown there, in all
    ("value", "f4", (ROWS, _WIDTH)),  # the cost of the way on
    ("cells", "u4", COLUMNS),  # scratch
    ("line", "f4", _WIDTH),
)


@inlined
def _ahead(lattice: Record, row: int) -> float:
    return (row - HERE_ROW) * lattice.row_m


@inlined
def point(lattice: Record, row: int, column: int) -> complex:
    aside = lattice.bend[row] + (column - HERE_COLUMN) * lattice.column_m
    return lattice.origin + lattice.axis * complex(_ahead(lattice, row), aside)


@kernel
def bend(lattice: Record, slope: float, over_m: float) -> None:
    """The middle column leaves at `slope` to the axis, and levels out."""
    left, share = 1.0, math.exp(-lattice.row_m / over_m)
    for row in range(ROWS):
        left *= share if row > HERE_ROW else 1.0
        lattice.bend[row] = slope * over_m * (1 - left)


@kernel
def lay(lattice: Record, occupied: Record, unseen: Record, radius: float, toll: float, blind_m: float) -> None:
    """Find the room at each point. Unseen space costs `toll`, and within `blind_m` of the drone it is barred."""
    aside = scaled(1j * lattice.axis, lattice.column_m)
    for row in range(lattice.first, ROWS):
        first, room, tolls = point(lattice, row, 0), lattice.room[row], lattice.toll[row]
        sample_line(occupied, first, aside, lattice.cells, room)
        sample_line(unseen, first, aside, lattice.cells, tolls)
        blind, column_m = f32(blind_m**2 - _ahead(lattice, row) ** 2), f32(lattice.column_m)
        for column in range(COLUMNS):
            across, to_unseen = f32(column - HERE_COLUMN) * column_m, tolls[column]
            barred = (across * across < blind) & (to_unseen < room[column])
            room[column] = (to_unseen if barred else room[column]) - f32(radius)
            share = (f32(radius) - to_unseen) * f32(1 / _TOLL_EDGE_M) + f32(_TOLL_AT_EDGE)
            share = share if share > 0 else f32(0)
            tolls[column] = f32(toll) * (share if share < 1 else f32(1))


@kernel
def add_disc(lattice: Record, centre: complex, drift: complex, radius: float, least: float) -> None:
    """A disc that moves by `drift` for each metre that the drone goes on. It leaves at least `least` room."""
    centre, drift = (centre - lattice.origin) * lattice.axis.conjugate(), drift * lattice.axis.conjugate()
    for row in range(lattice.first, ROWS):
        ahead = _ahead(lattice, row)
        there = centre + scaled(drift, max(ahead, 0.0)) - complex(ahead, lattice.bend[row])
        if abs(there.real) < radius + _COMFORT_M:
            x, y, room = f32(there.real), f32(there.imag + HERE_COLUMN * lattice.column_m), lattice.room[row]
            column_m = f32(lattice.column_m)
            for column in range(COLUMNS):
                aside = f32(column) * column_m - y
                gap = math.sqrt(x * x + aside * aside) - f32(radius)
                gap = gap if gap > f32(least) else f32(least)
                room[column] = gap if gap < room[column] else room[column]


@kernel
def solve(lattice: Record, goal_m: float, rounds: int, firmness: float) -> None:
    """The way leads to the last row or, if that is nearer, to the point `goal_m` along the axis.

    More rounds find ways that go back or sideways. More `firmness` makes a longer way better than a doubtful gap.
    """
    horizon, column_m = _ahead(lattice, ROWS - 1), f32(lattice.column_m)
    is_goal, blocked, give_up = (
        goal_m < horizon,
        f32(firmness * _BLOCKED_COST),
        f32((0.5 + 0.5 * firmness) * _GIVE_UP_COST),
    )
    for row in range(lattice.first, ROWS):
        short, values = f32(min(goal_m, horizon) - _ahead(lattice, row)), lattice.value[row]
        for place in range(_SIDESTEPS):
            values[place] = values[_WIDTH - 1 - place] = _FAR
        for column in range(COLUMNS):
            room, aside = lattice.room[row, column], abs(f32(column - HERE_COLUMN)) * column_m
            near = f32(1) - room * f32(1 / _COMFORT_M)
            cost = f32(1) + lattice.toll[row, column] + (f32(_CROWDING_COST) * near * near if near > 0 else f32(0))
            cost += blocked - f32(_DEPTH_COST) * room if room < 0 else f32(0)
            astray = aside if aside < f32(_FARTHEST_ASTRAY_M) else f32(_FARTHEST_ASTRAY_M)
            lattice.cost[row, column] = cost + f32(_ASTRAY_COST) * astray
            to_goal, to_horizon = (
                math.sqrt(short * short + aside * aside),
                short * give_up + f32(_ENDING_ASTRAY_COST) * aside,
            )
            values[_SIDESTEPS + column] = give_up * to_goal if is_goal else to_horizon
    for sweep in range(2 * rounds - 1):
        for step in range(1, ROWS - lattice.first):
            row = lattice.first + step if sweep % 2 else ROWS - 1 - step
            _relax(lattice, row, row - 1 if sweep % 2 else row + 1)
            for _ in range(_SIDESTEPS if rounds > 1 else 0):
                _relax_sideways(lattice, row)


@inlined
def _move(lattice: Record, shift: int) -> tuple[float, float]:
    """The length of a move to the next row, and the cost of its swerve."""
    aside = shift * lattice.column_m
    return f32(math.sqrt(lattice.row_m**2 + aside * aside)), f32(_SWERVE_COST * aside * aside / lattice.row_m)


@inlined
def _relax(lattice: Record, row: int, onward: int) -> None:
    values, beyond, cost = lattice.value[row, _SIDESTEPS:], lattice.value[onward], lattice.cost[row]
    for shift in range(2 * _SIDESTEPS + 1):
        (metres, swerve), there = _move(lattice, shift - _SIDESTEPS), beyond[shift:]
        for column in range(COLUMNS):
            value = there[column] + swerve + metres * cost[column]
            values[column] = value if value < values[column] else values[column]


@inlined
def _relax_sideways(lattice: Record, row: int) -> None:
    values, line, cost, column_m = lattice.value[row], lattice.line, lattice.cost[row], f32(lattice.column_m)
    for place in range(_WIDTH):
        line[place] = values[place]
    for column in range(COLUMNS):
        left, right, own = line[_SIDESTEPS + column - 1], line[_SIDESTEPS + column + 1], line[_SIDESTEPS + column]
        value = (left if left < right else right) + column_m * cost[column]
        values[_SIDESTEPS + column] = value if value < own else own


@inlined
def nearest(lattice: Record, place: complex) -> tuple[int, int]:
    offset = (place - lattice.origin) * lattice.axis.conjugate()
    row = int(clip(offset.real / lattice.row_m + HERE_ROW, float(lattice.first), ROWS - 1.0) + 0.5)
    return row, int(clip((offset.imag - lattice.bend[row]) / lattice.column_m + HERE_COLUMN, 0.0, COLUMNS - 1.0) + 0.5)


@inlined
def room_at(lattice: Record, place: complex) -> float:
    row, column = nearest(lattice, place)
    return lattice.room[row, column]


@kernel
def next_point(lattice: Record, row: int, column: int) -> tuple[int, int]:
    """Where the cheapest way goes from a point; the point itself where it ends."""
    best, least = (row, column), math.inf
    for onward in range(max(row - 1, lattice.first), min(row + 2, ROWS)):
        most = 1 if onward == row else _SIDESTEPS
        for shift in range(-most, most + 1):
            value = lattice.value[onward, _SIDESTEPS + column + shift]
            if value < lattice.value[row, _SIDESTEPS + column]:
                metres, swerve = (f32(lattice.column_m), f32(0)) if onward == row else _move(lattice, shift)
                value += swerve + metres * lattice.cost[row, column]
                if value < least:
                    best, least = (onward, column + shift), value
    return best
