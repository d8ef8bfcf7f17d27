"""The policy's observation, in the route frame and in the order of `layout.OBSERVATION_LAYOUT`."""

import math

import numpy as np

from hacasdm_runtime.decision import layout
from hacasdm_runtime.decision.rollout import fan_out, roll_out
from hacasdm_runtime.decision.shield import vouched_distance
from hacasdm_runtime.decision.state import RAYS
from hacasdm_runtime.geometry import clear_ranking, f32, norm, rank, to_route
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.planning.formation import route_length

SIGHT_M = 6.0
VOUCHED_M = 4.0
TRIED_TICKS = 13
_SPEED = 1 / 3  # observed units per m/s, and per m/s^2

# A fan that is finest straight ahead, then lanes parallel to the route.
_SPREAD = np.linspace(-1, 1, layout.FAN_RAYS)
_ANGLES = np.concatenate([np.radians(160) * (0.33 * _SPREAD + 0.67 * _SPREAD**3), np.zeros(layout.LANE_RAYS)])
_RAY_X, _RAY_Y = np.cos(_ANGLES).astype(f32), np.sin(_ANGLES).astype(f32)
_LANES = np.linspace(-1, 1, layout.LANE_RAYS)
_RAY_OFFSET = np.concatenate([np.zeros(layout.FAN_RAYS), 1.2 * _LANES + 0.8 * _LANES**3]).astype(f32)
_VOUCHED_ANGLES = np.radians([-40.0, -15.0, 0.0, 15.0, 40.0])
_VOUCHED_X, _VOUCHED_Y = np.cos(_VOUCHED_ANGLES), np.sin(_VOUCHED_ANGLES)
_ZERO, _SIGHT, _BOUND = f32(0), f32(SIGHT_M), f32(layout.OBSERVATION_BOUND)


@kernel
def build_observation(mind: Record, team: Array, route: Array, work: Record) -> None:
    out, own = mind.observation, team[mind.index]
    _observe_self(mind, own, route)
    _cast_rays(mind.around, work)
    for ray in range(RAYS):
        out[layout.FAN + ray] = (f32(1) - work.ray[ray] / _SIGHT) ** 2
    _observe_obstacles(mind)
    _observe_peers(mind, team)
    for ray in range(layout.VOUCHED_RAYS):
        known = vouched_distance(mind, own, _VOUCHED_X[ray], _VOUCHED_Y[ray], VOUCHED_M)
        out[layout.VOUCHED + ray] = 1 - known / VOUCHED_M
    x, y = to_route(mind, mind.nominal[0], mind.nominal[1])
    fan_out(work.then, x, y, min(1.5, mind.limits.speed))
    roll_out(mind, mind.around, work, 0, TRIED_TICKS)
    for command in range(layout.TRIED_COMMANDS):
        out[layout.TRIED + command] = f32(2) * math.sqrt(work.intrusion[command])
    for place in range(layout.OBSERVATION_SIZE):
        value = out[place] if out[place] < _BOUND else _BOUND
        out[place] = value if value > -_BOUND else -_BOUND


@inlined
def _put(mind: Record, place: int, vector: Array, scale: float) -> None:
    """Write a north-east vector as two values of the route frame."""
    mind.observation[place], mind.observation[place + 1] = to_route(mind, scale * vector[0], scale * vector[1])


@inlined
def _observe_self(mind: Record, own: Record, route: Array) -> None:
    out, limits = mind.observation, mind.limits
    _put(mind, layout.MOTION, own.velocity, _SPEED)
    out[layout.MOTION + 2] = own.velocity[2]
    _put(mind, layout.MOTION + 3, mind.velocity, _SPEED)
    _put(mind, layout.MOTION + 5, mind.acceleration, _SPEED)
    out[layout.MOTION + 7], out[layout.MOTION + 8] = to_route(mind, math.cos(mind.yaw), math.sin(mind.yaw))

    _put(mind, layout.FORMATION, mind.nominal, _SPEED)
    out[layout.FORMATION + 2] = mind.nominal[2]
    _put(mind, layout.FORMATION + 3, mind.slot_error, 0.7)
    out[layout.FORMATION + 5] = mind.slot_error[2]
    _put(mind, layout.FORMATION + 6, mind.route_error, 0.4)
    out[layout.FORMATION + 8], out[layout.FORMATION + 9] = 0.3 * own.slot[0], 0.3 * own.slot[1]
    out[layout.FORMATION + 10] = mind.turn

    _put(mind, layout.TEAM, mind.team_velocity, _SPEED)
    out[layout.TEAM + 2] = 0.5 * mind.straggle
    out[layout.TEAM + 3] = min(0.25 * mind.stalled, 2.0)
    out[layout.TEAM + 4] = max(1 - (route_length(route) - mind.progress) / 6, 0.0)
    out[layout.TEAM + 5] = mind.detour > 0

    out[layout.LIMITS], out[layout.LIMITS + 1] = _SPEED * limits.speed, _SPEED * limits.team_speed
    out[layout.LIMITS + 2], out[layout.LIMITS + 3] = _SPEED * limits.accel, min(limits.jerk / 20, 1.5)
    out[layout.LIMITS + 4] = 5 * mind.margin


