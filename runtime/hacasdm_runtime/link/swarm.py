"""The swarm's own link: packets in MAVLink TUNNEL frames, signed with the site's secret, that cannot be replayed.

Each end draws a nonce when it starts. It believes a sender only after that sender has answered a fresh challenge, and
from then on only packets whose time rises. Times count from the sender's start, so no date is needed, and the
challenge's round trip sets them against the reader's clock.
"""

import hashlib
import hmac
import secrets
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from hacasdm_runtime.link.mavlink import CHECKSUM_SIZE, SIGNATURE_SIZE, SIGNED_FLAG, V2_HEADER_SIZE, V2_MAGIC, Encoder
from hacasdm_runtime.link.messages import COMPANION_COMPONENT, mav
from hacasdm_runtime.link.packets import BODY_SIZE, EVERYONE, Kind

VERSION = 1
NONCE_SIZE = 8
STAMPS_PER_S = 100_000
OLDEST_PACKET_S = 3.0

_EXPERIMENTAL = 0x80  # TUNNEL's payload type is 0x8000 + 256 × version + kind
_SECOND_HALF = 0x80  # added to the kind
_TUNNEL = struct.Struct("<BBBBB8s")  # kind, version, target system and component, length, nonce
_TUNNEL_ID = mav.MAVLINK_MSG_ID_TUNNEL.to_bytes(3, "little")
_PROOF = struct.Struct("<8sQ")
_TAG_SIZE = 6
_HARMLESS_IF_REPEATED = (Kind.QUERY, Kind.ORDER)  # a query changes nothing, and an order carries its own proof
_RETRY_S, _SETTLING_S, _REFRESH_S = 0.25, 1.0, 20.0  # between challenges: unanswered, the first few, later ones
_SETTLED_PROOFS = 3
_CLOCK_DRIFT = 2e-4


class Packet(NamedTuple):
    """A packet that is signed and, unless it is a query or an order, fresh."""

    source: int
    kind: int
    sent_s: float  # on the reader's clock
    body: bytes


@dataclass(slots=True)
class Session:
    """What is known of one sender since it last started."""

    nonce: bytes
    first_stamp: int
    offset_s: float = 0.0  # our clock minus its clock
    error_s: float = float("inf")  # half the round trip behind that offset
    echo: int = 0  # the stamp of our newest challenge that it answered
    proofs: int = 0
    stamps: dict[int, int] = field(default_factory=dict)  # the newest of each kind
    first_half: bytes = b""


def sign(unsigned: bytes, secret: bytes) -> bytes:
    """MAVLink 2's 48-bit signature of a frame that already ends in its link number and time."""
    return hashlib.sha256(secret + unsigned).digest()[:_TAG_SIZE]


def target_of(frame: bytes) -> int:
    """The id that a sealed frame is for."""
    return frame[V2_HEADER_SIZE + 2]


def resign(frame: bytes, secret: bytes) -> bytes:
    """A signed frame under another secret."""
    return frame[:-_TAG_SIZE] + sign(frame[:-_TAG_SIZE], secret)


