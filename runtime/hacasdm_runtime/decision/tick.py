"""One control tick, in the two halves either side of the network: `observe`, then `act`."""

import math

from hacasdm_runtime.decision.guidance import guide
from hacasdm_runtime.decision.layout import ACTION_SCALE, ACTION_SIZE, OBSERVATION_SIZE, SKILL_TICKS, SKILLS
from hacasdm_runtime.decision.observation import build_observation, in_route_frame
from hacasdm_runtime.decision.seeing import choose_cameras, clear_pad
from hacasdm_runtime.geometry import bearing, clip, length, level, limited, norm, scaled, wrap
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.perception.voxel_map import assume_free, forget, roll, translate
from hacasdm_runtime.planning.formation import carry_forward, keep_formation
from hacasdm_runtime.planning.way import forget_way
from hacasdm_runtime.safety.exchange import announce, begin_tick
from hacasdm_runtime.safety.plan import PLAN_TICKS, fly_tick
from hacasdm_runtime.safety.shield import commit, restart_plan, shield
from hacasdm_runtime.safety.tube import choose_pace, ease_limits, growth, measure_tracking, note_error, size_tube

SHIELDED_MPS = 0.1
"""A correction larger than this counts as the shield acting."""
EDGE_SILENCE_S = 1.5
"""The local skill head takes over this long after the edge's last choice."""

TENSORS = ("observation", "skill", "action", "skill_logits")
"""The inputs and outputs of a policy graph that a tick uses."""

_AIM_GAIN = 2.5  # 1/s
_AIM_ALONG_MPS = 0.2  # the camera looks where the drone wants to go, and along the route when that is nowhere
_LOOK_AROUND_RPS = 2.2
_BORROWED_S = 30.0  # how long a peer's image is taken to stay in the map
_NO_FLOOR_M = 1e4


@kernel
def restart(state: Record, voxels: Record, team: Array) -> None:
    """Forget the flight so far. The settings stay, and so does what has been agreed with peers."""
    forget(voxels)
    stop_reference(state)
    formation, tube = state.formation, state.guard.tube
    formation.progress = formation.stalled = formation.stall_mark = formation.spiral = tube.mean_square = 0.0
    state.time = state.camera_time = state.borrowed_time = state.edge_time = -math.inf
    formation.arrived = state.on_pad = state.jumped = False
    state.pad_down = math.nan
    tube.agility, state.skill, state.skill_age, state.guard.breaks = 1.0, 0, SKILL_TICKS, 0
    for index in range(len(team)):
        team[index].known = team[index].fused = False
        team[index].time = -math.inf


@kernel
def stop_reference(state: Record) -> None:
    forget_way(state.way)
    state.guard.tube.creeping = state.guard.tube.held_up = 0
    state.guard.started = state.guard.broken = False
    state.setpoint.yaw_rate = state.correction = 0.0
    _forget_landing(state.landing)
    for axis in range(3):
        state.setpoint.velocity[axis] = state.setpoint.acceleration[axis] = 0.0


@inlined
def _forget_landing(landing: Record) -> None:
    landing.seconds = landing.looking = 0.0
    landing.chosen = landing.done = False


@kernel
def _take_stock(state: Record, voxels: Record, team: Array, work: Record) -> None:
    own, tube = team[state.index], state.guard.tube
    if state.jumped:
        state.jumped, state.pad_down = False, math.nan
        translate(voxels, level(own.position) - level(own.now), own.position[2] - own.now[2])
    carry_forward(team, state.index, state.time)
    choose_cameras(state, team, work)
    roll(voxels, level(own.now), own.now[2])
    if state.on_pad:
        clear_pad(state, voxels, own.now[2])
    assume_free(voxels, level(own.now), tube.hull, own.now[2] - tube.hull, own.now[2] + tube.hull)
    size_tube(tube, state.limits.accuracy, voxels.cell, state.time - state.borrowed_time < _BORROWED_S)


@kernel
def follow(
    state: Record, voxels: Record, team: Array, pairs: Array, message: Record, grounded: bool, work: Record
) -> None:
    """Instead of a tick, while the vehicle is on the ground or in other hands: tell peers where it will be."""
    own, guard = team[state.index], state.guard
    begin_tick(guard, pairs, state.time)
    if state.on_pad and not grounded:  # how well it holds its place in the climb shows how gusty the air is
        note_error(guard.tube, level(own.position) - state.pad)
    _take_stock(state, voxels, team, work)
    guard.started = False
    restart_plan(guard, state.limits, own.now, own.velocity)
    announce(guard, pairs, message, level(own.velocity), False)


