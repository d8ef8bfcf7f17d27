"""The parameters that the emulated autopilots have, under their real names and units, and the protocol for them."""

import math
import struct
from collections.abc import Mapping

from hacasdm_runtime.agent.parameters import ARDUCOPTER_PARAMETERS, PX4_PARAMETERS, stock_values
from hacasdm_runtime.link.mavlink import Message, mav, text_of
from hacasdm_runtime.link.messages import ParamValue

ARDUCOPTER_DEFAULTS: dict[str, float] = stock_values(ARDUCOPTER_PARAMETERS) | {
    "DISARM_DELAY": 10,
    "LAND_ALT_LOW": 1000,
    "LAND_SPEED": 50,
    "PILOT_SPEED_UP": 250,
    "RTL_ALT": 1500,
}

PX4_DEFAULTS: dict[str, float] = stock_values(PX4_PARAMETERS) | {
    "COM_DISARM_LAND": 2.0,
    "COM_DISARM_PRFLT": 10.0,
    "MIS_TAKEOFF_ALT": 2.5,
    "MPC_LAND_ALT1": 10.0,
    "MPC_LAND_SPEED": 0.7,
    "MPC_TKO_SPEED": 1.5,
    "MPC_XY_CRUISE": 5.0,
    "RTL_RETURN_ALT": 30.0,
}


class Parameters(dict[str, float]):
    """Values by name. PX4 sends an integer `bytewise`, as its four bytes in the float; ArduPilot converts it."""

    def __init__(self, defaults: Mapping[str, float], changes: Mapping[str, float], bytewise: bool) -> None:
        """As on the firmware, a change under another version's name is ignored."""
        super().__init__({name: type(value)(changes.get(name, value)) for name, value in defaults.items()})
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
