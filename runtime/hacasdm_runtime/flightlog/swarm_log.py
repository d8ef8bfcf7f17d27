"""A swarm's logs together: on one clock, in one frame, and sampled at the same moments."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np

from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.flightlog.clocks import Clock, align
from hacasdm_runtime.flightlog.vehicle_log import Quantity, VehicleLog

STEP_S = 0.1
MAX_SAMPLES = 1_000_000
"""Over all drones, and about what a spreadsheet holds. A longer flight is sampled less often."""
LONGEST_GAP_S = 2.5
"""Between two positions. Nothing is interpolated across more, and a stream of 1 Hz may lose one message."""
LONGEST_SPAN_S = 12 * 3600.0
FARTHEST_M = 100_000.0


class SwarmEvent(NamedTuple):
    """A line of one drone's timeline."""

    time_s: float
    drone_id: int
    text: str
    trouble: bool = False


class Source(NamedTuple):
    """A log, and where it lies in time."""

    log: VehicleLog
    clock: Clock

    @property
    def end_s(self) -> float:
        """On the clock of `clock.start_s`."""
        return self.clock.start_s + self.log.duration_s


@dataclass(frozen=True, eq=False)
class SwarmLog:
    """N drones at T moments, as their own autopilots estimated them. What no log gives is NaN, or None."""

    ids: list[int]
    sources: list[Source]
    frame: Frame
    zero_unix_s: float | None
    """The date of time 0, which is the first arming or else the start of the first log."""
    step_s: float
    time_s: np.ndarray
    """[T]"""
    position: np.ndarray
    """[T, N, 3] north, east and down in metres."""
    geodetic: np.ndarray
    """[T, N, 3] latitude and longitude in degrees, and metres above mean sea level."""
    velocity: np.ndarray
    """[T, N, 3] north, east and down in m/s."""
    heading_deg: np.ndarray
    """[T, N] clockwise from north."""
    states: dict[Quantity, np.ndarray]
    """Each is [T, N] objects."""
    events: list[SwarmEvent]
    left_out: list[str]
    """Each log that was not used, and why."""


def join_logs(logs: Sequence[VehicleLog], frame: Frame | None = None) -> SwarmLog:
    """Logs of one drone follow one another. Of two that overlap, the one that comes first in `logs` is used.

    Without a `frame`, the origin is where the first drone with a position stood when it armed.
    """
    sources, left_out = _without_overlaps([Source(*pair) for pair in zip(logs, align(logs), strict=True)])
    first, last = min(sources, key=lambda source: source.clock.start_s), max(sources, key=lambda source: source.end_s)
    if (span_s := last.end_s - first.clock.start_s) > LONGEST_SPAN_S:
        raise InputError(
            f"{first.log.path} begins {span_s / 3600:.0f} h before {last.log.path} ends, by {first.clock.source} and "
            f"{last.clock.source}; the logs of one report must lie within {LONGEST_SPAN_S / 3600:.0f} h"
        )
    armings_s = [source.clock.start_s + armed_s for source in sources if (armed_s := _arming_s(source.log)) is not None]
    zero_s, ids = min(armings_s, default=first.clock.start_s), sorted({source.log.drone_id for source in sources})
    step_s = STEP_S * max(math.ceil(len(ids) * span_s / STEP_S / MAX_SAMPLES), 1)
    steps = math.floor((first.clock.start_s - zero_s) / step_s), math.ceil((last.end_s - zero_s) / step_s)
    time_s, frame = np.round(np.arange(steps[0], steps[1] + 1) * step_s, 3), frame or _first_pad(logs)

    columns = np.full((len(time_s), len(ids), 10), np.nan)
    states = {quantity: np.full(columns.shape[:2], None, object) for quantity in get_args(Quantity)}
    events = []
    for log, clock in sources:
        index, own_s = ids.index(log.drone_id), time_s + (zero_s - clock.start_s)
        known, values = _resample(log, frame, own_s)
        columns[known, index] = values
        during = (own_s > -step_s) & (own_s < log.duration_s + step_s)
        for quantity, changes in log.changes.items():
            states[quantity][during, index] = _held(changes, own_s[during])
        for event in log.events:
            at_s = round(event.time_s + clock.start_s - zero_s, 2) + 0.0
            events.append(SwarmEvent(at_s, log.drone_id, event.text, event in log.troubles))
    if np.isnan(columns).all():
        raise InputError(f"{logs[0].path}: no log holds a latitude and longitude, so there is no flight to draw")
    position, geodetic, velocity, heading = np.split(columns, [3, 6, 9], axis=2)
    return SwarmLog(
        ids, sources, frame, None if first.clock.source == "no date" else zero_s, step_s, time_s, position, geodetic,
        velocity, heading[..., 0] % 360, states, sorted(events, key=lambda event: event[:2]), left_out,
    )  # fmt: skip


