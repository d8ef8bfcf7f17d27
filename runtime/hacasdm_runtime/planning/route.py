"""A route as the kernels fly it: a table of formation poses, evenly spaced by how far the busiest slot moves."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.planning.formation import MEMBER, ROW_M, follow_flight

LONGEST_ROUTE_M = 200_000.0
CLIMB_MPS = 0.8
"""Routes are flown slowly enough to climb and descend no faster than this."""
TURN_MPS2 = 1.5
BRAKING_MPS2 = 1.5
HOME_M = 2.0
"""A route that ends this near its start ends with a turn on the spot, which puts each drone over its own pad."""
_FASTEST_MPS = 50.0
_FINE_RAD = 0.02
_FINE_M = 0.1
_ROUNDING_M = 1.0


class Route:
    """The polyline that the formation's centre follows, with a height band about it.

    `waypoints` are north-east-down, the first over the pads at flying height. The formation, whose `slots` are metres
    along and across, turns with the route. `speeds_mps` caps each leg.
    """

    def __init__(
        self,
        waypoints: ArrayLike,
        slots: ArrayLike,
        below_m: float = 2.0,
        above_m: float = 2.0,
        speeds_mps: ArrayLike | None = None,
    ) -> None:
        self.waypoints = np.array(waypoints, float).reshape(-1, 3)
        self.slots = np.array(slots, float).reshape(-1, 2)
        self.below_m, self.above_m = below_m, above_m
        self.speeds_mps = None if speeds_mps is None else np.array(speeds_mps, float)
        legs = np.linalg.norm(np.diff(self.waypoints, axis=0), axis=1)
        self.length_m = float(legs.sum())
        if not 0.5 <= self.length_m <= LONGEST_ROUTE_M:
            raise InputError(f"a route must be 0.5 m to {LONGEST_ROUTE_M / 1000:.0f} km long, not {self.length_m:g} m")
        speeds = _FASTEST_MPS if self.speeds_mps is None else np.minimum(self.speeds_mps, _FASTEST_MPS)
        self.table = _tabulate(self.waypoints, legs, self.slots, np.broadcast_to(speeds, legs.shape))
        """Rows of north, east, down, cosine and sine of the heading, and top speed, `ROW_M` apart."""

    @property
    def start_heading(self) -> float:
        return math.atan2(self.table[0, 4], self.table[0, 3])

    def start_slots(self) -> NDArray[np.float64]:
        return self._slots_at(0)

    def goal_slots(self) -> NDArray[np.float64]:
        return self._slots_at(-1)

    def follow(self, positions: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For a flight's positions [time, drone, 3]: where each slot was meant to be, and the progress from 0 to 1."""
        positions = np.ascontiguousarray(positions, float)
        team = np.zeros(len(self.slots), MEMBER)
        team["slot"], team["counted"] = self.slots, True
        slots, progress = np.empty_like(positions), np.empty(len(positions))
        follow_flight(self.table, team, positions, slots, progress)
        return slots, progress / ((len(self.table) - 1) * ROW_M)

    def _slots_at(self, row: int) -> NDArray[np.float64]:
        cos, sin = self.table[row, 3:5]
        return self.table[row, :3] + self.slots @ np.array([[cos, sin, 0], [-sin, cos, 0]])


def _tabulate(waypoints: NDArray, legs: NDArray, slots: NDArray, speeds: NDArray) -> NDArray[np.float64]:
    marks = np.concatenate([[0.0], np.cumsum(legs)])
    fine = np.linspace(0, marks[-1], math.ceil(marks[-1] / _FINE_M) + 1)
    leg = np.clip(np.searchsorted(marks, fine, "right") - 1, 0, len(legs) - 1)
    centre = np.stack([_smooth(np.interp(fine, marks, axis), _ROUNDING_M) for axis in waypoints.T], axis=1)
    span = float(np.linalg.norm(slots, axis=1).max())
    heading = _smooth(_leg_headings(waypoints)[leg], max(1.5, 1.5 * span))
    if span and math.dist(waypoints[0, :2], waypoints[-1, :2]) < HOME_M:
        turn = _turn_home(heading)
        centre, leg = np.pad(centre, ((0, len(turn)), (0, 0)), "edge"), np.pad(leg, (0, len(turn)), "edge")
        heading = np.concatenate([heading, turn])

    facing = np.exp(1j * heading)
    places = np.append(slots[:, 0] + 1j * slots[:, 1], 0)
    shift, swing, sink = np.diff(centre[:, 0] + 1j * centre[:, 1]), np.diff(facing), np.diff(centre[:, 2])
    busiest = np.zeros(len(shift))
    for place in places:
        busiest = np.maximum(busiest, np.abs(shift + swing * place))
    travelled = np.concatenate([[0.0], np.cumsum(np.hypot(busiest, sink) + 1e-9)])
    even = np.linspace(0, travelled[-1], max(round(travelled[-1] / ROW_M), 4) + 1)
    north, east, down, heading, speed = (np.interp(even, travelled, row) for row in (*centre.T, heading, speeds[leg]))

    bend = np.hypot(np.gradient(np.gradient(north)), np.gradient(np.gradient(east)))
    bend = (bend + span * np.gradient(heading) ** 2) / ROW_M**2
    speed = np.minimum(speed, np.sqrt(TURN_MPS2 / np.maximum(bend, 1e-6)))
    speed = np.minimum(speed, CLIMB_MPS * ROW_M / np.maximum(np.abs(np.gradient(down)), 1e-6))
    speed[-1] = min(speed[-1], 2.0)  # the last metres are the formation kernel's
    gained = 2 * BRAKING_MPS2 * even
    speed = np.sqrt(np.minimum.accumulate((speed**2 + gained)[::-1])[::-1] - gained)
    return np.stack([north, east, down, np.cos(heading), np.sin(heading), speed], axis=1)


def _turn_home(heading: NDArray) -> NDArray[np.float64]:
    """The headings that take the last of these back to the first, by the shorter way."""
    angle = math.remainder(heading[0] - heading[-1], math.tau)
    return heading[-1] + np.linspace(0, angle, math.ceil(abs(angle) / _FINE_RAD) + 1)[1:]


def _leg_headings(waypoints: NDArray) -> NDArray[np.float64]:
    """Unwrapped headings. A vertical leg keeps the heading before it, or takes the first there is."""
    north, east, _ = np.diff(waypoints, axis=0).T
    level = np.flatnonzero(np.hypot(north, east) > 0.2)
    if not len(level):
        return np.zeros(len(north))
    source = level[np.maximum(np.searchsorted(level, np.arange(len(north)), "right") - 1, 0)]
    return np.unwrap(np.arctan2(east, north)[source])


def _smooth(values: NDArray, half_width_m: float) -> NDArray[np.float64]:
    """A moving average that leaves both ends where they are."""
    half = min(round(half_width_m / _FINE_M), len(values) - 1)
    padded = np.pad(values, half, mode="reflect", reflect_type="odd")
    return np.convolve(padded, np.full(2 * half + 1, 1 / (2 * half + 1)), "valid")