@inlined
def _cast_rays(around: Record, work: Record) -> None:
    """How far the drone's centre could go along each ray before it met a still keep-out."""
    for ray in range(RAYS):
        work.ray[ray] = _SIGHT
    for row in range(around.still):
        x, y, radius = around.disc[row, 0], around.disc[row, 1], around.disc[row, 2]
        for ray in range(RAYS):
            across = y - _RAY_OFFSET[ray]
            along = x * _RAY_X[ray] + across * _RAY_Y[ray]
            inside = radius * radius - (across * _RAY_X[ray] - x * _RAY_Y[ray]) ** 2
            entry = along - math.sqrt(inside if inside > _ZERO else _ZERO)
            hit = (inside > _ZERO) & (along > _ZERO) & (entry < work.ray[ray])
            work.ray[ray] = (entry if entry > _ZERO else _ZERO) if hit else work.ray[ray]
    for row in range(around.edges):
        x, y, run_x, run_y = around.edge[row, 0], around.edge[row, 1], around.edge[row, 2], around.edge[row, 3]
        keep_out = around.edge[row, 4] * math.sqrt(run_x * run_x + run_y * run_y)
        for ray in range(RAYS):
            across = y - _RAY_OFFSET[ray]
            inverse = f32(1) / (_RAY_X[ray] * run_y - _RAY_Y[ray] * run_x + f32(1e-9))
            along = (x * run_y - across * run_x) * inverse
            share = (x * _RAY_Y[ray] - across * _RAY_X[ray]) * inverse
            entry = along - keep_out * abs(inverse)
            hit = (along > _ZERO) & (share >= _ZERO) & (share <= f32(1)) & (entry < work.ray[ray])
            work.ray[ray] = (entry if entry > _ZERO else _ZERO) if hit else work.ray[ray]


@inlined
def _observe_obstacles(mind: Record) -> None:
    """The keep-outs nearest to where the drone would be in half a second."""
    out, disc = mind.observation, mind.around.disc
    x, y = 0.5 * mind.ahead_velocity[0], 0.5 * mind.ahead_velocity[1]
    clear_ranking(mind)
    for row in range(mind.around.still):
        gap = norm(disc[row, 0] - x, 1.5 * (disc[row, 1] - y)) - disc[row, 2]
        if gap < 3.0:
            rank(mind, row, gap)
    for place in range(layout.NEAREST_OBSTACLES):
        row, at = mind.ranked[place], layout.OBSTACLES + 3 * place
        if row < 0:
            out[at] = out[at + 1] = out[at + 2] = 0.0
        else:
            out[at], out[at + 1], out[at + 2] = 0.4 * disc[row, 0], 0.7 * disc[row, 1], 1.5 * disc[row, 2]


@inlined
def _observe_peers(mind: Record, team: Array) -> None:
    out, own = mind.observation, team[mind.index]
    clear_ranking(mind)
    for index in range(len(team)):
        peer = team[index]
        if peer.known and index != mind.index:
            north = peer.now[0] - own.now[0] + 0.3 * (peer.velocity[0] - own.velocity[0])
            east = peer.now[1] - own.now[1] + 0.3 * (peer.velocity[1] - own.velocity[1])
            if north * north + east * east < SIGHT_M**2:
                rank(mind, index, north * north + east * east)
    for place in range(layout.NEAREST_PEERS):
        at = layout.PEERS + 6 * place
        for value in range(6):
            out[at + value] = 0.0
        if mind.ranked[place] >= 0:
            peer = team[mind.ranked[place]]
            _put(mind, at, (peer.now[0] - own.now[0], peer.now[1] - own.now[1]), 0.4)
            out[at + 2] = peer.now[2] - own.now[2]
            _put(mind, at + 3, (peer.trend[0] - own.velocity[0], peer.trend[1] - own.velocity[1]), 0.7)
            out[at + 5] = 1 / (0.5 + mind.ranks[place])
