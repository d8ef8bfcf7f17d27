"""What the swarm says, and how each packet's body is laid out. docs/protocol.md has the same as tables.

Measurements travel as integers, so that no packet can hold a NaN. `unpack` raises `ValueError` on a wrong body.
"""

import struct
from enum import IntEnum
from typing import Any, NamedTuple

EDGE_ID, OPERATOR_ID, EVERYONE = 254, 255, 0
BODY_SIZE = 120
"""What one frame holds. A longer body goes in `pieces`."""
NONCE_SIZE = 8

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
    IMAGE = 10  # drone to its peers: `images.pack_image`
    RELAY = 11  # drone to its peers: `Relayed`, the state of another that some of them do not hear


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
BREAKS_TEXT = "invariant breaks"
"""How the status text begins that gives their count so far."""


def describe(phase: Phase, note: str) -> str:
    """A phase and its note, as the operator reads them."""
    return phase.name.lower() + (f": {note}" if note else "")


class State(NamedTuple):
    """What a drone tells its peers at each tick."""

    phase: int
    airborne: bool
    member: bool  # it keeps its slot in the formation
    hears: int  # bit k is set if it hears the drone at index k, without a relay
    speed_limit_mps: float
    position: Vector | None  # None without an estimate
    velocity: Vector
    plan: bytes = b""  # `Decider.announce()`; empty without an estimate


_STATE = struct.Struct("<BBH3i3hB")  # the last is the length of `hears`, which follows
AIRBORNE, MEMBER, LOCATED = 1, 2, 4


def pack_state(state: State) -> bytes:
    """The body of a state packet."""
    phase, airborne, member, hears, speed_limit_mps, position, velocity, plan = state
    north, east, down = position or (0.0, 0.0, 0.0)
    flags = airborne * AIRBORNE | member * MEMBER | (position is not None) * LOCATED
    hears_size = (hears.bit_length() + 7) // 8
    fields = _STATE.pack(
        phase, flags, round(speed_limit_mps * 1000), round(north * 1000), round(east * 1000), round(down * 1000),
        round(velocity[0] * 100), round(velocity[1] * 100), round(velocity[2] * 100), hears_size,
    )  # fmt: skip
    return fields + hears.to_bytes(hears_size, "little") + plan


def unpack_state(body: bytes) -> State:
    """Read a body."""
    if len(body) < _STATE.size or len(body) < (plan_at := _STATE.size + body[_STATE.size - 1]):
        raise ValueError("not a state")
    phase, flags, speed, north, east, down, to_north, to_east, to_down, _ = _STATE.unpack_from(body)
    position = (north / 1000, east / 1000, down / 1000) if flags & LOCATED else None
    velocity = to_north / 100, to_east / 100, to_down / 100
    hears, plan = int.from_bytes(body[_STATE.size : plan_at], "little"), body[plan_at:]
    return State(phase, flags & AIRBORNE > 0, flags & MEMBER > 0, hears, speed / 1000, position, velocity, plan)


_RELAYED = struct.Struct(f"<B{NONCE_SIZE}sH")


class Relayed(NamedTuple):
    """A state packet, with all that a reader who never heard its sender needs to know of it."""

    source: int  # the id of the drone whose state it is
    nonce: bytes  # that drone's
    sent_s: float  # on the holder's clock
    body: bytes  # as it was sent

    def pack(self, now_s: float) -> bytes:
        """The body of a relay packet sent at `now_s`."""
        return _RELAYED.pack(self.source, self.nonce, round((now_s - self.sent_s) * 1000)) + self.body

    @classmethod
    def unpack(cls, body: bytes, sent_s: float) -> "Relayed":
        """Read the body of a relay packet that was sent at `sent_s` on the reader's clock."""
        if len(body) < _RELAYED.size:
            raise ValueError("not a relayed state")
        source, nonce, age_ms = _RELAYED.unpack_from(body)
        return cls(source, nonce, sent_s - age_ms / 1000, body[_RELAYED.size :])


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
