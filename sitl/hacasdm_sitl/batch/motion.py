"""One tick of true motion in one world, and what came of it."""

import math

from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.geometry import length, level, limited, norm, to_segment
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.planning.formation import ARRIVAL_M
from hacasdm_sitl.batch.chance import normal
from hacasdm_sitl.batch.state import SENT_TICKS, SUBSTEPS, Worlds
from hacasdm_sitl.physics.response import DRAG_PER_S, follow_lean, run_loops, settle
from hacasdm_sitl.physics.wander import next_wander
from hacasdm_sitl.scoring.contact import sphere_gap
from hacasdm_sitl.world.gaps import gap_to_scene
from hacasdm_sitl.world.wind import next_gust

YAW_LAG_S = 0.2
NEAR_GAP_M = 1.0

_DT = TICK_S / SUBSTEPS
_LOOP_STEPS = 3  # of the horizontal loops, in a substep
_LOOP_DT = _DT / _LOOP_STEPS


@kernel
def hover(world: Record, body: Record) -> None:
    """Have a drone hold its place against the wind, as it has for some time."""
    place = complex(body.position[0] + body.bias[0], body.position[1] + body.bias[1])
    body.lean = -DRAG_PER_S * complex(world.wind[0], world.wind[1])
    settle(body.level, place, 0j, body.lean)
    settle(body.vertical, complex(body.position[2] + body.bias[2]), 0j, 0j)
    for tick in range(SENT_TICKS):
        for axis in range(3):
            body.sent[tick, axis] = body.position[axis] + body.bias[axis]


@kernel
def send_setpoints(worlds: Worlds, w: int) -> None:
    """As the agent does, give an autopilot that holds its setpoints those of the middle of the tick."""
    for index in range(worlds.body.shape[1]):
        body, setpoint = worlds.body[w, index], worlds.state[w, index].setpoint
        sent, lead_s = body.sent[worlds.world[w].tick % SENT_TICKS], 0.0 if body.level.shaped else 0.5 * TICK_S
        for axis in range(3):
            sent[axis] = setpoint.position[axis] + lead_s * setpoint.velocity[axis]
            sent[3 + axis] = setpoint.velocity[axis] + lead_s * setpoint.acceleration[axis]
            sent[6 + axis] = setpoint.acceleration[axis]
        sent[9] = setpoint.yaw_rate


@kernel
def move(worlds: Worlds, w: int) -> None:
    """Fly every drone for a tick."""
    world, bodies = worlds.world[w], worlds.body[w]
    if world.gust_mps > 0:
        for axis in range(2):
            world.gust[axis] = next_gust(world.gust[axis], world.gust_mps, TICK_S, normal(world))
    for index in range(len(bodies)):
        body, draw = bodies[index], complex(normal(world), normal(world))
        body.wander[0], body.wander[1] = next_wander(body.wander[0], body.wander[1], body.wander_mps, TICK_S, draw)
        for axis in range(3):
            body.was[axis] = body.position[axis]
        for substep in range(SUBSTEPS):
            due = world.tick * SUBSTEPS + substep - world.command_delay
            fly_substep(world, body, body.sent[due // SUBSTEPS % SENT_TICKS], (due % SUBSTEPS) * _DT)
    world.tick += 1


@kernel
def judge(worlds: Worlds, w: int) -> None:
    """Fill in the outcomes of the tick just flown."""
    world, bodies = worlds.world[w], worlds.body[w]
    for index in range(len(bodies)):
        body, outcome = bodies[index], worlds.outcome[w, index]
        was, now = (body.was[0], body.was[1], body.was[2]), (body.position[0], body.position[1], body.position[2])
        gap = gap_to_scene(
            worlds.scenes[worlds.scene_at[w, 0] : worlds.scene_at[w, 1]], was, now, body.radius, NEAR_GAP_M
        )
        for edge in range(world.edges):
            to_edge = to_segment(level(body.position), worlds.fence[w, edge, 0], worlds.fence[w, edge, 1])
            gap = min(gap, length(to_edge) - body.radius)
        outcome.gap = gap
        _judge(body, worlds.state[w, index], outcome)
    _gaps_between(bodies, worlds.outcome[w])


@kernel
def fly_substep(world: Record, body: Record, sent: Array, age: float) -> None:
    """Fly a point mass for a substep, on a setpoint that reached its autopilot `age` seconds ago."""
    _ask(body.level, complex(sent[0], sent[1]), complex(sent[3], sent[4]), complex(sent[6], sent[7]), age)
    _ask(body.vertical, complex(sent[2]), complex(sent[5]), complex(sent[8]), age)
    position, velocity = complex(body.position[0], body.position[1]), complex(body.velocity[0], body.velocity[1])
    error = complex(body.bias[0], body.bias[1]) + body.wander[0]
    air = complex(world.wind[0] + world.gust[0], world.wind[1] + world.gust[1])
    for _ in range(_LOOP_STEPS):
        # In this order, each stage takes the one before as it was a step ago, which stands in for the rotors' lag.
        accel = body.lean + DRAG_PER_S * (air - velocity)
        body.lean, body.lean_rate = follow_lean(body.level, body.lean, body.lean_rate, _LOOP_DT)
        run_loops(body.level, position + error, velocity + body.wander[1], _LOOP_DT)
        velocity += _LOOP_DT * (limited(accel, body.true_accel) if body.true_accel else accel)
        position += _LOOP_DT * velocity
    body.position[0], body.position[1] = position.real, position.imag
    body.velocity[0], body.velocity[1] = velocity.real, velocity.imag
    run_loops(body.vertical, complex(body.position[2] + body.bias[2]), complex(body.velocity[2]), _DT)
    body.velocity[2] += _DT * body.vertical.lean.real
    body.position[2] += _DT * body.velocity[2]
    body.yaw_rate += (sent[9] - body.yaw_rate) * _DT / (YAW_LAG_S + 0.5 * _DT)
    body.yaw += body.yaw_rate * _DT


@inlined
def _ask(loops: Record, position: complex, velocity: complex, accel: complex, age: float) -> None:
    age = age if loops.shaped else 0.0
    loops.has_position = not math.isnan(position.real)
    loops.asked_position = position + (velocity + 0.5 * age * accel) * age if loops.has_position else 0j
    loops.asked_velocity, loops.asked_accel = velocity + age * accel, accel


@inlined
def _judge(body: Record, state: Record, outcome: Record) -> None:
    formation = state.formation
    north, east, down = (
        body.goal[0] - body.position[0],
        body.goal[1] - body.position[1],
        body.goal[2] - body.position[2],
    )
    to_goal = math.sqrt(north * north + east * east + down * down)
    closing = formation.to_go < 4.0
    way = (north / to_goal, east / to_goal) if closing else (formation.along.real, formation.along.imag)
    outcome.arrived |= closing and to_goal < ARRIVAL_M
    speed = body.velocity[0] * way[0] + body.velocity[1] * way[1]
    outcome.gain = 1.0 if outcome.arrived else speed / state.limits.team_speed
    outcome.slot_error = norm(norm(formation.slot_error[0], formation.slot_error[1]), formation.slot_error[2])
    outcome.route_error = norm(norm(formation.route_error[0], formation.route_error[1]), formation.route_error[2])
    outcome.effort = length(level(state.setpoint.acceleration))
    outcome.correction, outcome.advice[0], outcome.advice[1] = (
        state.correction,
        state.shielded_action[0],
        state.shielded_action[1],
    )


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
