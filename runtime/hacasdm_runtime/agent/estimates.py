"""An autopilot's estimates of its position, in the site's frame and without their jumps."""

from collections import deque
from collections.abc import Sequence
from math import dist, hypot, remainder, sqrt, tau
from typing import NamedTuple

from hacasdm_runtime.link.packets import Vector

STALE_S = 0.5
JUMP_M = 0.75

_DOUBT_MPS2 = 4.0  # what it may have done between two samples
_SLIDES_MPS, _SLIDES_ON_MPS = 1.5, 0.1  # how fast the position must leave its velocity for a jump to begin, and go on
_ROUNDING_M = 0.05
_MOST_STEPS = 2.0  # the last change of velocity and yaw is taken to go on for no more samples than this
_PAIRING_S = 0.25  # a local position is compared with a global one no farther from it than this
_SAME_ORIGIN_M = 0.15
_ORIGIN_SMOOTHING = 0.3  # global positions come in steps of a centimetre
_MISMATCH_S = 1.5  # over which the position's moves are compared with the velocity
_WANDER_RISE_S, _WANDER_FALL_S = 1.0, 8.0
_NOWHERE = (0.0, 0.0, 0.0)


class Fix(NamedTuple):
    """An estimate of the vehicle's state."""

    time_s: float
    position: Vector
    velocity: Vector
    yaw: float


class Estimates:
    """The last few seconds of them. Times are on the autopilot's own clock, which no queue distorts."""

    def __init__(self) -> None:
        self.jumps = 0
        self.shift: Vector = _NOWHERE  # the sum of its jumps in flight, which `at` leaves out
        self.local_origin: Vector | None = None  # where the autopilot's own frame has its zero, near the vehicle
        self._last_origin: Vector | None = None
        self._mismatch, self._mean_square = _NOWHERE, 0.0
        self._slid: Vector | None = None  # how far the jump that is under way has gone
        self._fixes: deque[Fix] = deque(maxlen=64)

    @property
    def wander_m(self) -> float:
        """How far the position has lately moved in ways that the velocity does not explain: an RMS on each axis.

        A filter that is corrected this much is about this far off, whatever its receiver reports. Vibration does that.
        """
        return sqrt(self._mean_square)

    def add(self, fix: Fix, airborne: bool) -> None:
        """Take in an estimate that is newer than the last."""
        if not airborne:
            self._mismatch, self._mean_square, self._slid = _NOWHERE, 0.0, None
        elif self._fixes:
            last = self._fixes[-1]
            step = plus(plus(fix.position, self.shift, -1.0), _carried(last, fix.time_s, fix.velocity), -1.0)
            self._explain(step, fix.time_s - last.time_s)
        self._fixes.append(fix._replace(position=plus(fix.position, self.shift, -1.0)))

    def _explain(self, step: Vector, dt: float) -> None:
        """Put a move that the velocity does not account for down to a jump, or else to wander.

        The aircraft did not move when its estimate jumped, so the path that we and our peers see must not. PX4 jumps in
        one step. ArduCopter may slide there in about a second.
        """
        least_m = _SLIDES_ON_MPS * dt if self._slid else _SLIDES_MPS * dt + _ROUNDING_M
        if hypot(*step) > least_m + _DOUBT_MPS2 * dt**2:
            before = self._slid or _NOWHERE
            self._slid, self.shift = plus(before, step), plus(self.shift, step)
            self.jumps += hypot(*before) < JUMP_M <= hypot(*self._slid)
            return
        if self._slid and hypot(*self._slid) < JUMP_M:  # only a correction, which is let through
            self.shift = plus(self.shift, self._slid, -1.0)
        self._slid = None
        if dt < STALE_S:
            self._mismatch = plus(step, self._mismatch, 1 - dt / _MISMATCH_S)
            change = hypot(*self._mismatch) ** 2 / 3 - self._mean_square
            self._mean_square += change * dt / (_WANDER_RISE_S if change > 0 else _WANDER_FALL_S)

    def add_local(self, time_s: float, position: Vector, velocity: Vector) -> None:
        """Take in the same estimate in the autopilot's own frame, to learn how the two frames lie.

        Both autopilots' frames are a few parts in a thousand off scale, so the origin moves a little along the route.
        """
        if not self._fixes or abs(time_s - self._fixes[-1].time_s) > _PAIRING_S:
            return
        origin = plus(plus(_carried(self._fixes[-1], time_s, velocity), self.shift), position, -1.0)
        if self.local_origin and dist(origin, self.local_origin) < _SAME_ORIGIN_M:
            self.local_origin = plus(self.local_origin, plus(origin, self.local_origin, -1.0), _ORIGIN_SMOOTHING)
        elif self._last_origin and dist(origin, self._last_origin) < _SAME_ORIGIN_M:  # once is a reset between the two
            self.local_origin = origin
        self._last_origin = origin

    def to_local(self, position: Vector) -> Vector | None:
        """A site position as the autopilot now reckons it, once that is known."""
        return self.local_origin and plus(plus(position, self.shift), self.local_origin, -1.0)

    def at(self, time_s: float) -> Fix | None:
        """The state at a recent moment, or None if there is no estimate near it."""
        if not self._fixes:
            return None
        fixes = reversed(self._fixes)
        nearest = other = next(fixes)
        for other in fixes:
            if nearest.time_s <= time_s or other.time_s <= time_s:
                break
            nearest = other
        span_s = time_s - nearest.time_s
        if not abs(span_s) <= STALE_S:
            return None
        _, _, velocity, yaw = nearest
        if (gap_s := nearest.time_s - other.time_s) > 0.005:
            steps = min(span_s / gap_s, _MOST_STEPS)
            velocity = plus(velocity, plus(velocity, other.velocity, -1.0), steps)
            yaw += remainder(yaw - other.yaw, tau) * steps
        return Fix(time_s, _carried(nearest, time_s, velocity), velocity, remainder(yaw, tau))

    def accept_shift(self) -> None:
        """Take the estimate as it now stands."""
        self.shift, self._slid = _NOWHERE, None
        self._fixes.clear()


def _carried(fix: Fix, time_s: float, velocity: Vector) -> Vector:
    """Where a vehicle is at `time_s`, if its velocity has changed evenly to `velocity` by then."""
    return plus(fix.position, plus(fix.velocity, velocity), (time_s - fix.time_s) / 2)


def plus(first: Sequence[float], second: Sequence[float], times: float = 1.0) -> Vector:
    """`first`, and so many `times` `second`."""
    return first[0] + times * second[0], first[1] + times * second[1], first[2] + times * second[2]
