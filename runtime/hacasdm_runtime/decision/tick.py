"""One control tick, in the two halves either side of the network: `observe`, then `act`."""

import math

from hacasdm_runtime.decision.detour import find_detour
from hacasdm_runtime.decision.fence import heed_fence
from hacasdm_runtime.decision.layout import ACTION_SCALE, ACTION_SIZE, OBSERVATION_SIZE, SKILL_TICKS, SKILLS, TICK_S
from hacasdm_runtime.decision.observation import build_observation
from hacasdm_runtime.decision.obstacle_map import age_map, clear_map
from hacasdm_runtime.decision.reference import drive, look_ahead
from hacasdm_runtime.decision.shield import hold_to_band, hold_to_vouched, keep_clear
from hacasdm_runtime.decision.surroundings import choose_cameras, gather
from hacasdm_runtime.decision.tracking import start_tracking
from hacasdm_runtime.geometry import bearing, clip, from_route, norm, shorten, to_route, wrap
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_runtime.planning.formation import keep_formation

SHIELDED_MPS = 0.1
"""A correction larger than this counts as the shield acting."""
EDGE_SILENCE_S = 1.5
"""The local skill head takes over this long after the edge's last choice."""
TENSORS = ("observation", "skill", "action", "skill_logits")
"""The inputs and outputs of a policy graph that a tick uses."""

_AIM_GAIN = 2.5  # 1/s
_TREND_S = 0.3

Vector = tuple[float, float, float]


@kernel
def restart(mind: Record, team: Array) -> None:
    """Forget the flight so far, and keep the settings."""
    clear_map(mind.map)
    stop_reference(mind)
    start_tracking(mind)
    mind.progress = mind.stalled = mind.stall_mark = mind.margin = 0.0
    mind.camera_time = mind.edge_time = mind.map.free_since = -math.inf
    mind.arrived, mind.skill, mind.skill_age = False, 0, SKILL_TICKS
    for index in range(len(team)):
        team[index].known = team[index].fused = False
        team[index].time, team[index].vouches = -math.inf, 0.0


@kernel
def stop_reference(mind: Record) -> None:
    for axis in range(3):
        mind.velocity[axis] = mind.acceleration[axis] = mind.setpoint[axis] = 0.0
    mind.tracking.started = False
    mind.stuck = mind.detour = 0
    mind.escape[0] = mind.escape[1] = mind.yaw_rate = mind.correction = 0.0


@inlined
def hear(drone: Record, time: float, position: Vector, velocity: Vector, member: bool) -> None:
    """Take in a report of a drone's state, unless a later one has already come."""
    if time > drone.time:
        lead = _TREND_S / max(time - drone.time, TICK_S)
        for axis in range(2):
            drone.trend[axis] = velocity[axis] + clip(lead * (velocity[axis] - drone.velocity[axis]), -1.5, 1.5)
        drone.time, drone.known, drone.member = time, True, member
        for axis in range(3):
            drone.position[axis], drone.velocity[axis] = position[axis], velocity[axis]


@kernel
def observe(mind: Record, team: Array, route: Array, fence: Array, work: Record) -> None:
    """Build `mind.observation` at `mind.time`, once the drone's own state and all news have been taken in."""
    own = team[mind.index]
    keep_formation(mind, team, route)
    look_ahead(mind, own)
    heed_fence(mind, fence)
    age_map(mind.map, own, mind.time)
    choose_cameras(mind, team)
    gather(mind, team, fence, mind.around)
    find_detour(mind, work)
    build_observation(mind, team, route, work)


@inlined
def load_inputs(mind: Record, observation: Array, skill: Array) -> None:
    for place in range(OBSERVATION_SIZE):
        observation[place] = mind.observation[place]
    for place in range(SKILLS):
        skill[place] = place == mind.skill


@kernel
def act(mind: Record, team: Array, action: Array, hold: bool, work: Record) -> None:
    """Turn the network's action into a shielded, smooth setpoint. On `hold`, or a non-finite action, it stops."""
    limits = mind.limits
    for place in range(ACTION_SIZE):
        hold |= not abs(action[place]) < 1e6
    x, y, down, yaw_rate = 0.0, 0.0, 0.0, 0.0
    if hold:
        mind.stalled, mind.stuck, mind.detour = 0.0, 0, 0
    else:
        x, y = to_route(mind, mind.nominal[0], mind.nominal[1])
        share = mind.latitude
        x, y = shorten(x + share * ACTION_SCALE[0] * action[0], y + share * ACTION_SCALE[1] * action[1], mind.top_speed)
        down = clip(mind.nominal[2] + share * ACTION_SCALE[2] * action[2], -limits.climb, limits.climb)
        # The camera looks where the drone wants to go, and along the route when that is nowhere.
        north, east = from_route(mind, x + 0.5, y)
        yaw_rate = _AIM_GAIN * wrap(bearing(north, east) - mind.yaw) + ACTION_SCALE[3] * action[3]
    mind.correction = 0.0
    if mind.shield or mind.audit:
        safe_x, safe_y = hold_to_vouched(mind, team[mind.index], x, y)
        safe_x, safe_y = keep_clear(mind, work, safe_x, safe_y)
        safe_down = down if hold else hold_to_band(mind, down)
        mind.correction = norm(norm(safe_x - x, safe_y - y), safe_down - down)
        plain_x, plain_y = to_route(mind, mind.nominal[0], mind.nominal[1])
        mind.advice[0], mind.advice[1] = (safe_x - plain_x) / ACTION_SCALE[0], (safe_y - plain_y) / ACTION_SCALE[1]
        if mind.shield:
            x, y, down = safe_x, safe_y, safe_down
    north, east = from_route(mind, x, y)
    drive(mind, north, east, down)
    mind.yaw_rate = clip(yaw_rate, -limits.yaw_rate, limits.yaw_rate)


@inlined
def take_skill(mind: Record, skill: int, time: float) -> None:
    """Take the edge's choice of skill."""
    mind.skill, mind.edge_time = skill, time


@kernel
def choose_skill(mind: Record, logits: Array) -> None:
    """While the edge is silent, let the local head (Eq. 3) pick the skill for the coming ticks."""
    mind.skill_age += 1
    if mind.skill_age >= SKILL_TICKS and mind.time - mind.edge_time > EDGE_SILENCE_S:
        mind.skill_age = 0
        for skill in range(SKILLS):
            if logits[skill] > logits[mind.skill]:
                mind.skill = skill