def _without_overlaps(sources: list[Source]) -> tuple[list[Source], list[str]]:
    kept: list[Source] = []
    left_out = []
    for source in sources:
        for other in (other for other in kept if other.log.drone_id == source.log.drone_id):
            if min(source.end_s, other.end_s) - max(source.clock.start_s, other.clock.start_s) > LONGEST_GAP_S:
                left_out.append(f"{source.log.path}: {other.log.path} has drone {other.log.drone_id} at the same time")
                break
        else:
            kept.append(source)
    return kept, left_out


def _arming_s(log: VehicleLog) -> float | None:
    return next((time_s for time_s, armed in log.changes.get("armed", ()) if armed), None)


def _first_pad(logs: Sequence[VehicleLog]) -> Frame:
    """At arming, since an estimate of height is still settling at its first fix."""
    for log in (log for log in logs if log.samples):
        armed_s = _arming_s(log) or 0.0
        pad = min(log.samples, key=lambda sample: abs(sample.time_s - armed_s))
        return Frame(pad.latitude_deg, pad.longitude_deg, pad.altitude_m)
    return Frame(0.0, 0.0, 0.0)


def _resample(log: VehicleLog, frame: Frame, own_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At which of these moments [T] a log has a position, and at those its place, velocity and heading [known, 10]."""
    if not log.samples:
        return np.zeros(len(own_s), bool), np.empty((0, 10))
    samples, local = np.array(log.samples), np.array([frame.to_ned(*sample[1:4]) for sample in log.samples])
    near = np.linalg.norm(local, axis=1) < FARTHEST_M
    if near.mean() < 0.5:  # fewer are an estimate gone wild
        raise InputError(f"{log.path}: was flown over {FARTHEST_M / 1000:.0f} km from the origin, {frame}")
    times_s, values = samples[near, 0], np.column_stack([local, samples[:, 1:]])[near]
    for angle_deg in (values[:, 4], values[:, 9]):  # longitude and heading
        angle_deg[np.isfinite(angle_deg)] = np.unwrap(angle_deg[np.isfinite(angle_deg)], period=360)
    after = np.searchsorted(times_s, own_s - 1e-6).clip(max=len(times_s) - 1)
    in_short_gap = (np.diff(times_s, prepend=-np.inf)[after] <= LONGEST_GAP_S) & (own_s <= times_s[-1])
    known = in_short_gap | np.isclose(times_s[after], own_s, rtol=0, atol=1e-6)
    resampled = np.column_stack([np.interp(own_s[known], times_s, column) for column in values.T])
    resampled[:, 4] = (resampled[:, 4] + 180) % 360 - 180
    return known, resampled


def _held(changes: list[tuple[float, Any]], own_s: np.ndarray) -> np.ndarray:
    """The value in force at each moment."""
    times_s, values = zip(*changes, strict=True)
    return np.array([None, *values], object)[np.searchsorted(times_s, own_s + 1e-6)]
