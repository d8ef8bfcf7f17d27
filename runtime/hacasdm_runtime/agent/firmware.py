"""How ArduCopter and PX4 differ: their modes, and the parameters that limit or protect a flight."""

from math import inf, radians
from typing import NamedTuple

from hacasdm_runtime.config.fleet import VehicleClass
from hacasdm_runtime.link.messages import EkfStatusReport, EstimatorStatus, mav


class Limits(NamedTuple):
    """What a vehicle can follow."""

    speed_mps: float = inf
    accel_mps2: float = inf
    jerk_mps3: float = inf
    yaw_rate_rps: float = inf
    climb_mps: float = inf


def class_limits(vehicle: VehicleClass) -> Limits:
    """The limits that the fleet file gives."""
    speed = vehicle.speed_mps
    return Limits(speed, vehicle.accel_mps2, vehicle.jerk_mps3, radians(vehicle.yaw_rate_dps), speed)


class Mode(NamedTuple):
    """A flight mode."""

    name: str
    number: int  # as HEARTBEAT shows it
    request: tuple[int, int]  # the second and third parameters of MAV_CMD_DO_SET_MODE


class Setting(NamedTuple):
    """One quantity, under each name that firmware versions have given it."""

    quantity: str  # a field of `Limits`, or a name of its own
    units: dict[str, float]  # by parameter name, what 1 is in SI units


class Firmware(NamedTuple):
    """One autopilot's vocabulary."""

    name: str
    steered: Mode  # follows our setpoints
    land: Mode
    parked: Mode  # stays put without them
    climbs_by_setpoint: bool
    estimator_message: type
    settings: tuple[Setting, ...]


_GUIDED = Mode("GUIDED", 4, (4, 0))
ARDUCOPTER = Firmware(
    name="ArduCopter",
    steered=_GUIDED,
    land=Mode("LAND", 9, (9, 0)),
    parked=_GUIDED,
    climbs_by_setpoint=False,
    estimator_message=EkfStatusReport,
    settings=(
        Setting("speed_mps", {"WPNAV_SPEED": 0.01, "WP_SPD": 1}),
        Setting("accel_mps2", {"WPNAV_ACCEL": 0.01, "WP_ACC": 1}),
        Setting("jerk_mps3", {"PSC_JERK_XY": 1, "PSC_JERK_NE": 1, "PSC_NE_JERK": 1}),
        Setting("yaw_rate_rps", {"ATC_SLEW_YAW": radians(0.01), "ATC_RATE_WPY_MAX": radians(1)}),
        Setting("climb_mps", {"WPNAV_SPEED_UP": 0.01, "WP_SPD_UP": 1}),
        Setting("climb_mps", {"WPNAV_SPEED_DN": 0.01, "WP_SPD_DN": 1}),
        Setting("timeout_s", {"GUID_TIMEOUT": 1}),
    ),
)
PX4 = Firmware(
    name="PX4",
    steered=Mode("OFFBOARD", 0x00060000, (6, 0)),
    land=Mode("Land", 0x06040000, (4, 6)),
    parked=Mode("Hold", 0x03040000, (4, 3)),
    climbs_by_setpoint=True,
    estimator_message=EstimatorStatus,
    settings=(
        Setting("speed_mps", {"MPC_XY_VEL_MAX": 1}),
        Setting("yaw_rate_rps", {"MC_YAWRATE_MAX": radians(1)}),
        Setting("climb_mps", {"MPC_Z_VEL_MAX_UP": 1}),
        Setting("climb_mps", {"MPC_Z_VEL_MAX_DN": 1}),
        Setting("timeout_s", {"COM_OF_LOSS_T": 1}),
        Setting("loss_action", {"COM_OBL_RC_ACT": 1}),
        Setting("radio_control_exceptions", {"COM_RCL_EXCEPT": 1}),
    ),
)
_PX4_MODES = {mode.number: mode.name for mode in (PX4.steered, PX4.land, PX4.parked)} | {
    0x00010000: "Manual",
    0x00020000: "Altitude",
    0x00030000: "Position",
    0x00070000: "Stabilized",
    0x02040000: "Takeoff",
    0x04040000: "Mission",
    0x05040000: "Return",
}
FIRMWARES = {mav.MAV_AUTOPILOT_ARDUPILOTMEGA: ARDUCOPTER, mav.MAV_AUTOPILOT_PX4: PX4}
MULTICOPTERS = {
    mav.MAV_TYPE_QUADROTOR,
    mav.MAV_TYPE_COAXIAL,
    mav.MAV_TYPE_HEXAROTOR,
    mav.MAV_TYPE_OCTOROTOR,
    mav.MAV_TYPE_TRICOPTER,
    mav.MAV_TYPE_DODECAROTOR,
    mav.MAV_TYPE_DECAROTOR,
}


def mode_name(firmware: Firmware | None, number: int) -> str:
    """What a pilot calls the mode that HEARTBEAT gives this number."""
    if firmware is ARDUCOPTER and number in mav.enums["COPTER_MODE"]:
        return mav.enums["COPTER_MODE"][number].name.removeprefix("COPTER_MODE_")
    return _PX4_MODES.get(number, str(number)) if firmware is PX4 else str(number)
