"""QGroundControl `.plan` and `QGC WPL 110` files, read into one form. `mission` says what their items mean."""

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

from hacasdm_runtime.config.reading import convert, place, read_text
from hacasdm_runtime.errors import InputError

MAX_MISSION_MIB = 16
MAX_ITEMS = 20_000

WPL_HEADER = re.compile(r"^\W{0,8}QGC\W{1,8}WPL\W{1,8}(\d+)", re.IGNORECASE | re.MULTILINE)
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
    zero_is_current: bool = True  # ArduPilot reads an altitude of zero as "as now"; PX4 does not
    warnings: list[str] = field(default_factory=list)


def read_mission_file(path: Path) -> MissionFile:
    """Read a `.plan` or `QGC WPL 110` file, whatever its name."""
    with place(path):
        text = read_text(path, MAX_MISSION_MIB)
        mission = _read_plan(text) if text.lstrip().startswith("{") else _read_wpl(text)
        if len(mission.items) > MAX_ITEMS:
            raise InputError(f"has {len(mission.items):,} items, and the limit is {MAX_ITEMS:,}")
        if mission.home and not (mission.home[0] or mission.home[1]):
            mission.home = None  # planned with no vehicle connected
        return mission


class _SimpleItem(msgspec.Struct, rename="camel"):
    command: int
    frame: int
    params: Annotated[list[float | None], Meta(min_length=7, max_length=7)]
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
    if document.get("fileType") != "Plan":
        raise InputError('is JSON, but not a QGroundControl plan: it lacks "fileType": "Plan"')
    if misspelt := [key for key in document if "fence" in key.lower() and key != "geoFence"]:
        raise InputError(f"has the key {misspelt[0]!r}, where a plan has 'geoFence'")
    plan = convert(document, _Plan)
    mission = MissionFile(
        speed_mps=plan.mission.hover_speed,
        zero_is_current=plan.mission.firmware_type == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA,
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
        mission.warnings.append("rally and fence return points are ignored")
    return mission


def _plan_items(entry: dict[str, Any], name: str) -> list[Item]:
    if entry.get("type") != "ComplexItem":
        return [_simple_item(entry, name)]
    kind = entry.get("complexItemType")
    if "TransectStyleComplexItem" not in entry:
        raise InputError(f"a {kind} cannot be flown: the file holds no waypoints for it; plan it with waypoints")
    with place(kind):
        steps = convert(entry["TransectStyleComplexItem"], _Transects).items
        return [_simple_item(step, f"{name}.{number}") for number, step in enumerate(steps, 1)]


def _simple_item(entry: dict[str, Any], name: str) -> Item:
    item = convert(entry, _SimpleItem)
    params = tuple(math.nan if value is None else value for value in item.params)
    return Item(name, item.do_jump_id, item.command, item.frame, params, item.auto_continue)


def _read_wpl(text: str) -> MissionFile:
    header = WPL_HEADER.search(text)
    if not header:
        raise InputError("starts neither with '{', as a QGroundControl plan does, nor with 'QGC WPL 110'")
    if header[1] != "110":
        raise InputError(f"is QGC WPL {header[1]}, and only version 110 is read")
    header_line = text.count("\n", 0, header.end()) + 1
    rows: list[Item] = []
    for number, line in enumerate(text.split("\n")[header_line:], header_line + 1):
        cells = line.partition("#")[0].replace('"', " ").strip(" \t,;")
        if cells:
            with place(f"line {number}"):
                rows.append(_wpl_row(cells, f"line {number}", due=len(rows)))

    mission = MissionFile()
    if rows and rows[0].command in (mavlink.MAV_CMD_NAV_WAYPOINT, 0):  # Mission Planner writes zeros for no home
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
            mission.warnings.append(f"{row.name}: rally and fence return points are ignored")
        else:
            mission.items.append(row)
    return mission


def _wpl_row(line: str, name: str, due: int) -> Item:
    """Twelve numbers. Commas separate them only where nothing else does, and are decimal commas otherwise."""
    cells = line.replace(";", " ").split()
    cells = [cell.strip(",").replace(",", ".") for cell in cells] if len(cells) == 12 else line.split(",")
    if len(cells) != 12:
        raise InputError("is not 12 numbers: index, current, frame, command, 4 parameters, 3 of position, continue")
    try:
        index, _, frame, command, *params, continues = map(float, cells)
    except ValueError as error:
        raise InputError(str(error).replace("could not convert string to float", "this is not a number")) from None
    if index != due:
        raise InputError(f"the row's index is {cells[0]} where {due} is due: a row is missing or out of order")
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
