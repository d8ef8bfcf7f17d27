"""What the edge remembers of each drone: its last status, its last known place, and this flight's track.

Times are Unix times in seconds, so that they outlast a restart. Positions are north, east and down in metres.
"""

from math import dist

import msgspec
import numpy as np

from hacasdm_runtime.link.packets import Phase, Status, Vector
from hacasdm_runtime.operator.monitor import SILENCE_S, UNDER_WAY
from hacasdm_runtime.updates.stored import Stored

MAX_TRACK_POINTS = 1000
"""A track that reaches this many keeps every other point, and spaces the next ones twice as far."""

_TRACK_SPACING_M = 0.5  # more than a hovering drone wanders
_RECENT_FIXES = 16  # at three statuses a second, these reach back past `SILENCE_S`
_SETBACK_PCT = 5  # more of the route than a team loses by backing out of a dead end

Fix = tuple[float, float, float, float]
"""Time, north, east and down."""


class DroneHistory(msgspec.Struct):
    """One drone's past."""

    status: Status
    status_s: float
    flight_start_s: float  # it changes whenever the track begins again
    fixes: list[Fix] = []  # the latest, of which the last is its last known place
    track: list[tuple[float, float, float]] = []  # time, north and east
    spacing_m: float = _TRACK_SPACING_M

    def position_at(self, time_s: float) -> Vector:
        """Where it was at a recent moment, between its fixes."""
        times, *axes = zip(*self.fixes, strict=True)
        north, east, down = (round(float(np.interp(time_s, times, axis)), 3) for axis in axes)
        return north, east, down

    def clear_track(self, time_s: float) -> None:
        """Begin a flight."""
        self.flight_start_s, self.track, self.spacing_m = time_s, [], _TRACK_SPACING_M

    def add(self, status: Status, time_s: float) -> None:
        """Take in a status. A drone that is carried about leaves no track."""
        self.status, self.status_s = status, time_s
        if status.position is None:
            return
        self.fixes = [*self.fixes[1 - _RECENT_FIXES :], (time_s, *status.position)]
        north, east, _ = status.position
        if _is_flying(status) and (not self.track or dist(self.track[-1][1:], (north, east)) >= self.spacing_m):
            if len(self.track) >= MAX_TRACK_POINTS:
                self.track, self.spacing_m = self.track[::2], 2 * self.spacing_m
            self.track.append((time_s, round(north, 2), round(east, 2)))


class History(Stored, frozen=True):
    """The past of every drone that was heard, by id."""

    origin: Vector  # the site's latitude, longitude and altitude, without which the positions mean nothing
    drones: dict[int, DroneHistory] = msgspec.field(default_factory=dict)

    def add(self, drone_id: int, status: Status, time_s: float) -> None:
        """Take in a status that was sent at `time_s`. The first drone to take off clears every track."""
        time_s, past = round(time_s, 3), self.drones.get(drone_id)
        if _is_flying(status) and (past is None or _is_new_flight(past, status, time_s)):
            others = [other for other in self.drones.values() if other is not past]
            joins = any(_is_flying(other.status) and time_s - other.status_s < SILENCE_S for other in others)
            for cleared in filter(None, [past] if joins else [past, *others]):
                cleared.clear_track(time_s)
        if past is None:
            past = self.drones[drone_id] = DroneHistory(status, time_s, time_s)
        past.add(status, max(time_s, past.status_s))  # the link's estimate of the drone's clock may step back

    def common_moment(self, drone_ids: list[int], now_s: float) -> float:
        """The latest time by which each of these drones has told its position."""
        return min((self.drones[drone].fixes[-1][0] for drone in drone_ids), default=now_s)

    def latest_s(self) -> float:
        """The time of the newest status."""
        return max((past.status_s for past in self.drones.values()), default=0.0)


def _is_flying(status: Status) -> bool:
    return status.armed or status.phase in UNDER_WAY


def _is_new_flight(past: DroneHistory, status: Status, time_s: float) -> bool:
    """Whether a drone that flies has taken off since its last status, even if its landing went unheard."""
    last = past.status
    if not _is_flying(last) or Phase.ARMING <= status.phase <= Phase.CLIMBING < last.phase:
        return True
    set_back = status.phase in UNDER_WAY and status.progress_pct < last.progress_pct - _SETBACK_PCT
    return set_back and time_s - past.status_s > SILENCE_S
