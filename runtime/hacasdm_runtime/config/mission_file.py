"""QGroundControl plans, `QGC WPL 110` files and boundaries, read into one form. `mission` says what items mean."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hacasdm_runtime.config.boundary_file import Boundary, is_boundary, read_boundary, read_kmz
from hacasdm_runtime.config.reading import convert, place, read_numbers, read_text, uncommented_lines
from hacasdm_runtime.errors import InputError

MAX_MISSION_MIB = 16
MAX_ITEMS = 20_000

WPL_HEADER = re.compile(r"^\W{0,8}QGC\W{1,8}WPL\W{1,8}(\d+)", re.IGNORECASE | re.MULTILINE)
_OVER_TERRAIN_MODE = 3  # QGroundControl's AltitudeMode where it adds the terrain's height to the altitude itself
_SAVE_AGAIN = "open it in QGroundControl, and save it again as a .plan"
_RETURN_POINTS_IGNORED = "rally and fence return points are ignored"
_POLYGON_COMMANDS = (
    mavlink.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_INCLUSION,
    mavlink.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_EXCLUSION,
)
_CIRCLE_COMMANDS = (mavlink.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION, mavlink.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION)


class Item(NamedTuple):
    """One MAVLink mission item. A parameter that the file leaves open is NaN."""

    name: str  # its place in the file, for messages
    label: int | None  # what a jump calls it
    command: int
    frame: int
    params: tuple[float, ...]  # seven; the last three are latitude, longitude and altitude
    continues: bool


class GlobalZone(NamedTuple):
    """A fence's polygon, or its circle about one point."""

    name: str
    keep_in: bool
    points: list[tuple[float, float]]  # latitude and longitude
    radius_m: float | None = None


@dataclass
class MissionFile:
    """What a mission file holds, in its own coordinates."""

    items: list[Item] = field(default_factory=list)
    zones: list[GlobalZone] = field(default_factory=list)
    home: tuple[float, float, float] | None = None  # latitude, longitude, altitude above sea level or NaN
    speed_mps: float = math.inf
    ardupilot: bool = True  # unlike PX4, it reads an altitude of zero as "as now", and takes off where it stands
    warnings: list[str] = field(default_factory=list)


def read_mission_file(path: Path) -> MissionFile:
    """Read a plan, a `QGC WPL 110` file or a boundary. Its content says which, where that is plain."""
    with place(path):
        if path.suffix.lower() == ".kmz":
            return _fenced_by(read_kmz(path, MAX_MISSION_MIB))
        text = read_text(path, MAX_MISSION_MIB)
        if not (text.lstrip().startswith("{") or WPL_HEADER.search(text)) and is_boundary(path, text):
            return _fenced_by(read_boundary(path, text))
        mission = _read_plan(text) if text.lstrip().startswith("{") else _read_wpl(text)
        if len(mission.items) > MAX_ITEMS:
            raise InputError(f"has {len(mission.items):,} items, and the limit is {MAX_ITEMS:,}")
        if mission.home and not abs(mission.home[0]) + abs(mission.home[1]) > 0:
            mission.home = None  # planned with no vehicle connected
        return mission


def _fenced_by(boundary: Boundary) -> MissionFile:
    holes = [GlobalZone(f"hole {number}", False, ring) for number, ring in enumerate(boundary.holes, 1)]
    warnings = ["its first line is a return point, and is ignored"] * boundary.has_return_point
    return MissionFile(zones=[GlobalZone("the outline", True, boundary.outline), *holes], warnings=warnings)


class _SimpleItem(msgspec.Struct, rename="camel"):
    command: int
    frame: int
    params: list[float | None]
    coordinate: list[float | None] = []  # older releases keep the last three parameters here
    altitude_mode: int | None = msgspec.field(name="AltitudeMode", default=None)
    terrain_altitude: float | None = msgspec.field(name="AMSLAltAboveTerrain", default=math.nan)
    do_jump_id: int | None = None
    auto_continue: bool = True


