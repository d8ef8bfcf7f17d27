"""ArduPilot's onboard logs (`.BIN`), read through pymavlink."""

import re
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.flightlog.ardupilot import ardupilot_firmware
from hacasdm_runtime.flightlog.vehicle_log import Sample, VehicleLog
from hacasdm_runtime.link.messages import COMPANION_COMPONENT, mav

MAGIC = b"\xa3\x95\x80"  # a log opens with the record that describes a format

_ID_PARAMETERS = ("MAV_SYSID", "SYSID_THISMAV")
_VELOCITY_RECORDS = ("XKF1", "NKF1", "EKF1")  # of each generation of the estimator, newest first
_POSITION_RECORDS = ("POS", "AHR2")  # the second is the backup estimate, and all that old firmware logs
_ARMING_EVENTS = {10: True, 11: False}  # by the id of an EV record
_LONGEST_GAP_S = 60.0  # records come many times a second, so a longer leap is a damaged time
_RELAYED = re.compile(rf"SRC=\d+/{COMPANION_COMPONENT}:")  # how a companion's status text is logged
_SUBSYSTEMS = {
    2: "radio", 3: "compass", 5: "radio failsafe", 6: "battery failsafe", 8: "ground station failsafe",
    9: "fence failsafe", 10: "flight mode", 11: "GPS", 12: "crash check", 16: "EKF check", 17: "EKF failsafe",
    18: "barometer", 24: "primary EKF", 25: "thrust loss check", 29: "vibration failsafe",
}  # fmt: skip


def read_dataflash(path: Path) -> VehicleLog:
    """Its modes, arming, messages, errors, battery and estimates."""
    with _open(path) as reader:
        present = {name for name, number in reader.name_to_id.items() if reader.counts[number]}
        log = VehicleLog(path, 1, frames=sum(reader.counts), damaged=_count_damage(reader))
        reader.mav_type = mav.MAV_TYPE_GENERIC  # it takes a log for a plane's until the log says otherwise
        while reader.recv_match(type=["MSG", "VER", "PARM"], strict=True):
            pass
        log.drone_id = round(next((reader.params[name] for name in _ID_PARAMETERS if name in reader.params), 1))
        records = _Records(log, reader.mav_type, present)
        reader.rewind()
        while record := reader.recv_match(type=records.kinds, strict=True):
            records.read(record)
    if records.start_s is None:
        raise InputError("an ArduPilot log with no records of a flight")
    return log


def _open(path: Path) -> Any:
    from pymavlink.DFReader import DFReader_binary

    class Reader(DFReader_binary):
        def recv_msg(self) -> Any:
            """pymavlink would read a record for ever, once damage has made its format's length zero."""
            start: int = self.offset
            record = super().recv_msg()
            self.offset: int = max(self.offset, start + 1)
            return record

    return Reader(str(path))


class _Records:
    """Turns records into a `VehicleLog`."""

    def __init__(self, log: VehicleLog, mav_type: int, present: set[str]) -> None:
        self.start_s: float | None = None  # on pymavlink's clock, which is Unix time once there is a GNSS fix
        self._log, self._firmware = log, ardupilot_firmware(mav_type)
        self._velocity, self._heading_deg, self._last_s = (nan, nan, nan), nan, 0.0
        self._readers = {
            "MODE": lambda time_s, record: log.set_mode(time_s, self._firmware.mode_name(record.ModeNum)),
            "ARM": lambda time_s, record: log.set_armed(time_s, bool(record.ArmState)),
            "EV": self._read_event,
            "MSG": self._read_text,
            "ERR": self._read_error,
            "BAT": self._read_battery,
            "GPS": self._read_gnss,
            "ATT": self._read_attitude,
            next((name for name in _VELOCITY_RECORDS if name in present), ""): self._read_velocity,
            next((name for name in _POSITION_RECORDS if name in present), ""): self._read_position,
        }
        self.kinds = present & set(self._readers)
        log.autopilot = self._firmware.name

    def read(self, record: Any) -> None:
        """Take in a record of one of `kinds`. One whose time leaps counts only if the next follows it."""
        self.start_s = record._timestamp if self.start_s is None else self.start_s
        time_s = record._timestamp - self.start_s
        leap_s, self._last_s = abs(time_s - self._last_s), time_s
        if leap_s < _LONGEST_GAP_S:
            self._log.duration_s = max(self._log.duration_s, time_s)
            self._readers[record.get_type()](max(time_s, 0.0), record)

    def _read_event(self, time_s: float, record: Any) -> None:
        if record.Id in _ARMING_EVENTS:
            self._log.set_armed(time_s, _ARMING_EVENTS[record.Id])

    def _read_text(self, time_s: float, record: Any) -> None:
        text = str(record.Message)
        if relayed := _RELAYED.match(text):
            self._log.set_phase(time_s, text[relayed.end() :])
        else:
            self._log.add_event(time_s, f"autopilot: {text}")

    def _read_error(self, time_s: float, record: Any) -> None:
        subsystem = _SUBSYSTEMS.get(record.Subsys, f"subsystem {record.Subsys}")
        outcome = f"error {record.ECode}" if record.ECode else "clear"
        self._log.add_event(time_s, f"autopilot: {subsystem}: {outcome}", trouble=bool(record.ECode))

    def _read_battery(self, time_s: float, record: Any) -> None:
        if not getattr(record, "Inst", getattr(record, "Instance", 0)):
            self._log.set_battery(time_s, getattr(record, "RemPct", nan))

    def _read_gnss(self, time_s: float, record: Any) -> None:
        self._log.add_gnss_time(time_s, record._timestamp)

    def _read_attitude(self, time_s: float, record: Any) -> None:
        self._heading_deg = record.Yaw

    def _read_velocity(self, time_s: float, record: Any) -> None:
        if not getattr(record, "C", 0):  # the first of the estimator's cores
            self._velocity = record.VN, record.VE, record.VD

    def _read_position(self, time_s: float, record: Any) -> None:
        self._log.add_sample(Sample(time_s, record.Lat, record.Lng, record.Alt, *self._velocity, self._heading_deg))


def _count_damage(reader: Any) -> int:
    """The stretches between one record's end and the next one's start."""
    spans = [np.add.outer(reader.offsets[number], [0, form.len]) for number, form in reader.formats.items()]
    starts, ends = np.sort(np.concatenate(spans), axis=0).T
    return int(np.count_nonzero(starts[1:] != ends[:-1]))
