"""The policy's observation, in the route frame and in the order of `layout.OBSERVATION_LAYOUT`."""

import math

import numpy as np

from hacasdm_runtime.decision import layout
from hacasdm_runtime.decision.guidance import soon
from hacasdm_runtime.decision.ranking import clear_ranking, rank
from hacasdm_runtime.decision.state import RAYS
from hacasdm_runtime.geometry import dot, f32, length, level, norm, scaled
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.perception.distance_field import distance_at
from hacasdm_runtime.perception.voxel_map import is_known, layers_between
from hacasdm_runtime.planning import fan

SIGHT_M = 6.0
KNOWN_M = 4.0
_SPEED = 1 / 3  # observed units per m/s, and per m/s^2
_TRUNK_M = 0.25  # the radius of the disc that stands for an obstacle
_MARCH_STEPS, _LEAST_STEP_M = 16, 0.15
_PEER_WEIGHT = 0.25  # a peer gives way too, and a trunk does not

# A fan that is finest straight ahead, then lanes parallel to the route.
_SPREAD = np.linspace(-1, 1, layout.FAN_RAYS)
_ANGLES = np.concatenate([np.radians(160) * (0.33 * _SPREAD + 0.67 * _SPREAD**3), np.zeros(layout.LANE_RAYS)])
_LANES = np.linspace(-1, 1, layout.LANE_RAYS)
_RAY, _RAY_START = np.exp(1j * _ANGLES), 1j * np.concatenate([0 * _SPREAD, 1.2 * _LANES + 0.8 * _LANES**3])
_KNOWN_RAY = np.exp(1j * np.radians([-40.0, -15.0, 0.0, 15.0, 40.0]))
_BOUND = f32(layout.OBSERVATION_BOUND)


@inlined
def in_route_frame(state: Record, vector: complex) -> complex:
    return vector * state.formation.along.conjugate()


@kernel
def build_observation(state: Record, voxels: Record, team: Array, pairs: Array, work: Record) -> None:
    """`work.occupied` is as guidance left it."""
    out = state.observation
    _observe_self(state, team[state.index])
    _cast_rays(state, work)
    _observe_obstacles(state, work)
    _observe_peers(state, team, pairs, work)
    _observe_known(state, voxels)
    try_commands(state, work.fan)
    place = state.guard.reference.level.position
    for command in range(layout.TRIED_COMMANDS):
        out[layout.TRIED + command] = 0
    for step in range(1, fan.STEPS + 1):
        for command in range(layout.TRIED_COMMANDS):
            offset = fan.offset_of(work.fan, step, command)
            depth = state.guard.tube.radius - distance_at(work.occupied, place + offset * state.formation.along)
            out[layout.TRIED + command] = max(out[layout.TRIED + command], intrusion(state, offset, step, depth))
    for command in range(layout.TRIED_COMMANDS):
        out[layout.TRIED + command] = f32(2) * math.sqrt(out[layout.TRIED + command])
    for at in range(layout.OBSERVATION_SIZE):
        value = out[at] if out[at] < _BOUND else _BOUND
        out[at] = value if value > -_BOUND else -_BOUND


@kernel
def try_commands(state: Record, tried: Record) -> None:
    """Fly a fan about the nominal velocity ahead, in the route frame."""
    fan.spread(tried, in_route_frame(state, state.nominal), min(1.5, state.limits.speed))
    fan.fly(tried, in_route_frame(state, soon(state)), state.limits.accel)


@inlined
def intrusion(state: Record, offset: complex, step: int, depth: float) -> float:
    """How much it matters that a tube is this deep in an obstacle, or is in a peer's, after so many steps."""
    nearby, seconds = state.nearby, step * fan.STEP_S
    for peer in range(nearby.peers):
        apart = nearby.peer[peer] + scaled(nearby.peer_velocity[peer], seconds) - offset
        if dot(apart, apart) < nearby.peer_radius[peer] ** 2:
            depth = max(depth, _PEER_WEIGHT * (nearby.peer_radius[peer] - length(apart)))
    return max(depth, 0.0) * (1.3 / (1 + 2 * seconds))


@inlined
def _put(state: Record, at: int, vector: complex, scale: float) -> None:
    """Write a north-east vector as two values of the route frame."""
    local = in_route_frame(state, vector)
    state.observation[at], state.observation[at + 1] = scale * local.real, scale * local.imag


@inlined
def _observe_self(state: Record, own: Record) -> None:
    out, limits, formation, motion = state.observation, state.limits, state.formation, state.guard.reference.level
    _put(state, layout.MOTION, level(own.velocity), _SPEED)
    out[layout.MOTION + 2] = own.velocity[2]
    _put(state, layout.MOTION + 3, motion.velocity, _SPEED)
    _put(state, layout.MOTION + 5, motion.acceleration, _SPEED)
    _put(state, layout.MOTION + 7, complex(math.cos(state.yaw), math.sin(state.yaw)), 1.0)

    _put(state, layout.FORMATION, state.nominal, _SPEED)
    out[layout.FORMATION + 2] = state.nominal_sink
    _put(state, layout.FORMATION + 3, level(formation.slot_error), 0.7)
    out[layout.FORMATION + 5] = formation.slot_error[2]
    _put(state, layout.FORMATION + 6, level(formation.route_error), 0.4)
    out[layout.FORMATION + 8], out[layout.FORMATION + 9] = 0.3 * own.slot[0], 0.3 * own.slot[1]
    out[layout.FORMATION + 10] = formation.turn

    _put(state, layout.TEAM, level(formation.team_velocity), _SPEED)
    out[layout.TEAM + 2] = 0.5 * formation.straggle
    out[layout.TEAM + 3] = min(0.25 * formation.stalled, 2.0)
    out[layout.TEAM + 4] = max(1 - formation.to_go / 6, 0.0)
    out[layout.TEAM + 5] = state.way.detour > 0

    out[layout.LIMITS], out[layout.LIMITS + 1] = _SPEED * limits.speed, _SPEED * limits.team_speed
    out[layout.LIMITS + 2], out[layout.LIMITS + 3] = _SPEED * limits.accel, min(limits.jerk / 20, 1.5)
    out[layout.LIMITS + 4] = 5 * state.guard.tube.bound


