"""The shield: the last word on every command. It reads nothing that is learned.

A command is flown only if a plan that passes `invariant` follows it. Otherwise the nearest command that has such a plan
is flown, and failing that the last plan. If even that no longer passes, the invariant is broken: the break is counted,
and the drone stops by the clearest way.
"""

import numpy as np

from hacasdm_runtime.geometry import clip, length, limited, scaled, unit
from hacasdm_runtime.jit import Array, Record, inlined, kernel, record
from hacasdm_runtime.perception.distance_field import mark_unseen, transform
from hacasdm_runtime.perception.voxel_map import LAYER_ASPECT, holds_depths, layers_between
from hacasdm_runtime.safety.exchange import is_separated
from hacasdm_runtime.safety.invariant import (
    OBSTACLES,
    depth_in_peers,
    depth_in_unseen,
    depth_in_world,
    gather,
    guard_hull,
    spares_hull,
)
from hacasdm_runtime.safety.lease import LEASE
from hacasdm_runtime.safety.plan import (
    PLAN,
    PLAN_TICKS,
    REFERENCE,
    ends_at_rest,
    plan_level,
    plan_vertical,
    start_from,
    trace_level,
    trace_vertical,
)
from hacasdm_runtime.safety.tube import CREEP_MPS, SLACK_M, TUBE, strays

TURN_TICKS = 6
"""A plan may turn for this long before it brakes."""

_LEAST_FAN_MPS = CREEP_MPS
_WORTH_TURNING_MPS, _TURNS_FROM_MPS = 0.15, 1.0
_DEEP_M = 0.1
_WAY_OUT_CLIMB_MPS = 0.25
_BAND_GAIN = 0.8  # 1/s
_WORTH_MOVING_M = 0.005

# Commands to try in place of one that has no plan, nearest first: shares of its speed, and turns in degrees.
_FAN = np.array(
    sorted(
        (
            share * np.exp(1j * np.radians(side * turn))
            for share, turns in (
                (1.0, (8, 18, 32, 50)),
                (0.85, (0,)),
                (0.7, (0, 14, 35, 65)),
                (0.5, (0,)),
                (0.35, (0, 30, 60)),
                (0.15, (0,)),
            )
            for turn in turns
            for side in ((1, -1) if turn else (1,))
        ),
        key=lambda command: abs(command - 1),
    )
)
_TURNING_STOPS = np.array(
    [share * np.exp(1j * np.radians(turn)) for share, turn in ((0.7, 0), (0.7, 25), (0.7, -25), (0.5, 60), (0.5, -60))]
)
_WAYS_OUT = np.array([speed * np.exp(1j * np.radians(turn)) for speed in (0.3, 0.9) for turn in range(0, 360, 45)])

GUARD = record(
    ("index", "i8"),  # of this drone in the fleet
    ("tick", "i8"),  # counts from 1, and numbers its messages
    ("time", "f8"),
    ("started", "?"),  # the reference has been put where the vehicle is
    ("reference", REFERENCE),
    ("plan", PLAN),  # the committed one
    ("tube", TUBE),
    ("lease", LEASE),
    ("room", "f8"),  # that the last plan had beyond its tube, m
    ("broken", "?"),
    ("breaks", "i8"),  # of the invariant, so far
)
"""All that keeps one drone safe, apart from its map and its pairs."""

SHIELD_WORK = record(("obstacles", OBSTACLES), ("trial", PLAN), ("slab", "u4"))


@kernel
def restart_plan(guard: Record, limits: Record, position: Array, velocity: Array) -> None:
    """Commit to stopping from where the vehicle is."""
    place, motion = complex(position[0], position[1]), complex(velocity[0], velocity[1])
    start_from(guard.reference, limits, place, motion, position[2], velocity[2])
    commit(guard, limits, 0j, 0.0)


@kernel
def commit(guard: Record, limits: Record, command: complex, sink: float) -> None:
    """Commit to a command, and a stop after it, untested."""
    plan_level(guard.plan, guard.reference, limits, command, 0j, 1)
    plan_vertical(guard.plan, guard.reference, limits, sink)


