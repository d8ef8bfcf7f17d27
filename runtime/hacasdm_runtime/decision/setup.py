"""Filling the kernels' records from a fleet, a route and a fence."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.clearance import PAD_ROOM_M
from hacasdm_runtime.config.fleet import Fleet, Handling, VehicleClass
from hacasdm_runtime.geometry import Fence
from hacasdm_runtime.perception.distance_field import REACH_CELLS
from hacasdm_runtime.perception.range_image import sight_m
from hacasdm_runtime.perception.voxel_map import SIDE
from hacasdm_runtime.planning.route import Route
from hacasdm_runtime.rate import TICK_S
from hacasdm_runtime.safety.lease import LEAST_LEASE_M
from hacasdm_runtime.safety.plan import JERK_SHARE
from hacasdm_runtime.safety.tube import CALM_MARGIN_M, WIDEST_BOUND_M

CLIMB_MPS, CLIMB_MPS2, CLIMB_MPS3 = 1.0, 1.0, 10.0
USUAL_LINK_S = 0.1
ACCURACY_M = 0.03
LAG_S = 0.26
"""From deciding on a setpoint to flying it: the link's delay and the vehicle's own. A tuned bundle may say more."""
PAD_CLEARANCE_M = 1.0
"""From the middle of a pad to the nearest obstacle. A large drone needs more."""
CELL_STEP_M = 0.05
FINEST_CELL_M = 0.1


class Response(NamedTuple):
    """How a vehicle follows its reference, as `safety.plan` models it. The defaults are between the two autopilots'."""

    delay_s: float = 0.095
    """By which it trails the position of its reference, on a link that takes `USUAL_LINK_S`."""
    overrun_s: float = 0.1
    quick_s: float = 0.2
    """After a change of speed, it runs wide with this time constant, and is pulled back with the next."""
    slow_s: float = 3.0


UNKNOWN_RESPONSE = Response()


def configure(
    states: NDArray,
    maps: NDArray,
    teams: NDArray,
    pairs: NDArray,
    fleet: Fleet,
    route: Route,
    handling: Mapping[str, Handling],
    *,
    thinnest_m: float,
    shield: bool,
    sharing: bool,
    indices: Sequence[int] | None = None,
) -> None:
    """Set up a row of each array of zeros for each drone at `indices`, or else for the whole fleet."""
    everyone = list(map(fleet.held_to(handling).vehicle, range(len(fleet.drones))))
    own = np.arange(len(everyone)) if indices is None else np.array(indices)
    vehicles = [everyone[index] for index in own]
    lags = {name: held.lag_s for name, held in handling.items()}
    states["index"], states["shield"], states["sharing"] = own, shield, sharing
    states["planar"] = [not vehicle.camera.vertical_view_deg for vehicle in vehicles]
    limits = states["limits"]
    limits["speed"] = [vehicle.speed_mps for vehicle in vehicles]
    limits["accel"] = [vehicle.accel_mps2 for vehicle in vehicles]
    limits["jerk"] = [vehicle.jerk_mps3 for vehicle in vehicles]
    limits["yaw_rate"] = [math.radians(vehicle.yaw_rate_dps) for vehicle in vehicles]
    limits["lag"] = [lags.get(fleet.drones[index].vehicle_class, LAG_S) for index in own]
    limits["team_speed"] = min(vehicle.speed_mps for vehicle in everyone)
    limits["climb"], limits["accuracy"] = np.minimum(CLIMB_MPS, 0.7 * limits["speed"]), ACCURACY_M
    limits["climb_accel"], limits["climb_jerk"] = CLIMB_MPS2, CLIMB_MPS3
    _expect(limits, UNKNOWN_RESPONSE, 0.0)
    limits["below"], limits["above"] = route.below_m, route.above_m
    states["rated"] = limits
    radii, guards = np.array([vehicle.radius_m for vehicle in everyone]), states["guard"]
    guards["index"], guards["time"], guards["tube"]["hull"] = own, -math.inf, radii[own]
    states["pad_radius"], maps["cell"] = (
        np.maximum(PAD_CLEARANCE_M, radii[own] + PAD_ROOM_M),
        list(map(cell_m, vehicles)),
    )
    teams["slot"], teams["radius"] = route.slots, radii
    cameras = [vehicle.camera for vehicle in everyone]
    teams["sight"] = [sight_m(lens.range_m, math.radians(lens.thinnest_deg), thinnest_m) for lens in cameras]

    # The one in front makes a pair's offers, so that the room which it leaves reaches the other soonest.
    order = np.argsort(np.argsort(-fleet.slots()[:, 0].round(2), kind="stable"))
    pairs["offers"], pairs["offer"]["to"] = order[own, None] < order, -1
    pads, unheard = route.start_slots(), pairs["heard"]
    unheard["origin"], unheard["radius"], unheard["lease_radius"] = pads[:, 0] + 1j * pads[:, 1], radii, LEAST_LEASE_M


