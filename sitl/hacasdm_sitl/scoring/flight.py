"""The record of one episode, as both simulators hand it to the metrics and the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_sitl.world.courses import Course

ContactKind = Literal["tree", "limb", "wall", "scan", "drone", "ground"]
SOLID_KINDS: tuple[ContactKind, ...] = ("tree", "limb", "wall", "scan")
"""Of each of a scene's layers."""


class Contact(NamedTuple):
    """Two bodies that touched. Between two drones, either may come first."""

    drone: int
    """An index into `fleet.drones`."""
    kind: ContactKind
    other: int = 0
    """An index into `course.trees`, `course.limbs`, `course.blocks` or `fleet.drones`. A scan is one body."""


class FlightEvent(NamedTuple):
    """Something that happened to a drone, for the report's timeline."""

    time_s: float
    """From the first tick of `Flight.position`; negative for what came before it."""
    drone: int
    """An index into `fleet.drones`."""
    text: str
    kind: Literal["phase", "fault", "contact", "breach", "failure", "note"] = "phase"
    """A `phase` says what the drone is doing until its next one."""


class Mapped(NamedTuple):
    """What one drone had mapped as occupied at one moment, for the report's 3-D view."""

    time_s: float
    """On the clock of `FlightEvent.time_s`."""
    drone: int
    """An index into `fleet.drones`."""
    voxels: np.ndarray
    """[N, 3] float32 centres of the occupied cells: north, east, down in metres."""


class Track(NamedTuple):
    """A stretch of a flight. Each field is as in `Flight`."""

    position: np.ndarray
    tilt: np.ndarray
    yaw: np.ndarray
    shielded: np.ndarray
    skill: np.ndarray


@dataclass(frozen=True, eq=False)
class Flight:
    """The true state of N drones at T ticks, from the start of the route."""

    course: Course
    fleet: Fleet
    dt_s: float
    position: np.ndarray
    """[T, N, 3] north, east, down in metres."""
    tilt: np.ndarray
    """[T, N, 2] lean to the north and to the east, in radians."""
    yaw: np.ndarray
    """[T, N] radians clockwise from north."""
    shielded: np.ndarray
    """[T, N] whether the shield changed that decision by over 0.1 m/s."""
    skill: np.ndarray
    """[T, N] the skill in use; negative where there is none."""
    contacts: frozenset[Contact] = frozenset()
    """What a physics engine reported. They count beside those found from `position`."""
    excused: frozenset[int] = frozenset()
    """Drones with an injected fault. They may land and need not arrive, but must still touch nothing."""
    uncontrolled: frozenset[int] = frozenset()
    """Drones whose agent lost control or its position: excused, and what they alone hit does not fail the team."""
    events: tuple[FlightEvent, ...] = ()
    """Changes of phase, faults and remarks. The report adds the contacts and breaches."""
    contact_times_s: Mapping[Contact, float] = field(default_factory=dict)
    """When the physics engine first reported each of `contacts`, on the clock of `events`."""
    takeoff: Track | None = None
    """The ticks before the route. They and those of `landing` count for contacts and the fence, and nothing else."""
    landing: Track | None = None
    """The ticks after the route."""
    not_landed: frozenset[int] = frozenset()
    """Drones that had to land and disarm at the end, and did not."""
    mapped: tuple[Mapped, ...] = ()
    """Snapshots of a drone's map, about one a second. Only the report reads them."""
    invariant_breaks: int = 0
    """How often a drone found that its committed plan was no longer safe, over all drones."""

    @property
    def whole(self) -> Track:
        """Take-off, route and landing, as far as they were recorded."""
        route = Track(self.position, self.tilt, self.yaw, self.shielded, self.skill)
        parts = [part for part in (self.takeoff, route, self.landing) if part]
        return Track(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else route

    @property
    def takeoff_ticks(self) -> int:
        """The tick of `whole` at which the route starts."""
        return len(self.takeoff.position) if self.takeoff else 0

    @property
    def healthy(self) -> list[int]:
        """The drones without a fault."""
        return [index for index in range(len(self.fleet.drones)) if index not in self.excused | self.uncontrolled]

    @property
    def measured(self) -> list[int]:
        """The drones that must arrive, and whose formation and paths are measured: the healthy, or all if none is."""
        return self.healthy or list(range(len(self.fleet.drones)))

    @property
    def radii_m(self) -> np.ndarray:
        """[N] each drone's radius."""
        return np.array([self.fleet.vehicle(index).radius_m for index in range(len(self.fleet.drones))])
