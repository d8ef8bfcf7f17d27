"""Filling the kernels' records from a fleet, a route and a fence."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.fleet import Fleet, Handling, VehicleClass
from hacasdm_runtime.decision.reference import DELAY_S, LAG_S
from hacasdm_runtime.geometry import Fence
from hacasdm_runtime.planning.route import Route

CLIMB_MPS, CLIMB_MPS2, CLIMB_MPS3 = 1.0, 1.0, 10.0
USUAL_LINK_S = 0.1
ACCURACY_M = 0.03
COAST_S = 1.6
"""A tuned ArduCopter whose setpoints cease at 3 m/s stops in 4.6 m."""


def configure(
    minds: NDArray,
    teams: NDArray,
    fleet: Fleet,
    route: Route,
    handling: Mapping[str, Handling],
    *,
    thinnest_m: float,
    shield: bool,
    sharing: bool,
) -> None:
    """Set up `minds[i]` and `teams[i]` as the drone at index `i` of the fleet."""
    vehicles = list(map(fleet.held_to(handling).vehicle, range(len(fleet.drones))))
    lags = {name: held.lag_s for name, held in handling.items()}
    minds["index"], minds["shield"], minds["sharing"] = np.arange(len(vehicles)), shield, sharing
    limits = minds["limits"]
    limits["speed"] = [vehicle.speed_mps for vehicle in vehicles]
    limits["accel"] = [vehicle.accel_mps2 for vehicle in vehicles]
    limits["jerk"] = [vehicle.jerk_mps3 for vehicle in vehicles]
    limits["yaw_rate"] = [math.radians(vehicle.yaw_rate_dps) for vehicle in vehicles]
    limits["lag"] = [lags.get(drone.vehicle_class, LAG_S) for drone in fleet.drones]
    limits["team_speed"], limits["climb"] = limits["speed"].min(), np.minimum(CLIMB_MPS, 0.7 * limits["speed"])
    limits["accuracy"], limits["coast_s"], limits["thinnest"] = ACCURACY_M, COAST_S, thinnest_m
    limits["climb_accel"], limits["climb_jerk"], limits["delay"] = CLIMB_MPS2, CLIMB_MPS3, DELAY_S
    limits["below"], limits["above"] = route.below_m, route.above_m
    minds["rated"] = limits
    teams["slot"] = route.slots
    teams["radius"] = [vehicle.radius_m for vehicle in vehicles]
    teams["thinnest_rad"] = [math.radians(vehicle.camera.thinnest_deg) for vehicle in vehicles]


def rate(
    mind: np.void,
    vehicle: VehicleClass,
    speed_mps: float = math.inf,
    accel_mps2: float = math.inf,
    jerk_mps3: float = math.inf,
    yaw_rate_rps: float = math.inf,
    climb_mps: float = math.inf,
    climb_accel_mps2: float = math.inf,
    climb_jerk_mps3: float = math.inf,
    link_delay_s: float = USUAL_LINK_S,
) -> None:
    """Keep a drone within its autopilot's limits where they are below its class's, and slower to match.

    A link that takes longer than its bundle allows for slows it too.
    """
    late_s = link_delay_s - USUAL_LINK_S
    mind["limits"]["delay"], mind["limits"]["lag"] = DELAY_S + late_s, max(mind["rated"]["lag"], LAG_S + late_s)
    unplanned_s = mind["limits"]["lag"] - mind["rated"]["lag"]
    accel, jerk = min(vehicle.accel_mps2, accel_mps2), min(vehicle.jerk_mps3, jerk_mps3)
    speed = min(safe_speed(vehicle, accel, jerk, LAG_S + unplanned_s), speed_mps)
    for limits in (mind["rated"], mind["limits"]):
        limits["speed"], limits["accel"], limits["jerk"] = speed, accel, jerk
        limits["yaw_rate"] = min(math.radians(vehicle.yaw_rate_dps), yaw_rate_rps)
        limits["climb"] = min(CLIMB_MPS, climb_mps, 0.7 * speed)
        limits["climb_accel"], limits["climb_jerk"] = (
            min(CLIMB_MPS2, climb_accel_mps2),
            min(CLIMB_MPS3, climb_jerk_mps3),
        )


def fence_edges(fence: Fence) -> NDArray[np.float64]:
    """A row for each edge: north and east of one end, then north and east to the other."""
    edges = np.vstack([np.empty((0, 4)), *(np.hstack([ring, np.roll(ring, -1, axis=0) - ring]) for ring in fence)])
    return np.ascontiguousarray(edges[edges[:, 2:].any(axis=1)])


def safe_speed(vehicle: VehicleClass, accel_mps2: float, jerk_mps3: float, lag_s: float = LAG_S) -> float:
    """The speed from which a vehicle held to lower limits stops in the distance that its class does from top speed."""
    top = vehicle.speed_mps
    distance = top * (LAG_S + vehicle.accel_mps2 / vehicle.jerk_mps3) + top**2 / (2 * vehicle.accel_mps2)
    lost = accel_mps2 * (lag_s + accel_mps2 / jerk_mps3)
    return min(math.sqrt(lost**2 + 2 * accel_mps2 * distance) - lost, top)
