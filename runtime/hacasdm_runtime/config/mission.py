"""What a mission's items mean to a swarm: the stops of one route, from over the pads to over the landing place."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.mission_file import MAX_ITEMS, Item, MissionFile
from hacasdm_runtime.config.reading import listed, place
from hacasdm_runtime.errors import InputError

MAX_RANGE_M = 20_000.0
LEAST_START_HEIGHT_M = 1.0
AT_HOME_M = 5.0  # a take-off planned this near home is a climb over the pads

_WAYPOINTS = {mavlink.MAV_CMD_NAV_WAYPOINT, mavlink.MAV_CMD_NAV_SPLINE_WAYPOINT}
_LOITERS = {
    mavlink.MAV_CMD_NAV_LOITER_UNLIM,
    mavlink.MAV_CMD_NAV_LOITER_TURNS,
    mavlink.MAV_CMD_NAV_LOITER_TIME,
    mavlink.MAV_CMD_NAV_LOITER_TO_ALT,
}
_PLACED = {*_WAYPOINTS, *_LOITERS, mavlink.MAV_CMD_NAV_TAKEOFF, mavlink.MAV_CMD_NAV_LAND}
_ENDINGS = {mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH, mavlink.MAV_CMD_NAV_LAND, mavlink.MAV_CMD_NAV_LOITER_UNLIM}
_JUMPS = {mavlink.MAV_CMD_DO_JUMP, mavlink.MAV_CMD_DO_JUMP_TAG}
_MARKERS = {mavlink.MAV_CMD_JUMP_TAG, mavlink.MAV_CMD_DO_LAND_START}
_HARMLESS_NAVIGATION = {mavlink.MAV_CMD_NAV_DELAY, mavlink.MAV_CMD_NAV_ROI}
_OTHER_MOVES = {
    mavlink.MAV_CMD_CONDITION_CHANGE_ALT,
    mavlink.MAV_CMD_DO_SET_MODE,
    mavlink.MAV_CMD_DO_SET_HOME,
    mavlink.MAV_CMD_DO_CHANGE_ALTITUDE,
    mavlink.MAV_CMD_DO_REPOSITION,
    mavlink.MAV_CMD_DO_GUIDED_LIMITS,
}
_ABOVE_SEA = {mavlink.MAV_FRAME_GLOBAL, mavlink.MAV_FRAME_GLOBAL_INT}
_ABOVE_HOME = {mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT, mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT_INT}
_ABOVE_TERRAIN = {mavlink.MAV_FRAME_GLOBAL_TERRAIN_ALT, mavlink.MAV_FRAME_GLOBAL_TERRAIN_ALT_INT}


class Stop(NamedTuple):
    """A point that the formation's centre passes."""

    name: str  # its place in the file, for messages
    north: float
    east: float
    height_m: float  # above the origin
    speed_mps: float = math.inf  # on the way here


def count_waypoints(mission: MissionFile) -> int:
    """The file's own waypoint items: no home, take-off, loiter, landing or return, and each once."""
    return sum(item.command in _WAYPOINTS for item in mission.items)


def has_position(item: Item) -> bool:
    """Whether an item is a take-off, waypoint, loiter or landing with a latitude and a longitude of its own."""
    return item.command in _PLACED and not all(angle == 0 or math.isnan(angle) for angle in item.params[4:6])


def locate(frame: Frame, latitude: float, longitude: float) -> tuple[float, float]:
    """North and east of a position from a file, which must be a real one near the site."""
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise InputError(f"{latitude:g}, {longitude:g} is not a latitude and a longitude in degrees")
    north, east, _ = frame.to_ned(latitude, longitude, 0.0)
    far_side = abs(latitude - frame.latitude_deg) > 1 or abs(math.remainder(longitude - frame.longitude_deg, 360)) > 9
    if far_side or math.hypot(north, east) > MAX_RANGE_M:
        origin = f"{frame.latitude_deg:.5f}, {frame.longitude_deg:.5f}"
        raise InputError(f"{latitude:.5f}, {longitude:.5f} is over {MAX_RANGE_M / 1000:g} km from the origin, {origin}")
    return north, east


def mission_stops(mission: MissionFile, frame: Frame, sea_level_known: bool, warnings: list[str]) -> list[Stop]:
    """Follow the items as an autopilot would, from the frame's origin, which stands for home."""
    stops: list[Stop] = []
    speed_mps = mission.speed_mps
    remarks: defaultdict[str, list[str]] = defaultdict(list)
    item = None
    for item in _in_flying_order(mission.items, warnings):
        with place(item.name):
            if item.command == mavlink.MAV_CMD_DO_CHANGE_SPEED and item.params[0] in (0, 1):
                speed_mps = _changed_speed(item.params[1], speed_mps, mission.speed_mps)
            elif item.command in _WAYPOINTS | _LOITERS | _ENDINGS | {mavlink.MAV_CMD_NAV_TAKEOFF}:
                stop = _stop(item, stops[-1] if stops else None, mission, frame, sea_level_known)
                stops = stops or [Stop(f"{item.name} (the climb over home)", 0.0, 0.0, stop.height_m)]
                stops.append(stop._replace(speed_mps=speed_mps))
            elif item.command not in _MARKERS:
                _refuse_if_it_moves(item)
                remarks[f"{_command_name(item)} is ignored"].append(item.name)
            for remark in _simplifications(item, mission, frame):
                remarks[remark].append(item.name)
    if item is None or not stops:
        raise InputError("holds a fence and no route" if mission.zones else "holds no waypoints")
    warnings += [f"{listed(names)}: {remark}" for remark, names in remarks.items()]
    if item.command not in _ENDINGS:
        warnings.append(f"the mission has no return or landing: the swarm lands below {stops[-1].name}")
    return stops


