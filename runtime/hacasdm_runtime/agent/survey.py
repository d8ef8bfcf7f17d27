"""A telemetry log (`.tlog`) through the agent's own telemetry reader, for each vehicle in it."""

from collections import Counter
from collections.abc import Iterator
from math import inf, nan
from pathlib import Path

from hacasdm_runtime.agent.firmware import mode_name
from hacasdm_runtime.agent.telemetry import Telemetry
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.flightlog.ardupilot import ardupilot_firmware
from hacasdm_runtime.flightlog.vehicle_log import Sample, VehicleLog, is_date
from hacasdm_runtime.link import messages
from hacasdm_runtime.link.mavlink import Decoder, Message, is_signed, message_type
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, COMPANION_COMPONENT, mav
from hacasdm_runtime.link.tlog import TlogReader, timed

SystemTime = message_type("SYSTEM_TIME")

_UNKNOWN_HEADING = 65535
_SIGNATURE_BYTES = 6
_KEPT_ONE_IN = 8  # of the signed frames, chosen by their signatures so that every log keeps the same ones
_PROMPTEST_WITHIN_S = 3.0  # longer than a radio holds messages back, and too short for two clocks to drift
_NOWHERE = Frame(0.0, 0.0, 0.0)


def find_vehicles(records: TlogReader) -> Iterator[int]:
    """The id in each heartbeat of an autopilot."""
    decoder = Decoder([messages.Heartbeat])
    for beat in filter(None, (decoder.decode(record.frame) for record in records)):
        if beat.source_component == AUTOPILOT_COMPONENT and beat.autopilot != mav.MAV_AUTOPILOT_INVALID:
            yield beat.source_system


def survey(path: Path, records: TlogReader, ids: list[int]) -> list[VehicleLog]:
    """What the log says of each of these vehicles."""
    frames = _first_places(records, ids)
    vehicles = {drone: _Vehicle(VehicleLog(path, drone), frames.get(drone, _NOWHERE)) for drone in ids}
    decoder = Decoder([*vehicles[ids[0]].telemetry.kinds, SystemTime, messages.SetPositionTargetLocalNed])
    count, now_s, start_s, targets = 0, 0.0, 0.0, Counter[int]()
    signed: dict[bytes, tuple[float, int]] = {}
    for now_s, (time_us, _, frame) in timed(records):
        count, start_s = count + 1, time_us / 1e6 - now_s
        if is_signed(frame) and frame[-1] % _KEPT_ONE_IN == 0:
            signed.setdefault(frame[-_SIGNATURE_BYTES:], (now_s, frame[5]))
        if (message := decoder.decode(frame)) is None:
            continue
        if type(message) is messages.SetPositionTargetLocalNed:
            targets[message.target_system] += 1
        elif vehicle := vehicles.get(message.source_system):
            vehicle.read(message, now_s)
    for drone, vehicle in vehicles.items():
        vehicle.end_boot()
        log, telemetry = vehicle.log, vehicle.telemetry
        log.duration_s, log.frames, log.damaged, log.signed_frames = now_s, count, records.damaged, signed
        log.reboots, log.jumps, log.setpoints = telemetry.reboots, telemetry.jumps, targets[0] + targets[drone]
        log.recorder_start_s = start_s if is_date(start_s) else None
    return [vehicle.log for vehicle in vehicles.values()]


def _first_places(records: TlogReader, ids: list[int]) -> dict[int, Frame]:
    decoder, frames = Decoder([messages.GlobalPositionInt]), dict[int, Frame]()
    for fix in filter(None, (decoder.decode(record.frame) for record in records)):
        if fix.source_system in ids and fix.source_system not in frames and (fix.lat or fix.lon):
            frames[fix.source_system] = Frame(fix.lat / 1e7, fix.lon / 1e7, fix.alt / 1000)
            if len(frames) == len(ids):
                break
    return frames


