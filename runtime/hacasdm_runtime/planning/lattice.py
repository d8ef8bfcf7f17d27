"""The cost of going on from each point of a lattice about a drone, with unknown space taken as open.

The lattice is laid along the wanted direction, and bent to the curve that the drone would fly if nothing were in the
way. So its middle column costs nothing in the open. Value iteration sweeps its rows, each at once.
"""

import math

from hacasdm_runtime.geometry import clip, f32, length, scaled
from hacasdm_runtime.jit import Record, inlined, kernel, record
from hacasdm_runtime.perception.distance_field import sample_line

ROWS, COLUMNS = 40, 64
HERE_ROW, HERE_COLUMN = 19, 32
ROW_CELLS = 3.0
"""The map's cells from one row to the next."""
MOST_ROOM_M = 0.6

_SIDESTEPS = 4  # columns that a move may shift in one row
_WIDTH = COLUMNS + 2 * _SIDESTEPS
_FAR = 1e4

LATTICE = record(
    ("origin", "c16"),
    ("axis", "c16"),
    ("row_m", "f8"),
    ("column_m", "f8"),
    ("first", "i8"),  # the rows in use
    ("last", "i8"),
    ("bend", "f8", ROWS),  # of the middle column from the axis, m
    ("room", "f4", (ROWS, COLUMNS)),  # beyond the tube, m
    ("toll", "f4", (ROWS, COLUMNS)),  # of a metre flown there, for space that it has yet to see
    ("cost", "f4", (ROWS, COLUMNS)),  # of a metre flown there, beyond the metre itself
    ("value", "f4", (ROWS, _WIDTH)),
    ("cells", "u4", COLUMNS),
    ("line", "f4", _WIDTH),
    ("tune", "f8", 56),
)


@inlined
def _ahead(lattice: Record, row: int) -> float:
    return (row - HERE_ROW) * lattice.row_m


@kernel
def lay(lattice: Record, occupied: Record, unseen: Record, radius: float, slope: float, bend_m: float, toll: float, blind_m: float) -> None:
    """Find the room at each point. The middle column leaves at `slope` to the axis, and levels out over `bend_m`.

    Unseen space costs `toll`: it is slow going for a short-sighted drone. Within `blind_m` it is barred.
    """
    aside = scaled(1j * lattice.axis, lattice.column_m)
    for row in range(lattice.first, lattice.last + 1):
        ahead = _ahead(lattice, row)
        lattice.bend[row] = slope * bend_m * (1 - math.exp(-max(ahead, 0.0) / bend_m))
        first, room, tolls = point(lattice, row, 0), lattice.room[row], lattice.toll[row]
        sample_line(occupied, first, aside, lattice.cells, room)
        sample_line(unseen, first, aside, lattice.cells, tolls)
        for column in range(COLUMNS):
            across = f32(column - HERE_COLUMN) * f32(lattice.column_m)
            blind = across * across < f32(blind_m * blind_m - ahead * ahead)
            room[column] = (tolls[column] if blind & (tolls[column] < room[column]) else room[column]) - f32(radius)
            share = (f32(radius) - tolls[column]) * f32(1 / lattice.tune[32]) + f32(0.3)
            share = share if share > 0 else f32(0)
            tolls[column] = f32(toll) * (share if share < 1 else f32(1))


@kernel
def add_disc(lattice: Record, centre: complex, drift: complex, longest: float, radius: float, least: float) -> None:
    """A disc that moves by `drift` for each metre that the drone goes on, up to `longest`. Room stays above `least`."""
    centre, drift = (centre - lattice.origin) * lattice.axis.conjugate(), drift * lattice.axis.conjugate()
    for row in range(lattice.first, lattice.last + 1):
        ahead = _ahead(lattice, row)
        there = centre + scaled(drift, clip(ahead, 0.0, longest)) - complex(ahead, lattice.bend[row])
        if abs(there.real) < radius + MOST_ROOM_M:
            x, y, room = f32(there.real), f32(there.imag + HERE_COLUMN * lattice.column_m), lattice.room[row]
            for column in range(COLUMNS):
                aside = f32(column) * f32(lattice.column_m) - y
                gap = math.sqrt(x * x + aside * aside) - f32(radius)
                gap = gap if gap > f32(least) else f32(least)
                room[column] = gap if gap < room[column] else room[column]


@inlined
def point(lattice: Record, row: int, column: int) -> complex:
    aside = lattice.bend[row] + (column - HERE_COLUMN) * lattice.column_m
    return lattice.origin + lattice.axis * complex(_ahead(lattice, row), aside)


@inlined
def crowding(room: float, tune: Record) -> float:
    """The cost of a metre flown with this much room."""
    near = f32(1) - room * f32(1 / tune[0])
    near = near if near > 0 else f32(0)
    return f32(tune[1]) * near * near + (f32(tune[2]) - f32(tune[3]) * room if room < 0 else f32(0))


