"""`fleet.toml`: reading it strictly, and writing it with a comment for every setting."""

import itertools
import math
import re
from pathlib import Path
from typing import Annotated, Any, cast, get_args

import msgspec
import numpy as np
from msgspec import Meta

from hacasdm_runtime.config.fleet import MAX_DRONES, AutopilotKind, Drone, Fleet, VehicleClass
from hacasdm_runtime.config.formations import SHAPES, centred, formation_slots
from hacasdm_runtime.config.reading import FORMAT_VERSION, convert, place, read_toml
from hacasdm_runtime.errors import InputError

MIN_SLOT_GAP_M = 0.5  # between the hulls of two drones in their slots; a flight needs `spacing.FLYABLE_GAP_M`
MAX_SYSTEM_ID = 250  # ground stations use the ids above

_Offset = Annotated[float, Meta(ge=-500, le=500)]


class _Formation(msgspec.Struct, forbid_unknown_fields=True):
    shape: str
    spacing_m: Annotated[float, Meta(gt=0, le=50)] = 2.0
    columns: Annotated[int, Meta(ge=1, le=MAX_DRONES)] | None = None


class _Drone(msgspec.Struct, forbid_unknown_fields=True):
    id: Annotated[int, Meta(ge=1, le=MAX_SYSTEM_ID)]
    vehicle_class: str = msgspec.field(name="class")
    slot_m: tuple[_Offset, _Offset] | None = None
    autopilot: str | None = None


class _FleetFile(msgspec.Struct, forbid_unknown_fields=True):
    classes: dict[str, Any]
    drones: Annotated[list[_Drone], Meta(min_length=1, max_length=MAX_DRONES)]
    formation: _Formation | None = None


def load_fleet(path: Path | str, warnings: list[str] | None = None) -> Fleet:
    """Read a fleet file. What was changed or ignored is appended to `warnings`."""
    notes = [] if warnings is None else warnings
    with place(path):
        file = convert(read_toml(Path(path)), _FleetFile)
        classes = {name: _vehicle_class(name, table) for name, table in file.classes.items()}
        drones = tuple(
            Drone(drone.id, drone.vehicle_class, (along, across), _autopilot(drone))
            for drone, (along, across) in zip(file.drones, _slots(file, notes), strict=True)
        )
        for drone in drones:
            if drone.vehicle_class not in classes:
                known = ", ".join(classes) or "none"
                raise InputError(f"drone {drone.id}: no class is named {drone.vehicle_class!r}; the file has {known}")
        fleet = Fleet({drone.vehicle_class: classes[drone.vehicle_class] for drone in drones}, drones)
        notes += [f"class {name} is ignored: no drone has it" for name in classes if name not in fleet.classes]
        _check_pairs(fleet)
        return fleet


def _vehicle_class(name: str, table: object) -> VehicleClass:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", name):
        raise InputError(f"the class name {name!r} is not 1 to 32 letters, digits, '_' and '-'")
    with place(f"[classes.{name}]"):
        return convert(table, VehicleClass)


def _autopilot(drone: _Drone) -> AutopilotKind | None:
    if drone.autopilot is None:
        return None
    name = drone.autopilot.strip().lower()
    if name not in get_args(AutopilotKind):
        known = " or ".join(map(repr, get_args(AutopilotKind)))
        raise InputError(f"drone {drone.id}: its autopilot is {known}, not {drone.autopilot[:40]!r}")
    return cast(AutopilotKind, name)


def _slots(file: _FleetFile, warnings: list[str]) -> list[list[float]]:
    if formation := file.formation:
        shape = formation.shape.strip().lower()
        if shape not in SHAPES:
            raise InputError(f"[formation]: the shape {formation.shape!r} is none of {', '.join(SHAPES)}")
        if formation.columns and shape != "grid":
            raise InputError(f"[formation]: only a grid has columns, and this is a {shape}")
        if any(drone.slot_m for drone in file.drones):
            warnings.append(f"the drones' slot_m are ignored: [formation] makes a {shape}")
        return formation_slots(shape, len(file.drones), formation.spacing_m, formation.columns).tolist()
    for drone in file.drones:
        if drone.slot_m is None:
            raise InputError(f"drone {drone.id} has no slot_m; give every drone one, or name a shape in [formation]")
    slots = np.array([drone.slot_m for drone in file.drones])
    along, across = slots.mean(axis=0)
    if math.hypot(along, across) > 0.01:
        warnings.append(f"slots are centred: their mean, [{along:.2f}, {across:.2f}], is what follows the route")
    return centred(slots).tolist()


def _check_pairs(fleet: Fleet) -> None:
    for first, second in itertools.combinations(fleet.drones, 2):
        if first.id == second.id:
            raise InputError(f"two drones have the id {first.id}")
        apart_m = math.dist(first.slot_m, second.slot_m)
        needed_m = MIN_SLOT_GAP_M + sum(fleet.classes[drone.vehicle_class].radius_m for drone in (first, second))
        if apart_m < needed_m - 1e-5:
            raise InputError(
                f"the slots of drones {first.id} and {second.id} are {apart_m:.2f} m apart, and need {needed_m:.2f} m"
            )


_HEAD = f"""\
# Who flies. `hacasdm check fleet.toml` says how this file is understood.
version = {FORMAT_VERSION}

# One line for each aircraft. `id` is its MAVLink system id. `slot_m` is its place in the formation:
# [metres ahead of the centre, metres to its right]. A line may also name its `autopilot`, "ardupilot" or "px4".
drones = [
{{drones}}]

# Or name a shape, which the drones fill in their order above, from the front and the left.
# [formation]
# shape = "wedge"  # wedge, line, column or grid
# spacing_m = 2.0  # between neighbours

# One table for each kind of aircraft, as many as you have. A bundle flies the classes that it was trained for:
# after a change here, run `hacasdm train --fleet fleet.toml`.
"""

_COMMENTS = {
    "speed_mps": "top speed",
    "accel_mps2": "horizontal acceleration",
    "jerk_mps3": "how fast that may change",
    "mass_kg": "ready to fly",
    "radius_m": "from the centre to the farthest propeller tip",
    "yaw_rate_dps": "degrees a second",
    "view_deg": "horizontal field of view, centred on the nose",
    "range_m": "farthest trustworthy return",
    "thinnest_deg": "an obstacle that looks narrower than this is missed",
    "rate_hz": "images a second",
    "latency_s": "an image's age when it arrives",
    "vertical_view_deg": "vertical field of view; 0 for a planar scan",
}


def dump_fleet(fleet: Fleet) -> str:
    """The commented text of a fleet file, which `load_fleet` reads back exactly."""
    tables = []
    for name, vehicle in fleet.classes.items():
        limits = msgspec.to_builtins(vehicle)
        camera = limits.pop("camera") | {"vertical_view_deg": vehicle.camera.vertical_view_deg}
        for title, settings in ((name, limits), (f"{name}.camera", camera)):
            lines = (f"{f'{key} = {value} ':<22}# {_COMMENTS[key]}\n" for key, value in settings.items())
            tables.append(f"[classes.{title}]\n{''.join(lines)}")
    return _HEAD.format(drones="".join(map(_drone_line, fleet.drones))) + "\n".join(tables)


def _drone_line(drone: Drone) -> str:
    settings = f'id = {drone.id}, class = "{drone.vehicle_class}", slot_m = {list(map(float, drone.slot_m))}'
    autopilot = f', autopilot = "{drone.autopilot}"' if drone.autopilot else ""
    return f"    {{ {settings}{autopilot} }},\n"