def stopping_m(vehicle: VehicleClass, speed_mps: float) -> float:
    return speed_mps * (TICK_S + 0.5 * vehicle.accel_mps2 / (JERK_SHARE * vehicle.jerk_mps3)) + speed_mps**2 / (
        2 * vehicle.accel_mps2
    )


def cell_m(vehicle: VehicleClass) -> float:
    """The finest cells at which a class's map holds its stop from top speed, and its distance field its tube."""
    stop_m = min(stopping_m(vehicle, vehicle.speed_mps), vehicle.camera.range_m) + vehicle.radius_m + 2 * CALM_MARGIN_M
    needed_m = max(stop_m / (0.4 * SIDE), (vehicle.radius_m + WIDEST_BOUND_M) / (REACH_CELLS - 4), FINEST_CELL_M)
    return round(CELL_STEP_M * math.ceil(needed_m / CELL_STEP_M - 1e-6), 2)


def sighted_speed(vehicle: VehicleClass, sight_m: float) -> float:
    """Roughly how fast a class flies in the open, if it can be sure of no more than `sight_m` ahead."""
    room_m = max(sight_m - vehicle.radius_m - CALM_MARGIN_M - 2 * cell_m(vehicle), 0.0)
    lost = vehicle.accel_mps2 * (2 * LAG_S + vehicle.camera.latency_s)
    return min(math.sqrt(lost**2 + 2 * vehicle.accel_mps2 * room_m) - lost, vehicle.speed_mps)


def rate(
    state: np.void,
    vehicle: VehicleClass,
    speed_mps: float = math.inf,
    accel_mps2: float = math.inf,
    jerk_mps3: float = math.inf,
    yaw_rate_rps: float = math.inf,
    climb_mps: float = math.inf,
    climb_accel_mps2: float = math.inf,
    climb_jerk_mps3: float = math.inf,
    response: Response = UNKNOWN_RESPONSE,
    link_delay_s: float = USUAL_LINK_S,
) -> None:
    """Keep a drone within its autopilot's limits where they are below its class's, and slower to match.

    A link that takes longer than its bundle allows for slows it too. Plans allow for the longer of the two.
    """
    late_s = link_delay_s - USUAL_LINK_S
    state["limits"]["lag"] = max(state["rated"]["lag"], LAG_S + late_s)
    _expect(state["limits"], response, state["limits"]["lag"] - LAG_S if state["rated"]["lag"] > LAG_S else late_s)
    unplanned_s = state["limits"]["lag"] - state["rated"]["lag"]
    accel, jerk = min(vehicle.accel_mps2, accel_mps2), min(vehicle.jerk_mps3, jerk_mps3)
    speed = min(safe_speed(vehicle, accel, jerk, LAG_S + unplanned_s), speed_mps)
    for limits in (state["rated"], state["limits"]):
        limits["speed"], limits["accel"], limits["jerk"] = speed, accel, jerk
        limits["yaw_rate"] = min(math.radians(vehicle.yaw_rate_dps), yaw_rate_rps)
        limits["climb"] = min(CLIMB_MPS, climb_mps, 0.7 * speed)
        limits["climb_accel"], limits["climb_jerk"] = (
            min(CLIMB_MPS2, climb_accel_mps2),
            min(CLIMB_MPS3, climb_jerk_mps3),
        )


def _expect(limits: NDArray, response: Response, late_s: float) -> None:
    limits["delay"], limits["overrun"] = response.delay_s + late_s, response.overrun_s
    limits["quick_share"], limits["slow_share"] = TICK_S / response.quick_s, TICK_S / response.slow_s


def fence_edges(fence: Fence) -> NDArray[np.complex128]:
    """A row for each edge, with its two ends."""
    rings = [ring[:, 0] + 1j * ring[:, 1] for ring in fence]
    edges = np.vstack([np.empty((0, 2), complex), *(np.column_stack([ring, np.roll(ring, -1)]) for ring in rings)])
    return np.ascontiguousarray(edges[edges[:, 0] != edges[:, 1]])


def safe_speed(vehicle: VehicleClass, accel_mps2: float, jerk_mps3: float, lag_s: float = LAG_S) -> float:
    """The speed from which a vehicle held to lower limits stops in the distance that its class does from top speed."""
    top = vehicle.speed_mps
    distance = top * (LAG_S + vehicle.accel_mps2 / vehicle.jerk_mps3) + top**2 / (2 * vehicle.accel_mps2)
    lost = accel_mps2 * (lag_s + accel_mps2 / jerk_mps3)
    return min(math.sqrt(lost**2 + 2 * accel_mps2 * distance) - lost, top)
