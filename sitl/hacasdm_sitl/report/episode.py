"""One flight as the plain data that the report's scripts draw."""

import math
from typing import Any

import numpy as np

from hacasdm_sitl.scoring.flight import Contact, Flight
from hacasdm_sitl.scoring.metrics import Score, clearance, intended_slots
from hacasdm_sitl.scoring.paths import spread_about_mean
from hacasdm_sitl.scoring.printing import CAUSE_WORDS

MAX_FRAMES = 1200
MAX_TREES = 5000
CLEARANCE_SHOWN_M = 2.0


def describe_episode(number: int, flight: Flight, score: Score) -> dict[str, Any]:
    """Series are [drone][frame]. A long flight is thinned to `MAX_FRAMES`, keeping each frame's worst moment."""
    ticks, drones, _ = flight.position.shape
    stride = math.ceil(ticks / MAX_FRAMES)
    frames = np.arange(0, ticks, stride)
    team = flight.measured
    slots = np.full(flight.position.shape, np.nan)
    slots[:, team] = intended_slots(flight)[0]
    error = np.full((ticks, drones), np.nan)
    error[:, team] = spread_about_mean(np.ascontiguousarray((flight.position - slots)[:, team]))
    gaps, _ = clearance(flight, CLEARANCE_SHOWN_M)
    route = flight.course.route
    return {
        "number": str(number),  # a seed may be too large for JavaScript
        "success": score.success,
        "outcome": _outcome(flight, score),
        "frameSeconds": stride * flight.dt_s,
        "drones": [_drone(flight, index) for index in range(drones)],
        "trees": _rounded(_nearest_trees(flight)),
        "fence": [_rounded(ring) for ring in flight.course.fence],
        "route": _rounded(route.waypoints[:, :2]),
        "goals": _rounded(route.goal_slots()[:, :2]),
        "contacts": [_contact(flight, contact) for contact in sorted(score.contacts)],
        "north": _rounded(flight.position[frames, :, 0].T),
        "east": _rounded(flight.position[frames, :, 1].T),
        "height": _rounded(-flight.position[frames, :, 2].T),
        "yaw": _rounded(np.unwrap(flight.yaw, axis=0)[frames].T),
        "error": _rounded(np.maximum.reduceat(error, frames).T),
        "clearance": _rounded(np.minimum.reduceat(np.minimum(gaps, CLEARANCE_SHOWN_M), frames).T),
        "shielded": np.logical_or.reduceat(flight.shielded, frames).T.astype(int),
        "skill": flight.skill[frames].T.astype(int),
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
    }


def _outcome(flight: Flight, score: Score) -> str:
    if score.success:
        who = "Every drone" if score.drones == len(flight.fleet.drones) else "Every drone without a fault"
        return (
            f"{who} arrived in {score.time_s:.1f} s." if score.drones else "Every drone had a fault, and none failed."
        )
    sentences = []
    for cause in score.causes:
        ids = sorted(flight.fleet.drones[drone].id for drone, found in score.failures if found == cause)
        sentences.append(f"Drone{'s' * (len(ids) > 1)} {', '.join(map(str, ids))} {CAUSE_WORDS[cause]}.")
    return " ".join(sentences)


def _contact(flight: Flight, contact: Contact) -> dict[str, float]:
    """The tick at which the two bodies were nearest, and where the drone was."""
    path = flight.position[:, contact.drone]
    if contact.kind == "ground":
        apart = -path[:, 2]
    elif contact.kind == "tree":
        apart = np.linalg.norm(path[:, :2] - flight.course.trees[contact.other, :2], axis=1)
    else:
        apart = np.linalg.norm(path - flight.position[:, contact.other], axis=1)
    tick = int(apart.argmin())
    return {"time": tick * flight.dt_s, "north": float(path[tick, 0]), "east": float(path[tick, 1])}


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
