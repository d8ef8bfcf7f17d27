"""ArduPilot's firmwares. Each numbers its modes in its own way: 11 is DRIFT on a copter, and RTL on a plane."""

from typing import NamedTuple

from hacasdm_runtime.link.messages import mav

_VTOL_TYPES = range(19, 26)  # MAV_TYPE_VTOL_*, whose names change between versions of MAVLink


class ArduPilotFirmware(NamedTuple):
    """The build of ArduPilot for one kind of vehicle."""

    name: str
    modes: str  # the MAVLink enum that names them, if there is one

    def mode_name(self, number: int) -> str:
        """What a pilot calls a mode."""
        entry = mav.enums.get(self.modes, {}).get(number)
        return entry.name.removeprefix(f"{self.modes}_") if entry else str(number)


_COPTER = ArduPilotFirmware("ArduCopter", "COPTER_MODE")
_OTHERS = {
    **dict.fromkeys((mav.MAV_TYPE_FIXED_WING, *_VTOL_TYPES), ArduPilotFirmware("ArduPlane", "PLANE_MODE")),
    **dict.fromkeys((mav.MAV_TYPE_GROUND_ROVER, mav.MAV_TYPE_SURFACE_BOAT), ArduPilotFirmware("Rover", "ROVER_MODE")),
    mav.MAV_TYPE_SUBMARINE: ArduPilotFirmware("ArduSub", "SUB_MODE"),
    mav.MAV_TYPE_ANTENNA_TRACKER: ArduPilotFirmware("AntennaTracker", "TRACKER_MODE"),
    mav.MAV_TYPE_AIRSHIP: ArduPilotFirmware("Blimp", ""),
    mav.MAV_TYPE_GENERIC: ArduPilotFirmware("ArduPilot", ""),
}


def ardupilot_firmware(mav_type: int) -> ArduPilotFirmware:
    """The firmware that flies a vehicle of this MAV_TYPE."""
    return _OTHERS.get(mav_type, _COPTER)
