"""One flight as the plain data that the report's scripts draw."""

import math
from typing import Any

import numpy as np

from hacasdm_sitl.report.timeline import timeline
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.scoring.incidents import clearance
from hacasdm_sitl.scoring.metrics import Score, intended_slots
from hacasdm_sitl.scoring.paths import spread_about_mean

MAX_FRAMES = 1200
MAX_TREES = 5000
CLEARANCE_SHOWN_M = 2.0


def describe_episode(flight: Flight, score: Score) -> dict[str, Any]:
    """Series are [drone][frame], from take-off to landing. Time counts from the start of the route.

    A long flight is thinned to `MAX_FRAMES`, keeping each frame's worst moment. Its last frame may be a short one.
    """
    whole, route, team = flight.whole, flight.course.route, flight.measured
    ticks, drones, _ = whole.position.shape
    stride = max(math.ceil((ticks - 1) / (MAX_FRAMES - 1)), 1)
    frames = np.append(np.arange(0, ticks - 1, stride), ticks - 1)
    error = np.full((ticks, drones), np.nan)
    off_slot = np.ascontiguousarray(flight.position[:, team] - intended_slots(flight)[0])
    error[flight.takeoff_ticks :][: len(off_slot), team] = spread_about_mean(off_slot)
    gaps, _ = clearance(flight, CLEARANCE_SHOWN_M)
    return {
        "startSeconds": round(-flight.takeoff_ticks * flight.dt_s, 6),
        "endSeconds": round((ticks - 1 - flight.takeoff_ticks) * flight.dt_s, 6),
        "frameSeconds": stride * flight.dt_s,
        "drones": [_drone(flight, index) for index in range(drones)],
        "trees": _rounded(_nearest_trees(flight)),
        "fence": [_rounded(ring) for ring in flight.course.fence],
        "route": _rounded(route.waypoints[:, :2]),
        "goals": _rounded(route.goal_slots()[:, :2]),
        "events": timeline(flight, score),
        "north": _rounded(whole.position[frames, :, 0].T),
        "east": _rounded(whole.position[frames, :, 1].T),
        "height": _rounded(-whole.position[frames, :, 2].T),
        "yaw": _rounded(np.unwrap(whole.yaw, axis=0)[frames].T),
        "error": _rounded(np.fmax.reduceat(error, frames).T),
        "clearance": _rounded(np.minimum.reduceat(np.minimum(gaps, CLEARANCE_SHOWN_M), frames).T),
        "shielded": np.logical_or.reduceat(whole.shielded, frames).T.astype(int),
        "skill": whole.skill[frames].T.astype(int),
    }


def _drone(flight: Flight, index: int) -> dict[str, Any]:
    drone, vehicle = flight.fleet.drones[index], flight.fleet.vehicle(index)
    return {
        "id": drone.id,
        "kind": drone.vehicle_class,
        "radius": vehicle.radius_m,
        "view": math.radians(vehicle.camera.view_deg),
        "range": flight.course.conditions.camera_range_m.get(drone.vehicle_class, vehicle.camera.range_m),
        "faulted": index not in flight.healthy,
        "measured": index in flight.measured,
    }


def _nearest_trees(flight: Flight) -> np.ndarray:
    trees = flight.course.trees
    if len(trees) <= MAX_TREES:
        return trees
    away = np.full(len(trees), np.inf)
    for north, east, _ in flight.position[:: math.ceil(len(flight.position) / 200)].mean(axis=1):
        np.minimum(away, (trees[:, 0] - north) ** 2 + (trees[:, 1] - east) ** 2, out=away)
    return trees[np.argpartition(away, MAX_TREES)[:MAX_TREES]]


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.round(np.asarray(values, np.float64), 3)