class _Vehicle:
    """Turns one system's messages into its `VehicleLog`."""

    def __init__(self, log: VehicleLog, frame: Frame) -> None:
        self.log, self.telemetry = log, Telemetry(log.drone_id, frame)
        self._agent_texts, self._complaint = messages.TextJoiner(), ""
        self._stamped: list[tuple[float, Message]] = []  # since the autopilot last started, each with its arrival

    def read(self, message: Message, now_s: float) -> None:
        kind = type(message)
        if message.source_component == COMPANION_COMPONENT and kind is messages.StatusText:
            if (text := self._agent_texts.add(message)) and messages.ends_text(message):
                self.log.set_phase(now_s, text.decode(errors="replace"))
        elif message.source_component != AUTOPILOT_COMPONENT:
            return
        elif kind is SystemTime:
            self._stamped.append((now_s, message))
        else:
            self._read_telemetry(message, now_s)

    def end_boot(self) -> None:
        """Put positions and dates at the times when they were made, since a radio delivers them in bursts.

        The promptest message of those around each one is taken as having had no delay.
        """
        offsets_s: dict[int, float] = {}  # the log's clock less the autopilot's, by period
        for arrival_s, message in self._stamped:
            period = int(arrival_s / _PROMPTEST_WITHIN_S)
            for near in (period - 1, period, period + 1):
                offsets_s[near] = min(offsets_s.get(near, inf), arrival_s - message.time_boot_ms / 1000)
        for arrival_s, message in self._stamped:
            made_s = message.time_boot_ms / 1000 + offsets_s[int(arrival_s / _PROMPTEST_WITHIN_S)]
            if type(message) is SystemTime:
                self.log.add_gnss_time(made_s, message.time_unix_usec / 1e6)
            else:
                self.log.add_sample(_sample(made_s, message))
        self._stamped.clear()

    def _read_telemetry(self, message: Message, now_s: float) -> None:
        log, telemetry = self.log, self.telemetry
        reboots, jumps = telemetry.reboots, telemetry.jumps
        estimator_ok = telemetry.estimator_ok
        telemetry.read(message, now_s)
        if telemetry.reboots != reboots:
            self.end_boot()
            log.add_event(now_s, "the autopilot rebooted", trouble=True)
        if telemetry.jumps != jumps:
            log.add_event(now_s, "the position estimate jumped", trouble=True)
        if telemetry.estimator_ok != estimator_ok:
            text = "the estimator has a position" if telemetry.estimator_ok else "the estimator lost its position"
            log.add_event(now_s, text, trouble=not telemetry.estimator_ok)
        unfinished = type(message) is messages.StatusText and not messages.ends_text(message)
        if telemetry.complaint != self._complaint and not unfinished:
            self._complaint = telemetry.complaint
            log.add_event(now_s, f"autopilot: {telemetry.complaint}")
        if type(message) is messages.Heartbeat:
            self._read_heartbeat(now_s)
        elif type(message) is messages.SysStatus:
            log.set_battery(now_s, message.battery_remaining)
        elif type(message) is messages.GlobalPositionInt:
            self._stamped.append((now_s, message))

    def _read_heartbeat(self, now_s: float) -> None:
        log, telemetry = self.log, self.telemetry
        if telemetry.autopilot_type == mav.MAV_AUTOPILOT_ARDUPILOTMEGA:
            firmware = ardupilot_firmware(telemetry.vehicle_type)
            log.autopilot, mode = firmware.name, firmware.mode_name(telemetry.mode)
        else:
            log.autopilot = (
                telemetry.firmware.name if telemetry.firmware else f"MAV_AUTOPILOT {telemetry.autopilot_type}"
            )
            mode = mode_name(telemetry.firmware, telemetry.mode)
        log.set_mode(now_s, mode)
        log.set_armed(now_s, telemetry.armed)


def _sample(time_s: float, fix: Message) -> Sample:
    place, velocity = (fix.lat / 1e7, fix.lon / 1e7, fix.alt / 1000), (fix.vx / 100, fix.vy / 100, fix.vz / 100)
    return Sample(time_s, *place, *velocity, nan if fix.hdg == _UNKNOWN_HEADING else fix.hdg / 100)
