"""`hacasdm params`."""

from pathlib import Path
from typing import Literal

from hacasdm_runtime.errors import InputError

_MISSION_PLANNER, _QGROUNDCONTROL = (".param", ".parm"), (".params",)


def params(site: Path, id: int, autopilot: Literal["ardupilot", "px4"] | None = None, out: Path | None = None) -> None:
    """Write the advised autopilot parameters for a drone, in a file that a ground station loads.

    Args:
        site: The site folder.
        id: The drone's id in the fleet.
        autopilot: Its firmware, unless the fleet file says.
        out: NAME.param for Mission Planner, or NAME.params for QGroundControl. By default droneID.param for ArduCopter
            and droneID.params for PX4. A file that holds anything else, such as a backup, is never overwritten.
    """
    from hacasdm_runtime.agent.firmware import KINDS
    from hacasdm_runtime.agent.parameter_file import drone_parameters, for_mission_planner, for_qgroundcontrol
    from hacasdm_runtime.config.site_file import load_site
    from hacasdm_runtime.files import write_atomic

    fleet = load_site(site).fleet
    index = fleet.index_of(id)
    named = fleet.drones[index].autopilot
    if (kind := autopilot or named) is None:
        raise InputError(f"the fleet names no autopilot for drone {id}: give --autopilot ardupilot or --autopilot px4")
    if named not in (None, kind):
        raise InputError(f"--autopilot {kind}: the fleet says that drone {id} flies {named}")
    out = out or Path(f"drone{id}{'.params' if kind == 'px4' else '.param'}")
    if out.suffix.lower() not in _MISSION_PLANNER + _QGROUNDCONTROL:
        raise InputError(f"--out {out}: end it in .param for Mission Planner, or in .params for QGroundControl")
    mark = "Advised by hacasdm"
    if out.exists() and not out.read_bytes().startswith(f"# {mark}".encode()):
        raise InputError(f"{out} exists, and `hacasdm params` did not write it; choose another --out")
    values, title = drone_parameters(KINDS[kind], id, fleet.vehicle(index)), f"{mark}: drone {id}, {KINDS[kind].name}"
    in_columns = out.suffix.lower() in _QGROUNDCONTROL
    write_atomic(out, for_qgroundcontrol(values, title, id) if in_columns else for_mission_planner(values, title))
    print(f"Wrote {out}. Load it in {'QGroundControl' if in_columns else 'Mission Planner'}, and reboot the autopilot.")
