"""Telemetry logs as ground stations write them: a big-endian 64-bit Unix time in µs before each raw frame.

The two lowest bits of the time name the link that carried the frame.
"""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import chain, pairwise
from typing import NamedTuple, Protocol

from hacasdm_runtime.link.mavlink import V1_MAGIC, V2_MAGIC, check_frame

TIME_STEP_US = 4
_STAMP_SIZE = 8
_LONGEST_GAP_S = 3600.0  # beyond this, the recorder's date was set
_LONGEST_DISORDER_S = 5.0  # two threads of a ground station may write out of order; more means that the date was set
_RECORD_START = re.compile(rb"\x00.{7}[\xfd\xfe]", re.DOTALL)  # times begin with a zero byte until the year 4253


class Channel(IntEnum):
    """The links of a drone's own log."""

    AUTOPILOT = 0
    CAMERA = 1
    RADIO = 2
    SENT = 3


class Record(NamedTuple):
    """One logged frame."""

    time_us: int
    channel: int
    frame: bytes


class Sink(Protocol):
    """Where a log goes: an open binary file, or the like."""

    def write(self, data: bytes, /) -> object: ...


class TlogWriter:
    """Writes frames to `sink`, with times counted from `start_unix_s`."""

    def __init__(self, sink: Sink, start_unix_s: float) -> None:
        self._sink = sink
        self._start_us = round(start_unix_s * 1e6) // TIME_STEP_US * TIME_STEP_US

    def write(self, elapsed_s: float, channel: int, frames: list[bytes]) -> None:
        """Log whole frames."""
        if frames:
            time_us = self._start_us + round(elapsed_s * (1e6 / TIME_STEP_US)) * TIME_STEP_US
            stamp = (time_us | channel).to_bytes(_STAMP_SIZE, "big")
            self._sink.write(stamp + stamp.join(frames))


class TlogReader:
    """Iterates over the sound records of a log, and counts the stretches that are `damaged`."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self.damaged = 0

    def __iter__(self) -> Iterator[Record]:
        content, at, in_step = self._content, 0, True
        self.damaged = 0
        while at + _STAMP_SIZE < len(content):
            start = at + _STAMP_SIZE
            end, sound = check_frame(content, start) if content[start] in (V1_MAGIC, V2_MAGIC) else (0, False)
            if sound:
                stamp = int.from_bytes(content[at:start], "big")
                yield Record(stamp & -TIME_STEP_US, stamp % TIME_STEP_US, content[start:end])
                at, in_step = end, True
            elif sound is None and _RECORD_START.match(content, end):
                at = end
            else:
                self.damaged += in_step
                found = _RECORD_START.search(content, at + 1)
                at, in_step = found.start() if found else len(content), False


def timed(records: Iterable[Record]) -> Iterator[tuple[float, Record]]:
    """Each record with its seconds from the start, which never fall, whatever was done to the recorder's date.

    No checksum covers a time, so each is taken as the median of itself and its two neighbours.
    """
    earlier_us, last_us, elapsed_us, now_s = None, None, 0, 0.0
    for record, later in pairwise(chain(records, [None])):
        assert record is not None
        time_us = sorted((earlier_us or record.time_us, record.time_us, (later or record).time_us))[1]
        gap_us = 0 if last_us is None else time_us - last_us
        earlier_us, last_us = record.time_us, time_us
        if -_LONGEST_DISORDER_S < gap_us / 1e6 < _LONGEST_GAP_S:
            elapsed_us += gap_us
        now_s = max(now_s, elapsed_us / 1e6)
        yield now_s, record
