"""From stops and zones to a route that a fleet can fly: heights checked, speeds capped, exclusion zones avoided."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from hacasdm_runtime.config.airspace import Airspace
from hacasdm_runtime.config.fence import Zone, join_zones
from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.config.mission import LEAST_START_HEIGHT_M, Stop
from hacasdm_runtime.config.reading import listed, place
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.planning.route import Route

SAME_PLACE_M = 0.01
MIN_SPEED_MPS = 0.2
MAX_HEIGHT_M = 1000.0
USUAL_LEGAL_HEIGHT_M = 120.0
MIN_BAND_M = 0.5
BOX_ROOM_M = 20.0
MAX_DETOURS = 500


class Room(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The space that the swarm may use about its route."""

    below_m: Annotated[float, Meta(ge=MIN_BAND_M, le=100)] = 2.0
    above_m: Annotated[float, Meta(ge=MIN_BAND_M, le=100)] = 2.0
    lowest_m: Annotated[float, Meta(ge=-MAX_HEIGHT_M, le=MAX_HEIGHT_M)] = 0.5
    fence_margin_m: Annotated[float, Meta(ge=0, le=100)] = 1.0


class FlightPlan(NamedTuple):
    """A route, with what it was made from."""

    route: Route
    zones: list[Zone]  # the boundary, then the exclusion zones
    stops: list[Stop]  # as asked for, without detours
    clearance_m: float  # what the route keeps from the fence


def formation_radius(fleet: Fleet) -> float:
    """The radius about the formation's centre that holds every hull, whichever way the formation points."""
    return max(math.hypot(*drone.slot_m) + fleet.classes[drone.vehicle_class].radius_m for drone in fleet.drones)


def plan_flight(
    stops: Sequence[Stop], zones: Sequence[Zone], fleet: Fleet, room: Room, warnings: list[str]
) -> FlightPlan:
    """Join the stops by the shortest legs that keep every slot inside the fence. No stop is moved or lowered."""
    below_m = _band_below(stops, room, warnings)
    stops = _distinct(stops)
    clearance_m = formation_radius(fleet) + room.fence_margin_m
    zones = join_zones(zones, np.array([(stop.north, stop.east) for stop in stops]), clearance_m + BOX_ROOM_M, warnings)
    flown = _with_detours(stops, Airspace(zones, clearance_m), warnings)
    waypoints = np.array([(stop.north, stop.east, -stop.height_m) for stop in flown])
    route = Route(waypoints, fleet.slots(), below_m, room.above_m, _speeds(flown[1:], fleet, warnings))
    return FlightPlan(route, zones, stops, clearance_m)


def _band_below(stops: Sequence[Stop], room: Room, warnings: list[str]) -> float:
    """How far the swarm may sink below its route without passing the site's lowest height."""
    for stop in stops:
        if not abs(stop.height_m) <= MAX_HEIGHT_M:
            raise InputError(f"{stop.name}: is {stop.height_m:g} m above the pads, and the limit is {MAX_HEIGHT_M:g} m")
    lowest, highest = (pick(stops, key=lambda stop: stop.height_m) for pick in (min, max))
    if highest.height_m > USUAL_LEGAL_HEIGHT_M:
        warnings.append(f"{highest.name}: is {highest.height_m:g} m above the pads; many countries allow 120 m")
    if lowest.height_m < room.lowest_m + MIN_BAND_M:
        raise InputError(
            f"{lowest.name}: its height above the pads is {lowest.height_m:g} m, and must be at least "
            f"{room.lowest_m + MIN_BAND_M:g} m (where the ground falls away, lower lowest_m in the site's [room])"
        )
    if stops[0].height_m < LEAST_START_HEIGHT_M:
        raise InputError(f"{stops[0].name}: the route must start at least {LEAST_START_HEIGHT_M:g} m above the pads")
    below_m = min(room.below_m, lowest.height_m - room.lowest_m)
    if below_m < room.below_m:
        warnings.append(f"{lowest.name}: is so low that the height band reaches only {below_m:g} m below the route")
    return below_m


def _distinct(stops: Sequence[Stop]) -> list[Stop]:
    kept = [stops[0]]
    for stop in stops[1:]:
        last = kept[-1]
        if math.dist((stop.north, stop.east, stop.height_m), (last.north, last.east, last.height_m)) > SAME_PLACE_M:
            kept.append(stop)
    if len(kept) < 2:
        raise InputError("the route goes nowhere: it needs a start over the pads, and a waypoint away from it")
    return kept


def _with_detours(stops: Sequence[Stop], airspace: Airspace, warnings: list[str]) -> list[Stop]:
    for stop in stops:
        with place(stop.name):
            airspace.check((stop.north, stop.east))
    flown, diverted, extra_m = [stops[0]], [], 0.0
    for before, after in itertools.pairwise(stops):
        start, goal = (before.north, before.east), (after.north, after.east)
        with place(after.name):
            turns = airspace.detour(start, goal)
        if turns:
            diverted.append(after.name)
            if len(diverted) > MAX_DETOURS:
                raise InputError(f"more than the limit of {MAX_DETOURS} legs meet the fence; plan the route around it")
            along = np.linalg.norm(np.diff([start, *turns, goal], axis=0), axis=1).cumsum()
            heights = np.interp(along[:-1], [0, along[-1]], [before.height_m, after.height_m]).tolist()
            for (north, east), height_m in zip(turns, heights, strict=True):
                flown.append(after._replace(north=north, east=east, height_m=height_m))
            extra_m += along[-1] - math.dist(start, goal)
        flown.append(after)
    if diverted:
        warnings.append(
            f"{listed(diverted)}: the straight way there meets the fence; going around adds {extra_m:.0f} m"
        )
    return flown


def _speeds(legs: Sequence[Stop], fleet: Fleet, warnings: list[str]) -> NDArray[np.float64] | None:
    top_mps, slowest = min((vehicle.speed_mps, name) for name, vehicle in fleet.classes.items())
    for leg in legs:
        if leg.speed_mps < MIN_SPEED_MPS:
            raise InputError(f"{leg.name}: {leg.speed_mps:g} m/s is below the least speed, {MIN_SPEED_MPS:g} m/s")
    asked = np.array([leg.speed_mps for leg in legs])
    if too_fast := sorted({speed for speed in asked.tolist() if top_mps < speed < math.inf}):
        speeds = " and ".join(f"{speed:g}" for speed in too_fast[:1] + too_fast[1:][-1:])
        warnings.append(f"a speed of {speeds} m/s is capped at {top_mps:g} m/s, the top speed of {slowest}")
    return None if np.isinf(asked).all() else np.minimum(asked, top_mps)
