"""The shield: the last word on every command, whatever the network says.

A command passes if, after flying it for a moment, some way out still keeps clear of obstacles, peers and the fence.
Otherwise the nearest command that does keep clear takes its place.
"""

import math

from hacasdm_runtime.decision.free_space import CELL_M, is_vouched
from hacasdm_runtime.decision.obstacle_map import discs_at
from hacasdm_runtime.decision.reference import chase_gain, is_blind
from hacasdm_runtime.decision.rollout import FAN_SIZE, fan_out, leads_clear, roll_out, stopping_ticks
from hacasdm_runtime.decision.state import CANDIDATES
from hacasdm_runtime.geometry import clip, from_route, norm, shorten, to_route
from hacasdm_runtime.jit import Record, inlined, kernel

CREEP_MPS = 0.5
BAND_MARGIN_M = 0.4
COMMIT_TICKS = 3
"""How long a command is flown before the way out begins."""

_CLEAR = 0.003  # an intrusion no larger than this is rounding
_INTRUSION_COST = 600.0  # against squared m/s of change
_UNVOUCHED_COST = 2.0


@kernel
def vouched_distance(mind: Record, own: Record, x: float, y: float, farthest: float) -> float:
    """How far the space is known along a unit direction of the route frame: vouched for, or mapped as an obstacle."""
    north, east = from_route(mind, x, y)
    distance = 2 * CELL_M
    while distance < farthest:
        point = (own.now[0] + distance * north, own.now[1] + distance * east)
        if not is_vouched(mind.map, point[0], point[1]) and not discs_at(mind.map, point[0], point[1], 1.5 * CELL_M):
            return distance - CELL_M
        distance += CELL_M
    return farthest


@kernel
def hold_to_vouched(mind: Record, own: Record, x: float, y: float) -> tuple[float, float]:
    """Slow a command to what can stop where known space ends, or to a creep. A blind drone does not even creep."""
    limits, speed = mind.limits, norm(x, y)
    way_x, way_y = x + 0.5 * mind.ahead_velocity[0], y + 0.5 * mind.ahead_velocity[1]
    way = norm(way_x, way_y)
    if way < 1e-6:
        return x, y
    reaction = limits.lag + 0.3 / chase_gain(limits)
    needed = CELL_M + speed * reaction + speed * speed / (2 * limits.accel)
    room = vouched_distance(mind, own, way_x / way, way_y / way, needed + CELL_M) - CELL_M
    lost = limits.accel * reaction
    allowed = math.sqrt(lost * lost + 2 * limits.accel * max(room, 0.0)) - lost
    return shorten(x, y, max(allowed, 0.0 if is_blind(mind) else CREEP_MPS))


@inlined
def hold_to_band(mind: Record, down: float) -> float:
    """Slow a climb or a descent as the ceiling or the floor comes near."""
    limits = mind.limits
    below_route = -(mind.slot_error[2] + mind.route_error[2])
    to_floor = max(limits.below - BAND_MARGIN_M, 0.0) - below_route
    to_ceiling = max(limits.above - BAND_MARGIN_M, 0.0) + below_route
    return clip(down, min(-0.8 * to_ceiling, limits.climb), max(0.8 * to_floor, -limits.climb))


@kernel
def keep_clear(mind: Record, work: Record, x: float, y: float) -> tuple[float, float]:
    """The command itself if a way out remains after it, or else the nearest that keeps clear."""
    ticks = stopping_ticks(mind)
    if leads_clear(mind, work, x, y, ticks):
        mind.escape[0], mind.escape[1] = from_route(mind, x, y)
        return x, y
    fan_out(work.then, x, y, min(1.2, mind.limits.speed))
    work.then[0, FAN_SIZE], work.then[1, FAN_SIZE] = to_route(mind, mind.escape[0], mind.escape[1])
    work.then[0, FAN_SIZE + 1], work.then[1, FAN_SIZE + 1] = mind.ahead_velocity[0], mind.ahead_velocity[1]
    for c in range(CANDIDATES):
        work.first[0, c], work.first[1, c] = x, y
    roll_out(mind, mind.around, work, COMMIT_TICKS, ticks)
    for c in range(CANDIDATES):
        if work.intrusion[c] <= _CLEAR:
            mind.escape[0], mind.escape[1] = from_route(mind, work.then[0, c], work.then[1, c])
            return x, y

    roll_out(mind, mind.around, work, 0, ticks)
    best, least = 0, math.inf
    for c in range(CANDIDATES):
        cost = (work.then[0, c] - x) ** 2 + (work.then[1, c] - y) ** 2 + _INTRUSION_COST * work.intrusion[c]
        north, east = from_route(mind, work.midway[0, c], work.midway[1, c])
        if not is_vouched(mind.map, mind.ahead[0] + north, mind.ahead[1] + east):
            cost += _UNVOUCHED_COST * max(norm(work.then[0, c], work.then[1, c]) - CREEP_MPS, 0.0)
        if cost < least:
            best, least = c, cost
    mind.escape[0], mind.escape[1] = from_route(mind, work.then[0, best], work.then[1, best])
    return shorten(float(work.then[0, best]), float(work.then[1, best]), mind.limits.speed)
