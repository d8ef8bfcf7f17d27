"""What the thinnest obstacle costs: how far each class is sure to see it, and the speed that follows."""

import math
from collections.abc import Mapping

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.decision.setup import sighted_speed
from hacasdm_runtime.perception.range_image import sight_m


def sight_of_classes(fleet: Fleet, thinnest_m: float) -> dict[str, dict[str, float]]:
    """For each class that flies: its `sight_m`, and its `speed_mps` in space that only it has seen."""
    found = {}
    for name in dict.fromkeys(drone.vehicle_class for drone in fleet.drones):
        vehicle = fleet.classes[name]
        sure_m = sight_m(vehicle.camera.range_m, math.radians(vehicle.camera.thinnest_deg), thinnest_m)
        found[name] = {"sight_m": round(sure_m, 2), "speed_mps": round(sighted_speed(vehicle, sure_m), 2)}
    return found


def describe_sight(thinnest_m: float, classes: Mapping[str, Mapping[str, float]]) -> str:
    """The result of `sight_of_classes`, in words."""
    each = "; ".join(
        f"{name} sees it from {one['sight_m']:.1f} m, which allows about {one['speed_mps']:.1f} m/s"
        for name, one in classes.items()
    )
    helped = ". Behind a sharper camera, a drone flies faster" * (len({one["sight_m"] for one in classes.values()}) > 1)
    return f"the thinnest obstacle is taken as {100 * thinnest_m:.3g} cm: {each}{helped}"
