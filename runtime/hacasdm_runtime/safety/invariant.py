"""The test that every plan must pass: how deep its tube reaches into where it may not be.

A vehicle that is already too near something cannot help where its path starts. That much is forgiven for the first
ticks, and less and less after them, so that a plan passes only if it leads out. The map, the fence and each peer are
forgiven apart, so that being near one is no licence to near another.
"""

import math

import numpy as np

from hacasdm_runtime.geometry import length, to_segment
from hacasdm_runtime.jit import Array, Record, inlined, kernel, record
from hacasdm_runtime.perception.distance_field import DISTANCE_FIELD, REACH_CELLS, distance_at, mark_unseen, transform
from hacasdm_runtime.safety.lease import depth_by_silent, overreach_all
from hacasdm_runtime.safety.message import MOST_PEERS, NONE
from hacasdm_runtime.safety.plan import PLAN_TICKS
from hacasdm_runtime.safety.separation import PLANES, depth_at, depth_through, peer_at

NEAR_EDGES = 2000
"""As many as a fence may have."""

_FORGIVEN = np.interp(np.arange(PLAN_TICKS), (4, 14), (1, 0))

OBSTACLES = record(
    ("unseen", DISTANCE_FIELD),  # to space that is not known to be free, at the plan's heights
    ("start_depth", "f8"),  # of the tube in that, where the last plan has it now: no change of height is forgiven more
    ("deep", "?"),  # the last plan is well inside that, so that it may hide what is nearer still
    ("at_hull", DISTANCE_FIELD),  # then: the same, at the hull's heights alone
    ("hull_room", "f8"),  # and the least distance in it that any plan may have
    ("edges", "i8"),
    ("edge", "c16", (NEAR_EDGES, 2)),  # the ends of the fence's edges that a plan could reach
    ("peers", "i8"),
    ("peer", "i8", MOST_PEERS),  # the peers whose planes a plan could reach
)
"""What this tick's plans are tested against."""


@kernel
def gather(obstacles: Record, guard: Record, pairs: Array, fence: Array, reach: float) -> None:
    """List the fence's edges and the peers that matter to plans no longer than `reach`."""
    place, radius = guard.reference.level.position, guard.tube.site_radius + reach
    obstacles.edges = obstacles.peers = 0
    for edge in range(len(fence)):
        if length(to_segment(place, fence[edge, 0], fence[edge, 1])) < radius:
            obstacles.edge[obstacles.edges, 0], obstacles.edge[obstacles.edges, 1] = fence[edge, 0], fence[edge, 1]
            obstacles.edges += 1
    for index in range(len(pairs)):
        pair = pairs[index]
        near = pair.excused or not pair.heard.steered
        for slot in range(PLANES):
            plane = pair.planes[slot]
            for later in range(0 if near or plane.number == NONE else PLAN_TICKS):
                near |= depth_at(plane, guard.tick, later, place, radius) > 0
        if near and index != guard.index:
            obstacles.peer[obstacles.peers] = index
            obstacles.peers += 1


@inlined
def _beyond(depth: float, first: float, tick: int, forgiving: bool) -> float:
    return depth - max(first, 0.0) * _FORGIVEN[tick] if forgiving else depth


@inlined
def depth_in_unseen(unseen: Record, place: complex, radius: float) -> float:
    return min(radius, REACH_CELLS * unseen.cell - 1e-3) - distance_at(unseen, place)


@kernel
def depth_in_world(obstacles: Record, tube: Record, path: Array, forgiving: bool) -> float:
    """Into space that is not known to be free, or through the fence."""
    deepest, first = -math.inf, 0.0
    for tick in range(PLAN_TICKS):
        step = path[tick] - path[max(tick - 1, 0)]
        if 0 < tick < PLAN_TICKS - 1 and step == 0:
            continue
        # A wider disc at each tick covers the tube between two.
        radius = math.sqrt(tube.radius**2 + 0.25 * (step.real**2 + step.imag**2))
        depth = depth_in_unseen(obstacles.unseen, path[tick], radius)
        deepest = max(deepest, _beyond(depth, obstacles.start_depth, tick, forgiving))
        if obstacles.edges:
            nearest = math.inf
            for edge in range(obstacles.edges):
                nearest = min(nearest, length(to_segment(path[tick], obstacles.edge[edge, 0], obstacles.edge[edge, 1])))
            depth = tube.site_radius + 0.5 * length(step) - nearest
            first = depth if tick == 0 else first
            deepest = max(deepest, _beyond(depth, first, tick, forgiving))
    return deepest


@kernel
def depth_in_peers(obstacles: Record, guard: Record, pairs: Array, path: Array, forgiving: bool) -> float:
    """Through the planes that it shares with its peers, or beyond its lease."""
    deepest = overreach_all(guard.lease, path)
    for place in range(obstacles.peers):
        deepest = max(deepest, _depth_in_peer(pairs[obstacles.peer[place]], guard, path, forgiving))
    return deepest


@inlined
def _depth_in_peer(pair: Record, guard: Record, path: Array, forgiving: bool) -> float:
    tick, radius = guard.tick, guard.tube.site_radius
    depth = -math.inf
    if pair.excused:
        first = depth_by_silent(pair, tick, 0, path[0], radius)
        for later in range(PLAN_TICKS):
            inside = depth_by_silent(pair, tick, later, path[later], radius)
            depth = max(depth, _beyond(inside, first, later, forgiving))
        return max(depth, depth_by_silent(pair, tick, PLAN_TICKS, path[PLAN_TICKS - 2], radius))
    for slot in range(PLANES if pair.offers else 1):
        plane = pair.planes[slot]
        if plane.number != NONE:
            first = depth_at(plane, tick, 0, path[0], radius)
            if forgiving and first > 0:
                for later in range(PLAN_TICKS):
                    depth = max(depth, _beyond(depth_at(plane, tick, later, path[later], radius), first, later, True))
            else:
                depth = max(depth, depth_through(plane, tick, path, radius))
    if not pair.offers and pair.planes[1].number != NONE and depth > 0:
        offered = depth_through(pair.planes[1], tick, path, radius)
        depth = offered if offered <= 0 else depth  # it would then be adopted
    if not pair.heard.steered and pair.heard.number != NONE:  # it may not keep to any plane
        first = radius + pair.heard.radius - length(peer_at(pair, tick, 0) - path[0])
        for later in range(PLAN_TICKS):
            near = radius + pair.heard.radius - length(peer_at(pair, tick, later) - path[later])
            depth = max(depth, _beyond(near, first, later, forgiving))
    return depth


@kernel
def guard_hull(obstacles: Record, voxels: Record, tube: Record, plan: Record) -> None:
    """Keep the way out from under a branch, say, from leading through a trunk."""
    mark_unseen(obstacles.at_hull, voxels, plan.top - tube.hull, plan.bottom + tube.hull)
    transform(obstacles.at_hull)
    obstacles.deep, obstacles.hull_room = True, min(_least_distance(obstacles.at_hull, plan.path), tube.radius)


@inlined
def _least_distance(field: Record, path: Array) -> float:
    least = math.inf
    for tick in range(PLAN_TICKS):
        least = min(least, distance_at(field, path[tick]))
    return least


@kernel
def spares_hull(obstacles: Record, path: Array) -> bool:
    return not obstacles.deep or _least_distance(obstacles.at_hull, path) >= obstacles.hull_room - 1e-3
