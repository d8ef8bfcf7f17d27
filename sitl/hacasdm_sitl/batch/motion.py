"""One tick of true motion in one world, and what came of it."""

import math

from hacasdm_runtime.decision.formation import ARRIVAL_M, route_length
from hacasdm_runtime.decision.geometry import norm, shorten
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.decision.state import Array, Record
from hacasdm_runtime.jit import inlined, kernel
from hacasdm_sitl.batch.chance import normal
from hacasdm_sitl.batch.state import SENT_TICKS, SUBSTEPS, Worlds
from hacasdm_sitl.physics.response import DRAG_PER_S, shape, track
from hacasdm_sitl.scoring.contact import sphere_gap, trunk_gap
from hacasdm_sitl.world.wind import next_gust

YAW_LAG_S = 0.2
NEAR_GAP_M = 1.0

_DT = TICK_S / SUBSTEPS


@kernel
def move(worlds: Worlds, w: int) -> None:
    """Send each drone's setpoint, fly them all for a tick, and fill in the outcomes."""
    world, bodies = worlds.world[w], worlds.body[w]
    if world.gust_mps > 0:
        for axis in range(2):
            world.gust[axis] = next_gust(world.gust[axis], world.gust_mps, TICK_S, normal(world))
    for index in range(len(bodies)):
        body, mind, outcome = bodies[index], worlds.mind[w, index], worlds.outcome[w, index]
        sent = body.sent[world.tick % SENT_TICKS]
        for axis in range(3):
            sent[axis], sent[3 + axis] = mind.setpoint[axis], mind.acceleration[axis]
        sent[6] = mind.yaw_rate
        start = (body.position[0], body.position[1])
        for substep in range(SUBSTEPS):
            due = world.tick * SUBSTEPS + substep - world.command_delay
            fly_substep(world, body, body.sent[due // SUBSTEPS % SENT_TICKS], (due % SUBSTEPS) * _DT)
        outcome.gap = _gap_to_course(body, start, worlds.near[w, index], worlds.fence[w, : world.edges])
        _judge(body, mind, outcome, route_length(worlds.route[w, : world.rows]))
    _gaps_between(bodies, worlds.outcome[w])
    world.tick += 1


@inlined
def fly_substep(world: Record, body: Record, sent: Array, age: float) -> None:
    shaped = body.shaped
    was = (shaped[0], shaped[1])
    if body.shapes:
        north, east = sent[0] + sent[3] * age, sent[1] + sent[4] * age
        shaped[0], shaped[1], shaped[2], shaped[3] = shape(
            shaped[0], shaped[1], shaped[2], shaped[3], north, east, sent[3], sent[4], body.accel, body.jerk, _DT
        )
    else:
        shaped[0], shaped[1], shaped[2], shaped[3] = sent[0], sent[1], sent[3], sent[4]
    if body.true_accel > 0:
        change = shorten(shaped[0] - was[0], shaped[1] - was[1], body.true_accel * _DT)
        if max(norm(shaped[2], shaped[3]), norm(change[0], change[1]) / _DT) > 0.999 * body.true_accel:
            shaped[2], shaped[3] = change[0] / _DT, change[1] / _DT
        shaped[0], shaped[1] = was[0] + change[0], was[1] + change[1]
    for axis in range(3):
        before = body.velocity[axis]
        if axis < 2:
            target, feed, air = shaped[axis], shaped[2 + axis], world.wind[axis] + world.gust[axis]
        else:
            target, feed, air = sent[2], sent[5], 0.0
        body.velocity[axis], body.lean[axis], body.trim[axis] = track(
            before, body.lean[axis], body.trim[axis], target, feed, DRAG_PER_S * (air - before), body.lag, _DT
        )
        body.position[axis] += 0.5 * (before + body.velocity[axis]) * _DT
    body.yaw_rate += (sent[6] - body.yaw_rate) * _DT / (YAW_LAG_S + 0.5 * _DT)
    body.yaw += body.yaw_rate * _DT


@inlined
def _gap_to_course(body: Record, start: tuple[float, float], near: Array, fence: Array) -> float:
    north, east, gap = body.position[0], body.position[1], NEAR_GAP_M
    for tree in range(body.near):
        radii = near[tree, 2] + body.radius
        if (near[tree, 0] - north) ** 2 + (near[tree, 1] - east) ** 2 < (radii + 2 * NEAR_GAP_M) ** 2:
            gap = min(gap, trunk_gap(start[0], start[1], north, east, near[tree, 0], near[tree, 1], radii))
    for edge in range(len(fence)):
        far_north, far_east = fence[edge, 0] + fence[edge, 2], fence[edge, 1] + fence[edge, 3]
        gap = min(gap, trunk_gap(fence[edge, 0], fence[edge, 1], far_north, far_east, north, east, body.radius))
    return gap


@inlined
def _judge(body: Record, mind: Record, outcome: Record, length: float) -> None:
    north, east, down = (
        body.goal[0] - body.position[0],
        body.goal[1] - body.position[1],
        body.goal[2] - body.position[2],
    )
    to_goal = math.sqrt(north * north + east * east + down * down)
    closing = length - mind.progress < 4.0
    way = (north / to_goal, east / to_goal) if closing else (mind.along[0], mind.along[1])
    outcome.arrived |= closing and to_goal < ARRIVAL_M
    speed = body.velocity[0] * way[0] + body.velocity[1] * way[1]
    outcome.gain = 1.0 if outcome.arrived else speed / mind.limits.team_speed
    outcome.slot_error = norm(norm(mind.slot_error[0], mind.slot_error[1]), mind.slot_error[2])
    outcome.route_error = norm(norm(mind.route_error[0], mind.route_error[1]), mind.route_error[2])
    outcome.effort = norm(mind.acceleration[0], mind.acceleration[1])
    outcome.correction, outcome.advice[0], outcome.advice[1] = mind.correction, mind.advice[0], mind.advice[1]


@inlined
def _gaps_between(bodies: Array, outcomes: Array) -> None:
    for first in range(len(bodies)):
        a = bodies[first]
        for second in range(first):
            b = bodies[second]
            north, east = a.position[0] - b.position[0], a.position[1] - b.position[1]
            if north * north + east * east < (a.radius + b.radius + NEAR_GAP_M) ** 2:
                down = a.position[2] - b.position[2]
                was_north = north - TICK_S * (a.velocity[0] - b.velocity[0])
                was_east = east - TICK_S * (a.velocity[1] - b.velocity[1])
                gap = sphere_gap(was_north, was_east, down, north, east, down, a.radius + b.radius)
                outcomes[first].gap, outcomes[second].gap = (
                    min(outcomes[first].gap, gap),
                    min(outcomes[second].gap, gap),
                )