class _Transects(msgspec.Struct):
    items: Annotated[list[dict[str, Any]], Meta(min_length=1)] = msgspec.field(name="Items")


class _PlanMission(msgspec.Struct, rename="camel"):
    items: list[dict[str, Any]]
    planned_home_position: tuple[float | None, float | None, float | None] | None = None
    hover_speed: Annotated[float, Meta(gt=0)] = math.inf
    firmware_type: int = mavlink.MAV_AUTOPILOT_GENERIC


class _Polygon(msgspec.Struct):
    inclusion: bool
    polygon: list[tuple[float, float]]


class _Disc(msgspec.Struct):
    center: tuple[float, float]
    radius: float


class _Circle(msgspec.Struct):
    inclusion: bool
    circle: _Disc


class _PlanFence(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    version: Annotated[int, Meta(ge=1, le=2)] = 2
    polygons: list[_Polygon] = []
    circles: list[_Circle] = []
    polygon: list[tuple[float, float]] = []  # version 1's only zone
    breach_return: Any = None


class _Rally(msgspec.Struct):
    points: list[Any] = []


class _Plan(msgspec.Struct, rename="camel"):
    mission: _PlanMission
    version: Annotated[int, Meta(ge=1, le=1)] = 1
    geo_fence: _PlanFence = msgspec.field(default_factory=_PlanFence)
    rally_points: _Rally = msgspec.field(default_factory=_Rally)


def _read_plan(text: str) -> MissionFile:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON: {error}") from None
    if document.get("fileType", "Mission") == "Mission" and "items" in document:  # the older .mission file
        if document.get("version") not in (2, "2"):
            raise InputError(f"is a mission in an early format of QGroundControl; {_SAVE_AGAIN}")
        document = {"fileType": "Plan", "mission": document}
    if document.get("fileType") in ("GeoFence", "RallyPoints"):
        raise InputError(f"is a {document['fileType']} file of an early QGroundControl; {_SAVE_AGAIN}")
    if document.get("fileType") != "Plan":
        raise InputError('is JSON, but not a QGroundControl plan: it lacks "fileType": "Plan"')
    if misspelt := [key for key in document if "fence" in key.lower() and key != "geoFence"]:
        raise InputError(f"has the key {misspelt[0]!r}, where a plan has 'geoFence'")
    plan = convert(document, _Plan)
    mission = MissionFile(
        speed_mps=plan.mission.hover_speed,
        ardupilot=plan.mission.firmware_type == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA,
    )
    home = plan.mission.planned_home_position
    if home and home[0] is not None and home[1] is not None:
        mission.home = (home[0], home[1], math.nan if home[2] is None else home[2])
    for number, entry in enumerate(plan.mission.items, 1):
        with place(f"item {number}"):
            mission.items += _plan_items(entry, f"item {number}")

    fence = plan.geo_fence
    polygons = fence.polygons + [_Polygon(True, fence.polygon)] * bool(fence.polygon)
    for number, polygon in enumerate(polygons, 1):
        mission.zones.append(GlobalZone(f"fence polygon {number}", polygon.inclusion, polygon.polygon))
    for number, circle in enumerate(fence.circles, 1):
        disc = circle.circle
        mission.zones.append(GlobalZone(f"fence circle {number}", circle.inclusion, [disc.center], disc.radius))
    if plan.rally_points.points or fence.breach_return:
        mission.warnings.append(_RETURN_POINTS_IGNORED)
    return mission


def _plan_items(entry: dict[str, Any], name: str) -> list[Item]:
    if entry.get("type") != "ComplexItem":
        return [_simple_item(entry, name)]
    kind = entry.get("complexItemType")
    if "TransectStyleComplexItem" not in entry:
        advice = _SAVE_AGAIN if kind == "survey" else "plan it with waypoints"
        raise InputError(f"a {kind} cannot be flown: the file holds no waypoints for it; {advice}")
    with place(kind):
        steps = convert(entry["TransectStyleComplexItem"], _Transects).items
        return [_simple_item(step, f"{name}.{number}") for number, step in enumerate(steps, 1)]


def _simple_item(entry: dict[str, Any], name: str) -> Item:
    item = convert(entry, _SimpleItem)
    given = item.params + item.coordinate * (len(item.params) == 4)
    if len(given) != 7:
        raise InputError(f"params: has {len(item.params)} values, and needs 7, or 4 and a coordinate of 3")
    if item.altitude_mode == _OVER_TERRAIN_MODE and item.terrain_altitude is None:
        given[-1] = None  # saved before the terrain's height was known, so whatever stands there is not the altitude
    params = tuple(math.nan if value is None else value for value in given)
    return Item(name, item.do_jump_id, item.command, item.frame, params, item.auto_continue)


def _read_wpl(text: str) -> MissionFile:
    header = WPL_HEADER.search(text)
    if not header:
        raise InputError("starts neither with '{', as a QGroundControl plan does, nor with 'QGC WPL 110'")
    if header[1] != "110":
        raise InputError(f"is QGC WPL {header[1]}, and only version 110 is read")
    header_line = text.count("\n", 0, header.end()) + 1
    rows: list[Item] = []
    for number, line in uncommented_lines(text[header.end() :].partition("\n")[2], header_line + 1):
        with place(f"line {number}"):
            rows.append(_wpl_row(line, f"line {number}", rows[-1] if rows else None))

    mission = MissionFile()
    home_commands = (mavlink.MAV_CMD_NAV_WAYPOINT, 0)  # Mission Planner writes zeros for no home
    if rows and rows[0].label == 0 and rows[0].command in home_commands:
        home = rows.pop(0)
        latitude, longitude, altitude = home.params[4:]
        mission.home = (latitude, longitude, altitude if home.frame == mavlink.MAV_FRAME_GLOBAL else math.nan)
        if home.frame != mavlink.MAV_FRAME_GLOBAL:
            mission.warnings.append(f"{home.name} is taken as home, as row 0 always is, and not as a waypoint")
    waiting = iter(rows)
    for row in waiting:
        if row.command in _POLYGON_COMMANDS:
            mission.zones.append(_wpl_polygon(row, waiting))
        elif row.command in _CIRCLE_COMMANDS:
            keep_in = row.command == mavlink.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION
            mission.zones.append(GlobalZone(row.name, keep_in, [(row.params[4], row.params[5])], row.params[0]))
        elif row.command in (mavlink.MAV_CMD_NAV_FENCE_RETURN_POINT, mavlink.MAV_CMD_NAV_RALLY_POINT):
            mission.warnings.append(f"{row.name}: {_RETURN_POINTS_IGNORED}")
        else:
            mission.items.append(row)
    return mission


def _wpl_row(line: str, name: str, last: Item | None) -> Item:
    """Rows count from 0, which is home, or from 1 where home is left out."""
    meaning = "index, current, frame, command, 4 parameters, 3 of position, continue"
    index, _, frame, command, *params, continues = read_numbers(line, 12, meaning)
    due = (last.label or 0) + 1 if last else int(index == 1)
    if index != due:
        raise InputError(f"the row's index is {index:g} where {due} is due: a row is missing or out of order")
    if not (frame.is_integer() and command.is_integer()):
        raise InputError("the frame and the command must be whole numbers")
    return Item(name, due, int(command), int(frame), tuple(params), bool(continues))


def _wpl_polygon(first: Item, rest: Iterator[Item]) -> GlobalZone:
    """A polygon is a run of rows that each give its number of corners."""
    count = first.params[0]
    corners = [first]
    while len(corners) < count:
        row = next(rest, None)
        if row is None or (row.command, row.params[0]) != (first.command, count):
            raise InputError(f"{first.name}: a polygon of {count:g} corners starts here, and has only {len(corners)}")
        corners.append(row)
    keep_in = first.command == mavlink.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_INCLUSION
    return GlobalZone(first.name, keep_in, [(row.params[4], row.params[5]) for row in corners])
