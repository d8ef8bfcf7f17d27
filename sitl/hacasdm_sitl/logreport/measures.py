"""What can be measured in a swarm's logs. Every position is an autopilot's own estimate, and no obstacle is known."""

import copy
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.flightlog.swarm_log import SwarmLog
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.scoring.metrics import intended_slots, score
from hacasdm_sitl.scoring.paths import first_crossing, spread_about_mean
from hacasdm_sitl.world.courses import Course

_ON_ROUTE = ("flying", "holding", "arrived")
_ARRIVED = ("arrived", "landing: arrived", "landed: arrived")


class Approach(NamedTuple):
    """Two drones at their closest. They are indices into `SwarmLog.ids`."""

    distance_m: float
    tick: int
    drone: int
    other: int


class Formation(NamedTuple):
    """How the team flew, as the simulators measure it, from the start of the route until one left it."""

    ticks: slice
    error_m: np.ndarray  # [T, N] from its slot; NaN outside `ticks` and the team
    mean_error_m: float | None  # one drone is no formation
    cross_track_m: float


@dataclass(frozen=True, eq=False)
class Measures:
    """Series are [T, N], as in the `SwarmLog`."""

    armed: np.ndarray
    separation_m: np.ndarray
    """From an armed drone's centre to the nearest other one's; NaN where that is not known."""
    closest: Approach | None
    formation: Formation | None
    fence_ticks: dict[int, float]
    """When each drone that crossed a fence first did."""
    summary: dict[str, Any]
    """What `replay --json` prints. A figure that these logs cannot give is None."""


def measure(swarm: SwarmLog, site: Site | None) -> Measures:
    """The route, the slots and the fence are known only with a `site`."""
    armed, phases = swarm.states["armed"].astype(bool), swarm.states["phase"]
    separation_m, closest = _separations(swarm.position, armed)
    formation = _formation(swarm, site) if site else None
    fence_ticks = _fence_crossings(swarm, site, armed) if site else {}
    has_agent = phases.astype(bool).any(axis=0)
    heights_m, flown_s = -swarm.position[armed, 2], swarm.time_s[armed.any(axis=1)]
    summary = {
        "drones": len(swarm.ids),
        "flight_time_s": round(float(np.ptp(flown_s)), 1) if len(flown_s) else None,
        "reported_arrivals": sum(bool(set(own) & set(_ARRIVED)) for own in phases.T) if has_agent.any() else None,
        "min_separation_m": closest.distance_m if closest else None,
        "formation_error_m": formation.mean_error_m if formation else None,
        "cross_track_m": formation.cross_track_m if formation else None,
        "max_height_m": float(np.nanmax(heights_m)) if np.isfinite(heights_m).any() else None,
        "fence_crossings": len(fence_ticks) if site else None,
    }
    return Measures(armed, separation_m, closest, formation, fence_ticks, summary)


def _separations(position: np.ndarray, armed: np.ndarray) -> tuple[np.ndarray, Approach | None]:
    nearest_m, approaches = np.full(armed.shape, np.nan), []
    for drone in range(position.shape[1]):
        apart_m = np.linalg.norm(position - position[:, drone, None], axis=2)
        apart_m[:, drone] = apart_m[~armed[:, drone]] = np.nan
        if np.isfinite(apart_m).any():
            nearest_m[:, drone] = np.fmin.reduce(apart_m, axis=1)
            tick, other = np.unravel_index(np.nanargmin(apart_m), apart_m.shape)
            approaches.append(Approach(float(apart_m[tick, other]), int(tick), drone, int(other)))
    return nearest_m, min(approaches, default=None)


def _formation(swarm: SwarmLog, site: Site) -> Formation | None:
    """The team is every drone of the fleet whose agent flew the route. Its first flight in the logs is measured."""
    on_route = np.vectorize(lambda phase: str(phase).startswith(_ON_ROUTE) and "shadow" not in phase, [bool])
    flying = on_route(swarm.states["phase"]) & np.isfinite(swarm.position[..., 0])
    places = {drone.id: place for place, drone in enumerate(site.fleet.drones)}
    team = [index for index, drone in enumerate(swarm.ids) if drone in places and flying[:, index].any()]
    together = flying[:, team].all(axis=1)
    start = int(together.argmax())
    ticks = slice(start, start + int(np.append(together[start:], False).argmin()))
    if not team or ticks.stop - start < 2:
        return None
    members, route = [places[swarm.ids[index]] for index in team], copy.copy(site.route)
    route.slots = route.slots[members]
    fleet = structs.replace(site.fleet, drones=tuple(site.fleet.drones[place] for place in members))
    position, course = (
        np.ascontiguousarray(swarm.position[ticks, team]),
        Course("", np.empty((0, 3)), route, (), math.inf),
    )
    unknown = np.zeros(position.shape[:2])  # tilt, yaw, shield and skill, whose metrics are not taken
    flight = Flight(course, fleet, swarm.step_s, position, np.dstack([unknown] * 2), unknown, unknown > 0, unknown - 1)
    error_m, result = np.full(flying.shape, np.nan), score(flight)
    error_m[ticks, team] = spread_about_mean(np.ascontiguousarray(position - intended_slots(flight)[0]))
    return Formation(ticks, error_m, result.formation_error_m if len(team) > 1 else None, result.cross_track_m)


def _fence_crossings(swarm: SwarmLog, site: Site, armed: np.ndarray) -> dict[int, float]:
    crossings = {}
    for drone in range(len(swarm.ids)):
        ticks = np.flatnonzero(armed[:, drone] & np.isfinite(swarm.position[:, drone, 0]))
        if len(ticks):
            path = np.ascontiguousarray(swarm.position[ticks, drone])
            if math.isfinite(first := min(first_crossing(path, np.ascontiguousarray(ring)) for ring in site.fence)):
                crossings[drone] = float(np.interp(first, np.arange(len(ticks)), ticks))
    return crossings
