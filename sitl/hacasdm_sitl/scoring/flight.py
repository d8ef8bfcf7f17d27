"""The record of one episode, as both simulators hand it to the metrics and the report."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_sitl.world.courses import Course


class Contact(NamedTuple):
    """Two bodies that touched. Between two drones, either may come first."""

    drone: int
    """An index into `fleet.drones`."""
    kind: Literal["tree", "drone", "ground"]
    other: int = 0
    """An index into `course.trees` or `fleet.drones`."""


class FlightEvent(NamedTuple):
    """Something that happened to a drone, for the report's timeline."""

    time_s: float
    """From the first tick of `Flight.position`; negative for what came before it."""
    drone: int
    """An index into `fleet.drones`."""
    text: str
    kind: Literal["phase", "fault", "contact", "breach", "note"] = "phase"
    """A `phase` says what the drone is doing until its next one."""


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

    @property
    def healthy(self) -> list[int]:
        """The drones that must arrive."""
        return [index for index in range(len(self.fleet.drones)) if index not in self.excused | self.uncontrolled]

    @property
    def measured(self) -> list[int]:
        """The drones whose formation and paths are measured: the healthy, or all if none is."""
        return self.healthy or list(range(len(self.fleet.drones)))

    @property
    def radii_m(self) -> np.ndarray:
        """[N] each drone's radius."""
        return np.array([self.fleet.vehicle(index).radius_m for index in range(len(self.fleet.drones))])
