"""Whether each drone has room to take off from its pad, and to land at the end of the route."""

from typing import Any, Literal, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from hacasdm_runtime.config.placing import outline_of
from hacasdm_runtime.config.site import Site

PAD_ROOM_M = 0.5  # between a hull and the nearest obstacle, on the way up or down

PlaceKind = Literal["pad", "landing place"]


class Clearance(NamedTuple):
    """One drone's pad or landing place, and what is known of the room there."""

    kind: PlaceKind
    drone: int  # its id
    north: float
    east: float
    radius_m: float  # of the hull
    height_m: float  # of the route there, above the origin
    gap_m: float = np.inf  # from the hull to the nearest obstacle that is known
    clear: bool | None = None  # None: nothing says
    mapped: bool = False  # whether a map or a cloud reaches this far

    def with_gap(self, gap_m: float, mapped: bool, telling: bool = True) -> "Clearance":
        """With one more map's evidence. Unless that is `telling`, its lack of an obstacle proves nothing."""
        gap_m = min(self.gap_m, gap_m)
        clear = False if gap_m < PAD_ROOM_M else telling or self.clear
        return self._replace(gap_m=gap_m, clear=clear, mapped=self.mapped or mapped)

    def as_dict(self) -> dict[str, Any]:
        """An entry of `clearances` in `hacasdm check --json`."""
        return {
            "kind": self.kind,
            "drone": self.drone,
            "position_m": [round(self.north, 2) + 0.0, round(self.east, 2) + 0.0],
            "clear": self.clear,
            "gap_m": round(self.gap_m, 2) if np.isfinite(self.gap_m) else None,
            "mapped": self.mapped,
        }


def pads_and_landing_places(site: Site) -> list[Clearance]:
    """Every drone's pad, then every drone's landing place, with nothing known of them yet."""
    route, fleet = site.route, site.fleet
    ends: dict[PlaceKind, NDArray[np.float64]] = {"pad": route.start_slots(), "landing place": route.goal_slots()}
    return [
        Clearance(kind, drone.id, north, east, fleet.vehicle(index).radius_m, -down)
        for kind, slots in ends.items()
        for index, (drone, (north, east, down)) in enumerate(zip(fleet.drones, slots.tolist(), strict=True))
    ]


def among_trees(places: list[Clearance], trees: NDArray[np.float64]) -> list[Clearance]:
    """The places, judged against trunks of north, east and radius."""
    outline = outline_of(trees)
    return [
        one.with_gap(
            float((np.hypot(*(trees[:, :2] - (one.north, one.east)).T) - trees[:, 2]).min()) - one.radius_m,
            mapped=bool(shapely.intersects_xy(outline, one.north, one.east)),
        )
        for one in places
    ]
