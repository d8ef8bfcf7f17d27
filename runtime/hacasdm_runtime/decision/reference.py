"""The smooth reference that a command drives, and where it will have taken the drone when the next one bites.

Autopilots lag a plain velocity setpoint by half a second, but follow one that is limited in acceleration and jerk,
and carries its position and acceleration, almost at once.
"""

import math

from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.decision.tracking import measure_tracking
from hacasdm_runtime.geometry import clip, f32, shorten, to_route
from hacasdm_runtime.jit import Record, inlined, kernel
from hacasdm_runtime.planning.formation import held_up

LAG_S = 0.26
"""From deciding on a setpoint to flying it: the link's delay and the vehicle's own, with room for its overshoot.

A tuned bundle may say more.
"""
DELAY_S = 0.12
"""The part of that by which the vehicle trails the position of its reference, on a link that takes 0.1 s."""
JERK_SHARE = 0.7
"""The reference uses this much of the jerk limit. ArduCopter needs the rest to catch up with it."""

OBSTACLE_MARGIN_M = 0.18
"""In calm air. The margin grows as the drone is pushed off its setpoints, and with its position's error."""
SQUEEZE_M = 0.05
"""A team that is held up gives up this much of it, so that a drone can leave a gap that it only just fits."""
BLIND_MARGIN_M = 0.18
CAMERA_SILENCE_S = 0.7
CALM_M = 0.1
"""The RMS tracking error that the calm margin covers."""
ERROR_SHARE, MOST_ERROR_MARGIN_M = 0.5, 0.3
"""The margin grows by this share of any more, up to this much. The present error is allowed for in full."""
DRIFT_SHARE, DRIFT_LEAD_S = 0.6, 0.15
"""The share of the velocity's error that lasts through the look-ahead, and how long all of it does."""
LEAD_S = 0.05
"""Drag makes the vehicle fall short of a swerve, so it starts one this much sooner than its reference would need."""

_CLIMB_GAIN = 3.0  # 1/s
_TICK = f32(TICK_S)
_ONE = f32(1)
_TINY = f32(1e-9)


@inlined
def is_blind(mind: Record) -> bool:
    return mind.time - mind.camera_time > CAMERA_SILENCE_S


@inlined
def chase_gain(limits: Record) -> float:
    """The fastest pull toward the command that the jerk limit can unwind without overshoot, in 1/s."""
    return min(4.0, JERK_SHARE * limits.jerk / limits.accel)


@inlined
def chase(
    error: tuple[float, float], acceleration: tuple[float, float], gain: float, accel: float, jerk: float
) -> tuple[float, float]:
    """The next tick's acceleration, from the velocity error and this tick's. It keeps single precision single."""
    scale = accel / math.sqrt(error[0] * error[0] + error[1] * error[1] + _TINY)
    scale = scale if scale < gain else gain
    x, y = error[0] * scale - acceleration[0], error[1] * scale - acceleration[1]
    share = jerk * _TICK / math.sqrt(x * x + y * y + _TINY)
    share = share if share < _ONE else _ONE
    return acceleration[0] + x * share, acceleration[1] + y * share


@kernel
def look_ahead(mind: Record, own: Record) -> None:
    """Say where the drone will be when this tick's command bites: on its reference, but for its tracking error.

    How large that error has lately been sets the margin.
    """
    measure_tracking(mind, own)
    for axis in range(2):
        slip = mind.tracking.velocity_error[axis]
        mind.ahead[axis] = mind.position[axis] + mind.tracking.error[axis] + LEAD_S * mind.velocity[axis]
        mind.ahead[axis] += DRIFT_LEAD_S * slip
        mind.drift[axis] = DRIFT_SHARE * slip
    strays = clip(ERROR_SHARE * (math.sqrt(mind.tracking.mean_square) - CALM_M), 0.0, MOST_ERROR_MARGIN_M)
    mind.margin = OBSTACLE_MARGIN_M + strays + 0.6 * clip(mind.limits.accuracy - 0.03, 0.0, 0.3)
    mind.margin -= SQUEEZE_M * held_up(mind)
    if is_blind(mind):  # its map is then in its peers' frames alone
        mind.margin += BLIND_MARGIN_M
    mind.ahead_velocity[0], mind.ahead_velocity[1] = to_route(mind, mind.velocity[0], mind.velocity[1])


@kernel
def drive(mind: Record, north: float, east: float, down: float) -> None:
    """Move the reference one tick toward a commanded velocity. The setpoint is its state as the tick begins."""
    limits, velocity, acceleration = mind.limits, mind.velocity, mind.acceleration
    error = (north - velocity[0], east - velocity[1])
    acceleration[0], acceleration[1] = chase(
        error, (acceleration[0], acceleration[1]), chase_gain(limits), limits.accel, JERK_SHARE * limits.jerk
    )
    climb_jerk = JERK_SHARE * limits.climb_jerk
    gain = min(_CLIMB_GAIN, climb_jerk / limits.climb_accel)
    acceleration[2], _ = chase((down - velocity[2], 0.0), (acceleration[2], 0.0), gain, limits.climb_accel, climb_jerk)
    for axis in range(3):
        mind.setpoint[axis] = velocity[axis]
        velocity[axis] += TICK_S * acceleration[axis]
    mind.setpoint[2] = clip(mind.setpoint[2], -limits.climb, limits.climb)
    level = math.sqrt(max(limits.speed**2 - mind.setpoint[2] ** 2, 0.0))
    mind.setpoint[0], mind.setpoint[1] = shorten(mind.setpoint[0], mind.setpoint[1], level)
    for axis in range(3):
        mind.setpoint_position[axis] = mind.position[axis]
        mind.position[axis] += TICK_S * (mind.setpoint[axis] + 0.5 * TICK_S * acceleration[axis])
