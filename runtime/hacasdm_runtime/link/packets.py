"""What the swarm says, and how each packet's body is laid out. docs/protocol.md has the same as tables.

Measurements travel as integers, so that no packet can hold a NaN. `unpack` raises `ValueError` on a wrong body.
"""

import struct
from enum import IntEnum
from math import remainder, tau
from typing import Any, NamedTuple

import numpy as np

from hacasdm_runtime.decision.scan import SECTORS, Scan

EDGE_ID, OPERATOR_ID, EVERYONE = 254, 255, 0
BODY_SIZE = 120

Vector = tuple[float, float, float]


class Kind(IntEnum):
    """The kinds of packet."""

    CHALLENGE = 0  # anyone to anyone: empty
    PROOF = 1  # its reply: the challenge's nonce and time
    STATE = 2  # drone to its peers: `pack_state`
    BRIEF = 3  # drone to edge: `Decider.brief()`
    SKILL = 4  # edge to drone: one byte
    QUERY = 5  # operator to drone: empty
    STATUS = 6  # drone to operator or edge: `Status`
    FINDING = 7  # drone to operator, after a status: `Remark`, where `grave` bars a start
    ORDER = 8  # operator to drone: see `orders`
    ANSWER = 9  # its reply: `Remark`, where `grave` is a refusal
    FIRST_HALF = 10  # of a body too long for one frame; the link joins it to the rest


class Phase(IntEnum):
    """Where a drone is in its flight."""

    CONNECTING = 0
    WAITING = 1
    ARMING = 2
    CLIMBING = 3
    GATHERING = 4  # at height, waiting for the team
    FLYING = 5
    HOLDING = 6
    ARRIVED = 7
    LANDING = 8
    LANDED = 9
    RELEASED = 10  # the pilot or the autopilot's own failsafe has it


STOPPED_NOTE = "the agent was stopped"
"""The note of a drone that is in its landing phase, yet is being left to hover."""


def describe(phase: Phase, note: str) -> str:
    """A phase and its note, as the operator reads them."""
    return phase.name.lower() + (f": {note}" if note else "")


class State(NamedTuple):
    """What a drone tells its peers at each tick."""

    phase: int
    airborne: bool
    member: bool  # it keeps its slot in the formation
    hears: int  # bit k is set if it hears the drone at index k
    speed_limit_mps: float
    coast_s: float  # should its agent die, it flies on for its speed times this
    position: Vector | None  # None without an estimate
    velocity: Vector
    scan: Scan | None  # one that it has not sent before


_HEARS_SIZE = 13  # a bit for each of a fleet's drones, and all the room that a scan leaves
_STATE = struct.Struct(f"<BB{_HEARS_SIZE}sHB3i3h")
_SCAN = struct.Struct("<HhhhhH")
_AIRBORNE, _MEMBER, _LOCATED = 1, 2, 4


def pack_state(state: State, now_s: float) -> bytes:
    """The body of a state packet sent at `now_s`."""
    phase, airborne, member, hears, speed_limit_mps, coast_s, position, velocity, scan = state
    north, east, down = position or (0.0, 0.0, 0.0)
    flags = airborne * _AIRBORNE | member * _MEMBER | (position is not None) * _LOCATED
    body = _STATE.pack(
        phase, flags, hears.to_bytes(_HEARS_SIZE, "little"), round(speed_limit_mps * 1000), round(coast_s * 10),
        round(north * 1000), round(east * 1000), round(down * 1000),
        round(velocity[0] * 100), round(velocity[1] * 100), round(velocity[2] * 100),
    )  # fmt: skip
    if scan is None or position is None or abs(scan.north - north) + abs(scan.east - east) > 300:
        return body
    header = _SCAN.pack(
        round((now_s - scan.time_s) * 1000), round((scan.north - north) * 100), round((scan.east - east) * 100),
        round(remainder(scan.first_bearing, tau) * 1e4), round(scan.step * 1e5), round(scan.reach_m * 100),
    )  # fmt: skip
    return body + header + scan.ranges.tobytes()