def _in_flying_order(items: list[Item], warnings: list[str]) -> Iterator[Item]:
    """Items with their jumps taken, up to the one that ends the flight."""
    targets: dict[tuple[int, float | None], int] = {}
    for index, item in enumerate(items):
        targets.setdefault((mavlink.MAV_CMD_DO_JUMP, item.label), index)
        if item.command == mavlink.MAV_CMD_JUMP_TAG:
            targets.setdefault((mavlink.MAV_CMD_DO_JUMP_TAG, item.params[0]), index)
    visits: Counter[int] = Counter()
    index = steps = 0
    while index < len(items):
        item, steps = items[index], steps + 1
        visits[index] += 1
        if steps > MAX_ITEMS:
            raise InputError(f"its jumps unroll to more than the limit of {MAX_ITEMS:,} items")
        if item.command not in _JUMPS:
            yield item
            index = len(items) if item.command in _ENDINGS else index + 1
            continue
        target, repeats = targets.get((item.command, item.params[0])), item.params[1]
        if target is None or not repeats >= -1:
            cause = f"to {item.params[0]:g}, which is no item" if target is None else f"{repeats:g} times"
            raise InputError(f"{item.name}: jumps {cause}")
        if repeats == -1 and target <= index:
            if visits[index] == 1:
                warnings.append(f"{item.name}: the endless jump is not taken: one lap is flown, then what follows it")
            index += 1
        else:
            index = target if repeats == -1 or visits[index] <= repeats else index + 1
    if unreached := [item.name for index, item in enumerate(items) if index not in visits]:
        warnings.append(f"{listed(unreached)}: never reached, so not flown")


def _stop(item: Item, last: Stop | None, mission: MissionFile, frame: Frame, sea_level_known: bool) -> Stop:
    """Where a navigation item leads. The way to a landing is level, and zeros mean "as now"."""
    latitude, longitude, altitude = item.params[4:]
    north, east = (last.north, last.east) if last else (0.0, 0.0)
    if item.command == mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH:
        north = east = 0.0
        if last and last.height_m < LEAST_START_HEIGHT_M:
            raise InputError(f"the way home is level, and {last.name} is too low for it; add a higher waypoint")
    elif item.frame in _ABOVE_TERRAIN:
        raise InputError("its altitude is above terrain, of which there is no map; plan it relative to home")
    elif item.frame not in _ABOVE_SEA | _ABOVE_HOME:
        raise InputError(f"frame {item.frame} is not a global one; use 3 (above home) or 0 (above sea level)")
    elif has_position(item) and not _takes_off_in_place(item, mission):
        north, east = locate(frame, latitude, longitude)
        if item.command == mavlink.MAV_CMD_NAV_TAKEOFF and _is_at_home(item, mission, frame):
            north = east = 0.0

    landing = item.command in (mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH, mavlink.MAV_CMD_NAV_LAND)
    if math.isnan(altitude) and not landing:
        raise InputError(
            "has no altitude, as when a height above terrain is saved before the terrain is known; "
            "plan it relative to home"
        )
    if landing or (altitude == 0 and mission.ardupilot):
        if last is None:
            raise InputError("no altitude is given here or before; start with a take-off")
        return Stop(item.name, north, east, last.height_m)
    if item.frame in _ABOVE_SEA and not sea_level_known:
        raise InputError("its altitude is above sea level, and home's is not given")
    return Stop(item.name, north, east, altitude - frame.altitude_m * (item.frame in _ABOVE_SEA))


def _takes_off_in_place(item: Item, mission: MissionFile) -> bool:
    return item.command == mavlink.MAV_CMD_NAV_TAKEOFF and mission.ardupilot


def _is_at_home(item: Item, mission: MissionFile, frame: Frame) -> bool:
    home = mission.home or (frame.latitude_deg, frame.longitude_deg)
    if not (abs(item.params[4]) <= 90 and abs(item.params[5]) <= 180):
        return False
    return math.dist(frame.to_ned(item.params[4], item.params[5], 0.0)[:2], locate(frame, *home[:2])) < AT_HOME_M


def _changed_speed(asked_mps: float, current_mps: float, default_mps: float) -> float:
    if asked_mps == -2:
        return default_mps
    return asked_mps if asked_mps > 0 else current_mps


def _refuse_if_it_moves(item: Item) -> None:
    navigates = item.command <= mavlink.MAV_CMD_NAV_LAST and item.command not in _HARMLESS_NAVIGATION
    if (
        navigates
        or item.command in _OTHER_MOVES
        or _command_name(item).startswith(("NAV_SCRIPT", "NAV_ATT", "command"))
    ):
        raise InputError(f"{_command_name(item)} cannot be flown, and ignoring it could change the path")


def _simplifications(item: Item, mission: MissionFile, frame: Frame) -> Iterator[str]:
    if _takes_off_in_place(item, mission) and has_position(item) and not _is_at_home(item, mission, frame):
        yield "the take-off's position is ignored, as ArduCopter ignores it"
    if item.command == mavlink.MAV_CMD_NAV_LOITER_UNLIM:
        yield "the endless loiter ends the route, and the swarm lands there"
    elif item.command in _LOITERS:
        yield "the loiter is flown as a plain waypoint, with no wait and no circle"
    elif item.command in _WAYPOINTS and item.params[0] > 0:
        yield "the hold time is ignored"
    if item.command == mavlink.MAV_CMD_NAV_SPLINE_WAYPOINT:
        yield "the spline is flown as a straight leg"
    if not item.continues:
        yield "the pause (autocontinue off) is ignored"


def _command_name(item: Item) -> str:
    known = mavlink.enums["MAV_CMD"].get(item.command)
    return known.name.removeprefix("MAV_CMD_") if known else f"command {item.command}"