@kernel
def shield(
    guard: Record,
    limits: Record,
    voxels: Record,
    pairs: Array,
    fence: Array,
    band: tuple[float, float],
    command: complex,
    sink: float,
    work: Record,
) -> tuple[complex, float]:
    """Commit to this tick's plan, and return the command that it begins with. `band` is the ceiling and the floor."""
    plan, trial, reference, tube = guard.plan, work.trial, guard.reference, guard.tube
    speed = max(length(reference.level.velocity), length(command), _LEAST_FAN_MPS)
    gather(work.obstacles, guard, pairs, fence, 2.0 + speed * (1.5 + speed / (2 * limits.accel)))
    if not ends_at_rest(plan, reference):  # it took over at a speed that one plan is too short to lose
        commit(guard, limits, 0j, 0.0)
    trace_level(plan, reference, limits)
    trace_vertical(plan, reference)
    work.slab, work.obstacles.deep = 0, False
    _look_between(work, voxels, tube, plan.top, plan.bottom)
    work.obstacles.start_depth = depth_in_unseen(work.obstacles.unseen, plan.path[0], tube.radius)
    in_world = depth_in_world(work.obstacles, tube, plan.path, False)
    in_peers = depth_in_peers(work.obstacles, guard, pairs, plan.path, False)
    holds = max(in_world, in_peers) <= SLACK_M
    guard.breaks += not guard.broken and (not holds or strays(tube))
    guard.broken = not holds or strays(tube)
    guard.room = -in_world
    if tube.creeping:
        command = limited(command, CREEP_MPS)
    if not is_separated(guard, pairs):
        return 0j, 0.0
    if in_world > _DEEP_M:
        guard_hull(work.obstacles, voxels, tube, plan)

    sink = _within_band(guard, limits, band, sink)
    if _plan_height(guard, limits, band, sink, trial):
        same_slab = not _look_between(work, voxels, tube, trial.top, trial.bottom)
        found, flown = _nearest_command(guard, limits, pairs, command, same_slab, work)
        if found:
            return flown, sink
    _keep_height(plan, trial)
    if _look_between(work, voxels, tube, plan.top, plan.bottom) or not _plan_height(guard, limits, band, sink, trial):
        _keep_height(plan, trial)
        found, flown = _nearest_command(guard, limits, pairs, command, True, work)
        if found:
            return flown, 0.0
    if holds:
        return 0j, 0.0
    _keep_height(plan, trial)
    return _clearest_way(guard, limits, pairs, in_peers, work), _clearest_height(guard, limits, voxels, band, work)


@inlined
def _look_between(work: Record, voxels: Record, tube: Record, top: float, bottom: float) -> bool:
    """Make the distance field for plans between two depths, and say whether it differs from the last."""
    layers = layers_between(voxels, top - tube.half_height, bottom + tube.half_height)
    differs = layers != work.slab or not holds_depths(voxels, top - tube.half_height, bottom + tube.half_height)
    if differs:
        mark_unseen(work.obstacles.unseen, voxels, top - tube.half_height, bottom + tube.half_height)
        transform(work.obstacles.unseen)
        work.slab = layers
    return differs


@inlined
def _inside(band: tuple[float, float], tube: Record) -> tuple[float, float]:
    middle = 0.5 * (band[0] + band[1])
    return min(band[0] + tube.half_height, middle), max(band[1] - tube.half_height, middle)


@inlined
def _within_band(guard: Record, limits: Record, band: tuple[float, float], sink: float) -> float:
    """Slow a climb or a descent as the ceiling or the floor comes near."""
    (ceiling, floor), down = _inside(band, guard.tube), guard.reference.vertical.position.real
    return clip(sink, min(_BAND_GAIN * (ceiling - down), limits.climb), max(_BAND_GAIN * (floor - down), -limits.climb))


@kernel
def _plan_height(guard: Record, limits: Record, band: tuple[float, float], sink: float, trial: Record) -> bool:
    ceiling, floor = _inside(band, guard.tube)
    stops = plan_vertical(trial, guard.reference, limits, sink)
    return (
        stops
        and trial.top >= min(ceiling - SLACK_M, guard.plan.top)
        and trial.bottom <= max(floor + SLACK_M, guard.plan.bottom)
    )


@inlined
def _keep_height(plan: Record, trial: Record) -> None:
    trial.top, trial.bottom = plan.top, plan.bottom
    for tick in range(PLAN_TICKS):
        trial.vertical[tick] = plan.vertical[tick]


