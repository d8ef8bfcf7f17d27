"""The edge's end of the swarm link: briefs and statuses in, skills out. Bytes and a clock, and no I/O."""

from collections.abc import Callable
from math import inf

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.decision.layout import SKILL_TICKS, TICK_S
from hacasdm_runtime.link.packets import EDGE_ID, Kind, Status
from hacasdm_runtime.link.swarm import Packet
from hacasdm_runtime.model.allocator import Allocator
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.operator.monitor import Monitor

ROUND_S = SKILL_TICKS * TICK_S
OLDEST_BRIEF_S = 2.5 * ROUND_S
"""A drone that has lost one brief still counts in the team, by the one before."""

_EARLY_S = 0.02


class Station(Monitor):
    """Allocates skills every 0.5 s. `now_s` is any monotonic clock; `nonce` is for repeatable simulations.

    A skill means something only to the model that learnt it. So the drones that hold one bundle are allocated together
    by that bundle's allocator, and a drone whose bundle was never added gets no skills, and picks its own.
    `on_status` is given each status, with its drone's id and the time at which it was sent.
    """

    def __init__(
        self,
        site: Site,
        now_s: float,
        nonce: bytes | None = None,
        on_status: Callable[[int, Status, float], None] = lambda *_: None,
    ) -> None:
        super().__init__(site, EDGE_ID, now_s, nonce)
        self.skills: dict[int, int] = {}  # of the last round, by id
        self._fleet, self._on_status = site.fleet, on_status
        self._indices = {drone.id: index for index, drone in enumerate(site.fleet.drones)}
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

    def tick(self, now_s: float) -> bytes:
        """The skills to send now. Call it after `receive`, and ten times a second or more."""
        if not self._briefed or now_s < self._round_s + ROUND_S - _EARLY_S:
            return b""
        teams: dict[bytes, dict[int, bytes]] = {}
        for drone, brief in self._briefs.items():
            if now_s - brief.sent_s < OLDEST_BRIEF_S and drone in self.statuses:
                teams.setdefault(self.statuses[drone].bundle_digest, {})[self._indices[drone]] = brief.body
        skills: dict[int, int] = {}
        for digest, briefs in teams.items():
            if allocator := self._allocators.get(digest):
                chosen = allocator.allocate(briefs)
                skills |= {self._fleet.drones[index].id: skill for index, skill in chosen.items()}
        self._briefed, self._round_s, self.skills = False, now_s, skills
        return b"".join(self._link.seal(Kind.SKILL, bytes([skill]), now_s, drone) for drone, skill in skills.items())

    def _take(self, packet: Packet, now_s: float) -> None:
        super()._take(packet, now_s)
        if packet.kind == Kind.STATUS:
            self._on_status(packet.source, self.statuses[packet.source], packet.sent_s)
        elif packet.kind == Kind.BRIEF and packet.source in self._indices:
            self._briefs[packet.source], self._briefed = packet, True
