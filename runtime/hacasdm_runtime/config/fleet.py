"""Who flies: vehicle classes, drones and their slots. `fleet_file` reads and writes these."""

from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from hacasdm_runtime.errors import InputError

MAX_DRONES = 100
MAX_PAPER_DRONES = 20
_PLANAR = 0.0

AutopilotKind = Literal["ardupilot", "px4"]


class Camera(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A range camera, centred on the nose. Without a vertical view it is planar: one levelled scan."""

    view_deg: Annotated[float, Meta(ge=10, le=360)]
    range_m: Annotated[float, Meta(ge=0.5, le=100)]
    thinnest_deg: Annotated[float, Meta(ge=0.01, le=30)]  # an obstacle that looks narrower than this is missed
    rate_hz: Annotated[float, Meta(ge=4, le=100)]
    latency_s: Annotated[float, Meta(ge=0, le=0.4)]  # a scan's age on arrival; at 0.7 s old, a drone is blind
    vertical_view_deg: Annotated[float, Meta(ge=0, le=90)] = _PLANAR  # with one, it tilts with the airframe

    def __post_init__(self) -> None:
        if not self.vertical_view_deg:  # msgspec omits only the default itself, and a digest must not tell them apart
            msgspec.structs.force_setattr(self, "vertical_view_deg", _PLANAR)


class VehicleClass(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The limits of one kind of aircraft."""

    speed_mps: Annotated[float, Meta(ge=0.2, le=30)]
    accel_mps2: Annotated[float, Meta(ge=0.2, le=20)]
    jerk_mps3: Annotated[float, Meta(ge=0.5, le=200)]
    mass_kg: Annotated[float, Meta(ge=0.02, le=150)]
    radius_m: Annotated[float, Meta(ge=0.02, le=3)]
    yaw_rate_dps: Annotated[float, Meta(ge=10, le=720)]
    camera: Camera


class Handling(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a class is to be flown, by what `hacasdm tune` found in its logs. It can only lower the class's limits."""

    lag_s: Annotated[float, Meta(ge=0, le=1.5)]  # from deciding on a setpoint to flying it
    accel_mps2: Annotated[float, Meta(ge=0.2, le=20)]
    speed_mps: Annotated[float, Meta(ge=0.2, le=30)]


class Drone(msgspec.Struct, frozen=True, omit_defaults=True):
    """One aircraft. What is left at its default is not stored, and so is no part of the fleet's digest."""

    id: int  # its MAVLink system id
    vehicle_class: str
    slot_m: tuple[float, float]  # along the route and to its right, from the formation's centre
    autopilot: AutopilotKind | None = None  # the firmware that it flies


class Fleet(msgspec.Struct, frozen=True):
    """A swarm. Every class has at least one drone, and an "index" is a position in `drones`."""

    classes: dict[str, VehicleClass]
    drones: tuple[Drone, ...]

    def vehicle(self, index: int) -> VehicleClass:
        """The class of the drone at `index`."""
        return self.classes[self.drones[index].vehicle_class]

    def held_to(self, handling: Mapping[str, Handling]) -> "Fleet":
        """This fleet, with no class faster or more agile than its handling."""
        classes = dict(self.classes)
        for name in classes.keys() & handling.keys():
            vehicle, held = classes[name], handling[name]
            speed, accel = min(vehicle.speed_mps, held.speed_mps), min(vehicle.accel_mps2, held.accel_mps2)
            classes[name] = msgspec.structs.replace(vehicle, speed_mps=speed, accel_mps2=accel)
        return Fleet(classes, self.drones)

    def slots(self) -> NDArray[np.float64]:
        """Every drone's slot: [N, 2] metres along and across."""
        return np.array([drone.slot_m for drone in self.drones], dtype=np.float64)

    def index_of(self, system_id: int) -> int:
        """The index of the drone with this MAVLink system id."""
        ids = [drone.id for drone in self.drones]
        if system_id not in ids:
            raise InputError(f"the fleet has no drone {system_id}; its ids are {', '.join(map(str, ids))}")
        return ids.index(system_id)


PAPER_CLASSES = {
    "high_res": VehicleClass(3.333, 3.0, 20.0, 0.8, 0.2, 150.0, Camera(150.0, 10.0, 0.8, 10.0, 0.1, 60.0)),
    "low_res": VehicleClass(4.167, 4.0, 20.0, 0.4, 0.1, 200.0, Camera(85.0, 6.0, 3.0, 10.0, 0.0, 60.0)),
}


def paper_fleet(drones: int = 5) -> Fleet:
    """The benchmark's fleet: two `high_res` to three `low_res`, 2 m apart each way, `high_res` in front.

    Up to five drones fly in one row for each class, and more in rows of five.
    """
    if not 1 <= drones <= MAX_PAPER_DRONES:
        raise InputError(f"the built-in fleet has 1 to {MAX_PAPER_DRONES} drones, not {drones}; write a fleet file")
    leaders = max(1, round(0.4 * drones))
    names = ["high_res"] * leaders + ["low_res"] * (drones - leaders)
    rows = [leaders, drones - leaders] if drones <= 5 else [min(5, drones - first) for first in range(0, drones, 5)]
    slots = np.array([(-2.0 * row, 2.0 * k - (size - 1)) for row, size in enumerate(rows) for k in range(size)])
    centred = (slots - slots.mean(axis=0)).round(6).tolist()
    return Fleet(
        {name: PAPER_CLASSES[name] for name in names},
        tuple(Drone(index + 1, name, tuple(centred[index])) for index, name in enumerate(names)),
    )
