"""What went wrong in a flight, and when: its contacts and breaches."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.planning.formation import ARRIVAL_M
from hacasdm_sitl.scoring.contact import drone_gaps, ground_gaps, solid_gaps
from hacasdm_sitl.scoring.flight import SOLID_KINDS, Contact, Flight
from hacasdm_sitl.scoring.paths import arrival, first_crossing, leaves_band

_GROUNDED_M = 0.3
_LANDING_DRIFT_MPS, _LANDING_SINK_MPS = 1.0, 2.0  # a touchdown that is faster sideways, or downward, is a crash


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


def clearance(flight: Flight, reach_m: float) -> tuple[np.ndarray, dict[Contact, float]]:
    """Each drone's least gap to anything at each tick of `flight.whole`, and when each contact began, in ticks.

    Gaps to solids are exact up to `reach_m`. A contact that only the physics engine saw is at infinity.
    """
    position, radii = np.ascontiguousarray(flight.whole.position, np.float64), flight.radii_m
    to_solids, touches = solid_gaps(position, radii, flight.course.scene, reach_m)
    to_drones, hit_drones = drone_gaps(position, radii)
    to_ground, began = _ground(flight, position)
    for tick, drone, layer, index in touches:
        began.setdefault(Contact(drone, SOLID_KINDS[layer], index), tick)
    for a, b in np.argwhere(hit_drones).tolist():
        offset = (position[:, a] - position[:, b]) * (ARRIVAL_M / (radii[a] + radii[b]))
        tick, _ = arrival(offset, np.zeros(3), 0)  # a touch is an arrival, scaled to the radii
        began[Contact(a, "drone", b)] = tick if math.isfinite(tick) else float(to_drones[:, a].argmin())
    for contact in flight.contacts:
        if contact.kind != "ground" or contact.drone in flight.healthy:  # the others may land
            began.setdefault(_in_order(contact), math.inf)
    return np.minimum(np.minimum(to_solids, to_drones), to_ground), began


def first_touches(flight: Flight, began: Mapping[Contact, float], gaps: np.ndarray) -> Iterator[Incident]:
    """The contacts of `clearance`, timed by the paths or by the physics engine, whichever saw each first.

    One that neither has timed is put at the drone's least gap.
    """
    reported_s = {_in_order(contact): time_s for contact, time_s in flight.contact_times_s.items()}
    for contact, tick in began.items():
        time_s = min(_seconds(flight, tick), reported_s.get(contact, math.inf))
        if math.isinf(time_s):
            time_s = _seconds(flight, float(gaps[:, contact.drone].argmin()))
        yield Incident(time_s, *contact)


def breaches(flight: Flight, slots: np.ndarray) -> Iterator[Incident]:
    """Each drone's first crossing of a fence, and each healthy one's of the band about its `slots` [T, healthy, 3]."""
    route, whole = flight.course.route, np.ascontiguousarray(flight.whole.position, np.float64)
    rings = [np.ascontiguousarray(ring, np.float64) for ring in flight.course.fence]
    for drone in range(whole.shape[1]):
        tick = min((first_crossing(whole[:, drone], ring) for ring in rings), default=math.inf)
        if math.isfinite(tick):
            yield Incident(_seconds(flight, tick), drone, "fence")
    position, waypoints = (
        np.ascontiguousarray(points, np.float64)
        for points in (flight.course.as_routed(flight.position), route.waypoints)
    )
    for place, drone in enumerate(flight.healthy):
        left = leaves_band(position[:, drone], slots[:, place], waypoints, float(route.below_m), float(route.above_m))
        for cause, tick in zip(("floor", "ceiling"), left, strict=True):
            if math.isfinite(tick) and -position[:, drone, 2].min() > _GROUNDED_M:  # else it never took off
                yield Incident(tick * flight.dt_s, drone, cause)


def _in_order(contact: Contact) -> Contact:
    drone, kind, other = contact
    return Contact(other, kind, drone) if kind == "drone" and other < drone else contact


def _ground(flight: Flight, position: np.ndarray) -> tuple[np.ndarray, dict[Contact, float]]:
    """Gaps to the ground [T, N] while each drone should be off it, else infinity; and when each flew into it."""
    gaps = ground_gaps(position, flight.radii_m, flight.course.scene)
    aloft = np.zeros(gaps.shape, bool)
    aloft[flight.takeoff_ticks :][: len(flight.position), flight.healthy] = True
    for time_s, drone, text, kind in flight.events:
        if kind == "phase" and text.startswith("landing"):
            aloft[max(math.ceil(time_s / flight.dt_s) + flight.takeoff_ticks, 0) :, drone] = False
    aloft &= np.logical_or.accumulate(gaps > 0)  # it may never have left its pad
    began: dict[Contact, float] = {}
    for tick, drone in np.argwhere((gaps[:-1] > 0) & (gaps[1:] <= 0)).tolist():
        north, east, down = (position[tick + 1, drone] - position[tick, drone]) / flight.dt_s
        crashed = math.hypot(north, east) > _LANDING_DRIFT_MPS or down > _LANDING_SINK_MPS
        if aloft[tick + 1, drone] or (crashed and drone not in flight.uncontrolled):
            before, after = gaps[tick : tick + 2, drone]
            began.setdefault(Contact(drone, "ground"), tick + float(before / (before - after)))
    return np.where(aloft, gaps, np.inf), began


def _seconds(flight: Flight, whole_tick: float) -> float:
    return (whole_tick - flight.takeoff_ticks) * flight.dt_s
