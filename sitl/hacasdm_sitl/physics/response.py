"""How ArduCopter and PX4 turn a setpoint into an acceleration: the position loops that both simulators fly.

The structure and the gains are the firmware's own, and tests hold the result to recordings of both. A horizontal vector
is a complex number, north + i east. The vertical axis has loops of its own, whose values are all real.
"""

import math

from hacasdm_runtime.geometry import GRAVITY, limited
from hacasdm_runtime.jit import Record, inlined, kernel, record

DRAG_PER_S = 0.45
"""The acceleration that 1 m/s of airspeed gives."""
LAG_S = 0.18
"""From the lean that is asked for to the lean that is flown, with either firmware's default attitude gains."""
TILT_RATE_GAIN = 24.0
"""The bandwidth of a tuned rate loop, 1/s."""

_FILTER_S = 1 / (math.tau * 5.0)  # both firmwares filter the velocity loop at 5 Hz
_LONGEST_ERROR_M = 3.0  # held back, as against a tree, ArduCopter drags its target along

LOOPS = record(
    # How they are set up.
    ("shaped", "?"),  # ArduCopter shapes setpoints, and lets them run on; PX4 holds them as they come
    ("accel_limit", "f8"),  # of that shaping, m/s²
    ("jerk_limit", "f8"),  # m/s³
    ("push_limit", "f8"),  # the most acceleration that they ask for, m/s²
    ("position_gain", "f8"),  # 1/s
    ("velocity_gain", "f8"),  # 1/s
    ("integral_gain", "f8"),  # 1/s²
    ("derivative_gain", "f8"),
    ("lean_time_s", "f8"),  # ArduCopter eases the lean toward what is asked with this time constant; 0 for none
    ("lean_accel_limit", "f8"),  # of that easing, rad/s²
    ("tilt_gain", "f8"),  # of the attitude loop, 1/s
    # The setpoint.
    ("has_position", "?"),
    ("asked_position", "c16"),
    ("asked_velocity", "c16"),
    ("asked_accel", "c16"),
    # What they remember.
    ("target_position", "c16"),  # the shaped setpoint
    ("target_velocity", "c16"),
    ("target_accel", "c16"),
    ("filtered", "c16"),  # ArduCopter: the velocity's error. PX4: the velocity, negated
    ("derivative", "c16"),
    ("integral", "c16"),  # m/s²
    ("lean", "c16"),  # the acceleration that the attitude loop is to give, m/s²
    ("lean_rate", "c16"),  # m/s³, which it feeds forward
)
"""One autopilot's horizontal loops, or its vertical ones."""


@inlined
def _approach(error: complex, gain: float, braking: float) -> complex:
    """The rate that closes `error`: in proportion nearby, and farther off as fast as `braking` can still stop."""
    size, linear_zone = math.sqrt(error.real * error.real + error.imag * error.imag), braking / (gain * gain)
    return gain * error if size <= linear_zone else error * (math.sqrt(2 * braking * (size - 0.5 * linear_zone)) / size)


@kernel
def settle(loops: Record, position: complex, velocity: complex, push: complex) -> None:
    """Put the loops in steady flight, in which they ask for the acceleration `push`."""
    loops.target_position, loops.target_velocity, loops.target_accel = position, velocity, 0.0
    loops.filtered = 0.0 if loops.shaped else -velocity
    loops.derivative = loops.lean_rate = 0.0
    loops.integral = loops.lean = push


@kernel
def run_loops(loops: Record, position: complex, velocity: complex, dt: float) -> None:
    """Advance `loops.lean` by `dt`, given the estimated position and velocity."""
    share = dt / (dt + _FILTER_S)
    if loops.shaped:
        _shape(loops, dt)
        behind = limited(loops.target_position - position, _LONGEST_ERROR_M)
        loops.target_position = position + behind
        wanted = loops.target_velocity + _approach(behind, loops.position_gain, 0.5 * loops.accel_limit)
        change = share * (wanted - velocity - loops.filtered)
        error, feed_forward = loops.filtered + change, loops.target_accel
    else:
        behind = loops.asked_position - position if loops.has_position else 0j
        error, feed_forward = loops.asked_velocity + loops.position_gain * behind - velocity, loops.asked_accel
        change = -velocity - loops.filtered
    loops.filtered += change
    loops.derivative += share * (change * (1 / dt) - loops.derivative)
    push = feed_forward + loops.velocity_gain * error + loops.integral + loops.derivative_gain * loops.derivative
    allowed = limited(push, loops.push_limit)
    if allowed == push or (error * push.conjugate()).real < 0:  # no winding up against the limit
        loops.integral += loops.integral_gain * dt * error
    _ease_lean(loops, allowed, dt)


@inlined
def _shape(loops: Record, dt: float) -> None:
    """Move the target toward the setpoint, within the limits. The asked acceleration comes on top of `accel_limit`."""
    accel, jerk = loops.accel_limit, loops.jerk_limit
    loops.target_position += (loops.target_velocity + 0.5 * dt * loops.target_accel) * dt
    loops.target_velocity += loops.target_accel * dt
    loops.asked_position += (loops.asked_velocity + 0.5 * dt * loops.asked_accel) * dt
    loops.asked_velocity += loops.asked_accel * dt
    wanted = loops.asked_velocity
    if loops.has_position:
        wanted += _approach(loops.asked_position - loops.target_position, 0.5 * jerk / accel, 0.5 * accel)
    closing = limited(_approach(wanted - loops.target_velocity, jerk / accel, jerk), accel)
    loops.target_accel += limited(closing + loops.asked_accel - loops.target_accel, jerk * dt)


@inlined
def _ease_lean(loops: Record, push: complex, dt: float) -> None:
    if loops.lean_time_s == 0:
        loops.lean = push
        return
    snap = GRAVITY * loops.lean_accel_limit
    loops.lean_rate += limited(_approach(push - loops.lean, 1 / loops.lean_time_s, snap) - loops.lean_rate, snap * dt)
    loops.lean += loops.lean_rate * dt


@inlined
def follow_lean(loops: Record, lean: complex, rate: complex, dt: float) -> tuple[complex, complex]:
    """A point mass's stand-in for the attitude loop: the acceleration that its thrust gives, and the rate of that."""
    rate += (loops.lean_rate + loops.tilt_gain * (loops.lean - lean) - rate) * (TILT_RATE_GAIN * dt)
    return lean + rate * dt, rate
