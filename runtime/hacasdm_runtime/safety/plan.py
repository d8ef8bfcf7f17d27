"""A plan: the accelerations that bring the reference to rest, and the path that the vehicle flies as it follows.

Autopilots follow a reference that is limited in acceleration and jerk closely, but not exactly. The vehicle trails it
by the link's delay. And after each change of speed it runs wide, until its velocity loop's integrator has learned the
new drag. The path allows for both, so the tube about it need only cover what is left.
"""

import math

from hacasdm_runtime.geometry import length, limited, scaled
from hacasdm_runtime.jit import Record, inlined, kernel, record
from hacasdm_runtime.rate import TICK_S

PLAN_TICKS = 48
"""A plan comes to rest within this many ticks, or it is no plan."""
JERK_SHARE = 0.7
"""The reference uses this much of the jerk limit. ArduCopter needs the rest to catch up with it."""

_SETTLING_TICKS = 10  # after the reference has stopped, the overrun peaks within this long
_GAIN = 5.0  # 1/s, on the last of a change of velocity
_AT_REST_MPS = 0.02

LIMITS = record(
    ("speed", "f8"),
    ("team_speed", "f8"),  # the formation's cruise
    ("climb", "f8"),
    ("accel", "f8"),
    ("jerk", "f8"),
    ("climb_accel", "f8"),
    ("climb_jerk", "f8"),
    ("yaw_rate", "f8"),
    ("delay", "f8"),  # by which the vehicle trails the position of its reference, s
    ("overrun", "f8"),  # metres that it runs wide, for each m/s between its velocity through the two lags below
    ("quick_share", "f8"),  # of the way to the reference's velocity that each lag goes in a tick
    ("slow_share", "f8"),
    ("lag", "f8"),  # from deciding on a setpoint to flying it, s
    ("accuracy", "f8"),  # standard deviation of the position on each axis, m
    ("below", "f8"),  # the height band about the route, m
    ("above", "f8"),
)
"""What a drone may ask of its autopilot, in metres, seconds and radians."""

MOTION = record(("position", "c16"), ("velocity", "c16"), ("acceleration", "c16"))
"""The reference on the level, or up and down. Vertical values are real."""

REFERENCE = record(
    ("level", MOTION),
    ("vertical", MOTION),
    ("lagged", "c16", 3),  # the level velocity through the link's delay, the quick lag and the slow lag
    ("offset", "c16"),  # of the whole path, for a vehicle that has been pushed well off it
)

PLAN = record(
    ("level", "c16", PLAN_TICKS),  # the reference's acceleration at each tick from this one
    ("vertical", "c16", PLAN_TICKS),
    ("path", "c16", PLAN_TICKS),  # where the vehicle is then; the last is where it stays
    ("moving", "i8"),  # ticks until the reference is at rest; PLAN_TICKS if it never is
    ("top", "f8"),  # the least and the greatest depth of the reference
    ("bottom", "f8"),
)


@inlined
def chase(error: complex, acceleration: complex, accel: float, jerk: float) -> complex:
    """The next tick's acceleration, which closes an error of velocity as fast as the jerk limit can unwind it."""
    size = length(error) + 1e-12
    wanted = min(accel, math.sqrt(jerk * size), _GAIN * size)
    return acceleration + limited(scaled(error, wanted / size) - acceleration, jerk * TICK_S)


@kernel
def _accelerations(
    out: Record, motion: Record, first: complex, then: complex, ticks: int, accel: float, jerk: float
) -> int:
    """Chase `first` for a tick, `then` until `ticks` have passed, and then rest. Returns when it is at rest."""
    velocity, acceleration, moving = motion.velocity, motion.acceleration, PLAN_TICKS
    for tick in range(PLAN_TICKS):
        if tick >= ticks and length(velocity) < _AT_REST_MPS and length(acceleration) < 0.5 * jerk * TICK_S:
            out[tick], moving = scaled(velocity, -1 / TICK_S), tick + 1
            break
        command = first if tick == 0 else then if tick < ticks else 0j
        out[tick] = acceleration = chase(command - velocity, acceleration, accel, jerk)
        velocity += scaled(acceleration, TICK_S)
    for tick in range(moving, PLAN_TICKS):
        out[tick] = 0
    return moving


@kernel
def plan_level(plan: Record, reference: Record, limits: Record, first: complex, then: complex, ticks: int) -> None:
    plan.moving = _accelerations(
        plan.level, reference.level, first, then, ticks, limits.accel, JERK_SHARE * limits.jerk
    )
    trace_level(plan, reference, limits)


