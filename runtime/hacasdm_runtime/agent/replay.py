"""Reading a flight back: what any log holds, and whether the agent makes a drone's own setpoints again."""

import contextlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hacasdm_runtime.agent import recording
from hacasdm_runtime.agent.estimates import JUMP_M
from hacasdm_runtime.agent.survey import find_vehicles, survey
from hacasdm_runtime.config.reading import place
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import MIB
from hacasdm_runtime.flightlog import dataflash, ulog
from hacasdm_runtime.flightlog.vehicle_log import Event, VehicleLog
from hacasdm_runtime.link.tlog import TlogReader

MAX_LOG_MIB = 1024
TOLERANCE = 1e-3
"""How far a replayed setpoint may be from the logged one, in m/s, m/s² and rad/s. Processors round differently."""


@dataclass
class Replay:
    """What a log holds. The last four are None unless it is a drone's own log, from its start."""

    drone_id: int
    autopilot: str = ""
    duration_s: float = 0.0
    frames: int = 0
    damaged: int = 0  # stretches that fail their checksum
    positions: int = 0  # without those from before the first fix
    reboots: int = 0
    jumps: int | None = None  # of the position estimate, in flight; None where the format cannot show them
    setpoints: int | None = None
    events: list[Event] = field(default_factory=list)
    same_bundle: bool | None = None  # as the one that flew
    reproduced: int | None = None  # setpoints that the agent made again
    largest_difference: float | None = None
    not_flown_again: str | None = None  # why

    @property
    def differs(self) -> bool:
        """Whether a bundle was tried on the log, and did not make its setpoints."""
        return self.reproduced is not None and (self.largest_difference is None or self.largest_difference > TOLERANCE)


class Reading(NamedTuple):
    """One vehicle of one log."""

    log: VehicleLog
    result: Replay
    header: recording.Header | None = None  # of a drone's own log


def replay_log(path: Path, bundle: Path | None = None, drone_id: int | None = None) -> Replay:
    """Replay a `.tlog`, `.BIN` or `.ulg`, as the first autopilot in it or as `drone_id`.

    A drone's own log is flown again on `bundle`, or without it on the shipped one, if that is the one that flew.
    """
    return read_log(path, bundle, drone_id)[0].result


def read_log(path: Path, bundle: Path | None = None, drone_id: int | None = None, every: bool = False) -> list[Reading]:
    """All that `replay_log` finds. With `every` and no `drone_id`, for each vehicle that the log holds."""
    with place(path):
        with path.open("rb") as file:
            if path.stat().st_size > MAX_LOG_MIB * MIB or not path.is_file():
                raise InputError(f"a log must be a file of at most {MAX_LOG_MIB} MiB")
            start = file.read(len(ulog.MAGIC))
        if start.startswith((ulog.MAGIC, dataflash.MAGIC)):
            log = _read_onboard_log(path, start)
            _choose([log.drone_id], drone_id, every)
            return [Reading(log, _count(log))]
        records = TlogReader(path.read_bytes())
        if next(iter(records), None) is None:
            raise InputError("not a telemetry log (.tlog), nor an onboard log of ArduPilot (.BIN) or PX4 (.ulg)")
        header = recording.read_header(record.frame for record in records)
        ids = [header.drone_id] if header else _choose(find_vehicles(records), drone_id, every)
        readings = [Reading(log, _count(log), header) for log in survey(path, records, ids)]
    if header:
        _fly_again(readings[0].result, path, records, header, bundle)
    return readings


def _choose(heard: Iterable[int], wanted: int | None, every: bool) -> list[int]:
    ids: dict[int, None] = {}
    for drone in heard:
        if drone == wanted or (wanted is None and not every):
            return [drone]
        ids[drone] = None
    if not ids:
        raise InputError("holds no heartbeat from an autopilot")
    if wanted is not None:
        raise InputError(f"holds no autopilot with id {wanted}, only {', '.join(map(str, ids))}")
    return list(ids)


def _read_onboard_log(path: Path, start: bytes) -> VehicleLog:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # both libraries print what they find damaged
            return ulog.read_ulog(path, JUMP_M) if start == ulog.MAGIC else dataflash.read_dataflash(path)
    except (InputError, ModuleNotFoundError):
        raise
    except Exception as error:  # neither has an error of its own, and pymavlink raises a bare one
        raise InputError(f"too damaged to read: {error!r}") from None


def _count(log: VehicleLog) -> Replay:
    counts = log.frames, log.damaged, log.positions, log.reboots, log.jumps, log.setpoints
    return Replay(log.drone_id, log.autopilot, round(log.duration_s, 2), *counts, log.events)


def _fly_again(result: Replay, path: Path, records: TlogReader, header: recording.Header, bundle: Path | None) -> None:
    """Compare the setpoints, or say in `result` why that cannot be done."""
    if header.version != recording.VERSION:
        result.not_flown_again = (
            f"its format is version {header.version}, and the agent that made those setpoints has changed since"
        )
        return
    if header.options.overridden:
        result.not_flown_again = "another controller took the policy's place"
        return
    from hacasdm_runtime.agent.reflight import fly_again  # the kernels are loaded only for these logs
    from hacasdm_runtime.model.bundle import load_bundle

    model, flown = load_bundle(bundle), f"the bundle that flew it ({header.bundle_digest[:8]})"
    result.same_bundle = model.digest == header.bundle_digest
    if not (result.same_bundle or bundle):
        result.not_flown_again = f"the shipped bundle is not {flown}; give that one with --bundle"
    elif (missing := _own_class(header)) not in model.policies:
        result.reproduced = 0
        result.not_flown_again = f"{bundle} has no policy for its class {missing!r}; give {flown} with --bundle"
    else:
        with place(path):
            differences, cut_short = fly_again(records, header, model)
        result.setpoints = (result.setpoints or 0) - cut_short
        result.reproduced = sum(difference <= TOLERANCE for difference in differences)
        result.largest_difference = max([0.0, *differences])


def _own_class(header: recording.Header) -> str | None:
    return next((drone.vehicle_class for drone in header.fleet.drones if drone.id == header.drone_id), None)
