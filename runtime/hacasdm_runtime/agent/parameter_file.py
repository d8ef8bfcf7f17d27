"""Writing a drone's advised parameters as the files that ground stations load."""

from hacasdm_runtime.agent.firmware import Firmware
from hacasdm_runtime.agent.parameters import advised_values
from hacasdm_runtime.config.fleet import VehicleClass
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, mav


def drone_parameters(firmware: Firmware, drone_id: int, vehicle: VehicleClass) -> dict[str, float]:
    """Its id and the advised values, under the names of every version: each ignores the names that it lacks."""
    return dict.fromkeys(firmware.id_parameters, drone_id) | advised_values(firmware.parameters, vehicle)


def for_mission_planner(values: dict[str, float], title: str) -> str:
    """A `.param` file. MAVProxy reads these too."""
    return f"# {title}\n" + "".join(f"{name},{value:g}\n" for name, value in values.items())


def for_qgroundcontrol(values: dict[str, float], title: str, drone_id: int) -> str:
    """A `.params` file."""
    lines = [f"# {title}", "# Vehicle-Id Component-Id Name Value Type"]
    for name, value in values.items():
        kind = mav.MAV_PARAM_TYPE_INT32 if isinstance(value, int) else mav.MAV_PARAM_TYPE_REAL32
        lines.append(f"{drone_id}\t{AUTOPILOT_COMPONENT}\t{name}\t{value:g}\t{kind}")
    return "\n".join(lines) + "\n"