@kernel
def plan_vertical(plan: Record, reference: Record, limits: Record, sink: float) -> bool:
    """Sink at this rate for a tick, and stop. Says whether that ends at rest."""
    jerk, command = JERK_SHARE * limits.climb_jerk, complex(sink)
    moving = _accelerations(plan.vertical, reference.vertical, command, command, 1, limits.climb_accel, jerk)
    trace_vertical(plan, reference)
    return moving < PLAN_TICKS


@inlined
def _moved(position: complex, velocity: complex, acceleration: complex) -> tuple[complex, complex]:
    change = scaled(acceleration, TICK_S)
    return position + scaled(velocity + scaled(change, 0.5), TICK_S), velocity + change


@inlined
def _lagged(lagged: tuple[complex, complex, complex], velocity: complex, limits: Record) -> tuple:
    late, quick, slow = lagged
    late += scaled(velocity - late, min(TICK_S / (0.5 * limits.delay + TICK_S), 1.0))
    quick += scaled(velocity - quick, limits.quick_share)
    return late, quick, slow + scaled(velocity - slow, limits.slow_share)


@inlined
def _vehicle(position: complex, lagged: tuple[complex, complex, complex], limits: Record) -> complex:
    return position - scaled(lagged[0], limits.delay) + scaled(lagged[2] - lagged[1], limits.overrun)


@inlined
def expected_place(reference: Record, limits: Record) -> complex:
    """Where a vehicle that follows the reference is now."""
    lagged = reference.lagged
    return _vehicle(reference.level.position, (lagged[0], lagged[1], lagged[2]), limits)


@kernel
def trace_level(plan: Record, reference: Record, limits: Record) -> None:
    position, velocity = reference.level.position + reference.offset, reference.level.velocity
    lagged = reference.lagged[0], reference.lagged[1], reference.lagged[2]
    settled = min(plan.moving + _SETTLING_TICKS, PLAN_TICKS - 1)
    for tick in range(settled):
        plan.path[tick] = _vehicle(position, lagged, limits)
        position, velocity = _moved(position, velocity, plan.level[tick])
        lagged = _lagged(lagged, velocity, limits)
    for tick in range(settled, PLAN_TICKS - 1):
        plan.path[tick] = plan.path[settled - 1]
    plan.path[PLAN_TICKS - 1] = position


@kernel
def trace_vertical(plan: Record, reference: Record) -> None:
    position, velocity = reference.vertical.position, reference.vertical.velocity
    plan.top = plan.bottom = position.real
    for tick in range(PLAN_TICKS):
        position, velocity = _moved(position, velocity, plan.vertical[tick])
        plan.top, plan.bottom = min(plan.top, position.real), max(plan.bottom, position.real)


@kernel
def ends_at_rest(plan: Record, reference: Record) -> bool:
    level, vertical = reference.level.velocity, reference.vertical.velocity
    for tick in range(PLAN_TICKS):
        level, vertical = level + scaled(plan.level[tick], TICK_S), vertical + scaled(plan.vertical[tick], TICK_S)
    return length(level) + length(vertical) < 1e-6


@kernel
def fly_tick(plan: Record, reference: Record, limits: Record) -> None:
    """Move the reference a tick along a plan, and leave the rest of the plan."""
    for motion, accelerations in ((reference.level, plan.level), (reference.vertical, plan.vertical)):
        motion.acceleration = accelerations[0]
        motion.position, motion.velocity = _moved(motion.position, motion.velocity, accelerations[0])
        for tick in range(PLAN_TICKS):
            accelerations[tick] = accelerations[tick + 1] if tick < PLAN_TICKS - 1 else 0j
    lagged = reference.lagged
    lagged[0], lagged[1], lagged[2] = _lagged((lagged[0], lagged[1], lagged[2]), reference.level.velocity, limits)
    plan.moving = max(plan.moving - 1, 0)


@kernel
def start_from(reference: Record, limits: Record, place: complex, velocity: complex, down: float, sink: float) -> None:
    """Put the reference where a vehicle in steady flight would be following it."""
    reference.level.position, reference.level.velocity = place + scaled(velocity, limits.delay), velocity
    reference.vertical.position, reference.vertical.velocity = down + limits.delay * sink, sink
    reference.level.acceleration = reference.vertical.acceleration = reference.offset = 0
    reference.lagged[0] = reference.lagged[1] = reference.lagged[2] = velocity
