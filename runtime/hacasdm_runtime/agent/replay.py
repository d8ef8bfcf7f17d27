"""Reading a flight back: any telemetry log through the agent's ears, and a drone's own through the whole agent."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hacasdm_runtime.agent import recording
from hacasdm_runtime.agent.firmware import mode_name
from hacasdm_runtime.agent.telemetry import Telemetry
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.reading import place
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import MIB
from hacasdm_runtime.link import messages
from hacasdm_runtime.link.mavlink import Decoder, Message, text_of
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, COMPANION_COMPONENT, mav
from hacasdm_runtime.link.packets import printable
from hacasdm_runtime.link.tlog import TlogReader

MAX_LOG_MIB = 1024
MAX_EVENTS = 2000
TOLERANCE = 1e-3
"""How far a replayed setpoint may be from the logged one, in m/s, m/s² and rad/s. Processors round differently."""

_LONGEST_GAP_S = 3600.0  # beyond this, the recorder's date was set, or a time is damaged


class Event(NamedTuple):
    """Something that happened, in seconds from the start of the log."""

    time_s: float
    text: str


@dataclass
class Replay:
    """What a log holds. The last three are None unless it is a drone's own log, from its start."""

    drone_id: int
    autopilot: str = ""
    duration_s: float = 0.0
    frames: int = 0
    damaged: int = 0  # stretches that fail their checksum
    positions: int = 0  # without those from before the first fix
    reboots: int = 0
    jumps: int = 0  # of the position estimate, in flight
    setpoints: int = 0
    events: list[Event] = field(default_factory=list)
    same_bundle: bool | None = None  # as the one that flew
    reproduced: int | None = None  # setpoints that the agent made again
    largest_difference: float | None = None


def replay_log(path: Path, bundle: Path | None = None, drone_id: int | None = None) -> Replay:
    """Replay a `.tlog`, as the first autopilot in it or as `drone_id`. A drone's own log is flown again on `bundle`."""
    with place(path):
        with path.open("rb") as file:
            if path.stat().st_size > MAX_LOG_MIB * MIB or not path.is_file():
                raise InputError(f"a log must be a file of at most {MAX_LOG_MIB} MiB")
            log = TlogReader(file.read())
        header = recording.read_header(record.frame for record in log)
        result = _survey(log, header.drone_id if header else _find_vehicle(log, drone_id))
    if header:
        from hacasdm_runtime.agent.reflight import fly_again  # the kernels are loaded only for these logs
        from hacasdm_runtime.model.bundle import load_bundle

        model = load_bundle(bundle)
        with place(path):
            differences, cut_short = fly_again(log, header, model)
        result.setpoints -= cut_short
        result.reproduced = sum(difference <= TOLERANCE for difference in differences)
        result.largest_difference = max([0.0, *differences])
        result.same_bundle = model.digest == header.bundle_digest
    return result


def _find_vehicle(log: TlogReader, wanted: int | None) -> int:
    decoder = Decoder([messages.Heartbeat])
    for beat in filter(None, (decoder.decode(record.frame) for record in log)):
        is_autopilot = beat.source_component == AUTOPILOT_COMPONENT and beat.autopilot != mav.MAV_AUTOPILOT_INVALID
        if is_autopilot and wanted in (None, beat.source_system):
            return beat.source_system
    if next(iter(log), None) is None:
        raise InputError("not a telemetry log (.tlog): it holds no MAVLink frame with a time before it")
    raise InputError("holds no heartbeat from an autopilot" + (f" with id {wanted}" if wanted is not None else ""))


def _survey(log: TlogReader, drone_id: int) -> Replay:
    result, telemetry = Replay(drone_id), Telemetry(drone_id, _first_place(log, drone_id))
    decoder = Decoder([*telemetry.kinds, messages.SetPositionTargetLocalNed])
    last_us, now_s = None, 0.0
    for time_us, _, frame in log:
        gap_s = 0.0 if last_us is None else (time_us - last_us) / 1e6
        last_us, now_s = time_us, now_s + (gap_s if 0 < gap_s < _LONGEST_GAP_S else 0.0)
        result.frames += 1
        if (message := decoder.decode(frame)) is None:
            continue
        if type(message) is messages.SetPositionTargetLocalNed:
            result.setpoints += message.target_system in (0, drone_id)
        elif message.source_system == drone_id:
            texts = list(_happenings(telemetry, message, now_s))
            result.events += [Event(round(now_s, 2), text) for text in texts[: MAX_EVENTS - len(result.events)]]
    result.autopilot = telemetry.firmware.name if telemetry.firmware else f"MAV_AUTOPILOT {telemetry.autopilot_type}"
    result.duration_s, result.damaged = round(now_s, 2), log.damaged
    result.positions, result.reboots, result.jumps = telemetry.positions, telemetry.reboots, telemetry.jumps
    return result


def _first_place(log: TlogReader, drone_id: int) -> Frame:
    decoder = Decoder([messages.GlobalPositionInt])
    for record in log:
        fix = decoder.decode(record.frame)
        if fix and fix.source_system == drone_id and (fix.lat or fix.lon):
            return Frame(fix.lat / 1e7, fix.lon / 1e7, fix.alt / 1000)
    return Frame(0.0, 0.0, 0.0)


def _happenings(telemetry: Telemetry, message: Message, now_s: float) -> Iterator[str]:
    reboots, jumps, mode, armed = telemetry.reboots, telemetry.jumps, telemetry.mode, telemetry.armed
    estimator_ok, complaint = telemetry.estimator_ok, telemetry.complaint
    telemetry.read(message, now_s)
    if type(message) is messages.StatusText and message.source_component == COMPANION_COMPONENT:
        yield f"agent: {printable(text_of(message.text).encode())}"
    if telemetry.reboots != reboots:
        yield "the autopilot rebooted"
    if telemetry.jumps != jumps:
        yield "the position estimate jumped"
    if telemetry.mode != mode:
        yield f"mode {mode_name(telemetry.firmware, telemetry.mode)}"
    if telemetry.armed != armed:
        yield "armed" if telemetry.armed else "disarmed"
    if telemetry.estimator_ok != estimator_ok:
        yield "the estimator has a position" if telemetry.estimator_ok else "the estimator lost its position"
    if telemetry.complaint != complaint:
        yield f"autopilot: {telemetry.complaint}"
