"""One flight as the plain data that the report's scripts draw."""

import math
from typing import Any

import numpy as np

from hacasdm_sitl.report.packing import rounded
from hacasdm_sitl.report.scene import describe_scene
from hacasdm_sitl.report.timeline import timeline
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.scoring.incidents import clearance
from hacasdm_sitl.scoring.metrics import Score, intended_slots
from hacasdm_sitl.scoring.paths import spread_about_mean

MAX_FRAMES = 1200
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
        **describe_scene(flight),
        "fence": [rounded(ring) for ring in flight.course.fence],
        "route": rounded(route.waypoints),
        "goals": rounded(route.goal_slots()),
        "events": timeline(flight, score),
        "north": rounded(whole.position[frames, :, 0].T),
        "east": rounded(whole.position[frames, :, 1].T),
        "height": rounded(-whole.position[frames, :, 2].T),
        "yaw": rounded(np.unwrap(whole.yaw, axis=0)[frames].T),
        "lean": rounded(whole.tilt[frames].T, 2),
        "error": rounded(np.fmax.reduceat(error, frames).T),
        "clearance": rounded(np.minimum.reduceat(np.minimum(gaps, CLEARANCE_SHOWN_M), frames).T),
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
        "verticalView": math.radians(vehicle.camera.vertical_view_deg),
        "range": flight.course.conditions.camera_range_m.get(drone.vehicle_class, vehicle.camera.range_m),
        "faulted": index not in flight.healthy,
        "measured": index in flight.measured,
    }