@kernel
def solve(lattice: Record, goal_m: float, is_goal: bool, rounds: int) -> None:
    """The way leads to the row `goal_m` ahead or, if that `is_goal`, to its middle. More rounds find ways that go back."""
    tune = lattice.tune
    astray, give_up = f32(tune[4]), f32(tune[5])
    for row in range(lattice.first, lattice.last + 1):
        short, values = f32(goal_m - _ahead(lattice, row)), lattice.value[row]
        for place in range(_SIDESTEPS):
            values[place] = values[_WIDTH - 1 - place] = _FAR
        for column in range(COLUMNS):
            aside = abs(f32(column - HERE_COLUMN)) * f32(lattice.column_m)
            lattice.cost[row, column] = (
                lattice.toll[row, column]
                + crowding(lattice.room[row, column], tune)
                + astray * (aside if aside < f32(2) else f32(2))
            )
            value = f32(tune[6]) * aside + give_up * (short if short > 0 else f32(0))
            if is_goal:
                value = give_up * math.sqrt(short * short + aside * aside)
            values[_SIDESTEPS + column] = value
    for sweep in range(2 * rounds - 1):
        for step in range(1, lattice.last + 1 - lattice.first):
            row = lattice.first + step if sweep % 2 else lattice.last - step
            _relax(lattice, row, row - 1 if sweep % 2 else row + 1)
            for _ in range(_SIDESTEPS if rounds > 1 else 0):
                _relax_sideways(lattice, row)


@inlined
def _relax(lattice: Record, row: int, onward: int) -> None:
    values, beyond, cost = lattice.value[row, _SIDESTEPS:], lattice.value[onward], lattice.cost[row]
    for shift in range(2 * _SIDESTEPS + 1):
        aside = (shift - _SIDESTEPS) * lattice.column_m
        metres, there = f32(math.sqrt(lattice.row_m**2 + aside * aside)), beyond[shift:]
        swerve = f32(lattice.tune[20] * aside * aside / lattice.row_m)
        for column in range(COLUMNS):
            value = there[column] + swerve + metres * (f32(1) + cost[column])
            values[column] = value if value < values[column] else values[column]


@inlined
def _relax_sideways(lattice: Record, row: int) -> None:
    values, line, cost = lattice.value[row], lattice.line, lattice.cost[row]
    for place in range(_WIDTH):
        line[place] = values[place]
    for column in range(COLUMNS):
        left, right, own = line[_SIDESTEPS + column - 1], line[_SIDESTEPS + column + 1], line[_SIDESTEPS + column]
        value = (left if left < right else right) + f32(lattice.column_m) * (f32(1) + cost[column])
        values[_SIDESTEPS + column] = value if value < own else own


@inlined
def locate(lattice: Record, offset: complex) -> tuple[int, int, float, float]:
    """The row and column before a point that is `offset` from the drone along the axis, and how far past them it is."""
    rows = clip(offset.real / lattice.row_m + HERE_ROW, float(lattice.first), lattice.last - 1e-6)
    row = int(rows)
    bend = lattice.bend[row] + (rows - row) * (lattice.bend[row + 1] - lattice.bend[row])
    columns = clip((offset.imag - bend) / lattice.column_m + HERE_COLUMN, 0.0, COLUMNS - 1.000001)
    return row, int(columns), rows - row, columns - int(columns)


@inlined
def _blend(table: Record, row: int, column: int, onward: float, aside: float) -> float:
    near = table[row, column] + aside * (table[row, column + 1] - table[row, column])
    far = table[row + 1, column] + aside * (table[row + 1, column + 1] - table[row + 1, column])
    return near + onward * (far - near)


@inlined
def cost_at(lattice: Record, offset: complex) -> float:
    row, column, onward, aside = locate(lattice, offset)
    astray = lattice.tune[4] * min(abs(column + aside - HERE_COLUMN) * lattice.column_m, 2.0)
    return (
        crowding(f32(_blend(lattice.room, row, column, onward, aside)), lattice.tune)
        + _blend(lattice.toll, row, column, onward, aside)
        + astray
    )


@inlined
def room_at(lattice: Record, offset: complex) -> float:
    row, column, onward, aside = locate(lattice, offset)
    return _blend(lattice.room, row, column, onward, aside)


@inlined
def value_at(lattice: Record, offset: complex) -> float:
    row, column, onward, aside = locate(lattice, offset)
    return _blend(lattice.value, row, column + _SIDESTEPS, onward, aside)


@kernel
def next_point(lattice: Record, row: int, column: int) -> tuple[int, int]:
    """Where the cheapest way goes from a point; the point itself where it ends."""
    best, least, per_metre = (row, column), math.inf, 1 + lattice.cost[row, column]
    for onward in range(max(row - 1, lattice.first), min(row + 1, lattice.last) + 1):
        most = 1 if onward == row else _SIDESTEPS
        for shift in range(-most, most + 1):
            value, aside = lattice.value[onward, _SIDESTEPS + column + shift], shift * lattice.column_m
            if value < lattice.value[row, _SIDESTEPS + column]:
                value += per_metre * math.sqrt(((onward - row) * lattice.row_m) ** 2 + aside * aside)
                value += 0.0 if onward == row else lattice.tune[20] * aside * aside / lattice.row_m
                if value < least:
                    best, least = (onward, column + shift), value
    return best
