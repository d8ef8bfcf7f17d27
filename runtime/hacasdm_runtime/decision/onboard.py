"""The compiled side of `decider.Decider`: each call crosses from Python once, and checks what it is given."""

import math

from hacasdm_runtime.decision import tick
from hacasdm_runtime.decision.seeing import mask_peers, take_patch
from hacasdm_runtime.decision.state import STATE, WORK
from hacasdm_runtime.geometry import Vector
from hacasdm_runtime.jit import Array, Record, inlined, kernel, record
from hacasdm_runtime.perception.patch import make_patch
from hacasdm_runtime.perception.range_image import COLUMNS, IMAGE, ROWS, SECTORS
from hacasdm_runtime.perception.voxel_map import VOXEL_MAP
from hacasdm_runtime.planning.formation import hear
from hacasdm_runtime.rate import TICK_S
from hacasdm_runtime.safety import exchange
from hacasdm_runtime.safety.message import MESSAGE

DRONE = record(
    ("state", STATE),
    ("map", VOXEL_MAP),
    ("image", IMAGE),
    ("sent", MESSAGE),
    ("received", MESSAGE),
    ("work", WORK),
)

OLDEST_IMAGE_S = 1.0
"""An older image is dropped: what it shows to be free may have changed."""

_LARGEST = 1e7


@inlined
def _sound(values: tuple) -> bool:
    sound = True
    for value in values:
        sound &= abs(value) < _LARGEST
    return sound


@kernel
def start_over(drone: Array, team: Array) -> None:
    tick.restart(drone[0].state, drone[0].map, team)


@kernel
def come_to_rest(drone: Array) -> None:
    tick.stop_reference(drone[0].state)


@kernel
def set_skill(drone: Array, skill: int, time: float) -> None:
    tick.take_skill(drone[0].state, skill, time)


@kernel
def set_peer(team: Array, index: int, time: float, position: Vector, velocity: Vector, member: bool) -> None:
    if 0 <= index < len(team) and math.isfinite(time) and _sound(position + velocity):
        hear(team[index], time, position, velocity, member)


@kernel
def hear_plan(drone: Array, pairs: Array, index: int, sent: float) -> None:
    """Take in `received`."""
    guard = drone[0].state.guard
    if 0 <= index < len(pairs) and index != guard.index:
        age = guard.time + TICK_S - sent
        exchange.hear(guard, pairs[index], drone[0].received, len(pairs), age if math.isfinite(age) else 0.0)


@kernel
def forget_plans(pairs: Array, index: int) -> None:
    exchange.forget_peer(pairs[index])


@kernel
def is_separated(drone: Array, pairs: Array) -> bool:
    return exchange.is_separated(drone[0].state.guard, pairs)


@kernel
def add_image(
    drone: Array,
    team: Array,
    source: int,
    time: float,
    position: Vector,
    attitude: Vector,
    view: float,
    vertical_view: float,
    reach: float,
    bins: int,
) -> None:
    """Map `image`, whose codes are filled in."""
    state, image = drone[0].state, drone[0].image
    usable = (
        bins == (ROWS * COLUMNS if vertical_view else SECTORS)
        and _sound(position + attitude)
        and 1e-2 < view < math.tau + 1e-2
        and (vertical_view == 0 or 1e-2 < vertical_view < 2)
        and 0.1 < reach < _LARGEST
        and state.time - OLDEST_IMAGE_S < time < math.inf
    )
    if not (usable and 0 <= source < len(team) and (source == state.index or team[source].fused)):
        return
    image.time, image.horizontal_view, image.vertical_view, image.reach = time, view, vertical_view, reach
    for axis in range(3):
        image.position[axis], image.attitude[axis] = position[axis], attitude[axis]
    if source == state.index:
        mask_peers(state, team, image)
    make_patch(drone[0].work.patch, image, team[source].sight, drone[0].map.cell)
    take_patch(state, drone[0].map, drone[0].work.patch, source, time)


@inlined
def _locate(state: Record, team: Array, time: float, position: Vector, velocity: Vector, yaw: float) -> bool:
    """Take in the drone's own state, if that is fit to decide on."""
    sound = math.isfinite(time) and _sound(position + velocity) and abs(yaw) < _LARGEST
    if sound:
        state.time, state.yaw, team[state.index].time = time, yaw, -math.inf
        hear(team[state.index], time, position, velocity, True)
    return sound


@kernel
def follow(
    drone: Array, team: Array, pairs: Array, time: float, position: Vector, velocity: Vector, grounded: bool
) -> None:
    own = drone[0]
    if _locate(own.state, team, time, position, velocity, own.state.yaw):
        tick.follow(own.state, own.map, team, pairs, own.sent, grounded, own.work)


@kernel
def before_network(
    drone: Array,
    team: Array,
    pairs: Array,
    route: Array,
    fence: Array,
    estimate: tuple,
    hold: bool,
    land: bool,
    inputs: tuple,
) -> bool:
    """Fill the network's inputs, and tell whether the drone's own state was fit to decide on."""
    own = drone[0]
    if not _locate(own.state, team, estimate[0], estimate[1:4], estimate[4:7], estimate[7]):
        return False
    tick.observe(own.state, own.map, team, pairs, route, fence, hold, land, own.work)
    tick.load_inputs(own.state, inputs[0], inputs[1])
    return True


@kernel
def after_network(
    drone: Array, pairs: Array, fence: Array, action: Array, logits: Array, hold: bool, sound: bool
) -> tuple:
    own = drone[0]
    state, setpoint, skill = own.state, own.state.setpoint, own.state.skill
    if sound:
        tick.act(state, own.map, pairs, fence, action, hold, own.sent, own.work)
        tick.choose_skill(state, logits)
    else:
        tick.stop_reference(state)
    position, velocity, acceleration = setpoint.position, setpoint.velocity, setpoint.acceleration
    return (
        (velocity[0], velocity[1], velocity[2]),
        (acceleration[0], acceleration[1], acceleration[2]),
        setpoint.yaw_rate,
        state.correction > tick.SHIELDED_MPS,
        skill,
        (position[0], position[1], position[2]) if sound else None,
    )
