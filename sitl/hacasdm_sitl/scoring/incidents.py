"""What went wrong in a flight, and when: its contacts and breaches."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.planning.formation import ARRIVAL_M
from hacasdm_sitl.scoring.contact import drone_gaps, tree_gaps
from hacasdm_sitl.scoring.flight import Contact, Flight
from hacasdm_sitl.scoring.paths import arrival, first_crossing, leaves_band

_GROUNDED_M = 0.3


class Incident(NamedTuple):
    """The first moment of a contact or a breach, or the last at which a drone could have arrived."""

    time_s: float
    """From the start of the route."""
    drone: int
    cause: str
    """One of `metrics.CAUSES`."""
    other: int = 0
    """As in a `Contact`."""

    @property
    def drones(self) -> tuple[int, ...]:
        """Everyone in it."""
        return (self.drone, self.other) if self.cause == "drone" else (self.drone,)


def clearance(flight: Flight, reach_m: float) -> tuple[np.ndarray, frozenset[Contact]]:
    """Each drone's least gap to a trunk or drone at each tick of `flight.whole`, up to `reach_m`, and every contact."""
    position, radii = np.ascontiguousarray(flight.whole.position, np.float64), flight.radii_m
    trees = np.ascontiguousarray(flight.course.trees, np.float64).reshape(-1, 3)
    to_trees, hit_trees = tree_gaps(position, radii, trees, reach_m)
    to_drones, hit_drones = drone_gaps(position, radii)
    contacts = {Contact(drone, "tree", tree) for drone, tree in hit_trees}
    contacts |= {Contact(a, "drone", b) for a, b in np.argwhere(hit_drones).tolist()}
    for contact in flight.contacts:
        if contact.kind != "ground" or contact.drone in flight.healthy:  # the others may land
            contacts.add(_in_order(contact))
    return np.minimum(to_trees, to_drones), frozenset(contacts)


def first_touches(flight: Flight, contacts: Iterable[Contact]) -> Iterator[Incident]:
    """When each contact began: by the paths or by the physics engine, whichever saw it first.

    One that neither has timed is put at the closest approach.
    """
    position = np.asarray(flight.whole.position, np.float64)
    reported_s = {_in_order(contact): time_s for contact, time_s in flight.contact_times_s.items()}
    for contact in contacts:
        offset, radii_m = _offset(flight, position, contact)
        tick, _ = arrival(offset * (ARRIVAL_M / radii_m), np.zeros(3), 0)  # a touch is an arrival, scaled to the radii
        time_s = min(_seconds(flight, tick), reported_s.get(contact, math.inf))
        if math.isinf(time_s):
            time_s = _seconds(flight, float(np.linalg.norm(offset, axis=1).argmin()))
        yield Incident(time_s, *contact)


def breaches(flight: Flight, slots: np.ndarray) -> Iterator[Incident]:
    """Each drone's first crossing of a fence, and each healthy one's of the band about its `slots` [T, healthy, 3]."""
    route, whole = flight.course.route, np.ascontiguousarray(flight.whole.position, np.float64)
    rings = [np.ascontiguousarray(ring, np.float64) for ring in flight.course.fence]
    for drone in range(whole.shape[1]):
        tick = min((first_crossing(whole[:, drone], ring) for ring in rings), default=math.inf)
        if math.isfinite(tick):
            yield Incident(_seconds(flight, tick), drone, "fence")
    position, waypoints = (np.ascontiguousarray(points, np.float64) for points in (flight.position, route.waypoints))
    for place, drone in enumerate(flight.healthy):
        left = leaves_band(position[:, drone], slots[:, place], waypoints, float(route.below_m), float(route.above_m))
        for cause, tick in zip(("floor", "ceiling"), left, strict=True):
            if math.isfinite(tick) and -position[:, drone, 2].min() > _GROUNDED_M:  # else it never took off
                yield Incident(tick * flight.dt_s, drone, cause)


def _in_order(contact: Contact) -> Contact:
    drone, kind, other = contact
    return Contact(other, kind, drone) if kind == "drone" and other < drone else contact


def _offset(flight: Flight, position: np.ndarray, contact: Contact) -> tuple[np.ndarray, float]:
    """From the other body to the drone at each tick [T, 3], and the distance at which they touch."""
    path, radii_m = position[:, contact.drone], flight.radii_m
    if contact.kind == "drone":
        return path - position[:, contact.other], radii_m[contact.drone] + radii_m[contact.other]
    if contact.kind == "tree":
        north, east, radius_m = flight.course.trees[contact.other]
        return (path - (north, east, 0)) * (1, 1, 0), radii_m[contact.drone] + radius_m
    above = path * (0, 0, 1)
    above[: flight.takeoff_ticks] = above[flight.takeoff_ticks]  # standing on the pad is no contact
    return above, radii_m[contact.drone]


def _seconds(flight: Flight, whole_tick: float) -> float:
    return (whole_tick - flight.takeoff_ticks) * flight.dt_s
