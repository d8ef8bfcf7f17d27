"""The smooth reference that a command drives, and where it will have taken the drone when the next one bites.

Autopilots lag a plain velocity setpoint by half a second, but follow one that is limited in acceleration and jerk,
and carries its acceleration, almost at once.
"""

import math

import numpy as np

from hacasdm_runtime.decision.geometry import clip, shorten, to_route
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.decision.state import Record
from hacasdm_runtime.jit import inlined, kernel

LAG_S = 0.2
"""From deciding on a setpoint to flying it: the link's delay and the vehicle's own. A tuned bundle may say more."""
JERK_SHARE = 0.7
"""The reference uses this much of the jerk limit. ArduCopter needs the rest to catch up with it."""
CLIMB_MPS2 = 1.0
LEASH_MPS = 2.0
"""The reference never runs farther than this from the measured velocity."""

_TICK = np.float32(TICK_S)
_ONE = np.float32(1)
_TINY = np.float32(1e-9)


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
    """Predict the drone through its lag: the setpoints already sent decide that much of its path."""
    lag = mind.limits.lag
    leash = shorten(mind.velocity[0] - own.velocity[0], mind.velocity[1] - own.velocity[1], LEASH_MPS)
    for axis in range(2):
        mind.velocity[axis] = own.velocity[axis] + leash[axis]
        mind.ahead[axis] = own.now[axis] + lag * (own.velocity[axis] + 0.5 * leash[axis])
    # Some of what the lag does not explain, a gust for instance, is taken to last.
    mind.ahead_velocity[0], mind.ahead_velocity[1] = to_route(
        mind,
        mind.velocity[0] + 0.2 * (lag * mind.acceleration[0] - leash[0]),
        mind.velocity[1] + 0.2 * (lag * mind.acceleration[1] - leash[1]),
    )


@kernel
def drive(mind: Record, north: float, east: float, down: float) -> None:
    """Move the reference one tick toward a commanded velocity. The setpoint is its velocity as the tick begins."""
    limits, velocity, acceleration = mind.limits, mind.velocity, mind.acceleration
    error = (north - velocity[0], east - velocity[1])
    acceleration[0], acceleration[1] = chase(
        error, (acceleration[0], acceleration[1]), chase_gain(limits), limits.accel, JERK_SHARE * limits.jerk
    )
    acceleration[2] = clip(3.0 * (down - velocity[2]), -CLIMB_MPS2, CLIMB_MPS2)
    for axis in range(3):
        mind.setpoint[axis] = velocity[axis]
        velocity[axis] += TICK_S * acceleration[axis]
    mind.setpoint[2] = clip(mind.setpoint[2], -limits.climb, limits.climb)
    level = math.sqrt(max(limits.speed**2 - mind.setpoint[2] ** 2, 0.0))
    mind.setpoint[0], mind.setpoint[1] = shorten(mind.setpoint[0], mind.setpoint[1], level)
