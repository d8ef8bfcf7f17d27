"""How well the vehicle follows its reference, and how gently it must therefore be flown.

The autopilot is sent the reference's position, so the vehicle flies the reference's own path, later by the link's
measured delay. What is left over is the tracking error.
"""

import math

from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.decision.state import HISTORY_TICKS
from hacasdm_runtime.geometry import clip, shorten
from hacasdm_runtime.jit import Record, inlined, kernel

LEASH_M = 1.0
"""The reference is dragged along by a vehicle farther from it than this, so that no error builds up to a dash."""
GENTLE_FROM_M, GENTLEST_AT_M = 0.35, 0.65
"""The RMS tracking errors between which the limits fall from their rated values to `GENTLEST` of them."""
GENTLEST = 0.4

_MOST_VELOCITY_ERROR_MPS = 1.0
_ERROR_RISE_S, _ERROR_FALL_S = 1.0, 5.0
_EASING_S, _RECOVERY_S = 1.5, 15.0  # slow enough that a way out which the shield has planned can still be flown


@kernel
def start_tracking(mind: Record) -> None:
    """Forget what earlier flights showed."""
    mind.tracking.mean_square, mind.tracking.agility = 0.0, 1.0


@kernel
def measure_tracking(mind: Record, own: Record) -> None:
    """Compare the vehicle with where the reference was a delay ago, and set `mind.limits` to suit."""
    tracking = mind.tracking
    if not tracking.started:
        _start_reference(mind, own)
    for tick in range(HISTORY_TICKS - 1, 0, -1):
        for axis in range(3):
            tracking.history[tick, axis] = tracking.history[tick - 1, axis]
    for axis in range(3):
        tracking.history[0, axis] = mind.position[axis]
    ticks = clip(mind.limits.delay / TICK_S, 0.0, HISTORY_TICKS - 1.001)
    later = int(ticks)
    for axis in range(3):
        step = tracking.history[later, axis] - tracking.history[later + 1, axis]
        tracking.velocity[axis] = step / TICK_S
        tracking.error[axis] = own.now[axis] - tracking.history[later, axis] + (ticks - later) * step
    _pull_leash(mind)
    _compare_velocity(mind, own)
    error = tracking.error
    change = error[0] ** 2 + error[1] ** 2 - tracking.mean_square
    tracking.mean_square += change * TICK_S / (_ERROR_RISE_S if change > 0 else _ERROR_FALL_S)
    _ease_limits(mind)


@inlined
def _start_reference(mind: Record, own: Record) -> None:
    tracking = mind.tracking
    tracking.started = True
    for axis in range(3):
        mind.velocity[axis] = mind.setpoint[axis] = own.velocity[axis]
        mind.position[axis] = own.now[axis] + mind.limits.delay * own.velocity[axis]
        for tick in range(HISTORY_TICKS):
            tracking.history[tick, axis] = mind.position[axis] - (tick + 1) * TICK_S * own.velocity[axis]
    for axis in range(2):
        tracking.expected[0, axis] = tracking.expected[1, axis] = own.velocity[axis]


@inlined
def _compare_velocity(mind: Record, own: Record) -> None:
    expected, error = mind.tracking.expected, mind.tracking.velocity_error
    share = min(2 * TICK_S / max(mind.limits.lag, TICK_S), 1.0)
    for axis in range(2):
        expected[1, axis] += share * (expected[0, axis] - expected[1, axis])
        expected[0, axis] += share * (mind.setpoint[axis] - expected[0, axis])
    north, east = own.velocity[0] - expected[1, 0], own.velocity[1] - expected[1, 1]
    error[0], error[1] = shorten(north, east, _MOST_VELOCITY_ERROR_MPS)


@inlined
def _pull_leash(mind: Record) -> None:
    tracking = mind.tracking
    north, east = shorten(tracking.error[0], tracking.error[1], LEASH_M)
    kept = north, east, clip(tracking.error[2], -LEASH_M, LEASH_M)
    for axis in range(3):
        slip = tracking.error[axis] - kept[axis]
        tracking.error[axis] = kept[axis]
        mind.position[axis] += slip
        for tick in range(HISTORY_TICKS):
            tracking.history[tick, axis] += slip


@inlined
def _ease_limits(mind: Record) -> None:
    tracking, rated, limits = mind.tracking, mind.rated, mind.limits
    strain = clip((math.sqrt(tracking.mean_square) - GENTLE_FROM_M) / (GENTLEST_AT_M - GENTLE_FROM_M), 0.0, 1.0)
    change = 1 - (1 - GENTLEST) * strain - tracking.agility
    tracking.agility += change * TICK_S / (_EASING_S if change < 0 else _RECOVERY_S)
    # Speed falls with acceleration, so that the time to stop stays the same, and the distance shrinks.
    limits.speed, limits.accel = tracking.agility * rated.speed, tracking.agility * rated.accel
    limits.jerk, limits.team_speed = tracking.agility * rated.jerk, min(rated.team_speed, limits.speed)
    limits.climb = min(rated.climb, 0.7 * limits.speed)
