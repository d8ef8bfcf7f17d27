"""The parameters that the emulated autopilots have, under their real names and units, and the protocol for them."""

import math
import struct
from collections.abc import Mapping

from hacasdm_runtime.config.fleet import VehicleClass
from hacasdm_runtime.link.mavlink import Message, mav, text_of
from hacasdm_runtime.link.messages import ParamValue
from hacasdm_sitl.physics.response import STOCK_ACCEL_MPS2, STOCK_JERK_MPS3

ARDUCOPTER_DEFAULTS: dict[str, float] = {
    "ANGLE_MAX": 3000,
    "ATC_SLEW_YAW": 6000.0,
    "DISARM_DELAY": 10,
    "GUID_TIMEOUT": 3.0,
    "LAND_ALT_LOW": 1000,
    "LAND_SPEED": 50,
    "PILOT_SPEED_UP": 250,
    "PSC_JERK_XY": STOCK_JERK_MPS3,
    "RTL_ALT": 1500,
    "WPNAV_ACCEL": 100 * STOCK_ACCEL_MPS2,
    "WPNAV_ACCEL_Z": 100.0,
    "WPNAV_SPEED": 1000.0,
    "WPNAV_SPEED_DN": 150.0,
    "WPNAV_SPEED_UP": 250.0,
}

PX4_DEFAULTS: dict[str, float] = {
    "COM_DISARM_LAND": 2.0,
    "COM_DISARM_PRFLT": 10.0,
    "COM_OBL_RC_ACT": 0,
    "COM_OF_LOSS_T": 1.0,
    "COM_RCL_EXCEPT": 0,
    "MC_YAWRATE_MAX": 200.0,
    "MIS_TAKEOFF_ALT": 2.5,
    "MPC_LAND_ALT1": 10.0,
    "MPC_LAND_SPEED": 0.7,
    "MPC_TILTMAX_AIR": 45.0,
    "MPC_TKO_SPEED": 1.5,
    "MPC_XY_CRUISE": 5.0,
    "MPC_XY_VEL_I_ACC": 0.4,
    "MPC_XY_VEL_MAX": 12.0,
    "MPC_XY_VEL_P_ACC": 1.8,
    "MPC_Z_VEL_MAX_DN": 1.5,
    "MPC_Z_VEL_MAX_UP": 3.0,
    "NAV_RCL_ACT": 2,
    "RTL_RETURN_ALT": 30.0,
}


def arducopter_tuning(vehicle: VehicleClass) -> dict[str, float]:
    """What to change so that ArduCopter flies up to the class's limits, and stops soon after its companion does."""
    return {
        "WPNAV_ACCEL": 100 * vehicle.accel_mps2,
        "PSC_JERK_XY": vehicle.jerk_mps3,
        "ATC_SLEW_YAW": 100 * vehicle.yaw_rate_dps,
        "GUID_TIMEOUT": 0.5,
    }


def px4_tuning(vehicle: VehicleClass) -> dict[str, float]:
    """The same for PX4, whose velocity loop is also tuned to the airframe's drag."""
    return {
        "MC_YAWRATE_MAX": vehicle.yaw_rate_dps,
        "MPC_XY_VEL_P_ACC": 2.2,
        "MPC_XY_VEL_I_ACC": 2.0,
        "COM_OF_LOSS_T": 0.5,
        "COM_OBL_RC_ACT": 5,
        "COM_RCL_EXCEPT": 4,
    }


class Parameters(dict[str, float]):
    """Values by name. PX4 sends an integer `bytewise`, as its four bytes in the float; ArduPilot converts it."""

    def __init__(self, defaults: Mapping[str, float], changes: Mapping[str, float], bytewise: bool) -> None:
        super().__init__({**defaults, **{name: type(defaults[name])(value) for name, value in changes.items()}})
        self._bytewise = bytewise

    def answer(self, request: Message) -> list[Message]:
        """Serve a PARAM_REQUEST_LIST, PARAM_REQUEST_READ or PARAM_SET. An unknown name gets no answer."""
        if not hasattr(request, "param_id"):
            return [self._report(name) for name in self]
        index = getattr(request, "param_index", -1)
        name = list(self)[index] if 0 <= index < len(self) else text_of(request.param_id)
        if name not in self:
            return []
        if hasattr(request, "param_value"):
            self._store(name, request.param_value)
        return [self._report(name)]

    def _store(self, name: str, value: float) -> None:
        if self._bytewise and isinstance(self[name], int):
            self[name] = struct.unpack("<i", struct.pack("<f", value))[0]
        elif math.isfinite(value) and 0 <= value < 1e6:
            self[name] = type(self[name])(value)

    def _report(self, name: str) -> Message:
        value, whole = self[name], isinstance(self[name], int)
        return ParamValue(
            param_id=name.encode(),
            param_value=struct.unpack("<f", struct.pack("<i", value))[0] if whole and self._bytewise else value,
            param_type=mav.MAV_PARAM_TYPE_INT32 if whole else mav.MAV_PARAM_TYPE_REAL32,
            param_count=len(self),
            param_index=list(self).index(name),
        )
