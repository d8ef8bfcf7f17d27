"""The compiled side of `decider.Decider`: each call crosses from Python once, and checks what it is given."""

import math

from hacasdm_runtime.decision.obstacle_map import clear_map, fuse
from hacasdm_runtime.decision.scan import SECTORS
from hacasdm_runtime.decision.sightings import read_scan
from hacasdm_runtime.decision.state import MIND, VIEW, WORK
from hacasdm_runtime.decision.tick import (
    SHIELDED_MPS,
    TENSORS,
    act,
    choose_skill,
    hear,
    load_inputs,
    observe,
    restart,
    stop_reference,
    take_skill,
)
from hacasdm_runtime.jit import Array, inlined, kernel, record
from hacasdm_runtime.model.engine import run_program

DRONE = record(("mind", MIND), ("latest", VIEW), ("work", WORK), ("offsets", "i8", len(TENSORS)))
OLDEST_SCAN_S = 1.0
"""An older scan is dropped: it would vouch for space that may have changed."""

_LARGEST = 1e7


@inlined
def _sound(values: tuple) -> bool:
    sound = True
    for value in values:
        sound &= abs(value) < _LARGEST
    return sound


@kernel
def start_over(drone: Array, team: Array) -> None:
    restart(drone[0].mind, team)
    drone[0].mind.time = -math.inf


@kernel
def come_to_rest(drone: Array) -> None:
    stop_reference(drone[0].mind)


@kernel
def forget_map(drone: Array) -> None:
    clear_map(drone[0].mind.map)


@kernel
def set_skill(drone: Array, skill: int, time: float) -> None:
    take_skill(drone[0].mind, skill, time)


@kernel
def set_peer(
    team: Array, index: int, time: float, n: float, e: float, d: float, vn: float, ve: float, vd: float, member: bool
) -> None:
    if 0 <= index < len(team) and math.isfinite(time) and _sound((n, e, d, vn, ve, vd)):
        hear(team[index], time, (n, e, d), (vn, ve, vd), member)


@kernel
def add_scan(
    drone: Array,
    team: Array,
    source: int,
    time: float,
    north: float,
    east: float,
    first: float,
    step: float,
    reach: float,
    ranges: bytes,
) -> None:
    mind, view = drone[0].mind, drone[0].latest
    scan = view.scan
    scan.time, scan.north, scan.east, scan.first_bearing, scan.step, scan.reach = time, north, east, first, step, reach
    usable = (
        len(ranges) == SECTORS
        and _sound((north, east, first, reach))
        and 1e-4 < abs(scan.step) < 0.1
        and scan.reach > 0.1
    )
    if usable and 0 <= source < len(team) and mind.time - OLDEST_SCAN_S < scan.time < math.inf:
        for sector in range(SECTORS):
            scan.ranges[sector] = ranges[sector]
        read_scan(view, team[source].thinnest_rad, mind.limits.thinnest)
        fuse(mind, team, source, view)


@kernel
def before_network(
    drone: Array, team: Array, route: Array, fence: Array, state: tuple, observation: Array, skill: Array
) -> bool:
    """Fill the network's inputs, and tell whether the drone's own state was fit to decide on."""
    mind = drone[0].mind
    if not (math.isfinite(state[0]) and _sound(state[1:])):
        return False
    mind.time, mind.yaw = state[0], state[7]
    team[mind.index].time = -math.inf
    hear(team[mind.index], mind.time, state[1:4], state[4:7], True)
    observe(mind, team, route, fence, drone[0].work)
    load_inputs(mind, observation, skill)
    return True


@kernel
def after_network(drone: Array, team: Array, action: Array, logits: Array, hold: bool, sound: bool) -> tuple:
    mind = drone[0].mind
    skill = mind.skill
    if sound:
        act(mind, team, action, hold, drone[0].work)
        choose_skill(mind, logits)
    else:
        stop_reference(mind)
    position, velocity, acceleration = mind.setpoint_position, mind.setpoint, mind.acceleration
    return (
        (velocity[0], velocity[1], velocity[2]),
        (acceleration[0], acceleration[1], acceleration[2]),
        mind.yaw_rate,
        mind.correction > SHIELDED_MPS,
        skill,
        (position[0], position[1], position[2]) if sound else None,
    )


@kernel
def decide(
    drone: Array,
    team: Array,
    route: Array,
    fence: Array,
    program: Array,
    weights: Array,
    memory: Array,
    time: float,
    n: float,
    e: float,
    d: float,
    vn: float,
    ve: float,
    vd: float,
    yaw: float,
    hold: bool,
) -> tuple:
    at, state = drone[0].offsets, (time, n, e, d, vn, ve, vd, yaw)
    sound = before_network(drone, team, route, fence, state, memory[at[0] :], memory[at[1] :])
    run_program(program, weights, memory)
    return after_network(drone, team, memory[at[2] :], memory[at[3] :], hold, sound)