@kernel
def observe(
    state: Record,
    voxels: Record,
    team: Array,
    pairs: Array,
    route: Array,
    fence: Array,
    hold: bool,
    land: bool,
    work: Record,
) -> None:
    """Build `state.observation` at `state.time`, once the drone's own state and all news have been taken in."""
    own, guard = team[state.index], state.guard
    for _ in range(min(begin_tick(guard, pairs, state.time), PLAN_TICKS)):  # peers count on the plan keeping time
        fly_tick(guard.plan, guard.reference, state.limits)
    if not guard.started:
        restart_plan(guard, state.limits, own.position, own.velocity)
        guard.started = True
    measure_tracking(guard.tube, guard.reference, state.limits, level(own.position), own.position[2])
    ease_limits(guard.tube, state.rated, state.limits)
    _take_stock(state, voxels, team, work)
    state.on_pad &= length(level(own.now) - state.pad) < state.pad_radius and not land
    keep_formation(state.formation, team, state.index, route, state.limits, growth(guard.tube))
    if not land:
        _forget_landing(state.landing)
    guide(state, voxels, team, pairs, fence, hold, land, work)
    build_observation(state, voxels, team, pairs, work)


@inlined
def load_inputs(state: Record, observation: Array, skill: Array) -> None:
    for place in range(OBSERVATION_SIZE):
        observation[place] = state.observation[place]
    for place in range(SKILLS):
        skill[place] = place == state.skill


@kernel
def act(
    state: Record, voxels: Record, pairs: Array, fence: Array, action: Array, hold: bool, message: Record, work: Record
) -> None:
    """Turn the network's action into a plan, a setpoint and a message. On `hold`, the action does not count.

    Nor does one that is not finite: the drone then stops.
    """
    limits, formation, guard, landing = state.limits, state.formation, state.guard, state.landing
    sound = True
    for place in range(ACTION_SIZE):
        sound &= abs(action[place]) < 1e6
    command, sink, turn = state.nominal, state.nominal_sink, 0.0
    if not length(command) + abs(sink) < 1e6:
        command, sink, sound = 0j, 0.0, False
    if hold:
        formation.stalled = 0.0
    elif sound:
        gain = formation.residual_gain
        command += scaled(complex(ACTION_SCALE[0] * action[0], ACTION_SCALE[1] * action[1]), gain) * formation.along
        command = limited(command, formation.top_speed)
        sink = clip(sink + gain * ACTION_SCALE[2] * action[2], -limits.climb, limits.climb)
        turn = ACTION_SCALE[3] * action[3]
    else:
        command, sink = 0j, 0.0
    command = limited(command, math.sqrt(max(limits.speed**2 - sink**2, 0.0)))
    if length(command) > 0 or not hold:
        aim = command + scaled(formation.along, 0.0 if hold else _AIM_ALONG_MPS)
        aim = formation.look if formation.look and not hold else aim
        turn += _AIM_GAIN * wrap(bearing(aim.real, aim.imag) - state.yaw) if length(aim) > 0.1 else 0.0
    turn = _LOOK_AROUND_RPS if landing.looking > 0 else turn

    state.correction = 0.0
    if state.shield or state.audit:
        floor = _NO_FLOOR_M if landing.seconds else formation.centre[2] + limits.below
        band = formation.centre[2] - limits.above, floor
        edges = fence[: 0 if state.way_back else len(fence)]  # none bars the way back
        safe, safe_sink = shield(guard, limits, voxels, pairs, edges, band, command, sink, work.shield)
        state.correction = norm(length(safe - command), safe_sink - sink)
        choose_pace(
            guard.tube, length(guard.reference.level.velocity), length(safe) < 0.5 * length(command), guard.room
        )
        added = in_route_frame(state, safe - state.nominal)
        state.shielded_action[0], state.shielded_action[1] = added.real / ACTION_SCALE[0], added.imag / ACTION_SCALE[1]
    if not state.shield:
        commit(guard, limits, command, sink)
    announce(guard, pairs, message, command, True)
    _cut_setpoint(state.setpoint, guard)
    state.setpoint.yaw_rate = clip(turn, -limits.yaw_rate, limits.yaw_rate)
    fly_tick(guard.plan, guard.reference, limits)


@inlined
def _cut_setpoint(setpoint: Record, guard: Record) -> None:
    """The reference as the tick begins."""
    flat, upright = guard.reference.level, guard.reference.vertical
    _write(setpoint.position, flat.position, upright.position)
    _write(setpoint.velocity, flat.velocity, upright.velocity)
    _write(setpoint.acceleration, guard.plan.level[0], guard.plan.vertical[0])


@inlined
def _write(vector: Array, flat: complex, upright: complex) -> None:
    vector[0], vector[1], vector[2] = flat.real, flat.imag, upright.real


@inlined
def take_skill(state: Record, skill: int, time: float) -> None:
    """Take the edge's choice of skill."""
    state.skill, state.edge_time = skill, time


@kernel
def choose_skill(state: Record, logits: Array) -> None:
    """While the edge is silent, let the local head (Eq. 3) pick the skill for the coming ticks."""
    state.skill_age += 1
    if state.skill_age >= SKILL_TICKS and state.time - state.edge_time > EDGE_SILENCE_S:
        state.skill_age = 0
        for skill in range(SKILLS):
            if logits[skill] > logits[state.skill]:
                state.skill = skill
