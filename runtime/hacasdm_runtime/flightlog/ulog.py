"""PX4's onboard logs (`.ulg`), read through pyulog."""

from collections.abc import Iterator
from itertools import pairwise
from math import hypot
from pathlib import Path
from typing import Any

import numpy as np

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.flightlog.vehicle_log import Sample, VehicleLog

MAGIC = b"ULog\x01\x12\x35"

_TOPICS = [
    "vehicle_status", "vehicle_global_position", "vehicle_local_position", "vehicle_gps_position", "battery_status",
]  # fmt: skip
_MODES = {
    0: "Manual", 1: "Altitude", 2: "Position", 3: "Mission", 4: "Hold", 5: "Return", 10: "Acro", 12: "Descend",
    13: "Termination", 14: "OFFBOARD", 15: "Stabilized", 17: "Takeoff", 18: "Land", 19: "Follow",
    20: "Precision land", 21: "Orbit", 22: "VTOL takeoff",
}  # fmt: skip
"""By `vehicle_status.nav_state`, which is not the number in a heartbeat."""
_ARMED = 2  # `vehicle_status.arming_state`
_WARNING = ord("4")  # a message's level is a digit, and lower is worse
_3D_FIX = 3
_LONGEST_GAP_S = 60.0  # these topics come at least once a second, so a longer leap is a damaged time

Topic = dict[str, np.ndarray]


def read_ulog(path: Path, jump_m: float) -> VehicleLog:
    """Its modes, arming, failsafes, warnings, battery and estimates. A reset of `jump_m` or more is a jump."""
    from pyulog import ULog

    with path.open("rb") as file:
        ulog = ULog(file, _TOPICS)
    found = {topic.name: _timed(topic.data, ulog.start_timestamp) for topic in ulog.data_list if topic.multi_id == 0}
    topics = {name: topic for name, topic in found.items() if len(topic["time_s"])}
    if "vehicle_status" not in topics:
        raise InputError("a PX4 log with no records of a flight")
    log = VehicleLog(path, int(ulog.initial_parameters.get("MAV_SYS_ID", 1)), "PX4")
    log.frames = sum(len(topic["time_s"]) for topic in topics.values())
    log.damaged = len(ulog.dropouts) + ulog.file_corruption
    log.duration_s = max(float(topic["time_s"][-1]) for topic in topics.values())
    _read_status(log, topics["vehicle_status"])
    for time_s, remaining in _rows(topics.get("battery_status"), "remaining"):
        log.set_battery(time_s, 100 * remaining)
    for time_s, fix_type, unix_us in _rows(topics.get("vehicle_gps_position"), "fix_type", "time_utc_usec"):
        if fix_type >= _3D_FIX:
            log.add_gnss_time(time_s, unix_us / 1e6)
    if local := topics.get("vehicle_local_position"):
        _read_jumps(log, local, topics["vehicle_status"], jump_m)
        if place := topics.get("vehicle_global_position"):
            _read_samples(log, place, local)
    for message in ulog.logged_messages:
        if message.log_level <= _WARNING:
            time_s = min(max(message.timestamp - ulog.start_timestamp, 0) / 1e6, log.duration_s)
            log.add_event(time_s, f"autopilot: {message.message}")
    log.events.sort(key=lambda event: event.time_s)
    return log


def _timed(topic: Topic, start_us: int) -> Topic:
    """With `time_s`, and without the records whose times are out of order, since no checksum covers them."""
    time_s = np.maximum(topic["timestamp"].astype(float) - start_us, 0) / 1e6  # the first may be from before the log
    since_s, until_s = np.diff(time_s, prepend=0.0), np.diff(time_s, append=np.inf)
    sound = (since_s >= 0) & (until_s >= 0)
    sound[-1:] &= since_s[-1:] < _LONGEST_GAP_S
    return {name: values[sound] for name, values in (topic | {"time_s": time_s}).items()}


def _rows(topic: Topic | None, *names: str) -> Iterator[tuple[Any, ...]]:
    """Each record's time and the named fields. Nothing, if this version of PX4 does not log them."""
    if topic and all(name in topic for name in names):
        yield from zip(*(topic[name].tolist() for name in ("time_s", *names)), strict=True)


def _read_status(log: VehicleLog, status: Topic) -> None:
    was_in_failsafe = False
    for time_s, mode, arming, in_failsafe in _rows(status, "nav_state", "arming_state", "failsafe"):
        if in_failsafe != was_in_failsafe:
            log.add_event(time_s, f"autopilot: failsafe {'on' if in_failsafe else 'off'}", trouble=in_failsafe)
        was_in_failsafe = in_failsafe
        log.set_mode(time_s, _MODES.get(mode, str(mode)))
        log.set_armed(time_s, arming == _ARMED)


def _read_jumps(log: VehicleLog, local: Topic, status: Topic, jump_m: float) -> None:
    resets = list(_rows(local, "xy_reset_counter", "delta_xy[0]", "delta_xy[1]"))
    jumps = 0
    for (_, before, *_), (time_s, count, north_m, east_m) in pairwise(resets):
        if count != before and hypot(north_m, east_m) >= jump_m:
            latest = max(int(np.searchsorted(status["time_s"], time_s)) - 1, 0)
            if status["arming_state"][latest] == _ARMED:
                jumps += 1
                log.add_event(time_s, "the position estimate jumped", trouble=True)
    log.jumps = jumps if resets else None


def _read_samples(log: VehicleLog, place: Topic, local: Topic) -> None:
    heading = np.degrees(np.unwrap(np.nan_to_num(local["heading" if "heading" in local else "yaw"])))
    motion = [
        np.interp(place["time_s"], local["time_s"], series)
        for series in (local["vx"], local["vy"], local["vz"], heading)
    ]
    rows = np.column_stack([*(place[name] for name in ("time_s", "lat", "lon", "alt")), *motion])
    for row in rows[place["lat_lon_valid"] != 0] if "lat_lon_valid" in place else rows:
        log.add_sample(Sample(*row.tolist()))
