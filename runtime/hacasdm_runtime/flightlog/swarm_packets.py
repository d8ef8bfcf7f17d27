"""The states and images in a drone's own log, whichever version of the swarm's protocol carried them."""

import struct
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.link.images import unpack_image
from hacasdm_runtime.link.mavlink import is_signed
from hacasdm_runtime.link.packets import AIRBORNE, LOCATED, MEMBER, Kind, State, unpack_state
from hacasdm_runtime.link.pieces import Joiner
from hacasdm_runtime.link.swarm import VERSION, SwarmLink, contents, in_pieces, kind_of
from hacasdm_runtime.perception.range_image import SECTORS, RangeImage

LAST_PLANAR_LOG = 2
"""Logs up to this version hold version 1 of the protocol, whose states carry a planar scan."""

_OLD_STATE = struct.Struct("<BB13sHB3i3h")
_OLD_SCAN = struct.Struct("<HhhhhH")


class Said(NamedTuple):
    """A drone's state, or its image. Of one tick, the image comes first."""

    source: int  # its id
    sent_s: float  # on the log's clock
    news: State | RangeImage


class PacketReader:
    """Give it the log's frames in order. Relayed states are left out, so what it returns shows the radio as it was."""

    def __init__(self, log_version: int, drone_id: int, nonce: bytes) -> None:
        self._old = log_version <= LAST_PLANAR_LOG
        self._link = SwarmLink(drone_id, b"", 0.0, nonce, 1 if self._old else VERSION)
        self._own = Joiner()

    def heard(self, frame: bytes, now_s: float) -> list[Said]:
        """What a frame of the radio's channel completes. Its signature was checked in flight."""
        packets, _ = self._link.open(self._link.authentic([frame], logged=True), now_s)
        return [said for packet in packets for said in self._read(*packet)]

    def sent(self, frame: bytes, now_s: float) -> list[Said]:
        """What a frame of the sent channel completes. The drone's own state ends a tick."""
        if not is_signed(frame):
            self._own.add(frame)
            return []
        self._link.seal(Kind.STATE, b"", now_s)  # the link believes no answer to a challenge later than its last word
        *_, body = contents(frame)
        if in_pieces(frame):
            _, body = self._own.take(body) or ([], b"")
        return self._read(self._link.system_id, kind_of(frame), now_s, body)

    def _read(self, source: int, kind: int, sent_s: float, body: bytes) -> list[Said]:
        try:
            if kind == Kind.STATE:
                contents = unpack_old_state(body, sent_s) if self._old else (unpack_state(body), None)
                return [Said(source, sent_s, news) for news in reversed(contents) if news]
            if kind == Kind.IMAGE and not self._old:
                return [Said(source, sent_s, unpack_image(body, sent_s))]
        except ValueError:  # a sound frame, yet not a packet of its kind
            pass
        return []


def unpack_old_state(body: bytes, sent_s: float) -> tuple[State, RangeImage | None]:
    """A state of version 1, and its scan if it has one. A wrong body raises `ValueError`."""
    if len(body) not in (_OLD_STATE.size, _OLD_STATE.size + _OLD_SCAN.size + SECTORS):
        raise ValueError("not a state")
    phase, flags, hears, speed, _, north, east, down, to_north, to_east, to_down = _OLD_STATE.unpack_from(body)
    north, east, down = north / 1000, east / 1000, down / 1000
    state = State(
        phase, flags & AIRBORNE > 0, flags & MEMBER > 0, int.from_bytes(hears, "little"), speed / 1000,
        (north, east, down) if flags & LOCATED else None, (to_north / 100, to_east / 100, to_down / 100),
    )  # fmt: skip
    if len(body) == _OLD_STATE.size:
        return state, None
    age_ms, north_cm, east_cm, first_bearing, step, reach_cm = _OLD_SCAN.unpack_from(body, _OLD_STATE.size)
    if step <= 0 or not reach_cm:
        raise ValueError("an empty scan")
    step_rad, place = step / 1e5, (north + north_cm / 100, east + east_cm / 100, down)
    attitude = 0.0, 0.0, first_bearing / 1e4 + step_rad * (SECTORS - 1) / 2
    codes = np.ndarray((1, SECTORS), np.uint8, bytearray(body[-SECTORS:]))
    return state, RangeImage(sent_s - age_ms / 1000, place, attitude, step_rad * SECTORS, 0.0, reach_cm / 100, codes)
