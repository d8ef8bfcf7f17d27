"""The swarm's own link: packets in MAVLink TUNNEL frames, signed with the site's secret, that cannot be replayed.

Each end draws a nonce when it starts. It believes a sender only after that sender has answered a fresh challenge, and
from then on only packets whose time rises. Times count from the sender's start, so no date is needed, and the
challenge's round trip sets them against the reader's clock.

A long body goes ahead of its frame in `pieces`, and the frame signs their receipt.
"""

import hashlib
import hmac
import secrets
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from hacasdm_runtime.link.mavlink import CHECKSUM_SIZE, SIGNATURE_SIZE, SIGNED_FLAG, V2_HEADER_SIZE, V2_MAGIC, Encoder
from hacasdm_runtime.link.messages import COMPANION_COMPONENT, mav
from hacasdm_runtime.link.packets import BODY_SIZE, EVERYONE, NONCE_SIZE, Kind
from hacasdm_runtime.link.pieces import Joiner, cut

VERSION = 2
STAMPS_PER_S = 100_000
OLDEST_PACKET_S = 3.0

_EXPERIMENTAL = 0x80  # TUNNEL's payload type is 0x8000 + 256 × version + kind
_IN_PIECES = 0x80  # added to the kind
_TUNNEL = struct.Struct("<BBBBB8s")  # kind, version, target system and component, length, nonce
_BODY_AT = V2_HEADER_SIZE + _TUNNEL.size
_BODY_END = -CHECKSUM_SIZE - SIGNATURE_SIZE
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


def sign(unsigned: bytes, secret: bytes) -> bytes:
    """MAVLink 2's 48-bit signature of a frame that already ends in its link number and time."""
    return hashlib.sha256(secret + unsigned).digest()[:_TAG_SIZE]


def target_of(frame: bytes) -> int:
    """The id that a sealed frame is for."""
    return frame[V2_HEADER_SIZE + 2]


def kind_of(frame: bytes) -> int:
    """The kind of the packet that a signed frame ends."""
    return frame[V2_HEADER_SIZE] & ~_IN_PIECES


def datagrams(sealed: bytes) -> Iterator[tuple[int, bytes]]:
    """The target and the frames of each packet in what `SwarmLink.seal` gave."""
    start = at = 0
    while at < len(sealed):
        frame_at, signed = at, sealed[at + 2]
        at += V2_HEADER_SIZE + sealed[at + 1] + CHECKSUM_SIZE + signed * SIGNATURE_SIZE
        if signed:
            yield target_of(sealed[frame_at:at]), sealed[start:at]
            start = at


def resign(frame: bytes, secret: bytes) -> bytes:
    """A packet's frame under another secret."""
    return frame[:-_TAG_SIZE] + sign(frame[:-_TAG_SIZE], secret) if frame[2] == SIGNED_FLAG else frame


def in_pieces(frame: bytes) -> bool:
    """Whether a signed frame holds a receipt in place of its packet's body."""
    return frame[V2_HEADER_SIZE] >= _IN_PIECES


def contents(frame: bytes) -> tuple[int, bytes, bytes]:
    """The version, the nonce, and the body or receipt of a signed frame."""
    payload = frame[V2_HEADER_SIZE:_BODY_END].ljust(_TUNNEL.size + BODY_SIZE, b"\0")
    _, version, _, _, length, nonce = _TUNNEL.unpack_from(payload)
    return version & ~_EXPERIMENTAL, nonce, payload[_TUNNEL.size : _TUNNEL.size - NONCE_SIZE + length]


class SwarmLink:
    """One end of the link, without I/O. `now_s` is any monotonic clock. Another `version` is for reading old logs."""

    def __init__(
        self, system_id: int, secret: bytes, now_s: float, nonce: bytes | None = None, version: int = VERSION
    ) -> None:
        self.system_id = system_id
        self.nonce = nonce or secrets.token_bytes(NONCE_SIZE)
        self.sessions: dict[int, Session] = {}
        self.twins: set[int] = set()  # ids that two senders answer to
        self.other_versions: dict[int, int] = {}  # by id
        self._secret, self._version = secret, version
        self._joiner = Joiner()
        self._long_bodies: dict[bytes, bytes] = {}  # of the last `authentic` frames, by the frame that signs each
        self._start_s = now_s
        self._encoder = Encoder(system_id, COMPANION_COMPONENT)
        self._stamp = 0
        self._challenged_s: dict[int, float] = {}

    def seal(self, kind: Kind, body: bytes, now_s: float, target: int = EVERYONE) -> bytes:
        """The frames of a packet: a signed one, after its pieces if the body is over `BODY_SIZE`."""
        if len(body) <= BODY_SIZE:
            return self._frame(kind, body, now_s, target)
        pieces, receipt = cut(body, target)
        return b"".join(map(self._encoder.encode, pieces)) + self._frame(kind | _IN_PIECES, receipt, now_s, target)

    def _frame(self, kind: int, body: bytes, now_s: float, target: int) -> bytes:
        self._stamp = max(self._stamp + 1, round((now_s - self._start_s) * STAMPS_PER_S))
        payload = (
            _TUNNEL.pack(kind, _EXPERIMENTAL | self._version, target, 0, NONCE_SIZE + len(body), self.nonce) + body
        )
        frame = self._encoder.frame(mav.MAVLINK_MSG_ID_TUNNEL, payload, SIGNED_FLAG)
        frame += (self._stamp << 8).to_bytes(SIGNATURE_SIZE - _TAG_SIZE, "little")
        return frame + sign(frame, self._secret)

    def authentic(self, frames: list[bytes], logged: bool = False) -> list[bytes]:
        """Those of a `Framer`'s frames that make whole packets for this end, signed with the secret.

        The signatures of `logged` frames were checked in flight.
        """
        kept, self._long_bodies = [], {}
        for frame in frames:
            if frame[2] != SIGNED_FLAG or frame[7:10] != _TUNNEL_ID or frame[0] != V2_MAGIC:
                self._joiner.add(frame)
                continue
            if target_of(frame) not in (EVERYONE, self.system_id) or frame[5] == self.system_id:
                continue
            if not (logged or hmac.compare_digest(sign(frame[:-_TAG_SIZE], self._secret), frame[-_TAG_SIZE:])):
                continue
            if in_pieces(frame):
                if (joined := self._joiner.take(frame[_BODY_AT:_BODY_END])) is None:
                    continue
                pieces, self._long_bodies[frame] = joined
                kept += pieces
            kept.append(frame)
        return kept

    def open(self, authentic: list[bytes], now_s: float) -> tuple[list[Packet], bytes]:
        """The packets in what `authentic` last gave, and the challenges and proofs to send back at once."""
        packets, reply = [], b""
        for frame in authentic:
            if frame[2] != SIGNED_FLAG:
                continue
            (version, nonce, body), kind = contents(frame), kind_of(frame)
            body = self._long_bodies.get(frame, body)
            source, stamp = frame[5], int.from_bytes(frame[-2 * _TAG_SIZE : -_TAG_SIZE], "little")
            if version != self._version:
                self.other_versions[source] = version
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
                if sent_s > now_s - OLDEST_PACKET_S:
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
