"""What a mission, tree map, fleet or site is understood to be: the function behind `hacasdm check`."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.boundary_file import BOUNDARY_SUFFIXES, is_boundary
from hacasdm_runtime.config.fence import Zone, local_zone
from hacasdm_runtime.config.fleet import Fleet, paper_fleet
from hacasdm_runtime.config.fleet_file import load_fleet
from hacasdm_runtime.config.flight_plan import FlightPlan, Room, plan_flight
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.map_options import LengthUnit
from hacasdm_runtime.config.mission import count_waypoints, is_flown_to, mission_stops
from hacasdm_runtime.config.mission_file import WPL_HEADER, MissionFile, read_mission_file
from hacasdm_runtime.config.passage import widest_passage
from hacasdm_runtime.config.reading import place, read_text, read_toml
from hacasdm_runtime.config.site import Safety, Site
from hacasdm_runtime.config.site_file import SITE_FILE, checked_frame, read_site
from hacasdm_runtime.config.treemap import MAX_TREE_MAP_MIB, load_tree_map
from hacasdm_runtime.errors import InputError

PASSING_ROOM_M = 0.5  # with less than this on each side of a drone, even on the best way, `check` warns


@dataclass
class Findings:
    """What one file or folder holds. Parts that it does not have are empty."""

    kind: str  # "mission", "fence", "tree map", "fleet" or "site"
    fleet: Fleet  # its own, or the one that it was judged for
    warnings: list[str] = field(default_factory=list)
    waypoints: int = 0
    fences: int = 0
    frame: Frame | None = None
    plan: FlightPlan | None = None
    zones: list[Zone] = field(default_factory=list)
    trees: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 3)))
    passage_m: float | None = None
    site: Site | None = None

    def as_dict(self) -> dict[str, Any]:
        """The object that `hacasdm check --json` prints."""
        facts: dict[str, Any] = {
            "kind": self.kind,
            "waypoints": self.waypoints,
            "fences": self.fences,
            "trees": len(self.trees),
            "warnings": self.warnings,
        }
        if self.kind in ("fleet", "site"):
            facts |= msgspec.to_builtins(self.fleet)
        if frame := self.frame:
            facts["origin"] = [frame.latitude_deg, frame.longitude_deg, frame.altitude_m]
        if self.plan:
            route = self.plan.route
            facts["route_m"] = _rounded(route.waypoints * [1, 1, -1])
            facts["speeds_mps"] = None if route.speeds_mps is None else route.speeds_mps.tolist()
            facts |= {"length_m": round(route.length_m, 2), "below_m": route.below_m, "above_m": route.above_m}
            legs_m = np.linalg.norm(np.diff(route.waypoints, axis=0), axis=1)
            top_mps = min(vehicle.speed_mps for vehicle in self.fleet.classes.values())
            facts["least_time_s"] = round(float((legs_m / (facts["speeds_mps"] or top_mps)).sum()), 1)
        if self.zones:
            facts["zones"] = [
                {"name": zone.name, "keep_in": zone.keep_in, "corners_m": _rounded(zone.ring)} for zone in self.zones
            ]
        if self.passage_m is not None:
            diameters = 2 * self.trees[:, 2]
            facts["extent_m"] = _rounded(np.ptp(self.trees[:, :2], axis=0))
            facts["diameters_m"] = [round(float(pick(diameters)), 4) for pick in (np.min, np.median, np.max)]
            facts["passage_m"] = round(self.passage_m, 2)
        if self.site:
            facts["pads_m"] = _rounded(self.site.route.start_slots()[:, :2])
            facts |= {"site_digest": self.site.digest.hex(), "fleet_digest": self.site.fleet_digest.hex()}
        return facts


def examine(
    path: Path, fleet: Fleet | None = None, diameter_column: str | None = None, diameter_unit: LengthUnit | None = None
) -> Findings:
    """Read whatever `path` is, as a flight would. Missions and tree maps are judged for `fleet`, or the paper's."""
    if path.is_dir() or path.name.lower() == SITE_FILE:
        return _site(path)
    with place(path):
        if path.suffix.lower() == ".toml":
            kind = "fleet" if read_toml(path).keys().isdisjoint({"route", "origin", "fence"}) else "site"
        elif path.suffix.lower() in (".plan", ".waypoints", ".mission", *BOUNDARY_SUFFIXES):
            kind = "mission"
        else:
            start = read_text(path, MAX_TREE_MAP_MIB).lstrip()[:10_000]
            planned = start.startswith("{") or WPL_HEADER.search(start) or is_boundary(path, start)
            kind = "mission" if planned else "tree map"
    if kind == "site":
        return _site(path)
    if kind == "fleet":
        warnings: list[str] = []
        return Findings(kind, load_fleet(path, warnings), warnings)
    if kind == "mission":
        return examine_mission(path, fleet or paper_fleet())
    return _tree_map(path, fleet or paper_fleet(), diameter_column, diameter_unit)


