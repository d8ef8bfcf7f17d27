"""Finding drones' flight logs, and reading out what each drone sent and heard, tick by tick."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from hacasdm_runtime.agent.autopilot import WITH_POSITION, Autopilot
from hacasdm_runtime.agent.clock import RemoteClock
from hacasdm_runtime.agent.estimates import plus
from hacasdm_runtime.agent.firmware import PX4
from hacasdm_runtime.agent.limits import Limits, class_limits
from hacasdm_runtime.agent.recording import Header, read_header
from hacasdm_runtime.agent.replay import MAX_LOG_MIB
from hacasdm_runtime.agent.telemetry import Telemetry
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.reading import listed
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.decision.setup import USUAL_LINK_S
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.flightlog.swarm_packets import PacketReader, Said
from hacasdm_runtime.link.mavlink import Decoder, Message
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, GlobalPositionInt, SetPositionTargetLocalNed
from hacasdm_runtime.link.packets import Phase, State, Vector
from hacasdm_runtime.link.tlog import Channel, TlogReader
from hacasdm_runtime.perception.range_image import RangeImage

ENOUGH_S = 600.0
"""Once a drone's newest logs hold this much flight, its older ones are left out."""
MOST_LOGS = 100_000

_HEAD_BYTES = 2**20
_LONGEST_S = 30 * 86400.0


class Heard(NamedTuple):
    """A state from the drone at index `peer`. Times are on the clock of the log."""

    peer: int
    sent_s: float
    received_s: float
    state: State


class Tick(NamedTuple):
    """One decision on the route."""

    time_s: float
    state: State
    yaw: float
    setpoint: Message
    aim: Vector | None
    """The setpoint's position in the site's frame. Logs of version 1 have none."""
    heard: list[Heard]
    images: list[tuple[int, RangeImage]]
    """Each with the index of the drone that took it. Like `heard`, those since the tick before."""


@dataclass
class FlightLog:
    """One drone's log, cut to the stretches in which it flew the route."""

    path: Path
    header: Header
    stretches: list[list[Tick]] = field(default_factory=list)
    velocities: list[tuple[float, float, float]] = field(default_factory=list)
    """The autopilot's estimates: when each was made, north and east."""
    limits: Limits = field(default_factory=Limits)
    settings: dict[str, float] = field(default_factory=dict)
    """What the agent read of the autopilot's parameters, by quantity."""
    link_delay_s: float = USUAL_LINK_S
    px4: bool = False
    accuracy_m: float = 0.0

    @property
    def index(self) -> int:
        return self.header.fleet.index_of(self.header.drone_id)

    @property
    def class_name(self) -> str:
        return self.header.fleet.drones[self.index].vehicle_class

    @property
    def ticks(self) -> list[Tick]:
        return [tick for stretch in self.stretches for tick in stretch]

    @property
    def images(self) -> list[RangeImage]:
        """Those of its own camera that it sent to its peers."""
        index = self.index
        return [image for tick in self.ticks for source, image in tick.images if source == index]

    @property
    def flown_s(self) -> float:
        return TICK_S * sum(map(len, self.stretches))


def read_logs(logs: Path) -> list[FlightLog]:
    """The newest flights of each drone, newest first, from one `.tlog` or a folder of them. Warns of unusable files."""
    dated, skipped = [], dict[str, list[str]]()
    for path in _find(logs):
        try:
            dated.append((*_open(path), path))
        except InputError as error:
            skipped.setdefault(str(error), []).append(path.name)
    flights, flown_s = [], Counter[int]()
    for _, header, path in sorted(dated, key=lambda found: found[0], reverse=True):
        if flown_s[header.drone_id] < ENOUGH_S and (flight := _Reader(path, header).read()).stretches:
            flights.append(flight)
            flown_s[header.drone_id] += round(flight.flown_s)
    notes = [f"{listed(names)}: {cause}" for cause, names in skipped.items()]
    if not flights:
        raise InputError("; ".join([f"{logs}: no log shows a drone flying its route", *notes]))
    for note in notes:
        warnings.warn(f"left out {note}", stacklevel=1)
    return flights


def _find(logs: Path) -> list[Path]:
    if not logs.is_dir():
        if not logs.is_file():
            raise InputError(f"{logs}: no such file or folder")
        return [logs]
    paths = sorted(path for path in logs.iterdir() if path.suffix.lower() == ".tlog" and path.is_file())
    if not 1 <= len(paths) <= MOST_LOGS:
        raise InputError(f"{logs}: a folder of logs must hold 1 to {MOST_LOGS} .tlog files, not {len(paths)}")
    return paths


