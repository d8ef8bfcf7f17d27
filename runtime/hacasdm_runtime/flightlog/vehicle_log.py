"""What one log says of one vehicle, whatever its format. Times are seconds from the start of that log."""

from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import Literal, NamedTuple

from hacasdm_runtime.link.packets import BREAKS_TEXT, printable

MAX_EVENTS = 2000

_EARLIEST_DATE_S = 946_684_800.0  # the year 2000: a clock that was never set counts from 1970 or 1980
_LATEST_DATE_S = 4_102_444_800.0  # the year 2100

Quantity = Literal["mode", "armed", "phase", "battery_pct"]


class Event(NamedTuple):
    """Something that happened, in seconds from the start of the log."""

    time_s: float
    text: str


class Sample(NamedTuple):
    """The autopilot's estimate of its state. What the log does not give is NaN."""

    time_s: float
    latitude_deg: float
    longitude_deg: float
    altitude_m: float  # above mean sea level
    north_mps: float
    east_mps: float
    down_mps: float
    heading_deg: float


@dataclass
class VehicleLog:
    """Readers fill it in order of time. A count is None where the format cannot show it."""

    path: Path
    drone_id: int
    autopilot: str = ""
    duration_s: float = 0.0
    frames: int = 0
    damaged: int = 0  # stretches that could not be read, or that the recorder dropped
    positions: int = 0  # without those from before the first fix
    reboots: int = 0
    jumps: int | None = None  # of the position estimate, in flight
    setpoints: int | None = None
    events: list[Event] = field(default_factory=list)
    troubles: set[Event] = field(default_factory=set)  # those of the events that tell of a fault
    samples: list[Sample] = field(default_factory=list)
    changes: dict[Quantity, list[tuple[float, object]]] = field(default_factory=dict)  # each time, with the new value
    gnss_starts_s: list[float] = field(default_factory=list)  # the Unix time of its start, by each GNSS time in it
    recorder_start_s: float | None = None  # the same, by the clock of the computer that wrote it
    signed_frames: dict[bytes, tuple[float, int]] = field(default_factory=dict)  # by signature: its time and sender

    def add_event(self, time_s: float, text: str, trouble: bool = False) -> None:
        """Add a line to the timeline, which ends at `MAX_EVENTS` and then says so."""
        if len(self.events) < MAX_EVENTS:
            full = len(self.events) == MAX_EVENTS - 1
            text = f"the timeline ends here, at its limit of {MAX_EVENTS} events" if full else printable(text.encode())
            self.events.append(Event(round(time_s, 2), text))
            self.troubles.update(self.events[-1:] if trouble else ())

    def add_sample(self, sample: Sample) -> None:
        """Add an estimate, unless it is nowhere, or no later than the last."""
        on_earth = abs(sample.latitude_deg) <= 90 and abs(sample.longitude_deg) <= 180 and isfinite(sample.altitude_m)
        if on_earth and (sample.latitude_deg or sample.longitude_deg):
            self.positions += 1
            if not self.samples or sample.time_s > self.samples[-1].time_s:
                self.samples.append(sample)

    def add_gnss_time(self, time_s: float, unix_s: float) -> None:
        """Take in the date that a GNSS receiver gave at some moment, if it knew one."""
        if is_date(unix_s):
            self.gnss_starts_s.append(unix_s - time_s)

    def set_mode(self, time_s: float, name: str) -> None:
        """Take in the autopilot's mode."""
        if self._change("mode", time_s, name):
            self.add_event(time_s, f"mode {name}")

    def set_armed(self, time_s: float, armed: bool) -> None:
        """Take in whether it is armed."""
        is_news = armed or "armed" in self.changes  # that a log begins disarmed is no event
        if self._change("armed", time_s, armed) and is_news:
            self.add_event(time_s, "armed" if armed else "disarmed")

    def set_phase(self, time_s: float, text: str) -> None:
        """Take in what the agent has announced."""
        if not (broken := text.startswith(BREAKS_TEXT)):
            self._change("phase", time_s, printable(text.encode()))
        self.add_event(time_s, f"agent: {text}", trouble=broken)

    def set_battery(self, time_s: float, percent: float) -> None:
        """Take in the battery's charge. One that is negative or NaN is not known."""
        self._change("battery_pct", time_s, round(percent) if 0 <= percent <= 100 else None)

    def _change(self, quantity: Quantity, time_s: float, value: object) -> bool:
        changes = self.changes.setdefault(quantity, [])
        if changes and changes[-1][1] == value:
            return False
        changes.append((time_s, value))
        return True


def is_date(unix_s: float) -> bool:
    """Whether a clock that reads this has been set."""
    return _EARLIEST_DATE_S < unix_s < _LATEST_DATE_S
