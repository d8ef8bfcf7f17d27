"""The edge's end of the swarm link: briefs and statuses in, skills out. Bytes and a clock, and no I/O."""

from math import inf
from typing import NamedTuple

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.decision.layout import SKILL_TICKS, TICK_S
from hacasdm_runtime.link.mavlink import Framer
from hacasdm_runtime.link.packets import EDGE_ID, Kind, Status
from hacasdm_runtime.link.swarm import Packet, SwarmLink
from hacasdm_runtime.model.allocator import Allocator
from hacasdm_runtime.model.bundle import Bundle

ROUND_S = SKILL_TICKS * TICK_S
OLDEST_BRIEF_S = 2.5 * ROUND_S
"""A drone that has lost one brief still counts in the team, by the one before."""

_EARLY_S = 0.02


class Report(NamedTuple):
    """A drone's last status, and when it came."""

    status: Status
    heard_s: float


class Station:
    """Allocates skills every 0.5 s. `now_s` is any monotonic clock; `nonce` is for repeatable simulations.

    A skill means something only to the model that learnt it. So the drones that hold one bundle are allocated together
    by that bundle's allocator, and a drone whose bundle was never added gets no skills, and picks its own.
    """

    def __init__(self, site: Site, now_s: float, nonce: bytes | None = None) -> None:
        self.reports: dict[int, Report] = {}  # by id, like the rest
        self.skills: dict[int, int] = {}  # of the last round
        self._fleet = site.fleet
        self._indices = {drone.id: index for index, drone in enumerate(site.fleet.drones)}
        self._link, self._framer = SwarmLink(EDGE_ID, site.keys.secret, now_s, nonce), Framer()
        self._allocators: dict[bytes, Allocator] = {}  # by the digest as a status gives it
        self._briefs: dict[int, Packet] = {}
        self._briefed, self._round_s = False, -inf

    def add_bundle(self, bundle: Bundle) -> None:
        """Serve the drones that hold this bundle, if it has an allocator. It may be called from another thread."""
        if bundle.allocator is not None:
            self._allocators = self._allocators | {bytes.fromhex(bundle.digest)[:8]: Allocator(bundle, self._fleet)}

    def skill_of(self, drone_id: int, now_s: float) -> int | None:
        """The skill that a drone was just sent. None if it picks its own, or is not flying."""
        return self.skills.get(drone_id) if now_s - self._round_s < OLDEST_BRIEF_S else None

    def receive(self, data: bytes, now_s: float) -> bytes:
        """Bytes from the swarm's link. Returns what to send straight back."""
        packets, reply = self._link.open(self._link.authentic(self._framer.feed(data)), now_s)
        for packet in packets:
            if packet.source not in self._indices:
                continue
            if packet.kind == Kind.BRIEF:
                self._briefs[packet.source], self._briefed = packet, True
            elif packet.kind == Kind.STATUS:
                try:
                    self.reports[packet.source] = Report(Status.unpack(packet.body), now_s)
                except ValueError:
                    continue
        return reply

    def tick(self, now_s: float) -> bytes:
        """The skills to send now. Call it after `receive`, and ten times a second or more."""
        if not self._briefed or now_s < self._round_s + ROUND_S - _EARLY_S:
            return b""
        teams: dict[bytes, dict[int, bytes]] = {}
        for drone, brief in self._briefs.items():
            if now_s - brief.sent_s < OLDEST_BRIEF_S and drone in self.reports:
                teams.setdefault(self.reports[drone].status.bundle_digest, {})[self._indices[drone]] = brief.body
        skills: dict[int, int] = {}
        for digest, briefs in teams.items():
            if allocator := self._allocators.get(digest):
                chosen = allocator.allocate(briefs)
                skills |= {self._fleet.drones[index].id: skill for index, skill in chosen.items()}
        self._briefed, self._round_s, self.skills = False, now_s, skills
        return b"".join(self._link.seal(Kind.SKILL, bytes([skill]), now_s, drone) for drone, skill in skills.items())