def _open(path: Path) -> tuple[int, Header]:
    """When a log began, and its header."""
    if path.stat().st_size > MAX_LOG_MIB * 2**20:
        raise InputError(f"over the limit of {MAX_LOG_MIB} MiB")
    with path.open("rb") as file:
        head = TlogReader(file.read(_HEAD_BYTES))
    header = read_header(record.frame for record in head)
    if header is None:
        raise InputError("not a log that `hacasdm fly` or `hacasdm sitl` wrote")
    if header.options.shadow:
        raise InputError("flown with --shadow, so the vehicle did not follow the setpoints")
    try:
        header.site(b"")
        header.fleet.index_of(header.drone_id)
        for index in range(len(header.fleet.drones)):
            header.fleet.vehicle(index)
    except (ValueError, KeyError) as error:
        raise InputError(f"its header describes no flight that could be flown: {error}") from None
    return next(iter(head)).time_us, header


def _timed(records: TlogReader) -> Iterator[tuple[float, int, bytes]]:
    """Seconds from the start, channel and frame. No checksum covers a time, so one that is out of order is dropped."""
    start_us = None
    for (before, record), (_, after) in pairwise(pairwise(records)):
        if before.time_us <= record.time_us <= after.time_us:
            start_us = record.time_us if start_us is None else start_us
            if 0 <= (now_s := (record.time_us - start_us) / 1e6) < _LONGEST_S:
                yield now_s, record.channel, record.frame


class _Reader:
    """Listens to a log with the agent's own ears, so that times and limits are those that it flew by."""

    def __init__(self, path: Path, header: Header) -> None:
        self._log = log = FlightLog(path, header)
        self._telemetry = Telemetry(header.drone_id, Frame(*header.origin))
        ceiling = class_limits(header.fleet.vehicle(log.index))
        self._autopilot = Autopilot(self._telemetry, ceiling, header.options.position_hz)
        self._packets = PacketReader(header.version, header.drone_id, header.nonce)
        self._indices = {drone.id: index for index, drone in enumerate(header.fleet.drones)}
        self._clock = RemoteClock()
        self._setpoint: Message | None = None
        self._heard: list[Heard] = []
        self._images: list[tuple[int, RangeImage]] = []

    def read(self) -> FlightLog:
        received, sent = Decoder(self._telemetry.kinds), Decoder([SetPositionTargetLocalNed])
        for now_s, channel, frame in _timed(TlogReader(self._log.path.read_bytes())):
            if channel == Channel.RADIO:
                self._take(self._packets.heard(frame, now_s), now_s)
            elif channel == Channel.AUTOPILOT and (message := received.decode(frame)):
                self._hear_autopilot(message, now_s)
            elif channel == Channel.SENT:
                self._setpoint = sent.decode(frame) or self._setpoint
                self._take(self._packets.sent(frame, now_s), now_s)
        return self._log

    def _take(self, said: list[Said], now_s: float) -> None:
        for source, sent_s, news in said:
            if (index := self._indices.get(source)) is None:
                continue
            if isinstance(news, RangeImage):
                self._images.append((index, news))
            elif source == self._log.header.drone_id:
                self._end_tick(news, now_s)
            else:
                self._heard.append(Heard(index, sent_s, now_s, news))

    def _hear_autopilot(self, message: Message, now_s: float) -> None:
        self._telemetry.read(message, now_s)
        own = (message.source_system, message.source_component) == (self._telemetry.system_id, AUTOPILOT_COMPONENT)
        if own and type(message) is GlobalPositionInt:
            made_s = self._clock.local_time(message.time_boot_ms / 1000, now_s)
            if made_s is not None:
                self._log.velocities.append((made_s, message.vx / 100, message.vy / 100))

    def _end_tick(self, state: State, now_s: float) -> None:
        log, telemetry = self._log, self._telemetry
        setpoint, heard, images = self._setpoint, self._heard, self._images
        self._setpoint, self._heard, self._images = None, [], []
        if state.phase != Phase.FLYING or not (setpoint and state.position and (fix := telemetry.fix(now_s))):
            return
        if not log.stretches or not 0 < now_s - log.stretches[-1][-1].time_s < 3.5 * TICK_S:
            log.stretches.append([])
            self._autopilot.upkeep(now_s)
            log.limits, log.settings, log.px4 = self._autopilot.limits, telemetry.settings, telemetry.firmware is PX4
            log.link_delay_s = USUAL_LINK_S if telemetry.clock.loop_delay_s is None else telemetry.clock.loop_delay_s
            log.accuracy_m = telemetry.accuracy_m or log.header.safety.position_accuracy_m
        local, aim = telemetry.estimates.to_local(state.position), None
        if local and setpoint.type_mask == WITH_POSITION:
            aim = plus(state.position, plus((setpoint.x, setpoint.y, setpoint.z), local, -1.0))
        log.stretches[-1].append(Tick(now_s, state, fix.yaw, setpoint, aim, heard, images))
