"""What a drone knows of its peers, and how the formation closes ranks when one drops out."""

from math import inf

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.decision.decider import Decider
from hacasdm_runtime.link.packets import Phase, Relayed, State, unpack_state
from hacasdm_runtime.planning.formation import SILENCE_S

HEARD_S = 0.45
"""A drone says that it hears a peer until four packets in a row have not come. At 30% loss, chance does that 1%."""

_CLOSING_DELAY_S = 4.0  # for the team to get past the drone that left
_OWN_SLOTS_M = 10.0  # this near the goal, each returns to its own slot, so that it lands where it was planned to


class Team:
    """Passes peers' states and plans to the decider, and answers questions about them."""

    def __init__(self, site: Site, index: int, decider: Decider) -> None:
        self.states: dict[int, State] = {}  # by index
        self.packets: dict[int, Relayed] = {}  # the same, as they came
        self.own_speed_mps = site.fleet.vehicle(index).speed_mps
        self._site, self._index, self._decider = site, index, decider
        self._size = len(site.fleet.drones)
        self._direct_s: dict[int, float] = {}  # when each was last heard without a relay
        self._speed_mps = inf
        self._members = self._ranks = frozenset(range(self._size))
        self._members_since_s = 0.0

    def hear(self, index: int, packet: Relayed, now_s: float, direct: bool) -> None:
        """Take in a peer's state packet, unless a newer has come by another way. A wrong one raises `ValueError`."""
        state, decider, sent_s = unpack_state(packet.body), self._decider, packet.sent_s
        last, last_packet = self.states.get(index), self.packets.get(index)
        if direct:
            self._direct_s[index] = now_s
        if last_packet and sent_s <= last_packet.sent_s:
            return
        if last_packet and packet.nonce != last_packet.nonce:
            decider.peer_restarted(index)
        self.states[index], self.packets[index] = state, packet
        if not (state.airborne or state.phase == Phase.CLIMBING):  # an autopilot tells of lift-off half a second late
            decider.forget_peer(index)
        elif state.position is not None:
            decider.set_peer(index, sent_s, state.position, state.velocity, state.member)
        elif last and last_packet and last.position and last.airborne:  # it has just lost its position, and is braking
            decider.set_peer(index, last_packet.sent_s, last.position, last.velocity, False)
        if state.plan:
            decider.hear_plan(index, state.plan, sent_s)

    def heard(self, now_s: float, within_s: float = HEARD_S) -> int:
        """A bit for each peer that was heard just now, without a relay."""
        return sum(1 << index for index, heard_s in self._direct_s.items() if now_s - heard_s < within_s)

    def present(self, now_s: float) -> dict[int, State]:
        """The peers that have not fallen silent."""
        return {index: state for index, state in self.states.items() if now_s - self.packets[index].sent_s < SILENCE_S}

    def members(self, now_s: float) -> dict[int, State]:
        """The peers that hold their slots. One that has fallen silent here holds it for as long as another hears it."""
        present, heard_elsewhere = self.present(now_s), 0
        for state in present.values():
            heard_elsewhere |= state.hears
        holders = ((index, state) for index, state in self.states.items() if state.member)
        return {index: state for index, state in holders if index in present or heard_elsewhere >> index & 1}

    def keep_ranks(self, now_s: float) -> None:
        """Set the formation's speed and slots from who is still in it."""
        peers = self.members(now_s)
        speed_mps = min([self.own_speed_mps, *(state.speed_limit_mps for state in peers.values())])
        if speed_mps != self._speed_mps:
            self._speed_mps = speed_mps
            self._decider.set_team_speed(speed_mps)
        members = frozenset((self._index, *peers))
        if members != self._members:
            self._members, self._members_since_s = members, now_s
        if (1 - self._decider.progress) * self._site.route.length_m < _OWN_SLOTS_M:
            members = frozenset(range(self._size))
        elif members <= self._ranks and now_s - self._members_since_s < _CLOSING_DELAY_S:
            return
        if members != self._ranks:
            self._ranks = members
            self._decider.set_slots(close_ranks(self._site.fleet.slots(), members))


def close_ranks(slots: NDArray[np.float64], members: frozenset[int]) -> NDArray[np.float64]:
    """Every drone's slot when only `members` fly.

    From the front and the middle outward, each gap is filled by the nearest member that is behind it, or beside it and
    farther out. So nobody crosses the formation, and every drone gets the same answer from the same members.
    """
    along, across = slots.round(2).T
    order = np.lexsort((abs(across), -along)).tolist()
    holders = {place: place for place in members}  # by slot
    closed = slots.copy()
    for gap in (place for place in order if place not in holders):
        outside = (along == along[gap]) & (abs(across) > abs(across[gap])) & (across * across[gap] >= 0)
        may_move = outside | (along < along[gap])
        if movers := [place for place in reversed(order) if place in holders and may_move[place]]:
            nearest = movers[np.linalg.norm(slots[movers] - slots[gap], axis=1).round(2).argmin()]
            holders[gap] = holders.pop(nearest)
            closed[holders[gap]] = slots[gap]
    return closed