def _site(path: Path) -> Findings:
    site, plan, waypoints, fences = read_site(path)
    return Findings("site", site.fleet, list(site.warnings), waypoints, fences, site.frame, plan, plan.zones, site=site)


def examine_mission(path: Path, fleet: Fleet) -> Findings:
    """Read a mission or fence file without a site around it."""
    mission = read_mission_file(path)
    found = Findings("mission", fleet, mission.warnings, count_waypoints(mission), len(mission.zones))
    with place(path):
        found.frame = _frame_without_site(mission)
        found.zones = [local_zone(zone, found.frame) for zone in mission.zones]
        if mission.zones and not mission.items:
            found.kind = "fence"
            found.warnings.append("it holds a fence and no route: name it as `file` in a site's [fence]")
            return found
        home_known = mission.home is not None and not math.isnan(mission.home[2])
        if not home_known:
            found.warnings.append("home's position or altitude is not given: a site that flies this needs an [origin]")
        stops = mission_stops(mission, found.frame, home_known, found.warnings)
        found.plan = plan_flight(stops, found.zones, fleet, Room(), found.warnings)
    found.zones = found.plan.zones
    return found


def _frame_without_site(mission: MissionFile) -> Frame:
    """About home, or else about the first position in the file."""
    places = [(*item.params[4:6], math.nan) for item in mission.items if is_flown_to(item, mission)]
    places += [(*zone.points[0], math.nan) for zone in mission.zones if zone.points]
    for latitude, longitude, altitude in [mission.home] if mission.home else places:
        if abs(latitude) + abs(longitude) > 0:
            return checked_frame(latitude, longitude, 0.0 if math.isnan(altitude) else altitude)
    raise InputError("holds no waypoints and no fence")


def _tree_map(path: Path, fleet: Fleet, diameter_column: str | None, diameter_unit: LengthUnit | None) -> Findings:
    trees, warnings = load_tree_map(path, diameter_column, diameter_unit)
    passage_m = widest_passage(trees)
    found = Findings("tree map", fleet, list(warnings), trees=trees, passage_m=passage_m)
    spare_m = max(0.0, passage_m / 2 - max(vehicle.radius_m for vehicle in fleet.classes.values()))
    if spare_m < PASSING_ROOM_M:
        found.warnings.append(
            f"expect no way through for a swarm: the best passage along the map narrows to {passage_m:.2f} m, "
            f"which leaves the largest drone {spare_m:.2f} m on each side"
        )
    assumed_m, diameters = Safety().thinnest_obstacle_m, 2 * trees[:, 2]
    if diameters.min() < assumed_m:
        found.warnings.append(
            f"{(diameters < assumed_m).sum()} of the trees are thinner than {assumed_m:g} m, so cameras see them late; "
            f"a site here needs thinnest_obstacle_m = {diameters.min():g}"
        )
    return found


def _rounded(values: NDArray[np.float64]) -> list[Any]:
    return (values.round(2) + 0.0).tolist()
