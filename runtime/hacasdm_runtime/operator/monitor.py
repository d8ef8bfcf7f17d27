"""What the ground knows of each drone, and the preflight verdict that follows. Bytes and a clock, and no I/O.

The operator and the edge are both monitors, so the `swarm` commands and the live page judge a swarm by the same code.
"""

from collections import Counter
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.link.mavlink import Framer
from hacasdm_runtime.link.packets import Kind, Phase, Remark, Status
from hacasdm_runtime.link.swarm import VERSION, Packet, SwarmLink
from hacasdm_runtime.updates.assignment import Assignment, name_model

QUERY_S = 0.5
SILENCE_S = 3.0
UNDER_WAY = frozenset(phase for phase in Phase if Phase.ARMING <= phase <= Phase.LANDING)


class Finding(NamedTuple):
    """Something that is wrong with one drone. A `blocking` one bars a start."""

    drone_id: int
    blocking: bool
    text: str

    def as_dict(self) -> dict[str, object]:
        """As JSON shows it."""
        return {"id": self.drone_id, "blocking": self.blocking, "text": self.text}

    def as_line(self) -> str:
        """As preflight prints it."""
        return f"drone {self.drone_id}: {'FAIL' if self.blocking else 'warning'}: {self.text}"


class Monitor:
    """Keeps every drone's status and findings, as the station `system_id` of the swarm's link.

    Each drone must hold the bundle that `assignment` gives it, and all that it gives none must hold the same one.
    """

    def __init__(
        self, site: Site, system_id: int, now_s: float, nonce: bytes | None = None, assignment: Assignment | None = None
    ) -> None:
        self.site, self.assignment = site, assignment
        self.ids = [drone.id for drone in site.fleet.drones]
        self.statuses: dict[int, Status] = {}  # by id, like the rest
        self._link, self._framer = SwarmLink(system_id, site.keys.secret, now_s, nonce), Framer()
        self._heard_s: dict[int, float] = {}
        self._remarks: dict[int, dict[int, Remark]] = {}
        self._twin_heard_s: dict[int, float] = {}
        self._other_versions: dict[int, tuple[int, float]] = {}  # of the protocol, and when it was last heard
        self._queried_s = -inf

    def receive(self, data: bytes, now_s: float) -> bytes:
        """Bytes from the swarm's link. Returns what to send straight back."""
        link = self._link
        packets, reply = link.open(link.authentic(self._framer.feed(data)), now_s)
        while link.twins:  # the link never forgets these two, and an edge runs on after they are put right
            self._twin_heard_s[link.twins.pop()] = now_s
        while link.other_versions:
            drone, version = link.other_versions.popitem()
            self._other_versions[drone] = version, now_s
        for packet in packets:
            try:
                self._take(packet, now_s)
            except ValueError:  # signed with the secret, yet not a packet of its kind
                continue
        return reply

    def query(self, now_s: float, period_s: float = QUERY_S) -> bytes:
        """The packet that asks every drone for its status and findings, if the last was `period_s` ago."""
        if now_s - self._queried_s < period_s:
            return b""
        self._queried_s = now_s
        return self._link.seal(Kind.QUERY, b"", now_s)

    def heard(self, now_s: float) -> dict[int, Status]:
        """The statuses that are recent, in the order of their ids."""
        recent = (drone for drone in sorted(self.statuses) if now_s - self._heard_s[drone] < SILENCE_S)
        return {drone: self.statuses[drone] for drone in recent}

    def complete(self, now_s: float) -> bool:
        """Whether every drone's status and all its findings have come."""
        heard = self.heard(now_s)
        return all(drone in heard and len(self._remarks[drone]) >= heard[drone].findings for drone in self.ids)

    def preflight(self, now_s: float) -> list[Finding]:
        """What each drone finds wrong with itself, and where the drones disagree with the site or with each other."""
        heard, findings = self.heard(now_s), []
        for drone, mismatches in self.mismatches(now_s).items():
            findings += [Finding(drone, True, text) for text in mismatches]
            if drone not in heard:
                continue
            if heard[drone].phase in UNDER_WAY:
                findings.append(Finding(drone, True, f"is already {heard[drone].phase.name.lower()}"))
            findings += self.own_findings(drone)
        return findings

    def ready(self, now_s: float) -> bool:
        """Whether the swarm would pass preflight."""
        return not any(finding.blocking for finding in self.preflight(now_s))

    def mismatches(self, now_s: float) -> dict[int, list[str]]:
        """For each drone of the fleet and each stranger: that it is not heard, or how it differs from the rest."""
        heard, assignment = self.heard(now_s), self.assignment or Assignment(0, None)
        unassigned = (status for drone, status in heard.items() if not assignment.release_for(drone))
        usual = Counter(status.bundle_digest for status in unassigned).most_common(1)  # a tie goes to the lowest id
        found = {drone: list(self._check_link(drone, drone in heard, now_s)) for drone in sorted({*self.ids, *heard})}
        for drone, status in heard.items():
            found[drone] += self._compare(drone, status, assignment, usual[0][0] if usual else b"")
        return found

    def own_findings(self, drone: int) -> list[Finding]:
        """What a drone that has been heard finds wrong with itself."""
        fit, remarks = self.statuses[drone].fit, [remark for _, remark in sorted(self._remarks[drone].items())]
        findings = [Finding(drone, grave and not fit, text) for _, grave, text in remarks]
        if not fit and not any(remark.grave for remark in remarks):
            findings.insert(0, Finding(drone, True, "is not fit to start; its reasons have not come through"))
        return findings

    def _check_link(self, drone: int, heard: bool, now_s: float) -> Iterator[str]:
        if now_s - self._twin_heard_s.get(drone, -inf) < SILENCE_S:
            yield "two drones answer to this id"
        if heard:
            return
        version, heard_s = self._other_versions.get(drone, (VERSION, -inf))
        if now_s - heard_s < SILENCE_S:
            yield f"speaks version {version} of the swarm protocol, and this is version {VERSION}"
        else:
            yield "not heard; check that its agent runs, its address, and that it holds this site's secret"

    def _compare(self, drone: int, status: Status, assignment: Assignment, usual: bytes) -> Iterator[str]:
        if drone not in self.ids:
            yield "answers, but is not in the fleet"
        if status.site_digest != self.site.digest:
            yield "holds another site (origin, route, fence, thresholds or keys); copy the folder and restart it"
        if status.fleet_digest != self.site.fleet_digest:
            yield "holds another fleet; copy the site folder and restart it"
        digest, release = status.bundle_digest.hex(), assignment.release_for(drone)
        held = f"holds {name_model(status.model_version, digest)}"
        if not assignment.allows(drone, digest):
            yield f"{held}, and is assigned {release or 'the bundle that it was installed with'}"
        elif release is None and status.bundle_digest != usual:
            yield f"{held}, and the others another ({usual[:4].hex()})"

    def _take(self, packet: Packet, now_s: float) -> None:
        drone, kind, _, body = packet
        if kind == Kind.STATUS:
            status = self.statuses[drone] = Status.unpack(body)
            self._heard_s[drone] = now_s
            kept = self._remarks.get(drone, {}).items()
            self._remarks[drone] = {place: remark for place, remark in kept if place < status.findings}
        elif kind == Kind.FINDING and drone in self.statuses:
            remark = Remark.unpack(body)
            if remark.about < self.statuses[drone].findings:
                self._remarks[drone][remark.about] = remark
