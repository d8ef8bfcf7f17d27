"""Flying many candidate commands through the reference at once, to see how far each would intrude into keep-outs.

The inner loops run over candidates, in single precision and without branches, so that they compile to vector code.
"""

import math

import numpy as np

from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.decision.reference import JERK_SHARE, chase, chase_gain
from hacasdm_runtime.decision.state import CANDIDATES
from hacasdm_runtime.geometry import f32, norm, to_route
from hacasdm_runtime.jit import Record, inlined, kernel

ACCEL_SHARE = 0.9
"""Plans count on only this much of the acceleration limit."""
MIDWAY_TICKS = 5

_TICK, _ZERO, _HALF, _ONE = f32(TICK_S), f32(0), f32(0.5), f32(1)
_PEER_WEIGHT = f32(0.25)  # a peer gives way too, and a trunk does not

# Turns from a given command, in degrees, at shares of its speed. Candidate 0 is the command itself, 1 is a stop.
_FAN = [(0, 1.0), (0, 0.0), (0, 0.8), (0, 0.55), (0, 0.3), (180, 0.4)] + [
    (side * turn, share)
    for share, turns in ((1.0, (4, 9, 16, 25, 38, 60)), (0.65, (12, 28, 50, 85)), (0.35, (55, 120)))
    for turn in turns
    for side in (-1, 1)
]
FAN_SIZE = len(_FAN)
_FAN_X = np.array([share * math.cos(math.radians(turn)) for turn, share in _FAN])
_FAN_Y = np.array([share * math.sin(math.radians(turn)) for turn, share in _FAN])


@kernel
def fan_out(commands: Record, x: float, y: float, least_speed: float) -> None:
    """Fill `commands` with a fan about (x, y), which is candidate 0. Those past `FAN_SIZE` repeat it."""
    speed = norm(x, y)
    stretch = max(speed, least_speed) / max(speed, 1e-6)
    ahead_x, ahead_y = (x * stretch, y * stretch) if speed > 1e-6 else (least_speed, 0.0)
    for candidate in range(CANDIDATES):
        commands[0, candidate], commands[1, candidate] = x, y
    for candidate in range(1, FAN_SIZE):
        commands[0, candidate] = ahead_x * _FAN_X[candidate] - ahead_y * _FAN_Y[candidate]
        commands[1, candidate] = ahead_x * _FAN_Y[candidate] + ahead_y * _FAN_X[candidate]


@inlined
def stopping_ticks(mind: Record) -> int:
    """A look-ahead long enough to stop in."""
    limits = mind.limits
    seconds = norm(mind.ahead_velocity[0], mind.ahead_velocity[1]) / limits.accel + 1 / chase_gain(limits)
    return min(max(int(seconds / TICK_S) + 2, 10), CANDIDATES)


@kernel
def roll_out(mind: Record, around: Record, work: Record, first_ticks: int, ticks: int) -> None:
    """Fly `work.first` for `first_ticks` and `work.then` for the rest of `ticks`, and set `work.intrusion`."""
    limits, start = mind.limits, to_route(mind, mind.acceleration[0], mind.acceleration[1])
    agility, drift = _agility(limits), norm(mind.drift[0], mind.drift[1])
    for axis in range(2):
        for c in range(CANDIDATES):
            work.position[axis, c], work.intrusion[c], work.deepest[c] = _ZERO, _ZERO, _ZERO
            work.velocity[axis, c], work.acceleration[axis, c] = mind.ahead_velocity[axis], start[axis]
    for tick in range(ticks):
        seconds = f32((tick + 0.5) * TICK_S)
        for c in range(CANDIDATES):
            first, then = (work.first[0, c], work.first[1, c]), (work.then[0, c], work.then[1, c])
            early = tick < first_ticks
            _step(work, c, c, (first[0] if early else then[0], first[1] if early else then[1]), seconds, agility)
        if tick == MIDWAY_TICKS - 1:
            for c in range(CANDIDATES):
                work.midway[0, c], work.midway[1, c] = work.position[0, c], work.position[1, c]
        # No candidate gets farther than this from coasting.
        spread = f32(0.5 * limits.accel * (seconds + TICK_S) ** 2 + 0.1 * limits.speed + drift * seconds)
        coast = (f32(mind.ahead_velocity[0]) * seconds, f32(mind.ahead_velocity[1]) * seconds)
        _sweep(around, work, coast, spread)
    for c in range(CANDIDATES):
        work.intrusion[c] = work.deepest[c] + f32(0.1) * work.intrusion[c]


