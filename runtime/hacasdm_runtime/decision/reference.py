"""The smooth reference that a command drives, and where it will have taken the drone when the next one bites.

Autopilots lag a plain velocity setpoint by half a second, but follow one that is limited in acceleration and jerk,
and carries its acceleration, almost at once.
"""

import math

from hacasdm_runtime.decision.formation import held_up
from hacasdm_runtime.decision.geometry import clip, f32, shorten, to_route
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.decision.state import Record
from hacasdm_runtime.jit import inlined, kernel

LAG_S = 0.26
"""From deciding on a setpoint to flying it: the link's delay and the vehicle's own, with room for its overshoot.

A tuned bundle may say more.
"""
JERK_SHARE = 0.7
"""The reference uses this much of the jerk limit. ArduCopter needs the rest to catch up with it."""
CLIMB_MPS2 = 1.0
LEASH_MPS = 2.0
"""The reference never runs farther than this from the measured velocity."""

OBSTACLE_MARGIN_M = 0.155
"""In calm air. The margin grows as the drone is pushed off its setpoints, and with its position's error."""
SQUEEZE_M = 0.05
"""A team that is held up gives up this much of it, so that a drone can leave a gap that it only just fits."""
BLIND_MARGIN_M = 0.18
CAMERA_SILENCE_S = 0.7
CALM_MPS = 0.13
BUFFETING_S = (2.0, 5.0)
"""How long the estimate of buffeting takes to rise, and to fall."""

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
    """Predict the drone through its lag: the setpoints already sent decide that much of its path.

    How well the last ones were followed sets the margin.
    """
    lag = mind.limits.lag
    leash = shorten(mind.velocity[0] - own.velocity[0], mind.velocity[1] - own.velocity[1], LEASH_MPS)
    for axis in range(2):
        mind.velocity[axis] = own.velocity[axis] + leash[axis]
        mind.ahead[axis] = own.now[axis] + lag * (own.velocity[axis] + 0.5 * leash[axis])
    share = min(2 * TICK_S / max(lag, TICK_S), 1.0)
    for axis in range(2):
        mind.expected[1, axis] += share * (mind.expected[0, axis] - mind.expected[1, axis])
        mind.expected[0, axis] += share * (mind.setpoint[axis] - mind.expected[0, axis])
    drift = shorten(own.velocity[0] - mind.expected[1, 0], own.velocity[1] - mind.expected[1, 1], 1.0)
    change = drift[0] ** 2 + drift[1] ** 2 - mind.buffeting
    mind.buffeting += change * TICK_S / BUFFETING_S[int(change < 0)]
    rough = clip(math.sqrt(mind.buffeting) - CALM_MPS, 0.0, 0.3)
    mind.margin = OBSTACLE_MARGIN_M + 0.6 * rough + 0.6 * clip(mind.limits.accuracy - 0.03, 0.0, 0.1)
    mind.margin -= SQUEEZE_M * held_up(mind)
    if is_blind(mind):  # its map is then in its peers' frames alone
        mind.margin += BLIND_MARGIN_M
    mind.ahead_velocity[0], mind.ahead_velocity[1] = to_route(mind, mind.velocity[0], mind.velocity[1])
    # In calm air the drift is partly the echo of a manoeuvre. In gusts most of it lasts through the look-ahead.
    lasting = min(0.5 + 8 * rough, 0.8)
    mind.drift[0], mind.drift[1] = lasting * drift[0], lasting * drift[1]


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