def unpack_state(body: bytes, sent_s: float) -> State:
    """A state that was sent at `sent_s` on the reader's clock."""
    if len(body) not in (_STATE.size, _STATE.size + _SCAN.size + SECTORS):
        raise ValueError("not a state")
    phase, flags, hears, speed, coast, north, east, down, to_north, to_east, to_down = _STATE.unpack_from(body)
    north, east = north / 1000, east / 1000
    scan = None
    if len(body) > _STATE.size:
        age, scan_north, scan_east, bearing, step, reach = _SCAN.unpack_from(body, _STATE.size)
        if step <= 0 or not reach:
            raise ValueError("an empty scan")
        ranges = np.frombuffer(bytearray(body[-SECTORS:]), np.uint8)
        place = north + scan_north / 100, east + scan_east / 100
        scan = Scan(sent_s - age / 1000, *place, bearing / 1e4, step / 1e5, reach / 100, ranges)
    position = (north, east, down / 1000) if flags & _LOCATED else None
    velocity = to_north / 100, to_east / 100, to_down / 100
    airborne, member = flags & _AIRBORNE > 0, flags & _MEMBER > 0
    hears = int.from_bytes(hears, "little")
    return State(phase, airborne, member, hears, speed / 1000, coast / 10, position, velocity, scan)


_STATUS = struct.Struct("<BB??bBBBH3i8s8s8sI")
_NOT_KNOWN = -(2**31)


class Status(NamedTuple):
    """What a drone tells the operator when asked, and the edge every second."""

    phase: Phase
    autopilot: int  # MAV_AUTOPILOT, or 0 before it is heard
    armed: bool
    fit: bool  # no finding bars a start
    battery_pct: int  # -1 if not known
    progress_pct: int
    peers_heard: int
    findings: int
    accuracy_cm: int  # 0 if not known
    position: Vector | None
    site_digest: bytes
    fleet_digest: bytes
    bundle_digest: bytes  # the first 8 bytes of `Bundle.digest`
    model_version: int
    note: str  # why it is in this phase; cut to what fits

    def as_dict(self) -> dict[str, Any]:
        """As JSON shows it."""
        fields = {name: value.hex() if isinstance(value, bytes) else value for name, value in self._asdict().items()}
        return fields | {"phase": self.phase.name.lower()}

    def pack(self) -> bytes:
        """The packet's body."""
        position = [round(metres * 1000) for metres in self.position] if self.position else [_NOT_KNOWN] * 3
        return (_STATUS.pack(*self[:9], *position, *self[10:14]) + self.note.encode())[:BODY_SIZE]

    @classmethod
    def unpack(cls, body: bytes) -> "Status":
        """Read a body."""
        if len(body) < _STATUS.size:
            raise ValueError("not a status")
        phase, *fields = _STATUS.unpack_from(body)
        position = None if fields[8] == _NOT_KNOWN else tuple(millimetres / 1000 for millimetres in fields[8:11])
        return cls._make([Phase(phase), *fields[:8], position, *fields[11:], printable(body[_STATUS.size :])])


_REMARK = struct.Struct("<Q?")


class Remark(NamedTuple):
    """A line for the operator."""

    about: int  # a finding's place in its list, or the time of the order answered
    grave: bool
    text: str

    def pack(self) -> bytes:
        """The packet's body."""
        return (_REMARK.pack(self.about, self.grave) + self.text.encode())[:BODY_SIZE]

    @classmethod
    def unpack(cls, body: bytes) -> "Remark":
        """Read a body."""
        if len(body) < _REMARK.size:
            raise ValueError("not a remark")
        return cls._make([*_REMARK.unpack_from(body), printable(body[_REMARK.size :])])


def printable(text: bytes) -> str:
    """Text from a wire, without what could steer a terminal."""
    return "".join(filter(str.isprintable, text.decode(errors="ignore")))
