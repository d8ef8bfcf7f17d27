"""Setting several logs on one clock. Companions often have no date, so what the logs share comes before any date."""

from collections.abc import Sequence
from statistics import median
from typing import Literal, NamedTuple

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.flightlog.vehicle_log import VehicleLog

ClockSource = Literal["GNSS time", "the recorder's date", "no date"]


class Clock(NamedTuple):
    """Where a log lies in time."""

    start_s: float  # Unix time, unless there is no date
    source: ClockSource
    group: int  # logs of one group are set against each other by what they share, and only the group by its date


def align(logs: Sequence[VehicleLog]) -> list[Clock]:
    """A clock for each log."""
    clocks: dict[int, Clock] = {}
    for first in range(len(logs)):
        if first not in clocks:
            offsets_s = _linked(logs, first, [index for index in range(first + 1, len(logs)) if index not in clocks])
            start_s, source = _date([(logs[index], offset_s) for index, offset_s in offsets_s.items()])
            if source == "no date" and len(offsets_s) < len(logs):
                raise InputError(
                    f"{logs[first].path}: holds no GNSS time, no date and no packet of the other logs, "
                    "so it cannot be set on their clock; replay it alone"
                )
            clocks |= {index: Clock(start_s + offset_s, source, first) for index, offset_s in offsets_s.items()}
    return [clocks[index] for index in range(len(logs))]


def _linked(logs: Sequence[VehicleLog], first: int, others: list[int]) -> dict[int, float]:
    """The start of each log that a chain of shared packets ties to the `first`, on that one's clock."""
    offsets_s, waiting = {first: 0.0}, [first]
    for known in waiting:
        for index in others:
            if index not in offsets_s and (offset_s := _offset(logs[known], logs[index])) is not None:
                offsets_s[index] = offsets_s[known] + offset_s
                waiting.append(index)
    return offsets_s


def _offset(ours: VehicleLog, theirs: VehicleLog) -> float | None:
    """Their start on our clock. The promptest packet in each direction bounds it, and the radio's delay cancels."""
    if ours.path == theirs.path:
        return 0.0
    by_sender: dict[int, list[float]] = {}
    for signature in ours.signed_frames.keys() & theirs.signed_frames.keys():
        (our_s, sender), (their_s, _) = ours.signed_frames[signature], theirs.signed_frames[signature]
        by_sender.setdefault(sender, []).append(our_s - their_s)
    if ours.drone_id in by_sender and theirs.drone_id in by_sender:
        return (max(by_sender[ours.drone_id]) + min(by_sender[theirs.drone_id])) / 2
    return median(offset_s for found in by_sender.values() for offset_s in found) if by_sender else None


def _date(group: list[tuple[VehicleLog, float]]) -> tuple[float, ClockSource]:
    """The Unix time from which a group's offsets count."""
    if by_gnss := [start_s - offset_s for log, offset_s in group for start_s in log.gnss_starts_s]:
        return median(by_gnss), "GNSS time"
    if by_recorder := [log.recorder_start_s - offset_s for log, offset_s in group if log.recorder_start_s]:
        return max(by_recorder), "the recorder's date"  # a computer without a clock resumes from when it was shut down
    return 0.0, "no date"
