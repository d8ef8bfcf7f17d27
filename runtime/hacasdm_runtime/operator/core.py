"""The operator: bytes and a clock in, bytes out. `session` puts it on a real link."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.mavlink import Framer
from hacasdm_runtime.link.orders import Order, SignedOrder
from hacasdm_runtime.link.packets import OPERATOR_ID, Kind, Phase, Remark, Status
from hacasdm_runtime.link.swarm import VERSION, Packet, SwarmLink
from hacasdm_runtime.updates.assignment import Assignment, name_model

QUERY_S = 0.5
RETRY_S = 0.2
GIVE_UP_S = 5.0
SILENCE_S = 3.0


class Answer(NamedTuple):
    """What became of an order at one drone."""

    accepted: bool
    text: str


class Finding(NamedTuple):
    """Something that is wrong with one drone. A `blocking` one bars a start."""

    drone_id: int
    blocking: bool
    text: str


class Operator:
    """Keeps every drone's status, and repeats an order until each has answered. Without the key it only listens.

    Each drone must hold the bundle that `assignment` gives it, and all that it gives none must hold the same one.
    """

    def __init__(
        self,
        site: Site,
        now_s: float,
        private_key: Ed25519PrivateKey | None = None,
        nonce: bytes | None = None,
        assignment: Assignment | None = None,
    ) -> None:
        if private_key and private_key.public_key() != site.keys.operator:
            raise InputError("the operator's private key is not the one whose public half the site holds")
        self.site = site
        self.ids = [drone.id for drone in site.fleet.drones]
        self.statuses: dict[int, Status] = {}  # by id, like the answers
        self.answers: dict[int, Answer] = {}
        self._key, self._assignment = private_key, assignment or Assignment(0, None)
        self._link = SwarmLink(OPERATOR_ID, site.keys.secret, now_s, nonce)
        self._framer = Framer()
        self._heard_s: dict[int, float] = {}
        self._answered_s: dict[int, float] = {}  # a status from before an answer is out of date
        self._remarks: dict[int, dict[int, Remark]] = {}
        self._queried_s = self._sent_s = -inf
        self._order, self._ordered_s = Order.HOLD, inf
        self._unanswered: dict[int, tuple[SignedOrder, bytes] | None] = {}  # None until the drone has been heard
        self._order_times_ms: dict[tuple[int, bytes], int] = {}

    @property
    def settled(self) -> bool:
        """Whether the last order has been answered, or given up, at every drone."""
        return not self._unanswered

    def order(self, order: Order, ids: Iterable[int] | None = None) -> None:
        """Give an order to some drones, or all. It goes out at the next tick, and replaces any before it."""
        if self._key is None:
            raise InputError("an order needs the operator's private key")
        self._order, self._ordered_s, self._sent_s, self.answers = order, inf, -inf, {}
        self._unanswered = {self.ids[self.site.fleet.index_of(drone)]: None for drone in ids or self.ids}

    def receive(self, data: bytes, now_s: float) -> bytes:
        """Bytes from the swarm's link. Returns what to send straight back."""
        frames = self._link.authentic(self._framer.feed(data))
        packets, reply = self._link.open(frames, now_s)
        for packet in packets:
            try:
                self._take(packet, now_s)
            except ValueError:
                continue
        return reply

    def tick(self, now_s: float) -> bytes:
        """What to send to all drones now. Call it ten times a second or more."""
        frames = [self._link.challenge(drone, now_s) for drone in self.ids if drone not in self._link.sessions]
        if now_s - self._queried_s >= (QUERY_S if self.complete(now_s) else RETRY_S):
            self._queried_s = now_s
            frames.append(self._link.seal(Kind.QUERY, b"", now_s))
        if self._unanswered and now_s - self._sent_s >= RETRY_S:
            self._sent_s, self._ordered_s = now_s, min(self._ordered_s, now_s)
            for drone in list(self._unanswered):
                if now_s - self._ordered_s > GIVE_UP_S:
                    self._settle(drone, Answer(False, "no answer"))
                elif body := self._signed(drone, now_s):
                    frames.append(self._link.seal(Kind.ORDER, body, now_s, drone))
        return b"".join(frames)

    def heard(self, now_s: float) -> dict[int, Status]:
        """The statuses that are recent."""
        return {drone: status for drone, status in self.statuses.items() if now_s - self._heard_s[drone] < SILENCE_S}

    def complete(self, now_s: float) -> bool:
        """Whether every drone's status and all its findings have come."""
        heard = self.heard(now_s)
        return all(drone in heard and len(self._remarks[drone]) >= heard[drone].findings for drone in self.ids)

    def preflight(self, now_s: float) -> list[Finding]:
        """What each drone finds wrong with itself, and where the drones disagree with the site or with each other."""
        heard = self.heard(now_s)
        unassigned = (status for drone, status in heard.items() if not self._assignment.release_for(drone))
        usual = Counter(status.bundle_digest for status in unassigned).most_common(1)
        findings = []
        for drone in sorted({*self.ids, *heard}):
            problems = self._compare(drone, heard.get(drone), usual[0][0] if usual else b"")
            findings += [Finding(drone, True, text) for text in problems]
            if drone in heard:
                remarks = [remark for _, remark in sorted(self._remarks[drone].items())]
                if not heard[drone].fit and not any(remark.grave for remark in remarks):
                    findings.append(Finding(drone, True, "is not fit to start; its reasons have not come through"))
                findings += [Finding(drone, grave and not heard[drone].fit, text) for _, grave, text in remarks]
        return findings

    def ready(self, now_s: float) -> bool:
        """Whether the swarm would pass preflight."""
        return not any(finding.blocking for finding in self.preflight(now_s))

    def _compare(self, drone: int, status: Status | None, usual: bytes) -> Iterator[str]:
        if drone in self._link.twins:
            yield "two drones answer to this id"
        if status is None:
            if version := self._link.other_versions.get(drone):
                yield f"speaks version {version} of the swarm protocol, and this is version {VERSION}"
            else:
                yield "not heard; check that its agent runs, its address, and that it holds this site's secret"
            return
        if drone not in self.ids:
            yield "answers, but is not in the fleet"
        if status.phase not in (Phase.CONNECTING, Phase.WAITING, Phase.LANDED, Phase.RELEASED):
            yield f"is already {status.phase.name.lower()}"
        if status.site_digest != self.site.digest:
            yield "holds another site (origin, route, fence, thresholds or keys); copy the folder and restart it"
        if status.fleet_digest != self.site.fleet_digest:
            yield "holds another fleet; copy the site folder and restart it"
        digest, release = status.bundle_digest.hex(), self._assignment.release_for(drone)
        held = f"holds {name_model(status.model_version, digest)}"
        if not self._assignment.allows(drone, digest):
            yield f"{held}, and is assigned {release or 'the bundle that it was installed with'}"
        elif release is None and status.bundle_digest != usual:
            yield f"{held}, and the others another ({usual[:4].hex()})"

    def _signed(self, drone: int, now_s: float) -> bytes | None:
        """The order as this drone must get it. It stays bound to the boot that it was first signed for."""
        pending, session = self._unanswered[drone], self._link.sessions.get(drone)
        if pending is None and session and self._key:
            boot = drone, session.nonce
            time_ms = max(round((now_s - session.offset_s) * 1000), self._order_times_ms.get(boot, 0) + 1)
            self._order_times_ms[boot] = time_ms
            order = SignedOrder(self._order, *boot, time_ms, self.site.digest, self.site.fleet_digest)
            pending = self._unanswered[drone] = order, order.pack(self._key)
        return pending[1] if pending else None

    def _settle(self, drone: int, answer: Answer) -> None:
        self.answers[drone] = answer
        del self._unanswered[drone]

    def _take(self, packet: Packet, now_s: float) -> None:
        drone, kind, sent_s, body = packet
        if kind == Kind.STATUS and sent_s >= self._answered_s.get(drone, -inf):
            status = self.statuses[drone] = Status.unpack(body)
            self._heard_s[drone] = now_s
            kept = self._remarks.get(drone, {}).items()
            self._remarks[drone] = {place: remark for place, remark in kept if place < status.findings}
        elif kind == Kind.FINDING and drone in self.statuses:
            remark = Remark.unpack(body)
            if remark.about < self.statuses[drone].findings:
                self._remarks[drone][remark.about] = remark
        elif kind == Kind.ANSWER and (pending := self._unanswered.get(drone)):
            remark = Remark.unpack(body)
            if remark.about == pending[0].time_ms:
                self._answered_s[drone] = sent_s
                self._settle(drone, Answer(not remark.grave, remark.text))
