"""The autopilot parameters that matter to the swarm.

These two tables feed preflight, `hacasdm params`, both kinds of simulated autopilot and the manual.
"""

from collections.abc import Callable, Iterable, Mapping
from math import radians
from typing import NamedTuple

from hacasdm_runtime.config.fleet import VehicleClass

HEADROOM = 1.5
"""Limits of speed and jerk are advised this far above the need, since the autopilot's own corrections count too."""
LONGEST_TIMEOUT_S = 0.5
WIDEST_GATE = 3.0
"""In standard deviations. Through a wider one, ArduCopter's estimate slides after a GNSS jump, and is not reset."""
SLOWEST_CLIMB_MPS = 1.0
USEFUL_JERK_MPS3 = 10.0
"""With its default ATC_INPUT_TC, ArduCopter is flown at no more than this."""
LEAST_TILT_DEG = 40.0
"""That gives 8.2 m/s², of which the drag of flying at 3 m/s into a gust of 8 m/s takes 5."""

_ROUNDING = 0.01  # as a share: a value that a ground station has rounded is still accepted
_CENTI, _DEGREE, _CENTIDEGREE = 0.01, radians(1), radians(0.01)


class Advice(NamedTuple):
    """What a parameter should be. Values are in SI units."""

    value: Callable[[VehicleClass, float], float]
    """What to set it to, given the class and its present value."""
    accepts: Callable[[VehicleClass, float], bool]
    words: str
    """The same, for the manual."""
    risk: str
    """What happens otherwise."""
    required: bool = False
    """Whether a start is barred otherwise."""


class Parameter(NamedTuple):
    """One quantity, under each name that firmware versions have given it."""

    quantity: str
    units: dict[str, float]
    """By name, what 1 is in SI units. The first is the name in the version that was flown."""
    stock: float
    """Its default under the first name: an `int` where the firmware holds a whole number."""
    advice: Advice | None = None
    """None for one that is only read."""
    optional: bool = False
    """Some versions or builds lack it."""
    only_with: str = ""
    """Its advice holds only while this other quantity is not 0."""

    @property
    def name(self) -> str:
        return next(iter(self.units))


def _at_least(needed: Callable[[VehicleClass], float], words: str, risk: str, headroom: float = 1.0) -> Advice:
    return Advice(
        lambda vehicle, _: headroom * needed(vehicle),
        lambda vehicle, value: value >= (1 - _ROUNDING) * needed(vehicle),
        words,
        risk,
    )


def _one_of(meanings: dict[int, str], risk: str, required: bool = True) -> Advice:
    """The first is the one advised."""
    words = " or ".join(f"{number} ({meaning})" for number, meaning in meanings.items())
    return Advice(lambda *_: next(iter(meanings)), lambda _, value: value in meanings, words, risk, required)


def _bits(on: int, off: int, words: str, risk: str) -> Advice:
    def mended(_: VehicleClass, value: float) -> int:
        return int(value) & ~off | on

    return Advice(mended, lambda vehicle, value: mended(vehicle, value) == value, words, risk, required=True)


def _gain(least: float) -> Advice:
    """Of the horizontal loops. Each is within the range that its firmware documents."""
    return _at_least(lambda _: least, f"{least:g}", "gusts push it farther, so it keeps wider margins")


def _climbs(when: str) -> str:
    return f"it may leave the swarm, blind, {when}"


_SLOWER = "the swarm flies slower"
_SPEED = _at_least(lambda vehicle: vehicle.speed_mps, f"{HEADROOM} × the class's `speed_mps`", _SLOWER, HEADROOM)
_CLIMB = _at_least(lambda _: SLOWEST_CLIMB_MPS, f"{HEADROOM * SLOWEST_CLIMB_MPS} m/s", _SLOWER, HEADROOM)
_YAW_RATE = _at_least(lambda vehicle: radians(vehicle.yaw_rate_dps), "The class's `yaw_rate_dps`", "the camera lags")
_TIMEOUT = Advice(
    lambda *_: LONGEST_TIMEOUT_S,
    lambda _, value: value <= LONGEST_TIMEOUT_S * (1 + _ROUNDING),
    f"{LONGEST_TIMEOUT_S} s",
    "it coasts far if the agent dies",
    required=True,
)
_GATE = Advice(
    lambda *_: WIDEST_GATE,
    lambda _, value: value <= WIDEST_GATE * (1 + _ROUNDING),
    f"{100 * WIDEST_GATE:g}",
    "a jump of its receiver can drag it sideways",
)
_ACCEL = _at_least(lambda vehicle: vehicle.accel_mps2, "The class's `accel_mps2`", _SLOWER)
_JERK = _at_least(
    lambda vehicle: min(vehicle.jerk_mps3, USEFUL_JERK_MPS3),
    f"{HEADROOM} × the class's `jerk_mps3`, up to {HEADROOM * USEFUL_JERK_MPS3:g} m/s³",
    _SLOWER,
    HEADROOM,
)
_TILT = _at_least(lambda _: radians(LEAST_TILT_DEG), f"{LEAST_TILT_DEG:g}°", "it cannot lean into a gust at speed")
_CLIMB_ACCEL = _at_least(lambda _: 2.5, "2.5 m/s²", "it is slow to give way in height")
_CLIMB_JERK = _at_least(lambda _: 10.0, "10 m/s³", "it is slow to give way in height")
_LOW_BATTERY, _NO_PILOT, _NO_STATION, _FENCE = map(
    _climbs, ("on a low battery", "if the pilot's radio is lost", "if a ground station is lost", "at its own fence")
)

