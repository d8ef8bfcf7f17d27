"""The operator on a real link: what the `swarm` commands do, as functions that wait for the result."""

import time
from collections.abc import Callable, Iterable

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.link.orders import ARMING_S, Order
from hacasdm_runtime.link.packets import OPERATOR_ID, Phase, Status, describe
from hacasdm_runtime.link.radio import Radio
from hacasdm_runtime.link.transports import wait
from hacasdm_runtime.operator.core import Answer, Operator
from hacasdm_runtime.operator.monitor import Finding
from hacasdm_runtime.updates.assignment import Assignment

LISTEN_S = 3.0
_POLL_S = 0.02


class Swarm:
    """A connection to a site's drones. Use it in a `with` block. Orders need the operator's private key."""

    def __init__(
        self,
        site: Site,
        private_key: Ed25519PrivateKey | None = None,
        radio: str | None = None,
        baud: int = 921600,
        assignment: Assignment | None = None,
    ) -> None:
        self.operator = Operator(site, time.monotonic(), private_key, assignment=assignment)
        self._radio = Radio(site.link, OPERATOR_ID, radio, baud)

    def __enter__(self) -> "Swarm":
        return self

    def __exit__(self, *_: object) -> None:
        self._radio.transport.close()

    def status(self) -> dict[int, Status]:
        """The status of each drone that answers, by id."""
        self.wait_until(self.operator.complete, LISTEN_S)
        return self.operator.heard(time.monotonic())

    def preflight(self, wait_s: float = 0.0) -> list[Finding]:
        """All findings. Waits up to `wait_s` for those that bar a start to clear."""
        self.wait_until(self.operator.complete, LISTEN_S)
        self.wait_until(lambda now_s: self.operator.complete(now_s) and self.operator.ready(now_s), wait_s)
        return self.operator.preflight(time.monotonic())

    def start(self, wait_s: float = 0.0) -> tuple[list[Finding], dict[int, Answer] | None]:
        """Run preflight and, if it passes, start and wait for every drone to arm. No answers means that none started.

        The swarm starts whole or not at all: if any drone refuses or fails to arm, the others are told to land.
        """
        findings = self.preflight(wait_s)
        if any(finding.blocking for finding in findings):
            return findings, None
        answers = self.order(Order.START)
        if all(answer.accepted for answer in answers.values()):
            self.operator.statuses.clear()
            self.wait_until(self._arming_is_over, ARMING_S + LISTEN_S)
            answers = {drone: _armed(self.operator.statuses.get(drone)) for drone in answers}
        if not all(answer.accepted for answer in answers.values()):
            for drone, landing in self.order(Order.LAND).items():
                if answers[drone].accepted:
                    outcome = "told to land" if landing.accepted else f"could NOT be told to land ({landing.text})"
                    answers[drone] = Answer(False, f"{outcome}, since another drone did not start")
        return findings, answers

    def order(self, order: Order, ids: Iterable[int] | None = None) -> dict[int, Answer]:
        """Give an order, repeat it until it is answered, and return the answers by id."""
        self.operator.order(order, ids)
        self.wait_until(lambda _: self.operator.settled, float("inf"))
        return dict(sorted(self.operator.answers.items()))

    def wait_until(self, done: Callable[[float], bool], timeout_s: float) -> bool:
        """Keep in touch with the drones until `done(now_s)`. False if the time ran out first."""
        end_s = time.monotonic() + timeout_s
        while not done(now_s := time.monotonic()):
            if now_s >= end_s:
                return False
            self._radio.send(self.operator.tick(now_s))
            wait([self._radio.transport], _POLL_S)
            self._radio.serve(self.operator.receive)
        return True

    def _arming_is_over(self, now_s: float) -> bool:
        statuses = self.operator.statuses
        return all(drone in statuses and statuses[drone].phase != Phase.ARMING for drone in self.operator.ids)


def _armed(status: Status | None) -> Answer:
    if status is None:
        return Answer(False, "not heard since it was started")
    return Answer(Phase.CLIMBING <= status.phase <= Phase.ARRIVED, describe(status.phase, status.note))