@kernel
def leads_clear(mind: Record, work: Record, x: float, y: float, ticks: int) -> bool:
    """Whether one command, held, intrudes nowhere. It is far cheaper than `roll_out`: the lanes hold its ticks."""
    agility, start = _agility(mind.limits), to_route(mind, mind.acceleration[0], mind.acceleration[1])
    for axis in range(2):
        work.position[axis, 0], work.velocity[axis, 0] = _ZERO, mind.ahead_velocity[axis]
        work.acceleration[axis, 0] = start[axis]
    for tick in range(ticks):
        _step(work, max(tick - 1, 0), tick, (f32(x), f32(y)), f32((tick + 0.5) * TICK_S), agility)
    for c in range(CANDIDATES):
        work.intrusion[c], work.deepest[c] = _ZERO, _ZERO
    middle, radius = (work.position[0, ticks // 2], work.position[1, ticks // 2]), _ZERO
    for tick in (0, ticks - 1):
        radius = max(radius, f32(norm(work.position[0, tick] - middle[0], work.position[1, tick] - middle[1])))
    _sweep(
        mind.around,
        work,
        middle,
        radius + f32(0.2 * mind.limits.speed + ticks * TICK_S * norm(mind.drift[0], mind.drift[1])),
    )
    touched = False
    for c in range(CANDIDATES):
        touched |= (c < ticks) & (work.deepest[c] > _ZERO)
    return not touched


@inlined
def _agility(limits: Record) -> tuple[float, float, float]:
    return f32(chase_gain(limits)), f32(ACCEL_SHARE * limits.accel), f32(JERK_SHARE * limits.jerk)


@inlined
def _step(
    work: Record, lane: int, c: int, command: tuple[float, float], seconds: float, agility: tuple[float, float, float]
) -> None:
    """Fly the state in one lane for a tick, into lane `c`."""
    vx, vy = work.velocity[0, lane], work.velocity[1, lane]
    acceleration = (work.acceleration[0, lane], work.acceleration[1, lane])
    ax, ay = chase((command[0] - vx, command[1] - vy), acceleration, agility[0], agility[1], agility[2])
    dx, dy = (vx + _HALF * _TICK * ax) * _TICK, (vy + _HALF * _TICK * ay) * _TICK
    work.acceleration[0, c], work.acceleration[1, c] = ax, ay
    work.velocity[0, c], work.velocity[1, c] = vx + _TICK * ax, vy + _TICK * ay
    work.moved[0, c], work.moved[1, c] = dx, dy
    work.position[0, c], work.position[1, c] = work.position[0, lane] + dx, work.position[1, lane] + dy
    work.inverse_step[c] = _ONE / (dx * dx + dy * dy + f32(1e-9))
    work.seconds[c], work.urgency[c] = seconds, _ONE / (_ONE + seconds + seconds)


@inlined
def _sweep(around: Record, work: Record, middle: tuple[float, float], spread: float) -> None:
    """Charge each lane's last step for its intrusions. All lie within `spread` of `middle`: far discs are skipped."""
    for row in range(around.discs):
        x, y, radius = around.disc[row, 0], around.disc[row, 1], around.disc[row, 2]
        if row >= around.still or (x - middle[0]) ** 2 + (y - middle[1]) ** 2 < (radius + spread) ** 2:
            _sweep_disc(work, around, row, _ONE if row < around.still else _PEER_WEIGHT)
    for row in range(around.edges):
        _near_edge(work, around, row)


@inlined
def _unit_interval(value: float) -> float:
    value = value if value > _ZERO else _ZERO
    return value if value < _ONE else _ONE


@inlined
def _intrude(work: Record, c: int, depth: float) -> None:
    depth *= work.urgency[c]
    work.intrusion[c] += depth if depth > _ZERO else _ZERO
    work.deepest[c] = depth if depth > work.deepest[c] else work.deepest[c]


@inlined
def _sweep_disc(work: Record, around: Record, row: int, weight: float) -> None:
    """How deep each candidate's last step cut into a disc."""
    x, y, radius = around.disc[row, 0], around.disc[row, 1], around.disc[row, 2]
    vx, vy, growth = around.disc[row, 3], around.disc[row, 4], around.disc[row, 5]
    for c in range(CANDIDATES):
        seconds = work.seconds[c]
        dx, dy = work.position[0, c] - x - vx * seconds, work.position[1, c] - y - vy * seconds
        back = _unit_interval((dx * work.moved[0, c] + dy * work.moved[1, c]) * work.inverse_step[c])
        dx, dy = dx - back * work.moved[0, c], dy - back * work.moved[1, c]
        _intrude(work, c, weight * (radius + growth * seconds - math.sqrt(dx * dx + dy * dy)))


@inlined
def _near_edge(work: Record, around: Record, row: int) -> None:
    """How deep each candidate is in an edge's keep-out. Being past the edge counts as deeper still."""
    x, y, run_x, run_y = around.edge[row, 0], around.edge[row, 1], around.edge[row, 2], around.edge[row, 3]
    keep_out, inverse = around.edge[row, 4], _ONE / (run_x * run_x + run_y * run_y)
    own_side = y * run_x - x * run_y
    for c in range(CANDIDATES):
        px, py = work.position[0, c], work.position[1, c]
        dx, dy = px - x, py - y
        share = _unit_interval((dx * run_x + dy * run_y) * inverse)
        distance = math.sqrt((dx - share * run_x) ** 2 + (dy - share * run_y) ** 2)
        other_side = (dx * run_y - dy * run_x) * own_side < _ZERO
        between_ends = (x * py - y * px) * ((x + run_x) * py - (y + run_y) * px) <= _ZERO
        depth = keep_out + distance if other_side & between_ends else keep_out - distance
        _intrude(work, c, depth)
