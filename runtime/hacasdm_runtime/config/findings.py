"""What a mission, tree map, fleet or site is understood to be: the function behind `hacasdm check`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.boundary_file import BOUNDARY_SUFFIXES, is_boundary
from hacasdm_runtime.config.clearance import PAD_ROOM_M, Clearance, among_trees, pads_and_landing_places
from hacasdm_runtime.config.cloud_survey import CloudSurvey, survey_cloud
from hacasdm_runtime.config.fence import Zone, local_zone
from hacasdm_runtime.config.fleet import Fleet, paper_fleet
from hacasdm_runtime.config.fleet_file import load_fleet
from hacasdm_runtime.config.flight_plan import FlightPlan, Room, plan_flight
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.map_options import LengthUnit, MapOptions
from hacasdm_runtime.config.mission import count_waypoints, has_position, mission_stops
from hacasdm_runtime.config.mission_file import WPL_HEADER, MissionFile, read_mission_file
from hacasdm_runtime.config.passage import widest_passage
from hacasdm_runtime.config.placing import place_trees, surroundings
from hacasdm_runtime.config.point_cloud import CLOUD_SUFFIXES, POINT_M
from hacasdm_runtime.config.reading import place, read_text, read_toml
from hacasdm_runtime.config.site import Safety, Site
from hacasdm_runtime.config.site_file import SITE_FILE, checked_frame, read_site
from hacasdm_runtime.config.spacing import spacing_fault
from hacasdm_runtime.config.treemap import MAX_TREE_MAP_MIB, read_tree_map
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
    cloud: CloudSurvey | None = None
    places: list[Clearance] = field(default_factory=list)  # a site's pads, then its landing places

    @property
    def surveyed(self) -> bool:
        """Whether it is a site with a stem map or a cloud on it."""
        return bool(self.site and (len(self.trees) or self.cloud))

    @property
    def thinnest_m(self) -> float:
        """The thinnest obstacle that a simulated flight here is told of: the setting, or less if a map holds less."""
        safety = self.site.safety if self.site else Safety()
        stem_m = 2 * self.trees[:, 2].min(initial=math.inf)
        return safety.among(min(stem_m, POINT_M) if self.cloud else stem_m).thinnest_obstacle_m

    @property
    def orientation(self) -> str:
        """How its maps are turned."""
        return "ahead is up" if self.kind == "fleet" else "north is up"

    def stops(self) -> NDArray[np.float64]:
        """North and east of the route's stops, as they were asked for."""
        return np.array([(stop.north, stop.east) for stop in self.plan.stops] if self.plan else [])

    def bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The south-west and north-east corners of its maps. A route lies inside its boundary."""
        slots = [self.fleet.slots()] if self.kind == "fleet" else []
        scanned = [self.cloud.overview.scanned.centres] if self.cloud else []
        points = np.vstack([self.trees[:, :2], *(zone.ring for zone in self.zones), *slots, *scanned])
        low, high = surroundings(self.site, points) if self.site else (points.min(axis=0), points.max(axis=0))
        return low - 1, high + 1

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
        if len(self.trees):
            diameters = 2 * self.trees[:, 2]
            facts["extent_m"] = _rounded(np.ptp(self.trees[:, :2], axis=0))
            facts["diameters_m"] = [round(float(pick(diameters)), 4) for pick in (np.min, np.median, np.max)]
        if self.passage_m is not None:
            facts["passage_m"] = round(self.passage_m, 2)
        if self.site:
            facts["pads_m"] = _rounded(self.site.route.start_slots()[:, :2])
            facts |= {"site_digest": self.site.digest.hex(), "fleet_digest": self.site.fleet_digest.hex()}
        if self.cloud:
            facts["points"] = self.cloud.points
        if self.surveyed:
            facts["clearances"] = [one.as_dict() for one in self.places]
        return facts


def examine(
    path: Path,
    fleet: Fleet | None = None,
    diameter_column: str | None = None,
    diameter_unit: LengthUnit | None = None,
    *,
    options: MapOptions | None = None,
) -> Findings:
    """Read whatever `path` is, as a flight would. Missions and tree maps are judged for `fleet`, or the paper's.

    `options` say how a tree map is read, in place of `diameter_column` and `diameter_unit`.
    """
    if path.is_dir() or path.name.lower() == SITE_FILE:
        return _site(path)
    with place(path):
        if path.suffix.lower() in CLOUD_SUFFIXES:
            raise InputError("a point cloud is checked on a site: hacasdm check SITE --cloud FILE")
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
        return _with_spacing(Findings(kind, load_fleet(path, warnings), warnings))
    if kind == "mission":
        return examine_mission(path, fleet or paper_fleet())
    options = options or MapOptions(diameter_column=diameter_column, diameter_unit=diameter_unit)
    return _tree_map(path, fleet or paper_fleet(), options)


def survey_site(path: Path, trees: Path | None, cloud: Path | None, options: MapOptions) -> Findings:
    """Read a site with a stem map, a point cloud or both on it, and judge its pads and landing places."""
    found = examine(path, options=options)
    if found.site is None:
        raise InputError(f"{path}: is a {found.kind}, and --trees and --cloud go on a site; `hacasdm init` makes one")
    if trees:
        found.trees, warnings = place_trees(trees, options, found.site)
        found.places = among_trees(found.places, found.trees)
        warnings += tuple(_thin_trees(found.trees, found.site.safety))
        found.warnings += [f"{trees.name}: {warning}" for warning in warnings]
    if cloud:
        found.cloud = survey_cloud(cloud, options, found.site, found.places)
        found.places = found.cloud.places
        found.warnings += [f"{cloud.name}: {warning}" for warning in found.cloud.warnings]
    for one in found.places:
        if one.clear is False:
            found.warnings.append(
                f"the {one.kind} of drone {one.drone} is blocked: it leaves {max(one.gap_m, 0):.2f} m beside the hull, "
                f"and needs {PAD_ROOM_M:g} m"
            )
    return found


def _site(path: Path) -> Findings:
    site, plan, waypoints, fences = read_site(path)
    found = Findings("site", site.fleet, list(site.warnings), waypoints, fences, site.frame, plan, plan.zones)
    found.site, found.places = site, pads_and_landing_places(site)
    return _with_spacing(found)


def _with_spacing(found: Findings) -> Findings:
    if crowded := spacing_fault(found.fleet):
        found.warnings.append(f"preflight will bar a start: {crowded}")
    return found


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
    places = [(*item.params[4:6], math.nan) for item in mission.items if has_position(item)]
    places += [(*zone.points[0], math.nan) for zone in mission.zones if zone.points]
    for latitude, longitude, altitude in [mission.home] if mission.home else places:
        if abs(latitude) + abs(longitude) > 0:
            return checked_frame(latitude, longitude, 0.0 if math.isnan(altitude) else altitude)
    raise InputError("holds no waypoints and no fence")


def _tree_map(path: Path, fleet: Fleet, options: MapOptions) -> Findings:
    trees, warnings = read_tree_map(path, options)
    passage_m = widest_passage(trees)
    found = Findings("tree map", fleet, list(warnings), trees=trees, passage_m=passage_m)
    spare_m = max(0.0, passage_m / 2 - max(vehicle.radius_m for vehicle in fleet.classes.values()))
    if spare_m < PASSING_ROOM_M:
        found.warnings.append(
            f"expect no way through for a swarm: the best passage along the map narrows to {passage_m:.2f} m, "
            f"which leaves the largest drone {spare_m:.2f} m on each side"
        )
    found.warnings += _thin_trees(trees, Safety())
    return found


def _thin_trees(trees: NDArray[np.float64], safety: Safety) -> Iterator[str]:
    assumed_m, diameters = safety.thinnest_obstacle_m, 2 * trees[:, 2]
    if (needed_m := safety.among(diameters.min()).thinnest_obstacle_m) < assumed_m:
        yield (
            f"{(diameters < assumed_m).sum()} of the trees are thinner than {assumed_m:g} m, so cameras see them late; "
            f"a site here needs thinnest_obstacle_m = {needed_m:g}"
        )


def _rounded(values: NDArray[np.float64]) -> list[Any]:
    return (values.round(2) + 0.0).tolist()