ARDUCOPTER_PARAMETERS = (
    Parameter("timeout_s", {"GUID_TIMEOUT": 1}, 3.0, _TIMEOUT),
    Parameter("guided_options", {"GUID_OPTIONS": 1}, 0, _bits(0, 48, "Bits 4 and 5 off", "it ignores positions")),
    Parameter("pilot_loss", {"FS_THR_ENABLE": 1}, 1, _one_of({3: "Land", 0: "off"}, _NO_PILOT)),
    Parameter("station_loss", {"FS_GCS_ENABLE": 1}, 0, _one_of({0: "off", 5: "Land"}, _NO_STATION)),
    Parameter("low_battery", {"BATT_FS_LOW_ACT": 1}, 0, _one_of({1: "Land", 0: "none"}, _LOW_BATTERY), True),
    Parameter("flat_battery", {"BATT_FS_CRT_ACT": 1}, 0, _one_of({1: "Land", 0: "none"}, _LOW_BATTERY), True),
    Parameter("fence", {"FENCE_ACTION": 1}, 1, _one_of({2: "Land", 4: "Brake", 0: "report"}, _FENCE), True, "fenced"),
    Parameter("proximity", {"PRX1_TYPE": 1}, 0, _one_of({0: "none"}, "its own avoidance may interfere", False), True),
    Parameter("position_gate", {"EK3_POS_I_GATE": _CENTI}, 500, _GATE, True),
    Parameter("accel_mps2", {"WPNAV_ACCEL": _CENTI, "WP_ACC": 1}, 250.0, _ACCEL),
    Parameter("jerk_mps3", {"PSC_JERK_XY": 1, "PSC_JERK_NE": 1, "PSC_NE_JERK": 1}, 5.0, _JERK),
    Parameter("yaw_rate_rps", {"ATC_SLEW_YAW": _CENTIDEGREE, "ATC_RATE_WPY_MAX": _DEGREE}, 6000.0, _YAW_RATE),
    Parameter("speed_mps", {"WPNAV_SPEED": _CENTI, "WP_SPD": 1}, 1000.0, _SPEED),
    Parameter("climb_mps", {"WPNAV_SPEED_UP": _CENTI, "WP_SPD_UP": 1}, 250.0, _CLIMB),
    Parameter("descent_mps", {"WPNAV_SPEED_DN": _CENTI, "WP_SPD_DN": 1}, 150.0, _CLIMB),
    Parameter("climb_accel_mps2", {"WPNAV_ACCEL_Z": _CENTI, "WP_ACC_Z": 1}, 100.0, _CLIMB_ACCEL),
    Parameter("climb_jerk_mps3", {"PSC_JERK_Z": 1, "PSC_JERK_D": 1, "PSC_D_JERK": 1}, 5.0, _CLIMB_JERK),
    Parameter("position_gain", {"PSC_POSXY_P": 1, "PSC_NE_POS_P": 1}, 1.0, _gain(1.8)),
    Parameter("velocity_gain", {"PSC_VELXY_P": 1, "PSC_NE_VEL_P": 1}, 2.0, _gain(3.2)),
    Parameter("derivative_gain", {"PSC_VELXY_D": 1, "PSC_NE_VEL_D": 1}, 0.25, _gain(0.5)),
    Parameter("integral_gain", {"PSC_VELXY_I": 1, "PSC_NE_VEL_I": 1}, 1.0),
    Parameter("tilt_rad", {"ANGLE_MAX": _CENTIDEGREE, "ATC_ANGLE_MAX": _DEGREE}, 3000, _TILT),
    Parameter("roll_accel", {"ATC_ACCEL_R_MAX": _CENTIDEGREE, "ATC_ACC_R_MAX": _DEGREE}, 110000.0),
    Parameter("pitch_accel", {"ATC_ACCEL_P_MAX": _CENTIDEGREE, "ATC_ACC_P_MAX": _DEGREE}, 110000.0),
    Parameter("roll_rate", {"ATC_RATE_R_MAX": _DEGREE}, 0.0),
    Parameter("pitch_rate", {"ATC_RATE_P_MAX": _DEGREE}, 0.0),
    Parameter("lean_time_s", {"ATC_INPUT_TC": 1}, 0.15),
    Parameter("full_volts", {"MOT_BAT_VOLT_MAX": 1}, 0.0, optional=True),
    Parameter("fenced", {"FENCE_ENABLE": 1}, 0, optional=True),
    Parameter("receiver_switching", {"GPS_AUTO_SWITCH": 1}, 1, optional=True),
    Parameter("primary_receiver", {"GPS_PRIMARY": 1}, 0, optional=True),
)

