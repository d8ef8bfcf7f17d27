"""The operator: bytes and a clock in, bytes out. `session` puts it on a real link."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.orders import Order, SignedOrder
from hacasdm_runtime.link.packets import OPERATOR_ID, Kind, Remark
from hacasdm_runtime.link.swarm import Packet
from hacasdm_runtime.operator.monitor import QUERY_S, Monitor
from hacasdm_runtime.updates.assignment import Assignment

RETRY_S = 0.2
GIVE_UP_S = 5.0


class Answer(NamedTuple):
    """What became of an order at one drone."""

    accepted: bool
    text: str


class Operator(Monitor):
    """A monitor that also gives orders, and repeats one until each drone has answered. Without the key it only asks."""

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
        super().__init__(site, OPERATOR_ID, now_s, nonce, assignment)
        self.answers: dict[int, Answer] = {}  # by id
        self._key = private_key
        self._answered_s: dict[int, float] = {}  # a status from before an answer is out of date
        self._sent_s = -inf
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

    def tick(self, now_s: float) -> bytes:
        """What to send to all drones now. Call it ten times a second or more."""
        frames = [self._link.challenge(drone, now_s) for drone in self.ids if drone not in self._link.sessions]
        frames.append(self.query(now_s, QUERY_S if self.complete(now_s) else RETRY_S))
        if self._unanswered and now_s - self._sent_s >= RETRY_S:
            self._sent_s, self._ordered_s = now_s, min(self._ordered_s, now_s)
            for drone in list(self._unanswered):
                if now_s - self._ordered_s > GIVE_UP_S:
                    self._settle(drone, Answer(False, "no answer"))
                elif body := self._signed(drone, now_s):
                    frames.append(self._link.seal(Kind.ORDER, body, now_s, drone))
        return b"".join(frames)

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
        if kind == Kind.STATUS and sent_s < self._answered_s.get(drone, -inf):
            return
        super()._take(packet, now_s)
        if kind == Kind.ANSWER and (pending := self._unanswered.get(drone)):
            remark = Remark.unpack(body)
            if remark.about == pending[0].time_ms:
                self._answered_s[drone] = sent_s
                self._settle(drone, Answer(not remark.grave, remark.text))
