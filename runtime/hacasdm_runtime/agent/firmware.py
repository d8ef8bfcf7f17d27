"""How ArduCopter and PX4 differ: their modes, their habits and their parameters."""

from typing import NamedTuple

from hacasdm_runtime.agent.parameters import ARDUCOPTER_PARAMETERS, PX4_PARAMETERS, Parameter
from hacasdm_runtime.config.fleet import AutopilotKind
from hacasdm_runtime.link.messages import EkfStatusReport, EstimatorStatus, mav

PX4_VIBRATION_PER_RMS = 0.8
"""PX4 reports the mean step from one filtered sample to the next. This is what it gave for white noise of RMS 1."""


class Mode(NamedTuple):
    """A flight mode."""

    name: str
    number: int  # as HEARTBEAT shows it
    request: tuple[int, int]  # the second and third parameters of MAV_CMD_DO_SET_MODE


class Firmware(NamedTuple):
    """One autopilot's vocabulary."""

    name: str
    steered: Mode  # follows our setpoints
    land: Mode
    parked: Mode  # stays put without them
    climbs_by_setpoint: bool
    holds_setpoints: bool  # as they come, until the next; ArduCopter lets each run on
    announces_mode: bool  # at once; PX4 waits for its next heartbeat
    gauges_by_voltage: bool  # its battery's charge takes the voltage into account
    most_vibration_mps2: float  # as `Telemetry` gives it: where its makers expect trouble
    estimator_message: type
    parameters: tuple[Parameter, ...]
    id_parameters: tuple[str, ...]  # the names that its system id has had


_GUIDED = Mode("GUIDED", 4, (4, 0))
ARDUCOPTER = Firmware(
    name="ArduCopter",
    steered=_GUIDED,
    land=Mode("LAND", 9, (9, 0)),
    parked=_GUIDED,
    climbs_by_setpoint=False,
    holds_setpoints=False,
    announces_mode=True,
    gauges_by_voltage=False,
    most_vibration_mps2=30.0,
    estimator_message=EkfStatusReport,
    parameters=ARDUCOPTER_PARAMETERS,
    id_parameters=("MAV_SYSID", "SYSID_THISMAV"),
)
PX4 = Firmware(
    name="PX4",
    steered=Mode("OFFBOARD", 0x00060000, (6, 0)),
    land=Mode("Land", 0x06040000, (4, 6)),
    parked=Mode("Hold", 0x03040000, (4, 3)),
    climbs_by_setpoint=True,
    holds_setpoints=True,
    announces_mode=False,
    gauges_by_voltage=True,
    most_vibration_mps2=9.81 / PX4_VIBRATION_PER_RMS,  # Flight Review's red band
    estimator_message=EstimatorStatus,
    parameters=PX4_PARAMETERS,
    id_parameters=("MAV_SYS_ID",),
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
KINDS: dict[AutopilotKind, Firmware] = {"ardupilot": ARDUCOPTER, "px4": PX4}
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
