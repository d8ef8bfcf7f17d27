"""Setting up the position loops and the estimate's wander for an autopilot, for both simulators."""

import functools
import math
from collections.abc import Mapping

import numpy as np

from hacasdm_runtime.agent.firmware import KINDS
from hacasdm_runtime.agent.limits import lean_accel, lowest, shaped_jerk
from hacasdm_runtime.agent.parameters import advised_values, quantities, stock_values
from hacasdm_runtime.config.fleet import AutopilotKind, VehicleClass
from hacasdm_sitl.physics.response import LAG_S
from hacasdm_sitl.physics.sensors import QUIET_MPS2

_LEAST_ACCEL_MPS2, _LEAST_JERK_MPS3, _LEAST_LEAN_TIME_S = 0.5, 1.0, 0.03
_MOST_LEAN_ACCEL = 100.0  # rad/s², for a limit of "none"
_MOST_LIFT_MPS2 = 7.5
_RECEIVER_WANDER_MPS = {"ardupilot": 0.027, "px4": 0.012}
_VIBRATION_WANDER_S = 0.12
_GAINS = {  # and the ranges within which the model of the loops is flown
    "position_gain": (0.1, 4.0),
    "velocity_gain": (0.1, 6.0),
    "integral_gain": (0.0, 60.0),
    "derivative_gain": (0.0, 2.0),
}


def tune_arducopter(level: np.void, vertical: np.void, read: Mapping[str, float]) -> None:
    """`read` is as `agent.parameters.quantities` gives it. What it does not cover has the firmware's default."""
    _set(level, _level_gains(read), shaped=True, push_limit=lean_accel(read), tilt_gain=4.5)
    level["accel_limit"] = max(read["accel_mps2"], _LEAST_ACCEL_MPS2)
    level["jerk_limit"] = max(min(shaped_jerk(read), 1e3), _LEAST_JERK_MPS3)
    level["lean_time_s"] = max(read["lean_time_s"], _LEAST_LEAN_TIME_S)
    level["lean_accel_limit"] = min(lowest(read, "roll_accel", "pitch_accel"), _MOST_LEAN_ACCEL)
    _set(vertical, (1.0, 5.0, 0.0, 0.0), shaped=True, push_limit=_MOST_LIFT_MPS2)
    vertical["accel_limit"] = max(read["climb_accel_mps2"], _LEAST_ACCEL_MPS2)
    vertical["jerk_limit"] = max(read["climb_jerk_mps3"], _LEAST_JERK_MPS3)


def tune_px4(level: np.void, vertical: np.void, read: Mapping[str, float]) -> None:
    """The same for PX4."""
    tilt_gain = min(lowest(read, "roll_gain", "pitch_gain"), 12.0)
    _set(level, _level_gains(read), shaped=False, push_limit=lean_accel(read), tilt_gain=tilt_gain, lean_time_s=0.0)
    _set(vertical, (1.0, 4.0, 2.0, 0.0), shaped=False, push_limit=_MOST_LIFT_MPS2)


def wander_mps(kind: AutopilotKind, vibration_mps2: float = QUIET_MPS2) -> float:
    """The RMS error of an autopilot's velocity estimate on each axis, as measured on its firmware."""
    return math.hypot(_RECEIVER_WANDER_MPS[kind], _VIBRATION_WANDER_S * vibration_mps2)


@functools.lru_cache(maxsize=256)
def advised_settings(kind: AutopilotKind, vehicle: VehicleClass) -> Mapping[str, float]:
    """The quantities of an autopilot that has the advised parameters."""
    table = KINDS[kind].parameters
    return quantities(table, stock_values(table) | advised_values(table, vehicle))


def tune_point_mass(
    body: np.void, kind: AutopilotKind, read: Mapping[str, float], lag_s: float, authority: float = 1.0
) -> None:
    """Set up a batch simulator's body, whose lean lags by `lag_s`, with `authority` times the stated limits."""
    level, body["wander_mps"] = body["level"], wander_mps(kind)
    (tune_px4 if kind == "px4" else tune_arducopter)(level, body["vertical"], read)
    level["lean_time_s"] *= lag_s / LAG_S
    level["tilt_gain"] *= LAG_S / lag_s
    level["accel_limit"] *= authority
    level["jerk_limit"] *= authority


def _level_gains(read: Mapping[str, float]) -> tuple[float, ...]:
    return tuple(min(max(read[name], least), most) for name, (least, most) in _GAINS.items())


def _set(loops: np.void, gains: tuple[float, ...], **more: float) -> None:
    for name, value in (*zip(_GAINS, gains, strict=True), *more.items()):
        loops[name] = value