@kernel
def _nearest_command(
    guard: Record, limits: Record, pairs: Array, command: complex, or_another: bool, work: Record
) -> tuple[bool, complex]:
    """Commit to the first plan that passes, at the heights of `work.trial`."""
    if _try(guard, limits, pairs, command, 0j, 1, work):
        return True, command
    if not or_another:
        return False, 0j
    for turn in _TURNING_STOPS:
        if length(guard.reference.level.velocity) > _TURNS_FROM_MPS and _try(
            guard, limits, pairs, command, command * turn, TURN_TICKS, work
        ):
            return True, command
    for turn in _FAN:
        other = limited(scaled(unit(command), max(length(command), _LEAST_FAN_MPS)) * turn, limits.speed)
        if length(command) > _WORTH_TURNING_MPS and length(other - command) < length(command):
            if _try(guard, limits, pairs, other, 0j, 1, work):
                return True, other
            if turn.imag != 0 and _try(guard, limits, pairs, other, scaled(other, 0.6), TURN_TICKS, work):
                return True, other
    return _try(guard, limits, pairs, 0j, 0j, 1, work), 0j


@kernel
def _try(guard: Record, limits: Record, pairs: Array, first: complex, then: complex, ticks: int, work: Record) -> bool:
    trial = work.trial
    plan_level(trial, guard.reference, limits, first, then, ticks)
    passes = (
        trial.moving < PLAN_TICKS - 1
        and depth_in_world(work.obstacles, guard.tube, trial.path, True) <= 0
        and depth_in_peers(work.obstacles, guard, pairs, trial.path, True) <= 0
        and spares_hull(work.obstacles, trial.path)
    )
    if passes:
        guard.plan = trial
    return passes


@kernel
def _clearest_way(guard: Record, limits: Record, pairs: Array, in_peers: float, work: Record) -> complex:
    """Commit to the stop that keeps farthest from everything. It may reach no farther toward any peer than the last."""
    trial, best = work.trial, 0j
    least = _danger(guard, pairs, guard.plan.path, work) - _WORTH_MOVING_M
    velocity = guard.reference.level.velocity
    for way in range(len(_WAYS_OUT) + 1):
        command = 0j
        if way:
            command = limited(_WAYS_OUT[way - 1] * unit(velocity) * max(length(velocity), 1.0), limits.speed)
        plan_level(trial, guard.reference, limits, command, command, TURN_TICKS if way else 1)
        danger = _danger(guard, pairs, trial.path, work)
        if (
            danger < least
            and trial.moving < PLAN_TICKS - 1
            and depth_in_peers(work.obstacles, guard, pairs, trial.path, False) <= max(in_peers, SLACK_M)
            and spares_hull(work.obstacles, trial.path)
        ):
            guard.plan, best, least = trial, command, danger
    return best


@kernel
def _danger(guard: Record, pairs: Array, path: Array, work: Record) -> float:
    danger = 0.0
    for forgiving in (False, True):  # how near it comes, and how near it stays
        danger += max(depth_in_world(work.obstacles, guard.tube, path, forgiving), 0.0)
        danger += max(depth_in_peers(work.obstacles, guard, pairs, path, forgiving), 0.0)
    return danger


@kernel
def _clearest_height(guard: Record, limits: Record, voxels: Record, band: tuple[float, float], work: Record) -> float:
    """What is too near may be above or below. Then the way out is to sink or climb a layer."""
    plan, trial, best = guard.plan, work.trial, 0.0
    least = depth_in_world(work.obstacles, guard.tube, plan.path, False) - _DEEP_M
    for side in (1.0, -1.0):
        shift, sink = side * LAYER_ASPECT * voxels.cell, side * min(_WAY_OUT_CLIMB_MPS, limits.climb)
        if least > 0 and _plan_height(guard, limits, band, sink, trial):
            top, bottom = plan.top + shift, plan.bottom + shift
            _look_between(
                work,
                voxels,
                guard.tube,
                top if side > 0 else min(top, trial.top),
                max(bottom, trial.bottom) if side > 0 else bottom,
            )
            depth = depth_in_world(work.obstacles, guard.tube, plan.path, False)
            if depth < least:
                best, least = sink, depth
    if best:
        plan_vertical(plan, guard.reference, limits, best)
    return best
