"""Whether a formation leaves its drones room to keep apart."""

import functools
import math
from itertools import combinations

from hacasdm_runtime.config.fleet import Drone, Fleet

FLYABLE_GAP_M = 1.0
"""Between two hulls in their slots. Each keeps about 0.3 m from the plane between them, and needs 0.2 m to move in."""


def spacing_fault(fleet: Fleet) -> str | None:
    """Why this formation cannot be flown, if it cannot. Its file is still read, so that it can be shown and mended."""
    return _tightest(fleet.drones, tuple(fleet.vehicle(index).radius_m for index in range(len(fleet.drones))))


@functools.lru_cache(maxsize=4)  # preflight asks several times a second, and 100 drones make 4950 pairs
def _tightest(drones: tuple[Drone, ...], radii_m: tuple[float, ...]) -> str | None:
    fault, most_lacking_m = None, 1e-5
    for (first, first_m), (second, second_m) in combinations(zip(drones, radii_m, strict=True), 2):
        apart_m, needed_m = math.dist(first.slot_m, second.slot_m), first_m + second_m + FLYABLE_GAP_M
        if needed_m - apart_m > most_lacking_m:
            most_lacking_m = needed_m - apart_m
            pair = f"the slots of drones {first.id} and {second.id}"
            fault = f"{pair} are {apart_m:.2f} m apart, and need {needed_m:.2f} m to fly; widen the formation"
    return fault