_EXCEPTIONS = _bits(6, 0, "Bits 1 and 2 on", "losing the pilot's radio ends Offboard or Hold")
_GEOFENCE = _one_of({2: "Hold", 5: "Land", 1: "warn", 0: "none"}, _FENCE)
PX4_PARAMETERS = (
    Parameter("timeout_s", {"COM_OF_LOSS_T": 1}, 1.0, _TIMEOUT),
    Parameter("agent_loss", {"COM_OBL_RC_ACT": 1}, 0, _one_of({5: "Hold", 4: "Land"}, _climbs("if the agent dies"))),
    Parameter("pilot_loss_exceptions", {"COM_RCL_EXCEPT": 1}, 0, _EXCEPTIONS),
    Parameter("pilot_loss", {"NAV_RCL_ACT": 1}, 2, _one_of({3: "Land", 1: "Hold"}, _NO_PILOT)),
    Parameter("station_loss", {"NAV_DLL_ACT": 1}, 0, _one_of({0: "off", 1: "Hold", 3: "Land"}, _NO_STATION)),
    Parameter("low_battery", {"COM_LOW_BAT_ACT": 1}, 0, _one_of({2: "Land", 0: "warn"}, _LOW_BATTERY)),
    Parameter("flat_battery", {"COM_FLTT_LOW_ACT": 1}, 3, _one_of({1: "warn", 0: "none"}, _LOW_BATTERY), True),
    Parameter("fence", {"GF_ACTION": 1}, 2, _GEOFENCE),
    Parameter("position_gain", {"MPC_XY_P": 1}, 0.95, _gain(1.8)),
    Parameter("velocity_gain", {"MPC_XY_VEL_P_ACC": 1}, 1.8, _gain(3.2)),
    Parameter("integral_gain", {"MPC_XY_VEL_I_ACC": 1}, 0.4, _gain(1.0)),
    Parameter("derivative_gain", {"MPC_XY_VEL_D_ACC": 1}, 0.2, _gain(0.5)),
    Parameter("yaw_rate_rps", {"MC_YAWRATE_MAX": _DEGREE}, 200.0, _YAW_RATE),
    Parameter("speed_mps", {"MPC_XY_VEL_MAX": 1}, 12.0, _SPEED),
    Parameter("climb_mps", {"MPC_Z_VEL_MAX_UP": 1}, 3.0, _CLIMB),
    Parameter("descent_mps", {"MPC_Z_VEL_MAX_DN": 1}, 1.5, _CLIMB),
    Parameter("tilt_rad", {"MPC_TILTMAX_AIR": _DEGREE}, 45.0, _TILT),
    Parameter("roll_rate", {"MC_ROLLRATE_MAX": _DEGREE}, 220.0),
    Parameter("pitch_rate", {"MC_PITCHRATE_MAX": _DEGREE}, 220.0),
    Parameter("roll_gain", {"MC_ROLL_P": 1}, 6.5),
    Parameter("pitch_gain", {"MC_PITCH_P": 1}, 6.5),
    Parameter("primary_receiver", {"SENS_GPS_PRIME": 1}, 0, optional=True),
)


def quantities(table: Iterable[Parameter], values: Mapping[str, float]) -> dict[str, float]:
    """By quantity and in SI units, those of the table's parameters that `values` has under any name."""
    named = ((parameter.quantity, name, unit) for parameter in table for name, unit in parameter.units.items())
    return {quantity: values[name] * unit for quantity, name, unit in named if name in values}


def stock_values(table: Iterable[Parameter]) -> dict[str, float]:
    """The firmware's defaults, by name."""
    return {parameter.name: parameter.stock for parameter in table}


def advised_values(table: Iterable[Parameter], vehicle: VehicleClass, only_required: bool = False) -> dict[str, float]:
    """What to set, under every name. With `only_required`, the fewest changes to the defaults that allow a start."""
    values = {}
    for parameter in table:
        advice, stock = parameter.advice, parameter.stock * parameter.units[parameter.name]
        if not advice or (
            only_required and (not advice.required or parameter.only_with or advice.accepts(vehicle, stock))
        ):
            continue
        for name, unit in parameter.units.items():
            values[name] = type(parameter.stock)(round(advice.value(vehicle, stock) / unit, 2))
    return values
