"""The reasons for which a drone holds, or flies gently. Preflight bars a start by the same thresholds."""

from itertools import combinations
from math import dist, hypot, inf, sqrt
from typing import NamedTuple

from hacasdm_runtime.agent.estimates import JUMP_M, Fix
from hacasdm_runtime.agent.telemetry import SILENT_S, Telemetry
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.decision.decider import Decider

LONGEST_ROUND_TRIP_S = 0.6
LONGEST_QUEUE_S = 0.25
"""Positions that come later than the promptest by more than this cannot be carried forward through a turn."""
SPACING_PER_ACCURACY = 8.0
"""Slots must be this many standard deviations apart: each drone keeps two from its peers, and needs room to dodge."""
LOST_M = 0.75
"""An RMS tracking error past this is more than the margins can cover."""
MOST_WANDER_M = 0.13
"""Of the estimate. Past this, its true error nears half a metre."""
STEADY_M = 0.1
"""With a quiet IMU, the wander stays under this."""

_QUIET_M = 0.05  # of wander
_JUMP_HOLD_S = 2.0
_DOUBT_S = 1.0  # older PX4 disowns its position for a moment on any fault of its estimator, such as a clipped sample
_GENTLE_BELOW, _BRISK_ABOVE = 0.8, 0.9  # shares of its limits, apart so that the note does not flicker
_TRUSTING_BELOW_M = 0.08  # of wander, likewise


class Trouble(NamedTuple):
    """A reason to hold, and how long to hold before landing."""

    note: str
    patience_s: float


NO_POSITION = Trouble("no fresh position", 5.0)
LATE = Trouble("telemetry is late", 5.0)
INACCURATE = Trouble("the position is not accurate enough", 5.0)
JUMPED = Trouble("the position estimate jumped", 15.0)
CUT_OFF = Trouble("no peer hears it", 15.0)
NOT_FOLLOWING = Trouble("it does not follow its setpoints", 15.0)
WANDERING = Trouble("its estimate wanders; the IMU may be vibrating", 10.0)


def accuracy_needed_m(site: Site) -> float:
    """The worst accuracy that will do: the site's threshold, or less where the slots are close."""
    spacing_m = min((dist(a.slot_m, b.slot_m) for a, b in combinations(site.fleet.drones, 2)), default=inf)
    return min(site.safety.position_accuracy_m, spacing_m / SPACING_PER_ACCURACY)


def lateness_s(telemetry: Telemetry) -> float:
    """How late its messages may be, if that is too late to fly on. Otherwise 0."""
    round_trip_s, queued_s = telemetry.clock.round_trip_s, telemetry.clock.queued_s
    return max(round_trip_s, queued_s) if round_trip_s > LONGEST_ROUND_TRIP_S or queued_s > LONGEST_QUEUE_S else 0.0


class Troubles:
    """Watches one drone in flight."""

    def __init__(self, site: Site, telemetry: Telemetry, decider: Decider) -> None:
        self.needed_m = accuracy_needed_m(site)
        self._telemetry, self._decider = telemetry, decider
        self._jumps, self._jumped_s = 0, -inf
        self._gentle = self._wary = self._wandering = False

    @property
    def inaccurate(self) -> bool:
        """Whether its position is worse than the margins allow for."""
        return (self._telemetry.accuracy_m or 0.0) > self.needed_m

    @property
    def doubtful(self) -> bool:
        """Whether its position is so poor, or so unsteady, that nobody else should map by it."""
        return self.inaccurate or self._telemetry.estimates.wander_m > MOST_WANDER_M

    @property
    def position_error_m(self) -> float:
        """What the margins should allow for. Past `needed_m` it holds, and wider ones would only scatter the team."""
        reported_m = min(self._telemetry.accuracy_m or self.needed_m, self.needed_m)
        wander_m = min(self._telemetry.estimates.wander_m, MOST_WANDER_M)
        return max(reported_m, round(wander_m + max(wander_m - _QUIET_M, 0.0), 2))  # its measure trails a rise

    @property
    def extra_wander_m(self) -> float:
        """How much more its estimate wanders than a quiet one, which the tracking bound already covers."""
        return sqrt(max(min(self._telemetry.estimates.wander_m, MOST_WANDER_M) ** 2 - _QUIET_M**2, 0.0))

    def located(self, now_s: float, fix: Fix | None) -> bool:
        """Whether there is a position to steer by."""
        return fix is not None and (self._telemetry.estimator_ok or now_s - self._telemetry.doubted_s <= _DOUBT_S)

    def find(self, now_s: float, fix: Fix | None) -> Trouble | None:
        """The gravest reason to hold."""
        telemetry = self._telemetry
        if telemetry.jumps != self._jumps:
            self._jumps, self._jumped_s = telemetry.jumps, now_s
        if not self.located(now_s, fix):
            return NO_POSITION
        if lateness_s(telemetry) or now_s - telemetry.answered_s > SILENT_S:
            return LATE
        if self.inaccurate:
            return INACCURATE
        if now_s - self._jumped_s < _JUMP_HOLD_S or hypot(*telemetry.estimates.shift) > JUMP_M:
            return JUMPED
        self._wandering = telemetry.estimates.wander_m > (_TRUSTING_BELOW_M if self._wandering else MOST_WANDER_M)
        if self._wandering:
            return WANDERING
        if self._decider.tracking_error_m > LOST_M:
            return NOT_FOLLOWING
        return CUT_OFF if self._decider.cut_off else None

    def caution(self) -> str:
        """Why it flies well below its limits, if it does."""
        self._gentle = self._decider.agility < (_BRISK_ABOVE if self._gentle else _GENTLE_BELOW)
        self._wary = self._telemetry.estimates.wander_m > (_TRUSTING_BELOW_M if self._wary else STEADY_M)
        if self._wary:
            return f"slowly, since {WANDERING.note}"
        return "gently, since it strays from its setpoints" if self._gentle else ""