@kernel
def _cast_rays(state: Record, work: Record) -> None:
    """How far the tube could go along each ray before it met what is mapped, by sphere tracing."""
    place, along, radius = state.guard.reference.level.position, state.formation.along, state.guard.tube.radius
    count = RAYS
    for ray in range(RAYS):
        work.ray[ray], work.marching[ray] = 0.0, ray
    for _ in range(_MARCH_STEPS):
        marching, count = count, 0
        for turn in range(marching):
            ray = work.marching[turn]
            gone = work.ray[ray]
            room = distance_at(work.occupied, place + along * (_RAY_START[ray] + scaled(_RAY[ray], gone))) - radius
            blocked = (room < 0) & (gone > 0)
            work.ray[ray] = max(gone + room, 0.0) if blocked else min(gone + max(room, 0.0) + _LEAST_STEP_M, SIGHT_M)
            work.marching[count] = ray
            count += (not blocked) & (work.ray[ray] < SIGHT_M)
    for ray in range(RAYS):
        state.observation[layout.FAN + ray] = (1 - work.ray[ray] / SIGHT_M) ** 2


@kernel
def _observe_obstacles(state: Record, work: Record) -> None:
    """Discs behind the ends of the rays that are shorter than their neighbours, nearest to where it will soon be."""
    out, nearby = state.observation, state.nearby
    nearby.obstacle_radius = radius = state.guard.tube.radius + _TRUNK_M
    ahead = scaled(in_route_frame(state, state.guard.reference.level.velocity), 0.5)
    clear_ranking(work)
    for ray in range(layout.FAN_RAYS):
        gone = work.ray[ray]
        if gone <= work.ray[max(ray - 1, 0)] and (ray == layout.FAN_RAYS - 1 or gone < work.ray[ray + 1]):
            apart = scaled(_RAY[ray], gone + radius) - ahead
            if gone < SIGHT_M and norm(apart.real, 1.5 * apart.imag) < 3.0 + radius:
                rank(work, ray, norm(apart.real, 1.5 * apart.imag))
    nearby.obstacles = 0
    for place in range(layout.NEAREST_OBSTACLES):
        ray, at = work.ranked[place], layout.OBSTACLES + 3 * place
        out[at] = out[at + 1] = out[at + 2] = 0.0
        if ray >= 0:
            nearby.obstacle[place] = centre = scaled(_RAY[ray], work.ray[ray] + radius)
            out[at], out[at + 1], out[at + 2] = 0.4 * centre.real, 0.7 * centre.imag, 1.5 * radius
            nearby.obstacles += 1


@kernel
def _observe_peers(state: Record, team: Array, pairs: Array, work: Record) -> None:
    out, own, nearby = state.observation, team[state.index], state.nearby
    clear_ranking(work)
    for index in range(len(team)):
        peer = team[index]
        apart = level(peer.now) - level(own.now) + scaled(level(peer.velocity) - level(own.velocity), 0.3)
        if peer.known and index != state.index and dot(apart, apart) < SIGHT_M**2:
            rank(work, index, dot(apart, apart))
    nearby.peers = 0
    for place in range(layout.NEAREST_PEERS):
        at, index = layout.PEERS + 6 * place, work.ranked[place]
        for value in range(6):
            out[at + value] = 0.0
        if index >= 0:
            peer = team[index]
            _put(state, at, level(peer.now) - level(own.now), 0.4)
            out[at + 2] = peer.now[2] - own.now[2]
            _put(state, at + 3, level(peer.velocity) - level(own.velocity), 0.7)
            out[at + 5] = 1 / (0.5 + work.ranks[place])
            nearby.peer[place] = in_route_frame(state, level(peer.now) - level(own.now))
            nearby.peer_velocity[place] = in_route_frame(state, level(peer.velocity))
            nearby.peer_radius[place] = pairs[index].heard.radius + state.guard.tube.site_radius
            nearby.peers += 1


@kernel
def _observe_known(state: Record, voxels: Record) -> None:
    """How soon the space that has been seen ends, at the drone's height."""
    place, down = state.guard.reference.level.position, state.guard.reference.vertical.position.real
    layers, step = layers_between(voxels, down, down), 2 * voxels.cell
    for ray in range(layout.KNOWN_RAYS):
        direction, gone = _KNOWN_RAY[ray] * state.formation.along, step
        while gone < KNOWN_M and is_known(voxels, place + scaled(direction, gone), layers):
            gone += step
        state.observation[layout.KNOWN + ray] = max(1 - gone / KNOWN_M, 0.0)