class SwarmLink:
    """One end of the link, without I/O. `now_s` is any monotonic clock."""

    def __init__(self, system_id: int, secret: bytes, now_s: float, nonce: bytes | None = None) -> None:
        self.system_id = system_id
        self.nonce = nonce or secrets.token_bytes(NONCE_SIZE)
        self.sessions: dict[int, Session] = {}
        self.twins: set[int] = set()  # ids that two senders answer to
        self.other_versions: dict[int, int] = {}  # by id
        self._secret = secret
        self._start_s = now_s
        self._encoder = Encoder(system_id, COMPANION_COMPONENT)
        self._stamp = 0
        self._challenged_s: dict[int, float] = {}

    def seal(self, kind: Kind, body: bytes, now_s: float, target: int = EVERYONE) -> bytes:
        """The signed frame of a packet, or two if its body is over `BODY_SIZE`."""
        if len(body) <= BODY_SIZE:
            return self._frame(kind, body, now_s, target)
        if len(body) > 2 * BODY_SIZE:
            raise ValueError(f"a body of {len(body)} bytes is over the limit of {2 * BODY_SIZE}")
        first = self._frame(Kind.FIRST_HALF, body[:BODY_SIZE], now_s, target)
        return first + self._frame(kind | _SECOND_HALF, body[BODY_SIZE:], now_s, target)

    def _frame(self, kind: int, body: bytes, now_s: float, target: int) -> bytes:
        self._stamp = max(self._stamp + 1, round((now_s - self._start_s) * STAMPS_PER_S))
        payload = _TUNNEL.pack(kind, _EXPERIMENTAL | VERSION, target, 0, NONCE_SIZE + len(body), self.nonce) + body
        frame = self._encoder.frame(mav.MAVLINK_MSG_ID_TUNNEL, payload, SIGNED_FLAG)
        frame += (self._stamp << 8).to_bytes(SIGNATURE_SIZE - _TAG_SIZE, "little")
        return frame + sign(frame, self._secret)

    def authentic(self, frames: list[bytes]) -> list[bytes]:
        """Those of a `Framer`'s frames that are for this end, and signed with the secret."""
        kept = []
        for frame in frames:
            is_signed_tunnel = frame[0] == V2_MAGIC and frame[2] == SIGNED_FLAG and frame[7:10] == _TUNNEL_ID
            for_us = is_signed_tunnel and target_of(frame) in (EVERYONE, self.system_id) and frame[5] != self.system_id
            if for_us and hmac.compare_digest(sign(frame[:-_TAG_SIZE], self._secret), frame[-_TAG_SIZE:]):
                kept.append(frame)
        return kept

    def open(self, authentic: list[bytes], now_s: float) -> tuple[list[Packet], bytes]:
        """The packets in `authentic` frames, and the challenges and proofs to send back at once."""
        packets, reply = [], b""
        for frame in authentic:
            payload = frame[V2_HEADER_SIZE : -CHECKSUM_SIZE - SIGNATURE_SIZE].ljust(_TUNNEL.size + BODY_SIZE, b"\0")
            kind, version, _, _, length, nonce = _TUNNEL.unpack_from(payload)
            source, body = frame[5], payload[_TUNNEL.size : _TUNNEL.size - NONCE_SIZE + length]
            stamp = int.from_bytes(frame[-2 * _TAG_SIZE : -_TAG_SIZE], "little")
            if version != _EXPERIMENTAL | VERSION:
                self.other_versions[source] = version & ~_EXPERIMENTAL
            elif kind == Kind.CHALLENGE:
                reply += self.seal(Kind.PROOF, _PROOF.pack(nonce, stamp), now_s, source)
            elif kind == Kind.PROOF:
                self._take_proof(source, nonce, stamp, body, now_s)
            elif kind in _HARMLESS_IF_REPEATED:
                packets.append(Packet(source, kind, now_s, body))
            elif (session := self.sessions.get(source)) is None or session.nonce != nonce:
                reply += self.challenge(source, now_s)
            elif stamp > session.stamps.get(kind, session.first_stamp):
                session.stamps[kind] = stamp
                sent_s = stamp / STAMPS_PER_S + session.offset_s
                if kind == Kind.FIRST_HALF:
                    session.first_half = body
                elif kind & _SECOND_HALF and session.stamps.get(Kind.FIRST_HALF) == stamp - 1:
                    kind, body = kind - _SECOND_HALF, session.first_half + body
                if kind != Kind.FIRST_HALF and kind < _SECOND_HALF and sent_s > now_s - OLDEST_PACKET_S:
                    packets.append(Packet(source, kind, min(sent_s, now_s), body))
                wait_s = _REFRESH_S if session.proofs >= _SETTLED_PROOFS else _SETTLING_S
                if now_s - self._start_s > session.echo / STAMPS_PER_S + wait_s:
                    reply += self.challenge(source, now_s)
        return packets, reply

    def challenge(self, target: int, now_s: float) -> bytes:
        """Ask a sender to prove itself, unless it has just been asked."""
        if now_s < self._challenged_s.get(target, -float("inf")) + _RETRY_S:
            return b""
        self._challenged_s[target] = now_s
        return self.seal(Kind.CHALLENGE, b"", now_s, target)

    def _take_proof(self, source: int, nonce: bytes, stamp: int, body: bytes, now_s: float) -> None:
        if len(body) != _PROOF.size:
            return
        challenger, echo = _PROOF.unpack(body)
        round_trip_s = now_s - self._start_s - echo / STAMPS_PER_S
        if challenger != self.nonce or echo > self._stamp or round_trip_s > OLDEST_PACKET_S:
            return
        session = self.sessions.get(source)
        if session and echo <= session.echo:
            if echo == session.echo and nonce != session.nonce:
                self.twins.add(source)
            return
        if session is None or session.nonce != nonce:
            session = self.sessions[source] = Session(nonce, stamp)
            self.other_versions.pop(source, None)
        session.error_s += _CLOCK_DRIFT * (echo - session.echo) / STAMPS_PER_S
        session.echo, session.proofs = echo, session.proofs + 1
        if round_trip_s / 2 <= session.error_s:
            session.error_s = round_trip_s / 2
            session.offset_s = now_s - session.error_s - stamp / STAMPS_PER_S
