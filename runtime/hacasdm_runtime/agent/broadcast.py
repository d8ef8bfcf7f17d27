"""What a drone sends its peers at each tick: its state and plan, others' that it must relay, and its image."""

from collections.abc import Mapping
from math import dist, inf

from hacasdm_runtime.agent.team import Team
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.link.images import pack_image
from hacasdm_runtime.link.packets import Kind, State, pack_state
from hacasdm_runtime.link.swarm import SwarmLink
from hacasdm_runtime.perception.range_image import RangeImage

BUDGET_BYTES_PER_S = 18_500
"""Images are left out to keep within this. With what goes to the ground, a drone then sends under 20 kB/s."""
MOST_RELAYS = 3
"""At one tick. A swarm that is wider than its radios' reach has many pairs to relay for, and only the near matter."""


class Broadcast:
    """Seals one drone's packets for its peers."""

    def __init__(self, link: SwarmLink, team: Team, index: int) -> None:
        self._link, self._team, self._index = link, team, index
        self._owed_bytes = 0.0  # sent beyond the budget
        self._relayed_s: dict[int, float] = {}  # when the packet that was last relayed had been sent, by index

    def seal(self, state: State, image: RangeImage | None, now_s: float) -> tuple[bytes, bytes]:
        """The drone's own packets, of which the state is the last, and those that it relays."""
        link, own, relays = self._link, b"", b""
        if image and not self._owed_bytes:
            own += link.seal(Kind.IMAGE, pack_image(image, now_s), now_s)
        own += link.seal(Kind.STATE, pack_state(state), now_s)
        heard = {index: peer for index, peer in self._team.states.items() if state.hears >> index & 1}
        for index in to_relay(self._index, state.hears, heard):
            if (packet := self._team.packets[index]).sent_s != self._relayed_s.get(index):
                self._relayed_s[index] = packet.sent_s
                relays += link.seal(Kind.RELAY, packet.pack(now_s), now_s)
        self._owed_bytes = max(self._owed_bytes + len(own) + len(relays) - BUDGET_BYTES_PER_S * TICK_S, 0.0)
        return own, relays


def to_relay(own: int, hears: int, peers: Mapping[int, State]) -> list[int]:
    """Whose states the drone at `own` must send on, given whom it `hears`, and those `peers`' states by index.

    A listener that misses a speaker is served by the first drone in the fleet that hears both, and that it hears.
    """
    apart_m: dict[int, float] = {}  # from each speaker to the nearest that misses it
    for listener, state in peers.items():
        missed = hears & ~state.hears & ~(1 << listener)
        if not (missed and state.hears >> own & 1):
            continue
        for other, relay in peers.items():
            if other < own and state.hears >> other & 1 and relay.hears >> listener & 1:
                missed &= ~relay.hears
        for speaker, spoken in peers.items():
            if missed >> speaker & 1:
                distance_m = dist(spoken.position, state.position) if spoken.position and state.position else inf
                apart_m[speaker] = min(apart_m.get(speaker, inf), distance_m)
    return sorted(apart_m, key=apart_m.__getitem__)[:MOST_RELAYS]
