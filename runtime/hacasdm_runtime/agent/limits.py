"""What a vehicle can really follow, worked out from its autopilot's parameters."""

from collections.abc import Mapping
from math import inf, radians, sqrt, tan
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.config.fleet import VehicleClass
from hacasdm_runtime.decision.setup import UNKNOWN_RESPONSE, Response
from hacasdm_runtime.geometry import GRAVITY

LEAN_SHARE = 0.75
"""Of the acceleration at the steepest lean. The rest is for drag, wind and the autopilot's own corrections."""
CLIMB_ACCEL_SHARE = 0.5
"""ArduCopter closes an error of height with half of its vertical acceleration, and overshoots if that is less."""
EASED_LEAN_LAG_MPS2, DIRECT_LEAN_LAG_MPS2 = 1.5, 3.0
"""The jerk limit times the lean's time constant: how far the lean may trail the reference before a swarm weaves.

The first is for ArduCopter, which shapes each setpoint again and then eases its lean. The second is for PX4.
"""

EASED_RESPONSES = {6.76: Response(0.075, 0.07, 0.15, 6.0), 3.0: Response(0.07, 0.2, 0.8, 3.5)}
DIRECT_RESPONSES = {6.76: Response(0.104, 0.185, 0.3, 1.5), 2.11: Response(0.096, 0.3, 0.8, 6.0)}
"""Least-squares fits to flights of ArduCopter and of PX4, by the stiffness of the advised gains and of the defaults."""

_LEAST_LIMIT = 0.01  # a parameter below this means "no limit" or "use the default"
_STEEPEST_RAD = radians(80)


class Limits(NamedTuple):
    """What a vehicle can follow."""

    speed_mps: float = inf
    accel_mps2: float = inf
    jerk_mps3: float = inf
    yaw_rate_rps: float = inf
    climb_mps: float = inf
    climb_accel_mps2: float = inf
    climb_jerk_mps3: float = inf
    response: Response = UNKNOWN_RESPONSE


def class_limits(vehicle: VehicleClass) -> Limits:
    """The limits that the fleet file gives."""
    speed = vehicle.speed_mps
    return Limits(speed, vehicle.accel_mps2, vehicle.jerk_mps3, radians(vehicle.yaw_rate_dps), speed)


def lowest(read: Mapping[str, float], *quantities: str) -> float:
    """The lowest limit that any of these quantities sets; infinite if none does."""
    return min([inf, *(value for name in quantities if (value := read.get(name, 0.0)) > _LEAST_LIMIT)])


def lean_accel(read: Mapping[str, float]) -> float:
    """The acceleration at the steepest lean that is allowed."""
    return GRAVITY * tan(min(lowest(read, "tilt_rad"), _STEEPEST_RAD))


def shaped_jerk(read: Mapping[str, float]) -> float:
    """The jerk that the autopilot gives. ArduCopter caps what it is set to by its attitude limits, without a word."""
    by_lean_accel = 0.5 * sqrt(lowest(read, "accel_mps2") * GRAVITY * lowest(read, "roll_accel", "pitch_accel"))
    return min(lowest(read, "jerk_mps3"), by_lean_accel, GRAVITY * lowest(read, "roll_rate", "pitch_rate"))


def expected_response(read: Mapping[str, float]) -> Response:
    """Between the fits for its autopilot, by how far a steady push would move it: the inverse of its stiffness."""
    try:
        stiffness = read["position_gain"] * read["velocity_gain"] + read["integral_gain"]
    except KeyError:
        return UNKNOWN_RESPONSE
    fits = EASED_RESPONSES if "lean_time_s" in read else DIRECT_RESPONSES
    compliance, fitted = 1 / max(_LEAST_LIMIT, stiffness), [1 / each for each in fits]
    return Response(*(float(np.interp(compliance, fitted, values)) for values in zip(*fits.values(), strict=True)))


def followable(ceiling: Limits, read: Mapping[str, float]) -> Limits:
    """The lower of a class's limits and its autopilot's. `read` is as `parameters.quantities` gives it."""
    eased = EASED_LEAN_LAG_MPS2 / max(read.get("lean_time_s", 0.0), _LEAST_LIMIT)
    direct = DIRECT_LEAN_LAG_MPS2 * lowest(read, "roll_gain", "pitch_gain")
    return Limits(
        min(ceiling.speed_mps, lowest(read, "speed_mps")),
        min(ceiling.accel_mps2, lowest(read, "accel_mps2"), LEAN_SHARE * lean_accel(read)),
        min(ceiling.jerk_mps3, shaped_jerk(read), eased, direct),
        min(ceiling.yaw_rate_rps, lowest(read, "yaw_rate_rps")),
        min(ceiling.climb_mps, lowest(read, "climb_mps", "descent_mps")),
        min(ceiling.climb_accel_mps2, CLIMB_ACCEL_SHARE * lowest(read, "climb_accel_mps2")),
        min(ceiling.climb_jerk_mps3, lowest(read, "climb_jerk_mps3")),
        expected_response(read),
    )
